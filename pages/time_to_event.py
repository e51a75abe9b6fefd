"""The Time to event page: Cox, Weibull and lognormal models of a duration that some rows have not finished."""

from glmcore.ui.app import shell
from glmcore.ui.app.page import ModelPage

PAGE = ModelPage(
    title="Time to event",
    icon="hourglass_bottom",
    group="Measurements",
    order=19,
    purpose="How long until something happens, if it has yet",
    families=("cox", "weibull", "lognormal"),
    example="lung",
    suits=lambda column: column.is_scale and column.low >= 0,
)

if __name__ == "__main__":
    shell.run()
