"""The small tables that a lesson carries with it: typed in, or simulated from a seed."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from glmcore.errors import InputError, listing
from glmcore.formula.evaluation import Evaluator
from glmcore.formula.syntax import Call, Name, Node, call, parse
from glmcore.lessons.lesson import LineError, at_line
from glmcore.limits import HOSTED
from glmcore.reading import ReadOptions, read_bytes
from glmcore.support.arrays import Floats

MOST_ROWS, MOST_COLUMNS = 5_000, 20
Lines = list[tuple[int, str]]
DRAWS: dict[str, tuple[tuple[str, ...], Callable[..., Any]]] = {
    "uniform": (("low", "high"), lambda rng, low, high: rng.uniform(low, high)),
    "normal": (("mean", "sd"), lambda rng, mean, sd: rng.normal(mean, sd)),
    "poisson": (("mean",), lambda rng, mean: rng.poisson(mean)),
    "binomial": (("trials", "probability"), lambda rng, trials, p: rng.binomial(trials.astype(int), p)),
    "gamma": (("mean", "shape"), lambda rng, mean, shape: rng.gamma(shape, mean / shape)),
    "negative_binomial": (("mean", "theta"), lambda rng, mean, theta: rng.poisson(rng.gamma(theta, mean / theta))),
}


def typed_table(lines: Lines) -> pd.DataFrame:
    for number, text in lines[1:]:
        if '"' not in text + lines[0][1] and text.count(",") != lines[0][1].count(","):
            raise LineError(number, "This row and the table's first line differ in their number of commas.")
    content = "\n".join(text for _, text in lines).encode()
    return read_bytes(content, "table.csv", ReadOptions(decimal=".", dates="text"), HOSTED).table


def simulated_table(lines: Lines, rows: int, seed: int) -> pd.DataFrame:
    if not 2 <= rows <= MOST_ROWS or not 0 < len(lines) <= MOST_COLUMNS:
        raise InputError(f"A simulation has 2 to {MOST_ROWS:,} rows and 1 to {MOST_COLUMNS} columns.")
    rng, table = np.random.default_rng(seed), pd.DataFrame(index=pd.RangeIndex(rows))
    for number, text in lines:
        with at_line(number):
            name, equals, expression = (part.strip() for part in text.partition("="))
            if not equals or not name.isidentifier():
                raise InputError("Write a column as a name and its values, such as x = uniform(0, 10).")
            table[name] = _column(parse(expression), table, rng)
    return table


@np.errstate(all="ignore")
def _column(node: Node, table: pd.DataFrame, rng: np.random.Generator) -> Floats:
    if not isinstance(node, Call) or node.function not in DRAWS:
        return calculated(node, table)
    names, draw = DRAWS[node.function]
    if len(node.arguments) != len(names) or node.keywords:
        raise InputError(f"{node.function} takes {listing(names)}, without their names.")
    arguments = [calculated(argument, table) for argument in node.arguments]
    try:
        return draw(rng, *arguments)
    except (ValueError, OverflowError):
        raise InputError(f"{node.function} cannot draw with these values of {listing(names)}.") from None


def calculated(node: Node, table: pd.DataFrame) -> Floats:
    """Arithmetic on columns, with the functions that a formula may use and no others."""
    evaluator = Evaluator(table)
    evaluator.columns["0"] = np.zeros(len(table))  # adding it spreads a constant over the rows
    return np.asarray(evaluator.variable(call("+", node, Name("0"))), dtype=float)
