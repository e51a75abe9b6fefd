"""A step of a lesson as the reader has set it: its model, and what has been slid or drawn."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

import pandas as pd

from glmcore.effects.scenario import Inputs, Scenario
from glmcore.lessons.tokens import known
from glmcore.lessons.tokens import number as read_number
from glmcore.models.model import Model
from glmcore.validation.schemes import validate

T = TypeVar("T")


class Fitted(Protocol):
    @property
    def model(self) -> Model: ...

    @property
    def inputs(self) -> Inputs: ...

    def coefficients(self, level: float) -> pd.DataFrame: ...

    def kept(self, key: Any, work: Callable[[], T]) -> T: ...


@dataclass
class StepState:
    """One step as it stands: its chosen model, and what has been slid or drawn."""

    fit: Callable[[str], Fitted]
    current: str = ""
    settings: Scenario = field(default_factory=dict)
    level: float = 0.95

    def scenario(self, fitted: Fitted, changes: dict[str, str] | None = None) -> Scenario:
        for name in changes or {}:
            known(name, fitted.inputs.values, "predictor")
        given = self.settings | (changes or {})
        return fitted.inputs.scenario({name: self.held(fitted, name, value) for name, value in given.items()})

    def held(self, fitted: Fitted, name: str, given: float | str) -> float | str:
        """A setting as this model takes it: one of a factor's levels, or a number."""
        if name not in fitted.inputs.values:
            return given
        if not (levels := fitted.inputs.levels(name)):
            calendar = fitted.inputs.columns[name].calendar
            if calendar and isinstance(given, str) and math.isfinite(days := calendar.days(given)):
                return days
            return self.figure(given) if isinstance(given, str) else given
        given = given if given in levels else self.settings.get(str(given), given)
        return known(given if isinstance(given, str) else f"{given:.15g}", levels, f"level of {name}")

    def validation(self, fitted: Fitted, groups: str | None) -> pd.DataFrame:
        """From a fixed seed, so that a whole class sees the same figures."""
        return fitted.kept(
            ("validation", groups, self.level), lambda: validate(fitted.model, None, self.level, groups=groups)
        )

    def figure(self, text: str) -> float:
        """A number, or the name of one that was slid or drawn."""
        given = self.settings.get(text, text)
        return read_number(given) if isinstance(given, str) else given
