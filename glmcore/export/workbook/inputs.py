"""The columns that one types into the workbook, described in round figures so that no row shows through."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from glmcore.explain.numbers import cell_value
from glmcore.export.workbook.equation import ModelEquation
from glmcore.formula.dates import Calendar, calendar_of
from glmcore.formula.factors import LEVEL_FUNCTIONS
from glmcore.formula.functions import SUMMARIES
from glmcore.formula.syntax import Call, Name, Node, call, is_call, names_in, rewritten, walk
from glmcore.formula.values import LOGICAL, Factor
from glmcore.support.arrays import Floats


@dataclass(frozen=True)
class WorkbookInput:
    name: str
    base: str | float  # the first level, or a round number near the median
    levels: tuple[str, ...] = ()  # of text or of TRUE and FALSE
    choices: tuple[float, ...] = ()  # of numbers that the formula makes into levels
    span: tuple[float, float] | None = None  # of any other numbers, rounded outwards
    calendar: Calendar | None = None
    is_whole: bool = False
    may_be_blank: bool = False  # as the formula asks is.na() of it

    @property
    def style(self) -> str:
        """The name of its cells' format."""
        if self.calendar:
            return "time" if self.calendar.has_times else "date"
        return "text" if self.levels else "plain"

    def text(self, value: float) -> str:
        """One of its numbers for a reader, with every digit."""
        return self.calendar.text(value) if self.calendar else cell_value(value, 12)


def row_names(*nodes: Node) -> list[str]:
    """The names whose value in the row itself the nodes read. mean(x) is only a constant."""
    return names_in(
        *(rewritten(node, lambda part: call("NA") if is_call(part, *SUMMARIES) else part) for node in nodes)
    )


def input_columns(equation: ModelEquation) -> dict[str, WorkbookInput]:
    """Every column that the formula predicts from, whether or not a term that is left needs it."""
    formula = equation.model.design.formula
    calls = [part for node in equation.nodes for part in walk(node) if isinstance(part, Call)]
    asked = names_in(*(each for each in calls if each.function == "is.na"))
    every_call = (part for node in formula.all_variables for part in walk(node) if isinstance(part, Call))
    as_levels = {argument for each in every_call if each.function in LEVEL_FUNCTIONS for argument in each.arguments}
    exposures = set(formula.all_offsets) - set(formula.all_variables)
    found = {}
    for name in equation.names:
        values, may_be_blank = equation.fitted.column(name), name in asked
        if isinstance(values, Factor):
            seen = values.seen_levels()
            first = next((each[0] for each in _fitted_levels(equation, name) if each[0] in seen), seen[0])
            found[name] = WorkbookInput(name, first, LOGICAL if values.is_logical else seen, may_be_blank=may_be_blank)
            continue
        calendar, known = calendar_of(values), np.asarray(values)[np.isfinite(values)]
        if Name(name) in as_levels:
            choices = tuple(np.unique(known).tolist())
            found[name] = WorkbookInput(name, choices[0], choices=choices, calendar=calendar, may_be_blank=may_be_blank)
            continue
        is_whole = not (known % 1).any()
        base, span = round_figures(known, is_whole)
        if call("log", Name(name)) in exposures and name not in names_in(*formula.all_variables):
            found[name] = WorkbookInput(name, 1.0)  # any exposure is as good as another
        else:
            found[name] = WorkbookInput(name, base, (), (), span, calendar, is_whole, may_be_blank)
    return found


def _fitted_levels(equation: ModelEquation, name: str) -> list[tuple[str, ...]]:
    """The levels of each of the design's factors that is made of this column alone, reference first."""
    designs = (part.design for part in equation.model.parts)
    return [levels for design in designs for node, levels in design.levels.items() if names_in(node) == [name]]


def _round_step(length: float, is_whole: bool) -> float:
    """The largest of 1, 2 and 5 times a power of ten that is no longer than `length`."""
    power = 10.0 ** math.floor(math.log10(length or 1))
    return max(power * max(times for times in (1, 2, 5) if times == 1 or times * power <= length), is_whole)


def _multiple(count: float, step: float) -> float:
    return float(f"{count * step:.12g}")


def round_figures(values: Floats, is_whole: bool) -> tuple[float, tuple[float, float]]:
    """A round number near the median, and round numbers just outside the range. An indicator's base is 0."""
    low, middle, high = np.quantile(values, [0, 0.5, 1], method="lower").tolist()
    step = _round_step((high - low) / 20, is_whole)
    base = _multiple(round(middle / step), step)
    if is_whole and high - low == 1:
        base = low
    elif not low <= base <= high:  # as in a skewed column, where zero might have no log
        base = float(f"{middle:.2g}")
    return base, (_multiple(math.floor(low / step), step), _multiple(math.ceil(high / step), step))


def round_stops(span: tuple[float, float], is_whole: bool) -> Floats:
    """Round values across a span: every whole number where there are up to a hundred, and otherwise 20 to 50."""
    low, high = span
    step = 1.0 if is_whole and high - low <= 100 else _round_step((high - low) / 20, is_whole)
    return np.array([_multiple(i, step) for i in range(math.ceil(low / step - 1e-9), int(high / step + 1e-9 + 1))])


def base_row(columns: dict[str, WorkbookInput]) -> pd.DataFrame:
    """The made-up row of every column's base value, as `predict` takes it."""
    row = {name: [each.base == LOGICAL[1] if each.levels == LOGICAL else each.base] for name, each in columns.items()}
    return pd.DataFrame(row, index=pd.RangeIndex(1))
