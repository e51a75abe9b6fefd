"""A step of a lesson as the reader has set it: its model, and what has been slid or drawn."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

import pandas as pd

from glmcore.effects.scenario import ModelInputs, Scenario
from glmcore.models.model import Model
from glmcore.saving.tokens import match_name, parse_number
from glmcore.validation.schemes import validate

T = TypeVar("T")


class FittedModel(Protocol):
    @property
    def model(self) -> Model: ...

    @property
    def inputs(self) -> ModelInputs: ...

    def coefficients(self, level: float) -> pd.DataFrame: ...

    def kept(self, key: Any, work: Callable[[], T]) -> T:
        """The result of `work`, cached with the fit under this key."""


@dataclass
class StepState:
    """One step as it stands: its chosen model, and what has been slid or drawn."""

    fit: Callable[[str], FittedModel]
    current: str = ""
    settings: Scenario = field(default_factory=dict)
    level: float = 0.95

    def scenario(self, fitted: FittedModel, changes: dict[str, str] | None = None) -> Scenario:
        for name in changes or {}:
            match_name(name, fitted.inputs.values, "predictor")
        given = self.settings | (changes or {})
        return fitted.inputs.scenario({name: self.resolve_setting(fitted, name, given[name]) for name in given})

    def resolve_setting(self, fitted: FittedModel, name: str, given: float | str) -> float | str:
        """Convert a setting to what this model takes: one of a factor's levels, or a number."""
        if name not in fitted.inputs.values:
            return given
        if not (levels := fitted.inputs.levels(name)):
            calendar = fitted.inputs.columns[name].calendar
            if calendar and isinstance(given, str) and math.isfinite(days := calendar.days(given)):
                return days
            return self.resolve_number(given) if isinstance(given, str) else given
        given = given if given in levels else self.settings.get(str(given), given)
        return match_name(given if isinstance(given, str) else f"{given:.15g}", levels, f"level of {name}")

    def validation(self, fitted: FittedModel, groups: str | None) -> pd.DataFrame:
        """The model's cached validation table, from a fixed seed so that a whole class sees the same figures."""
        key = "validation", groups, self.level
        return fitted.kept(key, lambda: validate(fitted.model, None, self.level, groups=groups))

    def resolve_number(self, text: str) -> float:
        """The number that a text stands for: itself, or the slid or drawn value of that name."""
        given = self.settings.get(text, text)
        return parse_number(given) if isinstance(given, str) else given
