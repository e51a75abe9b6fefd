"""One fit of a joint likelihood, with the directions in which it has no finite optimum set aside."""

from dataclasses import dataclass, replace

import numpy as np

from glmcore.fitting.basis import find_basis
from glmcore.fitting.cholesky import cholesky, inverse_root
from glmcore.fitting.glm.fisher_scoring import minimise
from glmcore.fitting.joint.likelihood import JointLikelihood, JointPoint, Metric
from glmcore.fitting.optimise.newton import Optimum
from glmcore.support.arrays import Floats, Mask
from glmcore.support.lazy import cached_property

# Curvatures for each case, along a direction that moves a typical linear predictor by 1.
SUSPECT_CURVATURE, FLAT_CURVATURE = 1e-7, 1e-11
PILOT_ROWS = 1_500
LONG_ENOUGH_TO_SAMPLE = 100  # times the rows that a pilot fit needs
# A mixture can always gain a little by pinning one odd zero. A finite optimum stands unless it is this much worse.
INFINITY_PENALTY = 3.84


@dataclass(frozen=True)
class JointEstimate:
    """The result of a fit with several linear predictors, on the designs' own columns except in `point`."""

    point: JointPoint  # moves only in the directions that have a finite optimum
    to_model: Floats  # the parameters' change for a change in the point's coefficients
    from_working: Floats  # the same for a change along any of the point's columns, flat or not
    parameters: Floats
    aliased: Mask
    null_space: Floats  # a column for each aliased parameter
    flat: Floats  # a column for each direction without a finite optimum
    runaway: Floats  # how far the fit ran off along those; zero if it is merely undetermined
    iterations: int
    outcome: str
    is_fragile: bool

    @cached_property
    def covariance_root(self) -> Floats:
        return self.to_model @ self._inverse_root

    @cached_property
    def working_root(self) -> Floats:
        """A root of the parameters' covariance, on the working columns of `point`."""
        return self._inverse_root if (axes := self.point.likelihood.axes) is None else axes @ self._inverse_root

    @cached_property
    def _inverse_root(self) -> Floats:
        factor = self.point.observed_factor if self.outcome == "converged" else None
        return np.nan * np.eye(len(self.point.coefficients)) if factor is None else inverse_root(factor)

    def is_flat(self, contrasts: Floats) -> Mask:
        """Which rows of `contrasts` have no finite estimate."""
        return np.linalg.norm(contrasts @ self.flat, axis=1) > 1e-4 * np.linalg.norm(contrasts @ self.to_model, axis=1)


@dataclass(frozen=True)
class FullRankProblem:
    """A likelihood on well-conditioned columns of full rank, and the way back to the designs' own."""

    likelihood: JointLikelihood
    metric: Metric
    to_model: Floats
    aliased: Mask
    null_space: Floats
    is_fragile: bool


def to_full_rank(
    likelihood: JointLikelihood, penalised: Mask | None = None, unit: float | None = None
) -> FullRankProblem:
    """`unit` scales the metric in place of the family's own, which takes two medians to find."""
    family, response = likelihood.family, likelihood.response
    matrices = [family.working_matrix(matrix, response) for matrix in likelihood.matrices]
    bases = [
        find_basis(m, family.informative_weights(response, i), None if penalised is None else penalised[block.columns])
        for i, (m, block) in enumerate(zip(matrices, likelihood.predictors, strict=False))
    ]
    blocks = [bases[side] for side in family.sides(response)]
    working = replace(likelihood, matrices=[basis.matrix for basis in bases])
    extra = np.eye(working.width - sum(basis.matrix.width for basis in blocks))
    grams = [basis.gram / working.copies.sum() for basis in blocks]
    gram = block_diagonal(grams[0] / (unit or family.unit(response, likelihood.link)) ** 2, *grams[1:], extra)
    to_model = block_diagonal(*(basis.to_model for basis in blocks), extra)
    if penalised is not None:  # a move that no row shows still has a size
        gram += np.diag(1e-4 * (penalised @ np.abs(to_model) > 0) * np.maximum(gram.diagonal(), 1e-12))
    metric = Metric(gram, [predictor.columns for predictor in working.predictors])
    aliased = np.concatenate([*(basis.aliased for basis in blocks), np.zeros(len(extra), dtype=bool)])
    null_space = block_diagonal(*(basis.null_space.T for basis in blocks), extra[:, :0])
    is_fragile = any(basis.is_fragile for basis in bases)
    return FullRankProblem(replace(working, metric=metric), metric, to_model, aliased, null_space, is_fragile)


@np.errstate(all="ignore")
def estimate_jointly(likelihood: JointLikelihood) -> JointEstimate:
    """Fit a model with several linear predictors by maximum likelihood."""
    return estimate_full_rank(to_full_rank(likelihood))


def estimate_full_rank(reduced: FullRankProblem, start: Floats | None = None) -> JointEstimate:
    likelihood, to_model = reduced.likelihood, reduced.to_model
    optimum = _best_optimum(likelihood) if start is None else minimise(likelihood.at(start))
    point, converged = optimum.point, optimum.converged
    flat, axes, runaway = _flat_directions(point)
    if flat.size:
        origin = point.coefficients
        limit = minimise(replace(point.likelihood, origin=origin, axes=axes).at(np.zeros(axes.shape[1])))
        # Along a flat direction the steps may never settle, though the likelihood has.
        converged = limit.converged and (converged or point.objective - limit.point.objective < 1e-3)
        optimum = replace(limit, iterations=optimum.iterations)
    point = optimum.point
    if converged and np.abs(point.shortened(optimum.step) - optimum.step).max(initial=0) == 0:
        point = point.likelihood.at(point.coefficients + optimum.step)
        point.observed_factor = optimum.point.observed_factor
    return JointEstimate(
        point,
        to_model @ axes if flat.size else to_model,
        to_model,
        to_model @ point.parameters,
        reduced.aliased,
        reduced.null_space,
        to_model @ flat,
        to_model @ runaway,
        optimum.iterations,
        "converged" if converged and point.observed_factor is not None else "diverged",
        reduced.is_fragile,
    )


