"""The fit, errors and submodels that are pooled over imputed sets."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from glmcore.design.matrix import Matrix
from glmcore.design.predictors import Gradients
from glmcore.errors import InputError
from glmcore.formula.terms import Term
from glmcore.inference.base import Inference, JointTest
from glmcore.inference.pooled import PooledInference
from glmcore.models.fit import Fit
from glmcore.models.glm import GlmFit
from glmcore.models.imputed.group_effects import EffectSummary, PooledEffects
from glmcore.models.imputed.sets import FittedSet
from glmcore.models.joint import JointFit
from glmcore.models.mixed.fit import MixedFit
from glmcore.models.standard_errors import MixedErrors, StandardErrors
from glmcore.models.submodels import Submodels
from glmcore.support.arrays import Floats, Mask
from glmcore.support.lazy import cached_property

NO_LIKELIHOOD = "Likelihoods do not pool over imputed sets"
INFERENCES = ("classical", "inference", "for_contrasts")


@dataclass(frozen=True, eq=False)
class SetSummary:
    """What pooling needs of one set, without its rows."""

    names: list[str]
    parameters: Floats
    estimates: Floats
    aliased: Mask
    infinite: Mask
    roots: dict[str, Floats]  # of the covariance under each of `INFERENCES`
    dispersion: float
    shape: dict[str, float]
    coefficient_df: Floats
    effects: tuple[EffectSummary, ...]  # as they were fitted, and at restricted variances

    @classmethod
    def of(cls, model: FittedSet) -> "SetSummary":
        fit, errors = model.fit, model.errors
        assert isinstance(fit, GlmFit | JointFit)
        parameters = fit.estimate.coefficients if isinstance(fit, GlmFit) else fit.estimate.parameters
        roots = {name: getattr(errors, name).root for name in INFERENCES}
        effects: tuple[EffectSummary, ...] = ()
        if isinstance(errors, MixedErrors) and fit.converged:
            both = fit.random_effects.effects, errors.restricted_effects
            effects = tuple(EffectSummary.of(each, fit.frame.index) for each in both)
        estimates = fit.estimates, fit.aliased, fit.infinite
        names = [each.name for each in fit.coefficients]
        return cls(names, parameters, *estimates, roots, fit.dispersion, errors.shape, fit.coefficient_df, effects)


def most_typical(summaries: Sequence[SetSummary]) -> int:
    """The set nearest to the mean, among those with the fewest finite estimates, which show what is wrong."""
    parameters = np.nan_to_num([each.parameters for each in summaries])
    distances = np.sum(((parameters - parameters.mean(axis=0)) / (parameters.std(axis=0) + 1e-300)) ** 2, axis=1)
    return int(np.lexsort([distances, [np.isfinite(each.estimates).sum() for each in summaries]])[0])


def at_pooled_estimates(typical: Fit, summaries: Sequence[SetSummary]) -> Any:
    """One set's fit with the pooled parameters in place of its own, from which to predict."""
    if not typical.converged:
        return typical
    parameters, moved = np.mean([each.parameters for each in summaries], axis=0), typical
    if isinstance(typical, GlmFit):
        own, point = typical.estimate, typical.estimate.point
        there = point.likelihood.at(np.linalg.lstsq(own.basis.to_model, parameters, 1e-300)[0])
        there.expected_factor = point.expected_factor
        moved = replace(typical, estimate=replace(own, point=there))
        vars(moved.estimate)["coefficients"] = parameters
        vars(moved)["dispersion"] = float(np.mean([each.dispersion for each in summaries]))
    elif isinstance(typical, MixedFit):
        effects = PooledEffects.of(typical.estimate.effects, [each.effects[0] for each in summaries])
        estimate = replace(typical.estimate, parameters=parameters, effects=effects)
        moved = replace(typical, estimate=estimate, random_effects=replace(typical.random_effects, estimate=estimate))
    elif isinstance(typical, JointFit):
        moved = replace(typical, estimate=replace(typical.estimate, parameters=parameters))
    return moved


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PooledFit(Fit):
    """The means of the sets' estimates. What belongs to rows, such as a fitted value, is the `typical` set's."""

    typical: Fit
    summaries: tuple[SetSummary, ...]
    has_settled: bool

    @property
    def outcome(self) -> str:
        return self.typical.outcome

    @property
    def iterations(self) -> int:
        return self.typical.iterations

    @cached_property
    @np.errstate(all="ignore")
    def estimates(self) -> Floats:
        return np.mean([each.estimates for each in self.summaries], axis=0)

    @cached_property
    def aliased(self) -> Mask:
        return np.any([each.aliased for each in self.summaries], axis=0)

    @cached_property
    def infinite(self) -> Mask:
        return np.any([each.infinite for each in self.summaries], axis=0) & ~self.aliased

    @cached_property
    def reported(self) -> Floats:
        return self.typical.reported

    @property
    def information_root(self) -> Floats:
        return self.typical.information_root

    @property
    def scores(self) -> Gradients:
        return self.typical.scores

    @property
    def information_shares(self) -> Floats:
        return self.typical.information_shares

    def weighted_design(self, part: int) -> tuple[Matrix, Floats]:
        return self.typical.weighted_design(part)

    @cached_property
    def coefficient_df(self) -> Floats:
        by_set = [each.coefficient_df for each in self.summaries]
        return np.mean(by_set, axis=0) if self.smoothing else self.typical.coefficient_df

    @cached_property
    def reference_df(self) -> Floats:
        return self.typical.reference_df

    @property
    def df_residual(self) -> float:
        return self.typical.df_residual + self.typical.df_model - self.df_model

    @cached_property
    def parameter_count(self) -> float:
        return self.typical.parameter_count

    @property
    def is_exact(self) -> bool:
        return self.typical.is_exact

    @property
    def dispersion(self) -> float:
        return float(np.mean([each.dispersion for each in self.summaries]))

    @cached_property
    def shape(self) -> dict[str, float]:
        """The means of the family's own parameters, each with any error by Rubin's rules."""
        found, count = {}, len(self.summaries)
        for name in self.typical.shape:
            if name.endswith("_std_error"):
                continue
            values, errors = (
                np.array([each.shape.get(key, np.nan) for each in self.summaries])
                for key in (name, f"{name}_std_error")
            )
            found[name] = float(values.mean() if np.isfinite(values).all() else np.sort(values)[count // 2])
            if np.isfinite(errors + values).all():
                found[f"{name}_std_error"] = float(np.sqrt(np.mean(errors**2) + (1 + 1 / count) * values.var(ddof=1)))
        return found

    @property
    def fitted(self) -> Floats:
        return self.typical.fitted

    @property
    def has_likelihood(self) -> bool:
        return False

    @property
    def log_likelihood(self) -> float:
        return np.nan

    @property
    def deviance(self) -> float:
        return np.nan

    @property
    def notes(self) -> tuple[str, ...]:
        unsettled = (
            "The chains that fill the gaps had not settled, so the estimates may be biased. "
            "Too little is known of some column: leave it out, or name auxiliary columns that tell more of it."
        )
        return (*self.typical.notes, *[unsettled] * (not self.has_settled))


@dataclass(frozen=True, eq=False, repr=False)
class PooledErrors(StandardErrors):
    """Each kind of a set's errors, pooled. Intervals and tests are Wald's."""

    fit: PooledFit
    typical: Any  # the typical set's errors

    def _pooled(self, name: str) -> PooledInference:
        fit, summaries = self.fit, self.fit.summaries
        parameters, roots = np.array([each.parameters for each in summaries]), [each.roots[name] for each in summaries]
        residual_df = max(fit.events - fit.rank if fit.family.has_baselines else fit.df_residual, 1)
        return PooledInference.of_sets(parameters, roots, getattr(self.typical, name), residual_df)

    @cached_property
    def classical(self) -> PooledInference:
        return self._pooled("classical")

    @cached_property
    def inference(self) -> PooledInference:
        return self.classical if self.typical.inference is self.typical.classical else self._pooled("inference")

    @cached_property
    def for_contrasts(self) -> PooledInference:
        return self.inference if self.typical.for_contrasts is self.typical.inference else self._pooled("for_contrasts")

    @property
    def estimates_variances(self) -> bool:
        return self.typical.estimates_variances

    def _small_sample_inference(self) -> Inference:
        return self.for_contrasts

    @property
    def has_profile(self) -> bool:
        return False

    def profile_limits(self, level: float) -> Floats:
        raise InputError(f"{NO_LIKELIHOOD}, so the intervals are Wald's.")

    def deviance_test(self, kind: str, rise: float, df: float, contrasts: Floats) -> JointTest:
        raise InputError(f"{NO_LIKELIHOOD}, so the tests are Wald's.")

    @cached_property
    def restricted_effects(self) -> PooledEffects:
        return PooledEffects.of(self.typical.restricted_effects, [each.effects[1] for each in self.fit.summaries])

    def at_restricted_spread(self, point: Any) -> Any:
        return self.typical.at_restricted_spread(point)


class PooledSubmodels(Submodels):
    """Smaller models are tested by Wald's F."""

    null_deviance, can_test_terms = np.nan, False

    def without_terms(self, terms: list[Term], averaged: bool = False) -> tuple[float, int]:
        raise InputError(f"{NO_LIKELIHOOD}, so the tests are Wald's.")
