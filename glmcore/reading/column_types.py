"""Turn columns of text into numbers, truth values or words."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from glmcore.errors import listing
from glmcore.reading.numbers import SYMBOLS, could_be_choices, may_be_numbers, normalise_signs, parse_numbers
from glmcore.reading.numeric_labels import (
    could_be_labels,
    has_long_integers,
    integers_as_text,
    merging_labels,
    merging_remark,
)
from glmcore.reading.options import Question, ReadJob
from glmcore.reading.text_cells import MISSING, MISSING_AMONG_NUMBERS, clean_cells, lookalikes, mask_missing_words
from glmcore.support.memory import carried, claim, is_memory_tight

HEAD_CELLS = 200
THREADS = 4
BLANKS = ["", "NA"]
TRUTH = {"TRUE": True, "FALSE": False, "True": True, "False": False, "true": True, "false": False}
TRUTH_LETTERS = {"T": True, "F": False}
# Fractions that cannot be read as thousands.
CLEAR_FRACTION = {mark: rf"^-?((0?|\d{{4,}})[{mark}]\d|\d+[{mark}](\d\d?|\d{{4,}})($|[eE]))" for mark in ".,"}


@dataclass
class ParsedColumn:
    """Values read with a decimal point where the cells allow it, and what a decimal comma would make of them."""

    values: pd.Series
    marks: set[str] = field(default_factory=set)  # the decimal marks that some cell proves
    with_comma: pd.Series | None = None  # only where the two readings differ
    ambiguous_cell: str = ""
    remarks: list[str] = field(default_factory=list)
    similar_levels: list[str] = field(default_factory=list)  # levels that may be one


def _missing_word_remarks(absent: pd.Series) -> list[str]:
    return [f"Read “{word}” as missing" for word in sorted(set(absent) - {"", "NA"})]


def _swap_commas_and_points(cells: pa.Array) -> pa.Array:
    """Swap the two marks in the cells' shared buffer, which is much quicker than a replacement in each cell."""
    validity, offsets, characters = cells.buffers()
    swapped = pa.py_buffer(characters.to_pybytes().translate(bytes.maketrans(b",.", b".,")))
    return pa.Array.from_buffers(cells.type, len(cells), [validity, offsets, swapped], offset=cells.offset)


