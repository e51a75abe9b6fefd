"""The Poisson page, for counts and rates."""

from glmcore.ui.app import shell
from glmcore.ui.app.page import ModelPage

PAGE = ModelPage(
    title="Poisson",
    icon="tag",
    group="Counts",
    order=30,
    purpose="Counts and rates: start here",
    families=("poisson", "truncated_poisson"),
    example="vans",
    suits=lambda column: column.is_count and column.is_scale,
)

if __name__ == "__main__":
    shell.run()
