"""The likelihood by row, over which Newton's method, penalties and random effects are each written once."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from glmcore.support.arrays import Floats

# Minus the second derivative in linear predictors i and j, as (i, j, values) with i <= j. A pair left out is zero.
Curvature = Iterable[tuple[int, int, Floats]]


class Coupling(Protocol):
    """The matrix A by which rows that share a risk set or a matched set have less information than each alone."""

    def times(self, columns: Floats) -> Floats:
        """A times each of the columns, which are the rows of the array."""

    def gram(self, columns: Floats) -> Floats:
        """The product X'AX."""

    def score_residuals(self, columns: Floats) -> Floats:
        """Each row's own part of the score of each column, for one copy of the row."""


@dataclass(frozen=True)
class RowLikelihood:
    """The log-likelihood of one copy of each row, with its constants, and its derivatives in the linear predictors."""

    values: Floats
    scores: list[Floats]
    curvature: Callable[[], Curvature]
    coupling: Coupling | None = None  # only in a partial or conditional likelihood

    def curvature_in(self, place: int) -> Floats:
        """Minus the second derivative in one linear predictor."""
        return next(values for i, j, values in self.curvature() if i == j == place)

    def chain_rule(self, slope: Any, ratio: Any) -> "RowLikelihood":
        """Apply the chain rule, where the first argument is a function u of η. `slope` is u', and `ratio` u''/u'."""
        first = self.scores[0] * slope

        def curvature() -> Curvature:
            for i, j, values in self.curvature():
                yield i, j, values if i else values * slope if j else values * slope * slope - first * ratio

        return RowLikelihood(self.values, [first, *self.scores[1:]], curvature)


def collapse_if_constant(eta: Floats) -> Floats:
    """The values, or a single one if all rows are alike, which spares a special function for each row."""
    return eta[..., :1] if np.all(eta == eta[..., :1]) else eta
