"""Dates in a script, which holds each as a number of days from 1970."""

import re
from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from glmcore.formula.dates import SECONDS_A_DAY, Calendar, Days, calendar_of, dates_to_days
from glmcore.formula.syntax import COMPARISONS, Call, Constant, Name, Node, call, is_call, rewritten, walk
from glmcore.formula.values import Factor, as_factor, from_column, to_categorical

SHEET_DAYS_BEFORE_1970 = 25_569
_TIME = re.compile(r"\d\d?:\d\d(:\d\d(\.\d+)?)?( ?(?i:[ap]m))?(Z|[-+]\d\d:?\d\d)?$")
_FIELD = re.compile(r"\d{4}(?=\d{4})|\d{4}(?!\d)(?<!\d{5})|\d\d?|[A-Za-z]{3,}")


def are_same_days(numbers: np.ndarray, days: np.ndarray) -> bool:
    return np.allclose(numbers, np.asarray(days), rtol=0, atol=1e-8, equal_nan=True)


def _candidate_patterns(cell: str) -> Iterator[str]:
    """The strptime patterns that could have written this cell."""
    time = ""
    if found := _TIME.search(cell):
        seconds, fraction, half, offset = found.groups()
        time = ("%I:%M" if half else "%H:%M") + ":%S" * bool(seconds) + ".%f" * bool(fraction)
        time += (f"{half[:-2]}%p" if half else "") + "%z" * bool(offset)
        cell = cell[: found.start()]
    fields, gaps = _FIELD.findall(cell), _FIELD.split(cell.replace("%", "%%"))
    meanings = ["bBaA" if field.isalpha() else "Y" if len(field) == 4 else "mdy" for field in fields[:4]]
    for letters in product(*meanings) if len(fields) in (3, 4) else ():
        if "d" in letters and len({letter.lower() for letter in letters}) == len(letters):
            yield "".join(f"{gap}%{letter}" for gap, letter in zip(gaps, letters, strict=False)) + gaps[-1] + time


def find_date_pattern(text: pd.Series, days: Days) -> str | None:
    """A strptime pattern that turns these cells into these days, in both R and pandas. None if there is none."""

    def reproduces_days(pattern: str, rows: np.ndarray | slice) -> bool:
        read = pd.to_datetime(text.iloc[rows], format=pattern, errors="coerce", utc=True)
        return are_same_days(dates_to_days(read), days[rows])

    first = np.flatnonzero(~np.isnan(days))[:20]
    patterns = _candidate_patterns(str(text.iloc[first[0]])) if len(first) else ["%Y-%m-%d"]
    promising = (pattern for pattern in patterns if reproduces_days(pattern, first))
    return next((pattern for pattern in promising if reproduces_days(pattern, slice(None))), None)


def date_conversion(cells: pd.Series, days: Days) -> str | dict[str, float] | None:
    """How a step made these days: a pattern, or else a mapping from cells. None for a spreadsheet's count of days."""
    factor = as_factor(values := from_column(cells))
    text = pd.Series(to_categorical(factor)).astype("str")
    if pattern := find_date_pattern(text, days):
        return pattern
    known = ~np.isnan(days)
    return dict(zip(text[known], np.asarray(days)[known].tolist(), strict=True)) if isinstance(values, Factor) else None


def dates_as_text(column: pd.Series) -> pd.Series:
    """A column of dates as text in one pattern, for a copy of the table."""
    has_fractions, pattern = bool(column.dt.microsecond.gt(0).any()), dates_to_days(column).calendar.pattern
    if column.dt.tz is not None:
        return column.dt.strftime(f"{Calendar(has_times=True).pattern}{'.%f' * has_fractions}%z")
    return column.dt.strftime(pattern + ".%f" * has_fractions)


def local_seconds(days: str, calendar: Calendar) -> tuple[str, str]:
    """Code for the seconds from 1970, and the zone in which they show the column's own clock."""
    if name := getattr(calendar.zone, "key", None):
        return f"{days} * {SECONDS_A_DAY}", name
    offset = calendar.zone and calendar.zone.utcoffset(None)
    return f"{days} * {SECONDS_A_DAY}" + (f" + {offset.total_seconds():.0f}" if offset else ""), "UTC"


def compare_as_days(node: Call, value: Callable[[Node], Any]) -> Call:
    """The call, with text turned to days if it compares a date with text."""

    def as_days(side: Node, calendar: Calendar) -> Node:
        def text_to_days(part: Node) -> Node:
            if not (isinstance(part, Constant) and isinstance(part.value, str)):
                return part
            number = calendar.days(part.value)
            return call("as.Date", part) if calendar.zone is None and not number % 1 else Constant(number)

        if isinstance(side, Name) and isinstance(value(side), Factor):
            return call("as.Date", side)
        return side if any(is_call(part, "as.Date") for part in walk(side)) else rewritten(side, text_to_days)

    if node.function not in (*COMPARISONS, "%in%"):
        return node
    calendars = [calendar_of(value(side)) for side in node.arguments]
    if (calendar := next(filter(None, calendars), None)) is None:
        return node
    sides = (side if own else as_days(side, calendar) for side, own in zip(node.arguments, calendars, strict=True))
    return call(node.function, *sides)
