"""Clean text cells of invisible differences, and recognise the words that mean missing."""

import re
import unicodedata
from collections.abc import Sequence

import pandas as pd

from glmcore.errors import InputError
from glmcore.support.memory import claim

SHEET_ERRORS = {"#N/A", "#NV", "#N/D", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!"}
MISSING = {"", "NA", "N/A", "n/a", "NaN", "<NA>", ".", "-", *SHEET_ERRORS}
# Among words, each of these could be a level.
MISSING_AMONG_NUMBERS = MISSING | {"na", "nan", "NAN", "n.a.", "NULL", "null", "?", "..", "...", "--", "---", "–", "—"}
MISSING_AMONG_NUMBERS |= {"*" * length for length in range(1, 9)}

_INVISIBLE = {0: None, 0x1A: None, 0x200B: None, 0xFEFF: None, 0xA0: " ", 0x2009: " ", 0x202F: " "}


def clean_cell(cell: str) -> str:
    """The cell in Unicode's composed form, without invisible characters or space at its ends."""
    return unicodedata.normalize("NFC", cell).translate(_INVISIBLE).strip()


def clean_name(name: object) -> str:
    return re.sub(r"\s*[\r\n\t]\s*", " ", clean_cell(str(name)))


def check_name(name: str) -> None:
    if not name or name != clean_name(name) or len(name) > 200:
        raise InputError("Give the new column a short name on one line, with no space at either end.")


def clean_cells(cells: pd.Series) -> pd.Series:
    unusual = cells.str.contains("[^ -~]")
    claim(4 * cells.nbytes + 60 * len(cells) + 200 * unusual.sum())
    cleaned = cells.str.strip()
    return cleaned.mask(unusual, cells[unusual].map(clean_cell)) if unusual.any() else cleaned


def lookalikes(levels: pd.Series) -> list[str]:
    """The first set of levels that differ only in case, character width or a closing full stop."""
    keys = levels.str.normalize("NFKC").str.casefold().str.rstrip(".")
    repeated = keys[keys.duplicated() & (keys.str.len() > 2)]  # Aa and aa are different genotypes
    return levels[keys.isin(repeated.iloc[:1])].tolist()


def mask_missing_words(cells: pd.Series, extra: Sequence[str]) -> pd.Series:
    signs = {"-"} if cells.eq("+").any() else set()
    return cells.mask(cells.isin([*(MISSING - signs), *extra]))
