"""The part of a model that holds its penalty: the strength, the path it was chosen from, and the terms it keeps."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from glmcore.errors import InputError
from glmcore.fitting.elastic_net.cross_validation import PenaltyPath
from glmcore.fitting.elastic_net.problem import ElasticNet
from glmcore.fitting.resampling import ResamplingUnits
from glmcore.models.absent import absent
from glmcore.support.arrays import Floats, Mask, chunks
from glmcore.support.lazy import cached_property

RESAMPLES = 100


@dataclass(frozen=True, eq=False, repr=False)
class ChosenPenalty:
    problem: ElasticNet
    strength: float
    working: Floats  # the coefficients of the problem's own columns
    units: ResamplingUnits
    find_path: Callable[[], PenaltyPath]  # a given strength needs none until it is asked for

    @cached_property
    def path(self) -> PenaltyPath:
        return self.find_path()

    @cached_property
    def has_path(self) -> bool:
        """Whether the folds can be fitted, which a given strength does not need."""
        with suppress(InputError):
            return bool(self.path)
        return False

    @property
    def mixing(self) -> float:
        return self.problem.mixing

    @property
    def is_penalised(self) -> Mask:
        return ~self.problem.is_free

    @cached_property
    def standardised(self) -> Floats:
        """Each coefficient times its column's SD."""
        return self.problem.standardised(self.working)

    @property
    def is_dropped(self) -> Mask:
        return (self.standardised == 0) & self.is_penalised

    @cached_property
    def shares_kept(self) -> Floats:
        """The share of bootstrap resamples in which each coefficient is not zero, at this strength."""
        random, found = np.random.default_rng(0), []
        for batch in chunks(RESAMPLES, max(2_000_000 // len(self.units.codes), 1)):
            times = self.units.bootstrap(len(range(RESAMPLES)[batch]), random)
            found.append(self.problem.standardised(self.problem.at(self.strength, times)))
        estimates = np.vstack(found)
        estimates = estimates[np.isfinite(estimates).all(axis=1)]
        return np.mean(estimates != 0, axis=0) if len(estimates) else np.full(len(self.working), np.nan)


NO_PENALTY: ChosenPenalty = absent('This model has no penalty. Fit it with penalty="lasso", for one.')
