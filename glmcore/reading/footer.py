"""Find and drop the rows that are not data: totals, other summaries, and notes under the table.

A row goes only on evidence from its numbers or its place. A label alone is not enough: SD is also South Dakota.
"""

import re
from collections.abc import Callable, Collection
from decimal import Decimal
from functools import cache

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
FEW_CELLS = 100_000  # a larger table is searched for summaries only if one is near its end
FOOTNOTE = re.compile(r"```|[#*©†]+ ?\w|(data )?(source|note|quelle|fuente|fonte)s? ?:", re.IGNORECASE)
NOTES_HEADING = re.compile(
    r"(\w+ )?((foot)?note|comment|remark|legend|key|anmerkung|bemerkung)(s|en)?\W*", re.IGNORECASE
)
# How many other values a sum could have taken, before its matching stops being a coincidence.
LEAST_SURPRISE = 50

Statistic = Callable[[Floats], float]
TOTAL = r"(?:sub-?|grand |gesamt)?(?:total[es]?|totaal|sum|summe|suma|somme|razem|celkem)"
TOTAL += "|(?:ins)?gesamt|итого|всего|[合总總][计計]"
_MEAN = r"means?|averages?|avg|moyenne|mittelwert|media|média|promedio|gemiddelde|среднее|平均值?"
_LABELS: dict[str, tuple[Statistic, ...]] = {
    rf"(?:.* )?(?:{TOTAL})(?: .*)?|all(?: .*)?|overall": (np.sum, np.mean),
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


def names_statistic(label: str) -> bool:
    """Whether a label is that of a summary, such as Total, Mean or SD."""
    return bool(_statistics_named(label))


def names_total_or_mean(label: str) -> bool:
    return np.mean in _statistics_named(label)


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

    def statistic_labels(self, row: int) -> tuple[str, ...]:
        return tuple(filter(names_statistic, filter(is_word, self.row(row))))

    def summarises(self, row: int, group: slice, statistics: tuple[Statistic, ...] = ()) -> bool:
        """Whether each number is the group's own, or its statistic. By default that is the one that the row names."""
        named = statistics or tuple(each for label in self.statistic_labels(row) for each in _statistics_named(label))
        if not named or group.stop - group.start < 2:
            return False
        places = [at for at in self.numeric_places(row) if not self._is_shared(row, at, group)] or self.numeric_places(
            row
        )
        return bool(places) and all(self.values_behind(row, place, group, named) is not None for place in places)

    def _is_shared(self, row: int, place: int, group: slice) -> bool:
        return any((values[group] == values[row]).all() for values in self.column_values(place))

    def is_beyond_chance(self, row: int) -> bool:
        """Whether the row has enough digits that its matching a mean is unlikely to be a coincidence."""
        places = self.numeric_places(row)
        return len(places) > 2 or any(re.search(r"[.,]\d*[1-9]", self.row(row)[place]) for place in places)

    def has_more_decimals(self, row: int) -> bool:
        """Whether some number in the row has more decimals than those above it, as a mean has."""

        def decimals(other: int, place: int) -> int:
            return max(map(len, re.findall(r"[.,](\d*[1-9])", self.row(other)[place])), default=0)

        above = range(max(row - FOOTER_ROWS, 0), row)
        return any(all(decimals(other, p) < decimals(row, p) for other in above) for p in self.numeric_places(row))

    def is_labelled_summary(self, row: int, end: int) -> bool:
        """Whether the row holds the statistic that its label names. One sum will do, but every mean must match."""
        if not (statistics := _statistics_named(self.first_word(row))) or not self.numeric_places(row):
            return False
        if np.sum in statistics and _is_sum_of(self, row, slice(end)):
            return True
        if not self.is_summary(row, end, tuple(each for each in statistics if each is not np.sum)):
            return False
        is_one_of_them = {np.min, np.max, np.median, np.ptp, len} & {*statistics}
        return not is_one_of_them and self.is_beyond_chance(row)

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


def _is_sentence(cell: str, rows: list[list[str]], place: int) -> bool:
    """Whether a cell has far more words than these rows have in its column."""
    return len(cell.split()) > max(2 * max(len(row[place].split()) for row in rows), 2)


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
    is_scattered, are_sparse, names_data = False, True, False
    for row in range(last, max(start - FOOTER_ROWS, 1) - 1, -1):
        line = cells.row(row)
        filled = [place for place, cell in enumerate(line) if cell]
        if not filled:
            break
        first, usual = line[filled[0]], [other[filled[0]] for other in upper]
        is_entry = first.endswith(":") and not any(cell.endswith(":") for cell in usual)  # "Exported:", then a date
        values = [
            p for p in filled if p in typed and (kinds[row - cells.start, p] == usual_kinds[p] or not is_word(line[p]))
        ]
        has_remark = any(_is_sentence(line[p], upper, p) and all(other[p] for other in upper[-2:]) for p in filled[1:])
        # A note may start with the name or number of what it is about. So does an observation that failed.
        is_numbered = values == filled[:1] and (has_remark or any(p in typed for p in filled[1:])) and not is_entry
        if (values and not is_entry and not is_numbered) or (not typed and len(filled) == width):
            break
        is_familiar = is_numbered or not all(cells.is_new(row, p, row) for p in filled if is_word(line[p]))
        is_marked = is_entry or (bool(FOOTNOTE.match(first)) and not any(map(FOOTNOTE.match, usual)))
        is_heading = len(filled) == 1 and not is_familiar and bool(NOTES_HEADING.fullmatch(first))
        if names_data := names_data or is_familiar or is_heading:
            opens_notes = has_remark if is_familiar else len(filled) == 1 or has_remark
            if is_heading or (is_marked and not is_familiar) or (row in gaps and opens_notes):
                start, are_sparse, names_data = row, True, False
            continue
        is_sentence = _is_sentence(first, upper, filled[0])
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


def _inner_summary_rows(cells: _Cells, end: int) -> list[int]:
    """The totals, means or medians that stand under each group of rows, or a first row that adds up the rest."""
    if end > 3 and np.sum in _statistics_named(cells.first_word(0)) and _is_sum_of(cells, 0, slice(1, end)):
        return [0]
    columns = [column.iloc[:end] for _, column in cells.text.items() if column.dtype.kind not in "if"]
    is_small = cells.text.size <= FEW_CELLS
    for words, statistic in ((TOTAL, np.sum), (_MEAN, np.mean), ("median", np.median)):
        label = rf"(?:^|[ (_])(?:{words})(?:$|[ :.()_])"
        if is_small or any(re.search(label, " ".join(row), re.I) for row in cells.tail):
            is_labelled = np.any([column.str.contains(label, case=False) for column in columns], axis=0)
            if rows := _group_summary_rows(cells, np.flatnonzero(is_labelled).tolist(), end, statistic):
                return rows
    unlabelled = np.flatnonzero(columns[0].eq("")).tolist() if is_small and columns else []
    means = _group_summary_rows(cells, unlabelled, end, np.mean)
    return means if not any(map(cells.first_word, means)) else []


def _group_summary_rows(cells: _Cells, labelled: list[int], end: int, statistic: Statistic) -> list[int]:
    """The labelled rows, with the statistics beside them, if most summarise the rows since the one before."""
    rows: list[int] = []
    matches: list[bool] = []
    known: set[tuple[str, ...]] = set()  # the labels of other statistics that have matched
    are_totals, is_telling, is_labelled = statistic is np.sum, False, set(labelled).__contains__
    for row in labelled if len(labelled) > 1 else ():
        if (start := rows[-1] + 1 if rows else 0) > row:
            continue
        first, last = row, row
        while first > start and cells.statistic_labels(first - 1):
            first -= 1
        first = next((other for other in range(first, row) if cells.summarises(other, slice(start, other))), row)
        group = slice(start, first)
        if first - start > 1 and len(matches) < FOOTER_ROWS:
            is_sum = are_totals and _is_sum_of(cells, row, group)
            matches.append(is_sum or cells.summarises(row, group, (np.mean if are_totals else statistic,)))
            is_telling = is_telling or is_sum or (matches[-1] and cells.is_beyond_chance(row))
            if len(matches) == FOOTER_ROWS and 2 * sum(matches) <= len(matches):
                return []
        while last + 1 < end and (is_labelled(last + 1) or _continues_summary(cells, last + 1, group, known, end)):
            last += 1
            known.add(cells.statistic_labels(last))
        rows += range(first, last + 1)
    is_grouped = are_totals or len(matches) > 1
    return rows if is_grouped and is_telling and 2 * sum(matches) > len(matches) else []


def _continues_summary(cells: _Cells, row: int, group: slice, known: set[tuple[str, ...]], end: int) -> bool:
    """Whether the row under a group's total or mean is another statistic, of the group or of the whole table."""
    if not (labels := cells.statistic_labels(row)):
        return False
    if cells.summarises(row, group):
        return True
    if labels in map(cells.statistic_labels, range(group.stop, row)):
        return False
    rest = [cells.statistic_labels(other) for other in range(row, min(end, row + SUMMARY_ROWS + 1))]
    closes_table = len({*rest} - {()}) == end - row  # each row that is left names another statistic
    return labels in known or (closes_table and cells.has_new_label(row, row))


def _is_sum_of(cells: _Cells, row: int, rows: slice) -> bool:
    sums = (cells.values_behind(row, place, rows, (np.sum,)) for place in cells.numeric_places(row))
    return any(used is not None and np.count_nonzero(used) > 1 for used in sums)


def without_footer(text: pd.DataFrame, gaps: Collection[int], job: ReadJob) -> pd.DataFrame:
    """The cells without summary rows and closing notes. `gaps` are the places of the rows that follow an empty one."""
    cells = _Cells(text, job)
    notes = _notes_start(cells, gaps)
    within = _inner_summary_rows(cells, notes)
    if summaries := within if len(within) > 1 else [*within, *_summary_rows(cells, notes, gaps)]:
        named = (next(iter(cells.statistic_labels(row)), cells.first_word(row)) for row in summaries)
        labels = listing(dict.fromkeys(f"“{label[:40]}”" for label in named if label))
        job.notes.append(f"Skipped {counted(len(summaries), 'summary row')}{f': {labels}' if labels else ''}.")
    elif names_total_or_mean(label := cells.first_word(last := notes - 1)) and cells.has_new_label(last, last):
        job.notes.append(f"The last row is labelled “{label}”. It was kept, as it does not summarise the others.")
    if notes < len(text):
        first = " ".join(filter(None, cells.row(notes)))[:60]
        job.notes.append(f"Skipped {counted(len(text) - notes, 'line')} below the table, starting with “{first}”.")
    return text.iloc[:notes].drop(text.index[summaries]) if summaries else text.iloc[:notes]
