"""Adjustments for testing many pairs of levels, and the letters that sum such tests up."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from string import ascii_letters

import numpy as np
import scipy
from scipy import special

from glmcore.errors import InputError
from glmcore.support.arrays import Floats, Integers


def holm_adjust(p_values: Floats) -> Floats:
    """Step-down adjusted p-values (Holm, 1979). statsmodels' version runs a full garbage collection."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * (np.isfinite(p_values).sum() - np.arange(len(order))))
    return np.minimum(adjusted, 1)


class LargestOfMany(ABC):
    """The distribution of the largest |t| among `count` contrasts."""

    count: int

    @abstractmethod
    def p_value(self, statistic: float, df: float) -> float: ...

    def quantile(self, level: float, df: float) -> float:
        bonferroni = -special.stdtrit(min(df, 1e9), (1 - level) / (2 * self.count))
        return float(scipy.optimize.brentq(lambda t: self.p_value(t, df) - (1 - level), 0, 1.1 * bonferroni))


class StudentisedRange(LargestOfMany):
    """Tukey's, for every pair of so many means, as from R's `ptukey`. SciPy's takes 100 times as long."""

    def __init__(self, means: int) -> None:
        self.means, self.count = means, means * (means - 1) // 2

    def p_value(self, statistic: float, df: float) -> float:
        scales, weights = np.ones(1), np.ones(1)
        if df < 1e7:
            low, high = 2 * special.gammaincinv(df / 2, 1e-18), special.chdtri(df, 1e-14)
            squares = np.geomspace(low, high, 100 if df > 3 else 400)
            log_densities = df / 2 * np.log(squares) - squares / 2
            scales, weights = np.sqrt(squares / df), np.exp(log_densities - log_densities.max())
        z = np.linspace(-7, 11, 91)  # the largest of the means
        below = special.ndtr(z)
        outside = special.ndtr(z - np.sqrt(2) * abs(statistic) * scales[:, None]) / below
        density = np.exp(-z * z / 2) * below ** (self.means - 1)
        with np.errstate(divide="ignore"):
            return float(
                weights @ -np.expm1((self.means - 1) * np.log1p(-outside)) @ density / (weights.sum() * density.sum())
            )


class LargestT(LargestOfMany):
    """The distribution of the largest of several correlated |t|, for Dunnett's comparisons.

    Given a direction, the largest is a multiple of a radius whose square has an F distribution (Genz and Bretz, 2009).
    """

    def __init__(self, root: Floats) -> None:
        """`root` has a row for each contrast, and times its transpose is their covariance."""
        square = np.linalg.qr((root / np.linalg.norm(root, axis=1, keepdims=True)).T, mode="r")
        self.count, self.rank = len(root), len(square)
        normals = special.ndtri(np.clip(scipy.stats.qmc.Sobol(self.rank, seed=0).random_base2(15), 1e-12, 1 - 1e-12))
        reaches = np.abs(normals @ square).max(axis=1) / np.linalg.norm(normals, axis=1)
        bins = np.rint(reaches * 1000).astype(np.intp)
        counts = np.bincount(bins)
        self.shares = counts[counts > 0] / len(bins)
        self.reaches = np.bincount(bins, reaches)[counts > 0] / counts[counts > 0]

    def p_value(self, statistic: float, df: float) -> float:
        squares, alone = (statistic / self.reaches) ** 2, 2 * special.stdtr(min(df, 1e9), -abs(statistic))
        tails = special.chdtrc(self.rank, squares) if df > 1e7 else special.fdtrc(self.rank, df, squares / self.rank)
        found = self.shares @ tails
        # Far out, few directions count, so the sample fails. Bonferroni's bound is close there.
        return float(min(alone * self.count, 1) if alone < 1e-5 else np.clip(found, alone, alone * self.count))


def compact_letters(order: Integers, differing: Iterable[tuple[int, int]]) -> list[str]:
    """Letters for means that rise in this `order`. Two share one unless they differ (Piepho, 2004)."""
    groups = {frozenset(order.tolist())}
    for pair in differing:
        split = {group for group in groups if group.issuperset(pair)}
        groups -= split
        halves = {group - {one} for group in split for one in pair}
        groups |= {half for half in halves if not any(half < other for other in groups | halves)}
        if len(groups) > 20 * len(ascii_letters):
            break
    if len(groups) > len(ascii_letters):
        raise InputError(f"These means need more than {len(ascii_letters)} letters. Compare fewer levels.")
    ranks = np.argsort(order)
    named = list(zip(ascii_letters, sorted(groups, key=lambda group: sorted(ranks[list(group)])), strict=False))
    return ["".join(letter for letter, group in named if place in group) for place in range(len(order))]
