"""Find things in a table that are probably mistakes, each with the step that would put it right."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from glmcore.errors import counted, listing
from glmcore.formula.values import Factor, as_factor, from_column, level_name
from glmcore.preparation.columns import FEW_VALUES, NAMED_AS_IDENTIFIER, Column, Columns
from glmcore.preparation.level_names import misspellings, natural_order
from glmcore.preparation.steps import Convert, Drop, Order, Recode, SetMissing, Step, ToDate
from glmcore.reading.dates import DateCells, cite_cells, numbers_to_dates
from glmcore.reading.numbers import MISSING_CODES, parse_numbers, stray_words
from glmcore.reading.options import DATE_ORDERS

MOST_LEVELS_TO_COMPARE = 200
_CODES = np.array(MISSING_CODES)
_CODES_AMONG_WORDS = {"?", "-9", "-99", "-999", "-9999", "999", "9999", "missing", "null", "n.a.", "nan", "--"}
_TIME = re.compile(r"(?i)(.*[ _.])?(t|x|time|trend|(second|minute|hour|day|week|month|quarter|year)s?|period|age|dose)")


@dataclass(frozen=True)
class SuggestedFix:
    text: str
    action: str
    step: Step


def suggest_fixes(columns: Columns, names: list[str], decimal: str = ".") -> list[SuggestedFix]:
    """The fixes to suggest for these columns, with what would spoil a model ahead of what would only tidy it."""
    described, table = columns.among(names), columns.table
    found = list(_duplicate_fixes(described, table))
    for column in described:
        cells = table[column.name]
        fixes = _text_fixes(column, cells, decimal) if column.is_text else _number_fixes(column, cells)
        if column.is_text and not column.is_ordered and (dates := DateCells.of(cells)):
            found += _date_fixes(column.name, dates)
        elif suggestion := next(fixes, None):
            found.append(suggestion)
    if 0 < len(constant := tuple(column.name for column in described if not column.varies)) < table.shape[1]:
        verb, it = ("varies", "it") if len(constant) == 1 else ("vary", "them")
        text = f"{listing(constant)} never {verb}, so no model can use {it}."
        found.append(SuggestedFix(text, f"Drop {it}", Drop(constant)))
    return sorted(found, key=lambda suggestion: isinstance(suggestion.step, Order))


def identifier_fixes(columns: Columns, predictors: list[str]) -> list[SuggestedFix]:
    remark = "is a predictor in your model, but it looks like a label for the rows."
    return [
        SuggestedFix(f"{column.name} {remark}", "Drop it", Drop((column.name,)))
        for column in columns.among(predictors)
        if (column.is_identifier and not _TIME.fullmatch(column.name) and stray_words(columns.table[column.name]).empty)
        or (column.is_whole and NAMED_AS_IDENTIFIER.search(column.name) and columns.table[column.name].is_unique)
    ]


def numeric_conversion(column: Column, kind: str, decimal: str = ".") -> Convert:
    """The step that makes a column numeric, with the decimal mark that fits most cells. The file's settles a tie."""
    cells = pd.Series(column.levels, dtype="str")
    marks = sorted(".,", key=lambda mark: (np.isnan(parse_numbers(cells, mark)).sum(), mark != decimal))
    return Convert(column.name, kind, marks[0] if column.is_text else ".")


def level_counts(cells: pd.Series) -> dict[str, int]:
    factor = as_factor(from_column(cells))
    return {level: count for level, count in zip(factor.levels, factor.counts().tolist(), strict=True) if count}


def _text_fixes(column: Column, cells: pd.Series, decimal: str) -> Iterator[SuggestedFix]:
    """The fixes for a text column, in order. Only the first is shown, as each changes what the next would see."""
    name = column.name
    # A handful of levels such as 0, 1, 2, 3+ is a real factor.
    if len(column.levels) > 6 and len(words := stray_words(cells)):
        text = f"{name} is numbers except for {cite_cells(words, 3, 30)}."
        yield SuggestedFix(text, "Read as missing", numeric_conversion(column, "continuous", decimal))
    if len(column.levels) > MOST_LEVELS_TO_COMPARE:
        return
    counts = level_counts(cells)
    if codes := tuple(level for level in counts if level.casefold() in _CODES_AMONG_WORDS):
        yield _missing_code_fix(name, codes, sum(counts[code] for code in codes), "which looks like a code for missing")
    if changes := misspellings(counts):
        pairs = listing((f"“{old}” for “{new}”" for old, new in changes.items()), 3)
        yield SuggestedFix(f"{name} seems to have {pairs}.", "Merge them", Recode(name, tuple(changes.items())))
    if 2 < len(counts) <= FEW_VALUES and not column.is_ordered and (order := natural_order(column.levels)):
        yield SuggestedFix(f"{name} looks like a scale: {' < '.join(order)}.", "Use this order", Order(name, order))


