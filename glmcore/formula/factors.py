"""The functions of a formula that make levels, or take them apart."""

import itertools
import math
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from glmcore.errors import listing
from glmcore.formula.arguments import (
    LONGEST_VECTOR,
    BadArgumentError,
    Learned,
    as_array,
    as_column,
    as_levels,
    as_numbers,
    as_scalar,
    as_whole,
    is_na,
    known_values,
    level_names,
)
from glmcore.formula.values import CHARACTER, DECLARED, Factor, alphabetical_key, level_name, make_factor
from glmcore.support.arrays import Floats

MOST_COMBINATIONS = 100_000
# These make a level of each value that they are given.
LEVEL_FUNCTIONS = ("factor", "as.factor", "ordered", "as.ordered", "as.character", "relevel", "interaction")


def _declare(factor: Factor) -> Factor:
    """The factor marked as a true R factor, and not a character vector."""
    return replace(factor, origin=DECLARED)


def declared_factor(x: Any) -> Factor:
    return _declare(as_levels(x))


def as_character(value: Any) -> Factor:
    """A value as text, like R's as.character(). A single value gives a single code."""
    if isinstance(value, str | bool | float | np.floating):
        return Factor(np.array(-1), ()) if is_na(value) else Factor(np.array(0), (level_name(value),), CHARACTER)
    factor = as_levels(value)
    return replace(factor.recoded(tuple(sorted(factor.seen_levels(), key=alphabetical_key))), origin=CHARACTER)


def with_shared_levels(first: Any, second: Any) -> tuple[Factor, Factor]:
    """Both values as text, coded by one list of levels so that their codes can be compared."""
    a, b = as_character(first), as_character(second)
    levels = tuple(sorted({*a.levels, *b.levels}, key=alphabetical_key))
    return a.recoded(levels), b.recoded(levels)


def _checked_labels(labels: Any, count: int) -> tuple[str, ...]:
    names = level_names(labels)
    if len(names) != count:
        raise BadArgumentError(f"has {count:,} levels to label, and labels for {len(names):,}")
    return names


def _refuse_unseen(rows: Factor, levels: tuple[str, ...]) -> None:
    if unseen := sorted(set(rows.seen_levels()).difference(levels)):
        raise BadArgumentError(f"never saw {listing(unseen)} in the fit. It knows {listing(levels, 8)}")


def factor(x: Any, levels: Any = None, labels: Any = None, *, ordered: Any = False) -> Learned:
    """Learn the levels of R's factor(). Contrasts are always treatment ones, so `ordered` changes nothing."""
    if levels is None and labels is None:
        return lambda rows: _declare((found := as_levels(rows)).recoded(found.seen_levels()))
    kept = as_levels(x).seen_levels() if levels is None else tuple(dict.fromkeys(level_names(levels)))
    if isinstance(labels, str) and len(kept) > 1:
        labels = tuple(f"{labels}{place + 1}" for place in range(len(kept)))
    names = kept if labels is None else _checked_labels(labels, len(kept))

    def apply(rows: Any) -> Factor:
        found = as_levels(rows)
        if levels is None:
            _refuse_unseen(found, kept)
        return _declare(make_factor(found.recoded(kept).codes, names))

    return apply


def relevel(x: Any, ref: Any) -> Learned:
    """Learn the reference level of R's relevel(), which is put first."""
    levels = as_levels(x).levels
    if isinstance(ref, str | bool):
        if (first := level_name(ref)) not in levels:
            raise BadArgumentError(f"names the level '{first}', but the levels are {listing(levels, 8)}")
    elif not isinstance(x, Factor):
        name = level_name(as_scalar(ref, "ref"))
        raise BadArgumentError(f'needs factor() around its numbers. Then ref = "{name}" is a level, and {name} a place')
    else:
        name = "ref, which is a place among the levels unless it is in quotes"
        first = levels[as_whole(ref, name, 1, len(levels)) - 1]
    return lambda rows: _declare((found := as_levels(rows)).recoded(tuple(dict.fromkeys((first, *found.levels)))))


