"""Read one sheet of a workbook, in a process of its own whose memory is capped.

Two cells in opposite corners, or one cell with a repeat count, make a tiny file into billions of cells. The library
ends the process when it runs out of memory. This file is run as a script, and imports nothing of the package.
"""

import contextlib
import io
import pickle
import posixpath
import re
import sys
import zipfile
from collections.abc import Iterator
from typing import IO, Any
from xml.etree import ElementTree

import python_calamine as calamine

TOP_ROWS = 200
_NUMBER = re.compile(r"\W{0,3}\d[\d\W]*")
# Each from a first row or column up to a last one, counted from 0.
Spans = list[tuple[int, int]]


def _holds_data(sheet: Any) -> bool:
    """Whether a sheet looks like data. One of notes, or a list of variables, has few rows with numbers."""
    rows = sheet.to_python(nrows=TOP_ROWS)
    with_numbers = sum(any(_NUMBER.fullmatch(str(cell)) for cell in row) for row in rows)
    return sheet.width > 1 and with_numbers > 1 and 3 * with_numbers >= sum(any(row) for row in rows)


def _elements(stream: IO[bytes]) -> Iterator[tuple[str, dict[str, str]]]:
    """Each XML tag and its attributes, without their namespaces."""
    for event, element in ElementTree.iterparse(stream, ("start", "end")):
        if event == "start":
            yield element.tag.rpartition("}")[2], {key.rpartition("}")[2]: v for key, v in element.attrib.items()}
        else:
            element.clear()


def _hidden_in_xlsx(archive: zipfile.ZipFile, name: str) -> tuple[Spans, Spans]:
    def targets(part: str) -> list[dict[str, str]]:
        folder, file = posixpath.split(part)
        links = _elements(archive.open(posixpath.join(folder, "_rels", f"{file}.rels")))
        return [a | {"part": posixpath.join(folder, a["Target"]).lstrip("/")} for _, a in links if "Target" in a]

    book = next(link["part"] for link in targets("") if link["Type"].endswith("officeDocument"))
    key = next(a["id"] for tag, a in _elements(archive.open(book)) if tag == "sheet" and a["name"] == name)
    xml = archive.read(next(link["part"] for link in targets(book) if link["Id"] == key))
    rows, columns, row = [], [], 0
    for tag, a in _elements(io.BytesIO(xml)) if re.search(rb"hidden=.[1t]", xml) else ():
        row = int(a.get("r", row + 1)) if tag == "row" else row
        if tag == "row" and a.get("hidden") in ("1", "true"):
            rows.append((row - 1, row - 1))
        elif tag == "col" and a.get("hidden") in ("1", "true"):
            columns.append((int(a["min"]) - 1, int(a["max"]) - 1))
    return rows, columns


def _hidden_in_xls(content: bytes, name: str) -> tuple[Spans, Spans]:
    import xlrd

    book = xlrd.open_workbook(file_contents=content, formatting_info=True, on_demand=True, logfile=io.StringIO())
    sheet = book.sheet_by_name(name)
    rows = [(at, at) for at, row in sheet.rowinfo_map.items() if row.hidden]
    return rows, [(at, at) for at, column in sheet.colinfo_map.items() if column.hidden]


def _hidden_and_merged_in_ods(archive: zipfile.ZipFile, name: str) -> dict[str, Any]:
    hidden: dict[str, Spans] = {"row": [], "column": []}
    merged, passed, cell, is_inside = [], {"row": 0, "column": 0}, 0, False
    xml = archive.read("content.xml")
    for tag, a in _elements(io.BytesIO(xml)) if re.search(rb"visibility=|rows-spanned=.(?!1\D)", xml) else ():
        if tag == "table":
            is_inside = a.get("name") == name
        elif is_inside and (axis := tag.removeprefix("table-")) in passed:
            first, cell = passed[axis], 0
            passed[axis] += int(a.get(f"number-{axis}s-repeated", 1))
            hidden[axis] += [(first, passed[axis] - 1)] * (a.get("visibility", "visible") != "visible")
        elif is_inside and tag.endswith("table-cell"):
            row, down, across = passed["row"] - 1, *(int(a.get(f"number-{axis}s-spanned", 1)) for axis in passed)
            merged += [((row, cell), (row + down - 1, cell + across - 1))] * (down > 1)
            cell += int(a.get("number-columns-repeated", 1))
    return {"merged": merged, "hidden": (hidden["row"], hidden["column"])}


def _is_ods(content: bytes) -> bool:
    return content.startswith(b"PK") and "content.xml" in zipfile.ZipFile(io.BytesIO(content)).namelist()


def _hidden_and_merged(content: bytes, name: str) -> dict[str, Any]:
    """A sheet's hidden rows and columns, and in ods its merged cells, which calamine does not report."""
    if not content.startswith(b"PK"):
        return {"hidden": _hidden_in_xls(content, name)}
    archive = zipfile.ZipFile(io.BytesIO(content))
    return _hidden_and_merged_in_ods(archive, name) if _is_ods(content) else {"hidden": _hidden_in_xlsx(archive, name)}


def read_sheet(content: bytes, wanted: str | None, max_rows: int, max_columns: int, max_cells: int) -> dict[str, Any]:
    """The sheets' names, and the wanted or likeliest sheet. Its cells are left out if it is past the limits."""
    book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
    worksheets = [sheet for sheet in book.sheets_metadata if sheet.typ == calamine.SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in worksheets]
    visible = [sheet.name for sheet in worksheets if sheet.visible == calamine.SheetVisibleEnum.Visible]
    best, is_ods = None, _is_ods(content)
    for name in [name for name in names if name == wanted] if wanted else visible or names:
        sheet = book.get_sheet_by_name(name, load_merged_cells=not is_ods)
        height, width = (end + 1 for end in sheet.end or (0, 0))
        if width > max_columns or height - TOP_ROWS > max_rows or (height - TOP_ROWS) * width > max_cells:
            return {"names": names, "name": name, "shape": (height, width)}
        if _holds_data(sheet):
            best = sheet
            break
        if best is None or sheet.height * sheet.width > best.height * best.width:
            best = sheet
    if best is None:
        return {"names": names}
    found: dict[str, Any] = {"names": names, "name": best.name, "top": (best.start or (0, 0))[0]}
    found["merged"] = [] if is_ods else best.merged_cell_ranges
    with contextlib.suppress(Exception):  # a second, stricter parser must not refuse what calamine has read
        found |= _hidden_and_merged(content, best.name)
    return found | {"rows": best.to_python(skip_empty_area=False)}


def main() -> None:
    max_bytes, *request = pickle.load(sys.stdin.buffer)
    with contextlib.suppress(ImportError, ValueError):  # Windows and macOS have no such cap
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a dump would put the data on disk
        resource.setrlimit(resource.RLIMIT_AS, (max_bytes, max_bytes))
    try:
        answer = read_sheet(*request)
    except MemoryError:
        raise
    except BaseException as error:  # a panic in Rust is not an Exception
        answer = {"error": type(error).__name__, "message": str(error)}
    pickle.dump(answer, sys.stdout.buffer)


if __name__ == "__main__":
    main()
