"""The Multinomial page, for categories without an order."""

from glmcore.ui.app import shell
from glmcore.ui.app.page import ModelPage

PAGE = ModelPage(
    title="Multinomial",
    icon="category",
    group="Categories",
    order=41,
    purpose="Three or more choices, in no order",
    families=("multinomial",),
    example="women_at_work",
    suits=lambda column: column.is_text and 3 <= len(column.levels) <= 12,
)

if __name__ == "__main__":
    shell.run()
