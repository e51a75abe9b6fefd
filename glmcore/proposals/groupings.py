"""The columns that may say which rows belong together, and the signs of a design that each shows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from glmcore.preparation.level_names import numbered_order
from glmcore.proposals import names
from glmcore.proposals.layout import TableLayout
from glmcore.support.arrays import Floats, Integers, distinct, is_constant_within
from glmcore.support.lazy import cached_property

FEWEST_BLOCKS = 3  # where there is a sign of a design; two levels are a predictor like any other
FEWEST_GROUPS = 5  # without such a sign, and for a variance between them to be worth estimating
MANY_GROUPS = 10  # too many to be the categories of a predictor
MOST_REUSED = 40  # labels that start again in each group
MOST_UNLABELLED = 0.05  # of the rows, which a model of the groups would lose
MOST_ALONE = 0.8  # of the rows, in groups of their own
MOSTLY = 0.8  # of the groups, that must follow a design for it to show; real studies lose a few rows


@dataclass(frozen=True, eq=False)
class CandidateGrouping:
    """The groups that one column forms, or two together. A row without a value is a group of its own."""

    layout: TableLayout
    columns: tuple[str, ...]
    codes: Integers  # numbers keep their order
    sizes: Integers
    unlabelled: int = 0

    @classmethod
    def of(cls, layout: TableLayout, columns: Sequence[str], even_decimals: bool = True) -> "CandidateGrouping | None":
        """The groups of these columns, or None if one holds measurements."""
        keys, missing = np.zeros(layout.n, dtype=np.intp), np.zeros(layout.n, dtype=bool)
        for place, name in enumerate(columns):
            if (codes := layout.codes(name, even_decimals)) is None:
                return None
            missing |= codes < 0
            keys = np.maximum(codes, 0) + (keys * (codes.max() + 2) if place else 0)
            keys = distinct(keys, int(keys.max()) + 1)[1]
        if unlabelled := int(np.count_nonzero(missing)):
            keys = np.where(missing, keys.max() + np.cumsum(missing), keys)
            keys = distinct(keys, int(keys.max()) + 1)[1]
        return cls(layout, tuple(columns), keys, np.bincount(keys), unlabelled)

    @property
    def name(self) -> str:
        return ":".join(self.columns)

    @property
    def count(self) -> int:
        return len(self.sizes)

    @property
    def labelled(self) -> int:
        """The number of groups that have a label."""
        return self.count - self.unlabelled

    @property
    def repeats(self) -> bool:
        is_whole = self.unlabelled <= MOST_UNLABELLED * self.layout.n
        return is_whole and bool(np.count_nonzero(self.sizes == 1) <= MOST_ALONE * self.layout.n)

    def is_constant(self, values: Floats) -> bool:
        return is_constant_within(self.codes, values)

    def is_same(self, codes: Integers) -> bool:
        """Whether these codes put the rows into the same groups."""
        return self.is_constant(codes) and is_constant_within(codes, self.codes)

    @cached_property
    def is_named(self) -> bool:
        """Whether it is named as a unit, and is no count of such units, as rooms is."""
        name = self.columns[-1]
        is_amount = self.layout.is_number(name) and names.AMOUNT(name) and not self.is_balanced
        return (names.GROUP(name) or names.SUBJECT(name)) and not is_amount

    @cached_property
    def could_be_reused(self) -> bool:
        """Whether its labels could start again in each of some other groups: a few that are named or numbered."""
        if self.labelled > MOST_REUSED or names.TIME(self.name):
            return False
        if self.is_named:
            return True
        column = self.layout.column(self.name).dropna()
        if self.layout.is_number(self.name):
            return bool(self.is_balanced and column.min() == 1 and column.max() == self.labelled)
        return self.is_balanced and numbered_order(tuple(map(str, column.unique()))) is not None

    @cached_property
    def is_balanced(self) -> bool:
        """Whether most groups have one size, which takes a design."""
        usual = np.median(self.sizes)
        slack = min(usual / 20, np.sqrt(usual) / 2)  # large groups come close to one size by chance
        return bool(usual >= 2 and np.mean(np.abs(self.sizes - usual) <= slack) >= 0.7)

    @property
    def stands_together(self) -> bool:
        """Whether each group's rows follow each other in the table."""
        return np.count_nonzero(np.diff(self.codes)) + 1 == self.count

    @cached_property
    def held(self) -> list[str]:
        """The predictors that were given to whole groups, as a patient's treatment is."""
        return [name for name in self.layout.predictors if name not in self.columns and self.holds(name)]

    def holds(self, name: str) -> bool:
        """Whether a column is constant within the groups, and several groups share a value."""
        if not self.is_constant(values := self.layout.values(name)):
            return False
        by_group = np.empty(self.count, dtype=values.dtype)
        by_group[self.codes] = values
        steps, levels = np.diff(by_group), len(np.unique(by_group))
        turns = np.count_nonzero(np.diff(np.sign(steps[steps != 0])))
        # Bands of age are constant within each age too, but follow it in order.
        is_band = self._is_bare_number and turns <= (2 if self.layout.is_number(name) else levels)
        return levels > 1 and (levels < self.count or self.layout.is_number(name)) and not is_band

    @cached_property
    def _is_bare_number(self) -> bool:
        """Whether it holds numbers that could as well be amounts."""
        is_number = len(self.columns) == 1 and self.layout.is_number(self.name)
        return is_number and not (self.is_named or self.is_balanced or self._counts_off)

    @property
    def _counts_off(self) -> bool:
        """Whether the numbers were given out in turn, from 1, 101 or the like. A count's are ever rarer instead."""
        sizes, column = self.sizes[: self.labelled], self.layout.column(self.name)
        low, high, roots = float(column.min()), float(column.max()), np.sqrt(sizes) - np.sqrt(sizes).mean()
        is_smooth = roots[1:] @ roots[:-1] > roots @ roots / 2
        return len(sizes) >= MANY_GROUPS and low % 100 == 1 and len(sizes) > (high - low) / 3 and not is_smooth

    @cached_property
    def is_designed(self) -> bool:
        """Whether the layout itself speaks for groups, whatever the response does."""
        if self.labelled < MANY_GROUPS and names.TIME(self.name) and not self.held:
            return False  # a few months are as likely a predictor
        is_many = self.labelled >= MANY_GROUPS and not self._is_bare_number
        return bool(is_many or self.is_balanced or self.held or (self.is_named and not self._is_bare_number))

    @cached_property
    def is_label(self) -> bool:
        """Whether it could name groups, and is no amount and no other form of the response."""
        if not (self.is_designed or (self.labelled >= FEWEST_GROUPS and not self._is_bare_number)):
            return False
        return (self.labelled >= MANY_GROUPS and bool(self.held)) or not self._restates_the_response

    @property
    def _restates_the_response(self) -> bool:
        """Whether the groups are stretches of the response that do not overlap."""
        if self.layout.response is None:
            return False
        y, (lows, highs) = self.layout.values(self.layout.response), np.full((2, self.count), [[np.inf], [-np.inf]])
        np.minimum.at(lows, self.codes, y)
        np.maximum.at(highs, self.codes, y)
        order = np.lexsort([highs, lows])
        gaps, widths = lows[order[1:]] - highs[order[:-1]], (highs - lows)[order]
        # A few small groups that differ greatly do not overlap either, but leave wide gaps.
        return bool(gaps.min() >= 0 and (np.median(widths) == 0 or np.median(gaps) < np.median(widths) / 2))

    def are_matched_sets(self, is_case: Floats) -> bool:
        """Whether nearly every group has the same number of cases, which is one unless the sets are all alike."""
        cases = np.bincount(self.codes, is_case)
        fewer = min(cases, self.sizes - cases, key=np.sum)
        has_one = np.mean((fewer == 1) & (self.sizes > 1))
        return self.labelled >= MANY_GROUPS and has_one >= (1 + MOSTLY) / 2


