"""Predictions from a row likelihood with several linear predictors."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from glmcore.design.predictors import Gradients, Mean
from glmcore.errors import InputError
from glmcore.families import Response
from glmcore.fitting.joint.likelihood import JointLikelihood, JointPoint
from glmcore.inference.base import Uncertainty
from glmcore.models.joint import JointFit
from glmcore.models.prediction import Predictions
from glmcore.models.standard_errors import JointErrors
from glmcore.support.arrays import Floats, Mask


@dataclass(frozen=True, eq=False, repr=False)
class JointPredictions(Predictions):
    fit: JointFit
    errors: JointErrors

    def evaluate_at(self, rows: pd.DataFrame) -> tuple[JointPoint, Mask]:
        """The fit evaluated at those new rows that are complete, and which rows they are."""
        built = [design.for_rows(rows) for design in self.fit.designs]
        complete = np.all([known for _, _, known in built], axis=0)
        kept = [slice(None) if complete.all() else complete[known] for _, _, known in built]
        likelihood = replace(
            self.fit.likelihood,
            matrices=[matrix.rows(some) for (matrix, _, _), some in zip(built, kept, strict=True)],
            offsets=[offset[some] for (_, offset, _), some in zip(built, kept, strict=True)],
            response=replace(self.fit.response.typical(complete.sum()), y=np.zeros(complete.sum())),
        )
        return likelihood.at(self.fit.estimate.parameters), complete

    @np.errstate(all="ignore")
    def distribution(self, rows: pd.DataFrame | None = None, response: Response | None = None) -> Any:
        if not self.fit.converged:
            return None
        if rows is None:
            return self.fit.family.distribution(self.fit.point)
        return self.fit.family.distribution(self._padded_likelihood(rows, response).at(self.fit.estimate.parameters))

    def _padded_likelihood(self, rows: pd.DataFrame, response: Response | None = None) -> JointLikelihood:
        """The likelihood at all the new rows, with NaN in any row that is incomplete or undetermined."""
        point, complete = self.evaluate_at(rows)
        known = np.all([~np.isnan(mean.values) for mean in self._means_at(point)], axis=0)
        source = point.likelihood if complete.any() else self.fit.likelihood
        padded = source.padded(np.flatnonzero(complete), known, len(rows))
        return padded if response is None else replace(padded, response=replace(response, y=padded.response.y))

    @np.errstate(all="ignore")
    def predictive_mixture(self, rows: pd.DataFrame) -> list[tuple[float, Any]]:
        likelihood, root = self._padded_likelihood(rows), self.errors.inference.root
        # Orthogonal draws and their mirror images have exactly the right mean, and with few parameters the covariance.
        count, random = 24, np.random.default_rng(0)
        left, _, right = np.linalg.svd(random.normal(size=(count, root.shape[1])), full_matrices=False)
        draws = left @ right * np.sqrt(max(count, root.shape[1])) @ root.T
        centre = self.errors.at_restricted_spread(likelihood.at(self.fit.estimate.parameters)).parameters
        return [(0.5 / count, self.fit.family.distribution(likelihood.at(centre + draw))) for draw in (*draws, *-draws)]

    @np.errstate(all="ignore")
    def means(self, rows: pd.DataFrame, scale: str = "response") -> tuple[list[Mean], Mask]:
        if scale == "link":
            raise InputError(f"The {self.fit.family.title} family has no single link scale. Use the response scale.")
        point, complete = self.evaluate_at(rows)
        return self._means_at(point), complete

    def _means_at(self, point: JointPoint) -> list[Mean]:
        found, width = self.fit.family.means(point), len(point.parameters)
        return [self._mask_undetermined(Mean(values, Gradients(each, slopes, width))) for values, each, slopes in found]

    def _mask_undetermined(self, mean: Mean) -> Mean:
        typical = 1 if self.fit.categories else np.abs(self.fit.response.y).mean()
        undetermined = self._undetermined_slope(mean.gradients) > 1e-4 * (np.abs(mean.values) + typical)
        return replace(mean, values=np.where(undetermined | (not self.fit.converged), np.nan, mean.values))

    def _undetermined_slope(self, gradients: Gradients) -> Floats | float:
        """How fast each row's value moves in the directions that the data leaves open."""
        loose = np.hstack([self.fit.estimate.null_space, self.fit.estimate.flat])
        return np.sqrt(gradients.squared_norms(loose)) if loose.size else 0.0

    @np.errstate(all="ignore")
    def band(self, rows: pd.DataFrame, level: float, scale: str) -> Floats:
        means, complete = self.means(rows, scale)
        band, link = np.full((3, len(rows), len(means)), np.nan), self.fit.family.interval_link(self.fit.link)
        for i, mean in enumerate(means):
            uncertainty = self.errors.inference.of_rows(mean.gradients)
            slopes = link.derivative(link.to_eta(mean.values), mean.values)
            at_limit = self._undetermined_slope(mean.gradients) > 1e-3 * slopes
            band[:, complete, i] = self.band_around(mean.values, uncertainty.only(~at_limit), level)
        return band.reshape(3, -1)

    @property
    def averaging_scale(self) -> str:
        return "response"

    @np.errstate(all="ignore")
    def band_around(self, values: Floats, uncertainty: Uncertainty, level: float) -> Floats:
        """Means with their limits, which are made on the log or logit scale so that they stay in range."""
        link = self.fit.family.interval_link(self.fit.link)
        eta = link.to_eta(values)
        half_widths = uncertainty.half_widths(level) / link.derivative(eta, values)
        return np.vstack([values, link.mean(eta + half_widths * [[-1], [1]])])


class DistributionalPredictions(JointPredictions):
    """Predictions that are made as a GLM's are, wherever the link gives the response's own mean."""

    @np.errstate(all="ignore")
    def means(self, rows: pd.DataFrame, scale: str = "response") -> tuple[list[Mean], Mask]:
        if scale != "link":
            return super().means(rows, scale)
        point, complete = self.evaluate_at(rows)
        eta = point.etas[0]
        gradients = Gradients(point.likelihood.predictors[:1], [np.ones(len(eta))], self.fit.likelihood.width)
        unit = self.fit.family.unit(self.fit.response, self.fit.link)
        undetermined = self._undetermined_slope(gradients) > 1e-4 * unit
        return [Mean(np.where(undetermined | (not self.fit.converged), np.nan, eta), gradients)], complete

    @property
    def averaging_scale(self) -> str:
        return "link" if self.fit.family.mean_follows_link else "response"

    @np.errstate(all="ignore")
    def band(self, rows: pd.DataFrame, level: float, scale: str) -> Floats:
        if scale != "link" and not self.fit.family.mean_follows_link:
            return super().band(rows, level, scale)
        (mean,), complete = self.means(rows, "link")
        band = np.full((3, len(rows)), np.nan)
        band[:, complete] = mean.values, *self.errors.inference.of_rows(mean.gradients).limits(mean.values, level)
        return band if scale == "link" else self._band_to_response(band)

    def band_around(self, values: Floats, uncertainty: Uncertainty, level: float) -> Floats:
        if not self.fit.family.mean_follows_link:
            return super().band_around(values, uncertainty, level)
        return self._band_to_response(np.vstack([values, uncertainty.limits(values, level)]))
