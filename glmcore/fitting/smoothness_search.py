"""The search for how smooth each penalised smooth should be, whatever the kind of model."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import numpy as np

from glmcore.fitting.cholesky import cholesky, inverse_root
from glmcore.fitting.smoothness_criterion import Criterion
from glmcore.support.arrays import Floats, Mask

MOST_ROUNDS = 50
RHO_MARGIN = 12  # how far outside its range a log smoothing parameter still makes any difference
# Falls in the criterion, which is on the scale of a deviance.
WORTH_A_STEP, WORTH_NOTICING = 1e-7, 1e-2

Fit = TypeVar("Fit")


@dataclass(frozen=True)
class Smoothing:
    """The state of a search for smoothness. Smoothing parameters are natural logs, one for each smooth."""

    rho: Floats
    ranges: Floats  # the ρ at which each smooth is nearly unpenalised, and nearly straight
    criterion: Criterion | None = None  # None if the fit or the search failed
    free: Mask | None = None
    rounds: int = 0
    ran_out: bool = False  # of rounds, while the criterion was still falling


def starting_smoothness(diagonals: Floats, information: Floats, held: Floats) -> Smoothing:
    """The starting ρ and its ranges, from the rows' `information` on each column. `held` is NaN for a free ρ."""
    typical = (diagonals > 0) @ information / (diagonals > 0).sum(axis=1)
    halving = np.log(np.where((typical > 0) & (typical < np.inf), typical, 1))  # the penalty that halves a coefficient
    # The criterion can have several minima. From a fairly smooth start the search nearly always ends at mgcv's.
    gentle = [np.quantile(diagonal[diagonal > 0], 0.2, method="nearest") for diagonal in diagonals]
    ranges = halving + np.array([-np.log(diagonals.max(axis=1)) - 4, np.full(len(diagonals), 5)])
    return Smoothing(np.where(np.isnan(held), halving - np.log(gentle), held), ranges, free=np.isnan(held))


class SmoothnessSearch(ABC, Generic[Fit]):
    """Minimise the criterion as it looks from one fit, refit there, and look again."""

    @abstractmethod
    def refit(self, rho: Floats, near: Fit, guess: Floats | None = None) -> tuple[Fit, Criterion | None]:
        """The fit at `rho` and its criterion (None if it failed), from a nearby fit or a `guess` at coefficients."""

    def update_shape(self, criterion: Criterion) -> bool:
        """Move the family's own parameters to suit this fit, and say whether they moved."""
        return False

    def is_better(self, found: Criterion, trial: Floats, criterion: Criterion, rho: Floats) -> bool:
        """Whether the fit at `trial` improves on that at `rho`."""
        return found.comparable_value(criterion, trial) < criterion.at(rho)[0]

    def run(self, first: Smoothing, start: Fit) -> tuple[Smoothing, Fit]:
        rho, (low, high), free = first.rho, first.ranges, first.free
        assert free is not None
        fit, criterion = self.refit(rho, start)
        for rounds in range(1, MOST_ROUNDS + 1):
            if criterion is not None and not (settled := not self.update_shape(criterion)):
                fit, criterion = self.refit(rho, fit)
            if criterion is None:
                return replace(first, rho=rho), fit
            target = criterion.minimum(rho, free, low - RHO_MARGIN, high + RHO_MARGIN)
            gain = criterion.at(rho)[0] - criterion.at(target)[0]
            for share in 0.5 ** np.arange(6 if gain > WORTH_A_STEP else 0):
                trial = rho + share * (target - rho)
                following, found = self.refit(trial, fit, criterion.at(trial)[2])
                if found is not None and self.is_better(found, trial, criterion, rho):
                    rho, fit, criterion, settled = trial, following, found, False
                    break
            if settled or (rounds == MOST_ROUNDS and not gain > WORTH_NOTICING):
                return replace(first, rho=rho, criterion=criterion, rounds=rounds), fit
        return replace(first, rho=rho, rounds=MOST_ROUNDS, ran_out=True), fit


@np.errstate(all="ignore")
def uncertainty_df(smoothing: Smoothing, dispersion: float) -> float:
    """The degrees of freedom that choosing ρ by REML adds, after Wood, Pya and Säfken (2016)."""
    criterion, rho, free = smoothing.criterion, smoothing.rho, smoothing.free
    if criterion is None or free is None or not (criterion.reml and free.any() and dispersion > 0):
        return 0.0
    _, gradient, coefficients = criterion.at(rho)
    eigenvalues, axes = np.linalg.eigh(criterion.hessian(rho, gradient, free) / 2)

    def root(rho: Floats) -> Floats:
        factor = cholesky(criterion.information + np.tensordot(np.exp(rho), criterion.penalties, 1))
        return criterion.root if factor is None else inverse_root(factor)

    added = 0.0
    for size, axis in zip(eigenvalues, axes.T, strict=True):
        moved = rho.copy()
        moved[free] += 1e-4 * axis
        shift, turn = (criterion.at(moved)[2] - coefficients) / 1e-4, (root(moved) - root(rho)) / 1e-4
        added += shift @ criterion.information @ shift / (dispersion * size) if size > 0 else 0
        added += np.sum(turn * (criterion.information @ turn)) / (max(size, 0) + 0.1)
    return float(added)
