"""Fit a GLM with penalised smooths, and choose their smoothness."""

from dataclasses import replace

import numpy as np

from glmcore.fitting.basis import Basis, find_basis
from glmcore.fitting.glm.estimation import Estimate, Outcome, estimate, last_step, optimise
from glmcore.fitting.glm.fisher_scoring import minimise_within_bounds
from glmcore.fitting.glm.likelihood import Likelihood
from glmcore.fitting.glm.separation import Separation
from glmcore.fitting.optimise.newton import Optimum
from glmcore.fitting.penalty import PenalisedLikelihood, PenalisedPoint, Penalty
from glmcore.fitting.smoothness_criterion import Criterion, GlmCriterion
from glmcore.fitting.smoothness_search import Smoothing, SmoothnessSearch, starting_smoothness
from glmcore.support.arrays import Floats, Mask


@np.errstate(all="ignore")
def estimate_smooths(likelihood: Likelihood, penalties: Floats, held: Floats, reml: bool) -> tuple[Estimate, Smoothing]:
    """Fit by REML, or else GCV or UBRE. Each row of `penalties` is a smooth's diagonal; `held` is NaN for a free ρ."""
    penalised = np.asarray(penalties.any(axis=0))
    whole = basis = find_basis(likelihood.matrix, likelihood.response.weights, penalised)
    if separation := _unpenalised_separation(likelihood, ~penalised):
        likelihood = likelihood.rows(~separation.rows)
        basis = find_basis(likelihood.matrix, likelihood.response.weights, penalised)
    outcome: Outcome = "converged"
    if likelihood.matrix.height:
        optimum, outcome, smoothing = _choose_smoothness(likelihood, basis, penalties, held, reml)
        point, iterations = optimum.point, optimum.iterations
        if outcome == "converged":
            point, outcome = last_step(optimum)
    else:
        point, iterations = replace(likelihood, matrix=basis.matrix).at(np.empty(0)), 0
        smoothing = Smoothing(held * np.nan, np.array([held, held]) * np.nan)
    return Estimate(point, basis, whole.aliased, whole.null_space, iterations, outcome, separation), smoothing


def _unpenalised_separation(likelihood: Likelihood, unpenalised: Mask) -> Separation | None:
    """Separation by the columns without a penalty, since only their coefficients can run off to infinity."""
    if not likelihood.family.has_point_mass:
        return None
    plain = estimate(replace(likelihood, matrix=likelihood.matrix.keep(unpenalised)), find_theta=False)
    if plain.separation is None:
        return None
    direction = np.zeros(len(unpenalised))
    direction[unpenalised] = plain.separation.direction
    return Separation(plain.separation.rows, direction)


def _choose_smoothness(
    plain: Likelihood, basis: Basis, diagonals: Floats, held: Floats, reml: bool
) -> tuple[Optimum, Outcome, Smoothing]:
    response = plain.response
    mu = np.full(len(response.y), np.average(plain.family.starting_mean(response), weights=response.weights))
    information = plain.matrix.numeric_squares(plain.working_weights(plain.link.to_eta(mu), mu))
    first, search = starting_smoothness(diagonals, information, held), _GlmSearch(plain, basis, diagonals, reml)
    optimum, outcome = optimise(search.penalised(first.rho), basis, firth=False)
    if outcome != "converged":
        return optimum, outcome, first
    smoothing, optimum = search.run(first, optimum)
    return replace(optimum, iterations=smoothing.rounds), "converged" if smoothing.criterion else "diverged", smoothing


class _GlmSearch(SmoothnessSearch[Optimum]):
    """The search for a GLM's smoothness, which also fits the family's shape."""

    def __init__(self, plain: Likelihood, basis: Basis, diagonals: Floats, reml: bool) -> None:
        self.plain, self.basis, self.family, self.reml = plain, basis, plain.family, reml
        self.penalties = (basis.to_model.T * diagonals[:, None]) @ basis.to_model
        self.ranks = (diagonals > 0).sum(axis=1)

    def penalised(self, rho: Floats) -> PenalisedLikelihood:
        plain, basis, penalty = self.plain, self.basis, Penalty(np.tensordot(np.exp(rho), self.penalties, 1))
        return PenalisedLikelihood(
            basis.matrix, plain.response, plain.offset, self.family, plain.link, basis.gram, penalty=penalty
        )

    def refit(self, rho: Floats, near: Optimum, guess: Floats | None = None) -> tuple[Optimum, Criterion | None]:
        points = map(self.penalised(rho).at, [*([] if guess is None else [guess]), near.point.coefficients])
        optimum, on_edge = minimise_within_bounds(min(points, key=lambda point: point.objective))
        if on_edge or not optimum.converged:
            return optimum, None
        assert isinstance(optimum.point, PenalisedPoint)
        return optimum, GlmCriterion(optimum.point, self.penalties, self.ranks, self.reml)

    def update_shape(self, criterion: Criterion) -> bool:
        assert isinstance(criterion, GlmCriterion)
        if not self.family.shape:
            return False
        slope = criterion.shape_slope() if self.reml else 0
        if (
            refitted := self.family.with_estimated_shape(self.plain.response, criterion.point.mu, slope)
        ).has_same_shape(self.family):
            return False
        self.family = refitted
        return True
