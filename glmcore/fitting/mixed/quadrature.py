"""Adaptive Gauss–Hermite quadrature (Liu and Pierce, 1994), where each group has a single effect.

The nodes stand around each group's mode. The gradient is the mean score given the group's rows, and the Hessian is
the mean curvature less the scores' covariance (Louis, 1982).
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from scipy import special

from glmcore.fitting.mixed.laplace import DeterminantGradient, LaplacePoint, MarginalLikelihood
from glmcore.fitting.mixed.row_derivatives import Pairs, RowDerivatives, paired_gram
from glmcore.support.arrays import Floats, chunks
from glmcore.support.interruption import checkpoint
from glmcore.support.lazy import cached_property

NODE_COUNTS = (7, 11, 17, 25, 41, 67, 101)
NEGLIGIBLE_ERROR = 1e-5
BATCH_SIZE = 100_000  # rows times nodes
FEW_NODES = 17  # fewer than this may be too few for Louis's formula, unless they were found to be enough
_Batch = tuple[slice, RowDerivatives]  # some nodes, and the rows' likelihood at them


@cache
def _hermite_rule(nodes: int) -> tuple[Floats, Floats]:
    """The nodes, and the log of each one's weight over the normal density there."""
    points, weights = special.roots_hermitenorm(nodes)
    return points[:, None], (np.log(weights / weights.sum()) + points**2 / 2)[:, None]


