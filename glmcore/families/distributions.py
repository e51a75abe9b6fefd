"""Distributions that SciPy lacks, with the methods of its frozen ones. Parameters have one entry for each row."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from glmcore.arrays import Floats


class Distribution(ABC):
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

    def std(self) -> Floats:
        return np.sqrt(self.var())

    @np.errstate(all="ignore")
    def logpmf(self, y: Any) -> Floats:
        return np.log(self.pmf(y))

    def rvs(self, size: Any = None, random_state: Any = None) -> Floats:
        return self.ppf(np.random.default_rng(random_state).random(self.mean().shape if size is None else size))


@dataclass(frozen=True)
class ZeroModified(Distribution):
    """Zero has probability `zero`, and every other count `scale` times its probability under `base`."""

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
    """Of the codes 0, 1, 2 and so on."""

    probabilities: Floats  # categories by rows

    def _total(self, counts: Any) -> Floats:
        return np.sum([p * counts(code) for code, p in enumerate(self.probabilities)], axis=0)

    def pmf(self, y: Any) -> Floats:
        return self._total(lambda code: np.equal(code, y))

    def cdf(self, y: Any) -> Floats:
        return np.minimum(self._total(lambda code: np.less_equal(code, y)), 1)

    def sf(self, y: Any) -> Floats:
        return np.minimum(self._total(lambda code: np.greater(code, y)), 1)

    def ppf(self, q: Any) -> Floats:
        codes = np.sum([below < q for below in self.probabilities[:-1].cumsum(axis=0)], axis=0)
        return np.where(np.isnan(self.probabilities[0]), np.nan, codes)

    def mean(self) -> Floats:
        return self._total(lambda code: code)

    def var(self) -> Floats:
        mean = self.mean()
        return self._total(lambda code: (code - mean) ** 2)
