"""What if the missing values differ from those that were filled in? Shift them, and see where a conclusion tips."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from glmcore.errors import InputError
from glmcore.formula.values import as_factor
from glmcore.models.model import Model
from glmcore.support.interruption import report_progress, without_progress
from glmcore.tables.coefficients import wald_table

SHIFTS = tuple(np.linspace(-2, 2, 9).tolist())


def shifted_coefficients(
    model: Model, column: str, shifts: Iterable[float] = SHIFTS, towards: str | None = None, level: float = 0.95
) -> pd.DataFrame:
    """The pooled coefficients by `shift` and `term`, with the column's filled values moved by each shift.

    A shift is in SDs of a normal variable behind the column. Levels without an order move `towards` one, by default the
    last. `filled` is then the share of the filled values at that level, and otherwise their mean.
    """
    tables, shifts = [], sorted(set(shifts))
    for done, shift in enumerate(shifts):
        report_progress("Shifting the filled values", done / len(shifts))
        with without_progress():
            moved = model.with_filled_shifted(column, shift, towards)
        table = wald_table(moved, level).assign(filled=_mean_of_filled(moved, column, towards))
        tables.append(table.reset_index().assign(shift=shift))
    if not tables:
        raise InputError("Give at least one shift.")
    return pd.concat(tables).set_index(["shift", "term"])


def level_that_is_counted(model: Model, column: str, towards: str | None) -> str | None:
    """The level whose share sums up a column's filled values. None where their mean does."""
    filled = model.imputation.column(column)
    if filled.margin is None:
        return towards or filled.levels[-1]
    return filled.levels[-1] if filled.column.levels else None


def _mean_of_filled(model: Model, column: str, towards: str | None) -> float:
    values = model.imputation.filled_values(column)
    if (counted := level_that_is_counted(model, column, towards)) is None:
        return float(np.mean(np.asarray(values)))
    return float(np.mean(as_factor(values).recoded((counted,)).codes == 0))


def tipping_points(table: pd.DataFrame, term: str) -> tuple[float, float]:
    """The nearest shifts below and above zero at which the term's interval comes to hold zero, or ceases to.

    `table` is one of `shifted_coefficients`, between whose shifts they are interpolated. NaN where there is none.
    """
    rows = table.xs(term, level="term")
    if 0 not in rows.index:
        raise InputError("The shifts must include 0, from which the others are judged.")
    return _first_change(rows.loc[rows.index <= 0].iloc[::-1]), _first_change(rows.loc[rows.index >= 0])


def _first_change(rows: pd.DataFrame) -> float:
    shifts, low, high = rows.index.to_numpy(), rows["conf_low"].to_numpy(), rows["conf_high"].to_numpy()
    sides = np.sign(np.maximum(low, 0) + np.minimum(high, 0))
    if (
        not len(changed := np.flatnonzero(np.isfinite(sides) & (sides != sides[0])))
        or np.isnan(sides[: changed[0]]).any()
    ):
        return np.nan
    before, after = changed[0] - 1, changed[0]
    limit = low if (sides[0] or sides[after]) > 0 else high
    return float(shifts[before] + (shifts[after] - shifts[before]) * limit[before] / (limit[before] - limit[after]))
