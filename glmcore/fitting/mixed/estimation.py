"""One fit of a mixed model, from its designs to estimates and an account of how it went."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from glmcore.errors import InputError
from glmcore.families.distributional import DistributionalFamily
from glmcore.families.links import link_title
from glmcore.fitting.joint.estimation import WORTH_INFINITY, JointEstimate, Straightened, block_diagonal, straightened
from glmcore.fitting.joint.likelihood import JointLikelihood
from glmcore.fitting.mixed.covariance_factor import FactorPattern
from glmcore.fitting.mixed.effects import Effects
from glmcore.fitting.mixed.laplace import LaplacePoint, MarginalLikelihood
from glmcore.fitting.mixed.linear import CrossProducts, LinearLikelihood, LinearPoint
from glmcore.fitting.mixed.quadrature import QuadraturePoint, with_enough_nodes
from glmcore.fitting.mixed.row_derivatives import Rows
from glmcore.fitting.mixed.search import climb, highest, on_boundary, rescaled
from glmcore.fitting.mixed.smoothing import Smooths
from glmcore.fitting.optimise.newton import Optimum
from glmcore.fitting.penalty import Penalty
from glmcore.fitting.smoothness_search import Smoothing
from glmcore.support.arrays import Floats
from glmcore.support.lazy import cached_property

FLAT = 1e-6  # a curvature that leaves a typical row's linear predictor free to move by a thousand units
EXACT = 2e5  # group SDs, in residual SDs, beyond which the residuals are lost in rounding
STARTING_SCALE = 0.7


@dataclass(frozen=True)
class MixedEstimate(JointEstimate):
    """The parameters are the row likelihood's, and then θ."""

    point: Any
    root: Floats  # R, where R R' is their covariance
    effects: Effects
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
    return likelihood.family.is_normal and likelihood.link.name == "identity"


@np.errstate(all="ignore")
def estimate_linear(
    likelihood: JointLikelihood, scales: FactorPattern, reml: bool, smooths: Smooths | None = None
) -> MixedEstimate:
    straight = straightened(likelihood, smooths.penalised if smooths else None)
    response, offset = likelihood.response, likelihood.offsets[0]
    (matrix,) = straight.likelihood.matrices
    y = response.y if offset is None else response.y - offset
    own = straight.to_model[:, : (width := matrix.width)]
    penalised = smooths.penalised @ np.abs(own) > 0 if smooths else 0
    products = CrossProducts(scales.structure, matrix, replace(response, y=y), penalised)
    linear, smoothing = LinearLikelihood(products, scales, reml), None
    if search := smooths and smooths.search(likelihood.at(np.zeros(likelihood.width)), own @ products.whitening):
        linear = replace(linear, penalty=search.penalty(search.first.rho), penalty_rank=int(search.ranks.sum()))
    peak = highest(climb(rescaled(LinearPoint(linear, _starting_theta(scales)), 3)))
    if search:
        peak, smoothing = search.finished(peak)
    if products.length <= 1e-13 * np.sqrt(y**2 @ response.weights) or peak.point.value == np.inf:
        raise InputError("The predictors fit the response exactly, so nothing is left for groups to explain.")
    if np.abs(peak.point.parameters).max() > EXACT:
        raise InputError(
            "The predictors and the groups fit the response exactly, so no scatter is left within a group. "
            "Check that the response was not worked out from them."
        )
    point, below = on_boundary(peak.point), np.zeros((scales.count, width))
    root = np.vstack([own @ point.information_root * point.sigma, below])
    to_model = np.vstack([own @ products.whitening, below])
    parameters = np.concatenate([straight.to_model @ [*point.coefficients, np.log(point.sigma)], point.parameters])
    found = _estimate(straight, replace(peak, point=point), parameters, to_model, root, point.sigma)
    return replace(found, smoothing=smoothing)


def _starting_theta(scales: FactorPattern) -> Floats:
    terms = sorted(scales.spreads, key=lambda term: term.span.start)
    sizes = np.concatenate([np.full(term.width, STARTING_SCALE / term.width**0.5) for term in terms])
    return scales.theta_of(np.diag(sizes))


