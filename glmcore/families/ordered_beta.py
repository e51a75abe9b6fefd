"""A share that may be exactly 0 or 1: ordered beta regression (Kubinec, 2023), as in `glmmTMB::ordbeta`.

One linear predictor sets the mean of the shares between the ends and, against two cut points, the chance of each end.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from glmcore.design.predictors import LinearPredictor
from glmcore.families.base import Response
from glmcore.families.beta import PRECISION, Beta
from glmcore.families.distributions import Distribution
from glmcore.families.joint import EvaluatedProblem
from glmcore.families.links import Link
from glmcore.families.row_likelihood import Curvature, RowLikelihood
from glmcore.families.traits import Auxiliary
from glmcore.formula.syntax import Node
from glmcore.support.arrays import Floats, Mask


@dataclass(frozen=True)
class BetaWithEnds(Distribution):
    """A beta distribution, with a further chance of exactly 0 and of exactly 1."""

    inside: Any
    zero: Floats
    one: Floats

    @property
    def _between(self) -> Floats:
        return np.maximum(1 - self.zero - self.one, 1e-300)

    def pmf(self, y: Any) -> Floats:
        return np.equal(y, 0) * self.zero + np.equal(y, 1) * self.one

    def pdf(self, y: Any) -> Floats:
        """The density between the ends, and the probability at each."""
        is_inside = np.greater(y, 0) & np.less(y, 1)
        return np.where(is_inside, self._between * self.inside.pdf(np.where(is_inside, y, 0.5)), self.pmf(y))

    @np.errstate(all="ignore")
    def logpdf(self, y: Any) -> Floats:
        return np.log(self.pdf(y))

    def cdf(self, y: Any) -> Floats:
        ends = np.greater_equal(y, 0) * self.zero + np.greater_equal(y, 1) * self.one
        return np.minimum(ends + self._between * self.inside.cdf(y), 1)

    def sf(self, y: Any) -> Floats:
        return np.less(y, 0) * self.zero + np.less(y, 1) * self.one + self._between * self.inside.sf(y)

    def ppf(self, q: Any) -> Floats:
        return self.inside.ppf(np.clip((q - self.zero) / self._between, 0, 1))

    def mean(self) -> Floats:
        return self.one + self._between * self.inside.mean()

    def var(self) -> Floats:
        return self.one + self._between * (self.inside.var() + self.inside.mean() ** 2) - self.mean() ** 2


class OrderedBeta(Beta):
    """Its further parameters are the precision, and the odds of each end where the linear predictor is zero."""

    name = base_family = "ordered_beta"
    title = "ordered beta"
    links = common_links = ("logit",)
    fallback = None
    mean_follows_link = False
    auxiliaries = (
        PRECISION,
        Auxiliary("odds_of_zero", "the odds of the lower end", 0),
        Auxiliary("odds_of_one", "the odds of the upper end", 0),
    )

    @property
    def has_point_mass(self) -> bool:
        return True

    def subject(self, node: Node, response: Response, link: Link) -> str:
        return f"the odds of a higher {response.labels.of(node)}"

    def invalid_responses(self, y: Floats) -> list[tuple[Mask, str]]:
        is_end = (y == 0) | (y == 1)
        only_ends = "An ordered beta model needs some shares between 0 and 1. Use the binomial family."
        return [super().invalid_responses(y)[0], (is_end & is_end.all(), only_ends)]

    def row_likelihood(self, response: Response, etas: list[Floats], link: Link) -> RowLikelihood:
        (eta, log_precision, of_zero, of_one), y = etas, response.y
        is_zero, is_one, inside = y == 0, y == 1, (y > 0) & (y < 1)
        beta = super().row_likelihood(replace(response, y=np.where(inside, y, 0.5)), [eta, log_precision], link)
        low, high = of_zero - eta, of_one + eta  # the log odds of each end
        zero, one = special.expit(low), special.expit(high)
        # A row between the ends has the chance (1 − zero)(1 − one)(1 − overlap), and an end has no part in the other's.
        overlap = np.where(inside, np.exp(of_zero + of_one), 0)
        ends = is_zero * low + is_one * high - ~is_one * np.logaddexp(0, low) - ~is_zero * np.logaddexp(0, high)
        low_score, high_score, crowding = is_zero - ~is_one * zero, is_one - ~is_zero * one, overlap / (1 - overlap)

        def curvature() -> Curvature:
            low_weight, high_weight = ~is_one * zero * (1 - zero), ~is_zero * one * (1 - one)
            shared = crowding * (1 + crowding)
            for i, j, values in beta.curvature():
                yield i, j, inside * values + (low_weight + high_weight if i == j == 0 else 0)
            yield from ((0, 2, -low_weight), (0, 3, high_weight), (2, 3, shared))
            yield from ((2, 2, low_weight + shared), (3, 3, high_weight + shared))

        of_mean, of_precision = (inside * score for score in beta.scores)
        scores = [of_mean - low_score + high_score, of_precision, low_score - crowding, high_score - crowding]
        return RowLikelihood(inside * beta.values + ends + np.log1p(-overlap), scores, curvature)

    def starting_auxiliaries(self, response: Response, mu: Floats) -> list[float]:
        inside, odds = (response.y > 0) & (response.y < 1), float(np.exp(np.mean(special.logit(mu))))
        zeros, ones = ((np.sum(response.y == end) + 0.1) / (len(mu) + 1) for end in (0, 1))
        precision = super().starting_auxiliaries(response.rows(inside), mu[inside])
        return [*precision, zeros / (1 - zeros) * odds, ones / (1 - ones) / odds]

    def means(self, point: EvaluatedProblem) -> Iterator[tuple[Floats, list[LinearPredictor], list[Floats]]]:
        eta, _, of_zero, of_one = point.etas
        mu, zero, one = special.expit(eta), special.expit(of_zero - eta), special.expit(of_one + eta)
        by_zero, by_one = -mu * zero * (1 - zero), (1 - mu) * one * (1 - one)
        slopes = [(1 - zero - one) * mu * (1 - mu) - by_zero + by_one, 0 * mu, by_zero, by_one]
        yield one + (1 - zero - one) * mu, point.likelihood.predictors, slopes

    def distribution_at(self, response: Response, mu: Floats, logs: list[Floats]) -> Any:
        eta, inside = special.logit(mu), super().distribution_at(response, mu, logs)
        return BetaWithEnds(inside, special.expit(logs[1] - eta), special.expit(logs[2] + eta))

    def variances(self, point: EvaluatedProblem, mean: Floats) -> Floats:
        return self.distribution(point).var()
