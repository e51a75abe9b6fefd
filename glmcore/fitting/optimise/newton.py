"""Newton's method with a backtracking line search (Nocedal and Wright, 2006, sections 3.1 and 3.4)."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from glmcore.fitting.cholesky import cholesky, solve
from glmcore.support.arrays import Floats
from glmcore.support.interruption import checkpoint

P = TypeVar("P")


@dataclass(frozen=True)
class Optimum(Generic[P]):
    point: P
    converged: bool
    iterations: int = 0
    step: Any = 0.0  # the next step, too small to be worth evaluating if the search converged


class Newton(ABC, Generic[P]):
    """One search for a minimum. A subclass says how its points are valued and moved, and when a step is too small."""

    most_iterations = 100
    most_cuts, cut = 12, 0.5  # how often a step that fails is shortened, and by what factor
    last_gain = np.inf

    @abstractmethod
    def propose_step(self, point: P) -> tuple[Floats, float] | None:
        """The step from this point and what it would gain, or None if there is none."""

    @abstractmethod
    def has_converged(self, point: P, step: Floats, gain: float) -> bool: ...

    @abstractmethod
    def take_step(self, point: P, step: Floats, share: float) -> P:
        """The point that lies this share of the step on."""

    @abstractmethod
    def is_better(self, trial: P, point: P, gain: float) -> bool:
        """Whether to accept a trial. Where the `gain` is tiny, the change in value may be lost in rounding."""

    def line_search(self, point: P, step: Floats, gain: float) -> P | None:
        """The first acceptable point, as the step is cut shorter and shorter."""
        trials = (self.take_step(point, step, self.cut**cuts) for cuts in range(self.most_cuts))
        return next((trial for trial in trials if self.is_better(trial, point, gain)), None)

    def stops_early(self, point: P, following: P | None, step: Floats, gain: float) -> bool | None:
        """Whether to stop after a line search: True if converged, False if failed, and None to go on."""
        return False if following is None else None

    def run(self, point: P) -> Optimum[P]:
        step: Any = 0.0
        for iteration in range(1, self.most_iterations):
            checkpoint()
            if (proposed := self.propose_step(point)) is None:
                break
            step, gain = proposed
            if self.has_converged(point, step, gain):
                return Optimum(point, True, iteration, step)
            following = self.line_search(point, step, gain)
            converged = self.stops_early(point, following, step, gain)
            point, self.last_gain = point if following is None else following, gain
            if converged is not None:
                return Optimum(point, converged, iteration + (following is not None), step)
        return Optimum(point, False, iteration, step)


def downhill_step(gradient: Floats, hessian: Floats, escape: float = 0) -> tuple[Floats, float]:
    """Newton's step and its gain. Where the Hessian is not positive definite, its eigenvalues count by their size.

    A saddle has no slope to follow, so `escape` is how far to go along a curvature of the wrong sign.
    """
    if (factor := cholesky(hessian)) is not None:
        step = -solve(factor, gradient)
        return step, float(-step @ gradient)
    spectrum, axes = np.linalg.eigh(hessian)
    slopes, floor = gradient @ axes, 1e-10 * np.abs(spectrum).max() + 1e-200
    lengths = np.abs(slopes) / (np.abs(spectrum) + floor)
    escaping = spectrum < -1e3 * floor - 1e-7
    lengths = np.where(escaping, np.maximum(lengths, np.minimum(escape, (np.abs(spectrum) + floor) ** -0.5)), lengths)
    return axes @ -np.copysign(lengths, slopes), float(lengths @ np.abs(slopes) - lengths**2 @ (spectrum * escaping))
