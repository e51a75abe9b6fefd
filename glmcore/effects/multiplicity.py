"""Adjustments for testing every pair of levels."""

import numpy as np
import scipy
from scipy import special

from glmcore.support.arrays import Floats


def holm_adjust(p_values: Floats) -> Floats:
    """Step-down adjusted p-values (Holm, 1979). statsmodels' version runs a full garbage collection."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * (np.isfinite(p_values).sum() - np.arange(len(order))))
    return np.minimum(adjusted, 1)


def tukey_p_value(statistic: float, means: int, df: float) -> float:
    """Tukey's p-value for a pairwise t among so many means, as from R's `ptukey`. SciPy's takes 100 times as long."""
    scales, weights = np.ones(1), np.ones(1)
    if df < 1e7:
        low, high = 2 * special.gammaincinv(df / 2, 1e-18), special.chdtri(df, 1e-14)
        squares = np.geomspace(low, high, 100 if df > 3 else 400)
        log_densities = df / 2 * np.log(squares) - squares / 2
        scales, weights = np.sqrt(squares / df), np.exp(log_densities - log_densities.max())
    z = np.linspace(-7, 11, 91)  # the largest of the means
    below = special.ndtr(z)
    outside = special.ndtr(z - np.sqrt(2) * abs(statistic) * scales[:, None]) / below
    density = np.exp(-z * z / 2) * below ** (means - 1)
    with np.errstate(divide="ignore"):
        return float(weights @ -np.expm1((means - 1) * np.log1p(-outside)) @ density / (weights.sum() * density.sum()))


def tukey_quantile(level: float, means: int, df: float) -> float:
    bonferroni = -special.stdtrit(min(df, 1e9), (1 - level) / (means * (means - 1)))
    return float(scipy.optimize.brentq(lambda t: tukey_p_value(t, means, df) - (1 - level), 0, 1.1 * bonferroni))
