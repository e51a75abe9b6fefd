"""Counts that are recorded only when above zero. The link acts on the mean that they would have with their zeros."""

from collections.abc import Iterator

import numpy as np

from glmcore.design.predictors import LinearPredictor
from glmcore.families import counts
from glmcore.families.base import Response
from glmcore.families.distributional import DistributionalFamily
from glmcore.families.distributions import ZeroModified
from glmcore.families.joint import EvaluatedProblem
from glmcore.families.links import LOG_ABOVE_ONE, Link
from glmcore.families.poisson import Poisson, invalid_counts
from glmcore.families.row_likelihood import RowLikelihood
from glmcore.families.traits import Kind, Trait
from glmcore.formula.syntax import Node
from glmcore.support.arrays import Floats, Mask


class TruncatedPoisson(DistributionalFamily):
    name = "truncated_poisson"
    title = "zero-truncated Poisson"
    kind, base_family, traits = Kind.COUNT, "poisson", Trait.TRUNCATED
    links = ("log",)
    starting_glm = Poisson()
    fallback = "poisson"
    mean_follows_link = False

    def invalid_responses(self, y: Floats) -> list[tuple[Mask, str]]:
        advice = "A zero-truncated model is for counts that cannot be zero. Use the ordinary family, or a hurdle."
        return [*invalid_counts(y, self.title), (y < 0.5, advice)]

    def outcomes(self, response: Response) -> Floats:
        return np.rint(response.y)

    def subject(self, node: Node, response: Response, link: Link) -> str:
        return f"the mean that {response.labels.of(node)} would have with its zeros"

    def row_likelihood(self, response: Response, etas: list[Floats], link: Link) -> RowLikelihood:
        return counts.truncated_likelihood(self.outcomes(response), *etas)

    def starting_auxiliaries(self, response: Response, mu: Floats) -> list[float]:
        return [1.0] * len(self.auxiliaries)

    def means(self, point: EvaluatedProblem) -> Iterator[tuple[Floats, list[LinearPredictor], list[Floats]]]:
        above, slopes = counts.chance_above_zero(*point.etas)
        mean = np.exp(np.maximum(point.etas[0], -300)) / above
        yield mean, point.likelihood.predictors, [mean * (1 + slopes[0]), *(mean * slope for slope in slopes[1:])]

    def interval_link(self, link: Link) -> Link:
        return LOG_ABOVE_ONE

    def distribution_at(self, response: Response, mu: Floats, logs: list[Floats]) -> ZeroModified:
        base, etas = counts.count_distribution(np.log(mu), *logs)
        return ZeroModified(base, 0 * mu, 1 / counts.chance_above_zero(*etas)[0])

    def variances(self, point: EvaluatedProblem, mean: Floats) -> Floats:
        return counts.zero_modified_variance(mean, *point.etas)

    def saturated_likelihood(self, point: EvaluatedProblem) -> Floats:
        return counts.truncated_saturated(self.outcomes(point.likelihood.response), *point.etas[1:])


class TruncatedNegativeBinomial(TruncatedPoisson):
    name = "truncated_negative_binomial"
    title = "zero-truncated negative binomial"
    traits = Trait.TRUNCATED | Trait.OVERDISPERSED
    auxiliaries = (counts.THETA,)
    takes_dispersion_formula = True
    fallback = "negative_binomial"
