"""From the cells under a header, in a sheet or a text file, to a table."""

import re

import numpy as np
import pandas as pd

from glmcore.errors import InputError, counted
from glmcore.reading.cells import read_columns
from glmcore.reading.layout import Layout, is_word
from glmcore.reading.numbers import is_number, parse_numbers
from glmcore.reading.options import Job
from glmcore.reading.tidy import unique_names
from glmcore.reading.words import clean_cell, clean_cells

FOOTER_ROWS = 20
FOOTNOTE = re.compile(r"```|[#*©]+ ?\w|(data )?(source|note|quelle|fuente|fonte)s? ?:", re.IGNORECASE)
SUMMARY = re.compile(r"((grand )?totals?|totale|totaal|sum|summe|gesamt|mean|average|moyenne):?", re.IGNORECASE)


def _blank_rows(text: pd.DataFrame) -> np.ndarray:
    blank = np.ones(len(text), dtype=bool)
    for _, cells in text.items():
        blank &= cells.str.strip(" \t\xa0\x00\x1a").eq("").to_numpy()
        if not blank.any():
            break
    return blank


def _summarizes(text: pd.DataFrame) -> bool:
    """Whether the last row holds the sum or the mean of some column above it."""
    for _, cells in text.items():
        for decimal in ".," if is_number(clean_cell(cells.iloc[-1])) else "":
            values = parse_numbers(clean_cells(cells), decimal)
            above = values[:-1][np.isfinite(values[:-1])]
            if len(above) > 1 and above.any() and np.isclose([above.sum(), above.mean()], values[-1], 1e-3, 0).any():
                return True
    return False


def _without_footer(text: pd.DataFrame, job: Job) -> pd.DataFrame:
    for _ in range(min(FOOTER_ROWS, len(text) - 1)):
        last = [clean_cell(cell) for cell in text.iloc[-1]]
        label = next(filter(None, last), "")
        first_column = text.iloc[:FOOTER_ROWS, 0].iloc[:-1]
        if label and last[1:] and not any(last[1:]):
            under_numbers = is_word(label) and all(is_number(cell.strip()) for cell in first_column)
            if not (under_numbers or FOOTNOTE.match(label)):
                break
        elif not SUMMARY.fullmatch(label) or text.iloc[:-1, last.index(label)].str.strip().eq(label).any():
            break
        elif not _summarizes(text):
            job.notes.append(f"The last row is labelled “{label}”. It is kept: filter it out if it is a summary.")
            break
        job.notes.append(f"Skipped the row “{label[:60]}” below the data.")
        text = text.iloc[:-1]
    return text


def _data_rows(text: pd.DataFrame, job: Job) -> pd.DataFrame:
    if (blank := _blank_rows(text)).any():
        text = text[~blank]
        job.notes.append(f"Skipped {counted(int(blank.sum()), 'empty row')}.")
    if text.empty:
        raise InputError(f"{job.name} has no rows of data below its header. Check the header row and the delimiter.")
    return _without_footer(text, job)


def read_grid(
    text: pd.DataFrame, layout: Layout, job: Job, stored: pd.DataFrame | None = None, parsed_with: str = ""
) -> pd.DataFrame:
    """`text` has "" for an empty cell, and its columns are numbered from 0.

    With `parsed_with`, a decimal mark, every row is known to be data and some columns are numbers already.
    """
    text = text if parsed_with else _data_rows(text, job)
    header = layout.names + [""] * (text.shape[1] - len(layout.names))
    kept = [
        place
        for place in text.columns
        if header[place] or text[place].dtype.kind in "if" or not _blank_rows(text[[place]]).all()
    ]
    if len(kept) < text.shape[1]:
        job.notes.append(f"Skipped {counted(text.shape[1] - len(kept), 'empty column')}.")
    names = unique_names([header[place] for place in kept], job)
    if stored is not None:
        stored = stored.loc[text.index, kept].set_axis(names, axis=1)
    table = read_columns(text[kept].set_axis(names, axis=1).reset_index(drop=True), stored, job, parsed_with)

    first = table[names[0]]
    if job.used.header_row and len(kept) > 1 and header[kept[0]] in ("", "Unnamed: 0") and _labels_rows(first):
        job.notes.append("The first column has no name, so it labels the rows.")
        labels = first.astype("int64") if first.dtype.kind == "f" else first
        return table.iloc[:, 1:].set_axis(pd.Index(labels.array))
    return table


def _labels_rows(column: pd.Series) -> bool:
    whole = column.dtype.kind != "f" or column.map(float.is_integer).all()
    return bool(whole and column.notna().all() and column.is_unique)
