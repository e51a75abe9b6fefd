"""Which gaps of a table can be filled for a model, and the table with them filled."""

from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np
import pandas as pd

from glmcore.design.frame import build_frame
from glmcore.errors import InputError
from glmcore.formula.dates import calendar_of
from glmcore.formula.editing import with_term, without_columns
from glmcore.formula.evaluation import Evaluator
from glmcore.formula.syntax import Name, is_call, names_in, walk
from glmcore.formula.terms import Formula
from glmcore.formula.values import Factor, has_ordered_levels, is_missing, take_rows
from glmcore.imputation.columns import MOST_LEVELS
from glmcore.limits import Limits
from glmcore.models.data import ModelData
from glmcore.models.spec import FitOptions
from glmcore.support.arrays import Floats, Integers

COPIES_OF_DESIGN = 8  # that the fewest chains need at once


@dataclass(frozen=True, eq=False)
class ColumnGaps:
    """A column of the whole table, and the rows of it that are to be filled."""

    name: str
    values: Floats | Factor
    rows: Integers
    donors: Integers = field(default_factory=lambda: np.arange(0))  # the other rows that the model will use

    def filled(self, values: Floats | Factor) -> Floats | Factor:
        """The whole column with these values in its `rows`."""
        if isinstance(self.values, Factor) and isinstance(values, Factor):
            codes = self.values.codes.copy()
            codes[self.rows] = values.codes
            return replace(self.values, codes=codes)
        whole = self.values.copy()  # type: ignore[union-attr]
        whole[self.rows] = values
        return whole


def with_columns(table: pd.DataFrame, columns: dict[str, Floats | Factor]) -> pd.DataFrame:
    changed = table.copy(deep=False)
    for name, values in columns.items():
        if isinstance(values, Factor):
            dtype = _categories(values.levels, has_ordered_levels(table[name]))
            changed[name] = pd.Categorical.from_codes(values.codes, dtype=dtype, validate=False)
        else:
            changed[name] = calendar.column(values).array if (calendar := calendar_of(values)) else values
    return changed


@lru_cache(64)
def _categories(levels: tuple[str, ...], is_ordered: bool) -> pd.CategoricalDtype:
    return pd.CategoricalDtype(pd.Index(levels, dtype="str"), is_ordered)


def fillable_columns(formula: Formula, spec: FitOptions) -> list[str]:
    """The predictors that have no other part in the model. Under is.na(), a gap is itself the value."""
    others = set(without_columns(formula, names_in(*formula.all_variables)).names)
    others |= {spec.weights, spec.cluster, spec.strata} - {None}  # type: ignore[arg-type]
    for variable in formula.all_variables:
        others.update(names_in(*(node for node in walk(variable) if is_call(node, "is.na"))))
    return [name for name in names_in(*formula.all_variables) if name not in others]


def with_auxiliaries(formula: Formula, spec: FitOptions) -> Formula:
    """The formula that the gaps are filled from. An auxiliary column that it has already stays as it is."""
    for name in spec.auxiliary:
        formula = formula if name in formula.names else with_term(formula, (Name(name),))
    return formula


def find_gaps(formula: Formula, spec: FitOptions, table: pd.DataFrame, kept: Integers | None) -> list[ColumnGaps]:
    """The gaps of predictors in the `kept` rows that lack nothing else."""
    evaluator, rows = Evaluator(table), np.arange(len(table)) if kept is None else kept
    columns = {name: evaluator.column(name) for name in fillable_columns(formula, spec) if name in table}
    columns = {name: values for name, values in columns.items() if is_missing(values)[rows].any()}
    if not columns:
        return []
    rest = without_columns(formula, columns)
    needed = table.loc[:, table.columns.isin([*rest.names, spec.weights])] if set(rest.names) <= set(table) else table
    rows = rows[build_frame(rest, needed if kept is None else needed.take(kept), spec.weights).rows]
    found = [ColumnGaps(name, values, rows[is_missing(values)[rows]]) for name, values in columns.items()]
    return [_with_donors(each, rows) for each in found if len(each.rows)]


def _with_donors(gaps: ColumnGaps, rows: Integers) -> ColumnGaps:
    """Raise InputError where the rows do not show what the column's gaps might hold."""
    donors = np.setdiff1d(rows, gaps.rows, assume_unique=True)
    seen = take_rows(gaps.values, donors)
    count = len(seen.seen_levels()) if isinstance(seen, Factor) else len(pd.unique(np.asarray(seen)))
    if count < 2:
        has = "only one value" if count else "no value"
        raise InputError(f"{gaps.name} has {has} in the rows used, so its gaps cannot be filled. Leave it out.")
    if isinstance(seen, Factor) and count > MOST_LEVELS:
        raise InputError(
            f"{gaps.name} has {count:,} levels, and gaps are filled from at most {MOST_LEVELS}. "
            "Merge its rare levels, or leave it out."
        )
    return replace(gaps, donors=donors)


def refuse_unfillable(fit: ModelData, height: int, limits: Limits) -> None:
    """Raise InputError where the gaps in `height` rows cannot be filled for a model like this one."""
    if fit.frequencies is not None and fit.frequencies.max() > 1:
        raise InputError(
            "Each case needs a value of its own, so gaps cannot be filled where a row stands for several. "
            "Give each case a row, or use the complete rows."
        )
    if height * (width := len(fit.coefficients)) > (most := limits.design_cells // COPIES_OF_DESIGN):
        raise InputError(
            f"{height:,} rows by {width:,} coefficients is over the limit of {most:,} values for filling gaps. "
            f"Use fewer terms or fewer rows.{limits.advice}"
        )


def why_unfillable(complete: ModelData, table: pd.DataFrame, limits: Limits) -> str:
    """Why the gaps that cost a fit to the `complete` rows cannot be filled, told without trying. Empty if they can."""
    try:
        if not (gaps := find_gaps(complete.design.formula, complete.spec, table, complete.spec.kept_rows(table))):
            return "Only the gaps of predictors are filled, and no row lacks those alone."
        refuse_unfillable(complete, len(gaps[0].rows) + len(gaps[0].donors), limits)
    except InputError as error:
        return str(error)
    return ""
