"""The whole table's estimates at each strength, and how well each predicts the rows that a fold holds out."""

from dataclasses import dataclass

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
    folds: int

    @cached_property
    def best(self) -> int:
        """The place of the least deviance."""
        return int(np.nanargmin(self.deviances))

    @property
    def one_error(self) -> int:
        """The place of the greatest strength whose deviance is within one standard error of the least."""
        return int(np.argmax(self.deviances <= self.deviances[self.best] + self.errors[self.best]))

    def deviance_at(self, strength: float) -> float:
        return float(np.interp(-np.log(strength), -np.log(self.strengths), self.deviances, right=np.nan))


def cross_validate(problem: ElasticNet, held_out: Floats) -> PenaltyPath:
    """`held_out` has the share of each row that each fold holds out."""
    path = _path_over(problem, held_out, problem.usual_strengths)
    # A ridge's usual path ends while it still shrinks much, which is too soon for a long table.
    if problem.mixing < 0.1 and path.best == len(path.strengths) - 1:
        return _path_over(problem, held_out, path.strengths * max(problem.mixing, 1e-3))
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
    return PenaltyPath(strengths, whole, deviances, errors, len(sizes))
