"""Successes out of trials, whose chance itself varies from row to row as a beta."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from glmcore.design.frame import Frame
from glmcore.errors import InputError
from glmcore.families.base import Response
from glmcore.families.beta import ProportionFamily
from glmcore.families.binomial import Binomial
from glmcore.families.distributions import Distribution
from glmcore.families.row_likelihood import Curvature, RowLikelihood
from glmcore.families.stirling import log_rising_factorial
from glmcore.families.traits import Auxiliary, Kind, Trait
from glmcore.formula.syntax import Node, column_name
from glmcore.support.arrays import Floats, in_chunks
from glmcore.support.roots import quantiles

MOST_TERMS = 400  # with more successes and more failures than this, a beta with the same moments is as good
PRECISION = Auxiliary(
    "precision",
    "the precision",
    -1,
    at_infinity="The precision ran to infinity: the counts vary no more than binomial counts do, so this is the "
    "binomial fit.",
    at_zero="The precision ran to zero: the trials in a row all succeed or all fail, so each row counts as one.",
    undetermined="The rows are too few or too alike to estimate the precision. Use the binomial family.",
    share=lambda mean, phi, trials: phi * (trials - 1) / ((1 + phi) * (trials + phi)),
)


class BetaBinomial(ProportionFamily):
    name = "beta_binomial"
    title = "beta-binomial"
    kind, base_family, traits = Kind.TRIALS, "binomial", Trait.OVERDISPERSED
    auxiliaries = (PRECISION,)
    fallback = "binomial"

    def read_response(self, frame: Frame, node: Node, weights: Floats) -> Response:
        response = Binomial().read_response(frame, node, weights)
        if response.trials is None:
            raise InputError(
                "A beta-binomial model learns the spread from rows of several trials, and these rows have one each. "
                f"Give the trials, as in cbind({column_name(node)}, failures), or use the binomial family."
            )
        return response

    def outcomes(self, response: Response) -> Floats:
        return self.starting_glm.outcomes(response)

    def likelihood_in_mean(self, response: Response, mu: Floats, precision: Floats) -> RowLikelihood:
        assert response.trials is not None
        return _row_likelihood(self.outcomes(response), response.trials, mu, precision)

    def starting_auxiliaries(self, response: Response, mu: Floats) -> list[float]:
        assert response.trials is not None
        copies, squares = self.copies(response), response.trials * (response.y - mu) ** 2 / (mu * (1 - mu))
        correlation = copies @ (squares - 1) / (copies @ (response.trials - 1))
        return [1 / np.clip(correlation, 0.05 / response.trials.max(), 0.8) - 1]

    def distribution_at(self, response: Response, mu: Floats, logs: list[Floats]) -> "BetaBinomialDistribution":
        assert response.trials is not None
        return BetaBinomialDistribution(np.rint(response.trials), mu, np.exp(np.clip(logs[0], -25, 40)))


def _row_likelihood(y: Floats, trials: Floats, mu: Floats, precision: Floats) -> RowLikelihood:
    rest, failures = 1 - mu, trials - y
    of_a, a_d1, a_d2 = log_rising_factorial(y, mu * precision)
    of_b, b_d1, b_d2 = log_rising_factorial(failures, rest * precision)
    of_total, total_d1, total_d2 = log_rising_factorial(trials, precision)

    def curvature() -> Curvature:
        yield 0, 0, (a_d1 + y - a_d2) / mu**2 + (b_d1 + failures - b_d2) / rest**2
        yield 0, 1, b_d2 / rest - a_d2 / mu
        yield 1, 1, total_d2 - a_d2 - b_d2

    scores = [(a_d1 + y) / mu - (b_d1 + failures) / rest, a_d1 + b_d1 - total_d1]
    return RowLikelihood(of_a + of_b - of_total + y * np.log(mu) + failures * np.log(rest), scores, curvature)


@dataclass(frozen=True)
class BetaBinomialDistribution(Distribution):
    """The beta-binomial distribution. SciPy's sums its cdf row by row in Python, and loses digits near the binomial."""

    trials: Floats
    mu: Floats
    precision: Floats

    def mean(self) -> Floats:
        return self.trials * self.mu

    def var(self) -> Floats:
        return self.trials * self.mu * (1 - self.mu) * (self.trials + self.precision) / (1 + self.precision)

    @np.errstate(all="ignore")
    def logpmf(self, y: Any) -> Floats:
        inside = np.clip(y, 0, self.trials)
        values = _row_likelihood(*np.broadcast_arrays(inside, self.trials, self.mu, self.precision)).values
        return np.where((inside == y) & (inside % 1 == 0), values, -np.inf)

    def pmf(self, y: Any) -> Floats:
        return np.exp(self.logpmf(y))

    @np.errstate(all="ignore")
    def cdf(self, y: Any) -> Floats:
        arrays = np.broadcast_arrays(np.clip(np.floor(y), -1, self.trials), self.trials, self.mu, self.precision)
        return in_chunks(_cdf, *(array.ravel() for array in arrays)).reshape(arrays[0].shape)

    def sf(self, y: Any) -> Floats:
        failures = BetaBinomialDistribution(self.trials, 1 - self.mu, self.precision)
        return failures.cdf(self.trials - np.floor(y) - 1)

    def ppf(self, q: Any) -> Floats:
        return np.where(np.isnan(self.mu), np.nan, quantiles(self.cdf, q, 0 * self.mu, self.trials, 0, True))

    def rvs(self, size: Any = None, random_state: Any = None) -> Floats:
        random, mu = np.random.default_rng(random_state), np.nan_to_num(self.mu, nan=0.5)
        chances = random.beta(mu * self.precision, (1 - mu) * self.precision, size)
        return np.where(np.isnan(self.mu), np.nan, random.binomial(self.trials.astype(np.int64), chances))


def _cdf(y: Floats, trials: Floats, mu: Floats, precision: Floats) -> Floats:
    """The beta-binomial's P(Y <= y), summed from whichever end is nearer."""
    flipped = 2 * y >= trials
    count, chance = np.where(flipped, (trials - y, 1 - mu), (y + 1, mu))
    a, b = chance * precision, (1 - chance) * precision
    sums, far = np.where(np.isnan(count + a), np.nan, 0), count > MOST_TERMS
    size = trials[far] * (precision[far] + 1) / (trials[far] + precision[far]) - 1
    sums[far] = special.betainc(chance[far] * size, (1 - chance[far]) * size, (count[far] - 0.5) / trials[far])
    if (near := (count > 0) & ~far & (sums == 0)).any():
        n, a, b, terms = trials[near], a[near], b[near], count[near].astype(np.intp)
        rows, starts = np.repeat(np.arange(len(n)), terms), np.cumsum(terms) - terms
        k = np.arange(len(rows)) - starts[rows]
        ratios = (n[rows] - k + 1) * (a[rows] + (k - 1)) / (k * (b[rows] + (n[rows] - k)))
        logs = np.log(np.where(k, ratios, 1)).cumsum()
        logs += (_row_likelihood(0 * n, n, chance[near], precision[near]).values - logs[starts])[rows]
        sums[near] = np.minimum(np.add.reduceat(np.exp(logs), starts), 1)
    return np.where(flipped, 1 - sums, sums)