@np.errstate(all="ignore")
def estimate_marginally(
    likelihood: JointLikelihood, scales: FactorPattern, nodes: int | None, smooths: Smooths | None = None
) -> MixedEstimate:
    """Without a number of nodes, it takes as many as full accuracy needs."""
    straight = straightened(likelihood, smooths.penalised if smooths else None)
    working, metric, smoothing = straight.likelihood, straight.metric, None
    marginal = MarginalLikelihood(_rows(working, metric.whitening), scales)
    from_whitened = straight.to_model @ metric.whitening
    if smooths:
        penalty = Penalty((straight.to_model.T * smooths.diagonals.sum(axis=0)) @ straight.to_model)
        working = replace(working, penalty=penalty)
    first = next(starts := working.family.starts(working))
    if search := smooths and smooths.search(likelihood.at(straight.to_model @ first), from_whitened):
        marginal = replace(marginal, penalty=search.penalty(search.first.rho))
    peak = _climbed(marginal, first @ metric.factor, nodes)
    for start in starts if working.family.has_local_optima else ():
        peak = min(peak, _climbed(marginal, start @ metric.factor, nodes), key=_merit)
    if peak.point.value == np.inf:
        raise InputError(
            f"Under the {link_title(likelihood.link.name)} link, no group effects give every row a valid mean. "
            f"Use the {likelihood.family.safe_link} link."
        )
    if search:
        peak, smoothing = search.finished(peak)
    point, to_model = on_boundary(peak.point), block_diagonal(from_whitened, np.eye(scales.count))
    root, flat = _root_and_flat(point.hessian, working.width)
    runaway = flat @ (point.parameters @ flat)
    peak = replace(peak, point=point, converged=peak.converged and bool(np.isfinite(root).all()))
    found = _estimate(straight, peak, to_model @ point.parameters, to_model, to_model @ root, sigma=1.0)
    return replace(found, flat=to_model @ flat, runaway=to_model @ runaway, smoothing=smoothing)


def _rows(likelihood: JointLikelihood, whitening: Floats) -> Rows:
    family, response, link, predictors = likelihood.family, likelihood.response, likelihood.link, likelihood.predictors
    return Rows(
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
    return link.range_for(family.mean_range) if isinstance(family, DistributionalFamily) else (-np.inf, np.inf)


def _climbed(likelihood: MarginalLikelihood, start: Floats, nodes: int | None) -> Optimum[LaplacePoint]:
    for shrinking in (1, 0.1, 0.001):
        point = LaplacePoint(likelihood, np.concatenate([start, _starting_theta(likelihood.scales) * shrinking]))
        if point.value < np.inf:
            break
    else:
        return Optimum(point, False)
    point = rescaled(point, 2)
    if nodes == 1:
        return highest(climb(point))
    # Where the rows' likelihood is not concave, Laplace's can run off to a curvature of zero.
    if not (rough := climb(point, tolerance=1.0)).converged or rough.point.elimination.inverse.max() > 2:
        rough = replace(rough, point=point)
    if nodes is not None:
        peak = climb(QuadraturePoint(replace(likelihood, nodes=nodes), rough.point.parameters, rough.point))
    else:
        peak = climb(with_enough_nodes(rough.point))
        while peak.point.value < np.inf and (finer := with_enough_nodes(peak.point)) is not peak.point:
            peak = climb(finer)
    return Optimum(peak.point, peak.converged, rough.iterations + peak.iterations)


def _merit(peak: Optimum[LaplacePoint]) -> float:
    """A second optimum must be plainly better than the first, and the more so if it lies at infinity."""
    if not peak.converged:
        return np.inf
    rows = peak.point.rows
    lost = _root_and_flat(peak.point.hessian, rows.width)[1][: rows.columns[1].stop]
    return round(peak.point.value, 3) + WORTH_INFINITY / 2 * (np.abs(lost).max(initial=0) > 1e-3)


def _root_and_flat(hessian: Floats, width: int) -> tuple[Floats, Floats]:
    """The covariance's root, and the directions of the first `width` parameters that have no finite optimum."""
    if not np.isfinite(hessian).all():
        return hessian * np.nan, hessian[:, :0]
    sizes, axes = np.linalg.eigh(hessian)
    if sizes[0] > FLAT:
        return axes / np.sqrt(sizes), axes[:, :0]
    own_sizes, own_axes = np.linalg.eigh(hessian[:width, :width])
    flat = np.pad(own_axes[:, own_sizes < FLAT], [(0, len(hessian) - width), (0, 0)])
    known = sizes > FLAT
    return axes[:, known] / np.sqrt(sizes[known]), flat


def _estimate(
    straight: Straightened, peak: Optimum, parameters: Floats, to_model: Floats, root: Floats, sigma: float
) -> MixedEstimate:
    count = len(parameters) - len(straight.aliased)
    return MixedEstimate(
        point=peak.point,
        to_model=to_model,
        from_working=to_model,
        parameters=parameters,
        aliased=np.append(straight.aliased, np.zeros(count, dtype=bool)),
        null_space=np.vstack([straight.null_space, np.zeros((count, straight.null_space.shape[1]))]),
        flat=root[:, :0],
        runaway=0 * parameters,
        iterations=peak.iterations,
        outcome="converged" if peak.converged else "diverged",
        is_fragile=straight.is_fragile,
        root=root,
        effects=Effects(peak.point, sigma),
    )
