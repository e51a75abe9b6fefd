"""Firth's bias reduction (Firth, 1993), whose estimates are finite even under separation."""

from typing import Any

import numpy as np

from glmcore.families import Response
from glmcore.fitting.cholesky import cholesky, solve
from glmcore.fitting.glm.likelihood import Likelihood, Point
from glmcore.support.arrays import Floats
from glmcore.support.lazy import cached_property


class FirthLikelihood(Likelihood):
    def at(self, coefficients: Floats) -> "FirthPoint":
        return FirthPoint(self, coefficients)

    def with_leverage_as_data(self, leverage: Floats) -> Likelihood:
        """A plain likelihood with the same score for as long as the leverages stay as they are."""
        y, weights = self.response.y, self.response.weights
        total = weights + leverage * (self.family.mean_range[1] == 1)
        response = Response((y * weights + leverage / 2) / total, total, total)
        return Likelihood(self.matrix, response, self.offset, self.family, self.link)


class FirthPoint(Point):
    """Firth's adjusted score at one set of coefficients, with an objective to minimise.

    Under a canonical link that is the penalised deviance. Other links have none, so it is the score's own size.
    """

    likelihood: FirthLikelihood

    @cached_property
    def objective(self) -> Any:
        if self.deviance == np.inf or (factor := self.expected_factor) is None:
            return np.inf
        if self.likelihood.canonical:
            return self.deviance - 2 * np.log(factor.diagonal()).sum()
        return self.score @ solve(factor, self.score)

    @cached_property
    def score(self) -> Floats:
        adjustment = self.leverage * self.likelihood.link.second_derivative_ratio(self.eta, self.mu) / 2
        return self.likelihood.matrix.cross(self.row_scores + adjustment)

    @cached_property
    def observed_factor(self) -> Floats | None:
        """The Cholesky factor of the information with leverages added as trials, whose steps do not overshoot."""
        likelihood = self.likelihood
        added = self.leverage / likelihood.response.weights if likelihood.family.mean_range[1] == 1 else 0
        return cholesky(likelihood.matrix.gram(likelihood.working_weights(self.eta, self.mu) * (1 + added)))
