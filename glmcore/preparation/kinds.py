"""What kind of variable a column is, and which model suits it as a response."""

import re

import numpy as np
import pandas as pd

from glmcore.formula.values import from_column
from glmcore.preparation.columns import Column, Columns
from glmcore.preparation.steps import Convert, Derive, Steps
from glmcore.support.arrays import Floats

DATE = "date"
FREQUENCY = re.compile(r"freq(uency)?|n|counts?", re.IGNORECASE)


def frequency_column(columns: Columns) -> str | None:
    """The counts of a table that has one row for each combination of its other columns' levels."""
    named = columns.among([name for name in columns.names if FREQUENCY.fullmatch(name)])
    if len(named) != 1 or not (counts := named[0]).is_count or not counts.high > 1:
        return None
    others = [name for name in columns.names if name != counts.name]
    # Beside a column of numbers, n is likelier to be the trials; and a lone column's count is likelier a response.
    name = counts.name.lower()
    if len(others) < (1 if name.startswith("freq") else 2) or not all(
        column.levels and not column.is_identifier and (name != "n" or column.is_text or column.is_binary)
        for column in map(columns.__getitem__, others)
    ):
        return None
    return None if columns.table.duplicated(others).any() else counts.name


def kind_of(column: Column, steps: Steps = ()) -> str:
    """Values cannot always tell a count from a rounded measurement, so there the user's word stands."""
    if column.calendar:
        return DATE
    if column.is_text:
        return "ordinal" if column.is_ordered else "binary" if column.is_binary else "nominal"
    for step in reversed(steps):
        if isinstance(step, Derive) and step.name == column.name:
            break
        if isinstance(step, Convert) and step.column == column.name:
            return "count" if step.kind == "count" and column.is_count else "continuous"
    if column.is_binary:
        return "binary"
    # Ages, years and weights in grams are whole numbers too, but they stay well away from zero.
    reaches_zero = column.low <= min(max(column.spread, 1), 10)
    is_count = column.is_count and not column.counts_rows and (reaches_zero or FREQUENCY.fullmatch(column.name))
    return "count" if is_count else "continuous"


def suggest_model(table: pd.DataFrame, column: Column, kind: str) -> tuple[str | None, str]:
    """A page and the reason for it. This looks at the response alone; the verdict on the fit has the last word."""
    if not column.varies:
        return None, "It never varies, so there is nothing to explain."
    if kind == DATE:
        return None, "It is a date. To explain a length of time, derive the days between two dates."
    if column.is_binary and kind not in ("continuous", "count"):
        return "logistic", f"It takes two values, {column.levels[0]} and {column.levels[1]}."
    if kind == "ordinal":
        return "ordinal", f"Its {len(column.levels):,} levels have an order."
    if column.is_text:
        if column.is_identifier:
            return None, f"It has {len(column.levels):,} levels, too many for a response. Merge some first."
        return "multinomial", f"Its {len(column.levels):,} levels have no order. If they do, make the column ordinal."
    values = np.asarray(from_column(table[column.name]))
    values = values[np.abs(values) < 1e150]
    if kind != "count":
        return _for_measurements(values, column)
    factors = table.drop(columns=column.name)
    is_table = factors.shape[1] > 1 and all(dtype.kind in "Ob" for dtype in factors.dtypes)
    if is_table and FREQUENCY.fullmatch(column.name) and not factors.duplicated().any():
        return "log_linear", "It holds one count for each cell of a table of categories."
    return _for_counts(values)


def _for_counts(values: Floats) -> tuple[str, str]:
    mean, zeros = values.mean(), np.mean(values == 0)
    if (ratio := values.var(ddof=1) / mean) < 3:
        return "poisson", "It is a count. The verdict will say if it varies more than Poisson allows."
    # The zeros of the negative binomial that has this mean and variance.
    expected = ratio ** (-mean / (ratio - 1))
    if zeros > expected + 0.1 + 2 * np.sqrt(expected * (1 - expected) / len(values)):
        return "hurdle", f"It is a count with {zeros:.0%} zeros, where its mean and spread imply {expected:.0%}."
    return (
        "negative_binomial",
        f"It is a count whose variance is {ratio:,.0f} times its mean. Predictors may explain some of that.",
    )


def _for_measurements(values: Floats, column: Column) -> tuple[str, str]:
    if column.is_share:
        return "linear", "It is a proportion. If you have the successes and trials behind it, Logistic is better."
    skewed = column.spread > 0 and np.mean(((values - values.mean()) / column.spread) ** 3) > 1
    if column.low == 0 and (zeros := np.mean(values == 0)) > 0.05:
        return "tweedie", f"It is an amount that is exactly zero in {zeros:.0%} of rows, and never negative."
    if column.low > 0 and skewed:
        return "gamma", "It is always above zero, with a long tail to the right."
    return "linear", "It is a measurement" + (" that reaches zero or below." if skewed else " with no long right tail.")
