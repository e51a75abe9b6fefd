"""The table's columns as the things that a model's predictions depend on, and rows in which to vary them."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from glmcore.design.predictors import Mean
from glmcore.errors import InputError, listing
from glmcore.families import Trait
from glmcore.formula.dates import calendar_of
from glmcore.formula.syntax import Node, names_in
from glmcore.formula.values import Factor, level_name
from glmcore.inference.base import Uncertainty
from glmcore.models.model import Model
from glmcore.support.arrays import Floats, Mask, chunks
from glmcore.support.lazy import cached_property

CHUNK_ROWS = 40_000  # rows


@dataclass(frozen=True)
class InputColumn:
    name: str
    values: Floats | pd.Categorical  # on the rows used
    levels: dict[str, Any]  # a value for each level, the reference first; empty for a number
    factor_variables: list[Node]  # the variables that turn it into levels

    @cached_property
    def contrast_levels(self) -> dict[str, Any]:
        """The values to contrast, by label: its levels, or the two values of a number such as 0 and 1."""
        if self.levels or calendar_of(self.values) or len(pd.unique(self.values[:100])) > 2:
            return self.levels
        pair = np.unique(self.values)
        return {level_name(value): value for value in pair} if len(pair) == 2 and not np.isnan(pair).any() else {}

    def filled(self, value: Any, count: int) -> Floats | pd.Categorical:
        """One value, or one for each row, as a column of the right type."""
        if isinstance(self.values, pd.Categorical):
            codes = self.values.categories.get_indexer(pd.Index(np.atleast_1d(value)))
            return pd.Categorical.from_codes(np.broadcast_to(codes, count), dtype=self.values.dtype)
        return np.full(count, value, dtype=float)


class Counterfactuals:
    """A model's fitted rows, and copies of them in which a predictor is set to other values."""

    def __init__(self, model: Model) -> None:
        self.model, formula = model, model.design.formula
        in_terms = names_in(*formula.all_variables)
        names = [name for name in names_in(*formula.all_variables, *formula.all_offsets) if name in model.frame.data]
        self.all = {name: self._read_column(name) for name in names}
        self.predictors = [name for name in names if name in in_terms]
        formulas = formula.parts.values() if Trait.TRUNCATED in model.family.traits else formula.sides
        moving = names_in(*(variable for part in formulas for variable in part.variables))
        self.mean_predictors = [name for name in self.predictors if name in moving]  # and not of the spread alone
        self.rows = pd.DataFrame({name: self.all[name].values for name in names}, pd.RangeIndex(model.n), copy=False)

    def __getitem__(self, name: str) -> InputColumn:
        if name not in self.predictors:
            known = f"Choose {listing(self.predictors, 12, 'or')}." if self.predictors else "The model has none."
            raise InputError(f"{name} is not one of the model's predictors. {known}")
        return self.all[name]

    def _read_column(self, name: str) -> InputColumn:
        frame, column = self.model.frame, self.model.frame.column(name)
        variables = [node for node in self.model.design.formula.all_variables if name in names_in(node)]
        factors = {node: value for node in variables if isinstance(value := frame.values[node], Factor)}
        own = next((factor for node, factor in factors.items() if names_in(node) == [name]), None)
        if isinstance(column, Factor):
            seen = column.seen_levels()
            order = own.levels if own and set(own.levels) == set(seen) else seen
            values = pd.Categorical.from_codes(column.codes, pd.Index(column.levels))
            return InputColumn(name, values, {level: level for level in order}, list(factors))
        if own is None or len(factors) < len(variables):
            return InputColumn(name, column, {}, list(factors))
        # Numbers that enter only as levels, through factor(x) or I(x > 3): one of its own stands for each level.
        middles = pd.Series(column).groupby(own.codes).quantile(0.5, interpolation="lower")
        labels = calendar.names(middles) if (calendar := calendar_of(column)) else map(level_name, middles)
        return InputColumn(name, column, dict(zip(labels, middles, strict=True)), list(factors))

    def with_value(self, name: str, value: Any, rows: pd.DataFrame | None = None) -> pd.DataFrame:
        changed = (self.rows if rows is None else rows).copy(deep=False)
        changed[name] = self.all[name].filled(value, len(changed))
        return changed

    def mean(self, name: str) -> Any:
        """A column's mean over the cases. A factor, or text that an offset looks up, has its first level."""
        if levels := self.all[name].levels:
            return next(iter(levels.values()))
        values = np.asarray(self.all[name].values)
        return float(np.average(np.nan_to_num(values), weights=self.model.response.counts * ~np.isnan(values)))

    @property
    def exposures(self) -> list[str]:
        return [name for name in self.all if name not in self.predictors]

    def settings(self, name: str, values: Any = None) -> dict[str, Any]:
        """The values at which to hold a predictor, by label: those given, its levels, or else its quartiles."""
        column = self.all[name] if name in self.all else self[name]
        if column.levels:
            labels = column.levels if values is None else [level_name(value) for value in np.atleast_1d(values)]
            if unknown := [label for label in labels if label not in column.levels]:
                raise InputError(f"{name} has no level {unknown[0]}. It has {listing(column.levels, 8)}.")
            return {label: column.levels[label] for label in labels}
        if calendar := calendar_of(column.values):
            if values is None:
                days = np.nanquantile(np.asarray(column.values), [0.25, 0.5, 0.75], method="lower").tolist()
            elif np.isnan(days := [calendar.days(str(value)) for value in np.atleast_1d(values)]).any():
                raise InputError(f"{name} is a date, so it can only be held at dates, such as 2024-03-05.")
            return dict(zip(calendar.names(days), days, strict=True))
        if values is None:
            numbers = np.unique(column.values)
            if len(numbers) > 2:
                numbers = np.nanquantile(np.asarray(column.values), [0.25, 0.5, 0.75])
        elif not np.isfinite(numbers := pd.to_numeric(np.atleast_1d(values), errors="coerce")).all():
            raise InputError(f"{name} is numeric, so it can only be held at numbers.")
        return {f"{number:.10g}": number for number in numbers}

    def quartiles(self, name: str) -> tuple[float, float]:
        """A number's lower and upper quartile or, where they tie, the nearest wider quantiles that differ."""
        values, counts = np.asarray(self[name].values), self.model.response.counts
        known = ~np.isnan(values)
        if np.ptp(counts) or calendar_of(self[name].values):
            quantiles = partial(np.quantile, values[known], weights=counts[known], method="inverted_cdf")
        else:
            quantiles = partial(np.quantile, values[known])
        tails = np.array([0.25, 0.1, 0.05, 0.01, 0])
        lows, highs = quantiles([tails, 1 - tails])
        first = int(np.argmax(highs > lows))
        return float(lows[first]), float(highs[first])

    def involves_infinity(self, name: str) -> bool:
        """Whether one of its coefficients is infinite, so that the delta method does not hold."""
        pairs = zip(self.model.coefficients, self.model.fit.estimates, strict=True)
        return any(np.isinf(estimate) and name in names_in(*coefficient.term) for coefficient, estimate in pairs)


