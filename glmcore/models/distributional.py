"""A model of one mean, fitted together with the parameters of its spread: beta, Student's t, a dispersion formula."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from glmcore.design.predictors import Gradients, Mean
from glmcore.families.distributional import DistributionalFamily
from glmcore.inference.base import Uncertainty
from glmcore.models.joint import JointModel
from glmcore.support.arrays import Floats, Mask
from glmcore.support.lazy import cached_property
from glmcore.support.roots import increasing_root


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class DistributionalModel(JointModel):
    """It answers as a GLM does wherever its link gives the response's own mean."""

    @property
    def family(self) -> DistributionalFamily:
        assert isinstance(self.likelihood.family, DistributionalFamily)
        return self.likelihood.family

    @cached_property
    @np.errstate(all="ignore")
    def null_deviance(self) -> float:
        """With the spread held as it was fitted, as in `glm.nb`."""
        likelihood, (eta, *logs) = self.likelihood, self.point.etas
        offset = 0 * eta if likelihood.offsets[0] is None else likelihood.offsets[0]
        height, unit = np.nan, self.family.unit(self.response, self.link)

        def falling_score(intercept: float) -> tuple[float, float]:
            nonlocal height
            rows = self.family.row_likelihood(self.response, [offset + intercept, *logs], self.link)
            height = float(rows.values @ likelihood.copies)
            _, _, curvature = next(iter(rows.curvature()))
            return -float(rows.scores[0] @ likelihood.copies), float(curvature @ likelihood.copies)

        if self.design.formula.intercept:
            shifts = eta - offset
            low, high = shifts.min() - 5 * unit, shifts.max() + 5 * unit
            increasing_root(falling_score, float(np.median(shifts)), low, high, 1e-6 * unit, stride=unit / 4)
        else:
            falling_score(0)
        return self.deviance + 2 * float(self.point.rows.values @ likelihood.copies - height)

    def against_null(self) -> tuple[str, float]:
        return "likelihood ratio", self.without_terms(self.design.formula.all_terms)[0]

    @cached_property
    @np.errstate(all="ignore")
    def leverage(self) -> Floats:
        """In the mean's design. The observed information would hide a row that the fit has all but set aside."""
        working = self.estimate.point.likelihood
        gram = np.nan_to_num(working.matrices[0].gram(self.mean_weights) + working.penalty_of(0))
        lengths = np.sqrt(gram.diagonal()) + 1e-150
        sizes, axes = np.linalg.eigh(gram / np.outer(lengths, lengths))
        root = axes[:, sizes > 1e-12] / np.sqrt(sizes[sizes > 1e-12]) / lengths[:, None]
        shares = self._if_converged(working.matrices[0].squared_norms(root) * self.mean_weights)
        shares /= 1 if self.frequencies is None else self.frequencies
        return np.where(shares > 1 - 1e-10, 1.0, shares)

    @property
    def effective_rank(self) -> float:
        return max(float(self.coefficient_df[self.parts[0].columns].sum()), 1)

    @cached_property
    @np.errstate(all="ignore")
    def cooks_distance(self) -> Floats:
        """Of the mean's coefficients alone."""
        rows, copies = self.point.rows, self.likelihood.copies
        _, _, observed = next(iter(rows.curvature()))
        information = self.mean_weights * abs(observed @ copies / self.mean_weights.sum())
        squares = np.nan_to_num(rows.scores[0] ** 2 * self._emphasis * copies / information, posinf=0)
        room = np.where(self.leverage < 1, 1 - self.leverage, np.nan)
        return squares * self.leverage / (room**2 * self.effective_rank)

    @np.errstate(all="ignore")
    def means(self, rows: pd.DataFrame, scale: str = "response") -> tuple[list[Mean], Mask]:
        if scale != "link":
            return super().means(rows, scale)
        point, complete = self._at(rows)
        eta = point.etas[0]
        gradients = Gradients(point.likelihood.predictors[:1], [np.ones(len(eta))], self.likelihood.width)
        undetermined = self._drift(gradients) > 1e-4 * self.family.unit(self.response, self.link)
        return [Mean(np.where(undetermined | (not self.converged), np.nan, eta), gradients)], complete

    @property
    def averaging_scale(self) -> str:
        return "link" if self.family.mean_follows_link else "response"

    @np.errstate(all="ignore")
    def band(self, rows: pd.DataFrame, level: float, scale: str) -> Floats:
        if scale != "link" and not self.family.mean_follows_link:
            return super().band(rows, level, scale)
        (mean,), complete = self.means(rows, "link")
        band = np.full((3, len(rows)), np.nan)
        band[:, complete] = mean.values, *self.inference.of_rows(mean.gradients).limits(mean.values, level)
        return band if scale == "link" else self.link.band_of_means(band, self.family.mean_range)

    def band_around(self, values: Floats, uncertainty: Uncertainty, level: float) -> Floats:
        if not self.family.mean_follows_link:
            return super().band_around(values, uncertainty, level)
        return self.link.band_of_means(np.vstack([values, uncertainty.limits(values, level)]), self.family.mean_range)
