"""One fit of a GLM, from a design matrix to estimates and an account of how it went."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from glmcore.errors import InputError
from glmcore.fitting.basis import Basis, find_basis
from glmcore.fitting.glm.firth import FirthLikelihood
from glmcore.fitting.glm.fisher_scoring import minimise_within_bounds
from glmcore.fitting.glm.likelihood import Likelihood, Point
from glmcore.fitting.glm.separation import Separation, find_separation
from glmcore.fitting.glm.starting_values import starting_points
from glmcore.fitting.optimise.newton import Optimum
from glmcore.support.arrays import Floats, Mask
from glmcore.support.lazy import cached_property

Outcome = Literal["converged", "on_edge", "diverged"]


@dataclass(frozen=True)
class Estimate:
    """The result of a GLM's fit. Under separation, `point` and `basis` describe the fit to the other rows."""

    point: Point
    basis: Basis
    aliased: Mask
    design_null_space: Floats
    iterations: int
    outcome: Outcome
    separation: Separation | None = None

    @cached_property
    def coefficients(self) -> Floats:
        """The design's coefficients, with 0 for one that the data does not determine."""
        return self.basis.to_model @ self.point.coefficients

    @cached_property
    def covariance_root(self) -> Floats:
        return self.basis.to_model @ self.point.covariance_root

    @property
    def deviance(self) -> float:
        with np.errstate(all="ignore"):
            return max(float(self.point.deviance), 0.0) if len(self.point.mu) else 0.0

    @cached_property
    def infinite(self) -> Mask:
        """Which coefficients separation leaves without a finite estimate."""
        return np.asarray(self.basis.null_space[~self.aliased[self.basis.aliased]].any(axis=0))


@np.errstate(all="ignore")
def estimate(likelihood: Likelihood, firth: bool = False, find_theta: bool = True) -> Estimate:
    """Fit a GLM, allowing for aliasing and separation. The design need not be of full rank."""
    basis = find_basis(likelihood.matrix, likelihood.response.weights)
    optimum, outcome = optimise(likelihood, basis, firth)
    whole, iterations = basis, optimum.iterations
    separation = None if firth else find_separation(likelihood.matrix, basis, optimum.point)
    if separation is not None:
        rest = likelihood.rows(~separation.rows)
        basis = find_basis(rest.matrix, rest.response.weights)
        if separation.rows.all():
            point = replace(rest, matrix=basis.matrix).at(np.empty(0))
            return Estimate(point, basis, whole.aliased, whole.null_space, iterations, "converged", separation)
        optimum, outcome = optimise(rest, basis, firth)
    if find_theta and outcome == "converged" and likelihood.family.shape:
        optimum, outcome = _estimate_shape(optimum)
    point = optimum.point
    if outcome == "converged":
        point, outcome = last_step(optimum)
    return Estimate(point, basis, whole.aliased, whole.null_space, iterations, outcome, separation)


def optimise(likelihood: Likelihood, basis: Basis, firth: bool) -> tuple[Optimum, Outcome]:
    """Minimise the deviance from one starting point after another, until a search succeeds."""
    working = replace(likelihood, matrix=basis.matrix, prior_gram=basis.gram)
    optimum = None
    for start in starting_points(working):
        if firth:
            adjusted = FirthLikelihood(basis.matrix, working.response, working.offset, working.family, working.link)
            start = adjusted.at(start.coefficients)
        optimum, on_edge = minimise_within_bounds(start, like_r=not firth)
        if on_edge or optimum.converged:
            return optimum, "on_edge" if on_edge else "converged"
    if optimum is None:
        raise InputError(
            f"Under the {likelihood.link.name.replace('_', ' ')} link, no starting values give every row a valid mean. "
            "Keep the intercept, or choose another link."
        )
    return optimum, "diverged"


def _estimate_shape(optimum: Optimum) -> tuple[Optimum, Outcome]:
    """Fit the family's shape and the coefficients in turn. They are orthogonal, so few rounds are needed."""
    for _ in range(100):
        likelihood = optimum.point.likelihood
        family = likelihood.family
        refitted = family.with_estimated_shape(likelihood.response, optimum.point.mu)
        if refitted.has_same_shape(family):
            return optimum, "converged"
        start = replace(likelihood, family=refitted).at(optimum.point.coefficients + optimum.step)
        if start.deviance == np.inf:
            start = start.likelihood.at(optimum.point.coefficients)
        optimum, on_edge = minimise_within_bounds(start)
        if on_edge or not optimum.converged:
            return optimum, "on_edge" if on_edge else "diverged"
    return optimum, "diverged"


def last_step(optimum: Optimum) -> tuple[Point, Outcome]:
    """Take the step that is left. It is too small to change the information, unless the fit is drifting off."""
    before = optimum.point
    after = before.likelihood.at(before.coefficients + optimum.step)
    moved = before.likelihood.matrix.times(optimum.step)
    drifting = max(moved.max(), -moved.min()) > 1e-3 * max(1, before.eta.max(), -before.eta.min())
    if drifting or before.expected_factor is None:
        return before, "diverged"
    after.expected_factor = before.expected_factor
    before.forget_rows()
    return after, "converged"
