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
    """Sandwich covariances of a fit's parameters, each given as the R for which it is R R'.

    The scores are whitened first, so the filling is near the identity whatever the columns' scales.
    """

    bread: Floats  # the root of the inverse information
    scores: Gradients

    def heteroscedastic(self, weights: Floats) -> Floats:
        scores, bread = self.scores, self.bread
        blocks = (scores.along(bread, rows) * np.sqrt(weights[rows]) for rows in scores.blocks(bread))
        return self.root_with_filling(sum(block @ block.T for block in blocks))

    def newey_west(self, lags: int) -> Floats:
        """The root for serially correlated rows (Newey and West, 1987). Moving sums give Bartlett's weights."""
        sums = np.array([np.convolve(series, np.ones(lags + 1)) for series in self.scores.along(self.bread)])
        return self.root_with_filling(sums @ sums.T / (lags + 1))

    def clustered(self, codes: Integers) -> Floats:
        totals = self.cluster_totals(codes)
        return self.root_with_filling(totals.T @ totals * len(totals) / (len(totals) - 1))

    def cluster_totals(self, codes: Integers) -> Floats:
        """The whitened score of each cluster."""
        totals = np.zeros((codes.max() + 1, self.bread.shape[1]))
        for rows in self.scores.blocks(self.bread):
            np.add.at(totals, codes[rows], self.scores.along(self.bread, rows).T)
        return totals

    def root_with_filling(self, filling: Any) -> Floats:
        return self.bread @ semidefinite_root(filling) if np.isfinite(filling).all() else self.bread * np.nan
