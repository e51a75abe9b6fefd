"""Read SPSS, Stata and SAS files, with their value labels."""

import io
from collections.abc import Mapping
from typing import Any

import pandas as pd

from glmcore.errors import listing
from glmcore.reading.options import ReadJob
from glmcore.reading.size_limits import check_shape, check_unpacked, max_unpacked_bytes
from glmcore.reading.standardise import tidy_typed
from glmcore.reading.stored_dates import stored_times
from glmcore.reading.text_cells import clean_cell
from glmcore.reading.variable_labels import stored_labels


def with_labels(column: pd.Series, labels: Mapping[Any, str]) -> pd.Series:
    """The column with labels for its codes, as a Categorical in their order. Unchanged if some value has no label."""
    codes = sorted((code for code in labels if pd.notna(code)), key=lambda code: (isinstance(code, str), code))
    if not (column.isin(codes) | column.isna() | column.isin([""])).all():
        return column
    names = {code: clean_cell(labels[code]) or str(code) for code in codes}
    return column.map(names).astype(pd.CategoricalDtype(list(dict.fromkeys(names.values()))))


def read_labelled(reader: str, content: bytes, job: ReadJob) -> pd.DataFrame:
    import pyreadstat

    read = getattr(pyreadstat, reader)
    encoding = job.options.encoding or None
    _, declared = read(io.BytesIO(content), metadataonly=True, encoding=encoding)
    rows, columns = max(declared.number_rows or 0, 0), max(declared.number_columns or 0, 1)
    row_bytes = max(sum(declared.variable_storage_width.values()), 1)
    check_shape(rows, columns, job)
    check_unpacked(rows * row_bytes, content, job)
    # A file may leave its number of rows unsaid. One row past the limits is enough to refuse it.
    most = min(job.limits.rows, job.limits.cells // columns, max_unpacked_bytes(content, job) // row_bytes)
    # The library knows only some formats of dates, and wraps a duration at 24 hours.
    table, declared = read(
        io.BytesIO(content), encoding=encoding, row_limit=0 if rows else most + 1, disable_datetime_conversion=True
    )
    check_shape(len(table), columns, job)
    check_unpacked(len(table) * row_bytes, content, job)

    times = []
    for name in (name for name, kind in declared.readstat_variable_types.items() if kind != "string"):
        display = declared.original_variable_types.get(name) or ""
        if (converted := stored_times(table[name].to_numpy(float), display, reader)) is not None:
            table[name] = converted
            times += [name] * (converted.dtype.kind == "f")
    if times:
        job.notes.append(f"Read the times in {listing(times)} as seconds.")
    kept_codes = {}
    for name, labels in declared.variable_value_labels.items():
        table[name] = with_labels(table[name], labels)
        if table[name].dtype != "category" and table[name].isin(labels).any():
            kept_codes[name] = {code: labels[code] for code in table[name].unique().tolist() if code in labels}
            examples = listing((f"{str(code).removesuffix('.0')} is “{label}”" for code, label in labels.items()), 3)
            job.notes.append(f"{name} keeps its codes, because only some have labels: {examples}.")
    tidied, titles = tidy_typed(table, job), map(declared.column_names_to_labels.get, table.columns)
    job.labels = stored_labels(tidied, titles, (kept_codes.get(name, {}) for name in table.columns))
    return tidied
