"""A column with gaps: which values it can take, and whether they belong to rows or to whole groups."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from glmcore.formula.dates import Calendar, calendar_of
from glmcore.formula.values import DECLARED, Factor
from glmcore.imputation.group_effects import GroupTotals
from glmcore.preparation.level_names import evident_order
from glmcore.support.arrays import Floats, Integers, Mask, is_constant_within
from glmcore.support.lazy import cached_property

FEW_VALUES = 12  # up to which a number is filled only with values that it has
FEWEST_COUNTS = 5  # past which whole numbers from zero are counts, whose highest values may all be missing
MOST_LEVELS = 50


@dataclass(frozen=True, eq=False)
class IncompleteColumn:
    """The column is held as `numbers`: its values, or their places among `choices`. They are NaN in the gaps.

    Where the column describes `groups`, it has one number for each of them, and otherwise one for each row.
    """

    name: str
    numbers: Floats
    choices: Floats | None  # numbers, or the codes of levels, in any order that they have
    is_ordered: bool
    levels: tuple[str, ...]
    calendar: Calendar | None
    groups: GroupTotals | None

    @classmethod
    def of(
        cls, name: str, values: Floats | Factor, is_categorical: bool, groupings: Iterable[GroupTotals]
    ) -> "IncompleteColumn":
        """`is_categorical` is whether the formula takes the column's numbers as names."""
        choices, is_ordered = _choices(values, is_categorical)
        if isinstance(values, Factor):
            numbers, levels = np.where(values.codes < 0, np.nan, values.codes), values.levels
        else:
            numbers, levels = np.array(values), ()
        if choices is not None:
            sorter, known = np.argsort(choices), ~np.isnan(numbers)
            numbers[known] = sorter[np.searchsorted(choices, numbers[known], sorter=sorter)]
        groups = next((each for each in sorted(groupings, key=lambda g: g.count) if _describes(numbers, each)), None)
        if groups is not None:
            numbers = np.fmax.reduceat(numbers[groups.order], groups.starts)
        return cls(name, numbers, choices, is_ordered, levels, calendar_of(values), groups)

    @cached_property
    def gaps(self) -> Integers:
        return np.flatnonzero(np.isnan(self.numbers))

    @property
    def observed(self) -> Floats:
        return self.numbers[~np.isnan(self.numbers)]

    def by_row(self, values: Floats) -> Floats:
        """Values that follow `numbers`, repeated for each row of any groups."""
        return values if self.groups is None else values.take(self.groups.codes, axis=-1)

    def in_rows(self, drawn: Floats, rows: Integers) -> Floats:
        """The numbers of these rows, given those that were drawn for the gaps."""
        numbers = self.numbers.copy()
        numbers[self.gaps] = drawn
        return numbers[rows if self.groups is None else self.groups.codes[rows]]

    def variable(self, numbers: Floats) -> Floats | Factor:
        """The numbers as a formula reads them."""
        values = numbers if self.choices is None else self.choices[numbers.astype(np.intp)]
        if self.levels:
            return Factor(values, self.levels)
        return self.calendar(values) if self.calendar else values


def _choices(values: Floats | Factor, is_categorical: bool) -> tuple[Floats | None, bool]:
    """The few values or level codes that the column has, if it has few, and whether its values have an order."""
    if isinstance(values, Factor):
        seen = values.seen_levels()
        order = seen if values.origin == DECLARED else evident_order(seen)
        return np.array([values.levels.index(level) for level in order or seen]), order is not None and len(seen) > 2
    distinct = np.unique(np.asarray(values)[~np.isnan(values)])
    is_count = distinct[0] == 0 and len(distinct) > FEWEST_COUNTS and distinct[-1] < 2 * len(distinct)
    has_few = len(distinct) <= FEW_VALUES and not (is_count and np.all(distinct % 1 == 0))
    return distinct if is_categorical or has_few else None, not is_categorical and len(distinct) > 2


def _describes(numbers: Floats, groups: GroupTotals) -> bool:
    """Whether the values that were seen are the same within each group, as chance would not make them."""
    known: Mask = ~np.isnan(numbers)
    codes, seen = groups.codes[known], numbers[known]
    if not is_constant_within(codes, seen):
        return False
    repeats, chance = len(codes) - len(np.unique(codes)), np.sum((np.unique_counts(seen).counts / len(seen)) ** 2)
    return bool(chance**repeats < 0.05)
