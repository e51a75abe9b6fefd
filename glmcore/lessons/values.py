"""Compute and format the placeholders in a step's text, as the reader has set the step."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from glmcore.explain.numbers import MISSING, cell_value, fixed, format_value, number, p_phrase, ratio, short
from glmcore.lessons.lesson import Placeholder, at_line
from glmcore.lessons.lookups import LOOKUPS, VARIANCE_SHARES, PlaceholderQuery, SubjectKind
from glmcore.lessons.step_state import StepState


class PlaceholderValues(StepState):
    """A step's state, with the value and the text of each placeholder under it."""

    @np.errstate(all="ignore")
    def value(self, place: Placeholder) -> Any:
        with at_line(place.line):
            if isinstance(value := LOOKUPS[place.name].compute(PlaceholderQuery(self, place)), str):
                return value
            value = abs(float(value)) if "size" in place.formats else float(value)
            return 100 * value if "percent" in place.formats else value

    def is_share(self, place: Placeholder) -> bool:
        """Whether the value could as well be given as a percentage."""
        if place.name in ("predict", "predict_low", "predict_high", "gap", "fitted", "observed"):
            model = PlaceholderQuery(self, place).model
            return model.is_share or bool(model.categories)
        if LOOKUPS[place.name].about is SubjectKind.MEASURE:
            return place.subject in ("auc", "r_squared", "coverage", "accuracy")
        return place.name in ("explained", "p", "test_p", *VARIANCE_SHARES)

    def _as_date(self, place: Placeholder, value: Any) -> Any:
        columns = self.fit(model).inputs.columns if (model := place.model or self.current) else None
        calendar = columns[place.subject].calendar if columns is not None and place.subject in columns.names else None
        return format_value(value, calendar) if calendar else value

    def text(self, place: Placeholder) -> str:
        value, options = self.value(place), place.formats
        if place.name == "value":
            value = self._as_date(place, value)
        if isinstance(value, str) or math.isnan(value):
            return value if isinstance(value, str) else MISSING
        with at_line(place.line):
            if "decimals" in options:
                written = fixed(value, min(max(int(self.resolve_number(options["decimals"])), 0), 10))
            elif "digits" in options:
                written = number(value, min(max(int(self.resolve_number(options["digits"])), 1), 10))
            else:
                written = _FORMATTERS.get(place.name, fixed if "percent" in options else number)(value)
        return written + ("%" if "percent" in options else "")


_FORMATTERS: dict[str, Callable[[float], str]] = {
    **dict.fromkeys(("n", "iterations", "zeros", "min", "max", "observed"), short),
    "value": cell_value,
    **dict.fromkeys(("df_residual", "df_null", "df_model", "test_df", "df"), lambda value: short(value, 3)),
    **dict.fromkeys(("deviance", "null_deviance", "log_likelihood", "test"), lambda value: fixed(value, 2)),
    **dict.fromkeys(("correlation", "cor", *VARIANCE_SHARES), lambda value: fixed(value, 2)),
    **dict.fromkeys(("aic", "bic", "scaled_deviance"), fixed),
    **dict.fromkeys(("p", "test_p"), p_phrase),
    **dict.fromkeys(("ratio", "ratio_low", "ratio_high"), ratio),
}