def repeating_columns(
    layout: TableLayout, cases: float = 0, fewest: int = FEWEST_BLOCKS
) -> Iterator[CandidateGrouping]:
    """Each column of text, dates or whole numbers whose values repeat, as all do where rows stand for more `cases`."""
    for name in layout.unused:
        found = CandidateGrouping.of(layout, [name], even_decimals=names.GROUP(name) and not names.AMOUNT(name))
        if found and found.labelled >= fewest and (found.repeats or cases > layout.n):
            yield found


def subdivision(outer: Sequence[CandidateGrouping], inner: CandidateGrouping) -> CandidateGrouping | None:
    """The smaller groups that they form together, if any: labels used again in each centre, or split plots."""
    layout, columns = inner.layout, [name for each in (*outer, inner) for name in each.columns]
    cells = CandidateGrouping.of(layout, list(dict.fromkeys(columns)))
    is_finer = cells and max(each.count for each in (*outer, inner)) < cells.count <= layout.n / 2
    return cells if cells and is_finer and cells.repeats else None


def whole_plots(factors: Sequence[CandidateGrouping], blocks: CandidateGrouping) -> CandidateGrouping | None:
    """The parts of each block that one of several factors could have been given to, as the order of the rows shows."""
    found = (subdivision([factor], blocks) for factor in factors if len(factors) > 1 and blocks.is_balanced)
    return next((cells for cells in found if cells and cells.is_balanced and cells.stands_together), None)


def widest_first(first: CandidateGrouping, second: CandidateGrouping) -> tuple[CandidateGrouping, CandidateGrouping]:
    """Two crossed columns, of which the second's labels could be used again. If both could, their order tells."""
    is_reversed = first.could_be_reused and first.layout.place(second.name) < first.layout.place(first.name)
    return (second, first) if is_reversed else (first, second)


def likely_groups(layout: TableLayout) -> list[str]:
    """The columns that could name groups, likeliest first, from the layout alone."""
    found = [each for each in repeating_columns(layout) if each.labelled >= FEWEST_GROUPS and each.is_label]
    found = [each for each in found if each.count <= layout.n / 1.5 and (each.is_named or not names.TIME(each.name))]
    return [each.name for each in sorted(found, key=lambda each: (not each.is_named, -each.count))]
