"""Penalised smooths beside group effects. The smoothness and the variances are chosen in turn, both by REML."""

from dataclasses import dataclass, replace

import numpy as np

from glmcore.fitting.joint.likelihood import JointPoint
from glmcore.fitting.joint.smoothing import own_information
from glmcore.fitting.mixed.search import climb
from glmcore.fitting.optimise.newton import Optimum
from glmcore.fitting.smoothness_criterion import Criterion
from glmcore.fitting.smoothness_search import BEYOND, Smoothing, SmoothnessSearch, first_smoothness
from glmcore.support.arrays import Floats, Mask


@dataclass(frozen=True)
class Smooths:
    diagonals: Floats  # each smooth's penalty on each squared parameter
    held: Floats  # NaN where ρ is to be chosen

    @property
    def penalised(self) -> Mask:
        return np.asarray(self.diagonals.any(axis=0))

    def search(self, start: JointPoint, to_model: Floats) -> "MixedSmoothnessSearch":
        """`to_model` takes the working coefficients to the parameters of `start`."""
        first = first_smoothness(self.diagonals, own_information(start), self.held)
        penalties = (to_model.T * self.diagonals[:, None]) @ to_model
        return MixedSmoothnessSearch(penalties, (self.diagonals > 0).sum(axis=1), first)


@dataclass(frozen=True)
class MixedSmoothnessSearch(SmoothnessSearch[Optimum]):
    penalties: Floats
    ranks: Floats
    first: Smoothing

    def penalty(self, rho: Floats) -> Floats:
        low, high = self.first.ranges
        return np.tensordot(np.exp(np.clip(rho, low - BEYOND, high + BEYOND)), self.penalties, 1)

    def refit(self, rho: Floats, near: Optimum, guess: Floats | None = None) -> tuple[Optimum, Criterion | None]:
        """Without a guess, `near` is the fit at this smoothness already."""
        peak = near
        if guess is not None:
            peak = climb(near.point.penalised(self.penalty(rho)))
            peak = replace(peak, iterations=near.iterations + peak.iterations)
        return peak, peak.point.criterion(self.penalties, self.ranks) if peak.converged else None

    def is_better(self, found: Criterion, trial: Floats, criterion: Criterion, rho: Floats) -> bool:
        """Each criterion holds its own variances, so only their slopes can be compared: has the step overshot?"""
        return bool((found.at(trial)[1] + criterion.at(rho)[1]) @ (trial - rho) < 0)

    def finished(self, peak: Optimum) -> tuple[Optimum, Smoothing]:
        """From the peak under the first smoothness."""
        smoothing, peak = self.run(self.first, peak)
        return replace(peak, converged=peak.converged and not smoothing.ran_out), smoothing
