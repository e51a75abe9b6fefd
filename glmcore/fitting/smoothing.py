"""Fit a GLM with penalised smooths, and choose how smooth each should be."""

from dataclasses import dataclass, replace

import numpy as np

from glmcore.fitting.basis import Basis, find_basis
from glmcore.fitting.cholesky import cholesky, inverse_root
from glmcore.fitting.criterion import Criterion
from glmcore.fitting.estimation import Estimate, Outcome, estimate, last_step, optimise
from glmcore.fitting.likelihood import Likelihood
from glmcore.fitting.newton import Optimum, minimise_within_bounds
from glmcore.fitting.penalty import PenalisedLikelihood, PenalisedPoint
from glmcore.fitting.separation import Separation
from glmcore.support.arrays import Floats, Mask


@dataclass(frozen=True)
class Smoothing:
    """Smoothing parameters are natural logs here, one for each smooth."""

    rho: Floats
    ranges: Floats  # the ρ at which each smooth is nearly unpenalised, and nearly straight
    criterion: Criterion | None = None  # None if the fit failed
    free: Mask | None = None


@np.errstate(all="ignore")
def estimate_smooths(likelihood: Likelihood, penalties: Floats, held: Floats, reml: bool) -> tuple[Estimate, Smoothing]:
    """Each row of `penalties` is one smooth's, on the squared coefficients. `held` is NaN where ρ is to be chosen."""
    whole = basis = find_basis(likelihood.matrix, likelihood.response.weights)
    if separation := _separation(likelihood, penalties.sum(axis=0) == 0):
        likelihood = likelihood.rows(~separation.rows)
        basis = find_basis(likelihood.matrix, likelihood.response.weights)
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


def _halving(likelihood: Likelihood) -> float:
    """The log of the penalty that halves a coefficient. Columns have variance 1, so it is the rows' total weight."""
    response = likelihood.response
    mu = np.full(len(response.y), np.average(likelihood.family.starting_mean(response), weights=response.weights))
    total = likelihood.working_weights(likelihood.link.of_mean(mu), mu).sum()
    return float(np.log(total)) if 0 < total < np.inf else 0.0


def _search(
    plain: Likelihood, basis: Basis, diagonals: Floats, held: Floats, reml: bool
) -> tuple[Optimum, Outcome, Smoothing]:
    penalties = (basis.to_model.T * diagonals[:, None]) @ basis.to_model
    ranks, free, halving = (diagonals[:, ~basis.aliased] > 0).sum(axis=1), np.isnan(held), _halving(plain)
    ranges = halving + np.array([-np.log(diagonals.max(axis=1)) - 4, np.full(len(diagonals), 5)])
    # The criterion can have several minima. From a fairly smooth start the search nearly always ends at mgcv's.
    gentle = [np.quantile(diagonal[diagonal > 0], 0.2, method="nearest") for diagonal in diagonals]
    rho = np.where(free, halving - np.log(gentle), held)

    def penalised(rho: Floats) -> PenalisedLikelihood:
        penalty = np.tensordot(np.exp(rho), penalties, 1)
        return PenalisedLikelihood(basis.matrix, plain.response, plain.offset, family, plain.link, basis.gram, penalty)

    def refit(rho: Floats, starts: list[Floats]) -> tuple[Optimum, Criterion | None]:
        likelihood = penalised(rho)
        optimum, on_edge = minimise_within_bounds(min(map(likelihood.at, starts), key=lambda point: point.objective))
        return optimum, judge(optimum) if optimum.converged and not on_edge else None

    def judge(optimum: Optimum) -> Criterion:
        assert isinstance(optimum.point, PenalisedPoint)
        return Criterion(optimum.point, penalties, ranks, reml)

    family = plain.family
    optimum, outcome = optimise(penalised(rho), basis, firth=False)
    if outcome != "converged":
        return optimum, outcome, Smoothing(rho, ranges)
    criterion = judge(optimum)
    for rounds in range(1, 51):  # noqa: B007
        point, settled = optimum.point, True
        if family.shape:
            refitted = family.refitted(plain.response, point.mu, criterion.pull_on_shape() if reml else 0)
            if not (settled := refitted.is_near(family)):
                family = refitted
                optimum, found = refit(rho, [point.coefficients])
                if found is None:
                    return optimum, "diverged", Smoothing(rho, ranges)
                criterion = found
        value, target = criterion.at(rho)[0], criterion.minimum(rho, free, ranges[0] - 12, ranges[1] + 12)
        for share in 0.5 ** np.arange(6 if value - criterion.at(target)[0] > 1e-7 else 0):
            trial = rho + share * (target - rho)
            following, found = refit(trial, [criterion.at(trial)[2], optimum.point.coefficients])
            if found is not None and found.value_like(criterion, trial) < value:
                rho, optimum, criterion, settled = trial, following, found, False
                break
        if settled:
            break
    return replace(optimum, iterations=rounds), "converged", Smoothing(rho, ranges, criterion, free)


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