def as_numeric(x: Any) -> Learned:
    if not isinstance(x, Factor) or (x.is_logical and not x.origin):
        return as_numbers
    if x.origin == CHARACTER:
        return _levels_as_numbers
    if x.origin != DECLARED:
        raise BadArgumentError(
            "is given text, which has no order. Number its levels by putting factor() around it, "
            "or read its digits by putting as.character() around it"
        )
    levels = x.levels

    def level_numbers(rows: Any) -> Floats:
        _refuse_unseen(found := as_levels(rows), levels)
        return np.append(np.arange(len(levels)) + 1.0, np.nan)[found.recoded(levels).codes]

    return level_numbers


def _levels_as_numbers(words: Factor) -> Floats:
    values = pd.to_numeric(np.array(words.levels, dtype=object), errors="coerce").astype(float)
    if np.isnan(values).any():
        raise BadArgumentError(f"is given '{words.levels[np.isnan(values).argmax()]}', which is not a number")
    return np.append(values, np.nan)[words.codes]


def as_integer(x: Any) -> Learned:
    read = as_numeric(x)
    return lambda rows: np.trunc(read(rows))


def interaction(first: Any, *rest: Any, sep: Any = ".", drop: Any = False) -> Factor:
    factors = [as_levels(each) for each in (first, *rest)][::-1]  # the first varies fastest
    if not isinstance(sep, str):
        raise BadArgumentError("needs text in quotes for its sep")
    shape = [len(each.levels) for each in factors]
    if math.prod(shape) > MOST_COMBINATIONS:
        raise BadArgumentError(f"has more than {MOST_COMBINATIONS:,} combinations. Use columns with few values")
    codes = np.zeros_like(factors[0].codes)
    for each, size in zip(factors, shape, strict=True):
        codes = np.where((codes < 0) | (each.codes < 0), -1, codes * size + each.codes)
    found = make_factor(codes, [sep.join(levels[::-1]) for levels in itertools.product(*(f.levels for f in factors))])
    return _declare(found.recoded(found.seen_levels()) if as_scalar(drop, "drop") else found)


def cut_points(x: Any, breaks: Any) -> Floats:
    if isinstance(breaks, tuple):
        if not (np.diff(points := np.sort(as_array(breaks, "breaks"))) > 0).all():
            raise BadArgumentError(f"has a break twice among {listing(map(level_name, points), 8)}. Use fewer")
        return points
    count, values = as_whole(breaks, "breaks", 2, LONGEST_VECTOR), known_values(x)
    low, high = values.min(), values.max()
    if low == high:
        raise BadArgumentError("is given a column that never varies")
    return np.r_[low - (high - low) / 1000, np.linspace(low, high, count + 1)[1:-1], high + (high - low) / 1000]


def _interval_labels(points: Floats, right: bool, include_lowest: bool, least_digits: int) -> list[str]:
    """The labels of R's cut(), such as (0,10], with as few digits as tell the ends apart."""
    for digits in range(least_digits, max(least_digits, 17) + 1):
        ends = [f"{point + 0.0:.{digits}g}".replace("inf", "Inf") for point in points]
        if len(set(ends)) == len(ends):
            break
    ends = [end if end != "Inf" else " Inf" if ends[0] == "-Inf" else end for end in ends]  # as R pads them
    opening, closing = "(]" if right else "[)"
    names = [f"{opening}{low},{high}{closing}" for low, high in itertools.pairwise(ends)]
    if include_lowest and right:
        names[0] = "[" + names[0][1:]
    elif include_lowest:
        names[-1] = names[-1][:-1] + "]"
    return names


def cut(
    x: Any,
    breaks: Any,
    labels: Any = None,
    include_lowest: Any = False,
    right: Any = True,
    dig_lab: Any = 3.0,
    ordered_result: Any = False,
) -> Learned:
    points = cut_points(x, breaks)
    count = len(points) - 1
    closed_right, closed_end = as_scalar(right, "right"), as_scalar(include_lowest, "include.lowest")
    names: Any = _interval_labels(points, bool(closed_right), bool(closed_end), as_whole(dig_lab, "dig.lab", 1, 17))
    if labels is not None and labels is not False:
        names = _checked_labels(labels, count)

    def apply(rows: Any) -> Factor | Floats:
        values = as_column(rows)
        codes = np.searchsorted(points, values, "left" if closed_right else "right") - 1
        if closed_end:
            codes[values == points[0]], codes[values == points[-1]] = 0, count - 1
        codes[codes == count] = -1
        return np.where(codes < 0, np.nan, codes + 1.0) if labels is False else _declare(make_factor(codes, names))

    return apply
