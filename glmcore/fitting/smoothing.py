"""The search for how smooth each penalised smooth should be, and a GLM's fit under it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from glmcore.fitting.basis import Basis, find_basis
from glmcore.fitting.cholesky import cholesky, inverse_root
from glmcore.fitting.criterion import Criterion, GlmCriterion
from glmcore.fitting.estimation import Estimate, Outcome, estimate, last_step, optimise
from glmcore.fitting.likelihood import Likelihood
from glmcore.fitting.newton import Optimum, minimise_within_bounds
from glmcore.fitting.penalty import PenalisedLikelihood, PenalisedPoint, Penalty
from glmcore.fitting.separation import Separation
from glmcore.support.arrays import Floats, Mask


@dataclass(frozen=True)
class Smoothing:
    """Smoothing parameters are natural logs here, one for each smooth."""

    rho: Floats
    ranges: Floats  # the ρ at which each smooth is nearly unpenalised, and nearly straight
    criterion: Criterion | None = None  # None if the fit failed
    free: Mask | None = None


def first_smoothness(diagonals: Floats, information: Floats, held: Floats) -> tuple[Floats, Floats]:
    """Where the search starts, and each smooth's range. `information` is what the rows give on each column."""
    typical = (diagonals > 0) @ information / (diagonals > 0).sum(axis=1)
    halving = np.log(np.where((typical > 0) & (typical < np.inf), typical, 1))  # the penalty that halves a coefficient
    # The criterion can have several minima. From a fairly smooth start the search nearly always ends at mgcv's.
    gentle = [np.quantile(diagonal[diagonal > 0], 0.2, method="nearest") for diagonal in diagonals]
    ranges = halving + np.array([-np.log(diagonals.max(axis=1)) - 4, np.full(len(diagonals), 5)])
    return np.where(np.isnan(held), halving - np.log(gentle), held), ranges


class Search(ABC):
    """Minimise the criterion as it looks from one fit, refit there, and look again."""

    @abstractmethod
    def refit(self, rho: Floats, starts: list[Floats]) -> tuple[Optimum, Criterion | None]:
        """From the best of the starts. There is no criterion if the fit failed."""

    @abstractmethod
    def reshape(self, criterion: Criterion) -> bool:
        """Move the family's own parameters to suit this fit, and say whether they moved."""

    def run(self, rho: Floats, ranges: Floats, free: Mask, start: Floats) -> tuple[Smoothing, Optimum]:
        optimum, criterion = self.refit(rho, [start])
        for rounds in range(1, 51):  # noqa: B007
            if criterion is not None and not (settled := not self.reshape(criterion)):
                optimum, criterion = self.refit(rho, [optimum.point.coefficients])
            if criterion is None:
                return Smoothing(rho, ranges), optimum
            value, target = criterion.at(rho)[0], criterion.minimum(rho, free, ranges[0] - 12, ranges[1] + 12)
            for share in 0.5 ** np.arange(6 if value - criterion.at(target)[0] > 1e-7 else 0):
                trial = rho + share * (target - rho)
                following, found = self.refit(trial, [criterion.at(trial)[2], optimum.point.coefficients])
                if found is not None and found.value_like(criterion, trial) < value:
                    rho, optimum, criterion, settled = trial, following, found, False
                    break
            if settled:
                break
        return Smoothing(rho, ranges, criterion, free), replace(optimum, iterations=rounds)


@np.errstate(all="ignore")
def estimate_smooths(likelihood: Likelihood, penalties: Floats, held: Floats, reml: bool) -> tuple[Estimate, Smoothing]:
    """Each row of `penalties` is one smooth's, on the squared coefficients. `held` is NaN where ρ is to be chosen."""
    penalised = np.asarray(penalties.any(axis=0))
    whole = basis = find_basis(likelihood.matrix, likelihood.response.weights, penalised)
    if separation := _separation(likelihood, ~penalised):
        likelihood = likelihood.rows(~separation.rows)
        basis = find_basis(likelihood.matrix, likelihood.response.weights, penalised)
    outcome: Outcome = "converged"
    if likelihood.matrix.height:
        optimum, outcome, smoothing = _search(likelihood, basis, penalties, held, reml)
        point, iterations = optimum.point, optimum.iterations
        if outcome == "converged":
            point, outcome = last_step(optimum)
    else:
        point, iterations = replace(likelihood, matrix=basis.matrix).at(np.empty(0)), 0
        smoothing = Smoothing(held * np.nan, np.array([held, held]) * np.nan)
    return Estimate(point, basis, whole.aliased, whole.null_space, iterations, outcome, separation), smoothing


