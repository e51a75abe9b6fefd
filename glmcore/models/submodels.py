"""Comparisons of a fit with smaller models: the null model, and the model without some terms."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from glmcore.design.matrix import Matrix
from glmcore.design.sum_contrasts import matrix_without
from glmcore.fitting.glm import null_model
from glmcore.fitting.glm.likelihood import Likelihood
from glmcore.fitting.joint.estimation import estimate_jointly
from glmcore.fitting.mixed.estimation import estimate_marginally
from glmcore.formula.terms import Term
from glmcore.models import features
from glmcore.models.fit import Fit
from glmcore.models.glm import GlmFit
from glmcore.models.joint import JointFit
from glmcore.models.mixed.fit import MixedFit
from glmcore.support.lazy import cached_property
from glmcore.support.roots import increasing_root


@dataclass(frozen=True, eq=False, repr=False)
class Submodels(ABC):
    fit: Fit
    supports: ClassVar[frozenset[str]] = features.CLASSICAL | features.CENSORING

    @property
    @abstractmethod
    def null_deviance(self) -> float: ...

    @property
    def df_null(self) -> float:
        tested = [coefficient.in_overall_test for coefficient in self.fit.coefficients]
        return self.fit.df_residual + self.fit.coefficient_df[tested].sum().item()

    def overall_statistic(self) -> tuple[str, float]:
        """The kind and the size of the chi-squared statistic for all the predictors together."""
        return "likelihood ratio", self.null_deviance - self.fit.deviance

    @property
    def can_test_terms(self) -> bool:
        """Whether a drop in deviance tests a term, under the model's own errors. If not, a Wald test must."""
        return self.fit.spec.method is None and not self.fit.smoothing

    @abstractmethod
    def without_terms(self, terms: list[Term], averaged: bool = False) -> tuple[float, int]:
        """The rise in deviance and the fall in rank when these terms' columns are left out of every part.

        If `averaged`, one term loses only its effect averaged over the factors that it interacts with (type III).
        """


@dataclass(frozen=True, eq=False, repr=False)
class GlmSubmodels(Submodels):
    fit: GlmFit

    @property
    def df_null(self) -> float:
        return self.fit.cases - self.fit.design.formula.intercept

    @cached_property
    def _null_likelihood(self) -> Likelihood:
        """The likelihood of the model that has only the intercept and the offset."""
        ones = np.ones((int(self.fit.design.formula.intercept), self.fit.n))
        return replace(self.fit.likelihood, matrix=Matrix.of(ones), family=self.fit.family)

    @cached_property
    def null_deviance(self) -> float:
        return null_model.deviance(self._null_likelihood, firth=self.fit.spec.method == "firth")

    def overall_statistic(self) -> tuple[str, float]:
        fit, null = self.fit, self._null_likelihood
        if fit.spec.method == "firth":
            return null_model.firth_statistic(null, fit.estimate.point, fit.estimate.basis.to_model[fit.finite])
        if "theta" in fit.shape:
            return "likelihood ratio", 2 * (fit.log_likelihood - null_model.log_likelihood_with_own_theta(null))
        return super().overall_statistic()

    def without_terms(self, terms: list[Term], averaged: bool = False) -> tuple[float, int]:
        if not terms:
            return 0.0, 0
        matrix = matrix_without(self.fit.design, self.fit.likelihood.matrix, terms, averaged)
        if (smaller := null_model.refit(replace(self.fit.likelihood, matrix=matrix, family=self.fit.family))) is None:
            return np.nan, int(np.sum(self.fit.design.columns_of(terms) & ~self.fit.aliased))
        return smaller.deviance - self.fit.deviance, self.fit.rank - int(np.sum(~smaller.aliased))


@dataclass(frozen=True, eq=False, repr=False)
class JointSubmodels(Submodels):
    fit: JointFit

    @cached_property
    def null_deviance(self) -> float:
        return self.fit.deviance + self.without_terms(self.fit.design.formula.all_terms)[0]

    @np.errstate(all="ignore")
    def without_terms(self, terms: list[Term], averaged: bool = False) -> tuple[float, int]:
        if not terms:
            return 0.0, 0
        smaller = estimate_jointly(self.fit.likelihood_without_terms(terms, averaged))
        converged = self.fit.converged and smaller.outcome == "converged"
        rise = float(smaller.point.deviance - self.fit.estimate.point.deviance) if converged else np.nan
        return rise, int(np.sum(~self.fit.estimate.aliased)) - int(np.sum(~smaller.aliased))


class DistributionalSubmodels(JointSubmodels):
    @cached_property
    @np.errstate(all="ignore")
    def null_deviance(self) -> float:
        """The null model's deviance, with the spread held as it was fitted, as in `glm.nb`."""
        likelihood, (eta, *logs) = self.fit.likelihood, self.fit.point.etas
        offset = 0 * eta if likelihood.offsets[0] is None else likelihood.offsets[0]
        log_likelihood, unit = np.nan, self.fit.family.unit(self.fit.response, self.fit.link)

        def negative_score(intercept: float) -> tuple[float, float]:
            nonlocal log_likelihood
            rows = self.fit.family.row_likelihood(self.fit.response, [offset + intercept, *logs], self.fit.link)
            log_likelihood = float(rows.values @ likelihood.copies)
            return -float(rows.scores[0] @ likelihood.copies), float(rows.curvature_in(0) @ likelihood.copies)

        if self.fit.design.formula.intercept:
            shifts = eta - offset
            low, high = shifts.min() - 5 * unit, shifts.max() + 5 * unit
            increasing_root(negative_score, float(np.median(shifts)), low, high, 1e-6 * unit, stride=unit / 4)
        else:
            negative_score(0)
        return self.fit.deviance + 2 * float(self.fit.point.rows.values @ likelihood.copies - log_likelihood)

    def overall_statistic(self) -> tuple[str, float]:
        return "likelihood ratio", self.without_terms(self.fit.design.formula.all_terms)[0]


@dataclass(frozen=True, eq=False, repr=False)
class MixedSubmodels(JointSubmodels):
    fit: MixedFit

    @cached_property
    def null_deviance(self) -> float:
        return np.nan

    @property
    def can_test_terms(self) -> bool:
        return super().can_test_terms and not self.fit.is_linear

    @np.errstate(all="ignore")
    def without_terms(self, terms: list[Term], averaged: bool = False) -> tuple[float, int]:
        if not terms:
            return 0.0, 0
        point = self.fit.estimate.point
        nodes = None if point.likelihood.accurate else self.fit.random_effects.nodes
        smaller = estimate_marginally(self.fit.likelihood_without_terms(terms, averaged), point.factor.pattern, nodes)
        converged = self.fit.converged and smaller.outcome == "converged"
        rise = 2 * (smaller.point.value - point.value) if converged else np.nan
        return rise, int(np.sum(~self.fit.estimate.aliased)) - int(np.sum(~smaller.aliased))
