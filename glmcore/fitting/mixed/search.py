"""Newton's method for a marginal likelihood, which need not be concave and often peaks where a variance is zero."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import numpy as np

from glmcore.fitting.cholesky import semidefinite_power
from glmcore.fitting.mixed.covariance_factor import CovarianceFactor, FactorPattern, TermBlock
from glmcore.fitting.mixed.elimination import BlockElimination
from glmcore.fitting.optimise.newton import Newton, Optimum, downhill_step
from glmcore.fitting.smoothness_criterion import Criterion
from glmcore.support.arrays import Floats
from glmcore.support.interruption import checkpoint

MOST_ITERATIONS, MOST_POOR_STEPS = 100, 4
TOLERANCE = 1e-10  # a step's squared length in standard errors
NEGLIGIBLE_SCALE = 1e-3
FEW_LEVELS = 12


class MarginalPoint:
    """A marginal likelihood at one set of parameters. They are all of about unit size, and θ stands last."""

    parameters: Floats
    factor: CovarianceFactor
    elimination: BlockElimination
    value: float  # minus the log-likelihood; infinite where there is none
    gradient: Any
    hessian: Any
    standard_modes: Any  # u, in units of its own SD
    effect_gradients_in_beta: Any  # of the modes of b, in each working coefficient

    def at(self, parameters: Floats) -> Self:
        raise NotImplementedError

    def with_pattern(self, pattern: FactorPattern, theta: Floats) -> Self:
        """The point at this θ under another pattern of Λ, with the other parameters kept."""
        raise NotImplementedError

    def with_penalty(self, penalty: Floats) -> Self:
        """The point at the same parameters, under another penalty on the working coefficients."""
        raise NotImplementedError

    def criterion(self, penalties: Floats, ranks: Floats) -> Criterion:
        """The REML criterion for choosing the smoothness near this point, with θ held."""
        raise NotImplementedError

    @property
    def approximate_hessian(self) -> Floats:
        """The Hessian, or something near it where that is costly."""
        return self.hessian

    def inherit_hessian(self, near: Self) -> None:
        """Take over the Hessian of a point so near that it would be the same, if that has worked it out."""
        if "hessian" in vars(near):
            self.hessian = near.hessian

    @property
    def fixed_modes(self) -> Floats:
        """Under REML, a stack whose squares say how much of each effect the coefficients account for."""
        return np.empty((0, self.factor.structure.size))

    def with_factor(self, matrix: Floats) -> Self:
        theta = self.factor.pattern.theta_of(matrix)
        return self.at(np.concatenate([self.parameters[: -len(theta)], theta]))


P = TypeVar("P", bound=MarginalPoint)


def minimise(
    point: P, axes: Floats | None = None, tolerance: float = TOLERANCE, most: int = MOST_ITERATIONS
) -> Optimum[P]:
    """The nearest minimum of minus the log-likelihood. With `axes`, the parameters move only along its columns."""
    axes = np.eye(len(point.parameters)) if axes is None else axes
    if not axes.size or point.value == np.inf:
        return Optimum(point, point.value < np.inf)
    return _MarginalNewton[P](axes, tolerance, most).run(point)


@dataclass
class _MarginalNewton(Newton[P]):
    axes: Floats
    tolerance: float
    most_iterations: int
    is_slow: bool = False  # and so worth the exact Hessian
    poor_steps: int = 0  # steps that gained far less than they promised
    cut = 0.4

    def propose_step(self, point: P) -> tuple[Floats, float] | None:
        gradient, hessian = point.gradient @ self.axes, point.hessian if self.is_slow else point.approximate_hessian
        if not np.isfinite((hessian := self.axes.T @ hessian @ self.axes).sum() + gradient.sum()):
            return None
        along, gain = downhill_step(gradient, hessian, escape=0.3)  # a variance near zero that ought to grow
        step, self.most_cuts = self.axes @ along, 3 if gain < 1e-4 else 12
        return step / max(1, np.max(np.abs(step) / (1.5 + np.abs(point.parameters)))), gain

    def has_converged(self, point: P, step: Floats, gain: float) -> bool:
        return gain < self.tolerance or (self.is_slow and 0.9 * self.last_gain < gain < 1e-6)

    def take_step(self, point: P, step: Floats, share: float) -> P:
        return point.at(point.parameters + share * step)

    def is_better(self, trial: P, point: P, gain: float) -> bool:
        return trial.value < point.value + (1e-12 * abs(point.value) + 1e-7 if gain < 1e-6 else 0)

    def stops_early(self, point: P, following: P | None, step: Floats, gain: float) -> bool | None:
        if following is None:
            return gain < 1e-3
        # Against the end of a link's range, or a curvature of zero, steps are cut short again and again.
        self.poor_steps += gain > 1e-4 and point.value - following.value < 0.01 * min(gain, 1)
        if self.poor_steps > MOST_POOR_STEPS:
            return False
        # Each step squares the gain, so the next would be lost below the tolerance.
        if max(gain, np.abs(step).max()) < 10 * TOLERANCE**0.5 and gain < 1e-3 * self.last_gain:
            following.inherit_hessian(point)
            return True
        self.is_slow = self.is_slow or 0.03 * self.last_gain < gain < 1
        return None


def fellner_schall_steps(point: P, rounds: int) -> P:
    """The point after some steps of Fellner (1986) and Schall (1991), which find each variance's order of size."""
    for _ in range(rounds if point.value < np.inf else 0):
        checkpoint()
        matrix, largest = point.factor.matrix.copy(), 0.0
        for term, observed, expected in _observed_and_expected_squares(point):
            whitening = semidefinite_power(expected, -0.5, floor=1e-12)
            eigenvalues, axes = np.linalg.eigh(whitening @ observed @ whitening)
            eigenvalues = np.clip(eigenvalues, 0.02, 1e4)
            own = matrix[term.span, term.span] @ axes
            matrix[term.span, term.span] = semidefinite_power((own * eigenvalues) @ own.T, 0.5, floor=1e-12)
            largest = max(largest, np.abs(np.log(eigenvalues)).max())
        if not (following := point.with_factor(matrix)).value < point.value:
            break
        point = following
        if largest < 1:
            break
    return point


