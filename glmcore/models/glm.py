"""The fit of a generalized linear model: one linear predictor, and a variance that follows the mean."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from glmcore.design.matrix import Matrix
from glmcore.design.predictors import Gradients, LinearPredictor
from glmcore.families import Family
from glmcore.fitting.basis import FRAGILE
from glmcore.fitting.glm.estimation import Estimate
from glmcore.fitting.glm.likelihood import Likelihood
from glmcore.inference.clustered import Regression
from glmcore.models import features
from glmcore.models.fit import Fit
from glmcore.support.arrays import Floats, Mask
from glmcore.support.lazy import cached_property


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class GlmFit(Fit):
    family: Family
    likelihood: Likelihood  # of every row used, on the design's own columns
    estimate: Estimate
    supports: ClassVar[frozenset[str]] = (
        features.BASIC | features.ROBUST | features.FIRTH | features.POWER | features.SMOOTHS
    )

    @property
    def outcome(self) -> str:
        return self.estimate.outcome

    @property
    def iterations(self) -> int:
        return self.estimate.iterations

    @property
    def notes(self) -> tuple[str, ...]:
        return (*self.family.notes(), *[FRAGILE] * self.estimate.basis.is_fragile)

    @cached_property
    def estimates(self) -> Floats:
        estimates = np.where(self.finite, self.estimate.coefficients, np.nan)
        if self.converged and (separation := self.estimate.separation):
            return np.where(self.infinite, np.copysign(np.inf, separation.direction), estimates)
        return estimates

    @property
    def aliased(self) -> Mask:
        return self.estimate.aliased

    @property
    def infinite(self) -> Mask:
        return self.estimate.infinite

    @property
    def information_root(self) -> Floats:
        return self.estimate.covariance_root

    @property
    def scores(self) -> Gradients:
        scores = self.to_all_rows(self.estimate.point.row_scores, 0)
        return linear_gradients(self.likelihood.matrix, scores, self.likelihood.offset)

    @cached_property
    @np.errstate(all="ignore")
    def information_shares(self) -> Floats:
        values = self.to_all_rows(self.estimate.point.leverage, np.nan) / self.cases_per_row
        return np.where(values > 1 - 1e-10, 1.0, values)

    def weighted_design(self, part: int) -> tuple[Matrix, Floats]:
        point = self.estimate.point
        return self.likelihood.matrix, self.to_all_rows(point.likelihood.working_weights(point.eta, point.mu), 0)

    @np.errstate(all="ignore")
    def as_regression(self) -> Regression:
        mu, response = self.estimate.point.mu, self.estimate.point.likelihood.response
        _, weights = self.weighted_design(0)
        design = self.likelihood.matrix.times(self.information_root.T).T * np.sqrt(weights)[:, None]
        residuals = np.where(weights > 0, self.scores.slopes[0] / np.sqrt(weights), 0)
        variances = self.to_all_rows(self.family.variance(mu) / response.per_case.weights, 1e-300)
        return Regression(self.information_root, design, residuals, variances)

    @cached_property
    def log_likelihood(self) -> float:
        if not (self.has_likelihood and self.converged and self.dispersion > 0):
            return np.nan
        return self.family.log_likelihood(self.response, self.fitted, self.deviance)

    @cached_property
    def deviance(self) -> float:
        return self.estimate.deviance if self.converged else np.nan

    @cached_property
    def is_exact(self) -> bool:
        y = self.response.y
        return self.converged and bool(np.abs(y - self.fitted).max() <= 1e-13 * max(y.max(), -y.min()))

    @cached_property
    @np.errstate(all="ignore")
    def dispersion(self) -> float:
        """Pearson's estimate of the dispersion, corrected beside smooths (Fletcher, 2012). NaN after an exact fit."""
        family, point = self.family, self.estimate.point
        if family.fixed_dispersion:
            return 1.0
        if self.is_exact or not self.df_residual > 0:
            return np.nan
        pearson = float(self.pearson_residuals**2 @ self.response.counts / self.df_residual)
        if not (self.smoothing and pearson > 0):
            return pearson
        mu, response = point.mu, point.likelihood.response
        skews = family.variance_derivative(mu) * (response.y - mu) / family.variance(mu)
        return pearson / (1 + max(float(np.average(skews, weights=response.counts)), -0.9))

    @property
    def shape(self) -> dict[str, float]:
        return self.family.shape if self.converged else {}

    def to_all_rows(self, values: Floats, separated: Floats | float) -> Floats:
        """Expand values of the unseparated rows to all rows, filling with `separated`. NaN if the fit failed."""
        if not self.converged:
            return np.full(self.n, np.nan)
        if self.estimate.separation is None:
            return values
        expanded = np.full(self.n, separated, dtype=float)
        expanded[~self.estimate.separation.rows] = values
        return expanded

    @cached_property
    def fitted(self) -> Floats:
        return self.to_all_rows(self.estimate.point.mu, self.response.y)

    @cached_property
    @np.errstate(all="ignore")
    def pearson_residuals(self) -> Floats:
        mu, response = self.estimate.point.mu, self.estimate.point.likelihood.response.per_case
        return self.to_all_rows((response.y - mu) * np.sqrt(response.weights / self.family.variance(mu)), 0)


def linear_gradients(matrix: Matrix, slopes: Floats, offset: Floats | None = None) -> Gradients:
    """The gradients of values that have these slopes in one linear predictor."""
    return Gradients([LinearPredictor(matrix, slice(0, matrix.width), offset)], [slopes], matrix.width)
