"""Newton's method for a marginal likelihood, which need not be concave and often peaks where a variance is zero."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import numpy as np

from glmcore.fitting.cholesky import semidefinite_power
from glmcore.fitting.mixed.covariance_factor import CovarianceFactor, FactorPattern, TermBlock
from glmcore.fitting.mixed.elimination import Elimination
from glmcore.fitting.optimise.newton import Newton, Optimum, downhill_step
from glmcore.fitting.smoothness_criterion import Criterion
from glmcore.support.arrays import Floats
from glmcore.support.interruption import checkpoint

MOST_ITERATIONS, MOST_STUMBLES = 100, 4
TOLERANCE = 1e-10  # a step's squared length in standard errors
NEGLIGIBLE_SCALE = 1e-3
FEW_LEVELS = 12


class Position:
    """A marginal likelihood at one set of parameters. They are all of about unit size, and θ stands last."""

    parameters: Floats
    scale: CovarianceFactor
    elimination: Elimination
    value: float  # minus the log-likelihood; infinite where there is none
    gradient: Any
    hessian: Any
    standard_modes: Any  # u, in units of its own SD
    shift_slopes: Any  # of the modes of b, in each working coefficient

    def at(self, parameters: Floats) -> Self:
        raise NotImplementedError

    def under(self, scales: FactorPattern, theta: Floats) -> Self:
        """With θ in another basis."""
        raise NotImplementedError

    def penalised(self, penalty: Floats) -> Self:
        """Under another penalty on the working coefficients."""
        raise NotImplementedError

    def criterion(self, penalties: Floats, ranks: Floats) -> Criterion:
        """For choosing the smoothness, with θ held."""
        raise NotImplementedError

    @property
    def steering(self) -> Floats:
        """The Hessian, or something near it where that is costly."""
        return self.hessian

    def inherit_curvature(self, near: Self) -> None:
        """From a point so near that it would be the same."""
        if "hessian" in vars(near):
            self.hessian = near.hessian

    @property
    def fixed_modes(self) -> Floats:
        """Under REML, a stack whose squares say how much of each effect the coefficients account for."""
        return np.empty((0, self.scale.structure.size))

    def with_scale(self, matrix: Floats) -> Self:
        theta = self.scale.scales.theta_of(matrix)
        return self.at(np.concatenate([self.parameters[: -len(theta)], theta]))


P = TypeVar("P", bound=Position)


def climb(
    point: P, axes: Floats | None = None, tolerance: float = TOLERANCE, most: int = MOST_ITERATIONS
) -> Optimum[P]:
    """The nearest peak of the likelihood. With `axes`, the parameters move only along its columns."""
    axes = np.eye(len(point.parameters)) if axes is None else axes
    if not axes.size or point.value == np.inf:
        return Optimum(point, point.value < np.inf)
    return _MarginalSearch[P](axes, tolerance, most).run(point)


@dataclass
class _MarginalSearch(Newton[P]):
    axes: Floats
    tolerance: float
    most_iterations: int
    is_slow: bool = False  # and so worth the exact Hessian
    stumbles: int = 0
    cut = 0.4

    def step(self, point: P) -> tuple[Floats, float] | None:
        gradient, hessian = point.gradient @ self.axes, point.hessian if self.is_slow else point.steering
        if not np.isfinite((hessian := self.axes.T @ hessian @ self.axes).sum() + gradient.sum()):
            return None
        along, gain = downhill_step(gradient, hessian, escape=0.3)  # a variance near zero that ought to grow
        step, self.most_cuts = self.axes @ along, 3 if gain < 1e-4 else 12
        return step / max(1, np.max(np.abs(step) / (1.5 + np.abs(point.parameters)))), gain

    def has_converged(self, point: P, step: Floats, gain: float) -> bool:
        return gain < self.tolerance or (self.is_slow and 0.9 * self.last_gain < gain < 1e-6)

    def moved(self, point: P, step: Floats, share: float) -> P:
        return point.at(point.parameters + share * step)

    def is_better(self, trial: P, point: P, gain: float) -> bool:
        return trial.value < point.value + (1e-12 * abs(point.value) + 1e-7 if gain < 1e-6 else 0)

    def early_end(self, point: P, following: P | None, step: Floats, gain: float) -> bool | None:
        if following is None:
            return gain < 1e-3
        # Against the end of a link's range, or a curvature of zero, steps are cut short again and again.
        self.stumbles += gain > 1e-4 and point.value - following.value < 0.01 * min(gain, 1)
        if self.stumbles > MOST_STUMBLES:
            return False
        # Each step squares the gain, so the next would be lost below the tolerance.
        if max(gain, np.abs(step).max()) < 10 * TOLERANCE**0.5 and gain < 1e-3 * self.last_gain:
            following.inherit_curvature(point)
            return True
        self.is_slow = self.is_slow or 0.03 * self.last_gain < gain < 1
        return None


def rescaled(point: P, rounds: int) -> P:
    """Fellner and Schall's steps, which find a variance's order of magnitude where Newton's would creep."""
    for _ in range(rounds if point.value < np.inf else 0):
        checkpoint()
        matrix, largest = point.scale.matrix.copy(), 0.0
        for spread, seen, expected in _moments(point):
            whitening = semidefinite_power(expected, -0.5, floor=1e-12)
            sizes, axes = np.linalg.eigh(whitening @ seen @ whitening)
            sizes = np.clip(sizes, 0.02, 1e4)
            own = matrix[spread.span, spread.span] @ axes
            matrix[spread.span, spread.span] = semidefinite_power((own * sizes) @ own.T, 0.5, floor=1e-12)
            largest = max(largest, np.abs(np.log(sizes)).max())
        if not (following := point.with_scale(matrix)).value < point.value:
            break
        point = following
        if largest < 1:
            break
    return point


