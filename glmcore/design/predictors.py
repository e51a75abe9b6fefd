"""Linear predictors, and quantities that depend on the parameters only through them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from glmcore.design.matrix import Matrix
from glmcore.support.arrays import Floats, Integers, Mask


@dataclass(frozen=True)
class LinearPredictor:
    """A matrix times a slice of the parameters, plus an offset."""

    matrix: Matrix
    columns: slice
    offset: Floats | None = None

    def at(self, parameters: Floats) -> Floats:
        eta = self.matrix.times(parameters[..., self.columns])
        return eta if self.offset is None else eta + self.offset

    def rows(self, rows: slice | Integers | Mask) -> "LinearPredictor":
        return replace(self, matrix=self.matrix.rows(rows), offset=None if self.offset is None else self.offset[rows])


@dataclass(frozen=True)
class Gradients:
    """Each row's gradient in the parameters, held as its derivative in each linear predictor."""

    predictors: list[LinearPredictor]
    slopes: list[Floats]
    width: int  # of the parameters

    def total(self, weights: Floats | float = 1.0) -> Floats:
        """The weighted sum of the rows' gradients. A stack of weights or of slopes gives a stack of sums."""
        parts = [p.matrix.cross(slope * weights) for p, slope in zip(self.predictors, self.slopes, strict=True)]
        total = np.zeros((*parts[0].shape[:-1], self.width))
        for predictor, part in zip(self.predictors, parts, strict=True):
            total[..., predictor.columns] += part
        return total

    def along(self, directions: Floats, rows: slice = slice(None)) -> Floats:
        """Each row's derivative along each column of `directions`, as directions by rows."""
        pairs = zip(self.predictors, self.slopes, strict=True)
        return reduce(np.add, (p.matrix.rows(rows).times(directions[p.columns].T) * slope[rows] for p, slope in pairs))

    def rows(self, rows: Integers | slice) -> "Gradients":
        return Gradients([p.rows(rows) for p in self.predictors], [slope[rows] for slope in self.slopes], self.width)

    def blocks(self, directions: Floats) -> Iterator[slice]:
        """Slices of the rows, each small enough for `along` to stay in the processor's cache."""
        return self.predictors[0].matrix.blocks(directions.shape[1])

    def squared_norms(self, root: Floats) -> Floats:
        """Each row's variance by the delta method, where R R' is the parameters' covariance."""
        return np.concatenate([np.empty(0), *(np.sum(self.along(root, rows) ** 2, 0) for rows in self.blocks(root))])


@dataclass(frozen=True)
class Mean:
    """The mean response, or one category's probability, at some rows. NaN where the data does not determine it."""

    values: Floats
    gradients: Gradients

    def chain_rule(self, values: Floats, slopes: Floats) -> "Mean":
        """A function of the mean, from that function's values and derivatives, by the chain rule."""
        return Mean(values, replace(self.gradients, slopes=[slope * slopes for slope in self.gradients.slopes]))
