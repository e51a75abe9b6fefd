"""Delimited text: guess its form from the top lines, then parse it once."""

import codecs
import csv
import io
import re
from collections import Counter
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from glmcore.errors import InputError
from glmcore.reading.column_types import BLANKS, bare_decimal_mark
from glmcore.reading.footer import FOOTER_ROWS
from glmcore.reading.grid import read_grid
from glmcore.reading.layout import PROFILE_ROWS, TOP_ROWS, Row, find_layout, is_comment
from glmcore.reading.numbers import could_be_choices, is_number
from glmcore.reading.numeric_labels import could_be_labels
from glmcore.reading.options import ReadJob
from glmcore.reading.size_limits import check_shape
from glmcore.reading.text import decode_text, refuse_documents, refuse_prose
from glmcore.support.arrays import chunks

TOP_CHARACTERS = 1_000_000
SPACES = " "
TEXT = pa.large_string()
_QUOTED_LINE = re.compile(r'(?<![^\r\n])"((?:[^"\r\n]|"")*+)";*(?![^\r\n])')


def _split_rows(lines: list[str], delimiter: str) -> tuple[list[Row], list[int]]:
    """Split lines into rows of cells, and count the lines before each row. A quoted cell may span lines."""
    if delimiter == SPACES:
        lines = [re.sub("^# +", "#", line.replace("\t", " ").strip()) + "\n" for line in lines]
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows, starts = [], [0]
    try:
        for row in reader:
            rows.append(row)
            starts.append(reader.line_num)
    except csv.Error:  # a cell without end: another delimiter, or the full parse, will name the cause
        pass
    return rows, starts


def _guess_delimiter(lines: list[str]) -> str:
    if declared := re.fullmatch(r'"?sep=([,;|\t])"?\s*', lines[0]):
        return declared[1]
    lines = [line for line in lines if line.strip() and not is_comment([line])] or lines
    scores: dict[str, tuple[bool, int, int]] = {}
    for delimiter in "\t;,|" + SPACES:
        rows = _split_rows(lines, delimiter)[0] or [[]]
        width, count = Counter(map(len, reversed(rows))).most_common(1)[0]
        cells = [cell.strip() for row in rows[-PROFILE_ROWS:] for cell in row[:PROFILE_ROWS]]
        digits = sum(len(cell) for cell in cells if is_number(cell))
        if delimiter == SPACES:
            phrases = width == 2 and '"' not in lines[0] and (len(rows[0]) == 1 or not digits)
            if scores or phrases or (not digits and count < len(rows) - 1):
                continue
        elif delimiter == ",":
            only_in_numbers = not any(re.search(r"(?<!\d),|,(?!\d)", line) for line in lines)
            if only_in_numbers and len(rows[0]) == 1:
                continue
        if width > 1 or (delimiter != SPACES and len(rows[0]) > 1 and 3 * count < 2 * len(rows)):
            scores[delimiter] = (count == len(rows), count < len(rows) and digits, count)
    if scores:
        return max(scores, key=scores.__getitem__)
    # One column: any delimiter that leaves its cells whole.
    return next((mark for mark in ",\t" if max(map(len, _split_rows(lines, mark)[0]), default=0) < 2), ";")


def _parse_with_arrow(
    body: memoryview, delimiter: str, quoted: bool, kinds: list[Any], mark: str = "."
) -> pd.DataFrame | None:
    from pyarrow import csv as arrow_csv

    types = {str(place): kind for place, kind in enumerate(kinds)}
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(pa.py_buffer(body)),
            arrow_csv.ReadOptions(column_names=list(types), block_size=2_000_000),
            arrow_csv.ParseOptions(delimiter=delimiter, newlines_in_values=quoted),
            arrow_csv.ConvertOptions(column_types=types, check_utf8=False, null_values=BLANKS, decimal_point=mark),
        )
    except pa.ArrowInvalid:
        return None
    numbers = {kind: pd.ArrowDtype(kind) for kind in (pa.float64(), pa.int64())}
    return table.to_pandas(types_mapper=numbers.get).set_axis(range(len(kinds)), axis=1)


