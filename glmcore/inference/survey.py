"""Errors from a survey's design, as in R's `survey::svyglm`: units sampled with replacement within strata."""

from dataclasses import dataclass

import numpy as np

from glmcore.inference.sandwich import Sandwich
from glmcore.support.arrays import Floats, Integers


@dataclass(frozen=True)
class SurveyDesign:
    """A sample's strata and primary units. A unit is a cluster within its stratum, or else a row."""

    units: Integers  # of each row used, numbered from 0
    strata: Integers  # of each of those units
    sampled: Integers  # the units in each stratum, those with no row in the fit included

    @classmethod
    def of(cls, strata: Integers, clusters: Integers, used: Integers) -> "SurveyDesign":
        """The design from the whole sample's codes, of which `used` picks the rows of the fit."""
        span = clusters.max() + 1
        pairs = strata.astype(np.int64) * span + clusters
        seen, units = np.unique(pairs[used], return_inverse=True)
        return cls(units, seen // span, np.bincount(np.unique(pairs) // span))

    @property
    def df(self) -> int:
        return len(self.strata) - len(np.unique(self.strata))

    def root(self, sandwich: Sandwich) -> Floats:
        """The covariance's root. A unit with no row in the fit totals zero, which allows for fitting a subgroup."""
        totals, sampled = sandwich.cluster_totals(self.units), self.sampled
        means = np.zeros((len(sampled), totals.shape[1]))
        np.add.at(means, self.strata, totals / sampled[self.strata, None])
        absent = sampled - np.bincount(self.strata, minlength=len(sampled))
        inflation = sampled / np.maximum(sampled - 1, 1)
        deviations = totals - means[self.strata]
        filling = (deviations.T * inflation[self.strata]) @ deviations + (means.T * (inflation * absent)) @ means
        return sandwich.root_with_filling(filling)
