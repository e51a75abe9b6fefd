"""Work out a formula's variables on the rows of a table."""

import difflib
import inspect
import keyword
from typing import Any

import numpy as np
import pandas as pd

from glmcore.errors import InputError, listing
from glmcore.formula.arguments import BadArgumentError, Learned, as_numbers, is_column, text_to_days
from glmcore.formula.dates import Calendar, Days, dates_to_days
from glmcore.formula.functions import FUNCTIONS, LEARNERS
from glmcore.formula.syntax import OPERATORS, Call, Constant, Name, Node, is_call, unparse, walk
from glmcore.formula.values import BasisColumns, Factor, Variable, as_factor, from_column
from glmcore.support.arrays import Floats

# R's predefined names, which a column of the same name hides.
PREDEFINED: dict[str, float | bool] = {"pi": np.pi, "T": True, "F": False}
FEWEST_TOGETHER, MOST_ROWS_TOGETHER = 20, 5_000  # otherwise the copy costs more than it saves
_BY_ROW = "x", "y", "by", "time", "time2", "event"  # the arguments that are given again to what a function learned
_SIGNATURES = {name: inspect.signature(function) for name, function in (FUNCTIONS | LEARNERS).items()}


class Evaluator:
    """Evaluates expressions on a table. `learned` keeps knots and centres, so new rows expand as fitted ones did."""

    def __init__(self, data: pd.DataFrame, learned: dict[Node, Learned] | None = None) -> None:
        self.data = data
        self.learned = {} if learned is None else learned
        self.columns: dict[str, Floats | Factor] = {}

    def variable(self, node: Node) -> Variable:
        """Evaluate a node that must give one value for each row."""
        if not isinstance(value := self.value(node), BasisColumns) and not is_column(value):
            raise InputError(f"{unparse(node)} does not give one value for each row. Use a column of the table.")
        return value

    def value(self, node: Node) -> Any:
        """Evaluate a node to a variable, one value, or a tuple of values."""
        with np.errstate(all="ignore"):
            return self._evaluate(node)

    def column(self, name: str) -> Floats | Factor:
        if name not in self.columns:
            if name not in self.data.columns:
                raise self._no_column_error(name)
            if isinstance(column := self.data[name], pd.DataFrame):
                raise InputError(f"The table has more than one column called {name}. Rename one of them.")
            self.columns[name] = self._with_fitted_calendar(name, from_column(column))
        return self.columns[name]

    def read_together(self, names: list[str]) -> None:
        """Fetch those of many short columns that are plain numbers at once. One by one, pandas takes far longer."""
        data = self.data
        if len(names) < FEWEST_TOGETHER or len(data) > MOST_ROWS_TOGETHER or not data.columns.is_unique:
            return
        dtypes = dict(zip(data.columns.tolist(), data.dtypes.tolist(), strict=True))
        plain = [name for name in names if isinstance(dtypes.get(name), np.dtypes.Float64DType)]
        block = np.ascontiguousarray(data[plain].to_numpy(float).T)
        self.columns |= {name: self._with_fitted_calendar(name, row) for name, row in zip(plain, block, strict=True)}

    def _with_fitted_calendar(self, name: str, values: Floats | Factor) -> Floats | Factor:
        """A column in the calendar that it had in the fit. New rows may give dates as text, days, or with no zone."""
        if not isinstance(calendar := self.learned.get(Name(name)), Calendar):
            if isinstance(values, Days):
                self.learned[Name(name)] = values.calendar
            return values
        if isinstance(values, Days) and values.calendar.zone is None and calendar.zone is not None:
            return calendar(dates_to_days(calendar.in_zone(values.calendar.column(values).dt)))
        try:
            return calendar(as_numbers(text_to_days(values, calendar)))
        except BadArgumentError as error:
            raise InputError(f"{name} was a date in the fit, so it {error}.") from None

    def labels(self, node: Node) -> Factor:
        """Evaluate a grouping variable as a factor. Its levels may be unsorted, as sorting can outlast a fit."""
        column = self.data.get(node.name) if isinstance(node, Name) else None
        if isinstance(column, pd.Series) and (column.dtype.kind in "iu" or isinstance(column.dtype, pd.StringDtype)):
            codes, values = pd.factorize(column.array)
            names = values.tolist() if column.dtype.kind in "iu" else np.asarray(values).tolist()
            return Factor(codes, tuple(map(str, names)))
        if isinstance(value := self.variable(node), BasisColumns):
            raise InputError(f"{unparse(node)} has several columns, so it cannot name the groups.")
        return as_factor(value)

    def _no_column_error(self, name: str) -> InputError:
        names = {str(column).casefold(): unparse(Name(str(column))) for column in self.data.columns}
        near = difflib.get_close_matches(name.casefold()[:100], names, 1)
        hint = f"Did you mean {names[near[0]]}?" if near else f"Its columns are {listing(names.values(), 12)}."
        return InputError(f"The table has no column called {name}. {hint}")

    def _evaluate(self, node: Node) -> Any:
        if isinstance(node, Constant):
            return node.value
        if isinstance(node, Name):
            predefined = node.name in PREDEFINED and node.name not in self.data.columns
            return PREDEFINED[node.name] if predefined else self.column(node.name)
        try:
            return self._evaluate_call(node)
        except BadArgumentError as error:
            raise InputError(f"In the formula, {unparse(node)} {error}.") from None

    def _evaluate_call(self, node: Call) -> Any:
        given = bind_arguments(node)
        given.arguments = {
            name: tuple(map(self._evaluate, nodes)) if isinstance(nodes, tuple) else self._evaluate(nodes)
            for name, nodes in given.arguments.items()
        }
        if node.function in FUNCTIONS:
            return FUNCTIONS[node.function](*given.args, **given.kwargs)
        if node not in self.learned:
            self.learned[node] = LEARNERS[node.function](*given.args, **given.kwargs)
        return self.learned[node](*(given.arguments[name] for name in _BY_ROW if name in given.arguments))


