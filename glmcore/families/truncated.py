"""Counts that are recorded only when above zero. The link acts on the mean that they would have with their zeros."""

from collections.abc import Iterator

import numpy as np

from glmcore.design.predictors import LinearPredictor
from glmcore.families.base import Response
from glmcore.families.counts import (
    THETA,
    above_zero,
    count_distribution,
    count_variance,
    truncated_likelihood,
    truncated_saturated,
)
from glmcore.families.distributional import DistributionalFamily
from glmcore.families.distributions import ZeroModified
from glmcore.families.joint import Evaluation
from glmcore.families.links import LOG_ABOVE_ONE, Link
from glmcore.families.poisson import Poisson, objections_to_counts
from glmcore.families.rows import RowLikelihood
from glmcore.families.traits import Kind, Trait
from glmcore.formula.syntax import Node, plain
from glmcore.support.arrays import Floats, Mask


class TruncatedPoisson(DistributionalFamily):
    name = "truncated_poisson"
    title = "zero-truncated Poisson"
    kind, kin, traits = Kind.COUNT, "poisson", Trait.TRUNCATED
    links = ("log",)
    pilot = Poisson()
    fallback = "poisson"
    mean_follows_link = False

    def objections(self, y: Floats) -> list[tuple[Mask, str]]:
        advice = "A zero-truncated model is for counts that cannot be zero. Use the ordinary family, or a hurdle."
        return [*objections_to_counts(y, self.title), (y < 0.5, advice)]

    def outcomes(self, response: Response) -> Floats:
        return np.rint(response.y)

    def subject(self, node: Node, response: Response, link: Link) -> str:
        return f"the mean that {plain(node)} would have with its zeros"

    def row_likelihood(self, response: Response, etas: list[Floats], link: Link) -> RowLikelihood:
        return truncated_likelihood(self.outcomes(response), *etas)

    def starting_auxiliaries(self, response: Response, mu: Floats) -> list[float]:
        return [1.0] * len(self.auxiliaries)

    def means(self, point: Evaluation) -> Iterator[tuple[Floats, list[LinearPredictor], list[Floats]]]:
        above, slopes = above_zero(*point.etas)
        mean = np.exp(np.maximum(point.etas[0], -300)) / above
        yield mean, point.likelihood.predictors, [mean * (1 + slopes[0]), *(mean * slope for slope in slopes[1:])]

    def band_link(self, link: Link) -> Link:
        return LOG_ABOVE_ONE

    def distribution_at(self, response: Response, mu: Floats, logs: list[Floats]) -> ZeroModified:
        base, etas = count_distribution(np.log(mu), *logs)
        return ZeroModified(base, 0 * mu, 1 / above_zero(*etas)[0])

    def variances(self, point: Evaluation, mean: Floats) -> Floats:
        return count_variance(mean, *point.etas)

    def saturated(self, point: Evaluation) -> Floats:
        return truncated_saturated(self.outcomes(point.likelihood.response), *point.etas[1:])


class TruncatedNegativeBinomial(TruncatedPoisson):
    name = "truncated_negative_binomial"
    title = "zero-truncated negative binomial"
    traits = Trait.TRUNCATED | Trait.OVERDISPERSED
    auxiliaries = (THETA,)
    takes_dispersion_formula = True
    fallback = "negative_binomial"
