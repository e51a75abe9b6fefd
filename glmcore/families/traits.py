"""The kinds, traits and auxiliary parameters by which a family describes itself to the rest of the package."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Flag, StrEnum, auto
from typing import Any

from glmcore.support.arrays import Floats


class Kind(StrEnum):
    """The kind of response that a family models."""

    CONTINUOUS = auto()
    POSITIVE = auto()
    AMOUNT = auto()  # positive, or exactly zero
    COUNT = auto()
    TRIALS = auto()  # 0/1 rows, or successes out of trials
    PROPORTION = auto()  # a share, with no trials behind it
    TIME = auto()  # positive, and in some rows known only to lie beyond its value
    ORDERED = auto()
    NOMINAL = auto()


class Trait(Flag):
    """How a family departs from its base family, as the negative binomial does from the Poisson."""

    NONE = 0
    QUASI = auto()  # a mean and a variance, but no likelihood
    OVERDISPERSED = auto()
    LONG_TAILED = auto()
    HURDLE = auto()
    INFLATED = auto()
    TRUNCATED = auto()

    LOOSER = OVERDISPERSED | LONG_TAILED  # by a parameter whose limit gives the plainer family again
    TWO_PART = HURDLE | INFLATED
    ZEROS = TWO_PART | TRUNCATED


@dataclass(frozen=True)
class Auxiliary:
    """A positive parameter beside the mean, such as σ or θ. It is fitted as a log."""

    name: str  # in `statistics`
    title: str
    power: float  # to which the dispersion rises with it: 2 for a standard deviation, and −1 for a precision
    at_infinity: str = ""  # what to tell the reader where it has no finite estimate
    at_zero: str = ""
    undetermined: str = ""
    # How much of a row's variance it governs, from the row's mean, its own value and the row's trials.
    share: Callable[[Floats, Any, Any], Floats | float] = lambda mean, value, trials: 1.0

    @property
    def label(self) -> str:
        return self.title.removeprefix("the ")

    @property
    def heading(self) -> str:
        return self.label[0].upper() + self.label[1:] if self.label.isascii() else self.label
