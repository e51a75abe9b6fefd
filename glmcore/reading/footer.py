"""Rows among the cells that are not data: totals, other summaries, and notes under the table.

A row goes only on evidence from its numbers or its place. A label alone is not enough: SD is also South Dakota.
"""

import re
from collections.abc import Callable, Collection
from decimal import Decimal
from functools import cache
from itertools import pairwise

import numpy as np
import pandas as pd

from glmcore.errors import counted, listing
from glmcore.reading.dates import are_dates
from glmcore.reading.layout import is_word
from glmcore.reading.numbers import MISSING_CODES, is_number, parse_numbers
from glmcore.reading.options import Job
from glmcore.reading.words import clean_cell, clean_cells
from glmcore.support.arrays import Floats

FOOTER_ROWS = 30
FOOTNOTE = re.compile(r"```|[#*©†]+ ?\w|(data )?(source|note|quelle|fuente|fonte)s? ?:", re.IGNORECASE)
# How many other values a sum could have taken, before its matching stops being a coincidence.
LEAST_SURPRISE = 50

Statistic = Callable[[Floats], float]
_TOTAL = r"(?:sub-?|grand |gesamt)?(?:total[es]?|totaal|sum|summe|suma|somme|razem|celkem)"
_TOTAL += "|(?:ins)?gesamt|итого|всего|[合总總][计計]"
_MEAN = r"means?|averages?|avg|moyenne|mittelwert|media|média|promedio|gemiddelde|среднее|平均值?"
_LABELS: dict[str, tuple[Statistic, ...]] = {
    rf"(?:.* )?(?:{_TOTAL})(?: .*)?|all(?: .*)?|overall": (np.sum, np.mean),
    rf"(?:overall |grand )?(?:{_MEAN})(?: .*)?": (np.mean,),
    r"s\.?d|st\.?d?\.? ?dev|std|standard deviation": (lambda x: x.std(ddof=1), np.std),
    r"s\.?e\.?m?|std\.? ?err(?:or)?|standard error": (lambda x: x.std(ddof=1) / np.sqrt(len(x)),),
    r"var(?:iance)?": (lambda x: x.var(ddof=1), np.var),
    r"median": (np.median,),
    r"min(?:imum)?": (np.min,),
    r"max(?:imum)?": (np.max,),
    r"n|count": (len,),
}


def _statistics(label: str) -> tuple[Statistic, ...]:
    return next((found for words, found in _LABELS.items() if re.fullmatch(rf"(?:{words})\W*", label, re.I)), ())


def _as_text(cell: object) -> str:
    return clean_cell(cell) if isinstance(cell, str) else "" if pd.isna(cell) else f"{cell:.15g}"


def _last_place(value: float) -> float:
    """0.01 for 3.94, and 1 for a whole number."""
    return 10.0 ** min(int(Decimal(f"{value:.12g}").normalize().as_tuple().exponent), 0)


