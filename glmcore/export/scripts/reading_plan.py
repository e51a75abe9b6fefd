"""How a script gets the table out of the user's file with ordinary readers.

A script reads the cells, then gives a type to each column that it uses. The plan is tried here first. If it does not
give the app's own table, the script reads a plain CSV copy instead.
"""

import codecs
import csv
import io
import re
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from glmcore.export.analysis import SourceData
from glmcore.export.files import table_file
from glmcore.export.scripts.column_kinds import TRUTH, kind_of
from glmcore.export.scripts.dates import are_same_days, dates_as_text, find_date_pattern
from glmcore.formula.dates import SECONDS_A_DAY, Days
from glmcore.formula.values import Factor, from_column, is_missing
from glmcore.reading import Origin, ReadOptions
from glmcore.reading.layout import MOST_LABEL_ROWS
from glmcore.reading.numbers import is_number

MOST_CODES = 20
NOT_IN_A_NUMBER = {".": "[^0-9eE.+-]", ",": "[^0-9eE,+-]"}
_FORMAT_BY_SIGNATURE = {b"PK\x03\x04": "workbook", b"\xd0\xcf\x11\xe0": "workbook", b"$FL": "spss", b"PAR1": "parquet"}
_FORMAT_BY_SIGNATURE |= {b"HEADER RECORD*": "xport", bytes(12): "sas7bdat"}
_SUFFIXES = {"dta": "stata", "rds": "rds", "rdata": "rdata", "rda": "rdata"}
# The functions of pandas that read each format.
READERS = {"text": "read_csv", "workbook": "read_excel", "spss": "read_spss", "stata": "read_stata"}
READERS |= {"parquet": "read_parquet"}
SAS_FORMATS, R_FORMATS = ("sas7bdat", "xport"), ("rds", "rdata")
_COPY_OPTIONS = ReadOptions(delimiter=",", header_row=1)
_WORKBOOK_DATES = "%Y-%m-%d %H:%M:%S"  # as pandas gives a workbook's dates


@dataclass(frozen=True)
class ColumnPlan:
    """Where one column is among a file's cells, and how a script gives it its type."""

    name: str
    place: int  # counted from 0
    kind: str
    decimal: str | None = None  # of numbers that carry more than digits and a point
    codes: tuple[float, ...] = ()  # numbers that mean missing
    levels: tuple[tuple[str, str], ...] = ()  # as written and as meant, in the levels' order
    has_gaps: bool = False
    is_coded: bool = False  # levels that an R file holds as numbers with labels
    is_date: bool = False
    pattern: str | None = None  # strptime's, for dates that the reader gives as text
    per_day: int = 1  # for dates that it gives as numbers
    is_stored: bool = False  # dates that the file holds as dates


@dataclass(frozen=True)
class ReadingPlan:
    """How a script reads one file: its format, the rows to skip, and a plan for each column in use."""

    file: str
    format: str
    options: ReadOptions
    skip: int = 0  # rows above the data
    lines: int = 0  # the same in lines of text, as a quoted cell can span several
    rows: int | None = None  # where a footer follows
    has_blank_rows: bool = False
    fields: tuple[ColumnPlan, ...] = ()
    copy_because: str = ""  # why the file is a copy and not the original

    @property
    def arguments(self) -> dict[str, Any]:
        """The keyword arguments for pandas's reader."""
        if self.format not in ("text", "workbook"):
            return {}
        found: dict[str, Any] = {"header": None, "skiprows": self.skip, "dtype": "string", "na_filter": False}
        if self.format == "workbook":
            return {"sheet_name": self.options.sheet, "engine": "calamine"} | found
        if self.options.delimiter != ",":
            found["sep"] = r"\s+" if self.options.delimiter == " " else self.options.delimiter
        return found | ({} if self.encoding == "utf-8" else {"encoding": self.encoding})

    @property
    def encoding(self) -> str:
        name = codecs.lookup(self.options.encoding or "utf-8").name
        return "utf-8" if name in ("ascii", "utf-8-sig") else name


def plan_reading(data: SourceData, names: list[str], in_r: bool) -> ReadingPlan:
    if data.content is None or data.origin is None:
        because = "the original file is not at hand"
    elif (plan := _find_plan(data.content, data.origin, data.original, names)) is None:
        because = "the original file needs more tidying than a plain reader does"
    elif in_r and not _is_readable_in_r(plan, data.content):
        because = "R has no plain reader for the original file"
    else:
        return plan
    rows, origin = _representative_rows(data.original, names), Origin(copy_name(data), _COPY_OPTIONS)
    plan = _find_plan(_as_csv(data.original, rows), origin, data.original.iloc[rows], names, tidy=False)
    assert plan is not None
    return replace(plan, copy_because=because)