def allows_missing(node: Node, value: Variable) -> bool:
    """Whether a variable's missing values are meant, as with a level left out of factor(). log(-1) is a mistake."""
    return isinstance(value, Factor) or any(is_call(part, "NA", "cut", "factor") for part in walk(node))


def r_name(parameter: str) -> str:
    """The name that R gives a function's parameter: na.rm for na_rm."""
    return parameter.rstrip("_").replace("_", ".").replace("boundary", "Boundary").replace(".result", "_result")


def bind_arguments(node: Call) -> inspect.BoundArguments:
    """The call's arguments by parameter, matched as in R: names first, which may be shortened, then places."""
    if node.function not in _SIGNATURES:
        raise _not_allowed_error(node)
    signature = _SIGNATURES[node.function]
    names = list(signature.parameters)
    keywords = {}
    for key, value in node.keywords:
        name = key.lower().replace(".", "_") + "_" * keyword.iskeyword(key)
        longer = [other for other in names if other.startswith(name)]
        keywords[longer[0] if len(longer) == 1 else name] = value
    arguments = list(node.arguments)
    for place, parameter in enumerate(signature.parameters.values()):
        if parameter.kind is parameter.POSITIONAL_OR_KEYWORD and parameter.name in keywords and place < len(arguments):
            arguments.insert(place, keywords.pop(parameter.name))
    try:
        return signature.bind(*arguments, **keywords)
    except TypeError:
        raise BadArgumentError(f"has the wrong arguments. It takes {listing(map(r_name, names), 7)}") from None


def _not_allowed_error(node: Call) -> InputError:
    if node.function == "offset":
        return InputError("An offset is a term of its own with one argument: y ~ x + offset(log(years)).")
    if node.function == "||":
        return InputError("|| belongs in a random term such as (x || group). For 'or', write a single |.")
    if node.function == ".":
        return InputError(f"'{node.function}' has a meaning among the predictors only, and not inside a function.")
    allowed = sorted({*_SIGNATURES, "offset"} - OPERATORS - {"NA"}, key=str.lower)
    return InputError(f"{node.function}() is not a function that a formula may use. These are: {listing(allowed, 99)}.")
