"""The whole table's estimates at each strength, and how well each predicts the rows that a fold holds out."""

from dataclasses import dataclass, replace

import numpy as np

from glmcore.errors import InputError
from glmcore.fitting.elastic_net.problem import ElasticNet
from glmcore.support.arrays import Floats
from glmcore.support.lazy import cached_property


@dataclass(frozen=True, eq=False)
class PenaltyPath:
    strengths: Floats  # falling
    coefficients: Floats  # by strength, times their columns' SDs
    deviances: Floats  # the mean for a held-out row; NaN where some fold has no fit
    errors: Floats
    by_fold: Floats  # the deviances, by fold and strength
    starts_empty: bool = True  # or else it was moved down from where nothing is kept

    @property
    def folds(self) -> int:
        return len(self.by_fold)

    @cached_property
    def best(self) -> int:
        """The place of the least deviance."""
        return int(np.nanargmin(self.deviances))

    @property
    def one_error(self) -> int:
        """The place of the greatest strength whose deviance is within one standard error of the least."""
        return int(np.argmax(self.deviances <= self.deviances[self.best] + self.errors[self.best]))

    @property
    def is_cut_short(self) -> bool:
        """Whether the weakest strength is clearly better than the one before, so that a weaker may be better still."""
        return self.best == len(self.strengths) - 1 and self.deviances[-2] - self.deviances[-1] > self.errors[-1] / 100

    def beats(self, deviances: Floats) -> bool:
        """Whether the best strength is better than these `deviances`, one for each fold, by the error of the gain."""
        gains = deviances - self.by_fold[:, self.best]
        return bool(gains.mean() > gains.std(ddof=1) / np.sqrt(len(gains)))

    def deviance_at(self, strength: float) -> float:
        return float(np.interp(-np.log(strength), -np.log(self.strengths), self.deviances, right=np.nan))


def cross_validate(problem: ElasticNet, held_out: Floats) -> PenaltyPath:
    """`held_out` has the share of each row that each fold holds out."""
    path = _path_over(problem, held_out, problem.usual_strengths)
    # A ridge's usual path ends while it still shrinks much, which is too soon for a long table.
    for _ in range(2 * (problem.mixing < 0.1)):
        if path.is_cut_short:
            lower = path.strengths * path.strengths[-20] / path.strengths[0]
            path = replace(_path_over(problem, held_out, lower), starts_empty=False)
    return path


@np.errstate(all="ignore")
def _path_over(problem: ElasticNet, held_out: Floats, strengths: Floats) -> PenaltyPath:
    whole, totals = None, []
    for loss, paths in problem.paths(np.vstack([np.ones(held_out.shape[1]), 1.0 - held_out]), strengths):
        totals += [loss.held_out_deviances(k, paths[:, k]) for k in range(whole is None, paths.shape[1])]
        whole = problem.standardised(paths[:, 0]) if whole is None else whole
    sizes = held_out @ problem.likelihood.response.weights
    means, shares = np.array(totals) / sizes[:, None], sizes / sizes.sum()
    assert whole is not None
    deviances = np.where(np.isfinite(shares @ means + whole.sum(axis=1)), shares @ means, np.nan)
    if np.isnan(deviances).all():
        raise InputError(
            "The model cannot be fitted without some of the folds, so no strength can be chosen. "
            "Give one, or choose a link that keeps every mean in range."
        )
    errors = np.sqrt(shares @ (means - deviances) ** 2 / (len(sizes) - 1))
    return PenaltyPath(strengths, whole, deviances, errors, means)
