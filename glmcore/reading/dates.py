"""Recognise and parse dates in the many forms in which people write them."""

import datetime
import re
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from glmcore.errors import counted, listing
from glmcore.formula.dates import SECONDS_A_DAY
from glmcore.reading.numbers import MOSTLY
from glmcore.reading.options import AS_TEXT, DATE_ORDERS, Question, ReadJob
from glmcore.reading.text_cells import MISSING_AMONG_NUMBERS
from glmcore.support.arrays import Floats, Mask
from glmcore.support.memory import claim

PROBE_CELLS = 50
BYTES_PER_DATE = 330  # of memory, while its fields are read
FIRST_SHORT_YEAR = 1930  # as in Excel
# English, German, French, Spanish, Portuguese, Italian and Dutch. The first three letters or more are enough.
_MONTHS = """
january januar jänner janvier enero janeiro gennaio januari, february februar février fevrier febrero fevereiro febbraio
februari, march märz mrz mars marzo março maart mrt, april avril abril aprile, may mai mayo maio maggio mei,
june juni juin junio junho giugno, july juli juillet julio julho luglio, august août aout agosto augustus,
september septembre septiembre setembro settembre, october oktober octobre octubre outubro ottobre,
november novembre noviembre novembro, december dezember décembre decembre diciembre dezembro dicembre
"""
_MONTH_NUMBERS = {
    name[:length]: number
    for number, names in enumerate(_MONTHS.split(","), 1)
    for name in names.split()
    for length in range(3, len(name) + 1)
}
_NAME = "[a-zäéûç]{3,10}"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_GAP = r"(?:[-/]|\.?,? (?:of |de )?|\.)?"
_TIME = (
    r"(?:(?:t|,? +|:| at )(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<seconds>\d\d(?:\.\d+)?))? ?(?P<half>[ap]\.?m\.?)?"
    r" ?(?P<utc>z|utc|gmt)?(?:(?P<sign>[-+])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?)?"
)
_YEAR = r"(?P<year>\d{4}|\d\d)"
# In the one with `first` and `second`, the cell does not say which is the day.
_DATE_PATTERNS = [
    rf"^{_WEEKDAY}{date}{_TIME}$"
    for date in (
        rf"(?P<year>\d{{4}})(?:[-/.年년] ?)(?P<month>\d\d?|{_NAME})(?:[-/.月월] ?)(?P<day>\d\d?)[.日일]?",
        rf"(?P<first>\d\d?)[-/.] ?(?P<second>\d\d?)[-/.] ?{_YEAR}\.?",
        rf"(?P<day>\d\d?)(?:st|nd|rd|th|er)?{_GAP}(?P<month>{_NAME}){_GAP}{_YEAR}",
        rf"(?P<month>{_NAME}){_GAP}(?P<day>\d\d?)(?:st|nd|rd|th)?(?:[-/]|,? |,){_YEAR}",
        rf"(?P<month>{_NAME}){_GAP}(?P<year>\d{{4}})",
        r"(?P<year>(?:19|20)\d\d)-(?P<month>\d\d)",
    )
]
_LIKE_A_DATE = re.compile(r"\d\D+\d\d|[^\W\d]{3}\W*\d{4}")
_CODE = r"\d\d?[-.]\d\d?[-.]\d"  # beside 1.2.9, 1.2.10 is no date
_SHEET_ORIGIN = pd.Timestamp("1899-12-30")
_NAMED_AS_DATE = re.compile(
    r"(?:^|[\W_])(?i:date|dt|datum|fecha|dob|timestamp)(?:$|[\W_\dA-Z])|[a-z]Date"
    r"|(?i:^(?:day|when|born|visit|start|end)$|(?<!up)(?<!candi)date$|ed[ _.](?:on|at)$)"
)
_FIELDS = ("year", "month", "day", "first", "second", "hour", "minute", "seconds", "hours", "minutes")


