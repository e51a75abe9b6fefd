"""Distributions with the methods of SciPy's frozen ones. Parameters have one entry for each row."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from glmcore.support.arrays import Floats, chunks

FEWEST_ROWS_FOR_RECURSION, LARGEST_COUNT_FOR_RECURSION = 2_000, 60


class ScipyDistribution:
    """A SciPy distribution by name, with its parameters bound. SciPy's own freezing takes a millisecond."""

    def __init__(self, name: str, *parameters: Any) -> None:
        self.name, self.parameters = name, parameters

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        method = getattr(getattr(scipy.stats, self.name), name)
        return lambda *values, **options: method(*values, *self.parameters, **options)

    @np.errstate(all="ignore")
    def cdf_and_pmf(self, y: Floats) -> tuple[Floats, Floats]:
        """The cdf and pmf of many counts. Small ones use Panjer's (1981) recursion, several times faster than SciPy."""
        if len(y) < FEWEST_ROWS_FOR_RECURSION:
            return self.cdf(y), self.pmf(y)
        parameters, (cdf, pmf) = np.broadcast_arrays(y, *self.parameters)[1:], np.empty((2, len(y)))
        for rows in chunks(len(y), 30_000):
            counts = np.minimum(y[rows], LARGEST_COUNT_FOR_RECURSION + 1).astype(np.uint8)
            order = np.argsort(counts, kind="stable")
            mass, a, b = _PANJER[self.name](*(values[rows].take(order) for values in parameters))
            total = mass.copy()
            for k, start in enumerate(np.cumsum(np.bincount(counts))[:-1].tolist(), 1):
                mass[start:] *= a[start:] + b[start:] / k
                total[start:] += mass[start:]
            cdf[rows][order], pmf[rows][order] = total, mass
        rest = np.flatnonzero((y > LARGEST_COUNT_FOR_RECURSION) | ~(pmf > 1e-200))
        others = ScipyDistribution(self.name, *(values[rest] for values in parameters))
        cdf[rest], pmf[rest] = others.cdf(y[rest]), others.pmf(y[rest])
        return cdf, pmf


# The chance of a zero, and a and b such that P(k) = (a + b / k) P(k - 1).
_PANJER: dict[str, Any] = {
    "poisson": lambda mu: (np.exp(-mu), np.zeros_like(mu), mu),
    "nbinom": lambda size, p: (p**size, 1 - p, (size - 1) * (1 - p)),
    "binom": lambda size, p: ((1 - p) ** size, p / (p - 1), (size + 1) * p / (1 - p)),
}


class Distribution(ABC):
    """A distribution for each row, with the methods of SciPy's frozen ones."""

    @abstractmethod
    def pmf(self, y: Any) -> Floats: ...

    @abstractmethod
    def cdf(self, y: Any) -> Floats: ...

    @abstractmethod
    def sf(self, y: Any) -> Floats: ...

    @abstractmethod
    def ppf(self, q: Any) -> Floats: ...

    @abstractmethod
    def mean(self) -> Floats: ...

    @abstractmethod
    def var(self) -> Floats: ...

    def cdf_and_pmf(self, y: Floats) -> tuple[Floats, Floats]:
        return self.cdf(y), self.pmf(y)

    def std(self) -> Floats:
        return np.sqrt(self.var())

    @np.errstate(all="ignore")
    def logpmf(self, y: Any) -> Floats:
        return np.log(self.pmf(y))

    def rvs(self, size: Any = None, random_state: Any = None) -> Floats:
        return self.ppf(np.random.default_rng(random_state).random(self.mean().shape if size is None else size))


@dataclass(frozen=True)
class ZeroModified(Distribution):
    """A count distribution with probability `zero` at zero, and elsewhere `scale` times that of `base`."""

    base: Any
    zero: Floats
    scale: Floats

    def pmf(self, y: Any) -> Floats:
        return np.where(np.equal(y, 0), self.zero, self.scale * self.base.pmf(y))

    @np.errstate(all="ignore")
    def logpmf(self, y: Any) -> Floats:
        return np.where(np.equal(y, 0), np.log(self.zero), np.log(self.scale) + self.base.logpmf(y))

    def cdf(self, y: Any) -> Floats:
        return np.where(np.less(y, 0), 0, np.maximum(1 - self.sf(y), self.zero))

    def cdf_and_pmf(self, y: Floats) -> tuple[Floats, Floats]:
        # A large scale would magnify the rounding in 1 - cdf.
        if not self.scale.max(initial=0) < 100:
            return super().cdf_and_pmf(y)
        cdf, pmf = self.base.cdf_and_pmf(y)
        cdf, pmf = np.where(y == 0, self.zero, (np.maximum(1 - self.scale * (1 - cdf), self.zero), self.scale * pmf))
        return cdf, pmf

    def sf(self, y: Any) -> Floats:
        return np.where(np.less(y, 0), 1, np.minimum(self.scale * self.base.sf(y), 1))

    @np.errstate(all="ignore")
    def ppf(self, q: Any) -> Floats:
        is_zero = np.less_equal(q, self.zero)
        above = np.where(is_zero, 1, np.clip((1 - np.asarray(q)) / self.scale, 1e-16, 1))
        return np.where(is_zero, 0, np.maximum(self.base.isf(above), 1))

    def mean(self) -> Floats:
        return self.scale * self.base.mean()

    def var(self) -> Floats:
        return np.maximum(self.scale * (self.base.var() + self.base.mean() ** 2) - self.mean() ** 2, 0)


@dataclass(frozen=True)
class Categories(Distribution):
    """The categorical distribution of the codes 0, 1, 2 and so on."""

    probabilities: Floats  # categories by rows

    def _expectation(self, function: Any) -> Floats:
        return np.sum([p * function(code) for code, p in enumerate(self.probabilities)], axis=0)

    def pmf(self, y: Any) -> Floats:
        return self._expectation(lambda code: np.equal(code, y))

    def cdf(self, y: Any) -> Floats:
        return np.minimum(self._expectation(lambda code: np.less_equal(code, y)), 1)

    def sf(self, y: Any) -> Floats:
        return np.minimum(self._expectation(lambda code: np.greater(code, y)), 1)

    def ppf(self, q: Any) -> Floats:
        codes = np.sum([below < q for below in self.probabilities[:-1].cumsum(axis=0)], axis=0)
        return np.where(np.isnan(self.probabilities[0]), np.nan, codes)

    def mean(self) -> Floats:
        return self._expectation(lambda code: code)

    def var(self) -> Floats:
        mean = self.mean()
        return self._expectation(lambda code: (code - mean) ** 2)
