"""A mixed model's group effects and their variances, pooled over imputed sets."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from glmcore.fitting.cholesky import semidefinite_root
from glmcore.fitting.mixed.effects import GroupEffects, TermRows
from glmcore.support.arrays import Floats
from glmcore.support.lazy import cached_property


@dataclass(frozen=True, eq=False)
class EffectSummary:
    """One set's effects. Lists have one entry for each random term."""

    covariances: list[Floats]
    modes: list[Floats]
    sigma: float
    rows: pd.Index

    @classmethod
    def of(cls, effects: GroupEffects, rows: pd.Index) -> "EffectSummary":
        return cls([factor @ factor.T for factor in effects.factors], effects.modes, effects.sigma, rows)


@dataclass(frozen=True)
class PooledEffects(GroupEffects):
    """The means of the sets' variances and modes. A mode's error is one set's, widened by how the sets differ."""

    typical: GroupEffects
    summaries: Sequence[EffectSummary]

    @classmethod
    def of(cls, typical: GroupEffects, summaries: Sequence[EffectSummary]) -> "PooledEffects":
        return cls(typical.point, float(np.sqrt(np.mean([each.sigma**2 for each in summaries]))), typical, summaries)

    @cached_property
    def factors(self) -> list[Floats]:
        by_term = zip(*(each.covariances for each in self.summaries), strict=True)
        return [semidefinite_root(np.mean(covariances, axis=0)) for covariances in by_term]

    @cached_property
    def _modes_by_set(self) -> list[Floats]:
        """For each term, sets by effects by levels. A range on a filled column may give each set other groups."""
        if all(each.rows.equals(self.summaries[0].rows) for each in self.summaries):
            return [np.array(modes) for modes in zip(*(each.modes for each in self.summaries), strict=True)]
        return [modes[None] for modes in self.typical.modes]

    @cached_property
    def modes(self) -> list[Floats]:
        return [modes.mean(axis=0) for modes in self._modes_by_set]

    @cached_property
    def errors(self) -> list[Floats]:
        pairs = zip(self.typical.errors, self._modes_by_set, strict=True)
        return [np.sqrt(errors**2 + _between(modes)) for errors, modes in pairs]

    def known_variances(self, placements: Sequence[TermRows]) -> Floats:
        return self.typical.known_variances(placements) + _between(self.totals(self._modes_by_set, placements))

    def new_variance_gradients(self, placements: Sequence[TermRows]) -> Floats:
        return self.typical.new_variance_gradients(placements)


def _between(by_set: Floats) -> Floats | float:
    return (1 + 1 / len(by_set)) * by_set.var(axis=0, ddof=1) if len(by_set) > 1 else 0.0
