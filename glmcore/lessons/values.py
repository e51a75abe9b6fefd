"""The numbers in a lesson's text. A placeholder names an entry of these tables; nothing is evaluated."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import pandas as pd

from glmcore.comparison.compare import compare
from glmcore.effects.scenario import Inputs, Scenario
from glmcore.errors import InputError, listing
from glmcore.explain.numbers import MISSING, cell_value, fixed, number, p_phrase, ratio, short
from glmcore.inference.base import JointTest, wald_quantile
from glmcore.lessons.lesson import Placeholder, at_line
from glmcore.models.base import Model
from glmcore.tables.observations import COLUMNS
from glmcore.tables.predictions import predict
from glmcore.tables.statistics import overall_test, statistics

FORMATS = ("digits", "decimals", "percent", "size", "per")


class Fitted(Protocol):
    @property
    def model(self) -> Model: ...

    @property
    def inputs(self) -> Inputs: ...

    def coefficients(self, level: float) -> pd.DataFrame: ...


@dataclass
class Values:
    """One step as it stands: its chosen model, and what has been slid or drawn."""

    fit: Callable[[str], Fitted]
    current: str = ""
    settings: Scenario = field(default_factory=dict)

    def scenario(self, fitted: Fitted, changes: dict[str, str] | None = None) -> Scenario:
        inputs, chosen = fitted.inputs, {}
        for name in changes or {}:
            _among(name, list(inputs.values), "predictor")
        for name, given in (self.settings | (changes or {})).items():
            if name in inputs.values:
                levels, text = inputs.levels(name), given if isinstance(given, str) else f"{given:.15g}"
                chosen[name] = _among(text, levels, f"level of {name}") if levels else self.figure(text)
        return inputs.scenario(chosen)

    def figure(self, text: str) -> float:
        """A number, or the name of one that was slid or drawn."""
        try:
            if math.isfinite(value := float(self.settings.get(text, text))):
                return value
        except ValueError:
            pass
        raise InputError(f"'{text[:40]}' is not a number.")

    @np.errstate(all="ignore")
    def value(self, place: Placeholder) -> Any:
        with at_line(place.line):
            if place.name == "value":
                if place.subject in self.settings or not self.current:
                    return self.settings[_among(place.subject, list(self.settings), "slid or drawn value")]
                scenario = self.scenario(self.fit(self.current))
                return scenario[_among(place.subject, list(scenario), "predictor")]
            value = float(LOOKUPS[place.name](_Query(self, place, self.fit(place.model or self.current))))
            value = abs(value) if "size" in place.options else value
            return 100 * value if "percent" in place.options else value

    def text(self, place: Placeholder) -> str:
        value, options = self.value(place), place.options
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


def _among(name: str, names: Any, noun: str) -> str:
    if name not in names:
        offer = f" Choose {listing(names, 12, 'or')}." if len(names) else ""
        raise InputError(f"There is no {noun} called '{name[:40]}'.{offer}")
    return name


class _Query:
    def __init__(self, values: Values, place: Placeholder, fitted: Fitted) -> None:
        self.values, self.subject, self.options, self.fitted = values, place.subject, place.options, fitted
        self.model = fitted.model

    def term(self, column: str) -> Any:
        table = self.fitted.coefficients(0.95)
        return table.loc[_among(self.subject, table.index, "coefficient"), column]

    def stepped(self, column: str) -> Any:
        return self.term(column) * self.values.figure(self.options.get("per", "1"))

    def wald(self, side: int) -> Any:
        return self.term("estimate") + side * wald_quantile(0.95, self.model.own_inference.df) * self.term("std_error")

    def row(self, **changes: str) -> pd.DataFrame:
        given = {name: value for name, value in self.options.items() if name not in FORMATS}
        return self.fitted.inputs.rows(self.values.scenario(self.fitted, given | changes))

    def predicted(self, column: str = "estimate", scale: str = "response") -> Any:
        table, categories = predict(self.model, self.row(), scale=scale), self.model.categories
        return table[column].to_numpy()[
            categories.index(_among(self.subject, categories, "category")) if categories else 0
        ]

    def gap(self) -> Any:
        """The mean at a factor's last level, less that at its first."""
        inputs = self.fitted.inputs
        levels = inputs.levels(_among(self.subject, [n for n in inputs.values if inputs.levels(n)], "factor"))
        first, last = (predict(self.model, self.row(**{self.subject: levels[i]}))["estimate"].iloc[0] for i in (0, -1))
        return last - first

    def column(self) -> Any:
        """A numeric column at the rows used, or else the response."""
        if not self.subject:
            return self.model.response.y
        table = self.model.frame.data.select_dtypes("number")
        return table[_among(self.subject, table.columns, "numeric column")].to_numpy(float)[self.model.frame.rows]

    def products(self) -> Any:
        centred = np.array([values - values.mean() for values in (self.column(), self.model.response.y)])
        return centred @ centred.T

    def least_squares(self) -> tuple[dict[str, float], float]:
        """The coefficients and the sum of squares by the closed form, to set beside a Gaussian GLM's."""
        inputs, y = self.fitted.inputs, self.model.response.y
        if [c.name for c in self.model.coefficients] != (names := ["(Intercept)", *inputs.predictors]) or any(
            map(inputs.levels, inputs.predictors)
        ):
            raise InputError("The closed form is given only for a model of plain numeric columns.")
        design = np.column_stack([np.ones(len(y)), *(inputs.values[name] for name in inputs.predictors)])
        solution = np.linalg.lstsq(design, y)[0]
        return dict(zip(names, solution, strict=True)), float(np.sum((y - design @ solution) ** 2))

    def position(self) -> int:
        labels = self.model.frame.index.astype(str).tolist()
        label = self.values.settings.get(self.subject, self.subject)
        return labels.index(_among(label if isinstance(label, str) else f"{label:.15g}", labels, "row"))

    def test(self) -> JointTest:
        """Against the smaller model that is named, or against none of the predictors."""
        if self.subject:
            row = compare(self.values.fit(self.subject).model, self.model).iloc[1]
            if math.isnan(row["statistic"]):
                raise InputError(f"These two models cannot be tested against each other. {row['note']}")
            return JointTest(row["test"], row["statistic"], row["df"], row["p_value"])
        return overall_test(self.model) or JointTest("", math.nan, math.nan, math.nan)

    def zeros_expected(self) -> Any:
        law = self.model.distribution()
        return math.nan if law is None else np.sum(law.cdf(np.zeros(self.model.n)))


