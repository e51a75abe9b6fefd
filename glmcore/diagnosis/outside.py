"""What the table's other columns say of its rows: which may belong together, and whether they are in order of time.

Only the values are read. A column's name could be in any language, and proves nothing.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from glmcore.diagnosis.study import Study
from glmcore.formula.syntax import names_in
from glmcore.support.arrays import Floats, Integers, is_constant_within
from glmcore.support.lazy import cached_property

FEWEST_GROUPS = 5  # a column with fewer levels is a predictor
SEVERAL_GROUPS = 10
MANY_GROUPS = 20  # more than a design has doses or visits
MOST_UNLABELLED = 0.05
GLANCE = 64  # rows that are enough to tell a measurement with decimals
YEARS = (1600, 2100)


@dataclass(frozen=True, eq=False)
class Labels:
    """A column whose values repeat. A row without a value is a group of its own."""

    name: str
    codes: Integers  # numbers keep their order; not every code need occur
    sizes: Integers  # by code
    column: pd.Series
    unlabelled: int = 0

    @property
    def is_number(self) -> bool:
        return self.column.dtype.kind in "iuf"

    @cached_property
    def count(self) -> int:
        return int(np.count_nonzero(self.sizes))

    @cached_property
    def is_even(self) -> bool:
        """Whether most groups have one size, which takes a design."""
        sizes = self.sizes[self.sizes > 0]
        usual = np.median(sizes)
        return bool(usual >= 2 and np.mean(np.abs(sizes - usual) <= usual / 20) >= 0.7)


def _columns(study: Study, skipped: set[str | None]) -> Iterator[tuple[str, pd.Series]]:
    table = study.model.table
    rows = None if study.n == len(table) else np.flatnonzero(study.model.used)[study.rows]
    for (name, column), is_repeated in zip(table.items(), table.columns.duplicated(keep=False), strict=True):
        if isinstance(name, str) and name not in skipped and not is_repeated:
            yield name, column if rows is None else column.take(rows)


def repeating_columns(study: Study) -> Iterator[Labels]:
    """Those of text, dates or whole numbers that the model does not use."""
    spec = study.spec
    for name, column in _columns(study, {*study.formula.names, spec.weights, spec.cluster, spec.strata}):
        if (codes := _codes(column)) is None:
            continue
        if unlabelled := int(np.count_nonzero(codes < 0)) if codes.min() < 0 else 0:
            codes = np.where(codes < 0, codes.max() + np.cumsum(codes < 0), codes)
        labels = Labels(name, codes, np.bincount(codes), column, unlabelled)
        repeats = study.total > study.n or np.count_nonzero(labels.sizes == 1) <= study.n / 2
        if repeats and labels.count - unlabelled >= FEWEST_GROUPS and unlabelled <= MOST_UNLABELLED * study.n:
            yield labels


def _codes(column: pd.Series) -> Integers | None:
    kind = column.dtype.kind
    if isinstance(column.array, pd.Categorical):
        return column.array.codes.astype(np.intp)
    if kind in "iuf":
        values = column.to_numpy() if isinstance(column.dtype, np.dtype) else column.to_numpy(float, na_value=np.nan)
        if values.dtype.kind == "f" and any(np.any(part % 1 > 0) for part in _glance_then_all(values)):
            return None
        if float(values.max()) - float(low := values.min()) < 2 * len(values):
            return (values.astype(np.intp, copy=False) - int(low)) if abs(low) < 2**62 else None
        return pd.factorize(values, sort=True)[0]
    try:
        return None if kind in "bc" else column.array.factorize()[0].astype(np.intp, copy=False)
    except TypeError:  # cells that hold lists
        return None


def _glance_then_all(values: Floats) -> tuple[Floats, Floats]:
    return values[:GLANCE], values


def marks_groups(study: Study, labels: Labels, residuals: Floats) -> bool:
    """Rows with the same value can be alike for two other reasons: it restates the response, or it predicts it."""
    if labels.count >= SEVERAL_GROUPS and _holds_a_predictor(study, labels):
        return True
    if _restates(study.response.y, labels):
        return False
    if not labels.is_number or (labels.is_even and labels.count >= MANY_GROUPS):
        return True
    # Labels are arbitrary. A measurement's neighbouring values are about as far apart, about as common, and have about
    # the same effect.
    gaps = np.log(np.diff(np.unique(labels.column.dropna().to_numpy(float))))
    if len(gaps) >= SEVERAL_GROUPS and np.std(gaps) > 0.5 and _runs_smoothly(gaps, np.ones(len(gaps))):
        return False
    known = np.flatnonzero(labels.sizes[: len(labels.sizes) - labels.unlabelled])
    sizes = labels.sizes[known]
    is_uneven = special.chdtrc(len(sizes) - 1, sizes.var() * len(sizes) / sizes.mean()) < 0.001
    has_usual_value = len(sizes) >= SEVERAL_GROUPS and sizes.max() > sizes.sum() / 4
    if is_uneven and (has_usual_value or _is_one_hump(sizes) or _runs_smoothly(np.sqrt(sizes), np.ones(len(sizes)))):
        return False
    return not _runs_smoothly(np.bincount(labels.codes, residuals)[known] / sizes, np.sqrt(sizes))


def could_be_a_predictor(study: Study, labels: Labels) -> bool:
    """As an occupation could, whose few levels are all that there are, and show no sign of a design."""
    odd_ones = labels.count - np.bincount(labels.sizes)[1:].max()
    is_designed = odd_ones <= 1 or _holds_a_predictor(study, labels)
    return labels.count < SEVERAL_GROUPS and not is_designed


def _holds_a_predictor(study: Study, labels: Labels) -> bool:
    """As a patient has one treatment. One that only steps up or down with a number is made from it."""
    for predictor in study.sides[0].predictors:
        if is_constant_within(labels.codes, predictor.values):
            by_group = np.zeros(len(labels.sizes))
            by_group[labels.codes] = predictor.values
            by_group = by_group[labels.sizes > 0]
            steps = np.diff(by_group)
            turns = np.count_nonzero(np.diff(np.sign(steps[steps != 0])))
            if not labels.is_number or turns > max(2, len(predictor.levels)):
                return True
    return False


def _restates(y: Floats, labels: Labels) -> bool:
    """Whether the groups are stretches of the response that do not overlap."""
    lows, highs = np.full((2, len(labels.sizes)), [[np.inf], [-np.inf]])
    np.minimum.at(lows, labels.codes, y)
    np.maximum.at(highs, labels.codes, y)
    order = np.lexsort([highs, lows])[: labels.count]
    is_parted = np.all(highs[order[:-1]] <= lows[order[1:]])
    # A few small groups that differ greatly are apart too, but leave wide gaps.
    return bool(is_parted and not (labels.is_even and labels.count < SEVERAL_GROUPS))


def _is_one_hump(sizes: Integers) -> bool:
    steps, peak = np.diff(np.sqrt(sizes)), sizes.argmax()
    return bool(np.all(steps[:peak] > -1) and np.all(steps[peak:] < 1))


def _runs_smoothly(values: Floats, weights: Floats) -> bool:
    """Whether a parabola, or each value's neighbour, says more of it than of values in no order."""
    count = len(values)
    centred = weights * (values - np.average(values, weights=weights**2))
    if not (total := centred @ centred) > 0:
        return False
    powers = weights[:, None] * np.vander(np.linspace(-1, 1, count), 3)
    for width in (2, 3):
        left = np.sum((centred - powers[:, -width:] @ np.linalg.lstsq(powers[:, -width:], centred)[0]) ** 2)
        if special.betainc((count - width) / 2, (width - 1) / 2, min(left / total, 1)) < 0.01:
            return True
    return bool(centred[1:] @ centred[:-1] / total > 2.5 / np.sqrt(count))


def time_column(study: Study) -> str | None:
    """One that dates every row, and runs one way: dates, calendar years, or a running count that is in the model."""
    trends = names_in(*study.formula.variables)
    for name, column in _columns(study, set(names_in(study.formula.response))):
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
        is_count = name in trends and column.is_unique and np.median(steps) == 1
        if is_count or (are_years and round(len(values) / (len(steps) + 1)) in (1, 4, 12)):
            return name
    return None


def _as_dates(column: pd.Series) -> pd.Series:
    """Empty unless the column is text such as 2024-03 or 2024-03-31."""
    if not isinstance(first := column.iloc[0], str) or not first[:4].isdecimal() or first[4:5] != "-":
        return column.iloc[:0]
    return pd.to_datetime(column.astype(str), format="ISO8601", errors="coerce", utc=True)
