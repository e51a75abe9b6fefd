"""Counts with variance μ + μ²/θ, as in `MASS::glm.nb`. An infinite θ is the Poisson."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from glmcore.families.base import Response, y_log_ratio
from glmcore.families.counts import THETA, count_distribution
from glmcore.families.distributions import ScipyDistribution
from glmcore.families.poisson import Poisson, tabulate_counts
from glmcore.families.traits import Trait
from glmcore.support.arrays import Floats
from glmcore.support.roots import increasing_root


@dataclass(frozen=True)
class NegativeBinomial(Poisson):
    name = "negative_binomial"
    title = "negative binomial"
    canonical_link = None
    traits = Trait.OVERDISPERSED
    firth_links = ()
    auxiliaries = (THETA,)
    takes_dispersion_formula = True

    theta: float = np.inf
    theta_std_error: float = np.nan

    def variance(self, mu: Floats) -> Floats:
        return mu + mu * mu / self.theta

    def variance_derivative(self, mu: Floats) -> Floats:
        return 1 + 2 * mu / self.theta

    def unit_deviance(self, y: Floats, mu: Floats) -> Floats:
        if self.theta == np.inf:
            return super().unit_deviance(y, mu)
        return 2 * (y_log_ratio(y, mu) - (y + self.theta) * np.log1p((y - mu) / (mu + self.theta)))

    def log_likelihood(self, response: Response, mu: Floats, deviance: float) -> float:
        if self.theta == np.inf:
            return super().log_likelihood(response, mu, deviance)
        counts, totals = tabulate_counts(response)
        saturated = self.distribution(response, counts, 1).logpmf(counts)
        return float(totals @ saturated - deviance / 2)

    def distribution(self, response: Response, mu: Floats, dispersion: Any) -> Any:
        if self.theta == np.inf:
            return super().distribution(response, mu, dispersion)
        return ScipyDistribution("nbinom", self.theta, self.theta / (self.theta + mu))

    def distribution_at(self, response: Response, mu: Floats, logs: list[Floats]) -> Any:
        return count_distribution(np.log(mu), *logs)[0]

    def starting_auxiliaries(self, response: Response, mu: Floats) -> list[float]:
        return [min(self.with_estimated_shape(response, mu).theta, 20 * max(mu.mean(), 1))]

    @property
    def shape(self) -> dict[str, float]:
        return {"theta": self.theta, "theta_std_error": self.theta_std_error}

    def has_same_shape(self, other: "NegativeBinomial") -> bool:
        return bool(np.isclose(self.theta, other.theta, rtol=1e-8))

    def with_shape_shifted(self, step: float) -> "NegativeBinomial":
        return NegativeBinomial(self.theta * np.exp(step))

    def notes(self) -> tuple[str, ...]:
        return (THETA.at_infinity,) if self.theta == np.inf else ()

    def with_estimated_shape(self, response: Response, mu: Floats, extra_score: float = 0) -> "NegativeBinomial":
        y, weights = response.y, response.weights
        excess = weights @ ((y - mu) ** 2 - y)
        # Past this θ the variance is the Poisson's to six digits, and the score is lost in rounding.
        ceiling = np.log(1e6 * max(mu.mean(), 1))
        if excess <= 0 and self.theta == np.inf:
            return NegativeBinomial()
        counts, totals = tabulate_counts(response)
        information = np.nan

        def negative_score(log_theta: float) -> tuple[float, float]:
            nonlocal information
            theta = np.exp(log_theta)
            shortfall = (mu - y) / (theta + mu)
            score = totals @ (scipy.special.digamma(theta + counts) - scipy.special.digamma(theta))
            score += weights @ (shortfall - np.log1p(mu / theta))
            information = totals @ (scipy.special.zeta(2, theta) - scipy.special.zeta(2, theta + counts))
            information += weights @ ((shortfall - mu / theta) / (theta + mu))
            return -score * theta - extra_score, information * theta**2 - score * theta

        start = np.log(self.theta if self.theta < np.inf else weights @ mu**2 / excess)
        log_theta = increasing_root(negative_score, np.clip(start, -10, ceiling - 1), -25, ceiling, 1e-9, stride=2)
        if log_theta > ceiling - 1e-6:
            return NegativeBinomial()
        return NegativeBinomial(float(np.exp(log_theta)), float(information**-0.5) if information > 0 else np.nan)
