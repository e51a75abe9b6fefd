"""What the table's other columns say of its rows: which may belong together, and whether they are in order of time.

Only the values are read. A column's name could be in any language, and proves nothing.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import special

from glmcore.design.groups import Groups
from glmcore.diagnosis.inputs.base import CheckInputs
from glmcore.formula.syntax import Name, Node, names_in, plain_name
from glmcore.support.arrays import Floats, Integers, distinct, is_constant_within
from glmcore.support.lazy import cached_property

FEWEST_GROUPS = 5  # a column with fewer levels is a predictor
SEVERAL_GROUPS = 10
MANY_GROUPS = 20
MARKED = 0.35  # of a sequence's variation, the share that must be smooth for it to count as smooth
MOST_UNLABELLED = 0.05
GLANCE = 64  # rows that are enough to tell a measurement with decimals
YEARS = (1600, 2100)


@dataclass(frozen=True, eq=False)
class CandidateGrouping:
    """A column whose values repeat. A row without a value is a group of its own."""

    name: str
    codes: Integers  # numbers keep their order; not every code need occur
    sizes: Integers  # by code
    count: int
    column: pd.Series
    unlabelled: int = 0
    within: tuple[Node, ...] = ()  # the model's groups that these divide

    @property
    def variables(self) -> tuple[Node, ...]:
        return (*self.within, Name(self.name))

    @property
    def title(self) -> str:
        return ":".join(map(plain_name, self.variables))

    @property
    def is_number(self) -> bool:
        return self.column.dtype.kind in "iuf" and not self.within

    @property
    def known(self) -> Integers:
        """The codes that stand for a value."""
        return np.flatnonzero(self.sizes[: len(self.sizes) - self.unlabelled])

    @cached_property
    def is_even(self) -> bool:
        """Whether most groups have one size, which takes a design."""
        sizes = self.sizes[self.sizes > 0]
        usual = np.median(sizes)
        return bool(usual >= 2 and np.mean(np.abs(sizes - usual) <= usual / 20) >= 0.7)


def _columns_on_fitted_rows(inputs: CheckInputs, skipped: set[str | None]) -> Iterator[tuple[str, pd.Series]]:
    table = inputs.model.table
    rows = None if inputs.n == len(table) else np.flatnonzero(inputs.model.used)[inputs.rows]
    for (name, column), is_repeated in zip(table.items(), table.columns.duplicated(keep=False), strict=True):
        if isinstance(name, str) and name not in skipped and not is_repeated:
            yield name, column if rows is None else column.take(rows)


def repeating_columns(inputs: CheckInputs) -> Iterator[CandidateGrouping]:
    """The columns of text, dates or whole numbers that repeat, and that the model does not use."""
    spec = inputs.spec
    for name, column in _columns_on_fitted_rows(
        inputs, {*inputs.formula.names, spec.weights, spec.cluster, spec.strata}
    ):
        if (codes := _codes(column.array)) is None:
            continue
        if inputs.model.is_mixed and 0 <= codes.min() < codes.max() < MANY_GROUPS:
            yield from _reused_labels(inputs, inputs.model.random_effects.groupings[0], name, codes, column)
        if unlabelled := int(np.count_nonzero(missing := codes < 0)):
            codes = np.where(missing, codes.max() + np.cumsum(missing), codes)
        sizes = np.bincount(codes)
        count = int(np.count_nonzero(sizes))
        repeats = inputs.total > inputs.n or np.count_nonzero(sizes == 1) <= inputs.n / 2
        if repeats and count - unlabelled >= FEWEST_GROUPS and unlabelled <= MOST_UNLABELLED * inputs.n:
            yield CandidateGrouping(name, codes, sizes, count, column, unlabelled)


def _reused_labels(
    inputs: CheckInputs, groups: Groups, name: str, codes: Integers, column: pd.Series
) -> Iterator[CandidateGrouping]:
    """A grouping by this column within the model's groups, as where each centre numbers its patients from 1."""
    keys, cells = distinct(groups.codes * MANY_GROUPS + codes, groups.count * MANY_GROUPS)
    predictors = (predictor.values for predictor in inputs.sides[0].predictors)
    if groups.count < len(keys) <= inputs.n / 2 and any(
        is_constant_within(cells, x) and not (groups.is_constant(x) or is_constant_within(codes, x)) for x in predictors
    ):
        yield CandidateGrouping(name, cells, np.bincount(cells), len(keys), column, within=groups.variables)


