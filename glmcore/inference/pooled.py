"""Errors pooled over imputed sets by Rubin's (1987) rules, with the degrees of freedom that R's mice gives."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from glmcore.inference.base import Inference, JointTest, Uncertainty, compact_root
from glmcore.support.arrays import Floats

LEAST_SHARE = 1e-4  # of the variance that is taken to lie between the sets, as in mice


@dataclass(frozen=True, eq=False, kw_only=True)
class PooledInference(Inference):
    """`root` is that of the total covariance: the mean within the sets, and (1 + 1 / m) times that between them."""

    within: Floats  # a root of the first part
    between: Floats  # a root of the second, with a column for each set
    complete: Inference  # of one set, which gives the degrees of freedom that there would be with no gaps
    residual_df: float  # which stands in for them where that set's are infinite

    @classmethod
    def of_sets(
        cls, parameters: Floats, roots: Sequence[Floats], complete: Inference, residual_df: float
    ) -> "PooledInference":
        """From each set's parameters, as sets by parameters, and the root of each one's covariance."""
        count = len(parameters)
        within = compact_root(np.hstack(roots) / np.sqrt(count))
        between = (parameters - parameters.mean(axis=0)).T * np.sqrt((1 + 1 / count) / (count - 1))
        total = compact_root(within, between)
        parts: dict[str, Any] = {"within": within, "between": between, "complete": complete, "residual_df": residual_df}
        return cls(total, np.nan, complete.title, complete.about, **parts)

    @property
    def sets(self) -> int:
        return self.between.shape[1]

    @np.errstate(all="ignore")
    def _shares(self, contrasts: Floats) -> Floats:
        """The share of each contrast's variance that is due to the gaps."""
        within, between = (np.sum((contrasts @ root) ** 2, axis=1) for root in (self.within, self.between))
        return np.nan_to_num(between / (within + between))

    def _finite(self, df: Floats | float) -> Floats:
        return np.where(df == np.inf, self.residual_df, df)

    @np.errstate(all="ignore")
    def of(self, contrasts: Floats) -> Uncertainty:
        own = self.complete.of(contrasts)
        df = pooled_df(self._shares(contrasts), self.sets, self._finite(own.df))
        return Uncertainty(np.linalg.norm(contrasts @ self.root, axis=1), df).only(~np.isnan(own.errors))

    def missing_information(self, contrasts: Floats) -> Floats:
        """The fraction of the information on each contrast that the gaps have cost."""
        shares, found = self._shares(contrasts), self.of(contrasts)
        return np.where(np.isnan(found.errors), np.nan, shares + (1 - shares) * 2 / (found.df + 3))

    def _rise(self, contrasts: Floats) -> float:
        """By what share the gaps raise the contrasts' variances, on average."""
        scales = np.linalg.norm(contrasts @ self.within, axis=1, keepdims=True)
        ratios = np.linalg.lstsq(contrasts @ self.within / scales, contrasts @ self.between / scales, 1e-7)[0]
        return max(float(np.sum(ratios**2)) / len(contrasts), LEAST_SHARE)

    @np.errstate(all="ignore")
    def joint_df(self, contrasts: Floats) -> tuple[float, float]:
        scale, complete = self.complete.joint_df(contrasts)
        if len(contrasts) == 1:
            return scale, float(np.ravel(self.of(contrasts).df)[0])
        return scale, _joint_df(self._rise(contrasts), len(contrasts), self.sets, float(self._finite(complete)))

    def test(self, contrasts: Floats, estimates: Floats) -> JointTest:
        """The test D1 of Li, Raghunathan and Rubin (1991), in which the gaps raise every variance by one factor."""
        own = Inference(self.within, np.inf).test(contrasts, estimates)
        if np.isnan(own.statistic) or np.isnan(self.complete.of(contrasts).errors).any():
            return JointTest.of("F", np.nan, own.df, np.nan)
        scale, df = self.joint_df(contrasts)
        return JointTest.of("F", scale * own.statistic / (1 + self._rise(contrasts)), own.df, df)


def pooled_df(shares: Floats, sets: int, complete: Floats | float) -> Floats:
    """Barnard and Rubin's (1999) degrees of freedom, from the share of each variance that is due to the gaps."""
    shares = np.maximum(shares, LEAST_SHARE)
    return 1 / (shares**2 / (sets - 1) + 1 / _observed_df(complete, shares))


def _observed_df(complete: Floats | float, shares: Floats | float) -> Any:
    return (complete + 1) / (complete + 3) * complete * (1 - shares)


def _joint_df(rise: float, count: int, sets: int, complete: float) -> float:
    """D1's denominator degrees of freedom, by Reiter (2007). Where that needs more, by Barnard and Rubin's rule."""
    t, v = count * (sets - 1), _observed_df(complete, 0)
    if t <= 4 or v <= 4 * (1 + (a := rise * t / (t - 2))) + 1:
        share = rise / (1 + rise)
        return float(1 / (share**2 / t + 1 / _observed_df(complete, share)))
    c1, c2 = v - 2 * (1 + a), v - 4 * (1 + a)
    extra = c1 / ((1 + a) ** 2 * c2) + 8 * c1 / ((1 + a) * c2**2) + 4 / ((1 + a) * c2) + 4 / (c2 * c1)
    extra += 16 * c1 / c2**3 + 8 / c2**2
    return float(4 + 1 / (1 / c2 + a**2 * extra / (t - 4)))