def _observed_and_expected_squares(point: MarginalPoint) -> Iterator[tuple[TermBlock, Floats, Floats]]:
    """For each term, the modes' sums of squares, and what those would be if Λ were right."""
    structure = point.factor.structure
    modes, fixed = structure.by_grouping(point.standard_modes), structure.by_grouping(point.fixed_modes)
    for term in point.factor.pattern.term_blocks:
        index, block, own = term.grouping, structure.diagonal_blocks[term.grouping], term.own
        unknown = block.of(point.elimination.inverse).sum(axis=1).reshape(block.shape[:2])[own, own]
        taken = (fixed[index][:, own] @ fixed[index][:, own].mT).sum(axis=0)
        observed = modes[index][own] @ modes[index][own].T
        yield term, observed, block.shape[2] * np.eye(term.width) - unknown - taken


def best_local_optimum(optimum: Optimum[P]) -> Optimum[P]:
    """The best of this optimum and its rivals. With few groups, a variance can peak both at zero and above it."""
    pattern = optimum.point.factor.pattern
    for term in pattern.term_blocks if optimum.converged else ():
        if pattern.structure.groupings[term.grouping].levels > FEW_LEVELS:
            continue
        matrix = optimum.point.factor.matrix.copy()
        is_zero = np.abs(matrix[term.span, term.span]).max() < NEGLIGIBLE_SCALE
        matrix[term.span, term.span] = np.eye(term.width) * 3 * is_zero
        start = optimum.point.with_factor(matrix)
        if is_zero or start.value < optimum.point.value + 1:
            other = minimise(start)
            optimum = other if other.converged and other.point.value < optimum.point.value - 1e-6 else optimum
    return optimum


def snap_to_boundary(point: P) -> P:
    """The point with negligible variances set to zero, if it is no worse. Newton's steps only approach zero."""
    matrix = point.factor.matrix.copy()
    for term in point.factor.pattern.term_blocks:
        own = matrix[term.span, term.span]
        eigenvalues, axes = np.linalg.eigh(own) if term.width > 1 else (own[0], np.ones((1, 1)))
        if (small := np.abs(eigenvalues) < NEGLIGIBLE_SCALE).any():
            own[:] = (axes * np.where(small, 0, eigenvalues)) @ axes.T
    if np.array_equal(matrix, point.factor.matrix):
        return point
    snapped = point.with_factor(matrix)
    return snapped if snapped.value < point.value + 1e-8 + 1e-13 * abs(point.value) else point
