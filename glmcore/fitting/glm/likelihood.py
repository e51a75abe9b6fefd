"""A GLM's deviance and its derivatives, as functions of the coefficients."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from glmcore.design.matrix import Matrix
from glmcore.families import Family, Response
from glmcore.families.links import Link
from glmcore.fitting.cholesky import cholesky, inverse_root
from glmcore.support.arrays import Floats, Integers, Mask, in_chunks
from glmcore.support.lazy import cached_property


@dataclass(frozen=True)
class Likelihood:
    matrix: Matrix
    response: Response
    offset: Floats | None
    family: Family
    link: Link
    prior_gram: Floats | None = None  # X'WX under the prior weights, where it is already known

    def at(self, coefficients: Floats) -> "Point":
        return Point(self, coefficients)

    def rows(self, rows: slice | Integers | Mask) -> "Likelihood":
        matrix, offset = self.matrix.rows(rows), None if self.offset is None else self.offset[rows]
        return replace(self, matrix=matrix, response=self.response.rows(rows), offset=offset, prior_gram=None)

    @property
    def canonical(self) -> bool:
        return self.link.name == self.family.canonical_link

    @property
    def slope_is_variance(self) -> bool:
        return self.canonical and self.family.discrete

    @cached_property
    def eta_range(self) -> tuple[float, float]:
        return self.link.eta_range_for(self.family.mean_range)

    def working_weights(self, eta: Floats, mu: Floats) -> Floats:
        return in_chunks(lambda w, eta, mu: w * self._unit_weights(eta, mu), self.response.weights, eta, mu)

    def _unit_weights(self, eta: Floats, mu: Floats) -> Any:
        """Each row's working weight for a prior weight of 1."""
        slope = self.link.derivative(eta, mu)
        return slope if self.slope_is_variance else slope**2 / self.family.variance(mu)

    def row_scores(self, eta: Floats, mu: Floats, y: Floats, weights: Floats) -> Floats:
        scores = (y - mu) * weights
        return scores if self.slope_is_variance else scores * self.link.derivative(eta, mu) / self.family.variance(mu)

    def observed_weights(self, eta: Floats, mu: Floats) -> Floats:
        family, link, weights = self.family, self.link, self.working_weights(eta, mu)
        if self.canonical:
            return weights
        correction = link.second_derivative_ratio(eta, mu) - link.derivative(eta, mu) * family.variance_derivative(
            mu
        ) / family.variance(mu)
        return weights - in_chunks(self.row_scores, eta, mu, self.response.y, self.response.weights) * correction

    def information(self, eta: Floats, mu: Floats) -> Floats:
        weights, prior = self.working_weights(eta, mu), self.response.weights
        # Some links, and R's start for 0/1 rows, weigh every row alike. The first and last rows rule out most others.
        if self.prior_gram is not None:
            ratio = weights[0] / prior[0]
            if abs(weights[-1] / prior[-1] / ratio - 1) < 1e-14 and np.ptp(weights / prior) < 1e-14 * ratio:
                return self.prior_gram * ratio
        return self.matrix.gram(weights)


class BasePoint:
    """What Newton's method and the profile need of a likelihood at one set of coefficients."""

    likelihood: Any
    coefficients: Floats
    objective: Any  # what a fit minimises, on the scale of a deviance
    score: Any  # minus half the objective's gradient
    observed_information: Any  # half the objective's Hessian
    observed_factor: Any  # the Cholesky factor of half the objective's Hessian; None unless that is positive definite
    expected_factor: Any  # the same of a matrix that can stand in for it

    def shortened(self, step: Floats) -> Floats:
        """The step, cut to a length that is safe to take from here."""
        return step

    def forget_rows(self) -> None:
        """Free the arrays by row. They are worked out again if they are asked for."""
        for name in ("eta", "mu", "etas", "rows"):
            vars(self).pop(name, None)


class Point(BasePoint):
    """A GLM's deviance and derivatives at one set of coefficients. The deviance and score also take a stack."""

    likelihood: Likelihood

    def __init__(self, likelihood: Likelihood, coefficients: Floats) -> None:
        self.likelihood, self.coefficients = likelihood, coefficients

    @cached_property
    def eta(self) -> Floats:
        eta, offset = self.likelihood.matrix.times(self.coefficients), self.likelihood.offset
        return eta if offset is None else np.add(eta, offset, out=eta)

    @cached_property
    def mu(self) -> Floats:
        return in_chunks(self.likelihood.link.mean, self.eta)

    @cached_property
    def deviance(self) -> Any:
        """The deviance, which is infinite where a mean is out of bounds."""
        likelihood, (low, high) = self.likelihood, self.likelihood.eta_range
        deviance = likelihood.family.deviance(likelihood.response, self.mu)
        valid = np.isfinite(deviance)
        if low > -np.inf:
            valid &= self.eta.min(axis=-1) > low
        if high < np.inf:
            valid &= self.eta.max(axis=-1) < high
        return np.where(valid, deviance, np.inf)[()]

    @property
    def objective(self) -> Any:
        return self.deviance

    @property
    def row_scores(self) -> Floats:
        response = self.likelihood.response
        return in_chunks(self.likelihood.row_scores, self.eta, self.mu, response.y, response.weights)

    @cached_property
    def score(self) -> Floats:
        return self.likelihood.matrix.cross(self.row_scores)

    @cached_property
    def expected_factor(self) -> Floats | None:
        """The Cholesky factor of the Fisher information."""
        return cholesky(self.likelihood.information(self.eta, self.mu))

    @cached_property
    def observed_information(self) -> Floats:
        return self.likelihood.matrix.gram(self.likelihood.observed_weights(self.eta, self.mu))

    @cached_property
    def observed_factor(self) -> Floats | None:
        return self.expected_factor if self.likelihood.canonical else cholesky(self.observed_information)

    @cached_property
    def covariance_root(self) -> Floats:
        """The R for which R R' is the inverse of the Fisher information."""
        if self.expected_factor is None:
            return np.full((len(self.coefficients),) * 2, np.nan)
        return inverse_root(self.expected_factor)

    @cached_property
    def leverage(self) -> Floats:
        likelihood = self.likelihood
        return likelihood.matrix.squared_norms(self.covariance_root) * likelihood.working_weights(self.eta, self.mu)
