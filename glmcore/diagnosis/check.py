"""What a check declares: where it applies, and what it needs in order to be run there."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from glmcore.diagnosis.finding import NOT_CHECKED, Finding, PendingTest
from glmcore.diagnosis.inputs.base import CheckInputs
from glmcore.support.interruption import checkpoint

MOST_INFORMATION = 60_000_000  # values by row and pair of linear predictors


@dataclass(frozen=True)
class Need:
    """A condition without which a check cannot be run."""

    is_met: Callable[[CheckInputs], bool]
    otherwise: str  # why the check was not run


def needs_spare_rows(count: int) -> Need:
    return Need(lambda inputs: inputs.df >= count, "there are too few rows")


AFFORDABLE = Need(
    lambda inputs: inputs.n * len(inputs.blocks) ** 2 <= max(MOST_INFORMATION, 9 * inputs.n), "the model is too large"
)


@dataclass(frozen=True)
class Check:
    """One check of a model. It has no finding where it does not apply, and reads "Not checked" if a need is unmet."""

    name: str
    subject: str  # what it looks at, as in "the number of zeros"
    run: Callable[[Any], PendingTest | Finding | None]  # None where it finds nothing to test
    applies: Callable[[CheckInputs], bool] = lambda inputs: True
    needs: tuple[Need, ...] = ()
    reads_residuals: bool = True  # or else only the design, so that it runs on a perfect or a very large fit too

    def __call__(self, inputs: CheckInputs) -> PendingTest | Finding | None:
        checkpoint()
        if (self.reads_residuals and not inputs.has_scatter) or not self.applies(inputs):
            return None
        needs = (AFFORDABLE, *self.needs) if self.reads_residuals else self.needs
        if unmet := next((need for need in needs if not need.is_met(inputs)), None):
            message = f"{NOT_CHECKED}: {self.subject}, as {unmet.otherwise}."
            return Finding(self.name, "ok", message, title=NOT_CHECKED, unseen=self.subject)
        return self.run(inputs)
