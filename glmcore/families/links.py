"""Link functions. As in R, a mean is kept a rounding error away from a bound that the link never reaches."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from glmcore.support.arrays import Floats

EPSILON = float(np.finfo(float).eps)


@dataclass(frozen=True)
class Link:
    """A link function, with its inverse and the inverse's derivatives."""

    name: str
    to_eta: Callable[[Any], Floats]
    mean: Callable[[Floats], Floats]
    derivative: Callable[[Floats, Floats], Any]  # dμ/dη, given η and μ
    second_derivative_ratio: Callable[[Floats, Floats], Any]  # (d²μ/dη²) / (dμ/dη), given η and μ
    lowest_eta: float = -np.inf  # an open bound

    @np.errstate(all="ignore")
    def band_of_means(self, band: Floats, means: tuple[float, float]) -> Floats:
        """Turn η and its two limits into means. Limits stop at the link's range, so an inverse link's may be open."""
        eta, (low, high) = band[0], self.eta_range_for(means)
        if self.name == "inverse" and low < 0:
            ends = np.where(eta > 0, np.maximum(band[1:], 0.0), np.where(band[1:] >= 0, -0.0, band[1:]))
        else:
            ends = np.clip(band[1:], low, high)
        found = self.mean(np.vstack([eta, ends]))
        found[1:] = np.minimum(found[1], found[2]), np.maximum(found[1], found[2])
        found[0] = np.where(np.isinf(eta), np.rint(found[0]), found[0])
        # Beyond the link's range the model gives an impossible mean, such as a negative count.
        found[:, (eta < low) | (eta > high)] = np.nan
        return found

    def valid_mean(self, eta: Floats) -> Floats:
        """The mean at η, or NaN below the link's range."""
        return self.mean(eta if self.lowest_eta == -np.inf else np.where(eta > self.lowest_eta, eta, np.nan))

    def eta_range_for(self, means: tuple[float, float]) -> tuple[float, float]:
        """The range of the linear predictors that give a mean within these bounds."""
        if means[0] == -np.inf:
            return self.lowest_eta, np.inf
        with np.errstate(divide="ignore", invalid="ignore"):
            ends = self.to_eta(np.array(means, dtype=float))
        # A link may never reach down to the lower bound, as that of a truncated mean does not.
        low, high = sorted(np.where(np.isnan(ends), -np.inf, ends))
        return low, high

    @property
    def acts_on(self) -> str:
        """The word for what a coefficient changes, where the mean is a probability: odds or probability."""
        return "odds" if self.name == "logit" else "probability"


def link_title(link: str) -> str:
    return {"cloglog": "complementary log-log", "sqrt": "square root"}.get(link, link.replace("_", " "))


def _clip_probability(p: Floats) -> Floats:
    return np.clip(p, EPSILON, 1 - EPSILON)


LINKS = {
    link.name: link
    for link in [
        Link("identity", lambda mu: mu, lambda eta: eta, lambda eta, mu: 1.0, lambda eta, mu: 0.0),
        Link("log", np.log, lambda eta: np.exp(np.maximum(eta, -300)), lambda eta, mu: mu, lambda eta, mu: 1.0),
        Link("sqrt", np.sqrt, np.square, lambda eta, mu: 2 * eta, lambda eta, mu: 1 / eta, lowest_eta=0),
        Link("inverse", lambda mu: 1 / mu, lambda eta: 1 / eta, lambda eta, mu: -mu * mu, lambda eta, mu: -2 * mu),
        Link(
            "inverse_squared",
            lambda mu: 1 / mu**2,
            lambda eta: 1 / np.sqrt(eta),
            lambda eta, mu: -0.5 * mu / eta,
            lambda eta, mu: -1.5 / eta,
            lowest_eta=0,
        ),
        Link(
            "logit",
            special.logit,
            lambda eta: 1 / (1 + np.exp(-np.clip(eta, -36, 36))),
            lambda eta, mu: mu * (1 - mu),
            lambda eta, mu: 1 - 2 * mu,
        ),
        Link(
            "probit",
            special.ndtri,
            lambda eta: _clip_probability(special.ndtr(eta)),
            lambda eta, mu: np.maximum(np.exp(-0.5 * eta**2) / np.sqrt(2 * np.pi), EPSILON),
            lambda eta, mu: -eta,
        ),
        Link(
            "cloglog",
            lambda mu: np.log(-np.log1p(-mu)),
            lambda eta: _clip_probability(-np.expm1(-np.exp(np.minimum(eta, 4)))),
            lambda eta, mu: -(1 - mu) * np.log1p(-mu),
            lambda eta, mu: 1 + np.log1p(-mu),
        ),
        Link(
            "cauchit",
            lambda mu: np.sign(mu - 0.5) / np.tan(np.pi * np.minimum(mu, 1 - mu)),
            lambda eta: _clip_probability(np.arctan2(1, -eta) / np.pi),
            lambda eta, mu: 1 / (np.pi * (1 + eta**2)),
            lambda eta, mu: -2 * eta / (1 + eta**2),
        ),
    ]
}

# For the interval of a mean that cannot fall below 1.
LOG_ABOVE_ONE = Link(
    "log above one", lambda mu: np.log(mu - 1), lambda eta: 1 + np.exp(eta), lambda eta, mu: mu - 1, lambda eta, mu: 1.0
)


class Tails(NamedTuple):
    """A probability link as a distribution function, with each tail to full precision."""

    below: Floats
    above: Floats
    density: Floats
    log_density_slope: Floats


def _logistic_tails(eta: Floats) -> Tails:
    odds = np.exp(np.clip(eta, -300, 300))
    above = 1 / (1 + odds)
    below = odds * above
    return Tails(below, above, below * above, above - below)


def _normal_tails(eta: Floats) -> Tails:
    eta = np.clip(eta, -25, 25)
    small, high = special.ndtr(-np.abs(eta)), eta > 0
    below, above = np.where(high, 1 - small, small), np.where(high, small, 1 - small)
    return Tails(below, above, np.exp(-0.5 * eta**2) / np.sqrt(2 * np.pi), -eta)


def _gumbel_tails(eta: Floats) -> Tails:
    hazard = np.exp(np.clip(eta, -300, 5.7))
    above = np.exp(-hazard)
    return Tails(-np.expm1(-hazard), above, hazard * above, 1 - hazard)


def _cauchy_tails(eta: Floats) -> Tails:
    height = 1 / (1 + eta**2)
    return Tails(np.arctan2(1, -eta) / np.pi, np.arctan2(1, eta) / np.pi, height / np.pi, -2 * eta * height)


TAILS = {"logit": _logistic_tails, "probit": _normal_tails, "cloglog": _gumbel_tails, "cauchit": _cauchy_tails}
