"""REML, GCV and UBRE near one penalised fit, as functions of the log smoothing parameters ρ (Wood, 2011).

The deviance is taken as quadratic about the fit, and the weights' effect on the criterion as linear in the
coefficients. At the fit's own ρ the value and the gradient are exact, and elsewhere they cost nothing for each row.
"""

from copy import copy
from dataclasses import dataclass, replace

import numpy as np

from glmcore.fitting.cholesky import cholesky, inverse_root, semidefinite_root
from glmcore.fitting.optimise.newton import Newton, downhill_step
from glmcore.fitting.penalty import PenalisedPoint
from glmcore.support.arrays import Floats, Mask


@dataclass(eq=False)
class Criterion:
    """The criterion for choosing ρ, on the scale of a deviance, as approximated near one penalised fit."""

    start: Floats  # the fit's coefficients
    deviance: float  # without the penalty, as are the score and the information
    score: Floats
    information: Floats
    root: Floats  # of the covariance with the penalty
    penalties: Floats  # a matrix for each smooth
    ranks: Floats
    known_scale: bool = True
    df: float = np.nan  # from which the scale is estimated
    reml: bool = True
    n: float = np.nan  # cases
    fisher: Floats | None = None  # the expected information, where the degrees of freedom take that

    def __post_init__(self) -> None:
        self.drift = np.zeros(len(self.start))  # the criterion's gradient in the coefficients, through the weights

    def at(self, rho: Floats) -> tuple[float, Floats, Floats]:
        """The criterion's value and gradient at `rho`, and the coefficients there."""
        parts = self.penalties * np.exp(rho)[:, None, None]
        penalty, start = parts.sum(axis=0), self.start
        if (factor := cholesky(self.information + penalty)) is None:
            return np.inf, np.zeros_like(rho), start
        root = inverse_root(factor)
        covariance = root @ root.T
        step = covariance @ (self.score - penalty @ start)
        coefficients = start + step
        deviance = self.deviance + step @ (self.information @ step - 2 * self.score)
        deviance = deviance if self.known_scale else max(deviance, 1e-300)  # whose log is then taken
        products, flat_parts = parts @ coefficients, parts.reshape(len(rho), -1)
        derivatives, traces = -products @ covariance, flat_parts @ covariance.ravel()
        if self.reml:
            fit, gradient = deviance + coefficients @ penalty @ coefficients, products @ coefficients
            if not self.known_scale:
                fit, gradient = self.df * np.log(fit), self.df * gradient / fit
            value = fit + 2 * np.log(factor.diagonal()).sum() + self.drift @ step - self.ranks @ rho
            return value, gradient + traces + derivatives @ self.drift - self.ranks, coefficients
        if self.fisher is not None and (factor := cholesky(self.fisher + penalty)) is not None:
            root = inverse_root(factor)
            covariance = root @ root.T
            traces = flat_parts @ covariance.ravel()
        edf = len(start) - traces.sum() + self.drift @ step
        edf_gradient = flat_parts @ (covariance @ penalty @ covariance).ravel() - traces + derivatives @ self.drift
        gradient, left = -2 * derivatives @ products.sum(axis=0), self.n - edf
        if self.known_scale:
            return deviance + 2 * edf, gradient + 2 * edf_gradient, coefficients
        value = self.n * np.log(deviance / left**2) if left > 0 else np.inf
        return value, self.n * (gradient / deviance + 2 * edf_gradient / left), coefficients

    def comparable_value(self, other: "Criterion", rho: Floats) -> float:
        """The value with the scale profiled out as `other` does it, so that the two can be compared."""
        twin = copy(self)
        twin.df = other.df
        return twin.at(rho)[0]

    def hessian(self, rho: Floats, gradient: Floats, free: Mask) -> Floats:
        rows = np.array([self.at(rho + 1e-4 * unit)[1] - gradient for unit in np.eye(len(rho))[free]])[:, free]
        return np.nan_to_num(rows + rows.T) / 2e-4

    def minimum(self, rho: Floats, free: Mask, low: Floats, high: Floats) -> Floats:
        """The ρ that minimises the criterion, where only the `free` ones move, and only within their bounds."""
        return _RhoSearch(self, free, low, high).run((rho, *self.at(rho)[:2])).point[0]


