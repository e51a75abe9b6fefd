"""Check and convert the arguments of a formula's functions: a column, one value, or a tuple such as c(1, 2)."""

from collections.abc import Callable
from typing import Any

import numpy as np

from glmcore.formula.dates import Calendar, Days
from glmcore.formula.values import BasisColumns, Factor, as_factor, level_name
from glmcore.support.arrays import Floats

LONGEST_VECTOR = 10_000
# What a function has learned from the data that a model is fitted to, ready to apply to any rows.
Learned = Callable[..., Any]


class BadArgumentError(Exception):
    """A function in a formula was given an argument that it cannot use. The evaluator adds which call it was."""


def is_text(value: Any) -> bool:
    return isinstance(value, str) or (isinstance(value, Factor) and not value.is_logical)


def is_column(value: Any) -> bool:
    return bool(np.ndim(value.codes)) if isinstance(value, Factor) else isinstance(value, np.ndarray) and value.ndim > 0


def is_na(value: Any) -> bool:
    """Whether this is the single value NA."""
    return isinstance(value, float) and np.isnan(value)


def as_numbers(value: Any) -> Floats:
    if isinstance(value, Factor):
        if not value.is_logical:
            raise BadArgumentError(f"needs numbers, but is given text such as '{value.first_word()}'")
        return np.where(value.codes < 0, np.nan, value.codes)
    if isinstance(value, str | tuple | BasisColumns):
        raise BadArgumentError("needs one column of numbers")
    return np.asarray(value, dtype=float)


def as_column(value: Any) -> Floats:
    if (values := as_numbers(value)).ndim == 0:
        raise BadArgumentError("needs a column, not a single number")
    return values


def as_levels(value: Any) -> Factor:
    return as_factor(value if isinstance(value, Factor | Days) and is_column(value) else as_column(value))


def text_to_days(value: Any, calendar: Calendar) -> Any:
    """Text as the number of days that it stands for, and anything else as it is."""
    if isinstance(value, Factor) and is_text(value):
        return np.array([*(text_to_days(level, calendar) for level in value.levels), np.nan])[value.codes]
    if isinstance(value, str) and np.isnan(value := calendar.days(text := value)):
        raise BadArgumentError(f"needs a date with its year first, such as \"2024-03-05\", and is given '{text[:40]}'")
    return tuple(text_to_days(each, calendar) for each in value) if isinstance(value, tuple) else value


def known_values(value: Any) -> Floats:
    """A column's values without the missing ones, for a basis or a summary to learn from. Infinities are refused."""
    values = as_column(value)
    if np.isinf(values).any():
        raise BadArgumentError("is given an infinite value")
    if not len(present := values[~np.isnan(values)]):
        raise BadArgumentError("is given only missing values")
    return present


def as_scalar(value: Any, name: str) -> float:
    if isinstance(value, str | tuple) or (number := as_numbers(value)).ndim or np.isnan(number):
        raise BadArgumentError(f"needs a single number for its {name}")
    return float(number)


def as_whole(value: Any, name: str, least: int, most: int) -> int:
    if not least <= (number := as_scalar(value, name)) <= most or number % 1:
        raise BadArgumentError(f"needs a whole number from {least} to {most:,} for its {name}")
    return int(number)


def as_tuple(value: Any) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else (value,)


def as_array(value: Any, name: str) -> Floats:
    return np.array([as_scalar(each, name) for each in as_tuple(value)])


def from_array(values: Floats) -> Any:
    return tuple(values.tolist()) if len(values) > 1 else float(values[0])


def level_names(value: Any) -> tuple[str, ...]:
    """The names of the levels that a value or a c(...) lists, without NA, which is no level."""
    given = (each for each in as_tuple(value) if not is_na(each))
    return tuple(level_name(each if isinstance(each, str | bool) else as_scalar(each, "levels")) for each in given)