def _blanks_to_null(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.if_else(pc.is_in(cells, pa.array(BLANKS, cells.type)), None, cells)


def bare_decimal_mark(cells: pa.ChunkedArray) -> str | None:
    """The one clear decimal mark of a column that starts with bare numbers: "" if they are whole, None if not bare."""
    head = _blanks_to_null(cells[:HEAD_CELLS])
    marks = {mark for mark in ".," if pc.any(pc.match_substring_regex(head, CLEAR_FRACTION[mark])).as_py()}
    try:  # failing on a few cells is far quicker than on all
        pc.cast(pc.replace_substring(head, ",", ".") if marks else head, pa.float64() if marks else pa.int64())
    except pa.ArrowInvalid:
        return None
    return "".join(marks) if len(marks) < 2 else None


def _numeric_column(numbers: pa.ChunkedArray, mark: str) -> ParsedColumn:
    return ParsedColumn(pd.Series(np.require(numbers.to_numpy(), requirements="W"), copy=False), set(mark))


def _parse_bare_numbers(text: pd.Series) -> ParsedColumn | None:
    """Parse a column of bare numbers with one clear decimal mark, by the fast path. None for any other column."""
    cells = pa.table({"cells": text})["cells"]
    if (mark := bare_decimal_mark(cells)) is None:
        return None
    kind = pa.float64() if mark else pa.int64()
    cells = pa.chunked_array(map(_swap_commas_and_points, cells.chunks)) if mark == "," else cells
    try:
        return _numeric_column(pc.cast(_blanks_to_null(cells), kind), mark)
    except pa.ArrowInvalid:
        return None


def _parse_formatted_numbers(distinct: pd.Series, codes: np.ndarray, job: ReadJob) -> ParsedColumn | None:
    absent = distinct.isin([*MISSING_AMONG_NUMBERS, *job.options.missing]).to_numpy()
    cells = normalise_signs(distinct.mask(absent))
    if not may_be_numbers(cells):
        return None
    point, comma = parse_numbers(cells, "."), parse_numbers(cells, ",")
    no_point, no_comma = np.isnan(point), np.isnan(comma)
    symbols = [symbol for symbol in SYMBOLS if cells.str.contains(symbol, regex=False).any()]
    if (no_point & no_comma & ~absent).any() or len(symbols) > 1 or (absent.all() and not distinct.isin(MISSING).all()):
        return None
    column = ParsedColumn(pd.Series(np.where(no_point, comma, point)[codes]))
    column.marks = {mark for mark, proof in ((".", no_comma), (",", no_point)) if (proof & ~absent).any()}
    if (doubtful := ~no_point & ~no_comma & (point != comma)).any():
        column.with_comma = pd.Series(np.where(no_comma, point, comma)[codes])
        column.ambiguous_cell = cells[doubtful].iloc[0]
    column.remarks = [f"Dropped the {symbol} sign and kept the number as written" for symbol in symbols]
    if "%" in symbols and not cells.dropna().str.endswith("%").all():
        column.remarks.append("Only some cells have a % sign, so check that all share one scale")
    if distinct.str.contains("(", regex=False).any():
        column.remarks.append("Read numbers in brackets as negative")
    if len(column.marks) > 1:
        column.remarks.append("Read both points and commas as decimal marks")
    column.remarks += _missing_word_remarks(distinct[absent])
    return column


def _read_column(text: pd.Series, stored: np.ndarray | None, as_text: bool, job: ReadJob) -> ParsedColumn:
    """Parse text as numbers, truth values or words. `stored` has a sheet's true numbers, which no mark can change."""
    if stored is not None and not as_text and (is_stored := ~np.isnan(stored)).any():
        rest = _read_column(text.mask(is_stored, "0"), None, False, job)
        if rest.values.dtype.kind in "if":
            rest.values = rest.values.astype("float64").mask(is_stored, stored)
            rest.with_comma = None if rest.with_comma is None else rest.with_comma.mask(is_stored, stored)
            return rest
        as_text = True
    if not as_text and (plain := _parse_bare_numbers(text)):
        return plain
    claim(3 * text.nbytes + 40 * len(text))
    codes, found = pd.factorize(text)
    distinct = clean_cells(pd.Series(found))
    if not as_text and (written := _parse_formatted_numbers(distinct, codes, job)):
        return written
    words = mask_missing_words(distinct, job.options.missing)
    present = words.dropna()
    # A lone F is likelier to be a sex than a truth value.
    truth = TRUTH | (TRUTH_LETTERS if present.eq("T").any() else {})
    if not as_text and len(present) and present.isin(list(truth)).all():
        return ParsedColumn(pd.Series(words.map(truth).astype("boolean").array.take(codes)))
    remarks = _missing_word_remarks(distinct[words.isna()])
    if job.used.delimiter and present.str.contains("\n", regex=False).any():
        remarks.append("Some cells span several lines, so check for a stray quotation mark")
    alike = lookalikes(present.drop_duplicates()) if len(present) <= job.limits.levels else []
    return ParsedColumn(pd.Series(words.array.take(codes)), remarks=remarks, similar_levels=alike)


def _decimal_mark(column: ParsedColumn, in_file: set[str], job: ReadJob) -> str | None:
    """The decimal mark for cells such as 1,234: from their column, then the user, then the rest of the file."""
    if len(column.marks) == 1:
        return next(iter(column.marks))
    if job.options.decimal:
        return job.options.decimal
    delimiter = job.used.delimiter
    # 1.234 is taken at face value, unless semicolons hint at a country that groups thousands with points.
    if "." in column.ambiguous_cell and (delimiter == "," or (not in_file and delimiter != ";")):
        in_file = in_file | {"."}
    return next(iter(in_file)) if len(in_file) == 1 else None


def _keep_answer_lists(columns: dict[str, ParsedColumn], text: pd.DataFrame, job: ReadJob) -> None:
    """Re-read as text the columns in which 1,2 is two ticked answers and not 1.2, or ask where that is unclear."""
    with_commas = [name for name, column in columns.items() if column.marks == {","} and text[name].dtype == "str"]
    cells = {name: text[name].unique() for name in with_commas if could_be_choices(text[name].iloc[:HEAD_CELLS])}
    doubtful = [name for name, distinct in cells.items() if could_be_choices(distinct)]
    elsewhere = {mark for name, column in columns.items() if name not in doubtful for mark in column.marks}
    for name in doubtful:
        pair = next(cell.strip() for cell in cells[name] if "," in cell)
        if job.options.decimal == "." or (not job.options.decimal and elsewhere == {"."}):
            columns[name] = _read_column(text[name], None, True, job)
            columns[name].remarks.append(f"Kept cells such as “{pair}” as lists of answers, not as decimals,")
        elif not job.options.decimal and not elsewhere and job.used.delimiter == ",":
            question = f"In {name}, “{pair}” could be {pair.replace(',', '.')} or a list of answers."
            job.questions.append(Question(f"{question} Is the decimal mark a point or a comma?", "decimal"))


def read_columns(text: pd.DataFrame, stored: pd.DataFrame | None, job: ReadJob, parsed_with: str = "") -> pd.DataFrame:
    """Parse every column, and note each guess. Some may be numbers already, read with the mark `parsed_with`."""

    def parse_column(name: str, cells: pd.Series) -> ParsedColumn:
        if has_long_integers(cells):
            cells = integers_as_text(cells).fillna("")
        if cells.dtype.kind in "if":
            return _numeric_column(pa.table({"cells": cells})["cells"], parsed_with if cells.dtype.kind == "f" else "")
        numbers = None if stored is None else stored[name].to_numpy()
        column = _read_column(cells, numbers, name in job.options.text_columns, job)
        is_doubtful = column.values.dtype.kind in "if" and could_be_labels(cells.iloc[:HEAD_CELLS])
        if is_doubtful and (labels := merging_labels(cells, column.values, name)):
            column = _read_column(cells.mask(column.values.isna(), ""), None, True, job)
            column.remarks.append(merging_remark(labels))
        return column

    with ThreadPoolExecutor(1 if is_memory_tight() else THREADS) as pool:  # Arrow works outside Python's lock
        columns = dict(zip(text, pool.map(carried(parse_column), text, [text[name] for name in text]), strict=True))
    _keep_answer_lists(columns, text, job)
    in_file = set().union(*(column.marks for column in columns.values()))
    remarks: dict[str, list[str]] = {}
    for name, column in columns.items():
        if column.with_comma is not None:
            cell, mark = column.ambiguous_cell, _decimal_mark(column, in_file, job)
            if mark is None:
                readings = f"{cell.replace(',', '').replace('.', '')} or {cell.replace(',', '.')}"
                question = f"In {name}, “{cell}” could be {readings}. Is the decimal mark a point or a comma?"
                job.questions.append(Question(question, "decimal"))
            elif mark not in cell:
                column.remarks.append(f"Read {'commas' if mark == '.' else 'points'} as thousands separators")
            elif not in_file and not job.options.decimal and job.used.delimiter != ",":
                column.remarks.append("Read points as decimal marks, not as thousands separators,")
            if mark == ",":
                column.values = column.with_comma
        if column.marks == {","} and "." in in_file:
            column.remarks.append("Read commas as decimal marks, though other columns have points,")
        if column.similar_levels:
            levels = listing(f"“{level}”" for level in column.similar_levels)
            job.note_fault(name, f"Kept {levels} as different levels in {name}.")
        for remark in column.remarks:
            remarks.setdefault(remark, []).append(name)
    job.notes += [f"{remark} in {listing(names)}." for remark, names in remarks.items()]
    if not job.options.decimal and not job.questions and len(in_file) < 2:
        job.record_used(decimal=next(iter(in_file), "."))
    return pd.DataFrame({name: column.values for name, column in columns.items()}, copy=False)
