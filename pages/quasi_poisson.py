"""The Quasi-Poisson page, for counts whose variance is a multiple of their mean."""

from glmcore.ui.app import shell
from glmcore.ui.app.page import ModelPage

PAGE = ModelPage(
    title="Quasi-Poisson",
    icon="open_in_full",
    group="Counts",
    order=31,
    purpose="More variable than Poisson, by a constant factor",
    families=("quasipoisson",),
    example="epilepsy",
    suits=lambda column: column.is_scale and column.low >= 0,
)

if __name__ == "__main__":
    shell.run()
