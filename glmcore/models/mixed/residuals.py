"""A mixed model's residuals and influence, given its group effects."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from glmcore.design.predictors import Gradients
from glmcore.fitting.joint.likelihood import JointPoint
from glmcore.models.mixed.fit import MixedFit
from glmcore.models.mixed.grouped_rows import GroupedRows, mix_over_normal_eta, with_added_offset
from glmcore.models.residuals import JointResiduals
from glmcore.support.arrays import Floats, Integers
from glmcore.support.lazy import cached_property


@dataclass(frozen=True, eq=False, repr=False)
class MixedResiduals(JointResiduals):
    fit: MixedFit

    @property
    def _df_residual(self) -> float:
        """The residual degrees of freedom, of which the groups take as many as their leverage comes to."""
        return (1 - self.leverage) @ self.fit.response.counts

    @cached_property
    def pearson(self) -> Floats:
        return super().pearson * np.sqrt(self.fit.dispersion)

    @cached_property
    def deviance(self) -> Floats:
        return super().deviance * np.sqrt(self.fit.dispersion)

    @property
    def _link_gradients(self) -> Gradients:
        return GroupedRows(self.fit.estimate, self.fit.likelihood, self.fit.random_effects.placements).link_gradients()

    @cached_property
    def _eta_variances(self) -> Floats:
        """The variance of each row's linear predictor, from the errors in its groups' effects and in the parameters."""
        of_parameters = self._link_gradients.squared_norms(self.fit.estimate.covariance_root)
        return self.fit.random_effects.effects.fitted_variances + of_parameters

    @cached_property
    @np.errstate(all="ignore")
    def leverage(self) -> Floats:
        shares = self.fit.case_derivatives[1] * self._eta_variances
        return self.fit.nan_unless_converged(np.where(shares > 1 - 1e-8, 1, np.maximum(shares, 0)))

    @cached_property
    @np.errstate(all="ignore")
    def cooks_distance(self) -> Floats:
        """How far the coefficients and group effects move without the row, for each of their degrees of freedom."""
        scores = self.fit.case_derivatives[0]
        return (scores / self._one_minus_leverage) ** 2 * self._eta_variances / self.effective_rank

    @property
    def effective_rank(self) -> float:
        return max(float(self.leverage @ self.fit.response.counts), 1)

    @np.errstate(all="ignore")
    def coefficient_shifts(self, rows: Integers | slice) -> Floats:
        """How many standard errors each estimate falls without each row (DFBETAS), with the variances held fixed."""
        fit, root = self.fit, self.fit.coefficient_root
        moves = self._link_gradients.rows(rows).along(
            fit.estimate.covariance_root @ (root.T / np.linalg.norm(root, axis=1))
        )
        return np.where(fit.finite, (moves * fit.case_derivatives[0][rows] / self._one_minus_leverage[rows]).T, np.nan)

    @cached_property
    @np.errstate(all="ignore")
    def _leave_one_out(self) -> tuple[JointPoint, Floats]:
        """Each row's linear predictors as its groups' other rows give them, and the variance that is left."""
        (scores, curvature), variances = self.fit.case_derivatives, self.fit.random_effects.effects.fitted_variances
        left = variances / np.maximum(1 - variances * curvature, 1e-9)
        shift = -left * scores
        if not self.fit.is_linear:
            # The other rows' likelihood is skewed, which moves both its mode and its mean.
            point = self.fit.estimate.point
            own = variances**2 * point.terms.higher_derivatives[0][0, 0] / (2 * self.fit.cases_per_row)
            skew = np.nan_to_num((point.adjoint.adjoint_rows - own) / variances**2) * left * (left + shift**2)
            shift = shift - np.clip(skew, -np.sqrt(left) / 2, np.sqrt(left) / 2)
        return with_added_offset(self.fit.point.likelihood, shift).at(self.fit.estimate.parameters), left

    @cached_property
    @np.errstate(all="ignore")
    def position(self) -> tuple[str, Floats]:
        title, values = self.fit.family.position(self._leave_one_out[0])
        return f"{title} without the row", self.fit.nan_unless_converged(values)

    @cached_property
    @np.errstate(all="ignore")
    def leave_one_out_distribution(self) -> Any:
        """Each row's distribution as its groups' other rows predict it."""
        return mix_over_normal_eta(*self._leave_one_out)

    @cached_property
    def expected(self) -> Floats:
        if self.fit.categories or not self.fit.converged:
            return self.fit.fitted
        trials = self.fit.response.trials
        return self.leave_one_out_distribution.mean() / (1 if trials is None else trials)
