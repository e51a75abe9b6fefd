"""Simulate a lesson's table from a seed, with one expression or random draw for each column."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from glmcore.errors import InputError, listing
from glmcore.formula.evaluation import Evaluator
from glmcore.formula.syntax import Call, Name, Node, call, is_call, parse
from glmcore.lessons.lesson import at_line
from glmcore.lessons.typed_table import NumberedLines
from glmcore.support.arrays import Floats

MOST_ROWS, MOST_COLUMNS = 5_000, 20
SAMPLERS: dict[str, tuple[tuple[str, ...], Callable[..., Any]]] = {
    "uniform": (("low", "high"), lambda rng, low, high: rng.uniform(low, high)),
    "normal": (("mean", "sd"), lambda rng, mean, sd: rng.normal(mean, sd)),
    "poisson": (("mean",), lambda rng, mean: rng.poisson(mean)),
    "binomial": (("trials", "probability"), lambda rng, trials, p: rng.binomial(trials.astype(int), p)),
    "gamma": (("mean", "shape"), lambda rng, mean, shape: rng.gamma(shape, mean / shape)),
    "negative_binomial": (("mean", "theta"), lambda rng, mean, theta: rng.poisson(rng.gamma(theta, mean / theta))),
}


def simulated_table(lines: NumberedLines, rows: int, seed: int) -> pd.DataFrame:
    if not 2 <= rows <= MOST_ROWS or not 0 < len(lines) <= MOST_COLUMNS:
        raise InputError(f"A simulation has 2 to {MOST_ROWS:,} rows and 1 to {MOST_COLUMNS} columns.")
    rng, table = np.random.default_rng(seed), pd.DataFrame(index=pd.RangeIndex(rows))
    for number, text in lines:
        with at_line(number):
            name, equals, expression = (part.strip() for part in text.partition("="))
            if not equals or not name.isidentifier():
                raise InputError("Write a column as a name and its values, such as x = uniform(0, 10).")
            table[name] = _simulate_column(parse(expression), table, rng)
    return table


@np.errstate(all="ignore")
def _simulate_column(node: Node, table: pd.DataFrame, rng: np.random.Generator) -> Floats:
    if isinstance(node, Call) and is_call(node, "shared"):
        if len(node.arguments) != 2 or node.keywords:
            raise InputError("shared takes a draw and then the groups, as in shared(normal(0, 1), class).")
        _, first, codes = np.unique(evaluate_column(node.arguments[1], table), return_index=True, return_inverse=True)
        return _simulate_column(node.arguments[0], table, rng)[first][codes]
    if not isinstance(node, Call) or node.function not in SAMPLERS:
        return evaluate_column(node, table)
    names, draw = SAMPLERS[node.function]
    if len(node.arguments) != len(names) or node.keywords:
        raise InputError(f"{node.function} takes {listing(names)}, without their names.")
    arguments = [evaluate_column(argument, table) for argument in node.arguments]
    try:
        return draw(rng, *arguments)
    except (ValueError, OverflowError):
        raise InputError(f"{node.function} cannot draw with these values of {listing(names)}.") from None


def evaluate_column(node: Node, table: pd.DataFrame) -> Floats:
    """Evaluate arithmetic on a table's columns, with the functions that a formula may use and no others."""
    evaluator = Evaluator(table)
    evaluator.columns["0"] = np.zeros(len(table))  # adding it spreads a constant over the rows
    if "row" not in table:
        evaluator.columns["row"] = np.arange(1.0, len(table) + 1)
    return np.asarray(evaluator.variable(call("+", node, Name("0"))), dtype=float)