def _date_fixes(name: str, dates: DateCells) -> Iterator[SuggestedFix]:
    """The fixes that read text as dates: one for each order of day and month that the cells allow."""
    doubt = dates.ambiguity()
    for order in dates.orders if doubt else dates.orders[:1]:
        strays = dates.non_dates(order)
        but = f" except for {cite_cells(strays, 3, 30)}" if len(strays) else ", held as text"
        text = f"{name} is dates{but}." + f" {doubt}." * bool(doubt)
        action = f"Read with the {DATE_ORDERS[order]} first" if doubt else "Read as dates"
        yield SuggestedFix(text, action, ToDate(name, order))


def _number_fixes(column: Column, cells: pd.Series) -> Iterator[SuggestedFix]:
    if _could_be_sheet_dates(column, cells) and (dates := numbers_to_dates(np.array([column.low]))) is not None:
        example = f"{column.low:.0f} is {dates[0]:%Y-%m-%d}"
        text = f"{column.name} could be dates that a spreadsheet saved as numbers: {example}."
        yield SuggestedFix(text, "Read as dates", ToDate(column.name))
    if column.calendar or (column.low not in _CODES and column.high not in _CODES):
        return
    values = from_column(cells)
    assert not isinstance(values, Factor)
    suspect = np.isin(values, _CODES)
    if not len(rest := values[~suspect & (np.abs(values) < 1e150)]) or (low := rest.min()) == (high := rest.max()):
        return
    # A code stands further from the other values than they spread, or is well below zero where they never are.
    span = high - low
    codes = [c for c in np.unique(values[suspect]) if c < low - span or c > high + span or c <= -9 < 0 <= low]
    if codes:
        why = f"while its other values run from {low:,.6g} to {high:,.6g}".replace(" -", " −")
        yield _missing_code_fix(column.name, tuple(map(level_name, codes)), int(np.isin(values, codes).sum()), why)


def _could_be_sheet_dates(column: Column, cells: pd.Series) -> bool:
    """Whether the numbers could be a spreadsheet's day counts in this century. Salaries are usually rounder."""
    is_within = column.is_whole and column.varies and column.low >= 36_526 and column.high < 49_310
    return is_within and column.known > 5 and bool((cells.iloc[:200].dropna() % 10 != 0).mean() > 0.6)


def _missing_code_fix(name: str, codes: tuple[str, ...], rows: int, why: str) -> SuggestedFix:
    shown = listing((re.sub(r"^-(?=\d)", "−", code) for code in codes), last="or")
    text = f"{name} is {shown} in {counted(rows, 'row')}, {why}."
    return SuggestedFix(text, "Read as missing", SetMissing(name, codes))


def _duplicate_fixes(described: list[Column], table: pd.DataFrame) -> Iterator[SuggestedFix]:
    """A fix to drop each column that is a copy of another. Only those whose summaries agree are compared by cell."""
    alike: dict[object, list[str]] = {}
    for column in described:
        if column.varies:
            summary = column.levels, column.typical, column.known, None if column.is_text else column.spread
            earlier = alike.setdefault(summary, [])
            if twin := next((name for name in earlier if _have_same_values(table[name], table[column.name])), None):
                yield SuggestedFix(f"{column.name} is a copy of {twin}.", "Drop the copy", Drop((column.name,)))
            else:
                earlier.append(column.name)


def _have_same_values(first: pd.Series, second: pd.Series) -> bool:
    a, b = from_column(first), from_column(second)
    if isinstance(a, Factor) and isinstance(b, Factor):
        return np.array_equal(a.codes, b.recoded(a.levels).codes)
    return np.array_equal(np.asarray(a), np.asarray(b), equal_nan=True)
