"""The values of an expression (numbers, factors and bases), and how a table's column becomes one of them."""

import re
import unicodedata
from dataclasses import dataclass, replace
from typing import Any, overload

import numpy as np
import pandas as pd

from glmcore.formula.dates import Days, dates_to_days
from glmcore.support.arrays import Floats, Integers, Mask
from glmcore.support.memory import claim

LOGICAL = ("FALSE", "TRUE")
# What R would call a factor, and a character vector. A table's own text could be either, unless it is ordered.
DECLARED, CHARACTER = "declared", "words"
BYTES_PER_LEVEL = 200  # of memory, while levels are named
_LIKE_A_NUMBER = re.compile(r"[-+−$€£¥]*[\d.,' ]*\d([eE][-+]?\d+)? ?[%€]?")


@dataclass(frozen=True)
class Factor:
    """A categorical variable, as in R: row i is `levels[codes[i]]`, and a code of -1 is missing."""

    codes: Integers
    levels: tuple[str, ...]
    origin: str = ""  # DECLARED or CHARACTER, where that is known

    @property
    def is_logical(self) -> bool:
        return self.levels == LOGICAL

    def recoded(self, levels: tuple[str, ...]) -> "Factor":
        """The same rows under another list of levels. A level that the list lacks becomes missing."""
        if levels == self.levels:
            return self
        place = {level: code for code, level in enumerate(levels)}
        return Factor(np.array([*(place.get(level, -1) for level in self.levels), -1])[self.codes], levels)

    def counts(self) -> Integers:
        return np.bincount(self.codes + 1, minlength=len(self.levels) + 1)[1:]

    def seen_levels(self) -> tuple[str, ...]:
        return tuple(level for level, count in zip(self.levels, self.counts().tolist(), strict=True) if count)

    def first_word(self) -> str:
        """The level to blame where numbers are needed: the first that is not one, such as <0.5 among measurements."""
        words = (level for level in self.levels if not _LIKE_A_NUMBER.fullmatch(level))
        return next(words, self.levels[0] if self.levels else "")


@dataclass(frozen=True)
class BasisColumns:
    """Several numeric columns that act as one variable, such as a spline's basis. One row of `values` each."""

    values: Floats
    suffixes: tuple[str, ...]


Variable = Floats | Factor | BasisColumns


def logical_factor(truth: Mask, unknown: Mask | bool = False) -> Factor:
    return Factor(np.where(unknown, -1, truth), LOGICAL)


def level_name(value: Any) -> str:
    """A value as R names it as a level: TRUE for a truth value, and 2 for 2.0."""
    if isinstance(value, bool | np.bool_):
        return LOGICAL[int(value)]
    return f"{value + 0.0:.15g}" if isinstance(value, float | np.floating) else str(value)


def alphabetical_key(level: str) -> tuple[str, str]:
    letters = "".join(c for c in unicodedata.normalize("NFKD", level.casefold()) if not unicodedata.combining(c))
    return letters, level.swapcase()


def make_factor(codes: Any, values: Any) -> Factor:
    claim(BYTES_PER_LEVEL * len(values))
    names = tuple(map(level_name, values))
    factor = Factor(np.asarray(codes, dtype=np.intp), names)
    # Distinct values can share a name, as 1 and "1" do.
    return factor.recoded(tuple(dict.fromkeys(names)))


def as_factor(value: Floats | Factor) -> Factor:
    if isinstance(value, Factor):
        return value
    codes, numbers = pd.factorize(np.asarray(value), sort=True)
    return make_factor(codes, value.calendar.names(numbers) if isinstance(value, Days) else numbers.tolist())


def to_categorical(factor: Factor, ordered: bool = False) -> pd.Categorical:
    return pd.Categorical.from_codes(factor.codes, pd.Index(factor.levels, dtype="str"), ordered)


def from_column(column: pd.Series) -> Floats | Factor:
    array: Any = column.array
    if isinstance(array, pd.Categorical):
        return replace(make_factor(array.codes, array.categories.tolist()), origin=DECLARED if array.ordered else "")
    kind = column.dtype.kind
    if kind in "iuf":
        is_numpy = isinstance(column.dtype, np.dtype)
        return np.asarray(array, dtype=float) if is_numpy else array.to_numpy(float, na_value=np.nan)
    if kind == "b":
        return logical_factor(array.to_numpy(bool, na_value=False), np.asarray(array.isna()))
    if kind in "mM":
        return dates_to_days(column) if kind == "M" else from_column(column / pd.Timedelta(days=1))
    held = pd.api.types.infer_dtype(column) if column.dtype == object else ""
    if held in ("integer", "floating", "mixed-integer-float", "decimal"):
        return from_column(pd.to_numeric(column))
    if held == "date":
        return dates_to_days(pd.to_datetime(column))
    codes, values = pd.factorize(array)
    claim(2 * BYTES_PER_LEVEL * len(values) + 4 * values.nbytes)  # sorting takes as much again
    factor = make_factor(codes, values.tolist())
    return factor.recoded(tuple(sorted(factor.levels, key=alphabetical_key)))


def has_ordered_levels(column: pd.Series) -> bool:
    return bool(getattr(column.dtype, "ordered", False))


def is_missing(value: Floats | Factor) -> Mask:
    return value.codes < 0 if isinstance(value, Factor) else np.isnan(value)


@overload
def take_rows(value: Floats | Factor, rows: Integers | slice) -> Floats | Factor: ...
@overload
def take_rows(value: Variable, rows: Integers | slice) -> Variable: ...
def take_rows(value: Variable, rows: Integers | slice) -> Variable:
    if isinstance(value, Factor):
        return Factor(value.codes[rows], value.levels, value.origin)
    return BasisColumns(value.values[:, rows], value.suffixes) if isinstance(value, BasisColumns) else value[rows]
