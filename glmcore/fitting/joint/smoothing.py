"""Penalised smooths over any row likelihood, with their smoothness chosen by REML.

As in mgcv's extended families, only coefficients are integrated out. Thresholds or a θ are chosen by REML too.
"""

from dataclasses import replace

import numpy as np
import scipy

from glmcore.fitting.cholesky import cholesky, inverse_root
from glmcore.fitting.glm.fisher_scoring import minimise
from glmcore.fitting.joint.estimation import JointEstimate, estimate_full_rank, to_full_rank
from glmcore.fitting.joint.likelihood import JointLikelihood, JointPoint
from glmcore.fitting.penalty import Penalty
from glmcore.fitting.smoothness_criterion import Criterion
from glmcore.fitting.smoothness_search import Smoothing, SmoothnessSearch, starting_smoothness
from glmcore.support.arrays import Floats, Mask


@np.errstate(all="ignore")
def estimate_joint_smooths(plain: JointLikelihood, diagonals: Floats, held: Floats) -> tuple[JointEstimate, Smoothing]:
    """Fit with smooths by REML. Each row of `diagonals` is one smooth's penalty, and `held` is NaN for a free ρ."""
    reduced = to_full_rank(plain, np.asarray(diagonals.any(axis=0)))
    penalties = (reduced.to_model.T * diagonals[:, None]) @ reduced.to_model

    def penalised(rho: Floats, tilt: Floats | float = 0) -> JointLikelihood:
        return replace(reduced.likelihood, penalty=Penalty(np.tensordot(np.exp(rho), penalties, 1), tilt))

    rough = penalised(np.zeros(len(held)))
    start = reduced.to_model @ next(plain.family.starts(rough))
    smoothing = starting_smoothness(diagonals, information_diagonal(plain.at(start)), held)
    first = estimate_full_rank(replace(reduced, likelihood=penalised(smoothing.rho)))
    if first.outcome != "converged":
        return first, smoothing
    moving = _free_parameters(first, ~penalties.any(axis=(0, 1)))
    search = _JointSearch(reduced.likelihood, first.point.parameters, moving, penalties, (diagonals > 0).sum(axis=1))
    smoothing, point = search.run(smoothing, search.plain.at(first.point.parameters[moving]))
    final = replace(reduced, likelihood=penalised(smoothing.rho, search.tilt))
    # A parameter that was held at its limit is given a fresh start, as it may be finite under the new smoothness.
    found = estimate_full_rank(final, point.parameters if moving.all() else None)
    outcome = "diverged" if smoothing.ran_out else found.outcome
    return replace(found, iterations=smoothing.rounds, outcome=outcome), smoothing


def information_diagonal(point: JointPoint) -> Floats:
    """The information's diagonal, in the numeric columns."""
    likelihood, sizes = point.likelihood, np.zeros(point.likelihood.width)
    for i, j, values in point.rows.curvature():
        if i == j:
            predictor = likelihood.predictors[i]
            sizes[predictor.columns] += predictor.matrix.numeric_squares(np.abs(values) * likelihood.copies)
    return sizes


def _free_parameters(first: JointEstimate, unpenalised: Mask) -> Mask:
    """Which parameters stay free, when one is held for each direction without a finite optimum."""
    moving = np.ones(len(unpenalised), dtype=bool)
    if (axes := first.point.likelihood.axes) is not None and (metric := first.point.likelihood.metric):
        flat = scipy.linalg.null_space(axes.T @ metric.gram).T * np.sqrt(metric.gram.diagonal()) * unpenalised
        moving[scipy.linalg.qr(flat, mode="r", pivoting=True)[1][: len(flat)]] = False
    return moving


