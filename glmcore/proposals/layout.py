"""A table's columns as the proposals read them, with the roles that some already have."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from glmcore.formula.values import Factor, from_column
from glmcore.support.arrays import Floats, Integers
from glmcore.support.lazy import cached_property

MOST_COLUMNS = 250  # past which a table is an assay's output, whose design is in its first columns
GLANCE = 64  # rows that are enough to tell a measurement with decimals


@dataclass(frozen=True, eq=False)
class TableLayout:
    """The rows in use of a table. The response and the predictors are names of its columns."""

    table: pd.DataFrame
    response: str | None = None
    predictors: Sequence[str] = ()
    taken: Collection[str] = ()  # by the response, the weights or an offset
    rows: Integers | None = None
    _values: dict[str, Floats] = field(default_factory=dict)

    @property
    def n(self) -> int:
        return len(self.table if self.rows is None else self.rows)

    @cached_property
    def names(self) -> list[str]:
        """The columns that are free to take a role, the predictors among them."""
        names = self.table.columns[:MOST_COLUMNS].drop_duplicates(keep=False).tolist()
        return [name for name in names if isinstance(name, str) and name != self.response and name not in self.taken]

    @property
    def unused(self) -> list[str]:
        return [name for name in self.names if name not in self.predictors]

    def place(self, name: str) -> int:
        return self._places[name]

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.table.columns.tolist())}

    def column(self, name: str) -> pd.Series:
        return self.table[name] if self.rows is None else self.table[name].take(self.rows)

    def is_number(self, name: str) -> bool:
        return self.table[name].dtype.kind in "iuf"

    def numbers(self, name: str) -> Floats | None:
        """The values of a column of numbers or dates, with an infinite one as missing. None for any other column."""
        if self.table[name].dtype.kind not in "iufM":
            return None
        values = from_column(self.column(name))
        if isinstance(values, Factor):
            return None
        return np.where(is_infinite, np.nan, values) if (is_infinite := np.isinf(values)).any() else np.asarray(values)

    def codes(self, name: str, even_decimals: bool = False) -> Integers | None:
        """A code for each row's value, and −1 for none. Numbers keep their order. None for a measurement."""
        return _codes(self.column(name).array, even_decimals)

    def values(self, name: str) -> Floats:
        """Numbers that are equal where the column's values are, missing ones too. Those of a predictor are kept."""
        if (values := self._values.get(name)) is None:
            numbers = self.numbers(name)
            values = np.nan_to_num(numbers, nan=-1e300) if numbers is not None else self.codes(name, True)
            values = np.arange(self.n) if values is None else values
            if name in self.predictors or name == self.response:
                self._values[name] = values
        return values


def _codes(array: Any, even_decimals: bool) -> Integers | None:
    """Each type takes its quickest way."""
    if isinstance(array, pd.Categorical):
        return array.codes.astype(np.intp)
    if isinstance(array, pd.arrays.ArrowStringArray):
        coded = pa.array(array).dictionary_encode()
        coded = coded.combine_chunks() if isinstance(coded, pa.ChunkedArray) else coded
        indices = coded.indices.fill_null(-1) if coded.null_count else coded.indices
        return indices.to_numpy().astype(np.intp)
    if (kind := array.dtype.kind) in "iuf":
        is_plain = isinstance(array, pd.arrays.NumpyExtensionArray)
        values = np.asarray(array) if is_plain else array.to_numpy(float, na_value=np.nan)
        return _codes_of_numbers(values, even_decimals)
    try:
        return None if kind == "c" else pd.factorize(array, sort=kind in "bM")[0].astype(np.intp, copy=False)
    except TypeError:  # cells that hold lists
        return None


def _codes_of_numbers(values: Floats, even_decimals: bool) -> Integers | None:
    has_decimals = values.dtype.kind == "f" and any((some > np.floor(some)).any() for some in (values[:GLANCE], values))
    if has_decimals and not even_decimals:
        return None
    low, high = float(values.min()), float(values.max())
    if not has_decimals and high - low < 2 * len(values) and abs(low) < 2**52:
        return values.astype(np.intp, copy=False) - int(low)
    return pd.factorize(values, sort=True)[0]
