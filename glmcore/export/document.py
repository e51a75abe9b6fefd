"""A document's content, apart from its format. All of its strings are plain text."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real

import pandas as pd

from glmcore.charts.base import Chart
from glmcore.explain.numbers import number, p_value
from glmcore.export.pictures import Picture

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 1


@dataclass(frozen=True)
class Paragraph:
    text: str
    lead: str = ""  # in bold, before the text
    style: str = "body"  # or "note", or "code"


@dataclass(frozen=True)
class Bullets:
    items: list[str]


@dataclass(frozen=True)
class Grid:
    """A table of text, ready to be set in any format."""

    caption: str
    header: list[str]
    rows: list[list[str]]
    right_aligned: list[bool]  # for each column, whether it is set to the right
    key_columns: int = 1  # how many leading columns name a row

    @classmethod
    def of(cls, table: pd.DataFrame, caption: str) -> "Grid":
        """The table as text, rounded for reading. A number that does not exist is blank."""
        keys, table = table.index.nlevels + ("category" in table), index_as_columns(table)
        names = [str(name) for name in table.columns]
        columns = [_format_column(table.iloc[:, j], name) for j, name in enumerate(names)]
        right_aligned = [dtype.kind in "iuf" for dtype in table.dtypes]
        rows = list(map(list, zip(*columns, strict=True)))
        return cls(caption, [_TITLES.get(name, name) for name in names], rows, right_aligned, keys)

    def column_widths(self) -> list[int]:
        """Each column's width in characters, given that a title may break between its words."""
        longest = [max(map(len, cells)) for cells in zip(*self.rows, strict=True)] or [0] * len(self.header)
        return [max(cell, *map(len, title.split()), 2) for cell, title in zip(longest, self.header, strict=True)]

    def split_to_fit(self, widest: int, widest_cell: int) -> list["Grid"]:
        """Split into tables that each fit `widest` characters, and each repeat the columns that name the rows."""
        widths = [min(width, widest_cell) + 2 for width in self.column_widths()]
        keys = next(count for count in range(self.key_columns, -1, -1) if sum(widths[:count]) <= widest / 2)
        groups = [list(range(min(keys, len(widths))))]
        for j in range(keys, len(widths)):
            if sum(widths[k] for k in groups[-1]) + widths[j] > widest:
                groups.append(list(range(keys)))
            groups[-1].append(j)
        pieces = []
        for i, group in enumerate(groups):
            header, *rows = ([cells[j] for j in group] for cells in (self.header, *self.rows))
            caption = self.caption + " (continued)" * bool(i)
            pieces.append(Grid(caption, header, rows, [self.right_aligned[j] for j in group]))
        return pieces


@dataclass(frozen=True)
class Figure:
    """One chart across the page, or several in two columns."""

    charts: Sequence[Chart | Picture]
    caption: str
    height: int = 280  # of a single chart

    @property
    def size(self) -> tuple[int, int]:
        return (620, self.height) if len(self.charts) == 1 else (305, 220)


Block = Heading | Paragraph | Bullets | Grid | Figure


@dataclass(frozen=True)
class Document:
    title: str
    subtitle: str
    blocks: list[Block]


def printable(text: object) -> str:
    """The text on one line, without the characters that XML forbids."""
    return _UNPRINTABLE.sub(" ", str(text))


def index_as_columns(table: pd.DataFrame) -> pd.DataFrame:
    """The table with its index as leading columns, unless that only counts the rows from 0."""
    if table.index.name is None and table.index.equals(pd.RangeIndex(len(table))):
        return table
    return table.reset_index(names=[name or "row" for name in table.index.names], allow_duplicates=True)


# Only the package's own column names are retitled. A user's stay as they are.
_TITLES = {
    "std_error": "Std. error",
    "p_value": "p",
    "conf_low": "Lower",
    "conf_high": "Upper",
    "ratio_low": "Ratio, lower",
    "ratio_high": "Ratio, upper",
    "cooks_distance": "Cook's distance",
    "aic": "AIC",
    "bic": "BIC",
} | {
    name: name.replace("_", " ").capitalize()
    for name in (
        *("term", "estimate", "statistic", "ratio", "ratio_for", "check", "status", "message", "remedy", "figure"),
        *("value", "row", "fitted", "leverage", "category", "test", "contrast", "model"),
        *("column", "level", "per", "measure", "apparent", "first", "second", "note", "formula", "family", "link"),
        *(f"{kind}_residual" for kind in ("response", "pearson", "deviance", "standardized", "quantile")),
    )
}


def _format_column(column: pd.Series, name: str) -> list[str]:
    def cell(value: object) -> str:
        if pd.isna(value) is True:
            return ""
        if isinstance(value, bool | Integral) or not isinstance(value, Real):
            return str(value)
        size = float(value)
        if name == "p_value":
            return p_value(size)
        if math.isfinite(size) and size == round(size) and abs(size) < 1e7:
            return str(int(size)).replace("-", "−")
        return number(size, 6 if name in ("value", "aic", "bic") else 4)

    return [cell(value) for value in column.tolist()]
