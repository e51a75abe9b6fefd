"""The columns that may put the rows in order of time, as one series or within each group."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from glmcore.design.series import Series
from glmcore.formula.values import Factor, from_column, has_ordered_levels
from glmcore.preparation.level_names import ordered_visits
from glmcore.proposals import names
from glmcore.proposals.groupings import MOSTLY
from glmcore.proposals.layout import TableLayout
from glmcore.support.arrays import Floats, Integers

YEARS = (1600, 2100)
MOST_IN_A_PERIOD = 53  # rows that share a year and still follow each other, as its weeks do


@dataclass(frozen=True, eq=False)
class CandidateTime:
    name: str
    series: Series
    is_clear: bool  # whether its values or its name show time, and not merely an order
    by_row: bool = False  # whether its times repeat, so that the rows' own order must serve within each


def read_times(layout: TableLayout, name: str) -> Floats | None:
    """A column as times: numbers, dates, or visits whose names show their order. None if any row lacks one."""
    column = layout.column(name)
    if column.dtype.kind not in "iufM" and len(dates := _as_dates(column)):
        column = dates
    if isinstance(values := from_column(column), Factor):
        visits = ordered_visits(values, has_ordered_levels(column)) if values.codes.min() >= 0 else None
        return None if visits is None else visits.codes.astype(float)
    return np.asarray(values) if np.isfinite(values).all() else None


def _as_dates(column: pd.Series) -> pd.Series:
    """A column of text such as 2024-03 or 2024-03-31 as dates. It is empty for any other."""
    if not isinstance(first := column.iloc[0], str) or not first[:4].isdecimal() or first[4:5] != "-":
        return column.iloc[:0]
    return pd.to_datetime(column.astype(str), format="ISO8601", errors="coerce", utc=True)


def _is_date(layout: TableLayout, name: str) -> bool:
    column = layout.table[name]
    return column.dtype.kind == "M" or (column.dtype.kind not in "iuf" and bool(len(_as_dates(column.iloc[:1]))))


def as_one_series(layout: TableLayout, name: str, times: Floats) -> CandidateTime | None:
    """The whole table as one series over these times. Where they repeat, it must stand in their order."""
    series, steps = Series(np.zeros(layout.n, dtype=np.intp), times), np.diff(times)
    is_sorted = (steps >= 0).all() or (steps <= 0).all()
    if not (is_sorted or len(np.unique(times[:500])) == len(times[:500])):
        return None
    if not (is_unique := series.gaps.all()) and not is_sorted:
        return None
    gaps = series.gaps[series.gaps > 0]
    if len(gaps) < 2 or layout.n > MOST_IN_A_PERIOD * (len(gaps) + 1):
        return None
    is_even = np.mean(np.isclose(gaps, np.median(gaps), rtol=0.1)) >= MOSTLY
    are_years = YEARS[0] <= times.min() and times.max() <= YEARS[1] and (is_even or names.TIME(name))
    # Quarters and months share their year.
    is_calendar = are_years and (is_unique or round(layout.n / (len(gaps) + 1)) in (4, 12, 52))
    is_trend = is_unique and is_even and name in layout.predictors and times.min() in (0, 1) and gaps[0] == 1
    is_clear = bool(is_calendar or is_trend or (is_unique and is_even and _is_date(layout, name)))
    if not (is_clear or ((names.TIME(name) or _is_date(layout, name)) and (is_even or is_sorted))):
        return None
    in_turn = series if is_unique else Series(series.codes, np.arange(float(layout.n)))
    return CandidateTime(name, in_turn, is_clear, not is_unique)


def single_series(layout: TableLayout) -> list[CandidateTime]:
    """The columns over which the whole table could be one series, likeliest first."""
    found = (as_one_series(layout, name, times) for name, times in _possible_times(layout))
    return sorted(filter(None, found), key=lambda time: (not time.is_clear, time.by_row))


def series_within(layout: TableLayout, codes: Integers) -> list[CandidateTime]:
    """The columns over which each group could be a series, likeliest first: groups measured in step share few times."""
    found, sizes, is_pair = [], np.bincount(codes), codes[1:] == codes[:-1]
    if len(sizes) > layout.n / 2.5:  # a pair of rows has one correlation, which the groups already give it
        return []
    for name, times in _possible_times(layout):
        count, is_clear = len(np.unique(times)), names.TIME(name) or _is_date(layout, name)
        steps = np.diff(times)[is_pair]
        rises_in_step = count <= 1.5 * sizes.max() and 2 * len(steps) > layout.n and (steps > 0).all()
        if (is_clear or (rises_in_step and not names.GROUP(name))) and (series := Series(codes, times)).gaps.all():
            found.append((not is_clear, count, CandidateTime(name, series, is_clear)))
    return [time for *_, time in sorted(found, key=lambda each: each[:2])]


def _possible_times(layout: TableLayout) -> Iterator[tuple[str, Floats]]:
    for name in layout.names:
        column = layout.table[name]
        is_plausible = names.TIME(name) or column.dtype.kind in "iu" or _is_date(layout, name) or _are_years(column)
        if is_plausible and (times := read_times(layout, name)) is not None:
            yield name, times


def _are_years(column: pd.Series) -> bool:
    return column.dtype.kind == "f" and all(YEARS[0] <= each <= YEARS[1] for each in column.array[:50].to_numpy(float))
