"""Penalised smooths beside group effects. The smoothness and the variances are chosen in turn, both by REML."""

from dataclasses import dataclass, replace

import numpy as np

from glmcore.fitting.joint.likelihood import JointPoint
from glmcore.fitting.joint.smoothing import information_diagonal
from glmcore.fitting.mixed.search import minimise
from glmcore.fitting.optimise.newton import Optimum
from glmcore.fitting.smoothness_criterion import Criterion
from glmcore.fitting.smoothness_search import RHO_MARGIN, Smoothing, SmoothnessSearch, starting_smoothness
from glmcore.support.arrays import Floats, Mask


@dataclass(frozen=True)
class SmoothPenalties:
    """The penalties of a mixed model's smooths, and the smoothing parameters that are given."""

    diagonals: Floats  # each smooth's penalty on each squared parameter
    held: Floats  # NaN where ρ is to be chosen

    @property
    def penalised(self) -> Mask:
        return np.asarray(self.diagonals.any(axis=0))

    def search(self, start: JointPoint, to_model: Floats) -> "MixedSmoothnessSearch":
        """The search for the smoothness. `to_model` takes the working coefficients to the parameters of `start`."""
        first = starting_smoothness(self.diagonals, information_diagonal(start), self.held)
        penalties = (to_model.T * self.diagonals[:, None]) @ to_model
        return MixedSmoothnessSearch(penalties, (self.diagonals > 0).sum(axis=1), first)


@dataclass(frozen=True)
class MixedSmoothnessSearch(SmoothnessSearch[Optimum]):
    penalties: Floats
    ranks: Floats
    first: Smoothing

    def penalty(self, rho: Floats) -> Floats:
        low, high = self.first.ranges
        return np.tensordot(np.exp(np.clip(rho, low - RHO_MARGIN, high + RHO_MARGIN)), self.penalties, 1)

    def refit(self, rho: Floats, near: Optimum, guess: Floats | None = None) -> tuple[Optimum, Criterion | None]:
        """The fit at `rho` and its criterion. Without a guess, `near` is the fit at this smoothness already."""
        optimum = near
        if guess is not None:
            optimum = minimise(near.point.with_penalty(self.penalty(rho)))
            optimum = replace(optimum, iterations=near.iterations + optimum.iterations)
        return optimum, optimum.point.criterion(self.penalties, self.ranks) if optimum.converged else None

    def is_better(self, found: Criterion, trial: Floats, criterion: Criterion, rho: Floats) -> bool:
        """Whether the step has not overshot. Each criterion holds its own variances, so only slopes compare."""
        return bool((found.at(trial)[1] + criterion.at(rho)[1]) @ (trial - rho) < 0)

    def optimise(self, optimum: Optimum) -> tuple[Optimum, Smoothing]:
        """The final optimum and smoothness, searching from the optimum under the first smoothness."""
        smoothing, optimum = self.run(self.first, optimum)
        return replace(optimum, converged=optimum.converged and not smoothing.ran_out), smoothing