def _moments(point: Position) -> Iterator[tuple[TermBlock, Floats, Floats]]:
    """For each term, the modes' sums of squares, and what those would be if Λ were right."""
    structure = point.scale.structure
    modes, fixed = structure.by_grouping(point.standard_modes), structure.by_grouping(point.fixed_modes)
    for spread in point.scale.scales.spreads:
        index, block, own = spread.grouping, structure.diagonal_blocks[spread.grouping], spread.own
        unknown = block.of(point.elimination.inverse).sum(axis=1).reshape(block.shape[:2])[own, own]
        taken = (fixed[index][:, own] @ fixed[index][:, own].mT).sum(axis=0)
        seen = modes[index][own] @ modes[index][own].T
        yield spread, seen, block.shape[2] * np.eye(spread.width) - unknown - taken


def highest(peak: Optimum[P]) -> Optimum[P]:
    """With few and uneven groups, a variance can have one peak at zero and another above it."""
    scales = peak.point.scale.scales
    for spread in scales.spreads if peak.converged else ():
        if scales.structure.groupings[spread.grouping].levels > FEW_LEVELS:
            continue
        matrix = peak.point.scale.matrix.copy()
        is_zero = np.abs(matrix[spread.span, spread.span]).max() < NEGLIGIBLE_SCALE
        matrix[spread.span, spread.span] = np.eye(spread.width) * 3 * is_zero
        start = peak.point.with_scale(matrix)
        if is_zero or start.value < peak.point.value + 1:
            other = climb(start)
            peak = other if other.converged and other.point.value < peak.point.value - 1e-6 else peak
    return peak


def on_boundary(point: P) -> P:
    """Newton's steps come ever closer to a variance of zero. This takes the last one."""
    matrix = point.scale.matrix.copy()
    for spread in point.scale.scales.spreads:
        own = matrix[spread.span, spread.span]
        sizes, axes = np.linalg.eigh(own) if spread.width > 1 else (own[0], np.ones((1, 1)))
        if (small := np.abs(sizes) < NEGLIGIBLE_SCALE).any():
            own[:] = (axes * np.where(small, 0, sizes)) @ axes.T
    if np.array_equal(matrix, point.scale.matrix):
        return point
    edge = point.with_scale(matrix)
    return edge if edge.value < point.value + 1e-8 + 1e-13 * abs(point.value) else point
