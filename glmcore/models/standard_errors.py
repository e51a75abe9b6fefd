"""A fit's standard errors, tests and intervals: model-based, small-sample or robust."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from scipy import special

from glmcore.design.matrix import Matrix
from glmcore.errors import listing
from glmcore.fitting.joint.likelihood import JointPoint
from glmcore.fitting.mixed.effects import GroupEffects
from glmcore.fitting.mixed.laplace import LaplacePoint
from glmcore.fitting.penalty import PenalisedLikelihood
from glmcore.fitting.restricted_likelihood import GroupSpread, RemlStep, RowSpread, WorkingModel, reml_step
from glmcore.fitting.working_model import working_model
from glmcore.inference.base import Inference, JointTest, Uncertainty
from glmcore.inference.choice import ErrorChoice
from glmcore.inference.clustered import ClusteredInference
from glmcore.inference.profile import profile_limits
from glmcore.inference.satterthwaite import Satterthwaite
from glmcore.inference.small_sample import MatchedTails, small_sample_inference
from glmcore.models import features
from glmcore.models.fit import Fit
from glmcore.models.glm import GlmFit
from glmcore.models.joint import JointFit
from glmcore.models.mixed.clustered import clustered_regression
from glmcore.models.mixed.fit import MixedFit
from glmcore.support.arrays import Floats
from glmcore.support.lazy import cached_property

MOST_ROWS_TO_PROFILE = 20_000  # past which a weakly identified part makes profile limits too slow

# With this many rows for each parameter a censored model's likelihood ratio is near enough χ², as survival has it.
ROWS_FOR_PLAIN_TEST = 12


@dataclass(frozen=True, eq=False, repr=False)
class StandardErrors(ABC):
    fit: Fit
    choice: ErrorChoice
    supports: ClassVar[frozenset[str]] = features.CLASSICAL | features.CENSORING

    @property
    def is_robust(self) -> bool:
        return self.choice.are_robust

    @cached_property
    def classical(self) -> Inference:
        """The inference that R gives by default. Only a GLM and a linear mixed model allow for estimated variances."""
        df = np.inf if self.fit.family.fixed_dispersion else self.fit.df_residual
        return Inference(self.fit.information_root * np.sqrt(self.fit.dispersion), df)

    @property
    def estimates_variances(self) -> bool:
        """Whether the fit estimates any variance that `classical` takes as known."""
        fit = self.fit
        return fit.family.estimates_variances(fit.link.name, fit.is_mixed, bool(fit.design.formula.dispersion))

    @cached_property
    def is_small_sample(self) -> bool:
        is_default = self.fit.spec.inference is None and not self.is_robust
        return self.estimates_variances and is_default and any(self.fit.finite)

    @abstractmethod
    def _small_sample_inference(self) -> Inference: ...

    @cached_property
    def own(self) -> Inference:
        """The model-based inference, with any small-sample correction."""
        return self._small_sample_inference() if self.is_small_sample else self.classical

    @cached_property
    def inference(self) -> Inference:
        """The inference under the chosen errors: robust if those were asked for, or else model-based."""
        is_chosen = self.fit.converged and self.is_robust
        return self.choice.inference(self.fit, self.classical) if is_chosen else self.own

    @property
    def for_contrasts(self) -> Inference:
        """The inference for means, effects and term tests, which unlike coefficients need not keep R's limits."""
        return self.inference

    @cached_property
    def uncertainty(self) -> Uncertainty:
        """The coefficients' standard errors and degrees of freedom."""
        return self.inference.of(self.fit.reported).only(self.fit.finite)

    @cached_property
    def covariance_root(self) -> Floats:
        """R, where R R' is the coefficients' covariance under the chosen errors."""
        return self.fit.reported @ self.inference.root

    @property
    def shape(self) -> dict[str, float]:
        """The family's own parameters, each followed by any standard error."""
        return self.fit.shape

    @property
    def has_profile(self) -> bool:
        """Whether profile-likelihood intervals apply."""
        return not (self.is_robust or self.fit.smoothing)

    @abstractmethod
    def profile_limits(self, level: float) -> Floats:
        """The lower and the upper limits of the finite coefficients."""

    @abstractmethod
    def deviance_test(self, kind: str, rise: float, df: float, contrasts: Floats) -> JointTest:
        """The test of a rise in deviance. Small-sample errors need the `contrasts` that were set to zero."""

    @property
    def notes(self) -> tuple[str, ...]:
        """A sentence on any coefficients that get no interval."""
        if self.choice.clusters is None and self.choice.survey is None and not self.is_small_sample:
            return ()
        found = self.uncertainty
        blank = self.fit.finite & np.isnan(found.errors + found.df) & (self.fit.dispersion > 0)
        names = [self.fit.coefficients[i].name for i in np.flatnonzero(blank)]
        few = f"The {self.independent_units} are too few to show how sure {listing(names)} can be"
        return (f"{few}, so no interval or p-value is given.",) if names else ()

    @property
    def independent_units(self) -> str:
        """A name for the independent units from which the errors are estimated: clusters, groups or rows."""
        if self.fit.spec.cluster is not None:
            return f"clusters of {self.fit.spec.cluster}"
        return "sampled rows" if self.choice.survey else "groups" if self.fit.is_mixed else "rows"


