"""The Linear page: least squares, the Gaussian family under its other links, and Student's t for long tails."""

from glmcore.ui.app import shell
from glmcore.ui.app.page import ModelPage

PAGE = ModelPage(
    title="Linear",
    icon="trending_up",
    group="Measurements",
    order=10,
    purpose="Scatter that is even about the mean",
    families=("gaussian", "student_t"),
    example="prestige",
    suits=lambda column: column.is_scale,
)

if __name__ == "__main__":
    shell.run()
