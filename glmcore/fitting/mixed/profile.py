"""Profile likelihood limits for each group SD and correlation.

Under a triangular basis that puts the effect first, an SD is one entry of Λ and a correlation is an angle. Holding
either is then a linear constraint, and the usual search does the rest.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from glmcore.fitting.cholesky import cholesky, solve
from glmcore.fitting.mixed.covariance_factor import FactorPattern
from glmcore.fitting.mixed.search import MarginalPoint, minimise
from glmcore.support.arrays import Floats
from glmcore.support.roots import increasing_root

FARTHEST, MOST_FAILURES = 1e6, 3
SMALL_GAIN = 3e-3  # a gain small enough for a parabola to stand in for the likelihood
ROOT_TOLERANCE = 0.02  # of the root of the deviance, before a last step along its tangent


@dataclass(frozen=True)
class FigureProfile:
    """The profile likelihood of one figure, which can be held at any value between two bounds."""

    best: MarginalPoint
    estimate: float
    gradient: Floats  # of the figure, in the parameters
    bounds: tuple[float, float]
    # From a value and nearby parameters to: parameters that hold it, the axes that keep it, and the way it moves them.
    hold: Callable[[float, Floats], tuple[Floats, Floats, Callable[[Floats], Floats]]]

    def limits(self, quantile: float) -> Floats:
        sizes, axes = np.linalg.eigh(self.best.hessian)
        drift = axes @ (self.gradient @ axes / np.maximum(sizes, 1e-2 / (1 + np.abs(self.best.parameters).max() ** 2)))
        error = float(np.sqrt(drift @ self.gradient))
        return np.array([self._limit(side, quantile, error, drift / error**2) for side in (-1, 1)])

    def _limit(self, side: int, quantile: float, error: float, drift: Floats) -> float:
        """One limit, by Newton's method on the root of the deviance. `drift` is how the optimum follows the figure."""
        if (to_bound := abs((bound := self.bounds[side > 0]) - self.estimate)) <= 1e-9:
            return bound
        point, reached, optimum, failures, found = self.best, 0.0, self.best.parameters, 0, None

        def excess(asked: float) -> tuple[float, float]:
            """How far the root deviance lies above the quantile, and its slope. Zero once `found` is known."""
            nonlocal point, reached, optimum, drift, failures, found
            distance = min(asked, to_bound)
            near = optimum + drift * side * np.clip(distance - reached, -to_bound / 2, to_bound / 2)
            parameters, axes, moving = self.hold(self.estimate + side * distance, near)
            held, root, slope = minimise(point.at(parameters), axes, SMALL_GAIN, most=25), np.inf, 0.0
            if held.point.value < np.inf:
                value, gradient, following = _after_newton_step(point := held.point, axes)
                root = np.sqrt(2 * max(value - self.best.value, 0))
                slope = side * float(gradient @ moving(following)) / max(root, 1e-9)
                if abs(distance - reached) > 1e-3 * distance:
                    drift = (following - optimum) * side / (distance - reached)
                reached, optimum = distance, following
            target = distance + (quantile - root) / slope if slope > 1e-12 else np.inf
            if (failures := failures + (not held.converged)) > MOST_FAILURES:
                found = np.nan
            elif root < quantile and (distance == to_bound or distance > FARTHEST):
                found = bound
            elif max(abs(root - quantile), 2 * abs(target / distance - 1)) < ROOT_TOLERANCE and target <= to_bound:
                found = self.estimate + side * target
            return (root - quantile + max(slope, 0) * (asked - distance), slope) if found is None else (0, 1)

        start = min(quantile * error, 1 + abs(self.estimate), to_bound)
        distance = increasing_root(excess, start, 0, np.inf, 1e-6 * start, stride=2 * start)
        return self.estimate + side * distance if found is None else found


