"""The Beta page, for proportions with no count of trials behind them."""

from glmcore.ui.app import shell
from glmcore.ui.app.page import ModelPage

PAGE = ModelPage(
    title="Beta",
    icon="percent",
    group="Measurements",
    order=13,
    purpose="A proportion with no count behind it",
    families=("beta", "ordered_beta"),
    example="provinces",
    suits=lambda column: column.is_share,
)

if __name__ == "__main__":
    shell.run()