def _separation(likelihood: Likelihood, unpenalised: Mask) -> Separation | None:
    """Only a coefficient without a penalty can run off to infinity."""
    if not likelihood.family.has_point_mass:
        return None
    straight = estimate(replace(likelihood, matrix=likelihood.matrix.keep(unpenalised)), find_theta=False)
    if straight.separation is None:
        return None
    direction = np.zeros(len(unpenalised))
    direction[unpenalised] = straight.separation.direction
    return Separation(straight.separation.rows, direction)


def _search(
    plain: Likelihood, basis: Basis, diagonals: Floats, held: Floats, reml: bool
) -> tuple[Optimum, Outcome, Smoothing]:
    response = plain.response
    mu = np.full(len(response.y), np.average(plain.family.starting_mean(response), weights=response.weights))
    information = plain.matrix.numeric_squares(plain.working_weights(plain.link.of_mean(mu), mu))
    rho, ranges = first_smoothness(diagonals, information, held)
    search = _GlmSearch(plain, basis, diagonals, reml)
    optimum, outcome = optimise(search.penalised(rho), basis, firth=False)
    if outcome != "converged":
        return optimum, outcome, Smoothing(rho, ranges)
    smoothing, optimum = search.run(rho, ranges, np.isnan(held), optimum.point.coefficients)
    return optimum, "diverged" if smoothing.criterion is None else "converged", smoothing


class _GlmSearch(Search):
    def __init__(self, plain: Likelihood, basis: Basis, diagonals: Floats, reml: bool) -> None:
        self.plain, self.basis, self.family, self.reml = plain, basis, plain.family, reml
        self.penalties = (basis.to_model.T * diagonals[:, None]) @ basis.to_model
        self.ranks = (diagonals > 0).sum(axis=1)

    def penalised(self, rho: Floats) -> PenalisedLikelihood:
        plain, basis, penalty = self.plain, self.basis, Penalty(np.tensordot(np.exp(rho), self.penalties, 1))
        return PenalisedLikelihood(
            basis.matrix, plain.response, plain.offset, self.family, plain.link, basis.gram, penalty=penalty
        )

    def refit(self, rho: Floats, starts: list[Floats]) -> tuple[Optimum, Criterion | None]:
        points = map(self.penalised(rho).at, starts)
        optimum, on_edge = minimise_within_bounds(min(points, key=lambda point: point.objective))
        if on_edge or not optimum.converged:
            return optimum, None
        assert isinstance(optimum.point, PenalisedPoint)
        return optimum, GlmCriterion(optimum.point, self.penalties, self.ranks, self.reml)

    def reshape(self, criterion: Criterion) -> bool:
        assert isinstance(criterion, GlmCriterion)
        if not self.family.shape:
            return False
        pull = criterion.pull_on_shape() if self.reml else 0
        if (refitted := self.family.refitted(self.plain.response, criterion.point.mu, pull)).is_near(self.family):
            return False
        self.family = refitted
        return True


@np.errstate(all="ignore")
def uncertainty_df(smoothing: Smoothing, dispersion: float) -> float:
    """The degrees of freedom that choosing ρ by REML adds, after Wood, Pya and Säfken (2016)."""
    criterion, rho, free = smoothing.criterion, smoothing.rho, smoothing.free
    if criterion is None or free is None or not (criterion.reml and free.any() and dispersion > 0):
        return 0.0
    _, gradient, coefficients = criterion.at(rho)
    sizes, axes = np.linalg.eigh(criterion.hessian(rho, gradient, free) / 2)

    def root(rho: Floats) -> Floats:
        factor = cholesky(criterion.information + np.tensordot(np.exp(rho), criterion.penalties, 1))
        return criterion.root if factor is None else inverse_root(factor)

    added = 0.0
    for size, axis in zip(sizes, axes.T, strict=True):
        moved = rho.copy()
        moved[free] += 1e-4 * axis
        shift, turn = (criterion.at(moved)[2] - coefficients) / 1e-4, (root(moved) - root(rho)) / 1e-4
        added += shift @ criterion.information @ shift / (dispersion * size) if size > 0 else 0
        added += np.sum(turn * (criterion.information @ turn)) / (max(size, 0) + 0.1)
    return float(added)
