"""The Ordinal page, for ordered categories."""

from glmcore.ui.app import shell
from glmcore.ui.app.page import ModelPage

PAGE = ModelPage(
    title="Ordinal",
    icon="sort",
    group="Categories",
    order=40,
    purpose="Ratings and grades that have an order",
    families=("ordinal",),
    example="poverty_views",
    suits=lambda column: 3 <= len(column.levels) <= 12,
)

if __name__ == "__main__":
    shell.run()
