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


def normal_nodes(variance_ratio: float) -> tuple[Floats, Floats]:
    """Quadrature nodes and weights for a normal with `variance_ratio` times the variance of what it is mixed with."""
    if not variance_ratio > 1:
        nodes, weights = special.roots_hermitenorm(5 if variance_ratio < 0.1 else 9)
    else:
        nodes = np.linspace(-5.5, 5.5, int(min(9 * np.sqrt(1 + variance_ratio), MOST_NODES)))
        weights = np.exp(-(nodes**2) / 2)
    return nodes, weights / weights.sum()


@dataclass(frozen=True)
class Mixture(Distribution):
    """A distribution mixed over a standard normal variable, by quadrature."""

    component: Callable[[Any], Any]  # the distribution at a standard normal value, or at one for each row
    variance_ratio: float
    discrete: bool

    def _weighted_components(self) -> Iterator[tuple[float, Any]]:
        for node, weight in zip(*normal_nodes(self.variance_ratio), strict=True):
            checkpoint()
            yield weight, self.component(node)

    @np.errstate(all="ignore")
    def _average_over_components(self, method: str, *values: Any) -> Any:
        return sum(weight * np.asarray(getattr(each, method)(*values)) for weight, each in self._weighted_components())

    @property
    def probabilities(self) -> Floats:
        """Categories by rows, where the components are categorical."""
        return np.sum([weight * each.probabilities for weight, each in self._weighted_components()], axis=0)

    def pmf(self, y: Any) -> Floats:
        return self._average_over_components("pmf", y)

    def pdf(self, y: Any) -> Floats:
        return self._average_over_components("pdf", y)

    @np.errstate(all="ignore")
    def logpdf(self, y: Any) -> Floats:
        return np.log(self.pdf(y))

    def cdf(self, y: Any) -> Floats:
        return np.minimum(self._average_over_components("cdf", y), 1)

    def sf(self, y: Any) -> Floats:
        return np.minimum(self._average_over_components("sf", y), 1)

    def cdf_and_pmf(self, y: Floats) -> tuple[Floats, Floats]:
        cdf, pmf = self._average_over_components("cdf_and_pmf", y)
        return np.minimum(cdf, 1), pmf

    @cached_property
    @np.errstate(all="ignore")
    def _first_two_moments(self) -> Floats:
        moments = [w * np.array([mean := c.mean(), c.var() + mean**2]) for w, c in self._weighted_components()]
        return np.sum(moments, axis=0)

    def mean(self) -> Floats:
        return self._first_two_moments[0]

    def var(self) -> Floats:
        return np.maximum(self._first_two_moments[1] - self._first_two_moments[0] ** 2, 0)

    @np.errstate(all="ignore")
    def ppf(self, q: Any) -> Floats:
        """The quantiles, by bisection between those of the two farthest components."""
        low, high = np.sort([self.component(node).ppf(q) for node in (-5.5, 5.5)], axis=0)
        return quantiles(self.cdf, q, low - self.discrete, high, 1e-8 * (high - low), self.discrete)

    def rvs(self, size: Any = None, random_state: Any = None) -> Floats:
        random = np.random.default_rng(random_state)
        size = self.mean().shape if size is None else size
        return self.component(random.normal(size=size)).rvs(size=size, random_state=random)
