"""Give a table from any format the same plain names, index and types."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from glmcore.errors import InputError, listing
from glmcore.reading.dates import note_stray_cells, read_dates, read_numeric_dates
from glmcore.reading.numbers import stray_words
from glmcore.reading.numeric_labels import has_long_integers, integers_as_text, merging_labels, merging_remark
from glmcore.reading.options import AS_TEXT, ReadJob
from glmcore.reading.size_limits import check_shape
from glmcore.reading.text_cells import clean_cells, clean_name

EXACT_INTEGERS = 2**53


def unique_names(given: Iterable[object], job: ReadJob) -> list[str]:
    """Make column names unique as R does: V3 for a third column without one, and x.1 for a second x."""
    wanted = [clean_name(name) or f"V{place}" for place, name in enumerate(given, 1)]
    taken, repeats, names = set(wanted), dict.fromkeys(wanted, -1), []
    for name in wanted:
        repeats[name] += 1
        while repeats[name] and f"{name}.{repeats[name]}" in taken:
            repeats[name] += 1
        names.append(f"{name}.{repeats[name]}" if repeats[name] else name)
    if renamed := [name for name in names if name not in taken]:
        job.notes.append(f"Numbered the column names that repeat: {listing(renamed)}.")
    return names


def _with_standard_dtype(column: pd.Series) -> pd.Series:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column
    kind = pd.api.types.infer_dtype(column) if column.dtype == object else column.dtype.kind
    if kind in ("M", "date", "datetime", "datetime64"):
        return pd.to_datetime(column, errors="coerce").dt.as_unit("us")
    if kind in ("b", "boolean"):
        return column.astype("boolean" if column.hasnans else "bool")
    if kind in ("i", "u") and not column.hasnans and column.max() <= np.iinfo("int64").max:
        return column.astype("int64")
    if kind in ("i", "u", "f", "integer", "floating", "mixed-integer-float", "decimal", "empty"):
        values = column.astype("float64")
        return values.astype("int64") if _all_whole(values.iloc[:100]) and _all_whole(values) else values
    return column.astype("str")


def _all_whole(values: pd.Series) -> bool:
    return bool(((values == np.trunc(values)) & (values.abs() < EXACT_INTEGERS)).all())


def _mask_missing_codes(column: pd.Series, missing: Iterable[str]) -> pd.Series:
    words = pd.Series(list(missing), dtype="str")
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.remove_categories(column.cat.categories.intersection(words))
    if column.dtype.kind == "M":
        return column.mask(column.astype("str").isin(words))
    numbers = pd.to_numeric(words.str.replace(",", "."), errors="coerce").dropna()
    return column.mask(column.isin(numbers if column.dtype.kind in "if" else words))


def tidy_typed(table: pd.DataFrame, job: ReadJob) -> pd.DataFrame:
    """Tidy the names and types of a table whose format stores types. Text stays text, but loses its padding."""
    table = table.set_axis(unique_names(table.columns, job), axis=1)
    for name in table.columns:
        column = table[name]
        if column.dtype.kind == "m":
            column = column.dt.total_seconds()
            job.notes.append(f"Read the durations in {name} as seconds.")
        if has_long_integers(column) and (labels := merging_labels(text := integers_as_text(column), column, name)):
            column = text
            job.notes.append(f"{merging_remark(labels)} in {name}.")
        # R's NA is a signalling NaN, which makes numpy warn at every use.
        column = _with_standard_dtype(column.mask(column.isna()) if column.dtype.kind == "f" else column)
        as_text = name in job.options.text_columns or (column.dtype.kind == "M" and job.options.dates == AS_TEXT)
        if column.dtype == "str" or as_text:
            column = clean_cells(column.astype("str").reset_index(drop=True)).replace("", np.nan)
        table[name] = column.array
    return table


def finish_table(table: pd.DataFrame, job: ReadJob, first_row: int) -> pd.DataFrame:
    """Check a table that has been read, number its rows, blank the codes for missing, and convert its dates."""
    if table.empty:
        raise InputError(f"{job.name} holds a table with no {'columns' if len(table) else 'rows'}.")
    check_shape(len(table), len(table.columns), job)
    if unknown := [name for name in job.options.text_columns if name not in table.columns]:
        raise InputError(f"text_columns names {listing(unknown)}, but the columns are {listing(table.columns, 12)}.")
    if not table.index.is_unique:
        table = table.reset_index(drop=True)
        job.notes.append("The row labels repeat, so the rows are numbered instead.")
    if table.index.equals(pd.RangeIndex(len(table))):
        table.index = pd.RangeIndex(first_row, first_row + len(table))
    columns: dict[Any, pd.Series] = {}
    missing = job.options.missing
    for name, column in table.items():
        columns[name] = _with_standard_dtype(_mask_missing_codes(column, missing) if missing else column)
        if column.dtype == "str" and name not in job.options.text_columns and len(stray := stray_words(column)):
            note_stray_cells(str(name), "numbers", stray, job)
    if job.options.dates != AS_TEXT:
        has_no_types = job.used.header_row is not None
        columns |= read_dates(columns, job) | (read_numeric_dates(columns, job) if has_no_types else {})
    if empty := [name for name, column in columns.items() if not column.count()]:
        job.notes.append(f"There are no values in {listing(empty)}.")
    return pd.DataFrame(columns, copy=False)
