"""Find things in a table that are probably mistakes, each with the step that would put it right."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile

import numpy as np
import pandas as pd

from glmcore.errors import counted, listing
from glmcore.formula.syntax import Constant, Name, call, unparse
from glmcore.formula.values import Factor, as_factor, from_column
from glmcore.preparation.columns import FEW_VALUES, NAMED_AS_IDENTIFIER, Column, Columns
from glmcore.preparation.level_names import misspellings, natural_order
from glmcore.preparation.missing_codes import missing_codes
from glmcore.preparation.steps import (
    Convert,
    Drop,
    FillDown,
    Filter,
    Order,
    ReadLimits,
    Recode,
    SetMissing,
    Step,
    ToDate,
)
from glmcore.reading.dates import DateCells, cite_cells, numbers_to_dates
from glmcore.reading.footer import SUMMARY_ROWS, TOTAL, names_statistic, names_total_or_mean
from glmcore.reading.numbers import MISSING_CODES, is_number, parse_numbers, stray_words
from glmcore.reading.options import DATE_ORDERS

MOST_LEVELS_TO_COMPARE = 200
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
    found = [*_fill_down_fixes(described, table), *_duplicate_fixes(described, table)]
    for column in described:
        cells = table[column.name]
        if column.is_text and (summary := _summary_row_fix(column, cells)):
            found.append(summary)
            if len(stray_words(cells)) or DateCells.of(cells):  # to empty the label would hide the row, and keep it
                continue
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
    words = stray_words(cells) if len(column.levels) > 6 else cells.iloc[:0].astype("str")
    if len(limits := words[words.str.match(r" *[<>≤≥]=? *[-+−]?[.,]?\d")]):
        others = f" Its {counted(len(words) - len(limits), 'other word')} will be missing." * (len(words) > len(limits))
        text = f"{name} has limits in place of values: {cite_cells(limits, 2, 30)}. To drop them would bias any model."
        mark = numeric_conversion(column, "continuous", decimal).decimal
        yield SuggestedFix(text + others, "Read as censored", ReadLimits(name, mark))
    if len(words):
        text = f"{name} is numbers except for {cite_cells(words, 3, 30)}."
        yield SuggestedFix(text, "Read as missing", numeric_conversion(column, "continuous", decimal))
    if _has_lost_its_words(column, cells):
        text = f"{name} is held as text, but only numbers are left in it."
        yield SuggestedFix(text, "Read as numbers", numeric_conversion(column, "continuous", decimal))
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


def _has_lost_its_words(column: Column, cells: pd.Series) -> bool:
    """Whether a column is text only because of words in rows that a filter has since left out."""
    if cells.dtype != "category" or not column.varies or not all(map(is_number, column.levels)):
        return False
    return not all(is_number(str(level)) for level in cells.cat.categories)


def _summary_row_fix(column: Column, cells: pd.Series) -> SuggestedFix | None:
    """The fix that leaves out rows labelled as summaries, which the reader keeps if their numbers do not add up."""
    last = list(takewhile(names_statistic, map(str, cells.iloc[: -SUMMARY_ROWS - 1 : -1])))[::-1]
    last = [label for label in last if (cells == label).sum() == 1]
    levels = pd.Series(column.levels, dtype="str")
    totals = levels[levels.str.fullmatch(rf"(?:{TOTAL})\W*", case=False)].tolist()
    labels = list(dict.fromkeys(totals + last * any(map(names_total_or_mean, last))))
    if not 0 < 2 * (rows := int(cells.isin(labels).sum())) < len(cells):
        return None
    shown, it = listing((f"“{label}”" for label in labels), last="or"), "it" if rows == 1 else "them"
    text = f"{column.name} is {shown} in {counted(rows, 'row')}. A summary is not an observation, and distorts a model."
    is_summary = call("%in%", Name(column.name), call("c", *map(Constant, labels)))
    return SuggestedFix(text, f"Leave {it} out", Filter(unparse(call("!", call("(", is_summary)))))


def _fill_down_fixes(described: list[Column], table: pd.DataFrame) -> Iterator[SuggestedFix]:
    """A fix for each column that seems to give a group's value only on the group's first row."""
    if table.index.dtype.kind == "i" and np.ptp(table.index) >= len(table):
        return  # a filter may have taken a group's first row
    # Remarks are sparse too, but they stand to the right of the measurements.
    last_full = max((place for place, column in enumerate(described) if 2 * column.known > len(table)), default=0)
    for place, column in enumerate(described[:last_full]):
        if not column.varies or 3 * column.known > 2 * len(table):
            continue
        is_given = table[column.name].notna().to_numpy()
        given = table[column.name][is_given]
        starts_a_gap = ~is_given[1:][is_given[:-1]]
        is_grouped = starts_a_gap.mean() >= (2 / 3 if column.is_text or not place else 1)
        if is_given[0] and is_grouped and (starts_a_gap.all() or given.is_unique):
            empty = counted(len(table) - len(given), "row")
            text = f"{column.name} seems to be given only on the first row of each group, and is empty in {empty}."
            yield SuggestedFix(text, "Fill down", FillDown(column.name))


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
    if not column.calendar and (column.low in MISSING_CODES or column.high in MISSING_CODES):
        values = from_column(cells)
        assert not isinstance(values, Factor)
        if codes := missing_codes(values):
            yield _missing_code_fix(column.name, codes.texts, codes.rows, codes.contrast)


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
