"""A binomial fit judged as a classifier. A grouped row counts as its trials."""

from dataclasses import dataclass

import numpy as np

from glmcore.models.model import Model
from glmcore.support.arrays import Floats
from glmcore.support.lazy import cached_property


@dataclass(frozen=True)
class Ranking:
    """The distinct fitted probabilities from the highest down, with the events and non-events at each."""

    probabilities: Floats
    events: Floats
    others: Floats

    @classmethod
    def of(cls, model: Model) -> "Ranking":
        return cls.from_probabilities(model.residuals.expected, model.response.y, model.response.weights)

    @classmethod
    def from_probabilities(cls, probabilities: Floats, y: Floats, weights: Floats) -> "Ranking":
        # Rounded, so that rows with the same predictors tie however their sums were ordered.
        negated, codes = np.unique(-probabilities.round(12), return_inverse=True)
        return cls(-negated, np.bincount(codes, weights * y), np.bincount(codes, weights * (1 - y)))

    @cached_property
    def roc(self) -> tuple[Floats, Floats]:
        """The false and the true positive rate as the threshold falls."""
        false, true = (np.append(0, n.cumsum()) / max(n.sum(), 1e-300) for n in (self.others, self.events))
        return false, true

    @property
    def area(self) -> float:
        """The area under the ROC curve."""
        return float(np.trapezoid(self.roc[1], self.roc[0])) if self.events.any() and self.others.any() else np.nan

    def confusion(self, threshold: float) -> Floats:
        """The confusion matrix at a threshold. Rows are predicted yes and no; columns are observed yes and no."""
        is_positive = self.probabilities >= threshold
        return np.array([[self.events[side].sum(), self.others[side].sum()] for side in (is_positive, ~is_positive)])

    def bins(self, count: int) -> tuple[Floats, Floats, Floats]:
        """For groups of about equal size: the mean fitted probability, the observed share, and its standard error."""
        totals = self.events + self.others
        group = ((totals.cumsum() - totals / 2) / totals.sum() * count).astype(np.intp)
        sizes = np.bincount(group, totals)
        p = self.probabilities
        sums = (np.bincount(group, each) for each in (totals * p, self.events, totals * p * (1 - p)))
        expected, observed, variance = (each[sizes > 0] / sizes[sizes > 0] for each in sums)
        return expected, observed, np.sqrt(variance / sizes[sizes > 0])
