"""A table that the app has open, with the fits made on it.

Fits are remembered by the table itself. So an upload's fits live and die with its visitor's session, and no key can
ever return another table's model.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache
from typing import Any, TypeVar
from uuid import uuid4

import pandas as pd

from glmcore.columns import Columns
from glmcore.datasets import Example, examples, load_example
from glmcore.diagnosis import findings
from glmcore.diagnosis.finding import Finding
from glmcore.formula.values import Factor, from_column
from glmcore.limits import HOSTED, LOCAL, Limits
from glmcore.model import Model
from glmcore.scenario import Inputs
from glmcore.spec import ModelSpec, labelled_rows
from glmcore.tables.coefficients import coefficients

T = TypeVar("T")
CELLS_TO_REMEMBER = 200_000
MOST_KEPT_VALUES = 24


def is_local() -> bool:
    """Only the launcher says so. Any other server may have strangers on it."""
    return os.environ.get("GLM_EXPLORER_LOCAL") == "1"


def limits() -> Limits:
    return LOCAL if is_local() else HOSTED


@dataclass(eq=False)
class Result:
    """A fit, and what has been worked out from it so far."""

    spec: ModelSpec
    model: Model
    columns: Columns
    _kept: dict[Any, Any] = field(default_factory=dict)

    def kept(self, key: Any, work: Callable[[], T]) -> T:
        if key in (store := self._kept):
            return store[key]
        value = work()
        self._kept = dict([*store.items(), (key, value)][-MOST_KEPT_VALUES:])
        return value

    def coefficients(self, level: float) -> pd.DataFrame:
        return self.kept(("coefficients", level), lambda: coefficients(self.model, level=level))

    @cached_property
    def inputs(self) -> Inputs:
        return Inputs(self.model, self.columns)

    @cached_property
    def findings(self) -> list[Finding]:
        return findings(self.model)

    @cached_property
    def left_out(self) -> dict[str, int]:
        table = self.columns.table
        by_choice = int(labelled_rows(table.index, self.spec.without).sum())
        return {"by choice": by_choice, "out of range": len(table) - len(self.model.frame.data) - by_choice}


class Source:
    def __init__(self, title: str, table: pd.DataFrame, example_name: str | None = None) -> None:
        self.title, self.example_name = title, example_name
        self.key = example_name or uuid4().hex
        self.table = _ready(table)
        self.columns = Columns(self.table)
        columns = self.columns
        self.fit: Callable[[ModelSpec], Result] = lru_cache(min(max(CELLS_TO_REMEMBER // max(table.size, 1), 1), 16))(
            lambda spec: Result(spec, spec.fit(columns.table, limits()), columns)
        )

    @property
    def example(self) -> Example | None:
        return examples()[self.example_name] if self.example_name else None


def _ready(table: pd.DataFrame) -> pd.DataFrame:
    """Rows are numbered from 1, as in R, and text is coded once and not at every fit."""
    table = table.copy(deep=False)
    if table.index.equals(pd.RangeIndex(len(table))):
        table.index = pd.RangeIndex(1, len(table) + 1)
    for name, dtype in table.dtypes.items():
        is_text = dtype.kind == "O" and not isinstance(dtype, pd.CategoricalDtype)
        if is_text and isinstance(factor := from_column(table[name]), Factor):
            table[name] = pd.Categorical.from_codes(factor.codes, pd.Index(factor.levels, dtype="str"))
    return table


@cache
def example_source(name: str) -> Source:
    table = load_example(name)
    return Source(examples()[name].title, table, name)
