"""Work out a formula's variables on the rows of a table."""

import difflib
import inspect
from typing import Any

import numpy as np
import pandas as pd

from glmcore.errors import InputError, listing
from glmcore.formula.functions import FUNCTIONS, LEARNERS, BadArgumentError, Learned
from glmcore.formula.syntax import OPERATORS, Call, Constant, Name, Node, unparse
from glmcore.formula.values import Columns, Factor, Variable, from_column
from glmcore.support.arrays import Floats

# R's predefined names, which a column of the same name hides.
_PREDEFINED: dict[str, float | bool] = {"pi": np.pi, "T": True, "F": False}
_SIGNATURES = {name: inspect.signature(function) for name, function in (FUNCTIONS | LEARNERS).items()}


class Evaluator:
    """`learned` keeps knots, centres and the like, so that new rows are expanded as the fitted ones were."""

    def __init__(self, data: pd.DataFrame, learned: dict[Node, Learned] | None = None) -> None:
        self.data = data
        self.learned = {} if learned is None else learned
        self.columns: dict[str, Floats | Factor] = {}

    def variable(self, node: Node) -> Variable:
        with np.errstate(all="ignore"):
            value = self._value(node)
        per_row = value.codes if isinstance(value, Factor) else value
        if not isinstance(value, Columns) and not (isinstance(per_row, np.ndarray) and per_row.ndim):
            raise InputError(f"{unparse(node)} does not give one value for each row. Use a column of the table.")
        return value

    def column(self, name: str) -> Floats | Factor:
        if name not in self.columns:
            if name not in self.data.columns:
                raise self._no_such_column(name)
            if isinstance(column := self.data[name], pd.DataFrame):
                raise InputError(f"The table has more than one column called {name}. Rename one of them.")
            self.columns[name] = from_column(column)
        return self.columns[name]

    def _no_such_column(self, name: str) -> InputError:
        names = {str(column).casefold(): unparse(Name(str(column))) for column in self.data.columns}
        near = difflib.get_close_matches(name.casefold()[:100], names, 1)
        hint = f"Did you mean {names[near[0]]}?" if near else f"Its columns are {listing(names.values(), 12)}."
        return InputError(f"The table has no column called {name}. {hint}")

    def _value(self, node: Node) -> Any:
        if isinstance(node, Constant):
            return node.value
        if isinstance(node, Name):
            predefined = node.name in _PREDEFINED and node.name not in self.data.columns
            return _PREDEFINED[node.name] if predefined else self.column(node.name)
        try:
            return self._call(node)
        except BadArgumentError as error:
            raise InputError(f"In the formula, {unparse(node)} {error}.") from None

    def _call(self, node: Call) -> Any:
        if node.function not in _SIGNATURES:
            raise _not_allowed(node)
        arguments = [self._value(argument) for argument in node.arguments]
        keywords = {key.lower().replace(".", "_"): self._value(value) for key, value in node.keywords}
        signature = _SIGNATURES[node.function]
        try:
            bound = signature.bind(*arguments, **keywords)
        except TypeError:
            names = [name.replace("_", ".").replace("boundary", "Boundary") for name in signature.parameters]
            raise BadArgumentError(f"has the wrong arguments. It takes {listing(names, 6)}") from None
        if node.function in FUNCTIONS:
            return FUNCTIONS[node.function](*arguments, **keywords)
        if node not in self.learned:
            self.learned[node] = LEARNERS[node.function](*arguments, **keywords)
        return self.learned[node](*(bound.arguments[name] for name in ("x", "by") if name in bound.arguments))


def _not_allowed(node: Call) -> InputError:
    if node.function == "offset":
        return InputError("An offset is a term of its own with one argument: y ~ x + offset(log(years)).")
    if node.function in (".", ":"):
        return InputError(f"'{node.function}' has a meaning among the predictors only, and not inside a function.")
    allowed = sorted({*_SIGNATURES, "offset"} - OPERATORS, key=str.lower)
    return InputError(f"{node.function}() is not a function that a formula may use. These are: {listing(allowed, 99)}.")