class _Cells:
    """The rows' cells, of which some columns may be numbers already."""

    def __init__(self, text: pd.DataFrame, job: Job) -> None:
        self.text, self.height = text, len(text)
        self.codes = [*MISSING_CODES, *parse_numbers(pd.Series(job.options.missing, dtype="str"), ".")]
        self.start = max(self.height - 2 * FOOTER_ROWS, 0)
        self.tail = [list(map(_as_text, row)) for row in text.iloc[self.start :].to_numpy(object)]
        self.readings = cache(self._readings)

    def row(self, row: int) -> list[str]:
        return self.tail[row - self.start] if row >= self.start else list(map(_as_text, self.text.iloc[row]))

    def label(self, row: int) -> str:
        return next(filter(is_word, self.row(row)), "")

    def numbers(self, row: int) -> list[int]:
        return [place for place, cell in enumerate(self.row(row)) if is_number(cell)]

    def is_new(self, row: int, place: int, end: int) -> bool:
        """Whether no row above `end` has this cell in this column."""
        cells = self.text.iloc[:end, place]
        return cells.dtype.kind in "if" or not cells.str.strip().eq(self.row(row)[place]).any()

    def has_new_label(self, row: int, end: int) -> bool:
        return not (label := self.label(row)) or self.is_new(row, self.row(row).index(label), end)

    def _readings(self, place: int) -> list[Floats]:
        if (cells := self.text.iloc[:, place]).dtype.kind in "if":
            return [cells.to_numpy(float, na_value=np.nan)]
        return [parse_numbers(clean_cells(cells), decimal) for decimal in ".,"]

    def matched(self, row: int, place: int, rows: slice, statistics: tuple[Statistic, ...]) -> Floats | None:
        """The values of which this cell is one of the statistics, to its last digit. Sums often skip -999."""
        for values in self.readings(place):
            known = values[rows][np.isfinite(values[rows])]
            for used in (known, known[~np.isin(known, self.codes)]) if np.isfinite(values[row]) else ():
                close = 0.51 * _last_place(values[row]) + 1e-9 * abs(values[row])
                if len(used) > 1 and any(abs(statistic(used) - values[row]) <= close for statistic in statistics):
                    return used
        return None

    def is_labelled_summary(self, row: int, rows: slice) -> bool:
        """A total may have other statistics in some columns. A rounded mean can match by chance, so all must."""
        if not (statistics := _statistics(self.label(row))) or not (places := self.numbers(row)):
            return False
        if np.sum in statistics and _adds_up(self, row, rows):
            return True
        if any(self.matched(row, place, rows, statistics) is None for place in places):
            return False
        is_one_of_them = {np.min, np.max, np.median, len} & {*statistics}
        return not is_one_of_them and (len(places) > 2 or any(re.search(r"[.,]\d", self.row(row)[p]) for p in places))

    def is_unlabelled_total(self, row: int, end: int) -> bool:
        """Under any name, or none. Doses that double also add up, but never to more than twice the largest."""
        if not (places := self.numbers(row)) or not self._stands_out(row, places, end):
            return False
        surprise = 1.0
        for place in places:
            if (used := self.matched(row, place, slice(end), (np.sum,))) is not None:
                is_telling = abs(total := used.sum()) > 2 * np.abs(used).max()
                surprise *= abs(total) / _last_place(total) if is_telling else 1
            elif self.matched(row, place, slice(end), (np.mean,)) is None:
                return False
        return surprise >= LEAST_SURPRISE

    def _stands_out(self, row: int, places: list[int], end: int) -> bool:
        """A glance at the rows just above, which spares a clean file the sums."""

        def size(cell: str) -> int:
            return int(re.sub(r"\D", "", re.sub(r"[.,](\d\d?|\d{4,})\D*$", "", cell))[:30] or 0)

        codes = {abs(code) for code in self.codes if not -9 < code < 0}
        above = [self.row(other) for other in range(max(end - FOOTER_ROWS, 0), end)]
        return any(
            all(2 * size(cells[place]) <= size(self.row(row)[place]) or size(cells[place]) in codes for cells in above)
            for place in places
        )


