"""What a check reports."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from glmcore.models.model import ModelSpec
from glmcore.preparation.steps import Step
from glmcore.study import Fact

STATUSES = ("ok", "remark", "warning", "serious")
NOT_CHECKED = "Not checked"


@dataclass(frozen=True)
class Remedy:
    """A button's label, and the model that pressing it gives.

    `spec` is the model's own with changes, so it keeps the same ranges and leaves the same rows out.
    """

    label: str
    spec: ModelSpec
    step: Step | None = None  # a change to the table that does the same, which a page makes in its place
    is_declared: bool = False  # by the study, and so not suggested by the data


@dataclass(frozen=True)
class Finding:
    """What one check found: its status, its sentences, and the remedies that it offers."""

    check: str
    status: str  # one of STATUSES
    message: str
    advice: str = ""
    remedies: tuple[Remedy, ...] = ()
    p_value: float = math.nan  # allows for the check's own search, but not for the other checks
    title: str = ""
    plot: str | None = None
    columns: tuple[str, ...] = ()
    rows: tuple[str, ...] = ()  # labels as text, as `ModelSpec.without` takes them
    symptom: bool = False  # likely to go when the first finding is put right
    evidence: float = 0.0  # twice the log-likelihood that the smallest cure gains, less the price of finding it
    hint: str = ""  # of a fault whose test fell just short
    unseen: str = ""  # what the check could not look at
    premise: Fact | None = None  # what it supposes of the study, which a user may deny

    @property
    def harm(self) -> int:
        return STATUSES.index(self.status)

    @property
    def has_passed(self) -> bool:
        """Whether the check was run and found nothing."""
        return self.status == "ok" and self.title != NOT_CHECKED


@dataclass(frozen=True)
class PendingTest:
    """A test awaiting its verdict. Describing a fault is the costly part, so it waits until there is one."""

    p_value: float
    clean: Finding
    fault: Callable[[], Finding]
    suspicion: str  # what the fault would be, as in "a curve in age"
    is_harmful: bool = False  # whether it fails at 5% and would do so much harm that it needs no surer test


def smallest_adjusted(*shared: tuple[PendingTest | None, float]) -> PendingTest | None:
    """The likelier of tests that divide one check's chance of a false alarm, in these shares."""
    made = [(test, share) for test, share in shared if test]
    total = sum(share for _, share in made)
    adjusted = (replace(test, p_value=min(test.p_value * total / share, 1)) for test, share in made)
    return min(adjusted, key=lambda test: test.p_value, default=None)


def two_sided(less: float, more: float, share_for_less: float) -> float:
    """The p-value from two tails that split the chance of a false alarm unevenly."""
    return float(min(less / share_for_less, more / (1 - share_for_less), 1))


def gravest(*statuses: str) -> str:
    return max(statuses, key=STATUSES.index)


def interval_error(factor: float) -> str:
    """A phrase such as "2.3 times too narrow", for intervals that should be `factor` times as wide."""
    times, way = (factor, "narrow") if factor > 1 else (1 / factor, "wide")
    return f"{at_most_100(times, 2 + (times < 1.1))} times too {way}"


def at_most_100(number: float, digits: int = 2) -> str:
    """The number rounded for a sentence, or "over 100"."""
    return rounded(number, digits) if number < 100 else "over 100"


def rounded(number: float, digits: int = 2) -> str:
    """A number as text for a sentence: a few digits, all of the whole ones, and no exponent."""
    if not np.isfinite(number) or abs(number) >= 10 ** (digits - 1):
        return f"{number:,.0f}".replace("-", "−")
    return np.format_float_positional(round(number, 12), digits, fractional=False, trim="-").replace("-", "−")
