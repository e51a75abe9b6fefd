"""The workbook as the bytes of an .xlsx file."""

import io
import math
from collections.abc import Sequence
from typing import Any

from glmcore.errors import InputError
from glmcore.export.scripts.dates import SHEET_DAYS_BEFORE_1970
from glmcore.export.workbook.calculator import Calculator
from glmcore.export.workbook.cells import HEADER_ROW, LARGEST, ROW, CellValue, ConstantSheet
from glmcore.export.workbook.equation import ModelEquation
from glmcore.export.workbook.inputs import base_row
from glmcore.export.workbook.notes import about_sheet, prediction_note
from glmcore.export.workbook.rating import combining_note, ratings
from glmcore.models.model import Model
from glmcore.support.interruption import checkpoint
from glmcore.support.memory import claim
from glmcore.tables.predictions import predict

USUAL_ROWS, MOST_FORMULAS = 100, 100_000
BYTES_PER_FORMULA = 800  # of memory, while the file is made
LINE_HEIGHT, PROSE_WIDTH = 15, 110  # in points, and in characters
_NUMBER_FORMATS = {"plain": "General", "text": "@", "date": "yyyy-mm-dd", "time": "yyyy-mm-dd hh:mm:ss"}
_HEADER = {"bold": True, "bottom": 1, "text_wrap": True, "valign": "bottom"}
_INPUT = {"bg_color": "#FFF9E5", "border": 1, "border_color": "#E0DCCB"}
_STYLES: dict[str, dict[str, Any]] = {
    **{name: {"num_format": pattern} for name, pattern in _NUMBER_FORMATS.items()},
    **{f"input {name}": _INPUT | {"num_format": pattern} for name, pattern in _NUMBER_FORMATS.items()},
    "input text": _INPUT | {"num_format": _NUMBER_FORMATS["text"], "indent": 1},
    "title": {"bold": True, "font_size": 13},
    "note": {"font_color": "#555555"},
    "header": _HEADER,
    "number header": _HEADER | {"align": "right"},
    "text header": _HEADER | {"indent": 1},
    "subheader": {"italic": True},
    "wrapped": {"text_wrap": True, "valign": "top"},
    "prediction": {"bold": True},
    "message": {"font_color": "#A33A00", "indent": 1},
    "working": {"font_color": "#777777"},
    "working header": _HEADER | {"bold": False, "font_color": "#777777"},
}


def prediction_workbook(model: Model, rows: int = USUAL_ROWS) -> bytes:
    """An .xlsx file that predicts as `predict` does, by live formulas, and holds the rating table but no data.

    It has formulas for `rows` rows of inputs, or as many as a file of moderate size can. A mixed model predicts for a
    new group, and a response such as log(y) is given in the units of y.
    """
    import xlsxwriter

    if not isinstance(rows, int) or rows < 1:
        raise InputError("rows is how many rows of inputs the workbook has formulas for: a whole number from 1.")
    calculator = Calculator(ModelEquation(model))
    rows = row_count(calculator, rows)
    claim(BYTES_PER_FORMULA * rows * len(calculator.work.columns))
    with xlsxwriter.Workbook(file := io.BytesIO(), {"in_memory": True}) as book:
        styles = {name: book.add_format(style) for name, style in _STYLES.items()}
        _write_predictions(book.add_worksheet("Predict"), calculator, rows, styles)
        _write_constants(book, _rating_sheet(calculator), styles, (30, 26, 14))
        _write_prose(book, about_sheet(calculator), styles)
        _write_constants(book, calculator.coefficients, styles, (36, 24, 22))
        if calculator.lookups.lines:
            _write_constants(book, calculator.lookups, styles, (24, 24))
    return file.getvalue()