@dataclass(frozen=True)
class DateFields:
    """The parts of the dates in some cells, before the order of day and month is settled. NaN where one is absent."""

    year: Floats
    month: Floats
    day: Floats
    first: Floats
    second: Floats
    time: Floats  # in seconds
    offset: Floats  # from UTC, in seconds

    @property
    def needs_order(self) -> Mask:
        return ~np.isnan(self.first)

    def local_times(self, order: str) -> np.ndarray:
        """The dates read in this order of day, month and year, without UTC offsets. NaT where there is no such date."""
        given = dict(zip(order, (self.first, self.second, self.year), strict=True))
        fixed = {"y": self.year, "m": self.month, "d": self.day}
        year, month, day = (np.where(self.needs_order, given[letter], fixed[letter]) for letter in "ymd")
        year = np.where(year < 100, FIRST_SHORT_YEAR + (year - FIRST_SHORT_YEAR) % 100, year)
        valid = (year >= 1000) & (month >= 1) & (month <= 12) & (day >= 1) & ~np.isnan(self.time)
        months = np.where(valid, (year - 1970) * 12 + month - 1, 0).astype("int64").astype("M8[M]")
        days = months.astype("M8[D]") + np.where(valid, day - 1, 0).astype("int64").astype("m8[D]")
        moments = days + np.rint(np.where(valid, self.time, 0) * 1e6).astype("int64").astype("m8[us]")
        return np.where(valid & (days.astype("M8[M]") == months), moments, np.datetime64("NaT", "us"))

    def orders(self) -> list[str]:
        """The orders that make dates of the most cells. The year comes first only where that brings dates closer."""
        if not self.needs_order.any():
            return ["dmy"]  # as good as any
        read = {order: self.local_times(order)[self.needs_order] for order in DATE_ORDERS}
        valid = {order: dates[~np.isnat(dates)] for order, dates in read.items()}
        best = [order for order in DATE_ORDERS if len(valid[order]) == max(map(len, valid.values()))]
        spans = {order: np.ptp(valid[order].astype("int64")) if len(valid[order]) else 0 for order in best}
        if best[-1] == "ymd" and any(spans[order] <= spans["ymd"] for order in best[:-1]):
            best.pop()
        return best

    def dates(self, order: str) -> pd.Series:
        """The dates as a column. It has one zone, so cells with another offset are given in the commonest."""
        local = pd.Series(self.local_times(order))
        if not len(offsets := self.offset[~np.isnan(self.offset)]):
            return local
        usual = Counter(offsets.tolist()).most_common(1)[0][0]
        moved = local + pd.to_timedelta(np.nan_to_num(usual - self.offset).astype("int64"), "s")
        return moved.dt.tz_localize(datetime.timezone(datetime.timedelta(seconds=usual)))


def _field_values(cells: pa.Array, is_month: bool) -> Floats:
    """One field of the dates as numbers, with a month's name as its number. Each distinct text is read once."""
    found = pc.dictionary_encode(cells)
    words = found.dictionary.to_pylist()
    values = [float(w) if w[:1].isdigit() else _MONTH_NUMBERS.get(w, np.nan) if is_month else np.nan for w in words]
    return np.array(values, dtype=float)[found.indices.to_numpy()]


def parse_date_fields(cells: pd.Series) -> DateFields:
    claim(BYTES_PER_DATE * len(cells) + 4 * cells.nbytes)
    text = pc.utf8_lower(pa.chunked_array(pa.table({"cells": cells.fillna("")})["cells"]).combine_chunks())
    fields = {name: np.full(len(text), np.nan) for name in (*_FIELDS, "half", "sign")}
    left = np.arange(len(text))
    for spelling in _DATE_PATTERNS:
        found = pc.extract_regex(text.take(left), spelling)
        matches = found.is_valid().to_numpy(zero_copy_only=False)
        if not matches.any():
            continue
        rows, left, found = left[matches], left[~matches], found.drop_null()
        part = {field.name: found.field(field.name) for field in found.type}
        for name in part.keys() & _FIELDS:
            fields[name][rows] = _field_values(part[name], name == "month")
        if not part.keys() & {"day", "first"}:
            is_season = (fields["year"][rows] + 1) % 100 == fields["month"][rows]  # 2010-11, 2011-12
            fields["day"][rows] = np.nan if is_season.all() and spelling == _DATE_PATTERNS[-1] else 1
        half, sign = (pc.utf8_slice_codeunits(part[name], 0, 1).to_numpy(False) for name in ("half", "sign"))
        fields["half"][rows] = np.select([half == "a", half == "p"], [0, 12], np.nan)
        is_utc = pc.not_equal(part["utc"], "").to_numpy(False)
        fields["sign"][rows] = np.select([sign == "+", sign == "-", is_utc], [1, -1, 0], np.nan)
    hour, minute, seconds, hours, minutes = (np.nan_to_num(fields[name]) for name in _FIELDS[5:])
    is_time = (hour <= 24) & (minute < 60) & (seconds < 61) & (hours < 15)
    hour = np.where(np.isnan(fields["half"]), hour, hour % 12 + fields["half"])
    time = np.where(is_time, 3600 * hour + 60 * minute + seconds, np.nan)
    offset = np.where(is_time, fields["sign"] * (3600 * hours + 60 * minutes), np.nan)
    year, month, day, first, second = (fields[name] for name in _FIELDS[:5])
    return DateFields(year, month, day, first, second, time, offset)


