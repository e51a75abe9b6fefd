"""What kind of variable a column is, and which model suits it as a response."""

import math
import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from glmcore.formula.values import from_column
from glmcore.preparation.columns import Column, Columns
from glmcore.preparation.steps import Convert, Derive, Steps
from glmcore.support.arrays import TOO_LARGE, Floats

DATE = "date"
NAMED_AS_FREQUENCY = re.compile(r"freq(uency)?|n|counts?", re.IGNORECASE)


def frequency_column(columns: Columns) -> str | None:
    """The name of the column of counts, if the table has one row for each combination of its other columns' levels."""
    named = columns.among([name for name in columns.names if NAMED_AS_FREQUENCY.fullmatch(name)])
    if len(named) != 1 or not (counts := named[0]).is_count or not counts.high > 1:
        return None
    names = [name for name in columns.names if name != counts.name]
    rows, called = len(columns.table), counts.name.lower()
    # Beside a column of numbers, n is likelier to be the trials.
    if not all(columns[name].levels and (called != "n" or _is_category(columns[name])) for name in names):
        return None
    others = columns.among(names)
    if len(others) == 1:  # a tally. Under another name, the counts are likelier to be a response.
        is_tally = others[0].is_text or (others[0].is_count and others[0].high < 2 * rows)
        is_table = called.startswith("freq") and is_tally
    else:  # empty cells may be left out, but measurements would leave nearly all of them empty
        sizes = [len(column.levels) for column in others]
        is_table = bool(sizes) and 2 * max(sizes) <= rows and math.prod(sizes) <= 4 * rows
    return counts.name if is_table and not columns.table.duplicated(names).any() else None


def _is_category(column: Column) -> bool:
    return column.is_text or column.is_binary


def variable_kind(column: Column, steps: Steps = ()) -> str:
    """The column's kind: one of KINDS, or DATE. The user's Convert step tells a count from a rounded measurement."""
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
    is_count = (
        column.is_count and not column.is_row_number and (reaches_zero or NAMED_AS_FREQUENCY.fullmatch(column.name))
    )
    return "count" if is_count else "continuous"


class ModelSuggestion(NamedTuple):
    page: str | None
    reason: str
    family: str | None = None  # where it is not the page's first


def suggest_model(table: pd.DataFrame, column: Column, kind: str) -> ModelSuggestion:
    """Suggest a model's page for this response, from its values alone. The verdict on the fit has the last word."""
    if not column.varies:
        return ModelSuggestion(None, "It never varies, so there is nothing to explain.")
    if kind == DATE:
        return ModelSuggestion(None, "It is a date. To explain a length of time, derive the days between two dates.")
    if column.is_binary and kind not in ("continuous", "count"):
        return ModelSuggestion("logistic", f"It takes two values, {column.levels[0]} and {column.levels[1]}.")
    if kind == "ordinal":
        return ModelSuggestion("ordinal", f"Its {len(column.levels):,} levels have an order.")
    if column.is_text:
        levels = f"{len(column.levels):,} levels"
        if column.is_identifier:
            return ModelSuggestion(None, f"It has {levels}, too many for a response. Merge some first.")
        return ModelSuggestion("multinomial", f"Its {levels} have no order. If they do, make the column ordinal.")
    values = np.asarray(from_column(table[column.name]))
    values = values[np.abs(values) < TOO_LARGE]
    if kind != "count":
        return _suggest_for_measurements(values, column)
    factors = table.drop(columns=column.name)
    is_table = factors.shape[1] > 1 and all(dtype.kind in "Ob" for dtype in factors.dtypes)
    if is_table and NAMED_AS_FREQUENCY.fullmatch(column.name) and not factors.duplicated().any():
        return ModelSuggestion("log_linear", "It holds one count for each cell of a table of categories.")
    return _suggest_for_counts(values)


def _suggest_for_counts(values: Floats) -> ModelSuggestion:
    mean, zeros = values.mean(), np.mean(values == 0)
    ratio, ones = values.var(ddof=1) / mean, np.sum(values == 1)
    # Ratings from 1 to 7 have no zeros either, but nor have they a tail.
    if not zeros and ones >= max(10, len(values) / 5) and values.max() > 7:
        page = "poisson" if ratio < 1 else "negative_binomial"
        reason = "It is a count that is often 1 and never 0, as if zeros went unrecorded."
        return ModelSuggestion(page, reason, f"truncated_{page}")
    if ratio < 3:
        return ModelSuggestion("poisson", "It is a count. The verdict will say if it varies more than Poisson allows.")
    # The zeros of the negative binomial that has this mean and variance.
    expected = ratio ** (-mean / (ratio - 1))
    if zeros > expected + 0.1 + 2 * np.sqrt(expected * (1 - expected) / len(values)):
        reason = f"It is a count with {zeros:.0%} zeros, where its mean and spread imply {expected:.0%}."
        return ModelSuggestion("hurdle", reason)
    reason = f"It is a count whose variance is {ratio:,.0f} times its mean. Predictors may explain some of that."
    return ModelSuggestion("negative_binomial", reason)


def _suggest_for_measurements(values: Floats, column: Column) -> ModelSuggestion:
    if column.is_share:
        trials = "If you have the successes and trials behind it, use those on the Logistic page."
        if column.low > 0 and column.high < 1:
            return ModelSuggestion("beta", f"It is a proportion. {trials}")
        return ModelSuggestion("beta", f"It is a proportion that reaches 0 or 1. {trials}", "ordered_beta")
    low, first, third, high = np.quantile(values, [0.01, 0.25, 0.75, 0.99])
    if len(values) >= 100 and min(first - low, high - third) > 2 * (third - first) > 0:  # a normal's are 1.2 times
        return ModelSuggestion("linear", "It is a measurement with long tails at both ends.", "student_t")
    skewed = column.spread > 0 and np.mean(((values - values.mean()) / column.spread) ** 3) > 1
    if column.low == 0 and (zeros := np.mean(values == 0)) > 0.05:
        reason = f"It is an amount that is exactly zero in {zeros:.0%} of rows, and never negative."
        return ModelSuggestion("tweedie", reason)
    if column.low > 0 and skewed:
        return ModelSuggestion("gamma", "It is always above zero, with a long tail to the right.")
    shape = "that reaches zero or below" if skewed else "with no long right tail"
    return ModelSuggestion("linear", f"It is a measurement {shape}.")
