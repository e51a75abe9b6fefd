"""The workbook as the bytes of an .xlsx file."""

import io
import math
from collections.abc import Sequence
from typing import Any

from glmcore.errors import InputError
from glmcore.export.workbook.calculator import EPOCH, Calculator
from glmcore.export.workbook.cells import HEADER_ROW, LARGEST, ROW, CellValue, ConstantSheet
from glmcore.export.workbook.equation import ModelEquation
from glmcore.export.workbook.inputs import base_row
from glmcore.export.workbook.notes import about_sheet, prediction_note
from glmcore.export.workbook.rating import combining_note, ratings
from glmcore.models.model import Model
from glmcore.support.interruption import checkpoint
from glmcore.support.memory import claim
from glmcore.tables.predictions import predict

USUAL_ROWS, MOST_FORMULAS = 100, 200_000
BYTES_PER_FORMULA = 800  # of memory, while the file is made
_NUMBER_FORMATS = {"plain": "General", "text": "@", "date": "yyyy-mm-dd", "time": "yyyy-mm-dd hh:mm:ss"}
_HEADER = {"bold": True, "bottom": 1, "text_wrap": True, "valign": "bottom"}
_STYLES: dict[str, dict[str, Any]] = {
    **{name: {"num_format": pattern} for name, pattern in _NUMBER_FORMATS.items()},
    **{
        f"input {name}": {"num_format": pattern, "bg_color": "#FFF9E5", "border": 1, "border_color": "#E0DCCB"}
        for name, pattern in _NUMBER_FORMATS.items()
    },
    "title": {"bold": True, "font_size": 13},
    "note": {"font_color": "#555555"},
    "header": _HEADER,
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
        _write_constants(book, about_sheet(calculator), styles | {"plain": styles["wrapped"]}, (24, 110))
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


def _write_constants(book: Any, constants: ConstantSheet, styles: dict[str, Any], widths: Sequence[int]) -> None:
    sheet = book.add_worksheet(constants.name)
    for place, width in enumerate(widths):
        sheet.set_column(place, place + 30 * (place == len(widths) - 1 > 1), width)
    for row, (style, cells) in enumerate(constants.lines):
        for place, value in enumerate(cells):
            is_case_number = place == 0 and style in _NUMBER_FORMATS
            _write_value(sheet, row, place, value, styles["plain" if is_case_number else style])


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


def _write_predictions(sheet: Any, calculator: Calculator, rows: int, styles: dict[str, Any]) -> None:
    model, inputs, work = calculator.equation.model, calculator.inputs, calculator.work
    first, last, message_place = HEADER_ROW, HEADER_ROW + rows - 1, work.start - 2
    _write_text(sheet, 0, 0, model.formula, styles["title"])
    how = (
        "Type in the shaded cells, or paste values. The first row is made up. "
        f"Formulas run to row {last + 1:,}: for more, copy that whole row down."
    )
    sheet.write_string(1, 0, how if inputs else "The model has no inputs.", styles["note"])
    _write_text(sheet, 2, 0, prediction_note(calculator.equation), styles["note"])
    for place, title in enumerate([*(each.name for each in inputs), *calculator.titles, "Message"]):
        _write_text(sheet, first - 1, place, title, styles["header"])
        longest = max(map(len, [title, *(inputs[place].levels if place < len(inputs) else ())]))
        is_time = place < len(inputs) and inputs[place].style == "time"
        sheet.set_column(place, place, 60 if place == message_place else min(max(longest + 3, 12, 20 * is_time), 30))
    for place, (title, _) in enumerate(work.columns, work.start):
        _write_text(sheet, first - 1, place, title, styles["working header"])
    sheet.set_column(work.start, work.start + len(work.columns) - 1, 16, None, {"level": 1, "hidden": True})
    sheet.set_column(work.start - 1, work.start - 1, 3, None, {"collapsed": True})
    sheet.outline_settings(True, True, False)
    sheet.set_row(first - 1, 32)
    sheet.freeze_panes(first, 0)

    for place, column in enumerate(inputs):
        style = styles[f"input {column.style}"]
        for row in range(first + 1, last + 1):
            sheet.write_blank(row, place, None, style)
        _write_value(sheet, first, place, float(column.base) + EPOCH if column.calendar else column.base, style)
        if source := calculator.lists.get(column.name):
            sheet.data_validation(first, place, last, place, {"validate": "list", "source": f"={source}"})

    # A viewer that does not calculate shows the stored result, so the made-up row's is stored.
    example = predict(model, base_row(calculator.columns), groups="typical", back_transform=True)["estimate"]
    stored = {place: value for place, value in enumerate(example.tolist(), len(inputs)) if math.isfinite(value)}
    formulas = [(place, each, "prediction") for place, each in enumerate(calculator.predictions, len(inputs))]
    formulas.append((message_place, calculator.message, "message"))
    formulas += [(place, each, "working") for place, (_, each) in enumerate(work.columns, work.start)]
    for row in range(first, last + 1):
        checkpoint()
        for place, formula, style in formulas:
            result = stored.get(place, "") if row == first else ""
            sheet.write_formula(row, place, formula.replace(ROW, str(row + 1)), styles[style], result)
