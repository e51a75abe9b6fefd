"""The formulas of the Predict sheet, with the coefficients and the lists of levels that they read."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from glmcore.export.scripts.dates import SHEET_DAYS_BEFORE_1970
from glmcore.export.workbook.cells import HEADER_ROW, ROW, ConstantSheet, FormulaColumns, column_letters, literal
from glmcore.export.workbook.curves import CurveAxis
from glmcore.export.workbook.equation import FactorAxis, ModelEquation, PartEquation, TermAxis, TermTable
from glmcore.export.workbook.expressions import CellTranslator, Computed, Enumerated, combined_place
from glmcore.export.workbook.inputs import WorkbookInput, input_columns, row_names
from glmcore.export.workbook.means import mean_formulas, output_titles
from glmcore.formula.syntax import Name, plain_name, unparse
from glmcore.formula.terms import term_label
from glmcore.formula.values import LOGICAL, Factor

DETERMINED = 1e-7  # how near zero the sum of an undetermined direction must be
NO_VALUE = "No prediction: these inputs fall outside the model's bands, or give a term or the mean an impossible value."
UNDETERMINED = "No prediction: the data had no such combination of inputs."


@dataclass(frozen=True)
class _AxisCells:
    """A variable in the sheet: the cell that picks a row of coefficients, and what each of that row multiplies."""

    place: str
    rows: Sequence[str]
    multipliers: dict[str, str]  # formulas, by their titles


class Calculator:
    """A row is its inputs, its predictions and a message, and then the working."""

    def __init__(self, equation: ModelEquation) -> None:
        self.equation, self.columns = equation, input_columns(equation)
        self.inputs = [self.columns[name] for name in row_names(*equation.nodes) if name in self.columns]
        self.titles = output_titles(equation.model)
        self.coefficients, self.lookups = ConstantSheet("Coefficients"), ConstantSheet("Levels")
        self.lists: dict[str, str] = {}  # by input, the address of its drop-down list
        self.work = FormulaColumns(len(self.inputs) + len(self.titles) + 2)
        self._translator = CellTranslator(equation, self.work, self.lookups)
        self._axes: dict[TermAxis, _AxisCells] = {}
        self._has_constants = False

        status = self._read_inputs()
        self.work.condition = f"ISNUMBER({status})"
        etas = self._add_sums([(each, each.part.title) for each in equation.parts], "Linear predictor")
        formulas = mean_formulas(equation, etas, self._constant)
        means = [self.work.add(f"{title}, unchecked", each) for title, each in zip(self.titles, formulas, strict=True)]
        open_parts = [(each.undetermined, each.part.title) for each in equation.parts if each.undetermined]
        checks = self._add_sums(open_parts, "Zero if the data determines the row")

        verdict = f'IF(COUNT({means[0]}:{means[-1]})<{len(means)},"{NO_VALUE}",1)'
        if checks:
            is_open = f"SUMPRODUCT(ABS({checks[0]}:{checks[-1]}))>{literal(DETERMINED)}"
            verdict = f'IFERROR(IF({is_open},"{UNDETERMINED}",{verdict}),"{NO_VALUE}")'
        caution, final = self._extrapolation(), self.work.add("1 if there is a prediction", verdict)
        self.predictions = [f'IF(ISNUMBER({final}),{mean},"")' for mean in means]
        self.message = f"IF(ISNUMBER({final}),{caution},IF(ISNUMBER({status}),{final},{status}))"

    def _read_inputs(self) -> str:
        """Add a column for each input, with its number or else a message. Return the cell with the first message."""
        if not self.inputs:
            return self.work.add("1 if the inputs can be read", "1")
        self.work.condition = f"COUNTA($A{ROW}:${column_letters(len(self.inputs) - 1)}{ROW})>0"
        cells = [self._read(each, column_letters(place)) for place, each in enumerate(self.inputs)]
        return self.work.add("1 if the inputs can be read", _first_text(cells, "1"))

    def _read(self, column: WorkbookInput, letter: str) -> str:
        typed, days = letter + ROW, SHEET_DAYS_BEFORE_1970 * bool(column.calendar)

        def message(words: str) -> str:
            return f'{letter}${HEADER_ROW}&" {words}"'

        unknown = message("is not one of the levels in its list.")
        listed: Sequence[str | float] = column.levels or [each + days for each in column.choices]
        if listed:
            self.lookups.start("Case", column.name)
            places, self.lists[column.name] = self.lookups.block(list(enumerate(listed, 1)), column.style)
        if column.levels:
            # LibreOffice holds TRUE as 1 in a cell that is formatted for text.
            is_truth = (
                f"OR(ISLOGICAL({typed}),{typed}=0,{typed}=1)" if column.levels == LOGICAL else f"ISLOGICAL({typed})"
            )
            text = f'IF({is_truth},IF({typed},"TRUE","FALSE"),{typed}&"")'
            # MATCH would ignore case, and take * and ? for wildcards.
            found = f"SUMPRODUCT(EXACT({self.lists[column.name]},{text})*{places})"
            value = f"IFERROR(MATCH({found},{places},0),{unknown})"
        else:
            value = f"{typed}-{days}" if days else typed
            if column.choices:
                value = f"IF(SUMPRODUCT(--({self.lists[column.name]}={typed}))>0,{value},{unknown})"
            wrong = message(f"is not a {'date' if days else 'number'}.")
            value = f"IF(AND(ISNUMBER({typed}),NOT(ISLOGICAL({typed}))),{value},{wrong})"
        blank = "NA()" if column.may_be_blank else message("is empty.")
        if "" not in column.levels:
            value = f"IF(IFERROR(LEN({typed}),1)=0,{blank},{value})"
        cell = self.work.add(f"{column.name}, as read", value)
        self._translator.has_blanks |= column.may_be_blank
        self._translator.known[Name(column.name)] = self._as_variable(column, cell)
        return cell

    def _as_variable(self, column: WorkbookInput, cell: str) -> Computed | Enumerated:
        if not isinstance(factor := self.equation.fitted.column(column.name), Factor):
            return Computed(cell)
        listed = Factor(np.arange(len(column.levels)), column.levels).recoded(factor.levels)
        return Enumerated(cell, replace(listed, origin=factor.origin))

    def _extrapolation(self) -> str:
        """The formula of a caution on the first number that lies beyond the data."""
        cells = []
        for place, column in enumerate(self.inputs):
            if column.span:
                x, (low, high) = self._translator.cell(Name(column.name)), map(literal, column.span)
                words = f'"Extrapolation: "&{column_letters(place)}${HEADER_ROW}&" is outside the range of the data."'
                cells.append(
                    self.work.add(f"{column.name}, range", f"IFERROR(IF(OR({x}<{low},{x}>{high}),{words},0),0)")
                )
        return _first_text(cells, '""') if cells else '""'

    def _constant(self, name: str, value: float) -> str:
        if not self._has_constants:
            self.coefficients.start("Other parameters", None, "Value")
            self._has_constants = True
        return self.coefficients.block([(name, None, value)])[2]

    def _add_sums(self, parts: list[tuple[PartEquation, str]], title: str) -> list[str]:
        """Add each part's terms, and then the parts' sums side by side. Return the cells of those."""
        titles = [f"{title}: {own}" if own else title for _, own in parts]
        sums = [self._sum(part, heading) for (part, _), heading in zip(parts, titles, strict=True)]
        return [self.work.add(heading, each) for heading, each in zip(titles, sums, strict=True)]

    def _sum(self, part: PartEquation, title: str) -> str:
        self.coefficients.start(title, "Level", "Coefficient")
        constants = [self.coefficients.block([(name, None, value)])[2] for name, value in part.constants.items()]
        formulas = [(term_label(table.term), self._term(table)) for table in part.terms]
        formulas += [(f"offset({unparse(node)})", self._translator.number(node)) for node in part.offsets]
        cells = [self.work.add(f"Term {name}", formula) for name, formula in formulas]
        return "+".join(constants + [f"SUM({cells[0]}:{cells[-1]})" for _ in cells[:1]]) or "0"

    def _term(self, table: TermTable) -> str:
        """Write out a term's coefficients, and return the formula that picks a row of them and multiplies it."""
        for axis in table.axes:
            if axis not in self._axes:
                self._axes[axis] = self._axis_cells(axis)
        axes, values = [self._axes[axis] for axis in table.axes], table.values
        # Each axis in turn leaves the front, and comes last as a pair: its rows and its multipliers.
        for axis in table.axes:
            if isinstance(axis, CurveAxis):
                values = np.tensordot(values, axis.polynomials, (0, 0))
            else:
                values = np.moveaxis(values, 0, -1)[..., None]
        labels = ["; ".join(filter(None, each)) for each in itertools.product(*(axis.rows for axis in axes))]
        values = values.transpose(*range(0, values.ndim, 2), *range(1, values.ndim, 2)).reshape(len(labels), -1)
        name, products = term_label(table.term), list(itertools.product(*(axis.multipliers.items() for axis in axes)))
        if len(products) > 1:
            titles = (" × ".join(title for title, _ in each if title) or "1" for each in products)
            self.coefficients.add(name, "Times:", *titles, style="subheader")
        rows = [(name, label, *row) for label, row in zip(labels, values.tolist(), strict=True)]
        _, _, *ranges = self.coefficients.block(rows)
        if places := [(axis.place, len(axis.rows)) for axis in axes if axis.place]:
            place = combined_place(places)
            place = self.work.add(f"Row for {name}", place) if len(places) > 1 and len(ranges) > 1 else place
            ranges = [f"INDEX({each},{place})" for each in ranges]
        pairs = zip(ranges, products, strict=True)
        return "+".join("*".join([found, *(formula for _, formula in each if formula)]) for found, each in pairs)

    def _axis_cells(self, axis: TermAxis) -> _AxisCells:
        name = plain_name(axis.node)
        if isinstance(axis, FactorAxis):
            return _AxisCells(self._translator.code(axis.node, axis.levels), axis.levels, {"": ""})
        x = self._translator.cell(axis.node)
        if not isinstance(axis, CurveAxis):
            return _AxisCells("", ("",), {name: x})
        self.lookups.start(f"Piece of {unparse(axis.call)}", f"From {name}", "Origin")
        starts, origins = [-np.inf, *axis.knots.tolist()], axis.origins.tolist()
        _, start, origin = self.lookups.block(list(zip(itertools.count(1), starts, origins)))
        place, rows = "", [""]
        if len(axis.knots):
            place = self.work.add(f"Piece of {unparse(axis.call)}", f"MATCH({x},{start},1)")
            origin, rows = f"INDEX({origin},{place})", [f"piece {i + 1}" for i in range(len(origins))]
        title = f"({name} − origin)"
        distance = self.work.add(title, f"{x}-{origin}")
        powers = {f"{title}^{power}": f"{distance}^{power}" for power in range(2, axis.degree + 1)}
        return _AxisCells(place, rows, {"": "", title: distance} | powers)


def _first_text(cells: list[str], otherwise: str) -> str:
    """The formula of the first text among cells that stand side by side."""
    every = f"{cells[0]}:{cells[-1]}"  # SUMPRODUCT only makes the MATCH take an array, in any spreadsheet
    return f"IFERROR(INDEX({every},1,SUMPRODUCT(MATCH(1,1*ISTEXT({every}),0))),{otherwise})"
