"""A fit's predictions at any rows: their means, confidence bands and distribution."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy import special

from glmcore.design.groups import Groups
from glmcore.design.matrix import Matrix
from glmcore.design.predictors import Mean
from glmcore.errors import InputError
from glmcore.families import Response
from glmcore.fitting.glm.separation import eta_changes
from glmcore.inference.base import Uncertainty, wald_quantile
from glmcore.models import features
from glmcore.models.fit import Fit
from glmcore.models.glm import GlmFit, linear_gradients
from glmcore.models.standard_errors import StandardErrors
from glmcore.support.arrays import Floats, Integers, Mask
from glmcore.support.lazy import cached_property


@dataclass(frozen=True, eq=False, repr=False)
class Predictions(ABC):
    fit: Fit
    errors: StandardErrors
    groups: str = "own"  # whom new rows stand for: one of `GROUPS`
    levels: tuple[int, Integers | int] | None = None  # a grouping's place, and levels that stand in for the rows' own
    supports: ClassVar[frozenset[str]] = features.CLASSICAL | features.CENSORING

    @property
    def has_average(self) -> bool:
        """Whether the mean over the groups' distribution is finite."""
        return not (self.fit.is_mixed and self.fit.parts[0].link.startswith("inverse"))

    @abstractmethod
    def means(self, rows: pd.DataFrame, scale: str = "response") -> tuple[list[Mean], Mask]:
        """The mean, or each category's probability, at those rows that are complete; and which rows they are."""

    @property
    @abstractmethod
    def averaging_scale(self) -> str:
        """The scale on which `marginal_means` averages: "link" or "response"."""

    @abstractmethod
    def band(self, rows: pd.DataFrame, level: float, scale: str) -> Floats:
        """The predictions, their lower limits and their upper limits. A row's categories stand together."""

    @abstractmethod
    def band_around(self, values: Floats, uncertainty: Uncertainty, level: float) -> Floats:
        """Means with their lower and upper limits, from values on the averaging scale."""

    @abstractmethod
    def distribution(self, rows: pd.DataFrame | None = None, response: Response | None = None) -> Any:
        """The response's distribution at the fitted rows or at new ones. None for a quasi family or a failed fit.

        It has SciPy's vectorised pmf or pdf, cdf, sf, ppf and rvs. New rows take their trials and weights from
        `response`, or else the median ones.
        """

    @abstractmethod
    def predictive_mixture(self, rows: pd.DataFrame) -> list[tuple[float, Any]]:
        """Weights and distributions whose mixture allows for the error in the parameters."""

    def _band_to_response(self, band: Floats) -> Floats:
        return self.fit.link.band_of_means(band, self.fit.family.mean_range)

    def prediction_df(self, rows: pd.DataFrame) -> Floats | float:
        """The degrees of freedom that allow for the error in any variance that `predictive_mixture` holds fixed."""
        return np.inf if self.fit.family.fixed_dispersion else self.fit.df_residual

    def normal_limits(self, rows: pd.DataFrame, means: Floats, level: float) -> Floats:
        """In a linear model, the lower and upper limits for one new observation at each row."""
        if (distribution := self.distribution(rows)) is None:
            return np.full((2, len(rows)), np.nan)
        of_row = wald_quantile(level, self.prediction_df(rows)) * distribution.std()
        return means + np.hypot(self.band(rows, level, "response")[2] - means, of_row) * [[-1], [1]]

    def range_over_groups(self, groups: Groups, row: pd.DataFrame, level: float) -> Floats:
        """The interval that holds `level` of the groups' means at one row; for categories, the last one's chance."""
        return self.band(row, level, "response")[0, [-1, -1]]

    def simulate(self, count: int = 1, seed: int | np.random.Generator = 0) -> Floats:
        """New `outcomes` that the fitted model might have given, as draws by rows."""
        if (distribution := self.distribution()) is None:
            raise InputError("A quasi model, or a fit that failed or is exact, has no distribution to simulate from.")
        random = np.random.default_rng(seed)
        return np.array([distribution.rvs(size=self.fit.n, random_state=random) for _ in range(count)])