_STATISTICS = (
    "n",
    "df_residual",
    "df_null",
    "deviance",
    "null_deviance",
    "dispersion",
    "dispersion_ratio",
    "iterations",
    "log_likelihood",
    "aic",
    "bic",
    "theta",
)
LOOKUPS: dict[str, Callable[[_Query], Any]] = {
    **{name: lambda q, name=name: statistics(q.model)[name] for name in _STATISTICS},
    "explained": lambda q: 1 - np.divide(q.model.deviance, q.model.null_deviance),
    "scaled_deviance": lambda q: np.divide(q.model.deviance, q.model.dispersion),
    "sigma": lambda q: np.sqrt(q.model.dispersion),
    "df_model": lambda q: q.model.df_model,
    "test": lambda q: q.test().statistic,
    "test_df": lambda q: q.test().df,
    "test_p": lambda q: q.test().p_value,
    "zeros": lambda q: np.sum(q.model.response.y == 0),
    "zeros_expected": _Query.zeros_expected,
    "coef": lambda q: q.stepped("estimate"),
    "se": lambda q: q.term("std_error"),
    "p": lambda q: q.term("p_value"),
    "low": lambda q: q.stepped("conf_low"),
    "high": lambda q: q.stepped("conf_high"),
    "wald_low": lambda q: q.wald(-1),
    "wald_high": lambda q: q.wald(1),
    "ratio": lambda q: np.exp(q.stepped("estimate")),
    "ratio_low": lambda q: np.exp(q.stepped("conf_low")),
    "ratio_high": lambda q: np.exp(q.stepped("conf_high")),
    "doubling": lambda q: np.log(2) / np.abs(q.term("estimate")),
    "predict": _Query.predicted,
    "predict_low": lambda q: q.predicted("conf_low"),
    "predict_high": lambda q: q.predicted("conf_high"),
    "eta": lambda q: q.predicted(scale="link"),
    "eta_low": lambda q: q.predicted("conf_low", "link"),
    "eta_high": lambda q: q.predicted("conf_high", "link"),
    "odds": lambda q: (p := q.predicted()) / (1 - p),
    "gap": _Query.gap,
    "mean": lambda q: q.column().mean(),
    "median": lambda q: np.median(q.column()),
    "min": lambda q: q.column().min(),
    "max": lambda q: q.column().max(),
    "sxx": lambda q: q.products()[0, 0],
    "sxy": lambda q: q.products()[0, 1],
    "correlation": lambda q: (s := q.products())[0, 1] / np.sqrt(s[0, 0] * s[1, 1]),
    "least_squares": lambda q: (found := q.least_squares()[0])[_among(q.subject, found, "coefficient")],
    "sum_of_squares": lambda q: q.least_squares()[1],
    "residual_variance": lambda q: np.divide(q.least_squares()[1], q.model.df_residual),
    "observed": lambda q: q.model.response.y[q.position()],
    **{name: lambda q, name=name: COLUMNS[name](q.model)[q.position()] for name in COLUMNS},
}
NAMES = ("value", *LOOKUPS)
_WRITERS: dict[str, Callable[[float], str]] = {
    **dict.fromkeys(("n", "iterations", "zeros", "min", "max", "observed"), short),
    "value": cell_value,
    **dict.fromkeys(("df_residual", "df_null", "df_model", "test_df"), lambda value: short(value, 3)),
    **dict.fromkeys(("deviance", "null_deviance", "log_likelihood", "test", "correlation"), lambda v: fixed(v, 2)),
    **dict.fromkeys(("aic", "bic", "scaled_deviance"), fixed),
    **dict.fromkeys(("p", "test_p"), p_phrase),
    **dict.fromkeys(("ratio", "ratio_low", "ratio_high"), ratio),
}
