"""Reshape a table from wide to long: from a column for each visit to a row for each visit."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np
import pandas as pd

from glmcore.errors import InputError, listing
from glmcore.formula.values import Factor, alphabetical_key, as_factor, from_column, has_ordered_levels, to_categorical
from glmcore.limits import Limits
from glmcore.preparation.columns import require_columns
from glmcore.preparation.level_names import natural_order
from glmcore.preparation.row_labels import labels_by_occasion
from glmcore.reading.text_cells import check_name
from glmcore.support.memory import claim

BYTES_PER_LABEL = 150  # of memory, while the rows are named
# In stored steps, an occasion with a hyphen is a level. So a negative one has a true minus sign.
_NUMBER = re.compile(r"−?\d+(\.\d+)?")
# conc_1.5 and t0.5 end in fractions, but cd4.12 is likelier to be cd4 on occasion 12.
_CLEAR_FRACTION = re.compile(r"((^|[ _.-])\d+|(?<!\d)0)[.,]\d")
_POINT = "·"  # stands for a decimal mark while a name is split
_NAMED_AS_OCCASION = re.compile(r"(?i)t|v|time|day|week|month|year|visit|wave|trial")
_NAMED_AS_KEY = re.compile(r"(?i)(^|[\W_])(id|name|subject|patient|participant)$|^id[\W_]")
# A name as its measure and its occasion: bp_1, t1_bp, bp_before, before_bp.
_SPLITS = (
    r"(?P<measure>.+?)[ _.·-]*(?P<occasion>−?\d+(·\d+)?)",
    r"(?P<occasion>[^ _.-]*\d)[ _.-](?P<measure>.+)",
    r"(?P<measure>.+)[ _.-](?P<occasion>[^ _.-]+)",
    r"(?P<occasion>[^ _.-]+)[ _.-](?P<measure>.+)",
)


@dataclass(frozen=True)
class Lengthen:
    """The step from wide to long, with a row for each occasion. As in R's reshape(), row 3 on occasion 2 is 3.2."""

    measures: tuple[tuple[str, tuple[str, ...]], ...]  # a new column, and the old ones that fill it, by occasion
    name: str  # of the column of occasions
    occasions: tuple[str, ...]  # numbers if all of them are, and otherwise levels in this order
    subject: str | None = None  # a new column that tells which rows were one

    @property
    def sources(self) -> list[str]:
        return [column for _, columns in self.measures for column in columns]

    @property
    def new_columns(self) -> list[str]:
        return [*filter(None, [self.subject]), self.name, *(measure for measure, _ in self.measures)]

    @property
    def numbers(self) -> list[float] | None:
        """The occasions as numbers. None if some are not numbers, or if two would merge, as 1.1 and 1.10 would."""
        numbers = [float(each.replace("−", "-")) for each in self.occasions if _NUMBER.fullmatch(each)]
        return numbers if len({*numbers}) == len(self.occasions) else None

    def apply(self, table: pd.DataFrame) -> pd.DataFrame:
        self._check(table)
        claim(BYTES_PER_LABEL * len(table) * (count := len(self.occasions)))
        rows, places = np.repeat(np.arange(len(table)), count), np.tile(np.arange(count), len(table))
        wide = table.reset_index(drop=True)  # or its labels would be copied for each occasion
        long = wide.drop(columns=self.sources).take(rows)
        if self.subject:
            long.insert(0, self.subject, to_categorical(Factor(rows, tuple(table.index.astype(str)))))
        numbers = self.numbers
        long[self.name] = np.array(numbers)[places] if numbers else to_categorical(Factor(places, self.occasions))
        for measure, columns in self.measures:
            long[measure] = _stack_columns(wide, columns).array.take(places * len(table) + rows)
        return long.set_axis(labels_by_occasion(table.index, self.occasions))

    def _check(self, table: pd.DataFrame) -> None:
        require_columns(table, self.sources)
        if repeated := [each for each, count in Counter(self.occasions).items() if count > 1]:
            raise InputError(f"Two occasions are called {repeated[0]}. Give different names, one for each occasion.")
        counts = {len(columns) for _, columns in self.measures} | {len(self.occasions)}
        if len(counts) > 1 or len(self.sources) != len({*self.sources}) or min(len(self.sources), *counts) < 2:
            raise InputError("Choose two or more columns: one for each occasion, and as many for every measure.")
        for place, name in enumerate(self.new_columns):
            check_name(name)
            if name in self.new_columns[:place] or (name in table.columns and name not in self.sources):
                raise InputError(f"The table would have two columns called {name}. Choose another name.")

    def check_size(self, table: pd.DataFrame, limits: Limits) -> None:
        rows = len(table) * len(self.occasions)
        if rows > limits.rows or rows * (table.shape[1] - len(self.sources) + len(self.new_columns)) > limits.cells:
            raise InputError(
                f"The long table would have {rows:,} rows, and the limits are {limits.rows:,} rows and "
                f"{limits.cells:,} cells. Drop some columns or filter the rows first.{limits.advice}"
            )

    def sentence(self) -> str:
        stacks = (f"{listing(columns, 3)} as {measure}" for measure, columns in self.measures)
        return f"Stack {'; '.join(stacks)}, with a row for each {self.name}"