class _JointSearch(SmoothnessSearch[JointPoint]):
    """The search for a joint model's smoothness, in which only the `moving` parameters are refitted."""

    def __init__(self, plain: JointLikelihood, start: Floats, moving: Mask, penalties: Floats, ranks: Floats) -> None:
        axes = np.eye(len(start))[:, moving]
        self.plain = plain if moving.all() else replace(plain, origin=start * ~moving, axes=axes)
        self.moving, self.penalties, self.ranks, self.tilt = moving, penalties, ranks, np.zeros(len(start))
        coefficients = plain.predictors[len(plain.family.sides(plain.response)) - 1].columns.stop
        self.integrated = moving & (np.arange(len(start)) < coefficients)

    def refit(self, rho: Floats, near: JointPoint, guess: Floats | None = None) -> tuple[JointPoint, Criterion | None]:
        likelihood = replace(self.plain, penalty=Penalty(np.tensordot(np.exp(rho), self.penalties, 1), self.tilt))
        guesses = [] if guess is None else [np.concatenate([guess, near.coefficients[len(guess) :]])]
        points = map(likelihood.at, [*guesses, near.coefficients])
        optimum = minimise(min(points, key=lambda point: point.objective), tolerance=1e-13)
        point, size = optimum.point, int(self.integrated.sum())
        if not optimum.converged or (factor := cholesky(point.information[:size, :size])) is None:
            return point, None
        return point, _JointCriterion(point, factor, self.integrated, self.penalties, self.ranks)

    def update_shape(self, criterion: Criterion) -> bool:
        assert isinstance(criterion, _JointCriterion)
        tilt, change = np.zeros_like(self.tilt), criterion.shape_gradient - self.tilt[self.moving & ~self.integrated]
        tilt[self.moving & ~self.integrated] = criterion.shape_gradient
        if not change**2 @ (1 / np.abs(criterion.shape_information)) > 1e-7:
            return False
        self.tilt = tilt
        return True


class _JointCriterion(Criterion):
    """The REML criterion near a joint fit, with only the `integrated` parameters integrated out."""

    def __init__(self, point: JointPoint, factor: Floats, integrated: Mask, penalties: Floats, ranks: Floats) -> None:
        likelihood, size = point.likelihood, len(factor)
        assert likelihood.penalty is not None
        root = inverse_root(factor)
        penalty, start = likelihood.penalty.matrix[np.ix_(integrated, integrated)], point.coefficients[:size]
        whole_root = np.zeros((len(integrated), size))
        whole_root[integrated] = root
        gradient = _log_determinant_gradient(point, whole_root)
        gradient = gradient if likelihood.axes is None else gradient @ likelihood.axes
        information, score = point.information[:size, :size] - penalty, point.score[:size] + penalty @ start
        own = penalties[:, integrated][..., integrated]
        super().__init__(start, float(point.deviance), score, information, root, own, ranks)
        self.drift = gradient[:size]
        # The determinant's slope in the other parameters, as the coefficients follow them.
        self.shape_gradient = gradient[size:] - point.information[size:, :size] @ root @ (root.T @ self.drift)
        self.shape_information = point.information.diagonal()[size:]


def _log_determinant_gradient(point: JointPoint, root: Floats) -> Floats:
    """The gradient of the log determinant of the information whose inverse is `root` times its transpose."""
    likelihood, response = point.likelihood, point.likelihood.response
    predictors, family, covariances = likelihood.predictors, likelihood.family, {}
    for i, j, _ in point.rows.curvature():
        left, right = predictors[i], predictors[j]
        if (middle := root[left.columns] @ root[right.columns].T).any():
            covariances[i, j] = (1 + (i != j)) * left.matrix.paired_products(middle, right.matrix) * likelihood.copies

    def traces(block: int, step: float) -> Floats:
        etas = [eta + step * (each == block) for each, eta in enumerate(point.etas)]
        curvature = family.row_likelihood(response, etas, likelihood.link).curvature()
        return sum((values * covariances[i, j] for i, j, values in curvature if (i, j) in covariances), 0 * etas[0])

    steps = [1e-4 * family.unit(response, likelihood.link), *[1e-4] * (len(predictors) - 1)]
    slopes = [(traces(block, step) - traces(block, -step)) / (2 * step) for block, step in enumerate(steps)]
    return replace(point.row_scores, slopes=list(np.nan_to_num(slopes))).total()
