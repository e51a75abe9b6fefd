"""The part of a pooled model that holds its filled values, and gives the model of each set."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Generic, Protocol, TypeVar

import numpy as np
import pandas as pd

from glmcore.errors import InputError, listing
from glmcore.formula.values import Factor, take_rows
from glmcore.imputation.sampler import Draw
from glmcore.models.absent import absent
from glmcore.models.fit import Fit
from glmcore.models.imputed.filled_column import FilledColumn
from glmcore.models.imputed.gaps import with_columns
from glmcore.models.standard_errors import StandardErrors
from glmcore.support.arrays import Floats, Integers
from glmcore.support.interruption import checkpoint

CELLS_TO_KEEP = 600_000  # of the sets' designs. Past them, a set is fitted again whenever it is needed.


class FittedSet(Protocol):
    @property
    def fit(self) -> Fit: ...
    @property
    def errors(self) -> StandardErrors: ...


M = TypeVar("M", bound=FittedSet)


@dataclass(frozen=True, eq=False)
class SetFitter(Generic[M]):
    """Fits the model to a table once some of its columns are filled."""

    table: pd.DataFrame
    rows: Integers | slice  # of the whole table, that `table` holds
    fit: Callable[[pd.DataFrame], M]

    def __call__(self, columns: dict[str, Floats | Factor]) -> M:
        checkpoint()
        return self.fit(with_columns(self.table, {name: take_rows(each, self.rows) for name, each in columns.items()}))


@dataclass(eq=False, repr=False)
class Imputation(Generic[M]):
    """A sequence of plain models, one for each set of filled values."""

    columns: list[FilledColumn]
    whole: SetFitter[M]
    quick: SetFitter[M]  # with only the rows and columns that the fit reads, as choosing them costs as much as a fit
    sweeps: int  # that the chains took before the first set was drawn
    has_settled: bool
    draws: list[Draw] = field(default_factory=list)
    typical: int = 0  # the set whose estimates are nearest to the pooled ones. Residuals and plots are its own.
    _kept: dict[int, M] = field(default_factory=dict, init=False)
    _whole: dict[int, M] = field(default_factory=dict, init=False)
    _means: dict[Callable[[M], dict[str, float]], dict[str, float]] = field(default_factory=dict, init=False)

    @property
    def names(self) -> list[str]:
        return [each.name for each in self.columns]

    def column(self, name: str) -> FilledColumn:
        if name not in self.names:
            raise InputError(f"No value of {name} was filled. Choose {listing(self.names, 12, 'or')}.")
        return self.columns[self.names.index(name)]

    def _filled_columns(self, place: int) -> dict[str, Floats | Factor]:
        return {each.name: each.gaps.filled(each.values(self.draws[place][each.name])) for each in self.columns}

    def filled_table(self, place: int) -> pd.DataFrame:
        """The whole table with one set's values in its gaps."""
        return with_columns(self.whole.table, self._filled_columns(place))

    def on_whole_table(self, place: int) -> M:
        """One set's model, with the table's other rows and columns at hand."""
        if place in self._whole:
            return self._whole[place]
        model = self[place] if self.quick is self.whole else self.whole(self._filled_columns(place))
        return self._whole.setdefault(place, model) if place == self.typical else model

    def filled_values(self, name: str) -> Floats | Factor:
        """A column's drawn values, one set after another. Where none is drawn, those that rows take from groups."""
        column, drawn = self.column(name), np.concatenate([draw[name] for draw in self.draws])
        return column.column.variable(drawn) if len(drawn) else column.values(drawn)

    def shifted(self, name: str, shift: float, towards: str | None) -> "Imputation[M]":
        column, random = self.column(name), np.random.default_rng(0)
        return replace(
            self, draws=[each | {name: column.shifted(each[name], shift, towards, random)} for each in self.draws]
        )

    def __len__(self) -> int:
        return len(self.draws)

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, place: int) -> M:
        if place in self._kept:
            return self._kept[place]
        model = self.quick(self._filled_columns(place))
        if (place + 1) * model.fit.n * (len(model.fit.coefficients) + 8) <= CELLS_TO_KEEP:
            self._kept[place] = model
        return model

    def __iter__(self) -> Iterator[M]:
        return map(self.__getitem__, range(len(self)))

    @property
    def kept_count(self) -> int:
        """How many of the sets' models are held in memory."""
        return len(self._kept) + 1

    def means_of(self, figures: Callable[[M], dict[str, float]]) -> dict[str, float]:
        """The means of some figures over the sets."""
        if figures not in self._means:
            found = list(map(figures, self))
            self._means[figures] = {name: float(np.mean([each[name] for each in found])) for name in found[0]}
        return self._means[figures]


NO_IMPUTATION: Any = absent('This model has no filled values. Fit it with missing="impute".')