@dataclass(frozen=True, eq=False, repr=False)
class GlmErrors(StandardErrors):
    fit: GlmFit

    @property
    def has_profile(self) -> bool:
        """Whether profile intervals apply. A linear model's t is exact, and Firth's method needs a canonical link."""
        penalised_or_plain = self.fit.spec.method is None or self.fit.likelihood.canonical
        return super().has_profile and not self.fit.is_linear and penalised_or_plain and self.fit.dispersion > 0

    def profile_limits(self, level: float) -> Floats:
        rise = special.ndtri((1 + level) / 2) ** 2 * self.fit.dispersion
        return profile_limits(self.fit.estimate.point, self.fit.estimate.basis.to_model[self.fit.finite], rise)

    def deviance_test(self, kind: str, rise: float, df: float, contrasts: Floats) -> JointTest:
        denominator = self.for_contrasts.joint_df(contrasts)[1] if len(contrasts) else self.classical.df
        return JointTest.of(kind, float(np.divide(rise, self.fit.dispersion)), df, denominator)

    @property
    def own(self) -> Inference:
        """The classical inference: the negative binomial keeps `glm.nb`'s limits for coefficients and predictions."""
        return self.classical

    @cached_property
    def for_contrasts(self) -> Inference:
        return self._small_sample_inference() if self.is_small_sample else self.inference

    @np.errstate(all="ignore")
    def _small_sample_inference(self) -> Inference:
        point, theta, root = self.fit.estimate.point, self.fit.shape["theta"], self.fit.information_root
        likelihood = point.likelihood
        elasticity = -np.asarray(self.fit.family.auxiliaries[0].share(point.mu, min(theta, 1e12), None))
        rows = RowSpread(Matrix.of(np.ones((1, len(point.mu)))), elasticity, np.isinf([theta]))
        weights, counts = likelihood.working_weights(point.eta, point.mu), likelihood.response.weights
        penalty = likelihood.penalty.matrix if isinstance(likelihood, PenalisedLikelihood) else 0
        is_restricted = bool(self.fit.smoothing) and self.fit.spec.smoothing != "gcv"
        found = reml_step(WorkingModel(likelihood.matrix, weights, counts, rows, None, penalty, is_restricted))
        return MatchedTails(root, np.nan, wider=small_sample_inference(root, found, self.fit.estimate.basis.to_model))


