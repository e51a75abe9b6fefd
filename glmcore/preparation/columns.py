"""What each column of a table is like, as far as controls and suggestions need to know."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from glmcore.errors import InputError, listing
from glmcore.formula.dates import PERIODS, Calendar, calendar_of, usual_period
from glmcore.formula.values import Factor, as_factor, from_column, has_ordered_levels
from glmcore.labels import NO_LABELS, Labels
from glmcore.support.arrays import TOO_LARGE, Floats, thinned

FEW_VALUES = 20
NAMED_AS_IDENTIFIER = re.compile(r"^(?i:id[ _.])|((^|[\W_])(?i:id|no|nr|key)|[a-z](I[Dd]|No|Nr))\.?$")


@dataclass(frozen=True)
class Column:
    """A summary of one column: its type, levels, range and typical value."""

    name: str
    is_text: bool
    levels: tuple[str, ...]  # of text, or of numbers that take few values
    typical: float | str  # the median, or the commonest level
    known: int  # rows that are not missing
    low: float = math.nan
    high: float = math.nan
    spread: float = math.nan
    is_whole: bool = False
    is_ordered: bool = False
    is_row_number: bool = False
    calendar: Calendar | None = None  # of a date, whose figures here are in days from 1970

    @property
    def varies(self) -> bool:
        return len(self.levels) > 1 if self.is_text else self.low < self.high

    @property
    def is_binary(self) -> bool:
        return len(self.levels) == 2

    @property
    def is_scale(self) -> bool:
        """Whether it is numeric with enough values for a slider or a curve."""
        return not self.is_text and self.varies and not self.is_binary

    @property
    def is_count(self) -> bool:
        return self.is_whole and self.low >= 0

    @property
    def is_share(self) -> bool:
        return self.is_scale and self.calendar is None and self.low >= 0 and self.high <= 1

    @property
    def needs_log_scale(self) -> bool:
        """Whether it is positive and so skewed that a linear axis would put half the rows in its first twentieth."""
        is_wide = self.is_scale and self.calendar is None and self.low > 0 and self.high > 50 * self.low
        return is_wide and float(self.typical) - self.low < (self.high - self.low) / 20

    @property
    def is_identifier(self) -> bool:
        """Whether it seems only to label the rows: a row number, or text with a level for most rows."""
        return self.is_row_number or (self.is_text and len(self.levels) > max(FEW_VALUES, self.known // 2))

    @property
    def unit(self) -> float:
        """A round step that is small beside the column's spread: 0.01 for the beetles' dose."""
        if not self.spread > 0:
            return 1.0
        if self.calendar:
            return usual_period(self.high - self.low, self.calendar.has_times)
        return self._power_of_ten(1.25 * self.spread)  # so that standardised columns all get 1

    @property
    def sd_step(self) -> float:
        """Its SD as a step, with no more digits than a label can show."""
        return float(f"{self.spread * math.sqrt(self.known / max(self.known - 1, 1)):.4g}")

    @property
    def slider_step(self) -> float:
        """A round step that gives a slider at least 40 positions, where the values allow."""
        if self.calendar:
            fine = (length for length in (1, PERIODS["hour"]) if 40 * length <= self.high - self.low)
            return next(fine, PERIODS["minute"]) if self.calendar.has_times else 1
        return self._power_of_ten((self.high - self.low) / 40)

    def _power_of_ten(self, most: float) -> float:
        power = math.floor(math.log10(most))
        return 10.0 ** (max(power, 0) if self.is_whole else power)


def describe_column(column: pd.Series) -> Column:
    name, values = str(column.name), from_column(column)
    if isinstance(values, Factor):
        counts = values.counts()
        typical = values.levels[counts.argmax()] if counts.any() else ""
        return Column(
            name, True, values.seen_levels(), typical, int(counts.sum()), is_ordered=has_ordered_levels(column)
        )
    is_clean = len(values) and values.min() > -TOO_LARGE and values.max() < TOO_LARGE
    numbers = values if is_clean else values[np.abs(values) < TOO_LARGE]
    if not len(numbers):
        return Column(name, False, (), math.nan, 0)
    calendar, plain = calendar_of(values), np.asarray(numbers)
    # The first rows are usually enough to show that there are many values.
    distinct = len(np.unique(plain[:500]))
    levels = as_factor(numbers).levels if (2 if calendar else 0) < distinct <= FEW_VALUES else ()
    levels = levels if len(levels) <= FEW_VALUES else ()
    sample = thinned(plain, 50_000)
    median, low, high = float(np.quantile(sample, 0.5, method="lower")), float(plain.min()), float(plain.max())
    if calendar:
        return Column(name, False, levels, median, len(plain), low, high, float(plain.std()), calendar=calendar)
    spread = float(sample.std() or plain.std())
    is_whole = all(np.array_equal(some, np.rint(some)) for some in (plain[:500], plain))
    is_row_number = is_whole and len(plain) > FEW_VALUES and _is_row_number(name, plain)
    return Column(name, False, levels, median, len(plain), low, high, spread, is_whole, is_row_number=is_row_number)


def _is_row_number(name: str, numbers: Floats) -> bool:
    """Whether whole numbers only number the rows. Years run one by one too, so the start or the name must say so."""
    if NAMED_AS_IDENTIFIER.search(name):
        return bool(np.diff(np.sort(numbers)).all())
    return numbers[0] in (0, 1) and bool(np.all(np.diff(numbers) == 1))


def require_columns(table: pd.DataFrame, names: Iterable[str]) -> None:
    if unknown := [name for name in names if name not in table.columns]:
        raise InputError(f"The table has no column called {listing(unknown, last='or')}.")


class Columns(dict[str, Column]):
    """A table's columns by name, each described when it is first asked for."""

    def __init__(self, table: pd.DataFrame, labels: Labels = NO_LABELS) -> None:
        self.table, self.labels = table, labels
        self.names: list[str] = table.columns.tolist()

    def __missing__(self, name: str) -> Column:
        return self.setdefault(name, describe_column(self.table[name]))

    def among(self, names: list[str] | None = None) -> list[Column]:
        """The summaries of every column, or of those of `names` that the table has."""
        return [self[name] for name in (self.names if names is None else names) if name in self.table.columns]