class QuadraturePoint(LaplacePoint):
    """The marginal likelihood by adaptive quadrature, at one set of parameters."""

    def __init__(self, likelihood: MarginalLikelihood, parameters: Floats, near: LaplacePoint | None = None) -> None:
        super().__init__(likelihood, parameters, near)
        if self.value < np.inf:
            (grouping,) = self.structure.groupings
            self.codes, self.levels, (self.column,) = grouping.codes, grouping.levels, grouping.columns
            self.conditional_sds = np.sqrt(self.elimination.inverse)
            self.nodes = self.modes + self.conditional_sds * _hermite_rule(likelihood.nodes)[0]
            is_small = len(self.codes) * likelihood.nodes <= 20 * BATCH_SIZE
            self._cached = list(self._terms_at_nodes(self.nodes)) if is_small else None
            self.log_integrals, self.shares = self._integrals(self.nodes, self._cached)
            self.value = self.penalty_value - total if np.isfinite(total := float(self.log_integrals.sum())) else np.inf

    def _terms_at_nodes(self, nodes: Floats) -> Iterator[_Batch]:
        for some in chunks(len(nodes), max(BATCH_SIZE // len(self.codes), 1)):
            checkpoint()
            shifts = (nodes[some] * self.factor.matrix[0, 0]).take(self.codes, axis=1) * self.column
            yield some, self.terms_at(shifts)

    def _integrals(self, nodes: Floats, batches: list[_Batch] | None = None) -> tuple[Floats, Floats]:
        """Each level's log-likelihood, and each node's share of it."""
        logs = _hermite_rule(len(nodes))[1] - nodes**2 / 2
        for some, terms in batches or self._terms_at_nodes(nodes):
            values = self.rows.counted(terms.each.values)
            if self.rows.is_bounded:
                values = np.where(self.rows.is_out_of_bounds(terms.etas[0]), -1e200, values)
            logs[some] += self.structure.membership.totals(np.fmax(values, -1e200))
        top = logs.max(axis=0)
        shares = np.exp(logs - top)
        total = shares.sum(axis=0)
        return top + np.log(total * self.conditional_sds), shares / total

    def error_against(self, nodes: int) -> float:
        """How far another number of nodes would move the levels' log-likelihoods, added up as errors are."""
        gaps = self._integrals(self.modes + self.conditional_sds * _hermite_rule(nodes)[0])[0] - self.log_integrals
        return float(np.abs(gaps).sum() / np.sqrt(self.levels))

    @cached_property
    def _louis_derivatives(self) -> tuple[Floats, Floats, Floats]:
        """The gradient and Hessian with the nodes held, and the slope of each level's log density at its nodes."""
        rows, count = self.rows, len(self.parameters)
        means, squares = np.zeros((count, self.levels)), np.zeros((count, count))
        slopes, curvature = -self.nodes, dict[tuple[int, int], Floats]()
        for some, terms in self._cached or self._terms_at_nodes(self.nodes):
            shares, nodes = self.shares[some], self.nodes[some]
            by_row = shares.take(self.codes, axis=1)
            # A node without weight may stand where the likelihood has no derivatives.
            masked = (lambda v, kept=by_row > 1e-30: np.where(kept, v, 0)) if shares.min() <= 1e-30 else np.asarray
            scores = np.zeros((len(nodes), count, self.levels))
            for summing, columns, values in zip(self.likelihood.level_designs, rows.columns, terms.scores, strict=True):
                if summing:
                    scores[:, columns] += summing.totals(masked(values)).reshape(len(nodes), -1, self.levels)
            own = self.structure.design.totals(masked(terms.scores[0]))
            scores[:, -1], slopes[some] = own * nodes, slopes[some] + own * self.factor.matrix[0, 0]
            weighted = scores * shares[:, None]
            means += weighted.sum(axis=0)
            squares += (weighted @ scores.mT).sum(axis=0)
            _add_curvature(curvature, {p: masked(v) for p, v in terms.curvature.items()}, by_row, nodes, self.codes)
        designs, places = [*rows.designs, self.column[None]], [*rows.columns, slice(-1, None)]
        self._cached = None
        hessian = paired_gram(designs, places, curvature, count) - squares + means @ means.T + self.penalty
        return self.penalty @ self.parameters - means.sum(axis=1), hessian, slopes

    @cached_property
    def gradient(self) -> Floats:
        gradient, _, slopes = self._louis_derivatives
        if self.likelihood.accurate:
            return gradient
        # An inexact integral also changes as its nodes move with the modes and their curvature.
        weighted = self.shares * slopes
        stretch = 1 + (weighted * (self.nodes - self.modes)).sum(axis=0)
        return gradient + DeterminantGradient(self, self.elimination.inverse * stretch, weighted.sum(axis=0)).gradient

    @cached_property
    def hessian(self) -> Floats:
        if self.likelihood.accurate or self.likelihood.nodes >= FEW_NODES:
            return self._louis_derivatives[1]
        steps = np.eye(len(self.parameters)) * 1e-4
        moved = [self.at(self.parameters + step) for step in steps]
        if any(point.value == np.inf for point in moved):
            return self._louis_derivatives[1]
        differences = (np.array([point.gradient for point in moved]) - self.gradient) / 1e-4
        return (differences + differences.T) / 2


def _add_curvature(sums: Pairs, curvature: Pairs, shares: Floats, nodes: Floats, codes: Floats) -> None:
    """Add the nodes' weighted curvatures to `sums`. θ counts as a last predictor, which moves the first by u."""
    effects = nodes.take(codes, axis=1)
    moving = shares * effects
    for (i, j), values in curvature.items():
        parts = {(i, j): shares} | ({(j, -1): moving} if i == 0 else {})
        for pair, weights in (parts | ({(-1, -1): moving * effects} if j == 0 else {})).items():
            sums[pair] = sums.get(pair, 0) + np.einsum("kn,kn->n", values, weights)


def with_enough_nodes(point: LaplacePoint) -> QuadraturePoint:
    """The point under the fewest of `NODE_COUNTS` that the next larger count cannot improve on."""
    found: Any = point
    for nodes, finer in zip(NODE_COUNTS, (*NODE_COUNTS[1:], 0), strict=True):
        if nodes < point.likelihood.nodes:
            continue
        if nodes > point.likelihood.nodes:
            likelihood = replace(point.likelihood, nodes=nodes, accurate=bool(finer))
            found = QuadraturePoint(likelihood, point.parameters, found)
        if not finer or found.value == np.inf or found.error_against(finer) < NEGLIGIBLE_ERROR:
            break
    return found