_RhoPoint = tuple[Floats, float, Floats]  # ρ, with the criterion's value and gradient there


@dataclass
class _RhoSearch(Newton[_RhoPoint]):
    criterion: Criterion
    free: Mask
    low: Floats
    high: Floats

    def propose_step(self, point: _RhoPoint) -> tuple[Floats, float]:
        (rho, _, gradient), step = point, np.zeros(len(self.free))
        moving = self.free & (np.abs(gradient) > 1e-5) & np.where(gradient > 0, rho > self.low, rho < self.high)
        if moving.any():
            step[moving] = downhill_step(gradient[moving], self.criterion.hessian(rho, gradient, moving))[0]
        return step / max(np.abs(step).max() / 3, 1), -float(step @ gradient)

    def has_converged(self, point: _RhoPoint, step: Floats, gain: float) -> bool:
        return not step.any()

    def take_step(self, point: _RhoPoint, step: Floats, share: float) -> _RhoPoint:
        rho = np.where(self.free, np.clip(point[0] + share * step, self.low, self.high), point[0])
        return rho, *self.criterion.at(rho)[:2]

    def is_better(self, trial: _RhoPoint, point: _RhoPoint, gain: float) -> bool:
        return trial[1] < point[1]


class GlmCriterion(Criterion):
    def __init__(self, point: PenalisedPoint, penalties: Floats, ranks: Floats, reml: bool) -> None:
        likelihood, penalty = point.likelihood, point.likelihood.penalty.matrix
        factor = point.expected_factor if point.observed_factor is None else point.observed_factor
        assert factor is not None
        score, information = point.score + penalty @ point.coefficients, factor @ factor.T - penalty
        super().__init__(point.coefficients, point.deviance, score, information, inverse_root(factor), penalties, ranks)
        self.point, self.reml = point, reml
        self.n, self.known_scale = likelihood.response.cases, likelihood.family.fixed_dispersion
        # As in mgcv, REML's determinant takes the observed weights, and the degrees of freedom the expected ones.
        self.weights = likelihood.observed_weights if reml else likelihood.working_weights
        if not (reml or likelihood.canonical or point.expected_factor is None):
            self.fisher = point.expected_factor @ point.expected_factor.T - penalty
        self.variances = np.zeros(len(point.mu))
        if not (likelihood.family.is_normal and likelihood.canonical):
            root = self.root if reml else point.covariance_root
            if not reml:
                root = root @ semidefinite_root(root.T @ penalty @ root)
            self.variances = likelihood.matrix.squared_norms(root)
            self.drift = likelihood.matrix.cross(self.variances * self._weight_derivatives())
        if reml and not self.known_scale:
            unpenalised = len(factor) - ranks.sum()
            scale = likelihood.family.ml_dispersion(likelihood.response, point.objective, unpenalised)
            self.df = point.objective / scale

    def _weight_derivatives(self) -> Floats:
        point, likelihood = self.point, self.point.likelihood
        step = 1e-6 * np.minimum(
            np.abs(point.mu / likelihood.link.derivative(point.eta, point.mu)), 1 + np.abs(point.eta)
        )
        moved = self.weights(point.eta + step, likelihood.link.mean(point.eta + step))
        return np.nan_to_num((moved - self.weights(point.eta, point.mu)) / step)

    def shape_slope(self) -> float:
        """The slope of REML's determinant term in the family's own parameter."""
        point, likelihood = self.point, self.point.likelihood
        perturbed = replace(likelihood, family=likelihood.family.with_shape_shifted(1e-5))
        weights = perturbed.observed_weights(point.eta, point.mu) - likelihood.observed_weights(point.eta, point.mu)
        step = self.root @ (self.root.T @ (perturbed.at(point.coefficients).score - point.score))
        return -float(self.variances @ weights + self.drift @ step) / 2e-5
