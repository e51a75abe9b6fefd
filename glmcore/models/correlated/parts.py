"""The errors, residuals, submodels and predictions of a linear model with correlated residuals."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from glmcore.errors import InputError
from glmcore.families import Response
from glmcore.formula.evaluation import Evaluator
from glmcore.formula.terms import Term
from glmcore.formula.values import BasisColumns, as_factor
from glmcore.inference.base import Inference, compact_root
from glmcore.inference.satterthwaite import Satterthwaite
from glmcore.models.correlated.fit import CorrelatedMixedFit
from glmcore.models.fit import Fit
from glmcore.models.mixed.prediction import MixedPredictions
from glmcore.models.prediction import GlmPredictions
from glmcore.models.residuals import Residuals
from glmcore.models.standard_errors import GlmErrors, MixedErrors, StandardErrors
from glmcore.models.submodels import Submodels
from glmcore.support.arrays import Floats, Integers
from glmcore.support.lazy import cached_property

SUPPORTED = CorrelatedMixedFit.supports


class _CorrelatedErrors(StandardErrors):
    supports: ClassVar[frozenset[str]] = SUPPORTED

    @cached_property
    def classical(self) -> Inference:
        """The errors of `gls` or `lme`, with Satterthwaite's degrees of freedom as in `mmrm`."""
        found = self.fit.correlation.estimate.solution
        root = found.root if self.fit.converged else found.root * np.nan
        return Satterthwaite(root, np.nan, fitted_root=root, error_axes=root, covariance_errors=found.covariance_errors)

    @property
    def estimates_variances(self) -> bool:
        return True

    def _small_sample_inference(self) -> Inference:
        """Errors that allow twice for how the estimates move with the correlation (Kenward and Roger, 1997)."""
        moves = np.sqrt(2) * self.fit.correlation.estimate.parameter_errors
        return replace(self.classical, root=compact_root(self.classical.root, moves))


class CorrelatedErrors(_CorrelatedErrors, GlmErrors):
    @property
    def own(self) -> Inference:
        return self.for_contrasts if self.is_small_sample else self.classical


class CorrelatedMixedErrors(_CorrelatedErrors, MixedErrors):
    @cached_property
    def restricted_effects(self) -> Any:
        return self.fit.random_effects.effects

    def at_restricted_spread(self, point: Any) -> Any:
        return point


@dataclass(frozen=True, eq=False, repr=False)
class WhitenedResiduals(Residuals):
    """The residuals and influence of the whitened rows: each row less what the earlier ones of its series predict."""

    whitened: Residuals
    supports: ClassVar[frozenset[str]] = SUPPORTED

    @property
    def pearson(self) -> Floats:
        return self.whitened.pearson

    @property
    def deviance(self) -> Floats:
        return self.whitened.deviance

    @property
    def dispersion_ratio(self) -> float:
        return self.whitened.dispersion_ratio

    @property
    def leverage(self) -> Floats:
        return self.whitened.leverage

    @property
    def cooks_distance(self) -> Floats:
        return self.whitened.cooks_distance

    @property
    def effective_rank(self) -> float:
        return self.whitened.effective_rank

    def coefficient_shifts(self, rows: Integers | slice) -> Floats:
        return self.whitened.coefficient_shifts(rows)

    @property
    def position(self) -> tuple[str, Floats]:
        if not self.fit.is_mixed:
            return super().position
        effects, placements = self.fit.random_effects.effects, self.fit.random_effects.placements
        return "Fitted mean in a typical group", self.fit.fitted - effects.totals(effects.modes, placements)


class CorrelatedSubmodels(Submodels):
    """Smaller models are tested by Wald's F, as restricted likelihoods cannot be compared."""

    supports: ClassVar[frozenset[str]] = SUPPORTED
    null_deviance, can_test_terms = np.nan, False

    @property
    def df_null(self) -> float:
        return self.fit.df_residual + self.fit.rank - self.fit.design.formula.intercept

    def without_terms(self, terms: list[Term], averaged: bool = False) -> tuple[float, int]:
        return np.nan, int(np.sum(self.fit.design.columns_of(terms) & ~self.fit.aliased))


def _simulated(fit: Fit, means: Floats, random: np.random.Generator) -> Floats:
    if not fit.converged:
        raise InputError("A fit that failed has no distribution to simulate from.")
    return means + fit.shape["sigma"] * fit.correlation.noise(random)


class CorrelatedPredictions(GlmPredictions):
    """Means for a new series. Under an unstructured covariance, a row's spread is that of its visit."""

    supports: ClassVar[frozenset[str]] = SUPPORTED

    def distribution(self, rows: pd.DataFrame | None = None, response: Response | None = None) -> Any:
        correlation, fit = self.fit.correlation, self.fit
        if not (fit.converged and (errors := correlation.unstructured)):
            return super().distribution(rows, response)
        variances = np.append(errors.covariance.diagonal(), 1)  # a visit that is not known has the average
        if rows is None:
            return fit.family.distribution(fit.response, fit.fitted, fit.dispersion * variances[errors.visits.visits])
        response = response or fit.response.typical(len(rows))
        return super().distribution(rows, replace(response, weights=response.weights / variances[self._visits(rows)]))

    def _visits(self, rows: pd.DataFrame) -> Integers:
        try:
            times = Evaluator(rows, self.fit.design.learned).variable(self.fit.correlation.term.time)
        except InputError:
            return np.full(len(rows), -1)
        assert not isinstance(times, BasisColumns)
        return as_factor(times).recoded(self.fit.correlation.visits).codes

    def prediction_df(self, rows: pd.DataFrame) -> Floats | float:
        series = self.fit.correlation.series
        return series.count - 1 if series.count > 2 else self.fit.df_residual

    def simulate(self, count: int = 1, seed: int | np.random.Generator = 0) -> Floats:
        random = np.random.default_rng(seed)
        return np.array([_simulated(self.fit, self.fit.fitted, random) for _ in range(count)])


class CorrelatedMixedPredictions(MixedPredictions):
    supports: ClassVar[frozenset[str]] = SUPPORTED

    def distribution(self, rows: pd.DataFrame | None = None, response: Any = None) -> Any:
        if rows is None and self.fit.converged:
            return self.fit.family.distribution(self.fit.point)
        return super().distribution(rows, response)

    def _draw(self, point: Any, random: np.random.Generator) -> Floats:
        return _simulated(self.fit, point.etas[0], random)
