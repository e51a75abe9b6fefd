"""Turn the cells under a header, in a sheet or a text file, into a table."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from glmcore.errors import InputError, counted
from glmcore.reading.column_types import read_columns
from glmcore.reading.footer import without_footer
from glmcore.reading.layout import Layout
from glmcore.reading.options import ReadJob
from glmcore.reading.standardise import unique_names


def _is_blank_row(text: pd.DataFrame) -> np.ndarray:
    blank = np.ones(len(text), dtype=bool)
    for _, cells in text.items():
        blank &= cells.str.strip(" \t\xa0\x00\x1a").eq("").to_numpy()
        if not blank.any():
            break
    return blank


def _data_rows(text: pd.DataFrame, job: ReadJob, has_no_blanks: bool, last_blocks: Collection[int]) -> pd.DataFrame:
    blank = np.zeros(len(text), dtype=bool) if has_no_blanks else _is_blank_row(text)
    gaps = np.cumsum(~blank)[blank].tolist() if blank.any() else []
    if gaps:
        text = text[~blank]
        job.notes.append(f"Skipped {counted(len(gaps), 'empty row')}.")
    if text.empty:
        raise InputError(f"{job.name} has no rows of data below its header. Check the header row and the delimiter.")
    return without_footer(text, {*gaps, *(len(text) - rows for rows in last_blocks)}, job)


def read_grid(
    text: pd.DataFrame,
    layout: Layout,
    job: ReadJob,
    stored: pd.DataFrame | None = None,
    parsed_with: str = "",
    last_blocks: Collection[int] = (),
) -> pd.DataFrame:
    """Make a table of the cells under a header. `text` has "" for an empty cell, and columns numbered from 0.

    With `parsed_with`, a decimal mark, every row has a number and some columns are numbers already. `last_blocks` says
    how many rows follow each of the last empty lines, which the parsers of text leave out.
    """
    text = _data_rows(text, job, bool(parsed_with), last_blocks)
    header = layout.names + [""] * (text.shape[1] - len(layout.names))
    kept = [
        at for at in text.columns if header[at] or text[at].dtype.kind in "if" or not _is_blank_row(text[[at]]).all()
    ]
    if len(kept) < text.shape[1]:
        job.notes.append(f"Skipped {counted(text.shape[1] - len(kept), 'empty column')}.")
    names = unique_names([header[place] for place in kept], job)
    if stored is not None:
        stored = stored.loc[text.index, kept].set_axis(names, axis=1)
    table = read_columns(text[kept].set_axis(names, axis=1).reset_index(drop=True), stored, job, parsed_with)

    first = table[names[0]]
    if job.used.header_row and len(kept) > 1 and header[kept[0]] in ("", "Unnamed: 0") and _could_be_row_labels(first):
        job.notes.append("The first column has no name, so it labels the rows.")
        labels = first.astype("int64") if first.dtype.kind == "f" else first
        return table.iloc[:, 1:].set_axis(pd.Index(labels.array))
    return table


def _could_be_row_labels(column: pd.Series) -> bool:
    whole = column.dtype.kind != "f" or column.map(float.is_integer).all()
    return bool(whole and column.notna().all() and column.is_unique)
