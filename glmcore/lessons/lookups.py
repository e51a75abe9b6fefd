"""The values that a lesson can name in braces, and how each is found in a fit. Nothing is evaluated."""

import math
from collections.abc import Callable, Collection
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
from glmcore.lessons.step_state import FittedModel, StepState
from glmcore.models.model import Model
from glmcore.saving.tokens import match_name
from glmcore.tables.groups import variance_components, variance_shares
from glmcore.tables.observations import COLUMNS
from glmcore.tables.predictions import predict
from glmcore.tables.statistics import overall_test, statistics

UNKNOWN_GROUPS = ("new", "average")


class SubjectKind(Enum):
    """What a placeholder's value describes, which decides what may follow its name."""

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
        return self in (SubjectKind.PREDICTION, SubjectKind.FACTOR)


class PlaceholderQuery:
    """Computes the value of one placeholder from the step's fitted models and settings."""

    def __init__(self, values: StepState, place: Placeholder) -> None:
        self.values, self.place, self.subject = values, place, place.subject

    def _subject_in(self, names: Collection[str], noun: str) -> str:
        return match_name(self.subject, names, noun)

    @property
    def fitted(self) -> FittedModel:
        return self.values.fit(self.place.model or self.values.current)

    @property
    def model(self) -> Model:
        return self.fitted.model

    def variable_value(self) -> float | str:
        values = self.values
        if self.subject in values.settings or not values.current:
            return values.settings[self._subject_in(values.settings, "slid or drawn value")]
        scenario = values.scenario(self.fitted)
        return scenario[self._subject_in(scenario, "predictor")]

    def coefficient(self, column: str) -> Any:
        table = self.fitted.coefficients(self.values.level)
        row = table.loc[self._subject_in(table.index, "coefficient")]
        return row.get("df", self.model.errors.inference.df) if column == "df" else row[column]

    def per_units(self, column: str) -> Any:
        """A coefficient's entry in `column`, for as many units of the predictor as the `per=` option asks."""
        return self.coefficient(column) * self.values.resolve_number(self.place.formats.get("per", "1"))

    def wald_limit(self, side: int) -> Any:
        half_width = wald_quantile(self.values.level, self.coefficient("df")) * self.per_units("std_error")
        return self.per_units("estimate") + side * half_width

    def scenario_row(self, **changes: str) -> pd.DataFrame:
        groups = self.groups()
        given = {name: value for name, value in self.place.at.items() if name not in groups}
        row = self.fitted.inputs.rows(self.values.scenario(self.fitted, given | changes))
        return row.assign(**{name: label for name, label in groups.items() if label not in UNKNOWN_GROUPS})

    def groups(self) -> dict[str, str]:
        """The group that the placeholder names, for each column of groups in which it names one."""
        model, at = self.model, self.place.at
        columns = {*names_in(*model.design.formula.group_variables)} & {*at} - {*self.fitted.inputs.values}
        labels = {name: [*as_factor(model.frame.column(name)).levels, *UNKNOWN_GROUPS] for name in columns}
        return {name: match_name(at[name], labels[name], f"level of {name}") for name in columns}

    def variance_component(self, kind: str, column: str = "estimate") -> Any:
        """A group SD or correlation. `Subject` is its intercept's, and `Days|Subject` a slope's."""
        table = variance_components(self.model, self.values.level, None if column == "estimate" else "profile")
        table = table[table.index.str.startswith(kind)]
        terms = table["term" if kind == "sd" else "other"]
        names = (terms + "|" + table["group"]).str.removeprefix("(Intercept)|").tolist()
        return table[column].iloc[names.index(self._subject_in(names, "group SD" if kind == "sd" else "correlation"))]

    def predictions(self, row: pd.DataFrame, scale: str = "response") -> pd.DataFrame:
        groups = next((each for each in self.groups().values() if each in UNKNOWN_GROUPS), "own")
        return predict(self.model, row, self.values.level, scale, groups)

    def predicted_value(self, column: str = "estimate", scale: str = "response") -> Any:
        table, categories = self.predictions(self.scenario_row(), scale), self.model.categories
        if self.subject and not categories:
            advice = "Set predictors as in {predict; x=20}."
            raise InputError(f"This response has no category '{self.subject[:40]}'. {advice}")
        return table[column].iloc[categories.index(self._subject_in(categories, "category")) if categories else 0]

    def last_level_minus_first(self) -> Any:
        """The predicted mean at a factor's last level, less that at its first."""
        inputs = self.fitted.inputs
        levels = inputs.levels(self._subject_in([n for n in inputs.values if inputs.levels(n)], "factor"))
        rows = (self.scenario_row(**{self.subject: level}) for level in (levels[0], levels[-1]))
        first, last = (self.predictions(row)["estimate"].iloc[0] for row in rows)
        return last - first

    def column(self) -> Any:
        """The values of the named numeric column at the rows used, or else of the response."""
        if not self.subject:
            return self.model.response.y
        table = self.model.frame.data.select_dtypes("number")
        return table[self._subject_in(table.columns, "numeric column")].to_numpy(float)[self.model.frame.rows]

    def centred_cross_products(self) -> Any:
        centred = np.array([values - values.mean() for values in (self.column(), self.model.response.y)])
        return centred @ centred.T

    def least_squares(self) -> tuple[dict[str, float], float]:
        """The coefficients and the sum of squares by the closed form, to set beside a Gaussian GLM's."""
        inputs, y = self.fitted.inputs, self.model.response.y
        names = ["(Intercept)", *inputs.predictors]
        if [c.name for c in self.model.coefficients] != names or any(map(inputs.levels, inputs.predictors)):
            raise InputError("The closed form is given only for a model of plain numeric columns.")
        design = np.column_stack([np.ones(len(y)), *(inputs.values[name] for name in inputs.predictors)])
        solution = np.linalg.lstsq(design, y)[0]
        return dict(zip(names, solution, strict=True)), float(np.sum((y - design @ solution) ** 2))

    def row_position(self) -> int:
        labels = self.model.frame.index.astype(str).tolist()
        label = self.values.settings.get(self.subject, self.subject)
        return labels.index(match_name(label if isinstance(label, str) else f"{label:.15g}", labels, "row"))

    def nested_model_test(self) -> JointTest:
        """Test the model against the smaller one that is named, or else against one with no predictors."""
        if self.subject:
            row = compare(self.values.fit(self.subject).model, self.model).iloc[1]
            if math.isnan(row["statistic"]):
                raise InputError(f"These two models cannot be tested against each other. {row['note']}")
            return JointTest(row["test"], row["statistic"], row["df"], row["p_value"])
        return overall_test(self.model) or JointTest("", math.nan, math.nan, math.nan)

    def validation(self, column: str) -> Any:
        groups = self.place.formats.get("by")
        groups = groups and match_name(groups, self.fitted.inputs.columns.names, "column")
        table = self.values.validation(self.fitted, groups)
        return table.loc[self._subject_in(table.index, "measure"), column]

    def zeros_expected(self) -> Any:
        distribution = self.model.distribution()
        return math.nan if distribution is None else np.sum(distribution.cdf(np.zeros(self.model.n)))


