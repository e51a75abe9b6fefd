"""The numbers in a step's text, as the reader has set the step."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

import numpy as np
import pandas as pd

from glmcore.effects.scenario import Inputs, Scenario
from glmcore.explain.numbers import MISSING, cell_value, fixed, number, p_phrase, ratio, short, value_of
from glmcore.lessons.lesson import Placeholder, at_line
from glmcore.lessons.lookups import LOOKUPS, SHARES, About, Query
from glmcore.lessons.words import known
from glmcore.lessons.words import number as read_number
from glmcore.models.base import Model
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
class Values:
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

    @np.errstate(all="ignore")
    def value(self, place: Placeholder) -> Any:
        with at_line(place.line):
            if isinstance(value := LOOKUPS[place.name].work(Query(self, place)), str):
                return value
            value = abs(float(value)) if "size" in place.formats else float(value)
            return 100 * value if "percent" in place.formats else value

    def is_share(self, place: Placeholder) -> bool:
        """Whether the value could as well be given as a percentage."""
        if place.name in ("predict", "predict_low", "predict_high", "gap", "fitted", "observed"):
            model = Query(self, place).model
            return model.is_share or bool(model.categories)
        if LOOKUPS[place.name].about is About.MEASURE:
            return place.subject in ("auc", "r_squared", "coverage", "accuracy")
        return place.name in ("explained", "p", "test_p", *SHARES)

    def _as_date(self, place: Placeholder, value: Any) -> Any:
        columns = self.fit(model).inputs.columns if (model := place.model or self.current) else None
        calendar = columns[place.subject].calendar if columns and place.subject in columns.names else None
        return value_of(value, calendar) if calendar else value

    def text(self, place: Placeholder) -> str:
        value, options = self.value(place), place.formats
        if place.name == "value":
            value = self._as_date(place, value)
        if isinstance(value, str) or math.isnan(value):
            return value if isinstance(value, str) else MISSING
        with at_line(place.line):
            if "decimals" in options:
                written = fixed(value, min(max(int(self.figure(options["decimals"])), 0), 10))
            elif "digits" in options:
                written = number(value, min(max(int(self.figure(options["digits"])), 1), 10))
            else:
                written = _WRITERS.get(place.name, fixed if "percent" in options else number)(value)
        return written + ("%" if "percent" in options else "")


_WRITERS: dict[str, Callable[[float], str]] = {
    **dict.fromkeys(("n", "iterations", "zeros", "min", "max", "observed"), short),
    "value": cell_value,
    **dict.fromkeys(("df_residual", "df_null", "df_model", "test_df", "df"), lambda value: short(value, 3)),
    **dict.fromkeys(
        ("deviance", "null_deviance", "log_likelihood", "test", "correlation", "cor", *SHARES), lambda v: fixed(v, 2)
    ),
    **dict.fromkeys(("aic", "bic", "scaled_deviance"), fixed),
    **dict.fromkeys(("p", "test_p"), p_phrase),
    **dict.fromkeys(("ratio", "ratio_low", "ratio_high"), ratio),
}