def _notes_start(cells: _Cells, gaps: Collection[int]) -> int:
    """The last rows that hold no value, from the first that is evidently not an observation with its values missing."""
    start, width = cells.height, cells.text.shape[1]
    if width < 2 or (2 * len(cells.numbers(start - 1)) > width and not cells.label(start - 1).endswith(":")):
        return start
    flat = pd.Series([cell for row in cells.tail for cell in row], dtype="str")
    is_value = (are_dates(flat) | flat.map(is_number).to_numpy(bool)).reshape(-1, width)
    upper = cells.tail[: max(len(cells.tail) // 2, 1)]
    typed = np.flatnonzero(2 * is_value[: len(upper)].sum(axis=0) > len(upper)).tolist()
    is_scattered = False
    for row in range(start - 1, max(start - FOOTER_ROWS, 1) - 1, -1):
        line = cells.row(row)
        filled = [place for place, cell in enumerate(line) if cell]
        if not filled or not all(cells.is_new(row, place, row) for place in filled if is_word(line[place])):
            break
        first, usual = line[filled[0]], [other[filled[0]] for other in upper]
        is_entry = first.endswith(":") and not any(cell.endswith(":") for cell in usual)  # "Exported:", then a date
        if not is_entry and (
            is_value[row - cells.start].any() or any(not is_word(line[p]) for p in {*filled} & {*typed})
        ):
            break
        is_marked = is_entry or (bool(FOOTNOTE.match(first)) and not any(map(FOOTNOTE.match, usual)))
        is_sentence = len(first.split()) > 1 + 2 * max(len(cell.split()) for cell in usual)
        if not (len(filled) <= max(1, width // 3) or ((is_marked or is_sentence) and (typed or len(filled) < width))):
            break
        is_misplaced = filled[0] in typed and all(other[0] for other in upper)
        if is_marked or is_sentence or is_misplaced or is_scattered or row in gaps:
            start = row
        is_scattered = (is_scattered or (is_misplaced and filled[0] > 0)) and row not in gaps
    return start


def _summaries_start(cells: _Cells, end: int, gaps: Collection[int]) -> int:
    """The first of the rows before `end` that all summarize the rows above it."""
    labelled = end
    while labelled > max(end - FOOTER_ROWS, 2) and _statistics(cells.label(labelled - 1)):
        labelled -= 1
    for start in range(max(labelled - 1, 2), end):
        rows = range(start, end)
        if not all(cells.has_new_label(row, start) for row in rows):
            continue
        borne_out = [cells.is_labelled_summary(row, slice(start)) for row in rows]
        first = _statistics(cells.label(start))
        places = cells.numbers(start)
        fits = bool(first and places) and all(cells.matched(start, p, slice(start), first) is not None for p in places)
        is_apart = start in gaps and (fits or np.sum in first or np.mean in first)
        if borne_out[0] or (fits and any(borne_out)) or is_apart or cells.is_unlabelled_total(start, start):
            return start
    return end


def _subtotals(cells: _Cells, end: int) -> list[int]:
    """Rows with a total's label that add up the rows since the one before, or a first row that adds up the rest."""
    if end > 3 and np.sum in _statistics(cells.label(0)) and _adds_up(cells, 0, slice(1, end)):
        return [0]
    if not any(np.sum in _statistics(cells.label(row)) for row in range(max(end - 1, 0), cells.height)):
        return []
    words = (column.iloc[:end] for _, column in cells.text.items() if column.dtype.kind not in "if")
    is_total = np.any([column.str.contains(rf"(?:^| )(?:{_TOTAL})(?:$|[ :])", case=False) for column in words], axis=0)
    rows = np.flatnonzero(is_total).tolist()
    groups = [(row, slice(last + 1, row)) for last, row in pairwise([-1, *rows]) if row - last > 1]
    tested = [group for group in groups if group[1].stop - group[1].start > 1][:FOOTER_ROWS]
    add_up = len(rows) > 1 and tested and all(_adds_up(cells, *group) for group in tested)
    return rows if add_up else []


def _adds_up(cells: _Cells, row: int, rows: slice) -> bool:
    sums = (cells.matched(row, place, rows, (np.sum,)) for place in cells.numbers(row))
    return any(used is not None and np.count_nonzero(used) > 1 for used in sums)


def without_footer(text: pd.DataFrame, gaps: Collection[int], job: Job) -> pd.DataFrame:
    """`gaps` are the places of the rows that follow an empty one."""
    cells = _Cells(text, job)
    notes = _notes_start(cells, gaps)
    within = _subtotals(cells, notes)
    start = notes if len(within) > 1 else _summaries_start(cells, notes, gaps)
    if len(summaries := [*within, *range(start, notes)]):
        labels = listing(f"“{label[:40]}”" for row in summaries if (label := cells.label(row)))
        job.notes.append(f"Skipped {counted(len(summaries), 'summary row')}{f': {labels}' if labels else ''}.")
    elif np.mean in _statistics(label := cells.label(notes - 1)) and cells.has_new_label(notes - 1, notes - 1):
        job.notes.append(f"The last row is labelled “{label}”. It is kept: filter it out if it is a summary.")
    if notes < len(text):
        first = " ".join(filter(None, cells.row(notes)))[:60]
        job.notes.append(f"Skipped {counted(len(text) - notes, 'line')} below the table, starting with “{first}”.")
    kept = text.iloc[:start]
    return kept.drop(kept.index[within]) if within else kept