def block_diagonal(*blocks: Floats) -> Floats:
    """The blocks along one diagonal. The checks in SciPy's `block_diag` would be a tenth of a small fit."""
    whole, top, left = np.zeros([sum(block.shape[axis] for block in blocks) for axis in (0, 1)]), 0, 0
    for block in blocks:
        whole[top : (top := top + block.shape[0]), left : (left := left + block.shape[1])] = block
    return whole


def _best_optimum(likelihood: JointLikelihood) -> Optimum[JointPoint]:
    """The best optimum from the family's starting points. On a large table they are first tried on a sample."""
    height, size = len(likelihood.response.y), max(PILOT_ROWS, 30 * likelihood.width)
    if height > LONG_ENOUGH_TO_SAMPLE * size and likelihood.family.can_sample_rows:
        return _optimum_from_sample(likelihood, _sample_rows(likelihood, height // 40))
    starts = likelihood.family.starts(likelihood)
    best = minimise(likelihood.at(next(starts)))
    if not likelihood.family.has_local_optima:
        return best
    pilot, to_beat = likelihood, best.point.objective
    if height > 2 * size and _curvature_exceeds(best.point, 4 / size):
        pilot = _sample_rows(likelihood, size)
        to_beat = minimise(pilot.at(best.point.coefficients), tolerance=1e-6).point.objective
    for start in starts:
        found = minimise(pilot.at(start), tolerance=1e-6)
        if found.point.objective < (to_beat if pilot is not likelihood else _ranking_score(best)) - 0.01:
            best = min(best, minimise(likelihood.at(found.point.coefficients)), key=_ranking_score)
    return best


def _sample_rows(likelihood: JointLikelihood, size: int) -> JointLikelihood:
    return likelihood.rows(np.sort(np.random.default_rng(0).choice(len(likelihood.response.y), size, replace=False)))


def _optimum_from_sample(likelihood: JointLikelihood, sample: JointLikelihood) -> Optimum[JointPoint]:
    """The whole table's optimum, started from a sample's unless that may have run to a plateau with no way back."""
    holds_all = len(np.unique(sample.response.y)) >= len(likelihood.response.categories)
    pilot = _best_optimum(sample) if holds_all else None
    if pilot and pilot.converged and _curvature_exceeds(pilot.point, 4 / len(sample.response.y)):
        return minimise(likelihood.at(pilot.point.coefficients))
    best = None
    if pilot:  # stopped while each step still gains, and so short of any plateau
        early = minimise(sample.at(next(sample.family.starts(sample))), tolerance=1 / len(sample.response.y))
        best = minimise(likelihood.at(early.point.coefficients))
    if best is None or not best.converged:
        best = minimise(likelihood.at(next(likelihood.family.starts(likelihood))))
    if pilot and likelihood.family.has_local_optima:
        to_beat = minimise(sample.at(best.point.coefficients), tolerance=1e-6).point.objective
        if pilot.point.objective < to_beat - INFINITY_PENALTY:
            best = min(best, minimise(likelihood.at(pilot.point.coefficients)), key=_ranking_score)
    return best


def _ranking_score(optimum: Optimum[JointPoint]) -> float:
    """A score that ranks rival optima, lowest first. One at infinity must be plainly better to win."""
    point = optimum.point
    lost = _flat_directions(point)[0][: point.likelihood.width - point.likelihood.family.extra_parameters]
    return point.objective + INFINITY_PENALTY * (not optimum.converged or np.abs(lost).max(initial=0) > 1e-3)


def _curvature_exceeds(point: JointPoint, least: float) -> bool:
    """Whether the information for each case exceeds `least` in every direction."""
    metric, cases = point.likelihood.metric, point.likelihood.copies.sum()
    assert metric is not None
    return cholesky(point.information - least * cases * metric.gram) is not None


def _flat_directions(point: JointPoint) -> tuple[Floats, Floats, Floats]:
    """The directions without a finite optimum, the others, and how far the fit has run along the first.

    A small curvature only raises the suspicion. The proof is that running twice as far again costs nothing.
    """
    likelihood, metric, position = point.likelihood, point.likelihood.metric, point.coefficients
    assert metric is not None
    if _curvature_exceeds(point, SUSPECT_CURVATURE) or not np.isfinite(point.information).all():
        return metric.gram[:, :0], metric.gram, np.zeros_like(position)
    eigenvalues, axes = np.linalg.eigh(metric.whitening.T @ point.information @ metric.whitening)
    eigenvalues, axes = np.abs(eigenvalues) / likelihood.copies.sum(), metric.whitening @ axes
    for bound in (SUSPECT_CURVATURE, 1e-9, FLAT_CURVATURE):
        flat = axes[:, eigenvalues < bound]
        runaway = flat @ (flat.T @ metric.gram @ position)
        if likelihood.at(position + runaway).objective < point.objective + 1e-2:
            return flat, axes[:, eigenvalues >= bound], runaway
    return flat, axes[:, eigenvalues >= FLAT_CURVATURE], np.zeros_like(position)
