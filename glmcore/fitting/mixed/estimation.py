"""One fit of a mixed model, from its designs to estimates and an account of how it went."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from glmcore.errors import InputError
from glmcore.families.distributional import DistributionalFamily
from glmcore.families.links import link_title
from glmcore.fitting.joint.estimation import (
    INFINITY_PENALTY,
    FullRankProblem,
    JointEstimate,
    block_diagonal,
    to_full_rank,
)
from glmcore.fitting.joint.likelihood import JointLikelihood
from glmcore.fitting.mixed.covariance_factor import FactorPattern
from glmcore.fitting.mixed.effects import GroupEffects
from glmcore.fitting.mixed.laplace import LaplacePoint, MarginalLikelihood
from glmcore.fitting.mixed.linear import CrossProducts, LinearLikelihood, LinearPoint
from glmcore.fitting.mixed.quadrature import QuadraturePoint, with_enough_nodes
from glmcore.fitting.mixed.row_derivatives import RowModel
from glmcore.fitting.mixed.search import best_local_optimum, fellner_schall_steps, minimise, snap_to_boundary
from glmcore.fitting.mixed.smoothing import SmoothPenalties
from glmcore.fitting.optimise.newton import Optimum
from glmcore.fitting.penalty import Penalty
from glmcore.fitting.smoothness_search import Smoothing
from glmcore.support.arrays import Floats
from glmcore.support.lazy import cached_property

FLAT_CURVATURE = 1e-6  # a curvature that leaves a typical row's linear predictor free to move by a thousand units
EXACT_FIT_RATIO = 2e5  # group SDs, in residual SDs, beyond which the residuals are lost in rounding
STARTING_SCALE = 0.7


@dataclass(frozen=True)
class MixedEstimate(JointEstimate):
    """The result of a mixed fit. Its parameters are the row likelihood's, and then θ."""

    point: Any
    root: Floats  # R, where R R' is their covariance
    effects: GroupEffects
    smoothing: Smoothing | None = None

    @cached_property
    def covariance_root(self) -> Floats:
        return self.root if self.outcome == "converged" else self.root * np.nan

    def from_model(self, count: int) -> Floats:
        """The change in the first `count` working parameters for a change in each of `parameters`."""
        own = self.to_model[:, :count]
        moving, inverse = np.flatnonzero(~self.aliased)[:count], np.zeros(own.T.shape)
        inverse[:, moving] = np.linalg.inv(own[moving])
        return inverse


def is_linear(likelihood: JointLikelihood) -> bool:
    return likelihood.family.is_linear(likelihood.link.name)


@np.errstate(all="ignore")
def estimate_linear(
    likelihood: JointLikelihood, pattern: FactorPattern, reml: bool, smooths: SmoothPenalties | None = None
) -> MixedEstimate:
    """Fit a linear mixed model by REML or maximum likelihood, as R's `lme4::lmer` does."""
    reduced = to_full_rank(likelihood, smooths.penalised if smooths else None, unit=1)  # it uses no metric
    response, offset = likelihood.response, likelihood.offsets[0]
    (matrix,) = reduced.likelihood.matrices
    y = response.y if offset is None else response.y - offset
    own = reduced.to_model[:, : (width := matrix.width)]
    penalised = smooths.penalised @ np.abs(own) > 0 if smooths else 0
    products = CrossProducts(pattern.structure, matrix, replace(response, y=y), penalised)
    linear, smoothing = LinearLikelihood(products, pattern, reml), None
    if search := smooths and smooths.search(likelihood.at(np.zeros(likelihood.width)), own @ products.whitening):
        linear = replace(linear, penalty=search.penalty(search.first.rho), penalty_rank=int(search.ranks.sum()))
    optimum = best_local_optimum(minimise(fellner_schall_steps(LinearPoint(linear, _starting_theta(pattern)), 3)))
    if search:
        optimum, smoothing = search.optimise(optimum)
    if products.residual_norm <= 1e-13 * np.sqrt(y**2 @ response.weights) or optimum.point.value == np.inf:
        raise InputError("The predictors fit the response exactly, so nothing is left for groups to explain.")
    if np.abs(optimum.point.parameters).max() > EXACT_FIT_RATIO:
        raise InputError(
            "The predictors and the groups fit the response exactly, so no scatter is left within a group. "
            "Check that the response was not worked out from them."
        )
    point, below = snap_to_boundary(optimum.point), np.zeros((pattern.count, width))
    root = np.vstack([own @ point.information_root * point.sigma, below])
    to_model = np.vstack([own @ products.whitening, below])
    parameters = np.concatenate([reduced.to_model @ [*point.coefficients, np.log(point.sigma)], point.parameters])
    found = _assemble_estimate(reduced, replace(optimum, point=point), parameters, to_model, root, point.sigma)
    return replace(found, smoothing=smoothing)