def row_count(calculator: Calculator, wanted: int) -> int:
    """How many rows get formulas. A model without inputs has but one prediction."""
    most = max(MOST_FORMULAS // (len(calculator.work.columns) + len(calculator.titles)) // 10 * 10, 1)
    return min(wanted, most) if calculator.inputs else 1


def _rating_sheet(calculator: Calculator) -> ConstantSheet:
    model, sheet = calculator.equation.model, ConstantSheet("Rating table")
    for table in ratings(calculator.equation, calculator.columns, model.labels):
        sheet.start(table.title or "Rating table", style="title")
        for sentence in filter(None, [*table.rule, combining_note(model)]):
            sheet.add(sentence, style="note")
        sheet.start("Term", "Level", table.measure)
        sheet.block(table.one_way)
        for block in table.two_way:
            sheet.start(block.title, None, block.across, style="subheader")
            sheet.add(None, block.down, *block.columns, style="header")
            sheet.block([(None, label, *row) for label, row in zip(block.rows, block.values.tolist(), strict=True)])
    return sheet


def _write_constants(book: Any, constants: ConstantSheet, styles: dict[str, Any], widths: Sequence[int]) -> Any:
    """Add the sheet, and return it. The last of the `widths` serves any further columns."""
    sheet = book.add_worksheet(constants.name)
    for place in range(max(len(cells) for _, cells in constants.lines)):
        sheet.set_column(place, place, widths[min(place, len(widths) - 1)])
    for row, (style, cells) in enumerate(constants.lines):
        for place, value in enumerate(cells):
            is_case_number = place == 0 and style in _NUMBER_FORMATS
            _write_value(sheet, row, place, value, styles["plain" if is_case_number else style])
    return sheet


def _write_prose(book: Any, prose: ConstantSheet, styles: dict[str, Any]) -> None:
    sheet = _write_constants(book, prose, styles | {"plain": styles["wrapped"]}, (24, PROSE_WIDTH))
    for row, (_, cells) in enumerate(prose.lines):  # not every spreadsheet fits a row to its text on opening
        sheet.set_row(row, min(LINE_HEIGHT * (1 + len(str(cells[-1:])) // (PROSE_WIDTH - 10)), 400))


def _write_value(sheet: Any, row: int, place: int, value: CellValue, style: Any) -> None:
    if value is None:
        sheet.write_blank(row, place, None, style)
    elif isinstance(value, str):
        _write_text(sheet, row, place, value, style)
    elif math.isnan(value):
        sheet.write_string(row, place, "no estimate", style)
    else:
        sheet.write_number(row, place, min(max(value, -LARGEST), LARGEST), style)


def _write_text(sheet: Any, row: int, place: int, text: str, style: Any) -> None:
    if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take it for the XML of styled text
        sheet.write_rich_string(row, place, text[0], text[1], text[2:], style)
    else:
        sheet.write_string(row, place, text, style)


def _example(calculator: Calculator) -> list[float]:
    """The predictions for the made-up row. There are none if it falls in a band or a cell that the fit never saw."""
    row = base_row(calculator.columns)
    try:
        return predict(calculator.equation.model, row, groups="typical", back_transform=True)["estimate"].tolist()
    except InputError:
        return []


def _write_predictions(sheet: Any, calculator: Calculator, rows: int, styles: dict[str, Any]) -> None:
    lines = range(HEADER_ROW, HEADER_ROW + rows)  # counted from 0, so they start under the header
    how = (
        "Type in the shaded cells, or paste values. The first row is made up. "
        f"Formulas run to row {lines.stop:,}: for more, copy that whole row down."
    )
    _write_text(sheet, 0, 0, calculator.equation.model.formula, styles["title"])
    _write_text(sheet, 1, 0, how if calculator.inputs else "The model has no inputs.", styles["note"])
    _write_text(sheet, 2, 0, prediction_note(calculator.equation), styles["note"])
    _write_header(sheet, calculator, styles)
    for place, column in enumerate(calculator.inputs):
        style = styles[f"input {column.style}"]
        base = float(column.base) + SHEET_DAYS_BEFORE_1970 if column.calendar else column.base
        for row in lines:
            _write_value(sheet, row, place, base if row == lines.start else None, style)
        if source := calculator.lists.get(column.name):
            sheet.data_validation(lines.start, place, lines[-1], place, {"validate": "list", "source": f"={source}"})
    _write_formulas(sheet, calculator, lines, styles)


def _write_header(sheet: Any, calculator: Calculator, styles: dict[str, Any]) -> None:
    """Head and size the columns, and fold the working away."""
    row, work = HEADER_ROW - 1, calculator.work
    shown = [
        (each.name, bool(each.levels), max(map(len, each.levels), default=17 * (each.style == "time")))
        for each in calculator.inputs
    ]
    shown += [(title, False, 0) for title in calculator.titles]
    for place, (title, is_text, longest) in enumerate([*shown, ("Message", True, 57)]):
        _write_text(sheet, row, place, title, styles["text header" if is_text else "number header"])
        sheet.set_column(place, place, min(max(min(len(title), 25), longest, 9) + 4, 60))
    for place, (title, _) in enumerate(work.columns, work.start):
        _write_text(sheet, row, place, title, styles["working header"])
    sheet.set_column(work.start, work.start + len(work.columns) - 1, 16, None, {"level": 1, "hidden": True})
    sheet.set_column(work.start - 1, work.start - 1, 3, None, {"collapsed": True})
    sheet.outline_settings(True, True, False)
    sheet.set_row(row, 2 * LINE_HEIGHT)
    sheet.freeze_panes(HEADER_ROW, 0)


def _write_formulas(sheet: Any, calculator: Calculator, lines: range, styles: dict[str, Any]) -> None:
    start, work = len(calculator.inputs), calculator.work
    # A viewer that does not calculate shows the stored result, so the made-up row's is stored.
    stored = {place: value for place, value in enumerate(_example(calculator), start) if math.isfinite(value)}
    formulas = [(place, each, "prediction") for place, each in enumerate(calculator.predictions, start)]
    formulas.append((start + len(formulas), calculator.message, "message"))
    formulas += [(place, each, "working") for place, (_, each) in enumerate(work.columns, work.start)]
    for row in lines:
        checkpoint()
        for place, formula, style in formulas:
            result = stored.get(place, "") if row == lines.start else ""
            sheet.write_formula(row, place, formula.replace(ROW, str(row + 1)), styles[style], result)
