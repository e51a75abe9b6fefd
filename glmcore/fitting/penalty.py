"""A GLM's deviance with a quadratic penalty on its coefficients."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from glmcore.fitting.likelihood import Likelihood, Point
from glmcore.support.arrays import Floats
from glmcore.support.lazy import cached_property


@dataclass(frozen=True)
class PenalisedLikelihood(Likelihood):
    penalty: Floats = field(default_factory=lambda: np.zeros((0, 0)))

    def at(self, coefficients: Floats) -> "PenalisedPoint":
        return PenalisedPoint(self, coefficients)

    def information(self, eta: Floats, mu: Floats) -> Floats:
        return super().information(eta, mu) + self.penalty


class PenalisedPoint(Point):
    """Its covariance is the Bayesian one, and its leverages add up to the effective degrees of freedom."""

    likelihood: PenalisedLikelihood

    @cached_property
    def objective(self) -> Any:
        return self.deviance + self.coefficients @ self.likelihood.penalty @ self.coefficients

    @cached_property
    def score(self) -> Floats:
        return self.likelihood.matrix.cross(self.row_scores) - self.likelihood.penalty @ self.coefficients

    @cached_property
    def observed_information(self) -> Floats:
        return super().observed_information + self.likelihood.penalty
