"""Dates as numbers of days from 1970, as in R, and the calendar that turns those numbers back into dates."""

import datetime
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from glmcore.support.arrays import Floats

SECONDS_A_DAY = 86_400
# In days, shortest first.
PERIODS = {"minute": 1 / 1440, "hour": 1 / 24, "day": 1.0, "week": 7.0, "month": 365.25 / 12, "year": 365.25}
# By pandas's name, in days.
_STRIDES = {f"{n}min": n / 1440 for n in (1, 5, 15, 30, 60, 180, 360, 720)}
_STRIDES |= {"D": 1, "2D": 2, "W-MON": 7, "2W-MON": 14, "MS": 30.4, "2MS": 61, "QS": 91, "2QS": 182}
_STRIDES |= {f"{n}YS": 365 * n for n in (1, 2, 5, 10, 20, 50)}
_ISO = re.compile(r"\d{4}[-/]\d\d?[-/]\d\d?([ T]\d\d?:\d\d(:\d\d(\.\d+)?)?(Z|[-+]\d\d:?\d\d)?)?")
_FIRST_DAY, _LAST_DAY = -719_162, 2_932_897  # the years 1 to 9999


@dataclass(frozen=True)
class Calendar:
    """The time zone and precision of a column of dates, which convert between dates and days from 1970."""

    zone: datetime.tzinfo | None = None
    has_times: bool = False

    def __call__(self, days: Any) -> "Days":
        dated = np.asarray(days, dtype=float).view(Days)
        dated.calendar = self
        return dated

    def column(self, days: Any) -> pd.Series:
        """The days as a pandas column of dates. A float of days is exact to the millisecond."""
        days = np.atleast_1d(np.asarray(days, dtype=float))
        is_known = (days >= _FIRST_DAY) & (days < _LAST_DAY)
        stamps = np.rint(np.where(is_known, days, 0) * SECONDS_A_DAY * 1000).astype("int64").astype("M8[ms]")
        moments = pd.Series(stamps.astype("M8[us]")).where(is_known)
        return moments if self.zone is None else moments.dt.tz_localize("UTC").dt.tz_convert(self.zone)

    def days(self, moment: str | datetime.date) -> float:
        """A moment as days from 1970, in this zone if it has none. NaN for text that is not a date with year first."""
        if isinstance(moment, str) and not _ISO.fullmatch(moment.strip()):
            return np.nan
        if pd.isna(stamp := moment if isinstance(moment, pd.Timestamp) else pd.to_datetime(moment, errors="coerce")):
            return np.nan
        if stamp.tz is None and self.zone is not None:
            stamp = self.in_zone(stamp)
        return stamp.timestamp() / SECONDS_A_DAY

    def in_zone(self, clock: Any) -> Any:
        """Give clock times this calendar's zone. Where the clocks go back, a time is taken to be the earlier one."""
        return clock.tz_localize(self.zone, ambiguous=True, nonexistent="shift_forward")

    def stops(self, low: float, high: float, most: int) -> list[float]:
        """Round dates from `low` to `high` for ticks: up to about `most` hours, Mondays, firsts of months and so on."""
        fine = (name for name, days in _STRIDES.items() if (self.has_times or days >= 1) and most * days > high - low)
        first, last = self.column([low, high]).dt.tz_localize(None)
        moments = pd.date_range(first.normalize(), last, freq=next(fine, "100YS"))
        return sorted({days for days in map(self.days, moments[moments >= first]) if low <= days <= high})

    @property
    def pattern(self) -> str:
        return "%Y-%m-%d %H:%M:%S" if self.has_times else "%Y-%m-%d"

    def names(self, days: Any) -> list[str]:
        """The days as R names the levels of a date: 2024-03-05."""
        return self.column(days).dt.strftime(self.pattern).tolist()

    def texts(self, days: Any, exact: bool = False) -> list[str]:
        """The days for a reader: 5 Mar 2024, with any time but midnight. With `exact`, no two are the same."""
        texts = [_format_moment(moment, self.has_times) for moment in self.column(days)]
        return self.column(days).astype("str").tolist() if exact and len({*texts}) < len(texts) else texts

    def text(self, days: float) -> str:
        return self.texts(days)[0]


def _format_moment(moment: pd.Timestamp, with_time: bool) -> str:
    if pd.isna(moment):
        return "–"
    time = f" {moment:%H:%M}" if with_time and (moment.hour or moment.minute) else ""
    return f"{moment.day} {moment.month_name()[:3]} {moment.year}{time}"


class Days(np.ndarray):
    """A column of dates. Its rows keep their calendar, and arithmetic on it gives plain numbers."""

    calendar: Calendar

    def __array_finalize__(self, source: Any) -> None:
        self.calendar = getattr(source, "calendar", Calendar())

    def __array_wrap__(self, result: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return np.asarray(result)[()] if return_scalar else np.asarray(result)


def dates_to_days(column: pd.Series) -> Days:
    local = column.dt.tz_localize(None).to_numpy()
    has_times = bool(((local != local.astype("M8[D]")) & ~np.isnat(local)).any())
    instants = local if column.dt.tz is None else column.dt.tz_convert(None).to_numpy()
    elapsed: Floats = (instants - np.datetime64(0, "s")) / np.timedelta64(1, "D")
    return Calendar(column.dt.tz, has_times)(elapsed)


def calendar_of(values: Any) -> Calendar | None:
    return values.calendar if isinstance(values, Days) else None


def with_dates_as_text(table: pd.DataFrame) -> pd.DataFrame:
    """The table with its dates as text, without the midnight that pandas would print after each."""
    table = table.copy(deep=False)
    for name in table.select_dtypes(["datetime", "datetimetz"]):
        table[name] = table[name].dt.strftime(dates_to_days(table[name]).calendar.pattern)
    return table


def period_name(days: float) -> str | None:
    return next((name for name, length in PERIODS.items() if abs(days / length - 1) < 1e-9), None)


def usual_period(span: float, has_times: bool) -> float:
    """The longest period that dates of this span hold at least three times."""
    lengths = [length for length in PERIODS.values() if has_times or length >= 1]
    return max((length for length in lengths if 3 * length <= span), default=lengths[0])
