"""The options for reading a file, the state of a reading under way, and its result."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from glmcore.errors import InputError, listing
from glmcore.labels import NO_LABELS, Labels
from glmcore.limits import Limits

# What comes first in a date such as 03/04/24.
DATE_ORDERS = {"dmy": "day", "mdy": "month", "ymd": "year"}
AS_TEXT = "text"


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file. A field left at None, or empty, is guessed."""

    sheet: str | None = None
    encoding: str | None = None
    delimiter: str | None = None  # " " stands for any run of spaces and tabs
    header_row: int | None = None  # counted from 1; 0 for no header
    units_row: bool | None = None
    decimal: str | None = None
    missing: Sequence[str] = ()
    text_columns: Sequence[str] = ()
    dates: str | None = None  # one of DATE_ORDERS, or AS_TEXT

    def __post_init__(self) -> None:
        for name in ("missing", "text_columns"):
            given = getattr(self, name) or ()
            words = [given] if isinstance(given, str | int | float) else given
            object.__setattr__(self, name, tuple(str(word).strip() for word in words))
        if self.decimal and self.decimal not in (".", ","):
            raise InputError(f'decimal must be "." or ",", not {self.decimal!r}.')
        if self.dates and self.dates not in (*DATE_ORDERS, AS_TEXT):
            raise InputError(f'dates must be "dmy", "mdy", "ymd" or "text", not {self.dates!r}.')
        if self.delimiter and (len(self.delimiter.encode()) != 1 or self.delimiter in '"\r\n'):
            raise InputError(f'delimiter must be one character such as "," or ";", not {self.delimiter!r}.')
        if self.header_row is not None and not (isinstance(self.header_row, int) and self.header_row >= 0):
            raise InputError(f"header_row must be a row number, or 0 for no header, not {self.header_row!r}.")


@dataclass(frozen=True)
class Origin:
    """Which file a table came from, and how it was read, guesses included."""

    name: str
    options: ReadOptions
    labels: Labels = NO_LABELS  # those that the file holds


@dataclass(frozen=True)
class Question:
    """Something the file leaves open, and the field of ReadOptions that settles it."""

    text: str
    option: str
    answers: tuple[str, ...] = (".", ",")  # the values that the option could take


@dataclass(frozen=True)
class Reading:
    """The table read from a file, with the options used, notes on the guesses, and any open questions."""

    table: pd.DataFrame
    used: ReadOptions
    sheets: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    questions: tuple[Question, ...] = ()
    faults: dict[str, str] = field(default_factory=dict)  # the notes that a step can put right, with their columns
    labels: Labels = NO_LABELS


@dataclass
class ReadJob:
    """One reading under way. Each step records its guesses and remarks here."""

    name: str
    options: ReadOptions
    limits: Limits
    used: ReadOptions
    sheets: tuple[str, ...] = ()
    notes: list[str] = field(default_factory=list)
    questions: list[Question] = field(default_factory=list)
    faults: dict[str, str] = field(default_factory=dict)
    labels: Labels = NO_LABELS

    def note_fault(self, column: str, note: str) -> None:
        """Record a note about a column that a preparation step could put right."""
        self.notes.append(note)
        self.faults[note] = column

    def record_used(self, **guesses: Any) -> None:
        self.used = replace(self.used, **guesses)

    def choose_sheet(self, names: Sequence[str], guess: str) -> str:
        sheet = self.options.sheet or guess
        if sheet not in names:
            raise InputError(f"{self.name} has no table called {sheet!r}. Set sheet to {listing(names, 12, 'or')}.")
        self.sheets = tuple(names)
        self.record_used(sheet=sheet)
        if len(names) > 1 and not self.options.sheet:
            self.notes.append(f"Read {sheet}. The file also holds {listing(name for name in names if name != sheet)}.")
        return sheet