def _codes(array: Any) -> Integers | None:
    """A whole-number code for each row, or None for a measurement. Each type takes its quickest way."""
    if isinstance(array, pd.Categorical):
        return array.codes.astype(np.intp)
    if isinstance(array, pd.arrays.ArrowStringArray):
        coded = pa.array(array).dictionary_encode()
        coded = coded.combine_chunks() if isinstance(coded, pa.ChunkedArray) else coded
        indices = coded.indices.fill_null(-1) if coded.null_count else coded.indices
        return indices.to_numpy().astype(np.intp)
    if (kind := array.dtype.kind) in "iuf":
        is_plain = isinstance(array, pd.arrays.NumpyExtensionArray)
        return _codes_of_numbers(np.asarray(array) if is_plain else array.to_numpy(float, na_value=np.nan))
    try:
        return None if kind in "bc" else array.factorize()[0].astype(np.intp, copy=False)
    except TypeError:  # cells that hold lists
        return None


def _codes_of_numbers(values: Floats) -> Integers | None:
    if values.dtype.kind == "f" and any((part > np.floor(part)).any() for part in (values[:GLANCE], values)):
        return None
    low, high = float(values.min()), float(values.max())
    if high - low < 2 * len(values) and abs(low) < 2**52:
        return values.astype(np.intp, copy=False) - int(low)
    return pd.factorize(values, sort=True)[0]


def marks_groups(inputs: CheckInputs, labels: CandidateGrouping, residuals: Floats) -> bool:
    """Whether a column labels groups, and does not merely restate the response or predict it."""
    if labels.count >= SEVERAL_GROUPS and _holds_a_predictor(inputs, labels):
        return True
    if _restates_the_response(inputs.response.y, labels):
        return False
    if not labels.is_number or (labels.is_even and labels.count >= SEVERAL_GROUPS):
        return True
    signs = _is_spread_as_a_measurement(labels) + acts_as_a_measurement(labels, residuals)
    return bool(signs <= (labels.count >= SEVERAL_GROUPS and _is_numbered(labels)))


def _is_numbered(labels: CandidateGrouping) -> bool:
    """Whether the values count off from 1, 101 or the like, as labels do that were given out in turn."""
    values = np.unique(labels.column.dropna().to_numpy(float))
    return bool(values[0] % 100 == 1 and len(values) > (values[-1] - values[0]) / 3)


def _is_spread_as_a_measurement(labels: CandidateGrouping) -> bool:
    """Whether neighbouring values are about as far apart, and about as common, as a measurement's are."""
    gaps = np.log(np.diff(np.unique(labels.column.dropna().to_numpy(float))))
    if len(gaps) >= SEVERAL_GROUPS and np.std(gaps) > 0.5 and _smooth_share(gaps) > MARKED:
        return True
    sizes = labels.sizes[labels.known]
    if special.chdtrc(len(sizes) - 1, sizes.var() * len(sizes) / sizes.mean()) > 0.001:
        return False
    has_usual_value = len(sizes) >= SEVERAL_GROUPS and sizes.max() > sizes.sum() / 4
    return bool(has_usual_value or _is_one_hump(sizes) or _smooth_share(np.sqrt(sizes)) > MARKED)


def acts_as_a_measurement(labels: CandidateGrouping, residuals: Floats) -> bool:
    """Whether most of its effect is shared by neighbouring values. Some is, where numbers were given out by place."""
    sizes = np.maximum(labels.sizes, 1)
    means = np.bincount(labels.codes, residuals) / sizes
    within = np.sum((residuals - means[labels.codes]) ** 2) / max(len(residuals) - labels.count, 1)
    beyond_chance = float(1 - within * (labels.count - 1) / (means**2 @ sizes))
    return bool(_smooth_share(means[labels.known], sizes[labels.known]) > max(beyond_chance / 2, 0))


def could_be_a_predictor(inputs: CheckInputs, labels: CandidateGrouping) -> bool:
    """Whether a column has few levels and no sign of a design, as an occupation has."""
    odd_ones = labels.count - np.bincount(labels.sizes)[1:].max()
    is_designed = odd_ones <= 1 or _holds_a_predictor(inputs, labels)
    return labels.count < SEVERAL_GROUPS and not is_designed


