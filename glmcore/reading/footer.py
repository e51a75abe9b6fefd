"""Find and drop the rows that are not data: totals, other summaries, and notes under the table.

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
from glmcore.reading.options import ReadJob
from glmcore.reading.text_cells import clean_cell, clean_cells
from glmcore.support.arrays import Floats

FOOTER_ROWS, SUMMARY_ROWS = 30, 12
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
    r"s\.?d|st\.?d?\.? ?dev|std|standard ?(?:deviation|abweichung)|[ée]cart.type": (lambda x: x.std(ddof=1), np.std),
    r"s\.?e\.?m?|std\.? ?err(?:or)?|standard error": (lambda x: x.std(ddof=1) / np.sqrt(len(x)),),
    r"var(?:iance)?": (lambda x: x.var(ddof=1), np.var),
    r"median": (np.median,),
    r"min(?:imum)?": (np.min,),
    r"max(?:imum)?": (np.max,),
    r"n|count": (len,),
    r"cv|coefficient of variation": (lambda x: x.std(ddof=1) / x.mean(), lambda x: 100 * x.std(ddof=1) / x.mean()),
    r"range": (np.ptp,),
}
_ANY_STATISTIC = tuple(dict.fromkeys(statistic for found in _LABELS.values() for statistic in found))


def _statistics_named(label: str) -> tuple[Statistic, ...]:
    return next((found for words, found in _LABELS.items() if re.fullmatch(rf"(?:{words})\W*", label, re.I)), ())


def _as_text(cell: object) -> str:
    return clean_cell(cell) if isinstance(cell, str) else "" if pd.isna(cell) else f"{cell:.15g}"


def _last_digit_unit(value: float) -> float:
    """The unit of a number's last digit: 0.01 for 3.94, and 1 for a whole number."""
    return 10.0 ** min(int(Decimal(f"{value:.12g}").normalize().as_tuple().exponent), 0)


class _Cells:
    """A table's cells, with tests of whether a row summarises others. Some columns may be numbers already."""

    def __init__(self, text: pd.DataFrame, job: ReadJob) -> None:
        self.text, self.height = text, len(text)
        self.missing_codes = [*MISSING_CODES, *parse_numbers(pd.Series(job.options.missing, dtype="str"), ".")]
        self.start = max(self.height - 2 * FOOTER_ROWS, 0)
        self.tail = [list(map(_as_text, row)) for row in text.iloc[self.start :].to_numpy(object)]
        self.column_values = cache(self._parse_column)

    def row(self, row: int) -> list[str]:
        return self.tail[row - self.start] if row >= self.start else list(map(_as_text, self.text.iloc[row]))

    def first_word(self, row: int) -> str:
        return next(filter(is_word, self.row(row)), "")

    def numeric_places(self, row: int) -> list[int]:
        return [place for place, cell in enumerate(self.row(row)) if is_number(cell)]

    def is_new(self, row: int, place: int, end: int) -> bool:
        """Whether this cell's text occurs in its column in no row above `end`."""
        cells = self.text.iloc[:end, place]
        return cells.dtype.kind in "if" or not cells.str.strip().eq(self.row(row)[place]).any()

    def has_new_label(self, row: int, end: int) -> bool:
        return not (label := self.first_word(row)) or self.is_new(row, self.row(row).index(label), end)

    def _parse_column(self, place: int) -> list[Floats]:
        if (cells := self.text.iloc[:, place]).dtype.kind in "if":
            return [cells.to_numpy(float, na_value=np.nan)]
        return [parse_numbers(clean_cells(cells), decimal) for decimal in ".,"]

    @np.errstate(all="ignore")
    def values_behind(self, row: int, place: int, rows: slice, statistics: tuple[Statistic, ...]) -> Floats | None:
        """The values in `rows` of which this cell is one of the statistics, or None. Sums often skip -999."""
        for values in self.column_values(place):
            known = values[rows][np.isfinite(values[rows])]
            for used in (known, known[~np.isin(known, self.missing_codes)]) if np.isfinite(values[row]) else ():
                close, size = 0.51 * _last_digit_unit(values[row]), abs(values[row])
                if statistics == (np.sum,):  # 0.9 is no total of 1, but rounded parts need not add up exactly
                    close = np.clip(close, size / 1000, size / 200)
                if len(used) > 1 and any(abs(statistic(used) - values[row]) <= close for statistic in statistics):
                    return used
        return None

    def is_summary(self, row: int, end: int, statistics: tuple[Statistic, ...]) -> bool:
        """Whether the row has numbers, each of which is one of these statistics of the rows above `end`."""
        places = self.numeric_places(row)
        return bool(places) and all(self.values_behind(row, at, slice(end), statistics) is not None for at in places)

    def has_more_decimals(self, row: int) -> bool:
        """Whether some number in the row has more decimals than those above it, as a mean has."""

        def decimals(other: int, place: int) -> int:
            return max(map(len, re.findall(r"[.,](\d*[1-9])", self.row(other)[place])), default=0)

        above = range(max(row - FOOTER_ROWS, 0), row)
        return any(all(decimals(other, p) < decimals(row, p) for other in above) for p in self.numeric_places(row))

    def is_labelled_summary(self, row: int, end: int) -> bool:
        """Whether the row holds the statistic that its label names. One sum will do, but every mean must match."""
        if not (statistics := _statistics_named(self.first_word(row))) or not (places := self.numeric_places(row)):
            return False
        if np.sum in statistics and _is_sum_of(self, row, slice(end)):
            return True
        if not self.is_summary(row, end, tuple(each for each in statistics if each is not np.sum)):
            return False
        is_one_of_them = {np.min, np.max, np.median, np.ptp, len} & {*statistics}
        has_fraction = any(re.search(r"[.,]\d*[1-9]", self.row(row)[place]) for place in places)
        return not is_one_of_them and (len(places) > 2 or has_fraction)

    def is_unlabelled_total(self, row: int) -> bool:
        """Whether the row is a total, whatever its label. Doubling doses add up too, but not past twice the largest."""
        if not (places := self.numeric_places(row)) or not self._stands_out(row, places):
            return False
        surprise = 1.0
        for place in places:
            if (used := self.values_behind(row, place, slice(row), (np.sum,))) is not None:
                is_telling = abs(total := used.sum()) > 2 * np.abs(used).max()
                surprise *= min(abs(total) / _last_digit_unit(total), 500) if is_telling else 1
            elif self.values_behind(row, place, slice(row), (np.mean,)) is None:
                return False
        return surprise >= LEAST_SURPRISE

    def _stands_out(self, row: int, places: list[int]) -> bool:
        """Whether some number is at least twice those just above it. This quick test spares a clean file the sums."""

        def whole_part(cell: str) -> int:
            return int(re.sub(r"\D", "", re.sub(r"[.,](\d\d?|\d{4,})\D*$", "", cell))[:30] or 0)

        codes = {abs(code) for code in self.missing_codes if not -9 < code < 0}
        above = [self.row(other) for other in range(max(row - FOOTER_ROWS, 0), row)]
        sizes = {place: whole_part(self.row(row)[place]) for place in places}
        return any(
            all(2 * (other := whole_part(cells[place])) <= size or other in codes for cells in above)
            for place, size in sizes.items()
        )


