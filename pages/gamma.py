"""The Gamma page, for positive, skewed amounts."""

from glmcore.ui.app import shell
from glmcore.ui.app.page import ModelPage

PAGE = ModelPage(
    title="Gamma",
    icon="ssid_chart",
    group="Measurements",
    order=11,
    purpose="Above zero, and skewed to the right",
    families=("gamma", "inverse_gaussian"),
    example="airquality",
    suits=lambda column: column.is_scale and column.low > 0,
    link="log",
)

if __name__ == "__main__":
    shell.run()
