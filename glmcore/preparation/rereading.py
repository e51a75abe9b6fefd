"""Read a file as an earlier one was read, so far as that gives a table like the earlier one."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import pandas as pd

from glmcore.errors import InputError
from glmcore.preparation.recipe import Recipe
from glmcore.preparation.steps import Convert, ToDate
from glmcore.reading import GUESS, Reading, ReadOptions

# A file cannot show which sheet is meant, or what its cells mean, so there the earlier choice is preferred to a guess.
# It does show its layout, which is taken from the earlier one only where that does better.
_MEANINGS = ("sheet", "missing", "text_columns", "decimal", "dates")
_LAYOUT = ("delimiter", "header_row", "units_row", "encoding")


def read_like(
    read: Callable[[ReadOptions], Reading], earlier: Recipe, least_share: float, keeps_labels: bool = False
) -> tuple[Reading, ReadOptions]:
    """The reading most like the earlier table, and its options. A file without `least_share` of its columns is guessed.

    With `keeps_labels`, a column that was text stays text though it now holds only numbers, as new rows' may.
    """
    old = earlier.origin.options if earlier.origin else GUESS
    if keeps_labels:
        old = replace(old, text_columns=tuple(dict.fromkeys([*old.text_columns, *_label_columns(earlier)])))
    try:
        guessed: Reading | None = read(GUESS)
    except InputError:
        guessed = None
    best, least = None, 0.0
    for options in _candidates(old, guessed):
        with suppress(InputError):
            reading = guessed if guessed and _is_same(options, guessed) else read(options)
            shared = earlier.original.columns.intersection(reading.table.columns)
            likeness = _likeness(earlier.original[shared], reading)
            if len(shared) >= least_share * earlier.original.shape[1] and likeness > least:
                best, least = (reading, GUESS if reading is guessed else options), likeness
        if least == earlier.original.shape[1]:
            break
    return best or (guessed or read(GUESS), GUESS)


def _candidates(old: ReadOptions, guessed: Reading | None) -> Iterator[ReadOptions]:
    """The earlier options and parts of them, in order of preference."""
    if guessed and str(guessed.used.encoding).startswith("utf"):  # no other encoding passes for these by chance
        old = replace(old, encoding=None)
    if guessed and old.sheet not in guessed.sheets:
        old = replace(old, sheet=None)
    parts = (_MEANINGS, _MEANINGS + _LAYOUT, _MEANINGS[:4], (*_MEANINGS[:3], "dates"), _MEANINGS[:3], ())
    chosen: Iterator[dict[str, Any]] = ({name: getattr(old, name) for name in names} for names in parts)
    yield from dict.fromkeys(ReadOptions(**each) for each in chosen)


def _is_same(options: ReadOptions, guessed: Reading) -> bool:
    """Whether these options would only repeat the guesses, which saves reading the file again."""
    table = guessed.table
    numbers = tuple(name for name in options.text_columns if name in table and table[name].dtype.kind != "O")
    given = {
        name: value for name, value in vars(replace(options, text_columns=numbers)).items() if value not in (None, ())
    }
    return (options == GUESS or not guessed.questions) and replace(guessed.used, **given) == guessed.used


def _likeness(old: pd.DataFrame, reading: Reading) -> float:
    """How many of the old columns the reading has with the same kind of value. One of another kind counts a half."""
    alike = sum(_kind(old[name]) == _kind(reading.table[name]) for name in old)
    return (alike + old.shape[1]) / 2 - 0.25 * bool(reading.questions)


def _kind(column: pd.Series) -> str:
    return "f" if column.dtype.kind in "iuf" else column.dtype.kind


def _label_columns(recipe: Recipe) -> list[str]:
    """The columns that were read as text, and that no step turns into numbers or dates."""
    numeric = ("continuous", "count")
    converted = {
        s.column for s in recipe.steps if isinstance(s, ToDate) or (isinstance(s, Convert) and s.kind in numeric)
    }
    return [name for name, dtype in recipe.original.dtypes.items() if dtype.kind == "O" and name not in converted]
