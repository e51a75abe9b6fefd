"""The likelihood by row, over which Newton's method, penalties and random effects are each written once."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from glmcore.support.arrays import Floats

# Minus the second derivative in linear predictors i and j, as (i, j, values) with i <= j. A pair left out is zero.
Curvature = Iterable[tuple[int, int, Floats]]


@dataclass(frozen=True)
class RowLikelihood:
    """The log-likelihood of one copy of each row, with its constants, and its derivatives in the linear predictors."""

    values: Floats
    scores: list[Floats]
    curvature: Callable[[], Curvature]

    def through(self, slope: Any, bend: Any) -> "RowLikelihood":
        """Where the first argument is itself a function of η. `bend` is the slope of the log of that one's `slope`."""
        first = self.scores[0] * slope

        def curvature() -> Curvature:
            for i, j, values in self.curvature():
                yield i, j, values if i else values * slope if j else values * slope * slope - first * bend

        return RowLikelihood(self.values, [first, *self.scores[1:]], curvature)


def collapsed(eta: Floats) -> Floats:
    """One entry in place of the rows where they are all alike, which spares a special function for each."""
    return eta[..., :1] if np.all(eta == eta[..., :1]) else eta