def _stack_columns(table: pd.DataFrame, columns: tuple[str, ...]) -> pd.Series:
    """The columns one after another, as one column. A column without a value goes with any kind."""
    parts = [table[name] for name in columns]
    filled = [part for part in parts if part.count()] or parts
    kinds = {{"i": "f", "u": "f"}.get(part.dtype.kind, part.dtype.kind): part.name for part in filled}
    if len(kinds) > 1 or len({getattr(part.dtype, "tz", None) for part in filled}) > 1:
        differing = listing(list(kinds.values())[:2] if len(kinds) > 1 else columns)
        raise InputError(f"{differing} hold different kinds of value. Give them one kind before stacking them.")
    if "O" not in kinds:
        gaps = filled[0].iloc[:0].astype("boolean" if "b" in kinds else filled[0].dtype).reindex(table.index)
        return pd.concat([part if part.count() else gaps for part in parts], ignore_index=True)
    factors = [as_factor(from_column(part)) for part in parts]
    levels = tuple(dict.fromkeys(level for factor in factors for level in factor.levels))
    is_ordered = all(map(has_ordered_levels, filled))
    if any(factor.levels not in (levels, ()) for factor in factors):
        order = natural_order(levels) if is_ordered else None
        levels, is_ordered = order or tuple(sorted(levels, key=alphabetical_key)), bool(order)
    codes = np.concatenate([factor.recoded(levels).codes for factor in factors])
    return pd.Series(to_categorical(Factor(codes, levels), is_ordered))


def lengthening(table: pd.DataFrame, columns: Sequence[str]) -> Lengthen:
    """The Lengthen step that stacks these columns, with measures and occasions read from their names."""
    measures, occasions = _measures_and_occasions(columns)
    rest = [name for name in table.columns if name not in columns]

    def unused(name: str) -> str:
        return unused(f"{name}_") if name in rest else name

    name = "occasion"
    if len(measures) == 1 and _NAMED_AS_OCCASION.fullmatch(measures[0][0]):
        name, measures = measures[0][0], [("value", measures[0][1])]
    has_key = any(_NAMED_AS_KEY.search(other) and table[other].is_unique for other in rest)
    named = tuple((unused(measure), sources) for measure, sources in measures)
    return Lengthen(named, unused(name), occasions, None if has_key else unused("subject"))


def occasion_name(text: str) -> str:
    """An occasion as a step holds it: a number is given a decimal point and a true minus sign."""
    number = text.replace(",", ".").replace("-", "−")
    return number if _NUMBER.fullmatch(number) and not re.fullmatch(r"[1-9]\d*,\d{3}", text) else text


def _have_fractions(columns: Sequence[str]) -> bool:
    """Whether the names hold fractions. In t1.25 and t1.5 only the order shows it, as 25 does not come before 5."""
    endings = [found.groups() for name in columns if (found := re.fullmatch(r"(.*\d)\.(\d{1,9})", name))]
    pairs = ((a, b) for (stem, a), (other, b) in pairwise(endings) if stem == other)
    return any(map(_CLEAR_FRACTION.search, columns)) or any(a < b and int(a) > int(b) for a, b in pairs)


def _measures_and_occasions(columns: Sequence[str]) -> tuple[list[tuple[str, tuple[str, ...]]], tuple[str, ...]]:
    signed = [re.sub(r"(?<![^ _])-(?=\d)", "−", name) for name in columns]
    with_points = [re.sub(r"(?<=\d)(\.|,(?!\d{3})|(?<=(?<!\d)0),)(?=\d)", _POINT, name) for name in signed]
    readings = [with_points] if _have_fractions(columns) else [signed, with_points]
    for split, names in product(_SPLITS, readings):
        found: dict[str, dict[str, str]] = {}
        for name, column in zip(names, columns, strict=True):
            if parts := re.fullmatch(split, name):
                measure, occasion = (part.replace(_POINT, ".") for part in parts.group("measure", "occasion"))
                found.setdefault(measure, {})[occasion] = column
        occasions = tuple(next(iter(found.values()), ()))
        is_whole = len(found) * len(occasions) == len(columns) and all({*of} == {*occasions} for of in found.values())
        if is_whole and len(occasions) > 1 and not any(re.fullmatch(r"−?\d*", measure) for measure in found):
            return [(measure, tuple(of[each] for each in occasions)) for measure, of in found.items()], occasions
    return [("value", tuple(columns))], tuple(map(occasion_name, columns))
