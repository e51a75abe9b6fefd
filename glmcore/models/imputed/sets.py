"""The part of a pooled model that holds its filled values, and gives the model of each set."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Generic, Protocol, TypeVar

import numpy as np
import pandas as pd

from glmcore.formula.values import Factor
from glmcore.models.absent import absent
from glmcore.models.fit import Fit
from glmcore.models.imputed.gaps import ColumnGaps, with_columns
from glmcore.models.standard_errors import StandardErrors
from glmcore.support.arrays import Floats
from glmcore.support.interruption import checkpoint

CELLS_TO_KEEP = 600_000  # of the sets' designs. Past them, a set is fitted again whenever it is needed.
Fills = dict[str, Floats | Factor]  # by column, one set's values for its gaps


class FittedSet(Protocol):
    @property
    def fit(self) -> Fit: ...
    @property
    def errors(self) -> StandardErrors: ...


M = TypeVar("M", bound=FittedSet)


@dataclass(eq=False, repr=False)
class Imputation(Generic[M]):
    """A sequence of plain models, one for each set of filled values."""

    table: pd.DataFrame
    gaps: list[ColumnGaps]
    fit_table: Callable[[pd.DataFrame], M]
    sweeps: int  # that the chains took before the first set was drawn
    has_settled: bool
    group_columns: tuple[str, ...]  # those that were filled once for each group
    fills: list[Fills] = field(default_factory=list)
    typical: int = 0  # the set whose estimates are nearest to the pooled ones. Residuals and plots are its own.
    _kept: dict[int, M] = field(default_factory=dict)

    @property
    def columns(self) -> list[str]:
        return [each.name for each in self.gaps]

    def filled_table(self, fills: Fills) -> pd.DataFrame:
        return with_columns(self.table, {each.name: each.filled(fills[each.name]) for each in self.gaps})

    def __len__(self) -> int:
        return len(self.fills)

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, place: int) -> M:
        if place in self._kept:
            return self._kept[place]
        checkpoint()
        model = self.fit_table(self.filled_table(self.fills[place]))
        if place == self.typical or (place + 1) * model.fit.n * (len(model.fit.coefficients) + 8) <= CELLS_TO_KEEP:
            self._kept[place] = model
        return model

    def __iter__(self) -> Iterator[M]:
        return map(self.__getitem__, range(len(self)))

    @property
    def kept_count(self) -> int:
        """How many of the sets' models are held in memory."""
        return len(self._kept)

    def mean_of(self, figure: Callable[[M], float]) -> float:
        """A figure's mean over the sets."""
        return float(np.mean([figure(model) for model in self]))


NO_IMPUTATION: Any = absent('This model has no filled values. Fit it with missing="impute".')