def _has_leading_zeros(body: memoryview, delimiter: str) -> bool:
    """Whether some cell starts with a zero and another digit."""
    codes = np.frombuffer(body, np.uint8)
    for some in chunks(max(len(codes) - 2, 0), 1 << 18):
        before, zero, after = (codes[shift : len(codes) - 2 + shift][some] for shift in range(3))
        starts_cell = (before == ord(delimiter)) | (before <= ord('"'))  # or a line end, a space or a quotation mark
        if (starts_cell & (zero == ord("0")) & (after >= ord("0")) & (after <= ord("9"))).any():
            return True
    return re.match(rb"0\d", body) is not None


def _parse_numbers(body: memoryview, delimiter: str, quoted: bool, top: list[Row]) -> tuple[pd.DataFrame, str] | None:
    """Parse the body with its columns of bare numbers never held as text. Gives the cells and decimal mark, or None."""
    columns = list(zip(*top, strict=False))
    marks = [bare_decimal_mark(pa.chunked_array([cells])) if any(cells) else None for cells in columns]
    is_padded = "" in marks and _has_leading_zeros(body, delimiter)
    for place, (found, cells) in enumerate(zip(marks, columns, strict=True)):
        # Only their text can tell 1.1 from 1.10, 01 from 001, and two ticked answers from 1,2.
        if (could_be_labels(cells) if found else is_padded) or (found == "," and could_be_choices(cells)):
            marks[place] = None
    mark = "," if "," in marks else "."
    kinds = [{mark: pa.float64(), "": pa.int64()}.get(str(found), TEXT) for found in marks]
    if set(kinds) <= {TEXT} or (table := _parse_with_arrow(body, delimiter, quoted, kinds, mark)) is None:
        return None
    # A row without a number may be empty or a footnote.
    unsure = np.ones(len(table), dtype=bool)
    for place, kind in enumerate(kinds):
        if kind != TEXT and unsure.any():
            unsure &= table[place].isna().to_numpy()
    return None if table.empty or unsure.any() else (table, mark)


