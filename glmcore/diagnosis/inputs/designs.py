"""The checks' inputs for rows that are censored, compared within strata, or correlated over time."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special

from glmcore.diagnosis.inputs.mixed import MixedDistributionalInputs
from glmcore.diagnosis.inputs.plain import DistributionalInputs, GlmInputs, JointInputs
from glmcore.fitting.joint.likelihood import JointPoint
from glmcore.models.model import Model
from glmcore.support.arrays import Floats
from glmcore.support.lazy import cached_property


def _tail_deviances(model: Model) -> Floats:
    """The squared normal score of the tail that a row begins. A censored row is far out only on the side it shows."""
    distribution, y, censoring = model.distribution(), model.response.y, model.response.censoring
    assert censoring is not None
    below, above = np.where(censoring > 0, 1, distribution.cdf(y)), np.where(censoring < 0, 1, distribution.sf(y))
    return special.ndtri(np.clip(np.nan_to_num(np.minimum(below, above), nan=0.5), 1e-300, 0.5)) ** 2


class CensoredInputs(DistributionalInputs):
    @cached_property
    def information(self) -> Floats:
        """The observed information, which alone knows how little a censored row tells."""
        return self._curvature(self.point.rows)

    @cached_property
    def deviances(self) -> Floats:
        return _tail_deviances(self.model)


class MixedCensoredInputs(MixedDistributionalInputs, CensoredInputs):
    information, deviances = CensoredInputs.information, CensoredInputs.deviances


class StratifiedInputs(JointInputs):
    """The inputs of a Cox or matched model. Its baselines take up part of any change, as a mixed model's groups do."""

    has_one_mean = shows_dispersion = is_ordered = is_table = False
    has_absorbing_effects = True

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.kernel, self.mu = None, model.fit.fitted

    @np.errstate(all="ignore")
    def group_moves(self, pulls: Floats) -> Floats:
        inverse = np.where(self.precision(0) > 1e-12, 1 / self.precision(0), 0)
        return self.model.stratified.coupling.times(pulls * inverse) * inverse * self.shrinkage

    @cached_property
    def residuals(self) -> Floats:
        """Observed less expected events. Divided by its own SD, that of an early event would swamp the rest."""
        return self.point.rows.scores[0] / np.sqrt(np.average(self.model.joint.variances, weights=self.repeats))

    @cached_property
    def deviances(self) -> Floats:
        return self.model.residuals.deviance**2 if self.model.is_matched else _tail_deviances(self.model)


class CorrelatedInputs(GlmInputs):
    """The inputs of the whitened rows, with the response and the fitted means as they are."""

    def __init__(self, model: Model) -> None:
        fit: Any = model.fit
        super().__init__(replace(model, glm=fit.whitened))
        self.residuals = self.response.y - self.mu
        self.deviances, self.information = self.residuals**2, np.ones((1, 1, self.n))
        self.model, self.response, self.eta, self.mu = model, model.response, fit.fitted, fit.fitted
        self.refits.model = model


class MixedCorrelatedInputs(MixedDistributionalInputs):
    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.eta = self.mu = model.fit.fitted

    def _point_and_rank(self, model: Model) -> tuple[JointPoint, float]:
        fit: Any = model.fit
        return fit.whitened.point, model.residuals.effective_rank

    @property
    def mean_weights(self) -> Floats:
        return np.ones(self.n)
