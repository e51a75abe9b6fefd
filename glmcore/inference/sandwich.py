"""Standard errors that do not rely on the model's variance, or on independent rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from glmcore.design.predictors import Gradients
from glmcore.fitting.cholesky import semidefinite_root
from glmcore.support.arrays import Floats, Integers


def newey_west_lags(n: int) -> int:
    return int(4 * (n / 100) ** (2 / 9))


@dataclass(frozen=True)
class Sandwich:
    """The scores are whitened first, so the filling is near the identity whatever the columns' scales.

    Each method gives R, where R R' is the parameters' covariance.
    """

    bread: Floats  # the root of the inverse information
    scores: Gradients

    def by_row(self, weights: Floats) -> Floats:
        scores, bread = self.scores, self.bread
        blocks = (scores.along(bread, rows) * np.sqrt(weights[rows]) for rows in scores.blocks(bread))
        return self.around(sum(block @ block.T for block in blocks))

    def serial(self, lags: int) -> Floats:
        """Bartlett's weights are what moving sums of the scores give."""
        sums = np.array([np.convolve(series, np.ones(lags + 1)) for series in self.scores.along(self.bread)])
        return self.around(sums @ sums.T / (lags + 1))

    def by_cluster(self, codes: Integers) -> Floats:
        totals = self.totals(codes)
        return self.around(totals.T @ totals * len(totals) / (len(totals) - 1))

    def totals(self, codes: Integers) -> Floats:
        """The whitened score of each cluster."""
        totals = np.zeros((codes.max() + 1, self.bread.shape[1]))
        for rows in self.scores.blocks(self.bread):
            np.add.at(totals, codes[rows], self.scores.along(self.bread, rows).T)
        return totals

    def around(self, filling: Any) -> Floats:
        return self.bread @ semidefinite_root(filling) if np.isfinite(filling).all() else self.bread * np.nan