def _after_newton_step(point: MarginalPoint, axes: Floats) -> tuple[float, Floats, Floats]:
    """The value, gradient and parameters one Newton step on, which is near enough to need no evaluation."""
    hessian, step = point.approximate_hessian, np.zeros(len(point.parameters))
    if axes.size and (factor := cholesky(axes.T @ hessian @ axes)) is not None:
        step = -axes @ solve(factor, point.gradient @ axes)
    if not -step @ point.gradient < 2 * SMALL_GAIN:
        step = np.zeros_like(step)
    return point.value + step @ point.gradient / 2, point.gradient + hessian @ step, point.parameters + step


def coordinate_limits(best: MarginalPoint, index: int, quantile: float, lowest: float = -np.inf) -> Floats:
    """The profile limits of one parameter, where the root of the rise in deviance reaches `quantile`."""
    identity = np.eye(len(best.parameters))

    def hold(value: float, near: Floats) -> tuple[Floats, Floats, Callable[[Floats], Floats]]:
        return near + identity[index] * (value - near[index]), np.delete(identity, index, 1), lambda _: identity[index]

    return FigureProfile(best, best.parameters[index], identity[index], (lowest, np.inf), hold).limits(quantile)


def _in_triangular_basis(best: MarginalPoint, term: int, effects: Sequence[int]) -> tuple[MarginalPoint, int, Floats]:
    """The same point with the term's Λ triangular and these effects first.

    Also gives the index of the term's first parameter, and each effect's weights on Λ's rows.
    """
    pattern = best.factor.pattern
    block, matrix = pattern.term_blocks[term], best.factor.matrix.copy()
    axes, weights = _qr_with_positive_diagonal(block.to_model[[*effects, *np.setdiff1d(range(block.width), effects)]].T)
    matrix[block.span, block.span] = axes @ _qr_with_positive_diagonal((axes.T @ matrix[block.span, block.span]).T)[1].T
    unit = np.eye(block.width)
    basis = np.array([np.outer(axes[:, i], unit[j]) for i in range(block.width) for j in range(i + 1)])
    bases = [*pattern.bases[:term], basis, *pattern.bases[term + 1 :]]
    other = FactorPattern(pattern.structure, pattern.term_blocks, bases)
    start = len(best.parameters) - other.count + other.places[term].start
    return best.with_pattern(other, other.theta_of(matrix)), start, weights


def _qr_with_positive_diagonal(matrix: Floats) -> tuple[Floats, Floats]:
    axes, upper = np.linalg.qr(matrix)
    signs = np.where(upper.diagonal() < 0, -1, 1)
    return axes * signs, upper * signs[:, None]


def sd_limits(best: MarginalPoint, term: int, effect: int, quantile: float) -> Floats:
    """The profile limits of one effect's SD, relative to σ in a linear model."""
    point, start, weights = _in_triangular_basis(best, term, [effect])
    return coordinate_limits(point, start, quantile, lowest=0) * weights[0, 0]


def correlation_limits(best: MarginalPoint, term: int, first: int, second: int, quantile: float) -> Floats:
    """The profile limits of the correlation of two effects whose SDs are both surely above zero."""
    point, start, weights = _in_triangular_basis(best, term, [first, second])
    identity, own = np.eye(len(point.parameters)), slice(start, start + 3)
    # The second effect's parts along the first and across it, as contrasts of the parameters.
    parts = np.array([[weights[0, 1] / weights[1, 1], 1, 0], [0, 0, 1]]) @ identity[own]
    lift, others = identity[:, start + 1 : start + 3], np.delete(identity, own, 1)
    first_alone = identity[start] - lift @ parts[:, start]

    def hold(angle: float, near: Floats) -> tuple[Floats, Floats, Callable[[Floats], Floats]]:
        along, across = np.array([np.cos(angle), np.sin(angle)]), np.array([-np.sin(angle), np.cos(angle)])
        held = near + lift @ (np.hypot(*parts @ near) * along - parts @ near)
        axes = np.linalg.qr(np.column_stack([first_alone, lift @ along, others]))[0]
        return held, axes, lambda found: lift @ across * (along @ parts @ found)

    x, y = parts @ point.parameters
    gradient = np.array([-y, x]) @ parts / (x * x + y * y)
    return np.cos(FigureProfile(point, np.arctan2(y, x), gradient, (0, np.pi), hold).limits(quantile))[::-1]
