"""xlsx, xls and ods workbooks."""

import datetime
import io
from typing import Any

import numpy as np
import pandas as pd

from glmcore.errors import InputError
from glmcore.reading.archives import check_archive
from glmcore.reading.bounds import check_shape
from glmcore.reading.grid import read_grid
from glmcore.reading.layout import TOP_ROWS, find_layout
from glmcore.reading.numbers import is_number
from glmcore.reading.options import Job
from glmcore.reading.xls import check_xls


def _as_text(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:.15g}"
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, datetime.datetime):
        return str(cell).removesuffix(" 00:00:00")
    return str(cell)


def _holds_data(sheet: Any) -> bool:
    """A sheet of notes, or a list of variables, has few rows with numbers."""
    rows = sheet.to_python(nrows=TOP_ROWS)
    with_numbers = sum(any(is_number(_as_text(cell)) for cell in row) for row in rows)
    return sheet.width > 1 and with_numbers > 1 and 3 * with_numbers >= sum(any(row) for row in rows)


def _open_sheet(content: bytes, job: Job) -> Any:
    import python_calamine as calamine

    try:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
    except calamine.PasswordError as error:
        raise InputError(f"{job.name} is protected by a password. Save a copy without one.") from error
    worksheets = [sheet for sheet in book.sheets_metadata if sheet.typ == calamine.SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in worksheets]
    visible = [sheet.name for sheet in worksheets if sheet.visible == calamine.SheetVisibleEnum.Visible]
    best = None
    for name in [job.choose_sheet(names, "")] if job.options.sheet else visible or names:
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        check_shape(sheet.total_height, sheet.total_width, job, spare_rows=TOP_ROWS)
        if _holds_data(sheet):
            best = sheet
            break
        if best is None or sheet.height * sheet.width > best.height * best.width:
            best = sheet
    if best is None:
        raise InputError(f"{job.name} has no worksheets.")
    job.choose_sheet(names, best.name)
    return best


def read_workbook(content: bytes, job: Job) -> pd.DataFrame:
    if content.startswith(b"PK"):
        check_archive(content, job)
    elif content.startswith(b"\xd0\xcf"):
        check_xls(content, job)
    sheet = _open_sheet(content, job)
    rows = sheet.to_python(skip_empty_area=False)
    top = rows[: (sheet.start or (0, 0))[0] + TOP_ROWS + (job.options.header_row or 0)]
    layout = find_layout([[_as_text(cell) for cell in row] for row in top], job)
    text, stored = {}, {}
    for place, cells in enumerate(zip(*rows[layout.first_data_row :], strict=True)):
        text[place] = pd.Series([_as_text(cell) for cell in cells], dtype="str")
        stored[place] = np.array([cell if type(cell) in (int, float) else np.nan for cell in cells], dtype="float64")
    return read_grid(pd.DataFrame(text), layout, job, pd.DataFrame(stored))
