"""Type rows into workbooks, and have one run of LibreOffice recalculate them all."""

import io
import os
import shutil
import subprocess

import openpyxl
import pandas as pd
import pytest

from glmcore.export.workbook.cells import HEADER_ROW


def input_names(sheet):
    """The headings of the cells that hold no formula."""
    pairs = zip(sheet[HEADER_ROW], sheet[HEADER_ROW + 1], strict=True)
    return [title.value for title, cell in pairs if title.value is not None and cell.data_type != "f"]


def typed_in(content, rows):
    """The workbook with these rows as its inputs, and with no stored results."""
    book = openpyxl.load_workbook(io.BytesIO(content))
    for place, name in enumerate(input_names(sheet := book["Predict"]), 1):
        for row, value in enumerate(rows[name].tolist(), HEADER_ROW + 1):
            (cell := sheet.cell(row, place)).value = None if pd.isna(value) else value
            cell.data_type = "s" if isinstance(value, str) else cell.data_type
    book.save(file := io.BytesIO())
    return file.getvalue()


def predict_sheet(content):
    """The Predict sheet's stored values, with "" for an empty cell."""
    sheet = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)["Predict"]
    header, *lines = sheet.iter_rows(HEADER_ROW, values_only=True)
    return pd.DataFrame([["" if value is None else value for value in line] for line in lines], columns=header)


def recalculated(workbooks, folder):
    """By name, each workbook's bytes after LibreOffice has opened and saved it."""
    if not shutil.which("soffice"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("There is no soffice on PATH.")
    files = {name: f"{place}.xlsx" for place, name in enumerate(workbooks)}
    for name, file in files.items():
        (folder / file).write_bytes(workbooks[name])
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", "xlsx", "--outdir", "done", *files.values()]
    subprocess.run(command, cwd=folder, check=True, capture_output=True, timeout=600)
    return {name: (folder / "done" / file).read_bytes() for name, file in files.items()}