@dataclass(frozen=True, eq=False, repr=False)
class JointErrors(StandardErrors):
    fit: JointFit

    @cached_property
    def shape(self) -> dict[str, float]:
        if self.fit.is_mixed and self.fit.is_linear:  # its σ is profiled out
            return self.fit.shape
        root, shape = (self.inference if self.is_robust and not self.fit.is_mixed else self.classical).root, {}
        for place, (name, value) in enumerate(self.fit.shape.items(), self.fit.likelihood.width - len(self.fit.shape)):
            shape[name] = value
            if 0 < value < np.inf:
                shape[f"{name}_std_error"] = value * float(np.linalg.norm(root[place]))
        return shape

    @cached_property
    def has_profile(self) -> bool:
        fit = self.fit
        return super().has_profile and not (fit.n > MOST_ROWS_TO_PROFILE and fit.family.is_weakly_identified(fit))

    def profile_limits(self, level: float) -> Floats:
        contrasts, point = self.fit.reported[self.fit.finite], self.fit.estimate.point
        working = contrasts @ self.fit.estimate.to_model
        origin = contrasts @ self.fit.estimate.parameters - working @ point.coefficients
        return origin + profile_limits(point, working, self.inference.deviance_rises(contrasts, level))

    def deviance_test(self, kind: str, rise: float, df: float, contrasts: Floats) -> JointTest:
        """The likelihood-ratio test of a rise in deviance, which has any dispersion in it already."""
        has_many_rows = self.fit.response.counts.sum() >= ROWS_FOR_PLAIN_TEST * len(self.fit.estimate.parameters)
        if self.fit.is_censored and not self.fit.is_mixed and has_many_rows:
            return JointTest.of(kind, rise, df, np.inf)
        return self.for_contrasts.likelihood_ratio_test(kind, rise, df, contrasts)

    @cached_property
    def restricted_fit(self) -> RemlStep:
        return reml_step(self._working_model())

    def _working_model(self) -> WorkingModel:
        working = self.fit.estimate.point.likelihood
        designs = [predictor.matrix for predictor in working.predictors]
        penalty = 0 if working.penalty is None else working.penalty.matrix
        found = working_model(self.fit.point, self.fit.estimate, designs, penalty)
        return replace(found, is_restricted=bool(self.fit.smoothing) and not self.fit.spec.dispersion)

    def _small_sample_inference(self) -> Inference:
        found, of_spread = self.restricted_fit, self._spread_directions if self.fit.design.formula.dispersion else None
        of_mean = self.fit.estimate.from_working[:, : len(found.root)]
        return small_sample_inference(self.fit.estimate.covariance_root, found, of_mean, of_spread)

    @property
    def _spread_directions(self) -> Floats:
        """The parameters' change for a change in each working parameter of the first auxiliary."""
        to_model = self.fit.estimate.from_working
        own = self.fit.likelihood.predictors[-len(self.fit.family.auxiliaries)].columns
        return to_model[:, np.flatnonzero(to_model[own].any(axis=0))]

    def at_restricted_spread(self, point: JointPoint) -> JointPoint:
        """The point with the spread at its restricted (REML) estimate, as that of maximum likelihood is too small."""
        if not (self.is_small_sample and self.fit.family.auxiliaries):
            return point
        return point.likelihood.at(point.coefficients + self._spread_directions @ self.restricted_fit.spread_step)


@dataclass(frozen=True, eq=False, repr=False)
class MixedErrors(JointErrors):
    fit: MixedFit

    @cached_property
    def has_profile(self) -> bool:
        return False

    @cached_property
    def inference(self) -> Inference:
        choice = self.choice
        if choice.clusters is None or not (self.fit.converged and np.isfinite(self.classical.root).all()):
            return self.own
        regression, clusters = clustered_regression(self.fit, choice.clusters)
        return ClusteredInference.from_regression(regression, clusters, choice.title, choice.about(self.fit.n))

    @cached_property
    @np.errstate(all="ignore")
    def classical(self) -> Inference:
        root = self.fit.estimate.covariance_root
        if not (self.fit.is_linear and self.fit.converged):
            return Inference(root, np.inf)
        errors = self.fit.estimate.point.covariance_errors
        return Satterthwaite(root, np.nan, fitted_root=root, error_axes=root, covariance_errors=errors)

    def _working_model(self) -> WorkingModel:
        fit, point = self.fit, self.fit.estimate.point
        found = working_model(fit.point, fit.estimate, list(map(Matrix.of, point.rows.designs)), point.penalty)
        return replace(found, groups=GroupSpread(point.factor, point.score_sums))

    @cached_property
    @np.errstate(all="ignore")
    def restricted_effects(self) -> GroupEffects:
        """The group effects at restricted (REML) variances, as those of maximum likelihood are too small."""
        if not self.is_small_sample:
            return self.fit.random_effects.effects
        point = self.fit.estimate.point
        theta = point.factor.pattern.theta_of(self.restricted_fit.factor_matrix)
        moved = LaplacePoint(point.likelihood, np.concatenate([point.parameters[: -len(theta)], theta]), point)
        return GroupEffects(moved, 1.0) if moved.value < np.inf else self.fit.random_effects.effects
