"""Generalized additive models."""

from glmcore.ui import shell
from glmcore.ui.page import ModelPage

PAGE = ModelPage(
    title="Smooth (GAM)",
    icon="gesture",
    group="Measurements",
    order=13,
    purpose="A curve whose shape the data decides",
    families=(
        "gaussian",
        "binomial",
        "quasibinomial",
        "poisson",
        "quasipoisson",
        "negative_binomial",
        "gamma",
        "inverse_gaussian",
    ),
    example="motorcycle",
    suits=lambda column: column.is_scale,
    shape="smooth",
)

if __name__ == "__main__":
    shell.run()