def _notes_start(cells: _Cells, gaps: Collection[int]) -> int:
    """The row at which notes under the table start: the first that is evidently not an observation with gaps."""
    start, width = cells.height, cells.text.shape[1]
    last = start - 1
    if width < 2 or (2 * len(cells.numeric_places(last)) > width and not cells.first_word(last).endswith(":")):
        return start
    flat = pd.Series([cell for row in cells.tail for cell in row], dtype="str")
    kinds = np.select([are_dates(flat), flat.map(is_number).to_numpy(bool)], [1, 2], 0).reshape(-1, width)
    upper = cells.tail[: max(len(cells.tail) // 2, 1)]
    usual_kinds = np.array([np.bincount(column).argmax() for column in kinds[: len(upper)].T])
    typed = np.flatnonzero(usual_kinds).tolist()
    is_scattered, are_sparse = False, True
    for row in range(last, max(start - FOOTER_ROWS, 1) - 1, -1):
        line = cells.row(row)
        filled = [place for place, cell in enumerate(line) if cell]
        if not filled or not all(cells.is_new(row, place, row) for place in filled if is_word(line[place])):
            break
        first, usual = line[filled[0]], [other[filled[0]] for other in upper]
        is_entry = first.endswith(":") and not any(cell.endswith(":") for cell in usual)  # "Exported:", then a date
        values = (kinds[row - cells.start, p] == usual_kinds[p] or not is_word(line[p]) for p in filled if p in typed)
        if (any(values) and not is_entry) or (not typed and len(filled) == width):
            break
        is_marked = is_entry or (bool(FOOTNOTE.match(first)) and not any(map(FOOTNOTE.match, usual)))
        is_sentence = len(first.split()) > max(2 * max(len(cell.split()) for cell in usual), 2)
        is_sparse = len(filled) <= max(1, width // 3)
        are_sparse = are_sparse and (is_sparse or is_marked or is_sentence)
        is_misplaced = is_sparse and filled[0] in typed and all(other[0] for other in upper)
        is_set_apart = row in gaps and (are_sparse or bool(typed))
        if is_set_apart or (are_sparse and (is_marked or is_sentence or is_misplaced or is_scattered)):
            start, are_sparse = row, True
        is_scattered = (is_scattered or (is_misplaced and filled[0] > 0)) and row not in gaps
    return start


def _is_first_summary_row(cells: _Cells, row: int, end: int, is_apart: bool) -> bool:
    named = _statistics_named(cells.first_word(row))
    if not named:
        could_be_mean = (is_apart or (row > 4 and len(cells.numeric_places(row)) > 1)) and cells.has_more_decimals(row)
        is_mean = could_be_mean and cells.is_summary(row, row, (np.mean,))
        return (is_mean or cells.is_unlabelled_total(row)) and cells.has_new_label(row, row)
    if not cells.has_new_label(row, row):
        return False
    if np.mean in named and (is_apart or any("±" in cell for cell in cells.row(row))):
        return True
    is_borne_out = any(cells.is_labelled_summary(other, row) for other in range(row, end))
    return cells.is_labelled_summary(row, row) or (cells.is_summary(row, row, named) and (is_apart or is_borne_out))


def _summary_rows(cells: _Cells, end: int, gaps: Collection[int]) -> list[int]:
    """The summary rows just before `end`: the first that summarises those above it, and any later ones that do."""
    for start in range(max(end - SUMMARY_ROWS, 2), end):
        if _is_first_summary_row(cells, start, end, start in gaps):
            labels = [label for row in range(start, end) if (label := cells.first_word(row))]
            later = [row for row in range(start + 1, end) if cells.has_new_label(row, row)]
            fitting = [row for row in later if cells.is_summary(row, start, _ANY_STATISTIC)]
            if len({*fitting, *(row for row in later if _statistics_named(cells.first_word(row)))}) == end - start - 1:
                return list(range(start, end))
            # Rows were added under it.
            if start > 2 and _statistics_named(cells.first_word(start)) and labels.count(labels[0]) == 1:
                return [start, *(row for row in fitting if cells.is_labelled_summary(row, start))]
    return []


def _subtotal_rows(cells: _Cells, end: int) -> list[int]:
    """The rows with a total's label that add up the rows since the one before, or a first row that adds up the rest."""
    if end > 3 and np.sum in _statistics_named(cells.first_word(0)) and _is_sum_of(cells, 0, slice(1, end)):
        return [0]
    if not any(np.sum in _statistics_named(cells.first_word(row)) for row in range(max(end - 1, 0), cells.height)):
        return []
    words = (column.iloc[:end] for _, column in cells.text.items() if column.dtype.kind not in "if")
    is_total = np.any([column.str.contains(rf"(?:^| )(?:{_TOTAL})(?:$|[ :])", case=False) for column in words], axis=0)
    rows = np.flatnonzero(is_total).tolist()
    groups = [(row, slice(last + 1, row)) for last, row in pairwise([-1, *rows]) if row - last > 1]
    tested = [group for group in groups if group[1].stop - group[1].start > 1][:FOOTER_ROWS]
    add_up = len(rows) > 1 and tested and all(_is_sum_of(cells, *group) for group in tested)
    return rows if add_up else []


def _is_sum_of(cells: _Cells, row: int, rows: slice) -> bool:
    sums = (cells.values_behind(row, place, rows, (np.sum,)) for place in cells.numeric_places(row))
    return any(used is not None and np.count_nonzero(used) > 1 for used in sums)


def without_footer(text: pd.DataFrame, gaps: Collection[int], job: ReadJob) -> pd.DataFrame:
    """The cells without summary rows and closing notes. `gaps` are the places of the rows that follow an empty one."""
    cells = _Cells(text, job)
    notes = _notes_start(cells, gaps)
    within = _subtotal_rows(cells, notes)
    if summaries := within if len(within) > 1 else [*within, *_summary_rows(cells, notes, gaps)]:
        labels = listing(f"“{label[:40]}”" for row in summaries if (label := cells.first_word(row)))
        job.notes.append(f"Skipped {counted(len(summaries), 'summary row')}{f': {labels}' if labels else ''}.")
    elif np.mean in _statistics_named(label := cells.first_word(last := notes - 1)) and cells.has_new_label(last, last):
        job.notes.append(f"The last row is labelled “{label}”. It is kept: filter it out if it is a summary.")
    if notes < len(text):
        first = " ".join(filter(None, cells.row(notes)))[:60]
        job.notes.append(f"Skipped {counted(len(text) - notes, 'line')} below the table, starting with “{first}”.")
    return text.iloc[:notes].drop(text.index[summaries]) if summaries else text.iloc[:notes]
