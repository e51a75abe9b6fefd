"""A what-if: one value for each column that a model reads, and the rows to predict at around it."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from glmcore.formula.editing import factor_columns
from glmcore.formula.syntax import Name, names_in
from glmcore.formula.terms import Formula, Term
from glmcore.formula.values import LOGICAL, Factor, as_factor
from glmcore.models.model import Model
from glmcore.preparation.columns import Columns
from glmcore.tables.novelty import extrapolation_notes

Scenario = dict[str, float | str]
MOST_ROWS_TO_COMPARE = 5_000


def predictors_of(formula: Formula) -> list[str]:
    return names_in(*formula.all_variables)


def offset_columns(formula: Formula) -> list[str]:
    return names_in(*formula.all_offsets)


_cached_dtype = lru_cache(64)(pd.CategoricalDtype)


def _fast_categorical(values: Any, levels: tuple[str, ...]) -> pd.Categorical:
    """Build a Categorical from its codes, which is several times faster than the constructor."""
    codes = {level: code for code, level in enumerate(levels)}
    return pd.Categorical.from_codes([codes.get(value, -1) for value in values], dtype=_cached_dtype(levels))


class ModelInputs:
    """The columns that a model predicts from, as they stand in the rows that it was fitted to."""

    def __init__(self, model: Model, columns: Columns) -> None:
        formula, frame = model.design.formula, model.frame
        self.columns = columns
        self.predictors = [column.name for column in columns.among(leading_predictors(model))]
        self.exposures = [c.name for c in columns.among(offset_columns(formula)) if c.name not in self.predictors]
        # Each stratum of a Cox model has its own survival curve.
        strata = columns.among(names_in(*formula.strata_terms)) if model.is_censored else []
        self.strata = [column.name for column in strata if column.name not in self.predictors]
        self.values: dict[str, Any] = {}
        as_factors = factor_columns(formula) | {
            node.name for node in formula.strata_variables if isinstance(node, Name)
        }
        for name in self.predictors + self.exposures + self.strata:
            used = frame.column(name)
            if isinstance(used, Factor) or name in as_factors or columns[name].is_binary:
                used = (used := as_factor(used)).recoded(used.seen_levels())
            self.values[name] = used

    def levels(self, name: str) -> tuple[str, ...]:
        """A factor's levels, or nothing for a numeric column."""
        return values.levels if isinstance(values := self.values[name], Factor) else ()

    def span(self, name: str) -> tuple[float, float]:
        return float(np.nanmin(self.values[name])), float(np.nanmax(self.values[name]))

    def scenario(self, chosen: Mapping[str, float | str]) -> Scenario:
        """The chosen values where they still apply, and typical ones elsewhere."""
        found: Scenario = {}
        for name in self.values:
            column, value = self.columns[name], chosen.get(name)
            if levels := self.levels(name):
                typical = column.typical if column.is_text else f"{column.typical:.15g}"
                typical = column.calendar.names(column.typical)[0] if column.calendar else typical
                found[name] = next(level for level in (value, typical, levels[0]) if level in levels)
            elif isinstance(value, float) or column.calendar:
                found[name] = value if isinstance(value, float) else column.typical
            else:
                rounded = (
                    round(float(column.typical) / column.slider_step) * column.slider_step
                    if column.varies
                    else column.low
                )
                found[name] = float(f"{rounded:.12g}") if column.low <= rounded <= column.high else column.typical
        return found

    def rows(self, scenario: Mapping[str, Any], count: int = 1) -> pd.DataFrame:
        """A table to predict at. A value may be one for all rows, or an array."""
        table = {}
        for name, value in scenario.items():
            values, column = np.broadcast_to(value, count), self.columns[name]
            if column.calendar:
                is_named = count > 0 and isinstance(values[0], str)
                table[name] = column.calendar.column([*map(column.calendar.days, values)] if is_named else values)
            elif not column.is_text:
                table[name] = values.astype(float)
            elif self.columns.table[name].dtype.kind == "b":
                table[name] = values == LOGICAL[1]
            else:
                table[name] = _fast_categorical(values, column.levels)
        return pd.DataFrame(table, index=pd.RangeIndex(count))

    def extrapolation(self, scenario: Scenario) -> str | None:
        """Why the scenario lies outside the data, if it does."""
        titles = {name: self.columns.labels.title(name) for name in self.predictors if not self.levels(name)}
        fitted = {title: self.values[name] for name, title in titles.items()}
        given = {title: np.array([float(scenario[name])]) for name, title in titles.items()}
        return extrapolation_notes(fitted, given, 1, MOST_ROWS_TO_COMPARE)[0] or None


def term_sizes(model: Model) -> dict[Term, float]:
    """For each term that a penalty keeps, the size of its largest coefficient times that column's SD."""
    if not model.penalty:
        return {}
    sizes = np.maximum.reduceat(np.abs(model.penalty.standardised), [each.start for each in model.design.terms])
    return {
        each.term: size for each, size in zip(model.design.terms, sizes.tolist(), strict=True) if size and each.term
    }


def leading_predictors(model: Model, only_kept: bool = False) -> list[str]:
    """The predictors in the formula's order, or under a penalty from the largest effect down."""
    names = predictors_of(model.design.formula)
    if not model.penalty:
        return names
    sizes = dict.fromkeys(names, 0.0)
    for term, size in term_sizes(model).items():
        sizes |= {name: size for name in names_in(*term) if size > sizes.get(name, 0)}
    return sorted((name for name in names if sizes[name] or not only_kept), key=lambda name: -sizes[name])