def _representative_rows(table: pd.DataFrame, names: list[str]) -> np.ndarray:
    """Enough rows to plan the reading of our own copy: one for each level, and for a gap."""
    kinds = (v.codes if isinstance(v := from_column(table[name]), Factor) else np.isnan(v) for name in names)
    return np.unique(np.concatenate([[0], *(np.unique(each, return_index=True)[1] for each in kinds)]))


def plain_copy(data: SourceData) -> tuple[str, bytes]:
    """The name and content of a CSV copy of the table as it was read, with its row labels."""
    return copy_name(data), _as_csv(data.original, slice(None))


def _as_csv(table: pd.DataFrame, rows: np.ndarray | slice) -> bytes:
    table = table.rename_axis("row")
    for name in table.select_dtypes(["datetime", "datetimetz"]):
        table[name] = dates_as_text(table[name])
    return table_file(table.iloc[rows], "csv")


def copy_name(data: SourceData) -> str:
    return f"{data.stem}-as-read.csv"


def _is_readable_in_r(plan: ReadingPlan, content: bytes) -> bool:
    if plan.format == "stata":  # haven leaves weeks, months and quarters as numbers, where pandas makes dates
        import pyreadstat

        displays = list(pyreadstat.read_dta(io.BytesIO(content), metadataonly=True)[1].original_variable_types.values())
        return all(re.match("%(d|t[dcC])", str(displays[field.place])) for field in plan.fields if field.is_date)
    if plan.format in R_FORMATS:  # rdata spells the text that R has made of a number in its own way
        pairs = (pair for field in plan.fields if not field.is_coded for pair in field.levels)
        return not any(cell != level and is_number(cell) and is_number(level) for cell, level in pairs)
    if plan.format != "workbook":
        return plan.format != "parquet"
    # readxl gives a time as a fraction of a day, and a date among text as its serial number.
    dates = (re.match(r"\d{4}-\d\d-\d\d|\d\d:\d\d", cell) for field in plan.fields for cell, _ in field.levels)
    is_mixed = any(field.is_date and not field.is_stored and field.pattern == _WORKBOOK_DATES for field in plan.fields)
    return b"opendocument" not in content[:200] and not any(dates) and not is_mixed


def _find_plan(
    content: bytes, origin: Origin, table: pd.DataFrame, names: list[str], tidy: bool = True
) -> ReadingPlan | None:
    """A plan by which plain readers give the named columns of `table` from this file. None if there is none."""
    options, suffix = origin.options, origin.name.rpartition(".")[2].lower()
    by_content = next((kind for start, kind in _FORMAT_BY_SIGNATURE.items() if content.startswith(start)), None)
    kind = by_content or _SUFFIXES.get(suffix, "text")
    under_header = range(1, MOST_LABEL_ROWS + 1) if options.units_row else [0]
    plans = (ReadingPlan(origin.name, kind, options, (options.header_row or 0) + rows) for rows in under_header)
    return next(filter(None, (_with_column_plans(plan, content, table, names, tidy) for plan in plans)), None)


def _with_column_plans(
    plan: ReadingPlan, content: bytes, table: pd.DataFrame, names: list[str], tidy: bool
) -> ReadingPlan | None:
    kind = plan.format
    try:
        cells = _read_cells(plan, content)
    except Exception:  # each reader fails in its own way, and the copy is the answer to all of them
        return None
    if kind == "text":
        start = content[:1_000_000].decode(plan.encoding, "ignore")
        rows = csv.reader(io.StringIO(start, newline=""), delimiter=plan.options.delimiter or ",")
        list(islice(rows, plan.skip))
        plan = replace(plan, lines=rows.line_num)
    if tidy and kind in ("text", "workbook"):
        filled = cells.fillna("").ne("").any(axis=1)
        plan, cells = replace(plan, has_blank_rows=not filled.all()), cells[filled]
    if len(cells) < len(table):
        return None
    plan, cells = replace(plan, rows=len(table) if len(cells) > len(table) else None), cells.iloc[: len(table)]
    fields = []
    for name in names:
        # Row labels and empty columns can stand before it.
        first, spare = table.columns.get_loc(name), cells.shape[1] - table.shape[1]
        places = range(first + spare, first - 1, -1)
        tries = (_plan_column(table[name], cells.iloc[:, place], place, plan) for place in places)
        found = [field for field in tries if field is not None]
        if not found:
            return None
        fields.append(min(found, key=lambda field: sum(cell != level for cell, level in field.levels)))
    if kind == "workbook" and any(field.pattern == _WORKBOOK_DATES for field in fields):
        held = pd.read_excel(io.BytesIO(content), **plan.arguments | {"dtype": object}).loc[cells.index]
        for at, field in enumerate(fields):
            dates = held.iloc[:, field.place][table[field.name].notna().to_numpy()]
            fields[at] = replace(field, is_stored=field.is_date and str not in set(map(type, dates)))
    return replace(plan, fields=tuple(fields))


