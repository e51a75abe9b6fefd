"""Penalised smooths beside group effects. The smoothness and the variances are chosen in turn, both by REML."""

from dataclasses import dataclass, replace

import numpy as np

from glmcore.fitting.joint import JointPoint
from glmcore.fitting.joint_smoothing import own_information
from glmcore.fitting.mixed.search import P, Peak, climb
from glmcore.fitting.smoothing import Smoothing, first_smoothness
from glmcore.support.arrays import Floats, Mask

MOST_ROUNDS = 40
BEYOND = 12  # how far outside its range a log smoothing parameter still makes any difference


@dataclass(frozen=True)
class Smooths:
    diagonals: Floats  # each smooth's penalty on each squared parameter
    held: Floats  # NaN where ρ is to be chosen

    @property
    def penalised(self) -> Mask:
        return np.asarray(self.diagonals.any(axis=0))

    def search(self, start: JointPoint, to_model: Floats) -> "SmoothSearch":
        """`to_model` takes the working coefficients to the parameters of `start`."""
        rho, ranges = first_smoothness(self.diagonals, own_information(start), self.held)
        penalties = (to_model.T * self.diagonals[:, None]) @ to_model
        return SmoothSearch(
            penalties, (self.diagonals > 0).sum(axis=1), Smoothing(rho, ranges, free=np.isnan(self.held))
        )


@dataclass(frozen=True)
class SmoothSearch:
    penalties: Floats
    ranks: Floats
    first: Smoothing

    def penalty(self, rho: Floats) -> Floats:
        low, high = self.first.ranges
        return np.tensordot(np.exp(np.clip(rho, low - BEYOND, high + BEYOND)), self.penalties, 1)

    def run(self, peak: Peak[P]) -> tuple[Peak[P], Smoothing]:
        """From the peak under the first smoothness."""
        smoothing, (low, high), free = self.first, self.first.ranges, self.first.free
        assert free is not None
        for _ in range(MOST_ROUNDS if peak.converged else 0):
            criterion, rho = peak.point.criterion(self.penalties, self.ranks), smoothing.rho
            target = criterion.minimum(rho, free, low - BEYOND, high + BEYOND)
            smoothing = replace(smoothing, criterion=criterion)
            if not criterion.at(rho)[0] - criterion.at(target)[0] > 1e-7:
                break
            if not (following := climb(peak.point.penalised(self.penalty(target)))).converged:
                break
            peak = replace(following, iterations=peak.iterations + following.iterations)
            smoothing = replace(smoothing, rho=target)
        return peak, smoothing