def _starting_theta(pattern: FactorPattern) -> Floats:
    terms = sorted(pattern.term_blocks, key=lambda term: term.span.start)
    sizes = np.concatenate([np.full(term.width, STARTING_SCALE / term.width**0.5) for term in terms])
    return pattern.theta_of(np.diag(sizes))


@np.errstate(all="ignore")
def estimate_marginally(
    likelihood: JointLikelihood, pattern: FactorPattern, nodes: int | None, smooths: SmoothPenalties | None = None
) -> MixedEstimate:
    """Fit a generalized mixed model, by Laplace's approximation if `nodes` is 1 and else by adaptive quadrature.

    Without a number of nodes, it takes as many as full accuracy needs.
    """
    reduced = to_full_rank(likelihood, smooths.penalised if smooths else None)
    working, metric, smoothing = reduced.likelihood, reduced.metric, None
    marginal = MarginalLikelihood(_whitened_row_model(working, metric.whitening), pattern)
    from_whitened = reduced.to_model @ metric.whitening
    if smooths:
        penalty = Penalty((reduced.to_model.T * smooths.diagonals.sum(axis=0)) @ reduced.to_model)
        working = replace(working, penalty=penalty)
    first = next(starts := working.family.starts(working))
    if search := smooths and smooths.search(likelihood.at(reduced.to_model @ first), from_whitened):
        marginal = replace(marginal, penalty=search.penalty(search.first.rho))
    optimum = _optimise_from(marginal, first @ metric.factor, nodes)
    for start in starts if working.family.has_local_optima else ():
        optimum = min(optimum, _optimise_from(marginal, start @ metric.factor, nodes), key=_ranking_score)
    if optimum.point.value == np.inf:
        raise InputError(
            f"Under the {link_title(likelihood.link.name)} link, no group effects give every row a valid mean. "
            f"Use the {likelihood.family.safe_link} link."
        )
    if search:
        optimum, smoothing = search.optimise(optimum)
    point, to_model = snap_to_boundary(optimum.point), block_diagonal(from_whitened, np.eye(pattern.count))
    root, flat = _root_and_flat_directions(point.hessian, working.width)
    runaway = flat @ (point.parameters @ flat)
    optimum = replace(optimum, point=point, converged=optimum.converged and bool(np.isfinite(root).all()))
    found = _assemble_estimate(reduced, optimum, to_model @ point.parameters, to_model, to_model @ root, sigma=1.0)
    return replace(found, flat=to_model @ flat, runaway=to_model @ runaway, smoothing=smoothing)


def _whitened_row_model(likelihood: JointLikelihood, whitening: Floats) -> RowModel:
    family, response, link, predictors = likelihood.family, likelihood.response, likelihood.link, likelihood.predictors
    return RowModel(
        [np.dot(whitening[p.columns, p.columns].T, p.matrix.columns()) for p in predictors],
        [p.columns for p in predictors],
        [p.offset for p in predictors],
        None if np.all(likelihood.copies == 1) else likelihood.copies,
        partial(family.row_likelihood, response, link=link),
        family.unit(response, link),
        eta_range(likelihood),
    )


