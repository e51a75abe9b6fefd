"""The Zero-inflated page, for counts among which some rows can only be zero."""

from glmcore.ui.app import shell
from glmcore.ui.app.page import ModelPage

PAGE = ModelPage(
    title="Zero-inflated",
    icon="exposure_zero",
    group="Counts",
    order=34,
    purpose="Some rows can only ever be zero",
    families=("zero_inflated_poisson", "zero_inflated_negative_binomial"),
    example="articles",
    suits=lambda column: column.is_count and column.is_scale and column.low == 0,
)

if __name__ == "__main__":
    shell.run()
