"""A formula's expressions as spreadsheet formulas. A missing value is #N/A, which spreads as NA does.

Whatever depends only on levels is not translated. The formula's own functions work it out for each level, and the
sheet looks it up.
"""

import math
import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from glmcore.errors import InputError
from glmcore.export.workbook.cells import ROW, ConstantSheet, FormulaColumns, literal
from glmcore.export.workbook.equation import ModelEquation
from glmcore.export.workbook.inputs import row_names
from glmcore.formula.arguments import BadArgumentError, as_numbers, as_tuple, is_text, text_to_days
from glmcore.formula.dates import Calendar, calendar_of
from glmcore.formula.evaluation import Evaluator, bind_arguments
from glmcore.formula.factors import LEVEL_FUNCTIONS, cut_points
from glmcore.formula.syntax import COMPARISONS, Call, Name, Node, plain_name, unparse
from glmcore.formula.values import LOGICAL, Factor, as_factor, take_rows
from glmcore.support.arrays import Floats

MOST_CASES, MOST_INLINE = 20_000, 9
_SAME_NAME = ("exp", "sqrt", "abs", "sign", "trunc", "sin", "cos", "tan", "asin", "acos", "atan", "log10")
TEMPLATES = {name: name.upper() + "({0})" for name in _SAME_NAME} | {
    "-": "(-{0})",
    "*": "({0}*{1})",
    "/": "({0}/{1})",
    "%%": "MOD({0},{1})",
    "%/%": "INT({0}/{1})",
    "log2": "LOG({0},2)",
    "log1p": "LN(1+{0})",
    "expm1": "(EXP({0})-1)",
    "floor": "INT({0})",
    "ceiling": "(-INT(-{0}))",
    "qlogis": "(-LN(1/{0}-1))",
    "plogis": "(1/(1+EXP(MIN(-{0},700))))",
    "qnorm": "NORMSINV({0})",
    "pnorm": "NORMSDIST({0})",
    "as.numeric": "{0}",
    "as.integer": "TRUNC({0})",
    "as.Date": "INT({0})",
}
_ARITHMETIC = ("+", "*", "/", "^", "%%", "%/%", "pmin", "pmax")
_TAKE_TRUTHS = ("!", "&", "|")
_SEE_MISSING = ("is.na", "&", "|", "%in%", "ifelse")  # which can have a value where an argument has none
_CELL = re.compile(f"[A-Z]+{ROW}")


@dataclass(frozen=True)
class Computed:
    """A number, by its formula."""

    formula: str


@dataclass(frozen=True, eq=False)
class Enumerated:
    """One of a few values. The formula `case` says which, counting from 1."""

    case: str
    values: Floats | Factor

    def __len__(self) -> int:
        return len(self.values.codes if isinstance(self.values, Factor) else self.values)


def scale_constants(node: Node, evaluator: Evaluator) -> tuple[float, float]:
    """The centre and the spread that a call of scale() learned, from two points on its line."""
    far = 2.0**70
    at_zero, at_far = evaluator.learned[node](np.array([0, far]))
    spread = far / (at_far - at_zero)
    return float(-at_zero * spread), float(spread)


def cut_breaks(node: Call, evaluator: Evaluator) -> Floats:
    given = bind_arguments(node).arguments
    return cut_points(evaluator.value(given["x"]), evaluator.value(given["breaks"]))


class _AtCases(Evaluator):
    """An evaluator that is given the values of some expressions, in place of a table."""

    def __init__(self, evaluator: Evaluator, given: dict[Node, Any]) -> None:
        super().__init__(evaluator.data, evaluator.learned)
        self.outer, self.given = evaluator, given

    def apply(self, node: Call) -> Any:
        with np.errstate(all="ignore"):
            return super()._evaluate(node)

    def _evaluate(self, node: Node) -> Any:
        return self.given[node] if node in self.given else self.outer.value(node)


