"""A generalized linear model: one linear predictor, and a variance that follows the mean."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from glmcore.design.coding import Part
from glmcore.design.matrix import Matrix
from glmcore.design.predictors import Gradients, Mean, Predictor
from glmcore.families import Family, Response
from glmcore.families.links import Link
from glmcore.fitting import null
from glmcore.fitting.basis import FRAGILE
from glmcore.fitting.estimation import Estimate
from glmcore.fitting.likelihood import Likelihood
from glmcore.fitting.penalty import PenalisedLikelihood
from glmcore.fitting.restricted import RowSpread, WorkingModel, restricted
from glmcore.fitting.separation import movements
from glmcore.formula.terms import Term
from glmcore.inference.base import Inference, Uncertainty
from glmcore.inference.clustered import Regression
from glmcore.inference.profile import profile_limits
from glmcore.inference.small_sample import MatchedTails, small_sample
from glmcore.models.base import Model
from glmcore.support.arrays import Floats, Mask
from glmcore.support.lazy import cached_property


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Glm(Model):
    likelihood: Likelihood  # of every row used, on the design's own columns
    estimate: Estimate

    @property
    def family(self) -> Family:
        return self.estimate.point.likelihood.family

    @property
    def link(self) -> Link:
        return self.likelihood.link

    @property
    def response(self) -> Response:
        return self.likelihood.response

    @cached_property
    def parts(self) -> tuple[Part, ...]:
        subject = self.family.subject(self.design.formula.response, self.response, self.link)
        subject = f"the risk of {self.response_name}" if self.gives_risk_ratios else subject
        return (Part("", "", self.design, slice(0, self.design.width), self.link.name, subject),)

    @property
    def outcome(self) -> str:
        return self.estimate.outcome

    @property
    def iterations(self) -> int:
        return self.estimate.iterations

    @property
    def notes(self) -> tuple[str, ...]:
        fragile = [FRAGILE] * self.estimate.basis.is_fragile
        return (*self.family.notes(), *fragile, *super().notes) if self.converged else ()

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
    def has_profile(self) -> bool:
        """The linear model's t intervals are exact, and Firth's method has a likelihood only under a canonical link."""
        penalised_or_plain = self.spec.method is None or self.likelihood.canonical
        return super().has_profile and not self.is_linear and penalised_or_plain and self.dispersion > 0

    def profile_limits(self, level: float) -> Floats:
        rise = special.ndtri((1 + level) / 2) ** 2 * self.dispersion
        return profile_limits(self.estimate.point, self.estimate.basis.to_model[self.finite], rise)

    @property
    def information_root(self) -> Floats:
        return self.estimate.covariance_root

    @property
    def own_inference(self) -> Inference:
        """The negative binomial keeps `glm.nb`'s limits for its coefficients and predictions."""
        return self.classical_inference

    @cached_property
    def contrast_inference(self) -> Inference:
        return self.small_sample_inference() if self.has_small_sample_errors else self.inference

    @np.errstate(all="ignore")
    def small_sample_inference(self) -> Inference:
        point, theta, root = self.estimate.point, self.shape["theta"], self.information_root
        likelihood = point.likelihood
        elasticity = -np.asarray(self.family.auxiliaries[0].share(point.mu, min(theta, 1e12), None))
        rows = RowSpread(Matrix.of(np.ones((1, len(point.mu)))), elasticity, np.isinf([theta]))
        weights, counts = likelihood.working_weights(point.eta, point.mu), likelihood.response.weights
        penalty = likelihood.penalty.matrix if isinstance(likelihood, PenalisedLikelihood) else 0
        is_restricted = bool(self.smooths) and self.spec.smoothing != "gcv"
        found = restricted(WorkingModel(likelihood.matrix, weights, counts, rows, None, penalty, is_restricted))
        return MatchedTails(root, np.nan, wider=small_sample(root, found, self.estimate.basis.to_model))

    @property
    def scores(self) -> Gradients:
        return _gradients(
            self.likelihood.matrix, self.by_row(self.estimate.point.row_scores, 0), self.likelihood.offset
        )

    @np.errstate(all="ignore")
    def as_regression(self) -> Regression:
        point = self.estimate.point
        weights = self.by_row(point.likelihood.working_weights(point.eta, point.mu), 0)
        design = self.likelihood.matrix.times(self.information_root.T).T * np.sqrt(weights)[:, None]
        residuals = np.where(weights > 0, self.scores.slopes[0] / np.sqrt(weights), 0)
        variances = self.by_row(self.family.variance(point.mu) / point.likelihood.response.single.weights, 1e-300)
        return Regression(self.information_root, design, residuals, variances)

    @property
    def df_null(self) -> float:
        return self.cases - self.design.formula.intercept

    @cached_property
    def log_likelihood(self) -> float:
        if not (self.has_likelihood and self.converged and self.dispersion > 0):
            return np.nan
        return self.family.log_likelihood(self.response, self.fitted, self.deviance)

    @cached_property
    def deviance(self) -> float:
        return self.estimate.deviance if self.converged else np.nan

    @cached_property
    def null(self) -> Likelihood:
        """The likelihood of the model that has only the intercept and the offset."""
        ones = np.ones((int(self.design.formula.intercept), self.n))
        return replace(self.likelihood, matrix=Matrix.of(ones), family=self.family)

    @cached_property
    def null_deviance(self) -> float:
        return null.deviance(self.null, firth=self.spec.method == "firth")

    @cached_property
    def is_exact(self) -> bool:
        """Whether the residuals are only rounding error."""
        y = self.response.y
        return self.converged and bool(np.abs(y - self.fitted).max() <= 1e-13 * max(y.max(), -y.min()))

    @cached_property
    def dispersion(self) -> float:
        """NaN where it is to be estimated and an exact fit leaves nothing to estimate it from."""
        return 1.0 if self.family.fixed_dispersion else np.nan if self.is_exact else self.dispersion_ratio

    @property
    def shape(self) -> dict[str, float]:
        return self.family.shape if self.converged else {}

    def against_null(self) -> tuple[str, float]:
        if self.spec.method == "firth":
            return null.firth_statistic(self.null, self.estimate.point, self.estimate.basis.to_model[self.finite])
        if "theta" in self.shape:
            return "likelihood ratio", 2 * (self.log_likelihood - null.log_likelihood_with_own_theta(self.null))
        return "likelihood ratio", self.null_deviance - self.deviance

    def without_terms(self, terms: list[Term]) -> tuple[float, int]:
        if not terms:
            return 0.0, 0
        matrix = self.likelihood.matrix.keep(~self.design.columns_of(terms))
        if (smaller := null.refit(replace(self.likelihood, matrix=matrix, family=self.family))) is None:
            return np.nan, int(np.sum(self.design.columns_of(terms) & ~self.aliased))
        return smaller.deviance - self.deviance, self.rank - int(np.sum(~smaller.aliased))

    def by_row(self, values: Floats, separated: Floats | float) -> Floats:
        """Values for the rows of the limiting fit, spread over all rows. NaN if the fit failed."""
        if not self.converged:
            return np.full(self.n, np.nan)
        if self.estimate.separation is None:
            return values
        spread = np.full(self.n, separated, dtype=float)
        spread[~self.estimate.separation.rows] = values
        return spread

    @cached_property
    def fitted(self) -> Floats:
        return self.by_row(self.estimate.point.mu, self.response.y)

    @cached_property
    def pearson_residuals(self) -> Floats:
        point = self.estimate.point
        response = point.likelihood.response.single
        with np.errstate(all="ignore"):
            return self.by_row((response.y - point.mu) * np.sqrt(response.weights / self.family.variance(point.mu)), 0)

    @cached_property
    @np.errstate(all="ignore")
    def deviance_residuals(self) -> Floats:
        point = self.estimate.point
        y, weights = point.likelihood.response.y, point.likelihood.response.single.weights
        squares = np.maximum(self.family.unit_deviance(y, point.mu) * weights, 0)
        return self.by_row(np.copysign(np.sqrt(squares), y - point.mu), 0)

    @cached_property
    @np.errstate(all="ignore")
    def leverage(self) -> Floats:
        values = self.by_row(self.estimate.point.leverage, np.nan) / (
            1 if self.frequencies is None else self.frequencies
        )
        return np.where(values > 1 - 1e-10, 1.0, values)

    @cached_property
    @np.errstate(all="ignore")
    def cooks_distance(self) -> Floats:
        room = np.where(self.leverage < 1, 1 - self.leverage, np.nan)
        weights = self.response.counts if self.frequencies is None else 1
        return (self.pearson_residuals / room) ** 2 * weights * self.leverage / (self.dispersion * self.df_model)

    @np.errstate(all="ignore")
    def distribution(self, rows: pd.DataFrame | None = None, response: Response | None = None) -> Any:
        if not (self.family.has_likelihood and self.converged and self.dispersion > 0):
            return None
        if rows is None:
            return self.family.distribution(self.response.single, self.fitted, self._spread)
        (mean,), complete = self.means(rows)
        mu = np.full(len(rows), np.nan)
        mu[complete] = mean.values
        return self.family.distribution(response or self.response.typical(len(rows)), mu, self._spread)

    @cached_property
    def _spread(self) -> float:
        return self.family.dispersion_of_distribution(self.response, self.deviance, self.dispersion)

    @np.errstate(all="ignore")
    def means(self, rows: pd.DataFrame, scale: str = "response") -> tuple[list[Mean], Mask]:
        matrix, offset, complete = self.design.for_rows(rows)
        eta = self.linear_band(matrix, offset, None)[0]
        if scale == "link":
            return [Mean(eta, _gradients(matrix, np.ones(len(eta))))], complete
        mu = self.to_response(np.array([eta] * 3))[0]
        slopes = np.where(np.isinf(eta), 0, self.link.slope(eta, mu))
        return [Mean(mu, _gradients(matrix, slopes))], complete

    @property
    def averaging_scale(self) -> str:
        return "link"

    def band_around(self, values: Floats, uncertainty: Uncertainty, level: float) -> Floats:
        return self.to_response(np.vstack([values, uncertainty.limits(values, level)]))

    @np.errstate(all="ignore")
    def plausible_distributions(self, rows: pd.DataFrame) -> list[tuple[float, Any]]:
        (mean,), complete = self.means(rows, "link")
        eta, errors, response = np.full(len(rows), np.nan), np.zeros(len(rows)), self.response.typical(len(rows))
        eta[complete], errors[complete] = mean.values, np.nan_to_num(self.inference.of_rows(mean.gradients).errors)
        errors[np.isinf(eta)] = 0
        low, high = np.array(self.likelihood.eta_range) + np.array([1e-12, -1e-12])
        nodes, weights = special.roots_hermitenorm(11)
        means = (self.link.mean(np.clip(eta + node * errors, low, high)) for node in nodes)
        return [
            (w, self.family.distribution(response, mu, self._spread))
            for w, mu in zip(weights / weights.sum(), means, strict=True)
        ]

    def prediction_df(self, rows: pd.DataFrame) -> float:
        return self.classical_inference.df

    def band(self, rows: pd.DataFrame, level: float, scale: str) -> Floats:
        matrix, offset, complete = self.design.for_rows(rows)
        band = np.full((3, len(rows)), np.nan)
        band[:, complete] = self.linear_band(matrix, offset, level)
        return band if scale == "link" else self.to_response(band)

    def linear_band(self, matrix: Matrix, offset: Floats, level: float | None) -> Floats:
        """The linear predictor, its lower limit and its upper limit. No level spares the work of the limits."""
        estimate = self.estimate
        if not self.converged:
            return np.full((3, matrix.height), np.nan)
        eta = matrix.times(estimate.coefficients) + offset
        half: Floats | float = 0
        if level is not None:
            half = self.inference.of_rows(_gradients(matrix, np.ones(len(eta)))).half_widths(level)
        if len(null_space := estimate.basis.null_space):
            loose = movements(matrix, null_space).any(axis=0)
            limit = np.full(len(eta), np.nan)
            if estimate.separation:
                pull = movements(matrix, estimate.separation.direction)
                observed = ~movements(matrix, estimate.design_null_space).any(axis=0)
                limit = np.where(observed & (pull != 0), np.copysign(np.inf, pull), np.nan)
            eta, half = np.where(loose, limit, eta), np.where(loose, np.nan, half)
        return np.array([eta, eta - half, eta + half])

    def to_response(self, band: Floats) -> Floats:
        return self.link.band_of_means(band, self.family.mean_range)


def _gradients(matrix: Matrix, slopes: Floats, offset: Floats | None = None) -> Gradients:
    return Gradients([Predictor(matrix, slice(0, matrix.width), offset)], [slopes], matrix.width)
