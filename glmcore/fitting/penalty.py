"""A quadratic penalty on the parameters, and a GLM's deviance under one."""

from dataclasses import dataclass
from typing import Any

from glmcore.fitting.glm.likelihood import Likelihood, Point
from glmcore.support.arrays import Floats
from glmcore.support.lazy import cached_property


@dataclass(frozen=True)
class Penalty:
    """A quadratic penalty on the scale of a deviance. `matrix` is also what it adds to the information."""

    matrix: Floats
    tilt: Floats | float = 0  # a linear term

    def at(self, parameters: Floats) -> Any:
        return ((parameters @ self.matrix + self.tilt) * parameters).sum(axis=-1)

    def score(self, parameters: Floats) -> Floats:
        return -parameters @ self.matrix - self.tilt / 2


@dataclass(frozen=True, kw_only=True)
class PenalisedLikelihood(Likelihood):
    penalty: Penalty

    def at(self, coefficients: Floats) -> "PenalisedPoint":
        return PenalisedPoint(self, coefficients)

    def information(self, eta: Floats, mu: Floats) -> Floats:
        return super().information(eta, mu) + self.penalty.matrix


class PenalisedPoint(Point):
    """A penalised GLM at one set of coefficients. Its covariance is Bayesian, and its leverages sum to the edf."""

    likelihood: PenalisedLikelihood

    @cached_property
    def objective(self) -> Any:
        return self.deviance + self.likelihood.penalty.at(self.coefficients)

    @cached_property
    def score(self) -> Floats:
        return self.likelihood.matrix.cross(self.row_scores) + self.likelihood.penalty.score(self.coefficients)

    @cached_property
    def observed_information(self) -> Floats:
        return super().observed_information + self.likelihood.penalty.matrix
