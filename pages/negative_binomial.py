"""The Negative binomial page, for counts whose variance grows faster than their mean."""

from glmcore.ui.app import shell
from glmcore.ui.app.page import ModelPage

PAGE = ModelPage(
    title="Negative binomial",
    icon="scatter_plot",
    group="Counts",
    order=32,
    purpose="Clumped counts with a long tail",
    families=("negative_binomial", "truncated_negative_binomial"),
    example="articles",
    suits=lambda column: column.is_count and column.is_scale,
)

if __name__ == "__main__":
    shell.run()
