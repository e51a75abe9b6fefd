"""The Hurdle page, for counts in two parts: whether there is any, and then how many."""

from glmcore.ui.app import shell
from glmcore.ui.app.page import ModelPage

PAGE = ModelPage(
    title="Hurdle",
    icon="stairs",
    group="Counts",
    order=33,
    purpose="Whether there is any, then how many",
    families=("hurdle_negative_binomial", "hurdle_poisson"),
    example="articles",
    suits=lambda column: column.is_count and column.is_scale and column.low == 0,
)

if __name__ == "__main__":
    shell.run()
