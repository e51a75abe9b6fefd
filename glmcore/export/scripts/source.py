"""How a script gets the table out of the user's file with ordinary readers.

A script reads the cells, then gives a type to each column that it uses. The plan is tried here first. If it does not
give the app's own table, the script reads a plain CSV copy instead.
"""

import codecs
import csv
import io
import re
import warnings
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from glmcore.export.analysis import Data
from glmcore.export.files import table_file
from glmcore.formula.values import LOGICAL, Factor, from_column, is_missing
from glmcore.reading import Origin, ReadOptions

NUMBER, TRUTH, TEXT = "number", "truth", "text"
NOT_IN_A_NUMBER = {".": "[^0-9eE.+-]", ",": "[^0-9eE,+-]"}
_STARTS = {b"PK\x03\x04": "workbook", b"\xd0\xcf\x11\xe0": "workbook", b"$FL": "spss", b"PAR1": "parquet"}
_SUFFIXES = {"dta": "stata", "rds": "rds", "rdata": "rdata", "rda": "rdata"}
# Those of pandas.
READERS = {"text": "read_csv", "workbook": "read_excel", "spss": "read_spss", "stata": "read_stata"}
READERS |= {"parquet": "read_parquet"}


@dataclass(frozen=True)
class Field:
    name: str
    place: int  # counted from 0
    kind: str
    decimal: str | None = None  # of numbers that carry more than digits and a point
    codes: tuple[float, ...] = ()  # numbers that mean missing
    levels: tuple[tuple[str, str], ...] = ()  # as written and as meant, in the levels' order
    has_gaps: bool = False


@dataclass(frozen=True)
class Plan:
    file: str
    format: str
    options: ReadOptions
    skip: int = 0  # rows above the data
    lines: int = 0  # the same in lines of text, as a quoted cell can span several
    rows: int | None = None  # where a footer follows
    has_blank_rows: bool = False
    fields: tuple[Field, ...] = ()
    copy_because: str = ""  # why the file is a copy and not the original

    @property
    def arguments(self) -> dict[str, Any]:
        """For pandas's reader."""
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
        return codecs.lookup(self.options.encoding or "utf-8").name


def kind_of(column: pd.Series) -> str:
    values = from_column(column)
    return NUMBER if not isinstance(values, Factor) else TRUTH if values.levels == LOGICAL else TEXT


def plan_reading(data: Data, names: list[str], in_r: bool) -> Plan:
    if data.content is None or data.origin is None:
        because = "the original file is not at hand"
    elif (plan := _tried(data.content, data.origin, data.original, names)) is None:
        because = "the original file needs more tidying than a plain reader does"
    elif in_r and not _suits_r(plan, data.content):
        because = "R has no plain reader for the original file"
    else:
        return plan
    few = replace(data, original=_each_kind_of_cell(data.original, names))
    name, content = plain_copy(few)
    plan = _tried(content, Origin(name, ReadOptions(delimiter=",", header_row=1)), few.original, names, tidy=False)
    assert plan is not None
    return replace(plan, copy_because=because)


def _each_kind_of_cell(table: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """Enough rows to plan the reading of our own copy: one for each level, and for a gap."""
    kinds = (v.codes if isinstance(v := from_column(table[name]), Factor) else np.isnan(v) for name in names)
    return table.iloc[np.unique(np.concatenate([[0], *(np.unique(each, return_index=True)[1] for each in kinds)]))]


def plain_copy(data: Data) -> tuple[str, bytes]:
    """The table as it was read, under its row labels."""
    return copy_name(data), table_file(data.original.rename_axis("row"), "csv")


def copy_name(data: Data) -> str:
    return f"{data.stem}-as-read.csv"


def _suits_r(plan: Plan, content: bytes) -> bool:
    if plan.format != "workbook":
        return plan.format != "parquet"
    # readxl gives a date as its serial number.
    dates = (re.match(r"\d{4}-\d\d-\d\d|\d\d:\d\d", cell) for field in plan.fields for cell, _ in field.levels)
    return b"opendocument" not in content[:200] and not any(dates)


def _tried(content: bytes, origin: Origin, table: pd.DataFrame, names: list[str], tidy: bool = True) -> Plan | None:
    options, suffix = origin.options, origin.name.rpartition(".")[2].lower()
    by_content = next((kind for start, kind in _STARTS.items() if content.startswith(start)), None)
    kind = by_content or _SUFFIXES.get(suffix, "text")
    plan = Plan(origin.name, kind, options, (options.header_row or 0) + bool(options.units_row))
    try:
        with warnings.catch_warnings(action="ignore"):
            cells = _cells(plan, content)
    except Exception:  # each reader fails in its own way, and the copy is the answer to all of them
        return None
    if kind == "text":
        rows = csv.reader(
            io.StringIO(content[:1_000_000].decode(plan.encoding, "ignore"), newline=""), **_dialect(plan)
        )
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
        tries = (_field(table[name], cells.iloc[:, place], place, options) for place in places)
        found = [field for field in tries if field is not None]
        if not found:
            return None
        fields.append(min(found, key=lambda field: sum(cell != level for cell, level in field.levels)))
    return replace(plan, fields=tuple(fields))


def _dialect(plan: Plan) -> dict[str, Any]:
    return {"delimiter": plan.options.delimiter or ","}


def _cells(plan: Plan, content: bytes) -> pd.DataFrame:
    file = io.BytesIO(content)
    if plan.format in ("rds", "rdata"):
        import rdata

        return rdata.read_rds(file) if plan.format == "rds" else rdata.read_rda(file)[plan.options.sheet or ""]
    if plan.format == "spss":
        import pyreadstat

        return pyreadstat.read_sav(file, apply_value_formats=True)[0]  # what read_spss does with a path
    return getattr(pd, READERS[plan.format])(file, **plan.arguments)


def _field(column: pd.Series, cells: pd.Series, place: int, options: ReadOptions) -> Field | None:
    """How these cells give this column, if they do."""
    values, field = from_column(column), Field(str(column.name), place, kind_of(column))
    missing, text = is_missing(values), cells.astype("string").str.strip()
    field = replace(field, has_gaps=bool(missing.any()))
    if not isinstance(values, Factor):
        for decimal in (None, ".", ","):
            bare = text if decimal is None else text.str.replace(NOT_IN_A_NUMBER[decimal], "", regex=True)
            bare = bare.str.replace(",", ".") if decimal == "," else bare
            numbers = pd.to_numeric(bare, errors="coerce").to_numpy(float, na_value=np.nan)
            codes = np.unique(numbers[missing & ~np.isnan(numbers)])
            same = np.allclose(numbers[~missing], values[~missing], rtol=1e-12, atol=0)
            if same and len(codes) <= len(options.missing) and not np.isin(values, codes).any():
                return replace(field, decimal=decimal, codes=tuple(codes.tolist()))
        return None
    if field.kind == TRUTH:
        letters = text.str[:1].str.upper().fillna("").to_numpy()
        return field if np.array_equal(np.select([letters == "F", letters == "T"], [0, 1], -1), values.codes) else None
    pairs = pd.DataFrame({"cell": text.array, "code": values.codes}).drop_duplicates().sort_values("code")
    known = pairs[pairs["code"] >= 0]
    if not pairs["cell"].is_unique or known["cell"].isna().any() or len(known) > 2 * len(values.levels):
        return None
    return replace(field, levels=tuple((cell, values.levels[code]) for cell, code in known.itertuples(index=False)))
