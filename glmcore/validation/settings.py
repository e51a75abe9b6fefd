"""The options of a validation, and the defaults that suit each model."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from numbers import Integral, Real

import numpy as np

from glmcore.errors import InputError, listing
from glmcore.models.model import Model
from glmcore.validation.cases import has_independent_trials, main_grouping
from glmcore.validation.horizon import chosen_horizon
from glmcore.validation.inseparable import is_split_by_time

METHODS = BOOTSTRAP, CROSS_VALIDATION, HOLD_OUT = "bootstrap", "cross-validation", "hold-out"
FEWEST_EVENTS_TO_BOOTSTRAP = 3  # for each slope


@dataclass(frozen=True)
class Scheme:
    """How to set a model's own rows aside. What is left out is chosen to suit the model."""

    method: str | None = None
    resamples: int | None = None  # of the bootstrap
    folds: int = 10
    repeats: int | None = None  # of the cross-validation
    share: float = 0.25  # to hold out
    period: str | None = None  # the column whose latest values are held out
    groups: str | None = None
    seed: int = 0
    horizon: float | None = None  # the time by which a time-to-event model's risks are judged

    def __post_init__(self) -> None:
        if self.method not in (None, *METHODS):
            raise InputError(f"There is no method called {self.method}. Choose {listing(METHODS, last='or')}.")
        ranges = {"resamples": (10, 10_000), "folds": (2, 1_000), "repeats": (1, 100), "seed": (0, 2**32)}
        for name, (low, high) in ranges.items():
            value = getattr(self, name)
            is_optional = value is None and name in ("resamples", "repeats")
            if not is_optional and not (isinstance(value, Integral) and low <= int(value) <= high):
                raise InputError(f"{name} is {value}, but it must be a whole number from {low} to {high:,}.")
        if not (isinstance(self.share, Real) and 0 < self.share < 1):
            raise InputError(f"share is {self.share}, but it must lie between 0 and 1, as 0.25 does.")
        if not isinstance(self.horizon, Real | None):
            raise InputError(f"horizon is {self.horizon}, but it must be a number, in the units of the times.")
        if not all(isinstance(name, str | None) for name in (self.period, self.groups)):
            raise InputError("period and groups are each the name of a column.")
        if self.period is not None and self.method not in (None, HOLD_OUT):
            raise InputError(f"A period is held out once, so it cannot go with the {self.method} method.")

    def for_model(self, model: Model) -> "Scheme":
        """The scheme with its blanks filled to suit the model. The more rows, the fewer resamples are needed."""
        groups, period, is_series = self.groups or main_grouping(model), self.period, is_split_by_time(model)
        if is_series and groups != (time := model.correlation.time_name):
            raise InputError(
                f"So few series are split only into blocks of {time}, so they cannot be split by {groups}."
            )
        if is_series and self.method == HOLD_OUT:
            period = period or groups
        is_tuned = (
            bool(model.penalty) and model.spec.strength is None
        )  # each refit is then a cross-validation of its own
        # A smooth or a lasso takes repeated rows for a pattern, and a few groups are too coarse to resample.
        suits_bootstrap = has_independent_trials(model) and not (model.smooths or model.penalty) and groups is None
        suits_bootstrap = suits_bootstrap and not _can_learn_its_rows(model)
        return replace(
            self,
            method=self.method or (HOLD_OUT if self.period else BOOTSTRAP if suits_bootstrap else CROSS_VALIDATION),
            resamples=self.resamples or int(np.clip(2_000_000 // model.n, 20, 50 if is_tuned else 200)),
            repeats=1 if is_series else self.repeats or int(np.clip(10_000 // model.n, 1, 2 if model.penalty else 5)),
            period=period,
            groups=groups,
            horizon=chosen_horizon(model, self.horizon),
        )


def refuse_unknown_options(names: Iterable[str], function: str) -> None:
    if unknown := [name for name in names if name not in Scheme.__dataclass_fields__]:
        raise InputError(f"{function} has no option {unknown[0]}. It has {listing(Scheme.__dataclass_fields__, 9)}.")


def _can_learn_its_rows(model: Model) -> bool:
    """Whether a model of events is so free that the bootstrap, whose refits have seen most rows, flatters it."""
    return model.fit.rank > 1 + model.counted_response.rarer_outcomes / FEWEST_EVENTS_TO_BOOTSTRAP