def means_on_scale(model: Model, rows: pd.DataFrame, scale: str) -> tuple[list[Mean], Mask]:
    """The predicted means on a `scale` (link, response or original), and which rows are complete."""
    is_link = scale == "link" or model.stratified  # whose ratios, to an arbitrary row, mean nothing when averaged
    means, complete = model.predictions.means(rows, "link" if is_link else "response")
    if scale == "original" and (back := model.back_transform):
        means = [mean.chain_rule(back(mean.values), back.derivative(mean.values)) for mean in means]
    return means, complete


@np.errstate(all="ignore")
def weighted_total(model: Model, rows: pd.DataFrame, weights: Floats, scale: str = "response") -> Floats:
    """The weighted sum of the rows' means, then its gradient in the parameters. One row for each category.

    `scale` is "link", "response", or "original" for the response with any transformation undone.
    """
    if len(rows) > CHUNK_ROWS:  # shorter arrays stay in the cache
        parts = [weighted_total(model, rows.iloc[some], weights[some], scale) for some in chunks(len(rows), CHUNK_ROWS)]
        return np.sum(parts, axis=0)
    means, complete = means_on_scale(model, rows, scale)
    kept, lost = weights[complete], np.nan if weights[~complete].any() else 0
    return np.array([[mean.values @ kept + lost, *mean.gradients.total(kept)] for mean in means])


@np.errstate(all="ignore")
def delta_method(model: Model, totals: Floats) -> Uncertainty:
    found = model.errors.for_contrasts.of(totals[:, 1:])
    return found.only(np.isfinite(totals[:, 0]) & (found.errors > 0))
