"""The rows of each series in order of time."""

from dataclasses import dataclass

import numpy as np

from glmcore.design.frame import Frame
from glmcore.design.groups import Groups
from glmcore.errors import InputError
from glmcore.formula.correlation import UNSTRUCTURED, CorrelationTerm
from glmcore.formula.syntax import plain_name
from glmcore.formula.values import Factor, as_factor
from glmcore.support.arrays import Floats, Integers
from glmcore.support.lazy import cached_property


@dataclass(frozen=True, eq=False)
class Series:
    """Each row's series and time. Visits that have names, and no numbers, are one unit of time apart."""

    codes: Integers
    times: Floats

    @cached_property
    def order(self) -> Integers:
        return np.lexsort([self.times, self.codes])

    @cached_property
    def pairs(self) -> tuple[Integers, Integers]:
        """The rows that another follows in their series, and the rows that follow them."""
        earlier, later = self.order[:-1], self.order[1:]
        is_pair = self.codes[earlier] == self.codes[later]
        return earlier[is_pair], later[is_pair]

    @cached_property
    def gaps(self) -> Floats:
        """The time between the rows of each pair."""
        return self.times[self.pairs[1]] - self.times[self.pairs[0]]

    @property
    def is_in_order(self) -> bool:
        """Whether the rows stand in order of time, forwards or backwards."""
        return bool(np.all(np.abs(np.diff(self.order)) == 1))

    @property
    def count(self) -> int:
        return len(self.codes) - len(self.gaps)


def read_series(term: CorrelationTerm, frame: Frame, visits: Factor | None) -> Series:
    """The frame's series, with `visits` as their times if the time is no number. No time may occur twice in one."""
    groups, name = Groups.of(term.group, frame) if term.group else None, plain_name(term.time)
    times = np.asarray(frame.numbers(term.time, "time")) if visits is None else visits.codes.astype(float)
    series = Series(groups.codes if groups else np.zeros(len(times), dtype=np.intp), times)
    if not series.gaps.all():
        first, second = (rows[np.argmin(series.gaps)] for rows in series.pairs)
        labels = visits or as_factor(frame.numbers(term.time, "time")[[first]])
        when = f"{name} is {labels.levels[labels.codes[first if visits else 0]]}"
        rows = f"in both row {frame.index[first]} and row {frame.index[second]}"
        if groups is None:
            raise InputError(f"{when} {rows}. A series has each time once, so say which column tells the series apart.")
        whose = f"{groups.name} = {groups.label(groups.codes[first])}"
        raise InputError(f"{when} {rows}, which are both of {whose}. Correct one of them, or leave it out.")
    if not len(series.gaps):
        kind = "covariance" if term.kind == UNSTRUCTURED else "correlation"
        raise InputError(f"No series has two rows, so there is no {kind} over {name} to estimate.")
    return series