class CellTranslator:
    """Turns expressions into formulas on a row's cells, adding the working columns and lookup tables that they need."""

    def __init__(self, equation: ModelEquation, work: FormulaColumns, lookups: ConstantSheet) -> None:
        self.equation, self.evaluator, self.work, self.lookups = equation, equation.observed, work, lookups
        self.known: dict[Node, Computed | Enumerated] = {}  # to begin with, the inputs
        self.has_blanks = False  # whether any input may be missing
        self._codes: dict[tuple[Node, tuple[str, ...]], str] = {}

    def number(self, node: Node) -> str:
        """The formula of an expression's value as a number."""
        if not self._varies(node):
            return literal(float(as_numbers(self.evaluator.value(node))))
        if isinstance(found := self._translate(node), Computed):
            return found.formula
        return self._lookup(node, found.case, as_numbers(found.values))

    def cell(self, node: Node) -> str:
        """The same in a cell of its own, so that it is worked out once."""
        if not self._varies(node):
            return self.number(node)
        cell = self._in_cell(node, self.number(node))
        if isinstance(self.known[node], Computed):
            self.known[node] = Computed(cell)
        return cell

    def code(self, node: Node, levels: tuple[str, ...]) -> str:
        """The cell with a factor's place among these levels."""
        if (node, levels) not in self._codes:
            found = self._enumerated(node)
            self._codes[node, levels] = self._recoded(node, found.case, as_factor(found.values).recoded(levels))
        return self._codes[node, levels]

    def _varies(self, node: Node) -> bool:
        return any(Name(name) in self.known for name in row_names(node))

    def _in_cell(self, node: Node, formula: str) -> str:
        return formula if _CELL.fullmatch(formula) else self.work.add(plain_name(node), formula)

    def _recoded(self, node: Node, case: str, factor: Factor) -> str:
        return self._in_cell(node, self._lookup(node, case, np.where(factor.codes < 0, np.nan, factor.codes + 1)))

    def _lookup(self, node: Node, case: str, values: Floats) -> str:
        values = np.where(np.isfinite(values), values, np.nan)
        if np.array_equal(values, np.arange(len(values)) + 1):
            return case
        if len(values) <= MOST_INLINE:
            return f"CHOOSE({case},{','.join(map(literal, values))})"
        self.lookups.start("Case", plain_name(node))
        rows = [(place, None if math.isnan(value) else value) for place, value in enumerate(values.tolist(), 1)]
        found = f"INDEX({self.lookups.block(rows)[1]},{case})"
        return f"IF(ISNUMBER({found}),{found},NA())" if np.isnan(values).any() else found

    def _translate(self, node: Node) -> Computed | Enumerated:
        if node not in self.known:
            assert isinstance(node, Call)
            try:
                self.known[node] = self._translate_call(node)
            except BadArgumentError:
                raise _untranslatable(node, "mixes text with numbers") from None
        return self.known[node]

    def _translate_call(self, node: Call) -> Computed | Enumerated:
        function, given = node.function, bind_arguments(node)
        arguments = [*given.args, *given.kwargs.values()]
        varying = {each: self._translate(each) for each in arguments if self._varies(each)}
        if function in ("I", "("):
            return varying[arguments[0]]
        for each in varying:
            if function in LEVEL_FUNCTIONS:
                varying[each] = self._enumerated(each)
            elif function in _TAKE_TRUTHS or (function == "ifelse" and each is arguments[0]):
                varying[each] = self._as_truth(each)
        cases = {each: found for each, found in varying.items() if isinstance(found, Enumerated)}
        is_long_sum = function in _ARITHMETIC and len({found.case for found in cases.values()}) > 1
        if len(cases) == len(varying) and not is_long_sum:
            return self._by_cases(node, cases)
        if function in (*COMPARISONS, "%in%", "is.na"):
            return self._truth(node, self._condition(function, arguments))
        if function == "cut":
            return self._bands(node, given.arguments)
        return Computed(self._arithmetic(node, arguments))

    def _by_cases(self, node: Call, cases: dict[Node, Enumerated]) -> Enumerated:
        """A call's value at each combination of its arguments' cases."""
        if self.has_blanks and node.function in _SEE_MISSING:
            cases = {each: _with_missing_case(found) for each, found in cases.items()}
        sizes = {found.case: len(found) for found in cases.values()}
        if math.prod(sizes.values()) > MOST_CASES:
            raise _untranslatable(node, f"has over {MOST_CASES:,} combinations of levels")
        grid = dict(zip(sizes, np.indices(tuple(sizes.values())).reshape(len(sizes), -1), strict=True))
        at_grid = {each: take_rows(found.values, grid[found.case]) for each, found in cases.items()}
        values = _AtCases(self.evaluator, at_grid).apply(node)
        if not isinstance(values, Factor | np.ndarray):
            raise _untranslatable(node, "makes several columns inside another function")
        case = combined_place(list(sizes.items()))
        if len(sizes) > 1 and isinstance(values, Factor):  # so that cases do not multiply from call to call
            return Enumerated(self._recoded(node, case, values), replace(values, codes=np.arange(len(values.levels))))
        return Enumerated(self._in_cell(node, case), values)

    def _truth(self, node: Node, condition: str) -> Enumerated:
        return Enumerated(self.work.add(plain_name(node), f"IF({condition},2,1)"), Factor(np.arange(2), LOGICAL))

    def _as_truth(self, node: Node) -> Enumerated:
        found = self._translate(node)
        return found if isinstance(found, Enumerated) else self._truth(node, f"{found.formula}<>0")

    def _enumerated(self, node: Node) -> Enumerated:
        """An expression as one of the values that it had in the fit."""
        if isinstance(found := self._translate(node), Enumerated):
            return found
        fitted: Any = self.equation.fitted.variable(node)
        codes, first = np.unique(as_factor(fitted).codes, return_index=True)
        values = fitted[first[codes >= 0]]
        self.lookups.start("Case", plain_name(node))
        places, numbers = self.lookups.block(list(enumerate(values.tolist(), 1)))
        place = f"MATCH(SUMPRODUCT(MAX(({numbers}={found.formula})*{places})),{places},0)"
        return Enumerated(self.work.add(plain_name(node), place), values)

    def _condition(self, function: str, arguments: list[Node]) -> str:
        if function == "is.na":  # any other error stays one
            return f"IF(ISNA({(x := self.cell(arguments[0]))}),1,0*{x})"
        calendar = next(filter(None, (calendar_of(self.evaluator.value(each)) for each in arguments)), None)
        if function == "%in%":
            x, listed = self.cell(arguments[0]), self._constants(arguments[1], calendar)
            is_listed = f"OR({','.join(f'{x}={literal(value)}' for value in listed if not math.isnan(value)) or 0})"
            return f"IF(ISNA({x}),{int(np.isnan(listed).any())},{is_listed})" if self.has_blanks else is_listed
        left, right = (
            self._days(each, calendar) if self._varies(each) else literal(self._constants(each, calendar)[0])
            for each in arguments
        )
        return left + {"==": "=", "!=": "<>"}.get(function, function) + right

    def _days(self, node: Node, calendar: Calendar | None) -> str:
        """The formula of a number, or beside a date that of text which stands for one."""
        if calendar and isinstance(found := self._translate(node), Enumerated) and is_text(found.values):
            return self._lookup(node, found.case, text_to_days(found.values, calendar))
        return self.number(node)

    def _constants(self, node: Node, calendar: Calendar | None) -> list[float]:
        value = self.evaluator.value(node)
        return [float(as_numbers(each)) for each in as_tuple(text_to_days(value, calendar) if calendar else value)]

    def _bands(self, node: Call, given: dict[str, Node]) -> Enumerated:
        """The band of cut(). The first and the last case lie outside the breaks."""
        x, breaks = self.cell(given["x"]), cut_breaks(node, self.evaluator)
        is_right = "right" not in given or bool(self.evaluator.value(given["right"]))
        self.lookups.start("Break", plain_name(node))
        _, listed = self.lookups.block(list(enumerate(breaks.tolist(), 1)))
        case = f"1+SUMPRODUCT(--({x}{'>' if is_right else '>='}{listed}))"
        if "include_lowest" in given and self.evaluator.value(given["include_lowest"]):
            end, band = (1, 2) if is_right else (len(breaks), len(breaks))
            case = f"IF({x}=INDEX({listed},{end}),{band},{case})"
        closed_ends = breaks[1:] if is_right else breaks[:-1]
        values = self.evaluator.learned[node](np.r_[np.nan, closed_ends, np.nan])
        return Enumerated(self.work.add(f"Band of {plain_name(given['x'])}", case), values)

    def _arithmetic(self, node: Call, arguments: list[Node]) -> str:
        function, first = node.function, arguments[0]
        if function == "scale":
            centre, spread = scale_constants(node, self.evaluator)
            return f"(({self.number(first)}-{literal(centre)})/{literal(spread)})"
        if function == "round":
            return self._rounded(node, *arguments)
        if function == "^":
            if not self._varies(arguments[1]) and self._constants(arguments[1], None)[0] % 1 == 0:
                return f"({self.number(first)}^{self.number(arguments[1])})"
            # A spreadsheet would take the cube root of a negative number, which R does not.
            base, power = map(self.cell, arguments)
            return f"IF(AND({base}<0,{power}<>INT({power})),NA(),{base}^{power})"
        written = [self.number(each) for each in arguments]
        match function:
            case "+":
                return f"({'+'.join(written)})"
            case "pmin" | "pmax":
                return f"{function[1:].upper()}({','.join(written)})"
            case "log":
                return f"{'LOG' if written[1:] else 'LN'}({','.join(written)})"
            case "ifelse":
                return "IF({}<>0,{},{})".format(*written)
        if function not in TEMPLATES:
            raise _untranslatable(node, "stands inside another function")
        return TEMPLATES[function].format(*written)

    def _rounded(self, node: Node, x: Node, digits: Node | None = None) -> str:
        """R's round(), which takes a half to the even side."""
        if (places := 0 if digits is None else self._constants(digits, None)[0]) > 0:
            raise _untranslatable(node, "rounds a final 5 by its binary digits, which a spreadsheet hides")
        unit, cell = literal(10.0**-places), self.cell(x)
        return f"({unit}*IF(MOD({cell}/{unit},1)=0.5,2*ROUND({cell}/{unit}/2,0),ROUND({cell}/{unit},0)))"


def combined_place(places: list[tuple[str, int]]) -> str:
    """The formula of a combination's place, from each member's place and count. The last varies fastest."""
    (formula, _), *rest = places
    for place, count in rest:
        formula = f"({formula}-1)*{count}+{place}"
    return formula


def _with_missing_case(found: Enumerated) -> Enumerated:
    values = found.values
    longer = replace(values, codes=np.r_[values.codes, -1]) if isinstance(values, Factor) else np.r_[values, np.nan]
    return Enumerated(f"IF(ISNA({found.case}),{len(found) + 1},{found.case})", longer)


def _untranslatable(node: Node, reason: str) -> InputError:
    return InputError(
        f"{unparse(node)} has no spreadsheet formula, as it {reason}. Derive it as a column on the Data page."
    )
