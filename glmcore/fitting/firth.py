"""Firth's bias reduction, whose estimates are finite even under separation."""

from typing import Any

import numpy as np

from glmcore.fitting.cholesky import cholesky, solve
from glmcore.fitting.likelihood import Likelihood, Point
from glmcore.support.arrays import Floats
from glmcore.support.lazy import cached_property


class FirthLikelihood(Likelihood):
    def at(self, coefficients: Floats) -> "FirthPoint":
        return FirthPoint(self, coefficients)


class FirthPoint(Point):
    """Under a canonical link the adjusted score is the gradient of a penalised likelihood.

    Under the others it is the gradient of nothing, so the objective is the score's own size.
    """

    @cached_property
    def objective(self) -> Any:
        if self.deviance == np.inf or (factor := self.expected_factor) is None:
            return np.inf
        if self.likelihood.canonical:
            return self.deviance - 2 * np.log(factor.diagonal()).sum()
        return self.score @ solve(factor, self.score)

    @cached_property
    def score(self) -> Floats:
        adjustment = self.leverage * self.likelihood.link.bend(self.eta, self.mu) / 2
        return self.likelihood.matrix.cross(self.row_scores + adjustment)

    @cached_property
    def observed_factor(self) -> Floats | None:
        """The information of the rows with their leverage added as trials. Steps under it do not overshoot."""
        likelihood = self.likelihood
        added = self.leverage / likelihood.response.weights if likelihood.family.mean_range[1] == 1 else 0
        return cholesky(likelihood.matrix.gram(likelihood.working_weights(self.eta, self.mu) * (1 + added)))