_DEVIANCE_FIGURES = ("df_residual", "df_null", "deviance", "null_deviance", "dispersion", "dispersion_ratio")
_STATISTICS = ("n", *_DEVIANCE_FIGURES, "iterations", "log_likelihood", "aic", "bic", "theta")
VARIANCE_SHARES = ("icc", "r2_marginal", "r2_conditional")
_FUNCTIONS: dict[SubjectKind, dict[str, Callable[[PlaceholderQuery], Any]]] = {
    SubjectKind.MODEL: {
        **{name: lambda q, name=name: statistics(q.model)[name] for name in _STATISTICS},
        "explained": lambda q: 1 - np.divide(q.model.fit.deviance, q.model.submodels.null_deviance),
        "scaled_deviance": lambda q: np.divide(q.model.fit.deviance, q.model.fit.dispersion),
        "sigma": lambda q: statistics(q.model).get("sigma", np.sqrt(q.model.fit.dispersion)),
        **{name: lambda q, name=name: variance_shares(q.model)[name] for name in VARIANCE_SHARES},
        "df_model": lambda q: q.model.fit.df_model,
        "zeros": lambda q: np.sum(q.model.response.y == 0),
        "zeros_expected": PlaceholderQuery.zeros_expected,
        "sum_of_squares": lambda q: q.least_squares()[1],
        "residual_variance": lambda q: np.divide(q.least_squares()[1], q.model.fit.df_residual),
    },
    SubjectKind.TEST: {
        "test": lambda q: q.nested_model_test().statistic,
        "test_df": lambda q: q.nested_model_test().df,
        "test_p": lambda q: q.nested_model_test().p_value,
    },
    SubjectKind.COEFFICIENT: {
        "p": lambda q: q.coefficient("p_value"),
        "df": lambda q: q.coefficient("df"),
        "doubling": lambda q: np.log(2) / np.abs(q.coefficient("estimate")),
        "least_squares": lambda q: (found := q.least_squares()[0])[match_name(q.subject, found, "coefficient")],
    },
    SubjectKind.SCALED_COEFFICIENT: {
        "coef": lambda q: q.per_units("estimate"),
        "se": lambda q: abs(q.per_units("std_error")),
        "low": lambda q: q.per_units("conf_low"),
        "high": lambda q: q.per_units("conf_high"),
        "wald_low": lambda q: q.wald_limit(-1),
        "wald_high": lambda q: q.wald_limit(1),
        "ratio": lambda q: np.exp(q.per_units("estimate")),
        "ratio_low": lambda q: np.exp(q.per_units("conf_low")),
        "ratio_high": lambda q: np.exp(q.per_units("conf_high")),
    },
    SubjectKind.PREDICTION: {
        "predict": PlaceholderQuery.predicted_value,
        "predict_low": lambda q: q.predicted_value("conf_low"),
        "predict_high": lambda q: q.predicted_value("conf_high"),
        "eta": lambda q: q.predicted_value(scale="link"),
        "eta_low": lambda q: q.predicted_value("conf_low", "link"),
        "eta_high": lambda q: q.predicted_value("conf_high", "link"),
        "odds": lambda q: (p := q.predicted_value()) / (1 - p),
    },
    SubjectKind.GROUPS: {
        "sd": lambda q: q.variance_component("sd"),
        "sd_low": lambda q: q.variance_component("sd", "conf_low"),
        "sd_high": lambda q: q.variance_component("sd", "conf_high"),
        "cor": lambda q: q.variance_component("cor"),
    },
    SubjectKind.MEASURE: {
        "apparent": lambda q: q.validation("apparent"),
        "validated": lambda q: q.validation("estimate"),
    },
    SubjectKind.FACTOR: {"gap": PlaceholderQuery.last_level_minus_first},
    SubjectKind.COLUMN: {
        "mean": lambda q: q.column().mean(),
        "median": lambda q: np.median(q.column()),
        "min": lambda q: q.column().min(),
        "max": lambda q: q.column().max(),
        "sxx": lambda q: q.centred_cross_products()[0, 0],
        "sxy": lambda q: q.centred_cross_products()[0, 1],
        "correlation": lambda q: (s := q.centred_cross_products())[0, 1] / np.sqrt(s[0, 0] * s[1, 1]),
    },
    SubjectKind.ROW: {
        "observed": lambda q: q.model.response.y[q.row_position()],
        **{name: lambda q, name=name: COLUMNS[name](q.model)[q.row_position()] for name in COLUMNS},
    },
    SubjectKind.SETTING: {"value": PlaceholderQuery.variable_value},
}


@dataclass(frozen=True)
class PlaceholderLookup:
    about: SubjectKind
    compute: Callable[[PlaceholderQuery], Any]


LOOKUPS = {name: PlaceholderLookup(about, work) for about, group in _FUNCTIONS.items() for name, work in group.items()}
