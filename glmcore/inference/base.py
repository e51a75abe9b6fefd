"""The interface of every kind of errors: the uncertainty of contrasts, and tests of several together."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from glmcore.design.predictors import Gradients
from glmcore.errors import InputError
from glmcore.support.arrays import Floats, Mask

NEGLIGIBLE = 1e-6


def refuse_unless_level(level: float) -> None:
    if not 0 < level < 1:
        raise InputError(f"The level is {level}, but it must lie between 0 and 1, as 0.95 does.")


def wald_quantile(level: float, df: Floats | float = np.inf) -> Any:
    refuse_unless_level(level)
    tail = (1 + level) / 2
    return special.ndtri(tail) if np.all(df == np.inf) else special.stdtrit(df, tail)


def compact_root(*roots: Floats) -> Floats:
    """A root of the sum of the covariances that have these roots, with no more columns than rows."""
    upper: Any = np.linalg.qr(np.hstack(roots).T, mode="r")
    return upper.T


@dataclass(frozen=True)
class Uncertainty:
    """The standard errors and degrees of freedom of several estimates. Infinite `df` stands for the normal."""

    errors: Floats
    df: Floats | float

    def only(self, known: Mask) -> "Uncertainty":
        """A copy whose errors are NaN except where `known`."""
        return Uncertainty(np.where(known, self.errors, np.nan), self.df)

    def half_widths(self, level: float) -> Floats:
        return wald_quantile(level, self.df) * self.errors

    def limits(self, estimates: Floats, level: float) -> Floats:
        return estimates + self.half_widths(level) * [[-1], [1]]

    def p_values(self, statistics: Floats) -> Floats:
        far = -np.abs(statistics)
        return 2 * (special.ndtr(far) if np.all(self.df == np.inf) else special.stdtr(self.df, far))


@dataclass(frozen=True)
class JointTest:
    """The result of testing that several coefficients are all zero."""

    kind: str  # "likelihood ratio", "penalised likelihood ratio", "Wald" or "F"
    statistic: float
    df: float
    p_value: float
    df_denominator: float = np.nan

    @classmethod
    def of(cls, kind: str, chi_squared: float, df: float, df_denominator: float) -> "JointTest":
        """The test from a chi-squared statistic. With finite `df_denominator` it becomes an F test."""
        if not df > 0:
            return cls(kind, np.nan, df, np.nan)
        statistic = float(np.maximum(chi_squared, 0.0))
        if df_denominator == np.inf:
            return cls(kind, statistic, df, float(special.chdtrc(df, statistic)))
        ratio = statistic / df if df_denominator > 0 else np.nan
        return cls("F", ratio, df, float(special.fdtrc(df, df_denominator, ratio)), df_denominator)


@dataclass(frozen=True, eq=False)
class Inference:
    """A covariance with one number of degrees of freedom. A subclass gives each contrast its own.

    Contrasts have one row for each estimate, and one column for each parameter.
    """

    root: Floats  # R, where R R' is the parameters' covariance
    df: float  # NaN where each contrast has its own, or none are left
    title: str = ""  # "HC3 errors"; empty for the model's own
    about: str = ""  # the same as a sentence for a methods section
    usual_root: Floats | None = None  # the model's own, beside which an error may be mere rounding

    def of(self, contrasts: Floats) -> Uncertainty:
        """The standard error and degrees of freedom of each contrast."""
        found = Uncertainty(np.linalg.norm(contrasts @ self.root, axis=1), self.df)
        if self.usual_root is None:
            return found
        return found.only(found.errors >= NEGLIGIBLE * np.linalg.norm(contrasts @ self.usual_root, axis=1))

    def of_rows(self, gradients: Gradients) -> Uncertainty:
        """The standard error and degrees of freedom of each row's prediction, by the delta method."""
        if self.usual_root is None and not np.isnan(self.df):
            return Uncertainty(np.sqrt(gradients.squared_norms(self.root)), self.df)
        identity = np.eye(gradients.width)
        blocks = [self.of(gradients.along(identity, rows).T) for rows in gradients.blocks(identity)]
        errors = np.concatenate([np.empty(0), *(block.errors for block in blocks)])
        df = np.concatenate([np.empty(0), *(np.broadcast_to(block.df, len(block.errors)) for block in blocks)])
        return Uncertainty(errors, df)

    def joint_df(self, contrasts: Floats) -> tuple[float, float]:
        """What to multiply a Wald statistic by, and the denominator's degrees of freedom."""
        return 1.0, self.df

    def deviance_rises(self, contrasts: Floats, level: float) -> Floats:
        """For each contrast, the rise in deviance at its profile limits: where `likelihood_ratio_test` just rejects."""
        return np.full(len(contrasts), wald_quantile(level) ** 2)

    def likelihood_ratio_test(self, kind: str, rise: float, df: float, contrasts: Floats) -> JointTest:
        """Test that the contrasts are zero, from the rise in deviance without them, with the variances refitted."""
        return JointTest.of(kind, rise, df, np.inf)

    def test(self, contrasts: Floats, estimates: Floats) -> JointTest:
        """Wald's test that all the contrasts are zero."""
        count, errors = len(contrasts), self.of(contrasts).errors
        if count and np.all(errors > 0) and np.isfinite(estimates).all():
            whitened, _, rank, _ = np.linalg.lstsq(contrasts @ self.root / errors[:, None], estimates / errors, 1e-7)
            # Fewer clusters than contrasts leave some combinations without any error.
            if rank == count:
                scale, df = self.joint_df(contrasts)
                return JointTest.of("Wald", scale * float(whitened @ whitened), count, df)
        return JointTest.of("Wald", np.nan, count, self.df)
