"""Where things stand in the workbook: blocks of constants, and the columns of formulas that each row repeats.

A user's text is only ever the value of a cell. No formula holds any.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from glmcore.errors import InputError

ROW = "#"  # stands for the row's own number in a formula
HEADER_ROW = 4  # of the Predict sheet, counted from 1
LONGEST_FORMULA, MOST_COLUMNS = 8_000, 16_384  # Excel's limits
LARGEST = 1e307  # stands for infinity
CellValue = str | float | None


def column_letters(place: int) -> str:
    """The letters of the column at a place counted from 0."""
    before, last = divmod(place, 26)
    return (column_letters(before - 1) if before else "") + chr(ord("A") + last)


def literal(value: float) -> str:
    """A number in a formula, with every digit."""
    if math.isnan(value):
        return "NA()"
    text = repr(float(min(max(value, -LARGEST), LARGEST))).removesuffix(".0").upper()
    return f"({text})" if text.startswith("-") else text


@dataclass
class ConstantSheet:
    """A sheet of plain values, filled from the top. Each line has the name of its style."""

    name: str
    lines: list[tuple[str, Sequence[CellValue]]] = field(default_factory=list)

    def add(self, *cells: CellValue, style: str = "plain") -> None:
        self.lines.append((style, cells))

    def start(self, *header: CellValue, style: str = "header") -> None:
        """Begin a block, after an empty line."""
        self.lines += [("plain", ())] * bool(self.lines)
        self.add(*header, style=style)

    def block(self, rows: Sequence[Sequence[CellValue]], style: str = "plain") -> list[str]:
        """Add rows, and return the address of each of their columns."""
        first, last = len(self.lines) + 1, len(self.lines) + len(rows)
        self.lines += [(style, row) for row in rows]
        letters = map(column_letters, range(len(rows[0])))
        return [f"{self.name}!${each}${first}" + f":${each}${last}" * (last > first) for each in letters]


@dataclass
class FormulaColumns:
    """The Predict sheet's working columns, from the place `start` on."""

    start: int
    columns: list[tuple[str, str]] = field(default_factory=list)  # each one's title and formula
    condition: str = "TRUE"  # under which the next columns are worked out

    def add(self, title: str, formula: str) -> str:
        """Add a column, and return the address of a row's cell in it."""
        if len(formula) > LONGEST_FORMULA:
            raise InputError(f"The formula for {title[:60]} is too long for a spreadsheet. Write the term more simply.")
        if (place := self.start + len(self.columns)) >= MOST_COLUMNS:
            raise InputError(f"The workbook would need over {MOST_COLUMNS:,} columns. Use fewer terms.")
        self.columns.append((title, f'IF({self.condition},{formula},"")'))
        return column_letters(place) + ROW
