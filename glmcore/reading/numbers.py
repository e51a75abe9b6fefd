"""Recognise and parse numbers as people write them, with separators, currency signs and either decimal mark."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

MOSTLY = 0.5
PROBE_CELLS = 1_000
FEW_LEVELS = 5
# Numbers that often stand for a missing value.
MISSING_CODES = (-1, -9, -88, -98, -888, -998, 888, 998, *(s * (10**n - 1) for n in range(2, 9) for s in (1, -1)))
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | {0x3000: 0x20, 0xFFE5: 0xA5, 0x66B: 0x2E}


def _digits_pattern(decimal: str, thousands: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands} '’]\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}}"  # the second is India's
    fraction = r"\.\d*" if decimal == "." else r",\d+"
    return rf"(?:(?:\d+|{grouped})(?:{fraction})?|[{decimal}]\d+)(?:[eE][+-]?\d+)?|(?i:inf|infinity)"


def _signed_pattern(digits: str) -> str:
    return rf"(?:[+−–-]?(?:[$€£¥] ?)?|[$€£¥] ?[−-])(?:{digits})(?: ?[%$€£¥])?"


SYMBOLS = "%$€£¥"
NUMBER_BY_MARK = {".": _signed_pattern(_digits_pattern(".", ",")), ",": _signed_pattern(_digits_pattern(",", "."))}
NUMBER = _signed_pattern(f"{_digits_pattern('.', ',')}|{_digits_pattern(',', '.')}")
_LIMIT = rf"[<>≤≥]=? ?(?:{NUMBER}|LO[DQ])"
_NUMBER = re.compile(NUMBER, re.ASCII)


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def parse_numbers(cells: pd.Series, decimal: str) -> np.ndarray:
    """The cells' values with this decimal mark, NaN where a cell is not a number written that way."""
    valid = cells.where(cells.str.fullmatch(NUMBER_BY_MARK[decimal]))
    thousands = "," if decimal == "." else "."
    bare = valid.str.replace(f"[{thousands} '’{SYMBOLS}]", "", regex=True).str.replace("[−–]", "-", regex=True)
    if (other_script := bare.str.contains("[^ -~]")).any():  # full-width or Arabic digits
        bare = bare.mask(other_script, bare[other_script].str.replace(r"\d", lambda d: str(int(d[0])), regex=True))
    return bare.str.replace(",", ".").astype("float64[pyarrow]").to_numpy("float64", na_value=np.nan)


def normalise_signs(cells: pd.Series) -> pd.Series:
    """Rewrite full-width signs as plain ones, and an accountant's (3.50) as -3.50. Labels (1), (2), (3) stay."""
    if (wide := cells.str.contains("[\uff01-\uffe5\u066b]")).any():
        cells = cells.mask(wide, cells[wide].str.translate(_FULL_WIDTH))
    bracketed = cells.str.fullmatch(r"[$€£¥]? ?\(.*\d.*\) ?[%€]?")
    if not bracketed.any() or cells.str.match(r"[−–-] ?[$€£¥]?\d").any():
        return cells
    are_labels = bracketed.sum() == cells.count() and cells.dropna().str.fullmatch(r"\(\d+\)").all()
    return cells if are_labels else cells.mask(bracketed, "-" + cells[bracketed].str.replace(r"[()]", "", regex=True))


def could_be_choices(cells: Iterable[str]) -> bool:
    """Whether cells such as 1, 3 and 1,2 could all be the ticked answers to one question. 1,0 and 2,2 could not."""
    for cell in cells:
        if (cell := cell.strip()) and is_number(cell):
            ticked = cell.split(",")
            if len(set(ticked)) < len(ticked) or not re.fullmatch(r"(1?\d|20)(,(1?[1-9]|10|20))*", cell):
                return False
    return True


def may_be_numbers(column: pd.Series) -> bool:
    """Whether a sample of a text column has enough numbers to be worth a full scan."""
    probe = column.iloc[:: max(1, len(column) // PROBE_CELLS)].dropna().astype("str")
    return probe.empty or bool(probe.str.strip().str.fullmatch(NUMBER).mean() > MOSTLY / 5)


def stray_words(column: pd.Series) -> pd.Series:
    """The cells that are not numbers, by row label, in a text column that is mostly numbers. Otherwise empty."""
    nothing = column.iloc[:0].astype("str")
    if column.dtype.kind != "O" or not may_be_numbers(column):
        return nothing
    codes, distinct = pd.factorize(column)
    cells = pd.Series(distinct).astype("str").str.strip()
    is_word = ~cells.str.fullmatch(NUMBER).to_numpy(bool)
    # Measurements may be mostly below a limit of detection, but <1, 1, 2 and >2 are levels.
    is_limit = cells.str.fullmatch(_LIMIT).to_numpy(bool) & ((~is_word).sum() > FEW_LEVELS)
    stray, against = (np.append(each, False)[codes] for each in (is_word, is_word & ~is_limit))  # missing is -1
    return column[stray].astype("str") if against.sum() < MOSTLY * (codes >= 0).sum() else nothing
