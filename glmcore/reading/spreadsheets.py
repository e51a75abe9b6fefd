"""Read xlsx, xls and ods workbooks."""

import datetime
import io
import pickle
import subprocess
import sys
import zipfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from glmcore.errors import InputError, counted, listing
from glmcore.reading.grid import read_grid
from glmcore.reading.layout import TOP_ROWS, Layout, find_layout
from glmcore.reading.options import ReadJob
from glmcore.reading.size_limits import check_shape, check_unpacked, max_unpacked_bytes, too_large_error
from glmcore.support.memory import claim, present_job

# What the library may take for each byte that a file may unpack to, and for itself.
MEMORY_PER_BYTE, MEMORY_TO_START = 7, 60_000_000


@dataclass(frozen=True)
class Sheet:
    """One sheet, as workbook_worker.py returns it. Places are counted from 0, and spans include both ends."""

    names: list[str] = field(default_factory=list)
    name: str = ""
    shape: tuple[int, int] = (0, 0)
    top: int = 0  # the first row with a cell
    rows: list[list[Any]] = field(default_factory=list)
    merged: list[tuple[tuple[int, int], tuple[int, int]]] = field(default_factory=list)
    hidden: tuple[list[tuple[int, int]], list[tuple[int, int]]] = ([], [])  # rows, then columns
    error: str = ""
    message: str = ""


def _as_text(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:.15g}"
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, datetime.datetime):
        return str(cell).removesuffix(" 00:00:00")
    return str(cell)


def _read_sheet_in_worker(content: bytes, job: ReadJob) -> Sheet:
    unpacked = 2 * len(content)  # as an xls file's cells would be in XML
    if content.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            check_unpacked(unpacked := sum(member.file_size for member in archive.infolist()), content, job)
            if not any(name.lower().endswith((".rels", "content.xml")) for name in archive.namelist()):
                raise InputError(f"{job.name} is a zip archive, not a workbook. Unpack it, or save it as xlsx.")
    limits, memory = job.limits, MEMORY_TO_START + MEMORY_PER_BYTE * max_unpacked_bytes(content, job)
    if present_job():  # the worker may take no more than has been set aside for it
        claim(memory := min(memory, 2 * MEMORY_TO_START + MEMORY_PER_BYTE * unpacked))
    request = pickle.dumps((memory, content, job.options.sheet, limits.rows, limits.columns, limits.cells))
    # -P keeps this folder, whose numbers.py would hide Python's own, off the path.
    command = [sys.executable, "-P", str(Path(__file__).with_name("workbook_worker.py"))]
    done = subprocess.run(command, input=request, capture_output=True, check=False)
    if done.returncode:
        if done.returncode < 0 or b"memory" in done.stderr.lower():
            raise too_large_error(content, job)
        raise RuntimeError(done.stderr.decode(errors="replace").strip().rpartition("\n")[2])
    check_unpacked(len(done.stdout), content, job)
    sheet = Sheet(**pickle.loads(done.stdout))
    if sheet.error == "PasswordError":
        raise InputError(f"{job.name} is protected by a password. Save a copy without one.")
    if sheet.error and b"opendocument" in content[:200]:  # the library gives no cause for these
        raise InputError(f"{job.name} is damaged, or its cells are past the limit. Save it again, or export it as CSV.")
    if sheet.error:
        raise ValueError(sheet.message)
    if not sheet.names:
        raise InputError(f"{job.name} has no worksheets.")
    job.choose_sheet(sheet.names, sheet.name)
    check_shape(*sheet.shape, job, spare_rows=TOP_ROWS)
    return sheet


def _list_column_names(places: Any, layout: Layout) -> str:
    return listing(name for place, name in enumerate(layout.names) if name and place in places)


def _fill_merged(sheet: Sheet, layout: Layout, job: ReadJob) -> None:
    """Copy a cell that is merged down a group into all its rows. The file stores it in the first row only."""
    reached: dict[int, int] = {}
    for (first, column), (last, right) in sorted(sheet.merged):
        is_data = max(layout.first_data_row, reached.get(column, 0)) <= first < len(sheet.rows)
        if is_data and first < last and column == right < len(sheet.rows[first]):
            for row in sheet.rows[first + 1 : last + 1]:
                if row[column] == "" and row.count("") < len(row):
                    row[column] = sheet.rows[first][column]
            reached[column] = last + 1
    if names := _list_column_names(reached, layout):
        job.notes.append(f"Gave each merged cell's value to all of its rows in {names}.")


def _note_hidden(sheet: Sheet, layout: Layout, job: ReadJob) -> None:
    rows, columns = np.zeros(len(sheet.rows), dtype=bool), np.zeros(len(layout.names), dtype=bool)
    for hidden, spans in zip((rows, columns), sheet.hidden, strict=True):
        for first, last in spans:
            hidden[first : last + 1] = True
    lines = [at + 1 for at in np.flatnonzero(rows) if at >= layout.first_data_row and set(sheet.rows[at]) != {""}]
    if lines:
        where = f"on line{'s' * (len(lines) > 1)} {listing(lines, 6)} of the sheet"
        job.notes.append(f"Read {counted(len(lines), 'row')} that the sheet hides or filters out, {where}.")
    if names := _list_column_names(np.flatnonzero(columns), layout):
        job.notes.append(f"Read columns that the sheet hides: {names}.")


def _in_seconds(cell: Any) -> Any:
    """A duration as seconds, and any other cell as it is. The library gives a duration under a day as a time of day."""
    if isinstance(cell, datetime.time):
        cell = datetime.datetime.combine(datetime.date.min, cell) - datetime.datetime.min
    return cell.total_seconds() if isinstance(cell, datetime.timedelta) else cell


def read_workbook(content: bytes, job: ReadJob) -> pd.DataFrame:
    sheet = _read_sheet_in_worker(content, job)
    top = sheet.rows[: sheet.top + TOP_ROWS + (job.options.header_row or 0)]
    layout = find_layout([[_as_text(cell) for cell in row] for row in top], job)
    _fill_merged(sheet, layout, job)
    _note_hidden(sheet, layout, job)
    text, stored, durations = {}, {}, []
    for place, cells in enumerate(zip(*sheet.rows[layout.first_data_row :], strict=True)):
        if datetime.timedelta in set(map(type, cells)):
            cells = tuple(map(_in_seconds, cells))
            durations.append(place)
        text[place] = pd.Series([_as_text(cell) for cell in cells], dtype="str")
        stored[place] = np.array([cell if type(cell) in (int, float) else np.nan for cell in cells], dtype="float64")
    if names := _list_column_names(durations, layout):
        job.notes.append(f"Read the durations in {names} as seconds.")
    return read_grid(pd.DataFrame(text), layout, job, pd.DataFrame(stored))