def _parse_ragged(body: memoryview, delimiter: str, width: int, lines_above: int, job: ReadJob) -> pd.DataFrame:
    """Parse the body with pandas: slower, but it fills short rows, splits on spaces and says where a file is broken."""
    try:
        return pd.read_csv(
            io.BytesIO(body),
            sep=r"\s+" if delimiter == SPACES else delimiter,
            names=range(width),
            dtype="str",
            na_filter=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError as error:
        if long_row := re.search(r"line (\d+), saw (\d+)", str(error)):
            raise _too_many_cells_error(lines_above + int(long_row[1]), int(long_row[2]), width, job) from error
        if open_quote := re.search(r"inside string starting at row (\d+)", str(error)):
            line = lines_above + int(open_quote[1]) + 1
            raise InputError(f"A quotation mark on line {line} of {job.name} is never closed. Remove it.") from error
        raise


def _too_many_cells_error(line: int, cells: int, width: int, job: ReadJob) -> InputError:
    return InputError(
        f"Line {line} of {job.name} has {cells} cells where {width} are expected. "
        "Put quotes around cells that contain the delimiter, or set delimiter or header_row."
    )


def _count_character(content: bytes, character: str, start: int) -> int:
    """How often the character occurs from `start` on. Several times faster than `bytes.count`."""
    codes = np.frombuffer(content, np.uint8)[start:] if ord(character) in content else np.empty(0)
    return sum(int(np.count_nonzero(codes[some] == ord(character))) for some in chunks(len(codes), 1 << 18))


def _top_lines(text: str, job: ReadJob) -> list[str]:
    lines = list(islice(io.StringIO(text[:TOP_CHARACTERS], newline=""), TOP_ROWS + (job.options.header_row or 0)))
    return lines[:-1] if len(lines) > 1 and sum(map(len, lines)) == TOP_CHARACTERS else lines  # the last is cut short


def _unquote_lines(text: str) -> str:
    return _QUOTED_LINE.sub(lambda line: line[1].replace('""', '"'), text)


def _has_quoted_lines(lines: list[str]) -> bool:
    """Whether whole lines are in quotes, as when a spreadsheet took a file for one column and saved it again."""
    lines = [line for line in lines if line.strip()]
    if not (wrapped := [line for line in lines[1:] if _QUOTED_LINE.match(line)]):
        return False
    opened = [_unquote_lines(line) for line in lines]
    delimiter = _guess_delimiter(opened)
    widths = [len(row) for row in _split_rows(opened, delimiter)[0]] or [0]
    width = Counter(widths).most_common(1)[0][0]
    whole = [line for line in wrapped if [*map(len, _split_rows([_unquote_lines(line)], delimiter)[0])] == [width]]
    is_usual = 2 * len(whole) >= len(lines) or (whole == wrapped and all('""' in line for line in whole))
    # One column of names such as "Smith, Ann" has a header without the comma.
    return delimiter != SPACES and width > 1 and is_usual and (widths[0] == width or width > 3)


def _rows_after_last_gaps(text: str, delimiter: str) -> list[int]:
    """How many rows follow each of the last empty lines. None count in a file that is double-spaced."""
    lines = text[-20_000:].rstrip().splitlines()[-FOOTER_ROWS:][::-1]
    filled = np.cumsum([bool(line.strip(f' \t"{delimiter}')) for line in lines]).tolist()
    blocks = [rows for rows, line in zip(filled, lines, strict=True) if not line.strip()]
    return blocks if 3 * len(set(blocks)) < len(lines) else []


def read_delimited(content: bytes, job: ReadJob) -> pd.DataFrame:
    text = decode_text(content, job)
    refuse_documents(text[:TOP_CHARACTERS], job)
    if is_wrapped := _has_quoted_lines(_top_lines(text, job)):
        text = _unquote_lines(text)
        job.notes.append("Took off the quotation marks around whole lines.")
    lines = _top_lines(text, job)
    delimiter = job.options.delimiter or _guess_delimiter(lines)
    job.record_used(delimiter=delimiter)
    rows, starts = _split_rows(lines, delimiter)
    if not job.options.delimiter:
        refuse_prose(lines, rows, job)
    check_shape(0, max(map(len, rows), default=0), job)
    layout = find_layout(rows, job)

    first = layout.first_data_row
    width = max(len(layout.names), *map(len, rows[first:]), 1)
    for row, start in zip(rows[first:], starts[first:], strict=False):
        if layout.names and any(map(str.strip, row[len(layout.names) :])) and not is_comment(row):
            raise _too_many_cells_error(start + 1, len(row), len(layout.names), job)

    is_utf8 = job.used.encoding in ("ascii", "utf-8", "utf-8-sig") and not is_wrapped
    encoded = content.removeprefix(codecs.BOM_UTF8) if is_utf8 else text.encode()
    blocks = _rows_after_last_gaps(text, delimiter)
    del text
    offset = len("".join(lines[: starts[first]]).encode())
    check_shape(max(_count_character(encoded, end, offset) for end in "\n\r"), width, job, spare_rows=TOP_ROWS)
    quotes = _count_character(encoded, '"', offset)
    body = memoryview(encoded)[offset:]
    # Arrow would swallow the rest of the file after an open quote, and keep quotes that follow a space.
    regular = delimiter != SPACES and quotes % 2 == 0 and not (quotes and f'{delimiter} "'.encode() in encoded)
    top_rows = [row for row in rows[first:] if len(row) == width]
    if regular and not job.options.text_columns and (parsed := _parse_numbers(body, delimiter, quotes > 0, top_rows)):
        return read_grid(parsed[0], layout, job, parsed_with=parsed[1], last_blocks=blocks)
    cells = _parse_with_arrow(body, delimiter, quotes > 0, [TEXT] * width) if regular else None
    if cells is None:
        cells = _parse_ragged(body, delimiter, width, starts[first], job)
    return read_grid(cells, layout, job, last_blocks=blocks)
