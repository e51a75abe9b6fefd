"""Degrees of freedom for each contrast, from the error in the estimated variances (Satterthwaite, 1946)."""

from dataclasses import dataclass

import numpy as np

from glmcore.inference.base import Inference, JointTest, Uncertainty, wald_quantile
from glmcore.support.arrays import Floats

FEWEST_DF = 0.5  # with fewer, the data says nothing of an error
MOST_DF = 1e9  # with more, t is the normal to every digit shown


@dataclass(frozen=True, eq=False, kw_only=True)
class Satterthwaite(Inference):
    """Inference with Satterthwaite's degrees of freedom. In a linear mixed model they are lmerTest's."""

    fitted_root: Floats  # of the covariance at the fit's own variances
    error_axes: Floats  # a root of the part of it that those variances move, with zeros for any other parameter
    covariance_errors: Floats  # independent errors in that covariance, in the columns of `error_axes`

    def of(self, contrasts: Floats) -> Uncertainty:
        df = self._df(contrasts)
        known = df >= FEWEST_DF
        return Uncertainty(np.linalg.norm(contrasts @ self.root, axis=1), np.where(known, df, np.nan)).only(known)

    @np.errstate(all="ignore")
    def _df(self, contrasts: Floats) -> Floats:
        along = contrasts @ self.error_axes
        others = (contrasts * ~self.error_axes.any(axis=1)) @ self.fitted_root
        errors = np.linalg.norm(np.hstack([along, others]), axis=1, keepdims=True)
        unit = along / errors
        df = 2 / sum((np.sum(unit @ each * unit, axis=1) ** 2 for each in self.covariance_errors), np.zeros(len(unit)))
        return np.where(errors[:, 0] == 0, np.inf, df)

    def _independent_contrasts(self, contrasts: Floats) -> Floats:
        """Combinations of the contrasts that are uncorrelated, and of unit variance at the fit's own variances."""
        axes, sizes, _ = np.linalg.svd(contrasts @ self.fitted_root, full_matrices=False)
        kept = sizes > 1e-14 * sizes.max(initial=0)
        return (axes[:, kept] / sizes[kept]).T @ contrasts

    @np.errstate(all="ignore")
    def joint_df(self, contrasts: Floats) -> tuple[float, float]:
        """A multiplier of 1, and F's denominator degrees of freedom by matching its mean (Fai and Cornelius, 1996)."""
        df = self._df(self._independent_contrasts(contrasts))
        if df.min() <= 2:
            return 1.0, float(df.min()) if np.ptp(df) < 1e-6 or df.min() < 1 else 2.0
        return 1.0, float(2 + 1 / np.mean(1 / (df - 2)))

    def widening(self, contrasts: Floats) -> float:
        """How many times the contrasts' variances exceed, on average, those at the fit's own variances."""
        return float(np.mean(np.sum((self._independent_contrasts(contrasts) @ self.root) ** 2, axis=1)))

    # In a normal linear model, a rise in deviance is n log(1 + q F / df), and n is df times the widening.

    @np.errstate(all="ignore")
    def deviance_rises(self, contrasts: Floats, level: float) -> Floats:
        found = self.of(contrasts)
        df, fitted = np.minimum(found.df, MOST_DF), np.linalg.norm(contrasts @ self.fitted_root, axis=1)
        return (found.errors / fitted) ** 2 * df * np.log1p(wald_quantile(level, df) ** 2 / df)

    @np.errstate(all="ignore")
    def likelihood_ratio_test(self, kind: str, rise: float, df: float, contrasts: Floats) -> JointTest:
        if not len(contrasts) or (denominator := self.joint_df(contrasts)[1]) > MOST_DF:
            return super().likelihood_ratio_test(kind, rise, df, contrasts)
        chi_squared = denominator * np.expm1(rise / (denominator * self.widening(contrasts)))
        return JointTest.of(kind, chi_squared, df, denominator if denominator >= FEWEST_DF else np.nan)
