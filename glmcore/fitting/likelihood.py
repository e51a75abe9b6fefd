"""A GLM's deviance and its derivatives, as functions of the coefficients."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import lapack

from glmcore.arrays import Floats, Integers, Mask
from glmcore.families import Family, Response
from glmcore.links import Link
from glmcore.matrix import Matrix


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
        offset = None if self.offset is None else self.offset[rows]
        return replace(
            self, matrix=self.matrix.rows(rows), response=self.response.rows(rows), offset=offset, prior_gram=None
        )

    @property
    def canonical(self) -> bool:
        return self.link.name == self.family.canonical_link

    @cached_property
    def eta_range(self) -> tuple[float, float]:
        """The linear predictors that give a valid mean."""
        low, high = self.family.mean_range
        if low == -np.inf:
            return self.link.lowest, np.inf
        with np.errstate(divide="ignore"):
            ends = sorted(self.link.of_mean(np.array([low, high], dtype=float)))
        return ends[0], ends[1]

    def working_weights(self, eta: Floats, mu: Floats) -> Floats:
        return self.response.weights * (self.link.slope(eta, mu) ** 2 / self.family.variance(mu))

    def information(self, eta: Floats, mu: Floats) -> Floats:
        if self.prior_gram is not None and self.link.name == self.family.stabilising_link:
            return self.prior_gram * (self.link.slope(eta[0], mu[0]) ** 2 / self.family.variance(mu[0]))
        return self.matrix.gram(self.working_weights(eta, mu))


class Point:
    """The likelihood at one set of coefficients. The deviance and score also work on a stack of sets."""

    def __init__(self, likelihood: Likelihood, coefficients: Floats) -> None:
        self.likelihood, self.coefficients = likelihood, coefficients
        self.eta = likelihood.matrix.times(coefficients)
        if likelihood.offset is not None:
            self.eta += likelihood.offset
        self.mu = likelihood.link.mean(self.eta)

    @cached_property
    def deviance(self) -> Any:
        """Infinite where a mean is out of bounds."""
        likelihood, (low, high) = self.likelihood, self.likelihood.eta_range
        deviance = likelihood.family.unit_deviance(likelihood.response.y, self.mu) @ likelihood.response.weights
        valid = np.isfinite(deviance)
        if low > -np.inf:
            valid &= self.eta.min(axis=-1) > low
        if high < np.inf:
            valid &= self.eta.max(axis=-1) < high
        return np.where(valid, deviance, np.inf)[()]

    @property
    def objective(self) -> Any:
        """What a fit minimises."""
        return self.deviance

    @property
    def row_scores(self) -> Floats:
        likelihood, response = self.likelihood, self.likelihood.response
        scores = response.y - self.mu
        scores *= response.weights
        if not (likelihood.canonical and likelihood.family.discrete):  # where slope and variance cancel
            scores *= likelihood.link.slope(self.eta, self.mu) / likelihood.family.variance(self.mu)
        return scores

    @cached_property
    def score(self) -> Floats:
        """Minus half the objective's gradient."""
        return self.likelihood.matrix.cross(self.row_scores)

    @cached_property
    def expected_factor(self) -> Floats | None:
        """The Cholesky factor of the Fisher information."""
        return cholesky(self.likelihood.information(self.eta, self.mu))

    @cached_property
    def observed_factor(self) -> Floats | None:
        """The Cholesky factor of half the objective's Hessian, where that is positive definite."""
        likelihood, eta, mu = self.likelihood, self.eta, self.mu
        if likelihood.canonical:
            return self.expected_factor
        family, link = likelihood.family, likelihood.link
        drift = link.bend(eta, mu) - link.slope(eta, mu) * family.variance_slope(mu) / family.variance(mu)
        return cholesky(likelihood.matrix.gram(likelihood.working_weights(eta, mu) - self.row_scores * drift))

    @cached_property
    def covariance_root(self) -> Floats:
        """R, where R R' is the inverse of the Fisher information."""
        if self.expected_factor is None or not self.expected_factor.size:
            return np.full((len(self.coefficients),) * 2, np.nan)
        return lapack.dtrtri(self.expected_factor, lower=True)[0].T

    @cached_property
    def leverage(self) -> Floats:
        likelihood = self.likelihood
        return likelihood.matrix.squared_norms(self.covariance_root) * likelihood.working_weights(self.eta, self.mu)


def cholesky(matrix: Floats) -> Floats | None:
    factor, failed = lapack.dpotrf(matrix, lower=True)
    return None if failed or not np.isfinite(factor.trace()) else factor


def solve(factor: Floats, right: Floats) -> Floats:
    return lapack.dpotrs(factor, right, lower=True)[0] if factor.size else right
