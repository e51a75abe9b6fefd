"""Link functions. As in R, a mean is kept a rounding error away from a bound that the link never reaches."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from glmcore.arrays import Floats

EPSILON = float(np.finfo(float).eps)


@dataclass(frozen=True)
class Link:
    name: str
    of_mean: Callable[[Any], Floats]
    mean: Callable[[Floats], Floats]
    slope: Callable[[Floats, Floats], Any]  # dμ/dη, given η and μ
    bend: Callable[[Floats, Floats], Any]  # d log(slope)/dη
    lowest: float = -np.inf  # η must stay above this

    @property
    def acts_on(self) -> str:
        """What a coefficient changes, where the mean is a probability."""
        return "odds" if self.name == "logit" else "probability"


def _probability(p: Floats) -> Floats:
    return np.clip(p, EPSILON, 1 - EPSILON)


LINKS = {
    link.name: link
    for link in [
        Link("identity", lambda mu: mu, lambda eta: eta, lambda eta, mu: 1.0, lambda eta, mu: 0.0),
        Link("log", np.log, lambda eta: np.exp(np.maximum(eta, -300)), lambda eta, mu: mu, lambda eta, mu: 1.0),
        Link("sqrt", np.sqrt, np.square, lambda eta, mu: 2 * eta, lambda eta, mu: 1 / eta, lowest=0),
        Link("inverse", lambda mu: 1 / mu, lambda eta: 1 / eta, lambda eta, mu: -mu * mu, lambda eta, mu: -2 * mu),
        Link(
            "inverse_squared",
            lambda mu: 1 / mu**2,
            lambda eta: 1 / np.sqrt(eta),
            lambda eta, mu: -0.5 * mu / eta,
            lambda eta, mu: -1.5 / eta,
            lowest=0,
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
            lambda eta: _probability(special.ndtr(eta)),
            lambda eta, mu: np.maximum(np.exp(-0.5 * eta**2) / np.sqrt(2 * np.pi), EPSILON),
            lambda eta, mu: -eta,
        ),
        Link(
            "cloglog",
            lambda mu: np.log(-np.log1p(-mu)),
            lambda eta: _probability(-np.expm1(-np.exp(np.minimum(eta, 4)))),
            lambda eta, mu: -(1 - mu) * np.log1p(-mu),
            lambda eta, mu: 1 + np.log1p(-mu),
        ),
        Link(
            "cauchit",
            lambda mu: np.sign(mu - 0.5) / np.tan(np.pi * np.minimum(mu, 1 - mu)),
            lambda eta: _probability(np.arctan2(1, -eta) / np.pi),
            lambda eta, mu: 1 / (np.pi * (1 + eta**2)),
            lambda eta, mu: -2 * eta / (1 + eta**2),
        ),
    ]
}
