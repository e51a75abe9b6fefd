"""The Linear page: least squares, other links, Student's t for long tails, and Tobit's model for a limit."""

from glmcore.ui.app import shell
from glmcore.ui.app.page import ModelPage

PAGE = ModelPage(
    title="Linear",
    icon="trending_up",
    group="Measurements",
    order=10,
    purpose="Scatter that is even about the mean",
    families=("gaussian", "student_t", "lognormal"),
    example="prestige",
    suits=lambda column: column.is_scale,
)

if __name__ == "__main__":
    shell.run()
