"""The penalty on each standardised column, at a strength of 1, under each weighting of the rows."""

from dataclasses import dataclass

import numpy as np

from glmcore.support.arrays import Floats, Integers
from glmcore.support.lazy import cached_property

NEVER = 1e30  # the lasso's penalty on a column that does not vary


@dataclass(frozen=True)
class ColumnPenalties:
    """Σ lasso · |b| + ridge · b² / 2. The columns of a block stay or leave together, and its |b| is their norm."""

    lasso: Floats  # weightings by columns; the same throughout a block
    ridge: Floats
    blocks: tuple[slice, ...] = ()  # those of several columns

    @cached_property
    def _starts_and_sizes(self) -> tuple[Integers, Integers]:
        is_first = np.ones(self.lasso.shape[1], dtype=bool)
        for block in self.blocks:
            is_first[block.start + 1 : block.stop] = False
        return (starts := np.flatnonzero(is_first)), np.diff(starts, append=len(is_first))

    @cached_property
    def block_of(self) -> Integers:
        """A number for each column, which only the others of its block share."""
        return np.repeat(*self._starts_and_sizes)

    def block_totals(self, values: Floats) -> Floats:
        """For each column, the sum of the values of its block."""
        if not self.blocks:
            return values
        starts, sizes = self._starts_and_sizes
        return np.add.reduceat(values, starts, axis=-1).repeat(sizes, axis=-1)

    def norms(self, values: Floats) -> Floats:
        return np.sqrt(self.block_totals(values * values)) if self.blocks else np.abs(values)

    def directions(self, values: Floats) -> Floats:
        """Each value's sign, or its block's unit vector."""
        return values / (self.norms(values) + 1e-300) if self.blocks else np.sign(values)