def are_dates(cells: pd.Series) -> Mask:
    """Which cells are valid dates, in some order of day and month."""
    written = parse_date_fields(cells)
    return np.any([~np.isnat(written.local_times(order)) for order in DATE_ORDERS], axis=0)


class DateCells:
    """A column of text that is mostly dates."""

    def __init__(self, column: pd.Series) -> None:
        self.column = column
        self.codes, distinct = pd.factorize(column)
        self.cells = pd.Series(distinct).astype("str").str.strip()
        self.fields = parse_date_fields(self.cells)
        self.orders = self.fields.orders()

    @classmethod
    def of(cls, column: pd.Series) -> "DateCells | None":
        """The column's date cells, or None unless a sample of the column is mostly dates."""
        if column.dtype.kind != "O":
            return None
        present = column.array[~column.array.isna()]
        some = (str(cell).strip() for cell in present[:: max(1, len(present) // PROBE_CELLS)])
        probe = [cell for cell in some if cell not in MISSING_AMONG_NUMBERS]
        could_be = sum(bool(_LIKE_A_DATE.search(cell[:50])) for cell in probe) > MOSTLY * len(probe)
        if not could_be or are_dates(pd.Series(probe, dtype="str")).mean() <= MOSTLY:
            return None
        dates = cls(column)
        return None if dates.cells.str.fullmatch(_CODE).sum() > 1 else dates  # one could be a slip

    def dates(self, order: str) -> pd.Series:
        return pd.Series(self.fields.dates(order).array.take(self.codes, allow_fill=True), self.column.index)

    def non_dates(self, order: str) -> pd.Series:
        """The cells that are not dates, by row label."""
        is_stray = np.isnat(self.fields.local_times(order)) & ~self.cells.isin(MISSING_AMONG_NUMBERS).to_numpy()
        return self.column[np.append(is_stray, False)[self.codes]].astype("str")

    def ambiguity(self) -> str | None:
        """A phrase such as '“03/04/2024” could be 3 April 2024 or 4 March 2024', or None if the order is clear."""
        if len(self.orders) < 2:
            return None
        readings = np.array([self.fields.local_times(order) for order in self.orders])
        differs = (readings != readings[0]).any(axis=0) & ~np.isnat(readings).any(axis=0)
        if not differs.any():
            return None
        dates = dict.fromkeys(_date_in_words(pd.Timestamp(date)) for date in readings[:, differs][:, 0])
        return f"“{self.cells[differs.argmax()]}” could be {listing(dates, last='or')}"


def numbers_to_dates(numbers: Floats, first_year: int = FIRST_SHORT_YEAR) -> pd.Series | None:
    """The numbers as dates, if all are like 20240305 or all are a spreadsheet's count of days (45356). Else None."""
    if not len(known := numbers[~np.isnan(numbers)]) or not np.isfinite(known).all():
        return None
    if known.min() > 19e6 and known.max() < 21e6 and not (known % 1).any():
        nothing = np.full(len(numbers), np.nan)
        parts = numbers // 10_000, numbers // 100 % 100, numbers % 100
        dates = pd.Series(DateFields(*parts, nothing, nothing, np.zeros(len(numbers)), nothing).local_times("dmy"))
        return dates if dates.count() == len(known) else None
    first, last = ((pd.Timestamp(year, 3, 1) - _SHEET_ORIGIN).days for year in (first_year, 2050))
    if first <= known.min() and known.max() <= last:
        return pd.Series(_SHEET_ORIGIN + pd.to_timedelta(np.rint(numbers * SECONDS_A_DAY), "s")).dt.as_unit("us")
    return None


def read_numeric_dates(columns: dict[str, pd.Series], job: ReadJob) -> dict[str, pd.Series]:
    """Convert the numeric columns that are named as dates. Day counts from R, SAS and Stata are too low to pass."""
    found = {}
    for name, column in columns.items():
        is_candidate = column.dtype.kind in "if" and _NAMED_AS_DATE.search(name)
        if is_candidate and (dates := numbers_to_dates(column.to_numpy(float), first_year=1970)) is not None:
            found[name] = dates.set_axis(column.index)
            number, date = column.dropna().iloc[0], dates.dropna().iloc[0]
            job.notes.append(f"Read the numbers in {name} as dates: {number:.10g} is {_date_in_words(date)}.")
    return found


def _date_in_words(date: pd.Timestamp) -> str:
    return f"{date.day} {date.month_name()} {date.year}"


def _parse_iso_dates(column: pd.Series) -> pd.Series | None:
    """Parse a column that is all in ISO form and has no zone, by the fast path. None for any other column."""
    if not re.match(r"\d{4}-\d\d-\d\d", str(column.iloc[0])):
        return None
    try:
        dates = pc.cast(pa.table({"cells": column})["cells"], pa.timestamp("us"))
    except pa.ArrowInvalid:
        return None
    return pd.Series(dates.to_numpy(), column.index)


def read_dates(columns: dict[str, pd.Series], job: ReadJob) -> dict[str, pd.Series]:
    """Convert the text columns that hold dates. The order comes from the column, then the user, then other columns."""
    texts = {name: c for name, c in columns.items() if c.dtype == "str" and name not in job.options.text_columns}
    dates = {name: plain for name, column in texts.items() if (plain := _parse_iso_dates(column)) is not None}
    found = {name: cells for name, column in texts.items() if name not in dates and (cells := DateCells.of(column))}
    proven = {cells.orders[0] for cells in found.values() if len(cells.orders) == 1 and cells.fields.needs_order.any()}
    for name, cells in found.items():
        known = [order for order in cells.orders if order == job.options.dates]
        known = known or [order for order in cells.orders if proven == {order}]
        if job.options.dates == "ymd" and cells.non_dates("ymd").empty:
            known = ["ymd"]
        order = (known or cells.orders)[0]
        if len(strays := cells.non_dates(order)):
            note_stray_cells(name, "dates", strays, job)
        elif not known and (doubt := cells.ambiguity()):
            job.questions.append(Question(f"In {name}, {doubt}. Which comes first?", "dates", (*cells.orders, AS_TEXT)))
        else:
            dates[name] = cells.dates(order)
            job.notes += _date_notes(name, cells.fields, order)
            if cells.fields.needs_order.any() and not job.used.dates:
                job.record_used(dates=order)
    return dates


def _date_notes(name: str, fields: DateFields, order: str) -> list[str]:
    remarks = [f"Read the dates in {name} with the {DATE_ORDERS[order]} first."] if fields.needs_order.any() else []
    if (fields.year < 100).any():
        remarks.append(f"Read the two-digit years in {name} as {FIRST_SHORT_YEAR} to {FIRST_SHORT_YEAR + 99}.")
    if len(np.unique(fields.offset[~np.isnan(fields.year)])) > 1:
        remarks.append(f"The times in {name} have several offsets from UTC. All are shown in the commonest.")
    return remarks


def cite_cells(cells: pd.Series, most: int, width: int) -> str:
    """A count of the cells, and the first few with their rows: '2 cells: “a” (row 3) and “b” (row 9)'."""
    shown = listing(f"“{word[:width]}” (row {row})" for row, word in cells.iloc[:most].items())
    return f"{counted(len(cells), 'cell')}{', such as' if len(cells) > most else ':'} {shown}"


def note_stray_cells(name: str, kind: str, strays: pd.Series, job: ReadJob) -> None:
    cause = f"{name} is mostly {kind} but stays text because of {cite_cells(strays, 4, 40)}."
    job.note_fault(name, f"{cause} Correct them, or list the words as missing.")