def eta_range(likelihood: JointLikelihood) -> tuple[float, float]:
    family, link = likelihood.family, likelihood.link
    return link.eta_range_for(family.mean_range) if isinstance(family, DistributionalFamily) else (-np.inf, np.inf)


def _optimise_from(likelihood: MarginalLikelihood, start: Floats, nodes: int | None) -> Optimum[LaplacePoint]:
    """Minimise from one start: by Laplace's approximation first, and then by quadrature unless `nodes` is 1."""
    for shrinkage in (1, 0.1, 0.001):
        point = LaplacePoint(likelihood, np.concatenate([start, _starting_theta(likelihood.pattern) * shrinkage]))
        if point.value < np.inf:
            break
    else:
        return Optimum(point, False)
    point = fellner_schall_steps(point, 2)
    if nodes == 1:
        return best_local_optimum(minimise(point))
    # Where the rows' likelihood is not concave, Laplace's can run off to a curvature of zero.
    if not (laplace := minimise(point, tolerance=1.0)).converged or laplace.point.elimination.inverse.max() > 2:
        laplace = replace(laplace, point=point)
    if nodes is not None:
        optimum = minimise(QuadraturePoint(replace(likelihood, nodes=nodes), laplace.point.parameters, laplace.point))
    else:
        optimum = minimise(with_enough_nodes(laplace.point))
        while optimum.point.value < np.inf and (finer := with_enough_nodes(optimum.point)) is not optimum.point:
            optimum = minimise(finer)
    return Optimum(optimum.point, optimum.converged, laplace.iterations + optimum.iterations)


def _ranking_score(optimum: Optimum[LaplacePoint]) -> float:
    """A score that ranks rival optima, lowest first. One at infinity must be plainly better to win."""
    if not optimum.converged:
        return np.inf
    rows = optimum.point.rows
    lost = _root_and_flat_directions(optimum.point.hessian, rows.width)[1][: rows.columns[1].stop]
    return round(optimum.point.value, 3) + INFINITY_PENALTY / 2 * (np.abs(lost).max(initial=0) > 1e-3)


def _root_and_flat_directions(hessian: Floats, width: int) -> tuple[Floats, Floats]:
    """The covariance's root, and the directions of the first `width` parameters that have no finite optimum."""
    if not np.isfinite(hessian).all():
        return hessian * np.nan, hessian[:, :0]
    eigenvalues, axes = np.linalg.eigh(hessian)
    if eigenvalues[0] > FLAT_CURVATURE:
        return axes / np.sqrt(eigenvalues), axes[:, :0]
    own_sizes, own_axes = np.linalg.eigh(hessian[:width, :width])
    flat = np.pad(own_axes[:, own_sizes < FLAT_CURVATURE], [(0, len(hessian) - width), (0, 0)])
    known = eigenvalues > FLAT_CURVATURE
    return axes[:, known] / np.sqrt(eigenvalues[known]), flat


def _assemble_estimate(
    reduced: FullRankProblem, optimum: Optimum, parameters: Floats, to_model: Floats, root: Floats, sigma: float
) -> MixedEstimate:
    count = len(parameters) - len(reduced.aliased)
    return MixedEstimate(
        point=optimum.point,
        to_model=to_model,
        from_working=to_model,
        parameters=parameters,
        aliased=np.append(reduced.aliased, np.zeros(count, dtype=bool)),
        null_space=np.vstack([reduced.null_space, np.zeros((count, reduced.null_space.shape[1]))]),
        flat=root[:, :0],
        runaway=0 * parameters,
        iterations=optimum.iterations,
        outcome="converged" if optimum.converged else "diverged",
        is_fragile=reduced.is_fragile,
        root=root,
        effects=GroupEffects(optimum.point, sigma),
    )
