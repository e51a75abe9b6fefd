"""The Tweedie page, for amounts with exact zeros."""

from glmcore.ui.app import shell
from glmcore.ui.app.page import ModelPage

PAGE = ModelPage(
    title="Tweedie",
    icon="water_drop",
    group="Measurements",
    order=12,
    purpose="Amounts with exact zeros, such as claims",
    families=("tweedie",),
    example="claims",
    suits=lambda column: column.is_scale and column.low >= 0,
)

if __name__ == "__main__":
    shell.run()
