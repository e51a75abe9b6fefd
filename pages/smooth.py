"""The Smooth page, for generalized additive models."""

from glmcore.ui.app import shell
from glmcore.ui.app.page import ModelPage

PAGE = ModelPage(
    title="Smooth (GAM)",
    icon="gesture",
    group="Measurements",
    order=15,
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
        "beta",
        "beta_binomial",
        "truncated_poisson",
        "truncated_negative_binomial",
        "student_t",
    ),
    example="motorcycle",
    suits=lambda column: column.is_scale,
    shape="smooth",
)

if __name__ == "__main__":
    shell.run()
