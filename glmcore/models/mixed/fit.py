"""The fit of a mixed model."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from glmcore.design.predictors import Gradients
from glmcore.families.distributional import DistributionalFamily
from glmcore.fitting.joint.likelihood import JointPoint
from glmcore.fitting.mixed.estimation import MixedEstimate
from glmcore.models import features
from glmcore.models.joint import JointFit
from glmcore.models.mixed.grouped_rows import with_added_offset
from glmcore.models.mixed.notes import notes_on_groups
from glmcore.support.arrays import Floats
from glmcore.support.lazy import cached_property


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MixedFit(JointFit):
    """A fitted mixed model. `likelihood` is a typical group's; fitted values include each row's group effects."""

    estimate: MixedEstimate
    supports: ClassVar[frozenset[str]] = (
        features.BASIC | features.GROUPS | features.SMOOTHS | features.ZERO_PART | features.DISPERSION_FORMULA
    ) | {*features.CENSORING, "cluster"}

    @property
    def notes(self) -> tuple[str, ...]:
        return (*super().notes, *notes_on_groups(self.random_effects.terms, self.random_effects.effects))

    @cached_property
    def reported(self) -> Floats:
        own = self.family.reported(self.response, self.likelihood.width)
        return np.hstack([own, np.zeros((len(own), len(self.estimate.parameters) - own.shape[1]))])

    @cached_property
    def estimates(self) -> Floats:
        if self.finite.all():
            return self.reported @ self.estimate.parameters
        return super().estimates

    @property
    def information_root(self) -> Floats:
        return self.estimate.covariance_root / np.sqrt(self.dispersion)

    @property
    def coefficient_root(self) -> Floats:
        return self.reported @ self.estimate.covariance_root

    @property
    def scores(self) -> Gradients:
        """The gradient of each row's log-likelihood, given the group effects."""
        return replace(super().scores, predictors=self.likelihood.predictors)

    @property
    def _penalty_scale(self) -> float:
        """The factor on the smooths' penalties. Only a linear model's penalty is relative to its dispersion."""
        return 1.0 if self.is_linear else self.dispersion

    @property
    def parameter_count(self) -> float:
        return super().parameter_count + self.estimate.point.factor.pattern.count

    @cached_property
    def log_likelihood(self) -> float:
        """The log-likelihood with the group effects integrated out, and under REML the coefficients too.

        Beside smooths it is without their penalty, so that it compares with a maximum likelihood fit's.
        """
        point = self.estimate.point
        return -float(point.unpenalised_value if self.smoothing else point.value) if self.converged else np.nan

    @property
    def deviance(self) -> float:
        return -2 * self.log_likelihood

    @cached_property
    def dispersion(self) -> float:
        """The dispersion as a GLM defines it: σ², or one over a Gamma's shape."""
        pilot = self.family.starting_glm if isinstance(self.family, DistributionalFamily) else None
        if pilot is None or pilot.name != self.family.name or pilot.fixed_dispersion or not self.family.constants:
            return 1.0
        return float(np.exp(self.family.constants[0].power * self.estimate.parameters[self.likelihood.width - 1]))

    @cached_property
    def shape(self) -> dict[str, float]:
        return {"sigma": self.random_effects.effects.sigma} if self.is_linear and self.converged else super().shape

    @cached_property
    def point(self) -> JointPoint:
        shift = self.random_effects.effects.totals(self.random_effects.effects.modes, self.random_effects.placements)
        return with_added_offset(self.likelihood, shift).at(self.estimate.parameters)

    @cached_property
    @np.errstate(all="ignore")
    def case_derivatives(self) -> tuple[Floats, Floats]:
        """One case's score and curvature in the linear predictor that the groups move."""
        rows = self.point.rows
        return rows.scores[0] * self.case_weights, rows.curvature_in(0) * self.case_weights
