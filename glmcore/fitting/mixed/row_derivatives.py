"""A family's row likelihood, with the two further derivatives that integrating over group effects needs."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from glmcore.families.row_likelihood import RowLikelihood
from glmcore.support.arrays import Floats
from glmcore.support.lazy import cached_property

Pairs = dict[tuple[int, int], Floats]  # by two linear predictors, the lower first

DIFFERENCE_STEP = 5e-4


@dataclass(frozen=True)
class RowModel:
    """The rows' designs and likelihood given the group effects, which act on the first linear predictor."""

    designs: list[Floats]  # for each linear predictor, one row for each of its parameters
    columns: list[slice]
    offsets: list[Floats | None]
    copies: Floats | None  # how often each row counts, unless all count once
    likelihood: Callable[[list[Floats]], RowLikelihood]
    unit: float = 1.0  # a change in the first linear predictor that matters
    bounds: tuple[float, float] = (-np.inf, np.inf)  # of the same

    @property
    def width(self) -> int:
        return self.columns[-1].stop

    def predictors(self, parameters: Floats) -> list[Floats]:
        """The linear predictors without the group effects."""
        etas = [parameters[columns] @ design for design, columns in zip(self.designs, self.columns, strict=True)]
        return [eta if offset is None else eta + offset for eta, offset in zip(etas, self.offsets, strict=True)]

    def counted(self, values: Floats) -> Floats:
        return values if self.copies is None else values * self.copies

    def total(self, by_predictor: list[Floats]) -> Floats:
        """The gradient in the parameters, from each row's derivative in each linear predictor."""
        total = np.zeros(self.width)
        for design, columns, values in zip(self.designs, self.columns, by_predictor, strict=True):
            total[columns] += design @ values
        return total

    def is_out_of_bounds(self, eta: Floats) -> Floats:
        return (eta <= self.bounds[0]) | (eta >= self.bounds[1])

    @cached_property
    def is_bounded(self) -> bool:
        return bool(np.isfinite(self.bounds).any())


class RowDerivatives:
    """The rows' log-likelihood and its derivatives at one set of linear predictors, each row counted by its copies."""

    def __init__(self, rows: RowModel, etas: list[Floats]) -> None:
        self.rows, self.etas = rows, etas

    @cached_property
    def each(self) -> RowLikelihood:
        return self.rows.likelihood(self.etas)

    def _counted_by_row(self, values: Floats) -> Floats:
        values, shape = self.rows.counted(values), self.etas[0].shape
        return values if np.shape(values) == shape else np.broadcast_to(values, shape)

    @cached_property
    def log_likelihood(self) -> float:
        total = float(self.rows.counted(self.each.values).sum())
        invalid = not np.isfinite(total) or (self.rows.is_bounded and self.rows.is_out_of_bounds(self.etas[0]).any())
        return -np.inf if invalid else total

    @cached_property
    def scores(self) -> list[Floats]:
        return [self._counted_by_row(score) for score in self.each.scores]

    @cached_property
    def curvature(self) -> Pairs:
        return {(i, j): self._counted_by_row(values) for i, j, values in self.each.curvature()}

    @cached_property
    def higher_derivatives(self) -> tuple[Pairs, Pairs]:
        """The curvature's first and second derivatives in the first linear predictor, by central differences."""
        rows, (eta, *others) = self.rows, self.etas
        step: Floats | float = DIFFERENCE_STEP * rows.unit
        if rows.is_bounded:
            step = DIFFERENCE_STEP * np.minimum(np.minimum(eta - rows.bounds[0], rows.bounds[1] - eta), rows.unit)
        below, above = (RowDerivatives(rows, [eta + sign * step, *others]).curvature for sign in (-1, 1))
        differences = {pair: (here - below[pair], above[pair] - here) for pair, here in self.curvature.items()}
        thirds = {pair: (first + second) * (0.5 / step) for pair, (first, second) in differences.items()}
        return thirds, {pair: (second - first) * step**-2 for pair, (first, second) in differences.items()}


def paired_with_first(pairs: Pairs) -> dict[int, Floats]:
    """The entries that pair the first linear predictor with another or with itself, keyed by that other."""
    return {j: values for (i, j), values in pairs.items() if i == 0}


def paired_gram(designs: list[Floats], columns: list[slice], pairs: Pairs, width: int) -> Floats:
    """The matrix of blocks Xᵢ'WXⱼ, where each pair of linear predictors has its own weights W."""
    gram = np.zeros((width, width))
    for (i, j), values in pairs.items():
        block = designs[i] @ (designs[j] * values).T
        gram[columns[i], columns[j]] += block
        if i != j:
            gram[columns[j], columns[i]] += block.T
    return gram
