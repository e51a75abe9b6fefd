"""A response's distribution when its linear predictor is itself normal, as a group's effect makes it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from glmcore.families.distributions import Distribution
from glmcore.support.arrays import Floats
from glmcore.support.interruption import checkpoint
from glmcore.support.lazy import cached_property
from glmcore.support.roots import quantiles

MOST_NODES = 301


def normal_nodes(sharpness: float) -> tuple[Floats, Floats]:
    """Nodes and weights for a normal variable with `sharpness` times the variance of what it is mixed with."""
    if not sharpness > 1:
        nodes, weights = special.roots_hermitenorm(5 if sharpness < 0.1 else 9)
    else:
        nodes = np.linspace(-5.5, 5.5, int(min(9 * np.sqrt(1 + sharpness), MOST_NODES)))
        weights = np.exp(-(nodes**2) / 2)
    return nodes, weights / weights.sum()


@dataclass(frozen=True)
class Mixture(Distribution):
    part: Callable[[Any], Any]  # the distribution at a standard normal value, or at one for each row
    sharpness: float
    discrete: bool

    def _parts(self) -> Iterator[tuple[float, Any]]:
        for node, weight in zip(*normal_nodes(self.sharpness), strict=True):
            checkpoint()
            yield weight, self.part(node)

    @np.errstate(all="ignore")
    def _mean_of(self, method: str, *values: Any) -> Any:
        return sum(weight * np.asarray(getattr(part, method)(*values)) for weight, part in self._parts())

    def pmf(self, y: Any) -> Floats:
        return self._mean_of("pmf", y)

    def pdf(self, y: Any) -> Floats:
        return self._mean_of("pdf", y)

    @np.errstate(all="ignore")
    def logpdf(self, y: Any) -> Floats:
        return np.log(self.pdf(y))

    def cdf(self, y: Any) -> Floats:
        return np.minimum(self._mean_of("cdf", y), 1)

    def sf(self, y: Any) -> Floats:
        return np.minimum(self._mean_of("sf", y), 1)

    def cdf_and_pmf(self, y: Floats) -> tuple[Floats, Floats]:
        cdf, pmf = self._mean_of("cdf_and_pmf", y)
        return np.minimum(cdf, 1), pmf

    @cached_property
    @np.errstate(all="ignore")
    def _moments(self) -> Floats:
        return np.sum([w * np.array([mean := part.mean(), part.var() + mean**2]) for w, part in self._parts()], axis=0)

    def mean(self) -> Floats:
        return self._moments[0]

    def var(self) -> Floats:
        return np.maximum(self._moments[1] - self._moments[0] ** 2, 0)

    @np.errstate(all="ignore")
    def ppf(self, q: Any) -> Floats:
        """By bisection, between the quantiles of the two farthest parts."""
        low, high = np.sort([self.part(node).ppf(q) for node in (-5.5, 5.5)], axis=0)
        return quantiles(self.cdf, q, low - self.discrete, high, 1e-8 * (high - low), self.discrete)

    def rvs(self, size: Any = None, random_state: Any = None) -> Floats:
        random = np.random.default_rng(random_state)
        size = self.mean().shape if size is None else size
        return self.part(random.normal(size=size)).rvs(size=size, random_state=random)
