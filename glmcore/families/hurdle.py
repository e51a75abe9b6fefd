"""Hurdle models: whether a count is above zero, then how large it is if so (Mullahy, 1986; `pscl::hurdle`)."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from glmcore.families.base import Response
from glmcore.families.counts import THETA, chance_above_zero, truncated_likelihood, truncated_saturated
from glmcore.families.joint import EvaluatedProblem, FittingProblem
from glmcore.families.links import TAILS, Link
from glmcore.families.row_likelihood import Curvature, RowLikelihood
from glmcore.families.traits import Trait
from glmcore.families.two_part import COUNT, SHAPE, ZERO, TwoPartFamily
from glmcore.support.arrays import Floats


class HurdlePoisson(TwoPartFamily):
    name = "hurdle_poisson"
    title = "hurdle Poisson"
    traits = Trait.HURDLE
    count_subject = "the mean count before zeros are set aside"
    zero_event = "a count above zero"

    def informative_weights(self, response: Response, side: int) -> Floats:
        return response.weights * (response.y > 0) if side == COUNT else response.weights

    def row_likelihood(self, response: Response, etas: list[Floats], link: Link) -> RowLikelihood:
        positive = np.minimum(response.y, 1)
        count, tails = truncated_likelihood(response.y, etas[COUNT], *etas[SHAPE:]), TAILS[link.name](etas[ZERO])
        chance = positive * tails.below + (1 - positive) * tails.above + 1e-300
        slope = (2 * positive - 1) * tails.density / chance
        scores = [positive * score for score in count.scores]
        scores.insert(ZERO, slope)

        def curvature() -> Curvature:
            yield ZERO, ZERO, slope * (slope - tails.log_density_slope)
            yield from ((i * SHAPE, j * SHAPE, positive * values) for i, j, values in count.curvature())

        return RowLikelihood(np.log(chance) + positive * count.values, scores, curvature)

    def starts(self, problem: FittingProblem) -> Iterator[Floats]:
        positive = problem.response.y > 0
        count, zero = self.starting_count_part(problem, positive), self.starting_zero_part(problem, positive)
        yield np.concatenate([count, zero, np.zeros(self.extra_parameters)])

    def shares(self, etas: list[Floats], link: Link) -> tuple[Floats, Floats, list[Any]]:
        """The probability of a zero, the factor on every other count's, and the derivatives of that factor's log."""
        (above, slopes), tails = chance_above_zero(etas[COUNT], *etas[SHAPE:]), TAILS[link.name](etas[ZERO])
        slopes.insert(ZERO, tails.density / (tails.below + 1e-300))
        return tails.above, tails.below / above, slopes

    def saturated_likelihood(self, point: EvaluatedProblem) -> Floats:
        return truncated_saturated(point.likelihood.response.y, *point.etas[SHAPE:])


class HurdleNegativeBinomial(HurdlePoisson):
    name = "hurdle_negative_binomial"
    title = "hurdle negative binomial"
    traits = Trait.HURDLE | Trait.OVERDISPERSED
    auxiliaries = (THETA,)