def _read_cells(plan: ReadingPlan, content: bytes) -> pd.DataFrame:
    file = io.BytesIO(content)
    if plan.format in R_FORMATS:
        import rdata

        return rdata.read_rds(file) if plan.format == "rds" else rdata.read_rda(file)[plan.options.sheet or ""]
    if plan.format in ("spss", *SAS_FORMATS):
        import pyreadstat

        if plan.format != "spss":
            return getattr(pyreadstat, f"read_{plan.format}")(file)[0]
        return pyreadstat.read_sav(file, apply_value_formats=True)[0]  # what read_spss does with a path
    return getattr(pd, READERS[plan.format])(file, **plan.arguments)


def _plan_column(column: pd.Series, cells: pd.Series, place: int, plan: ReadingPlan) -> ColumnPlan | None:
    """The plan by which these cells give this column. None if they cannot."""
    values, field = from_column(column), ColumnPlan(str(column.name), place, kind_of(column))
    missing, text = is_missing(values), cells.astype("string").str.strip()
    field = replace(field, has_gaps=bool(missing.any()))
    if isinstance(values, Days):
        return _plan_date_column(replace(field, is_date=True), values, cells, plan)
    if not isinstance(values, Factor):
        most_codes = MOST_CODES if plan.format in R_FORMATS else len(plan.options.missing)
        for decimal in (None, ".", ","):
            bare = text if decimal is None else text.str.replace(NOT_IN_A_NUMBER[decimal], "", regex=True)
            bare = bare.str.replace(",", ".") if decimal == "," else bare
            numbers = pd.to_numeric(bare, errors="coerce").to_numpy(float, na_value=np.nan)
            codes = np.unique(numbers[missing & ~np.isnan(numbers)])
            same = np.allclose(numbers[~missing], values[~missing], rtol=1e-12, atol=0)
            if same and len(codes) <= most_codes and not np.isin(values, codes).any():
                return replace(field, decimal=decimal, codes=tuple(codes.tolist()))
        return None
    if field.kind == TRUTH:
        letters = text.str[:1].str.upper().fillna("").to_numpy()
        return field if np.array_equal(np.select([letters == "F", letters == "T"], [0, 1], -1), values.codes) else None
    pairs = pd.DataFrame({"cell": text.array, "code": values.codes}).drop_duplicates().sort_values("code")
    known = pairs[pairs["code"] >= 0]
    if not pairs["cell"].is_unique or known["cell"].isna().any() or len(known) > 2 * len(values.levels):
        return None
    levels = tuple((cell, values.levels[code]) for cell, code in known.itertuples(index=False))
    return replace(field, levels=levels, is_coded=plan.format in R_FORMATS and cells.dtype.kind in "iuf")


def _plan_date_column(field: ColumnPlan, days: Days, cells: pd.Series, plan: ReadingPlan) -> ColumnPlan | None:
    if plan.format in R_FORMATS and cells.dtype.kind in "iuf":
        numbers = cells.mask(cells.isna()).to_numpy(float, na_value=np.nan)  # R's NA makes NumPy warn
        units = (unit for unit in (1, SECONDS_A_DAY) if are_same_days(numbers / unit, days))
        return next((replace(field, per_day=unit, is_stored=True) for unit in units), None)
    pattern = find_date_pattern(cells.astype("string").str.strip(), days)
    is_stored = pd.api.types.infer_dtype(cells) in ("date", "datetime", "datetime64")
    return None if pattern is None else replace(field, pattern=pattern, is_stored=is_stored)
