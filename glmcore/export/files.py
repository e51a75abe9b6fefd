"""Any table or chart as the bytes of a file."""

import codecs
import io
import math
import re
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow.csv import write_csv

from glmcore.charts.base import Chart
from glmcore.errors import InputError, listing
from glmcore.export.document import Document, Grid, Paragraph, index_as_columns, printable
from glmcore.export.figure_options import FigureOptions
from glmcore.export.latex import latex_table
from glmcore.export.pictures import CHART_FORMATS, render_chart
from glmcore.export.word_document import word_file
from glmcore.support.memory import claim

TABLE_FORMATS = {"csv": "CSV", "xlsx": "Excel", "docx": "Word", "tex": "LaTeX"}
MOST_ROWS = {"csv": math.inf, "xlsx": 200_000, "docx": 2_000, "tex": 2_000}
MOST_CELLS = {"csv": math.inf, "xlsx": 5_000_000, "docx": 40_000, "tex": 40_000}
BYTES_PER_CELL = {"csv": 35, "xlsx": 350, "docx": 4_000, "tex": 400}  # of memory, while the file is made
MIME_TYPES = {
    "csv": "text/csv",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "docx": "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
    "tex": "application/x-tex",
    "html": "text/html",
    "svg": "image/svg+xml",
    "pdf": "application/pdf",
    "png": "image/png",
}
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")


def table_file(table: pd.DataFrame, kind: str, title: str = "Table", shown: pd.DataFrame | None = None) -> bytes:
    """The table as a file of a `kind` in TABLE_FORMATS. CSV and Excel keep every digit; Word and LaTeX are rounded.

    Excel takes the table as it was `shown` for a second sheet.
    """
    if kind not in TABLE_FORMATS:
        raise InputError(f"A table is saved as {listing(TABLE_FORMATS, last='or')}, not as {kind}.")
    if not fits_format(table.shape, kind):
        size = f"{len(table):,} rows by {table.shape[1]:,} columns"
        raise InputError(f"The table has {size}, too many for {TABLE_FORMATS[kind]}. Save it as CSV.")
    claim(BYTES_PER_CELL[kind] * table.size)
    if kind == "csv":
        return _csv_file(index_as_columns(table))
    if kind == "xlsx":
        return _excel_file([(title, index_as_columns(table)), *([] if shown is None else [("As shown", shown)])])
    return grid_file(Grid.of(table, title), kind)


def grid_file(grid: Grid, kind: str, note: str = "") -> bytes:
    if kind == "docx":
        return word_file(Document("", "", [grid, *[Paragraph(note, style="note")] * bool(note)]))
    return latex_table(grid, note).encode()


def fits_format(shape: tuple[int, int], kind: str) -> bool:
    return shape[0] <= MOST_ROWS[kind] and math.prod(shape) <= MOST_CELLS[kind]


def chart_file(
    chart: Chart, kind: str, width: int = 620, height: int = 340, options: FigureOptions | None = None
) -> bytes:
    """The chart as a file of a `kind` in CHART_FORMATS. `options` have their own size."""
    if kind not in CHART_FORMATS:
        raise InputError(f"A chart is saved as {listing(CHART_FORMATS, last='or')}, not as {kind}.")
    if options:
        return render_chart(options.applied_to(chart), kind, *options.pixels, options.dpi)
    return render_chart(chart, kind, width, height)


def escape_formula(value: Any) -> Any:
    """The value, after an apostrophe if it starts like a formula, which a spreadsheet would run."""
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def _csv_file(table: pd.DataFrame) -> bytes:
    safe = pa.table(
        [_arrow_column(column) for _, column in table.items()], [escape_formula(str(name)) for name in table.columns]
    )
    # Arrow quotes all text, so a spreadsheet set to semicolons finds no cell within it. Excel needs the BOM.
    (file := io.BytesIO()).write(codecs.BOM_UTF8)
    write_csv(safe, file)
    return file.getvalue()


def _arrow_column(column: pd.Series) -> pa.Array:
    if column.dtype.kind in "iuf":
        return pa.array(column, from_pandas=True)
    codes, values = pd.factorize(column)
    return pa.array([str(escape_formula(value)) for value in values], pa.large_string()).take(
        pa.array(codes, mask=codes < 0)
    )


def _excel_file(sheets: list[tuple[str, pd.DataFrame]]) -> bytes:
    import xlsxwriter

    with xlsxwriter.Workbook(file := io.BytesIO(), {"in_memory": True}) as book:
        for title, table in sheets:
            _write_sheet(book, title, table)
    return file.getvalue()


def _write_sheet(book: Any, title: str, table: pd.DataFrame) -> None:
    sheet = book.add_worksheet(re.sub(r"[\[\]:*?/\\']", " ", printable(title))[:31].strip() or "Table")
    bold = book.add_format({"bold": True, "bottom": 1})
    for j, (name, column) in enumerate(table.items()):
        sheet.write_string(0, j, str(name), bold)
        for i, (value, missing) in enumerate(zip(column.tolist(), column.isna().tolist(), strict=True), 1):
            if isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value):
                sheet.write_number(i, j, value)
            elif not missing:
                sheet.write_string(i, j, str(value))
        widest = max(len(str(value)) for value in [name, *column.iloc[:200]]) if column.dtype.kind == "O" else 11
        sheet.set_column(j, j, min(max(widest, len(str(name))) + 2, 70))
    sheet.freeze_panes(1, 0)
