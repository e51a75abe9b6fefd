"""The values that a lesson can name in braces, and how each is found in a fit. Nothing is evaluated."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import numpy as np
import pandas as pd

from glmcore.comparison.compare import compare
from glmcore.errors import InputError
from glmcore.formula.syntax import names_in
from glmcore.formula.values import as_factor
from glmcore.inference.base import JointTest, wald_quantile
from glmcore.lessons.lesson import Placeholder
from glmcore.lessons.step_state import Fitted, StepState
from glmcore.lessons.tokens import known
from glmcore.models.model import Model
from glmcore.tables.groups import variance_components, variance_shares
from glmcore.tables.observations import COLUMNS
from glmcore.tables.predictions import predict
from glmcore.tables.statistics import overall_test, statistics

UNKNOWN_GROUPS = ("new", "average")


class About(Enum):
    """What a value is about, which decides what may follow its name."""

    MODEL = auto()
    TEST = auto()
    COEFFICIENT = auto()
    SCALED_COEFFICIENT = auto()  # one that can be given for several units
    PREDICTION = auto()
    FACTOR = auto()
    GROUPS = auto()
    MEASURE = auto()
    COLUMN = auto()
    ROW = auto()
    SETTING = auto()

    @property
    def is_prediction(self) -> bool:
        return self in (About.PREDICTION, About.FACTOR)


class Query:
    def __init__(self, values: StepState, place: Placeholder) -> None:
        self.values, self.place, self.subject = values, place, place.subject

    @property
    def fitted(self) -> Fitted:
        return self.values.fit(self.place.model or self.values.current)

    @property
    def model(self) -> Model:
        return self.fitted.model

    def setting(self) -> float | str:
        values = self.values
        if self.subject in values.settings or not values.current:
            return values.settings[known(self.subject, values.settings, "slid or drawn value")]
        scenario = values.scenario(self.fitted)
        return scenario[known(self.subject, scenario, "predictor")]

    def term(self, column: str) -> Any:
        table = self.fitted.coefficients(self.values.level)
        row = table.loc[known(self.subject, table.index, "coefficient")]
        return row.get("df", self.model.errors.inference.df) if column == "df" else row[column]

    def stepped(self, column: str) -> Any:
        return self.term(column) * self.values.figure(self.place.formats.get("per", "1"))

    def wald(self, side: int) -> Any:
        return self.stepped("estimate") + side * wald_quantile(self.values.level, self.term("df")) * self.stepped(
            "std_error"
        )

    def row(self, **changes: str) -> pd.DataFrame:
        groups = self.groups()
        given = {name: value for name, value in self.place.at.items() if name not in groups}
        row = self.fitted.inputs.rows(self.values.scenario(self.fitted, given | changes))
        return row.assign(**{name: label for name, label in groups.items() if label not in UNKNOWN_GROUPS})

    def groups(self) -> dict[str, str]:
        """The placeholder's own group, for each column of groups that it names."""
        columns = {*names_in(*self.model.design.formula.group_variables)} & {*self.place.at} - {
            *self.fitted.inputs.values
        }
        return {
            name: known(
                self.place.at[name],
                [*as_factor(self.model.frame.column(name)).levels, *UNKNOWN_GROUPS],
                f"level of {name}",
            )
            for name in columns
        }

    def variation(self, kind: str, column: str = "estimate") -> Any:
        """A group SD or correlation. `Subject` is its intercept's, and `Days|Subject` a slope's."""
        table = variance_components(self.model, self.values.level, None if column == "estimate" else "profile")
        table = table[table.index.str.startswith(kind)]
        terms = table["term" if kind == "sd" else "other"]
        names = (terms + "|" + table["group"]).str.removeprefix("(Intercept)|").tolist()
        return table[column].iloc[
            names.index(known(self.subject, names, "group SD" if kind == "sd" else "correlation"))
        ]

    def prediction(self, row: pd.DataFrame, scale: str = "response") -> pd.DataFrame:
        groups = next((each for each in self.groups().values() if each in UNKNOWN_GROUPS), "own")
        return predict(self.model, row, self.values.level, scale, groups)

    def predicted(self, column: str = "estimate", scale: str = "response") -> Any:
        table, categories = self.prediction(self.row(), scale), self.model.categories
        if self.subject and not categories:
            raise InputError(
                f"This response has no category '{self.subject[:40]}'. Set predictors as in {{predict; x=20}}."
            )
        return table[column].iloc[categories.index(known(self.subject, categories, "category")) if categories else 0]

    def gap(self) -> Any:
        """The mean at a factor's last level, less that at its first."""
        inputs = self.fitted.inputs
        levels = inputs.levels(known(self.subject, [n for n in inputs.values if inputs.levels(n)], "factor"))
        first, last = (self.prediction(self.row(**{self.subject: levels[i]}))["estimate"].iloc[0] for i in (0, -1))
        return last - first

    def column(self) -> Any:
        """A numeric column at the rows used, or else the response."""
        if not self.subject:
            return self.model.response.y
        table = self.model.frame.data.select_dtypes("number")
        return table[known(self.subject, table.columns, "numeric column")].to_numpy(float)[self.model.frame.rows]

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
        return labels.index(known(label if isinstance(label, str) else f"{label:.15g}", labels, "row"))

    def test(self) -> JointTest:
        """Against the smaller model that is named, or against none of the predictors."""
        if self.subject:
            row = compare(self.values.fit(self.subject).model, self.model).iloc[1]
            if math.isnan(row["statistic"]):
                raise InputError(f"These two models cannot be tested against each other. {row['note']}")
            return JointTest(row["test"], row["statistic"], row["df"], row["p_value"])
        return overall_test(self.model) or JointTest("", math.nan, math.nan, math.nan)

    def measure(self, column: str) -> Any:
        groups = self.place.formats.get("by")
        table = self.values.validation(
            self.fitted, groups and known(groups, self.fitted.inputs.columns.names, "column")
        )
        return table.loc[known(self.subject, table.index, "measure"), column]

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
SHARES = ("icc", "r2_marginal", "r2_conditional")
_WORK: dict[About, dict[str, Callable[[Query], Any]]] = {
    About.MODEL: {
        **{name: lambda q, name=name: statistics(q.model)[name] for name in _STATISTICS},
        "explained": lambda q: 1 - np.divide(q.model.fit.deviance, q.model.submodels.null_deviance),
        "scaled_deviance": lambda q: np.divide(q.model.fit.deviance, q.model.fit.dispersion),
        "sigma": lambda q: statistics(q.model).get("sigma", np.sqrt(q.model.fit.dispersion)),
        **{name: lambda q, name=name: variance_shares(q.model)[name] for name in SHARES},
        "df_model": lambda q: q.model.fit.df_model,
        "zeros": lambda q: np.sum(q.model.response.y == 0),
        "zeros_expected": Query.zeros_expected,
        "sum_of_squares": lambda q: q.least_squares()[1],
        "residual_variance": lambda q: np.divide(q.least_squares()[1], q.model.fit.df_residual),
    },
    About.TEST: {
        "test": lambda q: q.test().statistic,
        "test_df": lambda q: q.test().df,
        "test_p": lambda q: q.test().p_value,
    },
    About.COEFFICIENT: {
        "p": lambda q: q.term("p_value"),
        "df": lambda q: q.term("df"),
        "doubling": lambda q: np.log(2) / np.abs(q.term("estimate")),
        "least_squares": lambda q: (found := q.least_squares()[0])[known(q.subject, found, "coefficient")],
    },
    About.SCALED_COEFFICIENT: {
        "coef": lambda q: q.stepped("estimate"),
        "se": lambda q: abs(q.stepped("std_error")),
        "low": lambda q: q.stepped("conf_low"),
        "high": lambda q: q.stepped("conf_high"),
        "wald_low": lambda q: q.wald(-1),
        "wald_high": lambda q: q.wald(1),
        "ratio": lambda q: np.exp(q.stepped("estimate")),
        "ratio_low": lambda q: np.exp(q.stepped("conf_low")),
        "ratio_high": lambda q: np.exp(q.stepped("conf_high")),
    },
    About.PREDICTION: {
        "predict": Query.predicted,
        "predict_low": lambda q: q.predicted("conf_low"),
        "predict_high": lambda q: q.predicted("conf_high"),
        "eta": lambda q: q.predicted(scale="link"),
        "eta_low": lambda q: q.predicted("conf_low", "link"),
        "eta_high": lambda q: q.predicted("conf_high", "link"),
        "odds": lambda q: (p := q.predicted()) / (1 - p),
    },
    About.GROUPS: {
        "sd": lambda q: q.variation("sd"),
        "sd_low": lambda q: q.variation("sd", "conf_low"),
        "sd_high": lambda q: q.variation("sd", "conf_high"),
        "cor": lambda q: q.variation("cor"),
    },
    About.MEASURE: {"apparent": lambda q: q.measure("apparent"), "validated": lambda q: q.measure("estimate")},
    About.FACTOR: {"gap": Query.gap},
    About.COLUMN: {
        "mean": lambda q: q.column().mean(),
        "median": lambda q: np.median(q.column()),
        "min": lambda q: q.column().min(),
        "max": lambda q: q.column().max(),
        "sxx": lambda q: q.products()[0, 0],
        "sxy": lambda q: q.products()[0, 1],
        "correlation": lambda q: (s := q.products())[0, 1] / np.sqrt(s[0, 0] * s[1, 1]),
    },
    About.ROW: {
        "observed": lambda q: q.model.response.y[q.position()],
        **{name: lambda q, name=name: COLUMNS[name](q.model)[q.position()] for name in COLUMNS},
    },
    About.SETTING: {"value": Query.setting},
}


@dataclass(frozen=True)
class Lookup:
    about: About
    work: Callable[[Query], Any]


LOOKUPS = {name: Lookup(about, work) for about, group in _WORK.items() for name, work in group.items()}