def _holds_a_predictor(inputs: CheckInputs, labels: CandidateGrouping) -> bool:
    """Whether some predictor is constant within each group, and is not just a step function of the group's number."""
    for predictor in inputs.sides[0].predictors:
        if is_constant_within(labels.codes, predictor.values):
            by_group = np.zeros(len(labels.sizes))
            by_group[labels.codes] = predictor.values
            by_group = by_group[labels.sizes > 0]
            steps = np.diff(by_group)
            turns = np.count_nonzero(np.diff(np.sign(steps[steps != 0])))
            if not labels.is_number or turns > max(2, len(predictor.levels)):
                return True
    return False


def _restates_the_response(y: Floats, labels: CandidateGrouping) -> bool:
    """Whether the groups are stretches of the response that do not overlap."""
    lows, highs = np.full((2, len(labels.sizes)), [[np.inf], [-np.inf]])
    np.minimum.at(lows, labels.codes, y)
    np.maximum.at(highs, labels.codes, y)
    order = np.lexsort([highs, lows])[: labels.count]
    gaps, widths = lows[order[1:]] - highs[order[:-1]], (highs - lows)[order]
    # A few small groups that differ greatly do not overlap either, but leave wide gaps.
    return bool(gaps.min() >= 0 and (np.median(widths) == 0 or np.median(gaps) < np.median(widths) / 2))


def _is_one_hump(sizes: Integers) -> bool:
    steps, peak = np.diff(np.sqrt(sizes)), sizes.argmax()
    return bool(np.all(steps[:peak] > -1) and np.all(steps[peak:] < 1))


def _smooth_share(values: Floats, counts: Floats | float = 1) -> float:
    """The share of a sequence's variation that a line, a parabola or neighbours account for; 0 if it may be chance."""
    count, weights = len(values), np.sqrt(counts * np.ones(len(values)))
    centred = weights * (values - np.average(values, weights=weights**2))
    if not (total := centred @ centred) > 0:
        return 0.0
    by_neighbours = centred[1:] @ centred[:-1] / total
    shares = [by_neighbours * (by_neighbours > 2.5 / np.sqrt(count))]
    powers = weights[:, None] * np.vander(np.linspace(-1, 1, count), 3)
    for width in (2, 3):
        fitted = powers[:, -width:] @ np.linalg.lstsq(powers[:, -width:], centred)[0]
        share = min(fitted @ fitted / total, 1)
        shares.append(share * (special.betainc((count - width) / 2, (width - 1) / 2, 1 - share) < 0.01))
    return float(max(shares))


def time_column(inputs: CheckInputs) -> str | None:
    """The column that shows the rows to be in order of time: dates, years, or a count that is in the model."""
    trends = names_in(*inputs.formula.variables)
    for name, column in _columns_on_fitted_rows(inputs, set(names_in(inputs.formula.response))):
        if column.dtype.kind not in "iufM":
            column = _as_dates(column)
        if not len(column) or not (column.is_monotonic_increasing or column.is_monotonic_decreasing):
            continue
        if column.dtype.kind == "M":
            if column.is_unique:
                return name
            continue
        values = column.to_numpy(float)
        steps = np.abs(np.diff(values[np.append(True, np.diff(values) != 0)]))
        if len(steps) < 2 or np.mean(np.isclose(steps, np.median(steps), rtol=0.05)) < 0.8:
            continue
        are_years = YEARS[0] <= values.min() and values.max() <= YEARS[1]
        # Quarters and months share their year.
        is_count = name in trends and column.is_unique and np.median(steps) == 1 and values.min() in (0, 1)
        if is_count or (are_years and round(len(values) / (len(steps) + 1)) in (1, 4, 12)):
            return name
    return None


def _as_dates(column: pd.Series) -> pd.Series:
    """A column of text such as 2024-03 or 2024-03-31 as dates. It is empty for any other."""
    if not isinstance(first := column.iloc[0], str) or not first[:4].isdecimal() or first[4:5] != "-":
        return column.iloc[:0]
    return pd.to_datetime(column.astype(str), format="ISO8601", errors="coerce", utc=True)
