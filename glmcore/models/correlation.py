"""The part of a linear model that describes how its residuals are correlated over time."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from glmcore.design.series import Series
from glmcore.fitting.correlated.autoregressive import Autoregression
from glmcore.fitting.correlated.least_squares import CorrelationEstimate
from glmcore.fitting.correlated.unstructured import Unstructured
from glmcore.formula.correlation import CorrelationTerm
from glmcore.formula.syntax import plain_name
from glmcore.models.absent import absent
from glmcore.support.arrays import Floats


@dataclass(frozen=True, eq=False, repr=False)
class ResidualCorrelation:
    term: CorrelationTerm
    series: Series
    visits: tuple[str, ...]  # the name of each distinct time, in order; only for named or unstructured visits
    estimate: CorrelationEstimate
    precisions: Floats  # the rows' prior weights
    is_reml: bool

    @property
    def time_name(self) -> str:
        return plain_name(self.term.time)

    @property
    def series_name(self) -> str:
        return ":".join(map(plain_name, self.term.group))

    @property
    def autoregression(self) -> Autoregression | None:
        return found if isinstance(found := self.estimate.correlation, Autoregression) else None

    @property
    def unstructured(self) -> Unstructured | None:
        return found if isinstance(found := self.estimate.correlation, Unstructured) else None

    @property
    def title(self) -> str:
        """A phrase such as 'AR(1) over week within id'."""
        within = f" within {self.series_name}" * bool(self.term.group)
        return f"{'AR(1)' if self.autoregression else 'unstructured covariance'} over {self.time_name}{within}"

    @property
    def log_likelihood(self) -> float:
        return float(np.log(self.precisions).sum() / 2 - self.estimate.solution.value)

    def whiten(self, values: Floats) -> Floats:
        """Each row's value less what the earlier rows of its series predict, in units that give all one variance."""
        return self.estimate.correlation.whiten(values * np.sqrt(self.precisions))

    @property
    def precision(self) -> Any:
        """The inverse of the residuals' covariance at a σ of 1, as a sparse matrix."""
        whitening = self.estimate.correlation.whitening().multiply(np.sqrt(self.precisions))
        return (whitening.T @ whitening).tocsr()

    def noise(self, random: np.random.Generator) -> Floats:
        """Residuals that are correlated as the model says, at a σ of 1."""
        return self.estimate.correlation.colour(random.normal(size=len(self.precisions))) / np.sqrt(self.precisions)

    def between(self, earlier: np.ndarray, later: np.ndarray) -> Floats:
        """The fitted correlation of the residuals of these pairs of rows, each within one series."""
        if found := self.autoregression:
            return found.between(self.series.times[later] - self.series.times[earlier])
        assert self.unstructured
        covariance, visits = self.unstructured.covariance, self.unstructured.visits.visits
        variances = covariance.diagonal()[visits]
        return covariance[visits[earlier], visits[later]] / np.sqrt(variances[earlier] * variances[later])


NO_CORRELATION: ResidualCorrelation = absent(
    'The residuals of this model are independent. Give it a correlation, such as "ar1(week | id)".'
)