@dataclass(frozen=True, eq=False, repr=False)
class GlmPredictions(Predictions):
    fit: GlmFit
    supports: ClassVar[frozenset[str]] = features.CLASSICAL | features.PENALTY

    @np.errstate(all="ignore")
    def distribution(self, rows: pd.DataFrame | None = None, response: Response | None = None) -> Any:
        if not (self.fit.family.has_likelihood and self.fit.converged and self.fit.dispersion > 0):
            return None
        if rows is None:
            return self.fit.family.distribution(self.fit.response.per_case, self.fit.fitted, self._dispersion)
        (mean,), complete = self.means(rows)
        mu = np.full(len(rows), np.nan)
        mu[complete] = mean.values
        return self.fit.family.distribution(response or self.fit.response.typical(len(rows)), mu, self._dispersion)

    @cached_property
    def _dispersion(self) -> float:
        return self.fit.family.dispersion_of_distribution(self.fit.response, self.fit.deviance, self.fit.dispersion)

    @np.errstate(all="ignore")
    def means(self, rows: pd.DataFrame, scale: str = "response") -> tuple[list[Mean], Mask]:
        matrix, offset, complete = self.fit.design.for_rows(rows)
        eta = self._linear_band(matrix, offset, None)[0]
        if scale == "link":
            return [Mean(eta, linear_gradients(matrix, np.ones(len(eta))))], complete
        mu = self._band_to_response(np.array([eta] * 3))[0]
        slopes = np.where(np.isinf(eta), 0, self.fit.link.derivative(eta, mu))
        return [Mean(mu, linear_gradients(matrix, slopes))], complete

    @property
    def averaging_scale(self) -> str:
        return "link"

    def band_around(self, values: Floats, uncertainty: Uncertainty, level: float) -> Floats:
        return self._band_to_response(np.vstack([values, uncertainty.limits(values, level)]))

    @np.errstate(all="ignore")
    def predictive_mixture(self, rows: pd.DataFrame) -> list[tuple[float, Any]]:
        (mean,), complete = self.means(rows, "link")
        eta, errors, response = np.full(len(rows), np.nan), np.zeros(len(rows)), self.fit.response.typical(len(rows))
        eta[complete] = mean.values
        errors[complete] = np.nan_to_num(self.errors.inference.of_rows(mean.gradients).errors)
        errors[np.isinf(eta)] = 0
        low, high = np.array(self.fit.likelihood.eta_range) + np.array([1e-12, -1e-12])
        nodes, weights = special.roots_hermitenorm(11)
        means = (self.fit.link.mean(np.clip(eta + node * errors, low, high)) for node in nodes)
        distributions = (self.fit.family.distribution(response, mu, self._dispersion) for mu in means)
        return list(zip(weights / weights.sum(), distributions, strict=True))

    def band(self, rows: pd.DataFrame, level: float, scale: str) -> Floats:
        matrix, offset, complete = self.fit.design.for_rows(rows)
        band = np.full((3, len(rows)), np.nan)
        band[:, complete] = self._linear_band(matrix, offset, level)
        return band if scale == "link" else self._band_to_response(band)

    def _linear_band(self, matrix: Matrix, offset: Floats, level: float | None) -> Floats:
        """The linear predictor with its lower and upper limits. A `level` of None skips the work of the limits."""
        estimate = self.fit.estimate
        if not self.fit.converged:
            return np.full((3, matrix.height), np.nan)
        eta = matrix.times(estimate.coefficients) + offset
        half: Floats | float = 0
        if level is not None:
            half = self.errors.inference.of_rows(linear_gradients(matrix, np.ones(len(eta)))).half_widths(level)
        if len(null_space := estimate.basis.null_space):
            undetermined = eta_changes(matrix, null_space).any(axis=0)
            limit = np.full(len(eta), np.nan)
            if estimate.separation:
                direction = eta_changes(matrix, estimate.separation.direction)
                observed = ~eta_changes(matrix, estimate.design_null_space).any(axis=0)
                limit = np.where(observed & (direction != 0), np.copysign(np.inf, direction), np.nan)
            eta, half = np.where(undetermined, limit, eta), np.where(undetermined, np.nan, half)
        return np.array([eta, eta - half, eta + half])
