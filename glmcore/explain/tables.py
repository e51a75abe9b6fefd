"""A table in words, ready for the page or any file, and the styles in which a paper writes its figures."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import pandas as pd

from glmcore.explain.numbers import MISSING, fixed, interval, number, p_value, percent, ratio

INDENT = "\u2003"  # before a level, under the name of its column


class WordedTable(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]
    figures: pd.DataFrame  # behind the rows, with every digit
    note: str


@dataclass(frozen=True)
class TableStyle:
    """A medical journal's style, or that of the American Psychological Association."""

    is_apa: bool

    @classmethod
    def named(cls, name: str) -> "TableStyle":
        return cls(name == "apa")

    def span(self, low: float, high: float, write: Callable[[float], str] = number) -> str:
        """In brackets. A dash would look like a minus beside one."""
        if not (text := interval(low, high, write)):
            return ""
        if self.is_apa:
            return f"[{text.replace(' to ', ', ')}]"
        return f"({text if '−' in text or '?' in text else text.replace(' to ', '–')})"

    def limits(self, low: float, high: float, write: Callable[[float], str] = number) -> str:
        """An interval in a column of its own."""
        return self.span(low, high, write) if self.is_apa else interval(low, high, write)

    def limits_title(self, level: float) -> str:
        return f"{percent(level)} {'CI' if self.is_apa else 'interval'}"

    def estimate(self, value: float, low: float, high: float, is_ratio: bool) -> str:
        """All three figures have the same decimals: two for a ratio, or as many as a narrow interval needs."""
        if not math.isfinite(value):
            return MISSING
        write: Callable[[float], str] = ratio if is_ratio else number
        if 0 < high - low < 1e6 and not (is_ratio and low < 0.01):
            usual = 2 if is_ratio or self.is_apa or high - low < 4 else int(high - low < 40)
            needed = max(1 - math.floor(math.log10(high - low)), usual)
            write = partial(fixed, decimals=needed) if needed < 7 else write
        return f"{write(value)} {self.span(low, high, write)}".strip()

    def with_interval(self, measure: str, level: float) -> str:
        return f"{measure} [{percent(level)} CI]" if self.is_apa else f"{measure} ({percent(level)} CI)"

    def p(self, value: float) -> str:
        if not self.is_apa or math.isnan(value):
            return p_value(value)
        return "< .001" if value < 0.001 else "> .999" if value > 0.999 else self.share(value, 3)

    def share(self, value: float, decimals: int = 2) -> str:
        """A figure that cannot exceed 1, which APA writes without its zero."""
        return MISSING if math.isnan(value) else fixed(value, decimals).removeprefix("0" * self.is_apa)


STYLES = {"medical": "Medical journal", "apa": "APA"}
