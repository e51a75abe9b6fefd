"""Whether a count is above zero, then how large it is if so, as in `pscl::hurdle`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from glmcore.families.base import Response
from glmcore.families.joint import Curvature, RowLikelihood
from glmcore.families.links import TAILS, Link
from glmcore.families.two_part import COUNT, THETA, ZERO, TwoPartFamily
from glmcore.support.arrays import Floats

if TYPE_CHECKING:
    from glmcore.fitting.joint import JointLikelihood, JointPoint


class HurdlePoisson(TwoPartFamily):
    name = "hurdle_poisson"
    title = "hurdle Poisson"
    count_subject = "the mean count before zeros are set aside"
    zero_event = "a count above zero"

    def informative_weights(self, response: Response, side: int) -> Floats:
        return response.weights * (response.y > 0) if side == COUNT else response.weights

    def _truncated(self, y: Floats, etas: list[Floats]) -> RowLikelihood:
        """Of the count, given that it is above zero."""
        count, zero = self.counts(y, etas), self.counts(None, etas)
        above = -np.expm1(zero.values)
        odds = (1 - above) / above
        pulls = [odds * score for score in zero.scores]

        def curvature() -> Curvature:
            for (i, j, own), (_, _, of_zero) in zip(count.curvature(), zero.curvature(), strict=True):
                yield i, j, own + odds * of_zero - pulls[i] * zero.scores[j] / above

        scores = [score + pull for score, pull in zip(count.scores, pulls, strict=True)]
        return RowLikelihood(count.values - np.log(above), scores, curvature)

    def row_likelihood(self, y: Floats, etas: list[Floats], link: Link) -> RowLikelihood:
        crossed = np.minimum(y, 1)
        count, tails = self._truncated(y, etas), TAILS[link.name](etas[ZERO])
        chance = crossed * tails.below + (1 - crossed) * tails.above + 1e-300
        slope = (2 * crossed - 1) * tails.density / chance
        scores = [crossed * score for score in count.scores]
        scores.insert(ZERO, slope)

        def curvature() -> Curvature:
            yield ZERO, ZERO, slope * (slope - tails.bend)
            yield from ((i * THETA, j * THETA, crossed * values) for i, j, values in count.curvature())

        return RowLikelihood(np.log(chance) + crossed * count.values, scores, curvature)

    def starts(self, likelihood: "JointLikelihood") -> Iterator[Floats]:
        y, weights = likelihood.response.y, likelihood.response.weights
        count = likelihood.rough_fit(COUNT, "poisson", y, weights * (y > 0))
        zero = likelihood.rough_fit(ZERO, "binomial", np.minimum(y, 1), weights)
        yield np.concatenate([count, zero, np.zeros(self.extra_parameters)])

    def shares(self, point: "JointPoint") -> tuple[Floats, Floats, list[Any]]:
        zero, tails = self.counts(None, point.etas), TAILS[point.likelihood.link.name](point.etas[ZERO])
        above = -np.expm1(zero.values)
        slopes = [score * (1 - above) / above for score in zero.scores]
        slopes.insert(ZERO, tails.density / (tails.below + 1e-300))
        return tails.above, tails.below / above, slopes

    def saturated(self, point: "JointPoint") -> Floats:
        """By bisection for the μ whose truncated mean is each distinct count."""
        counts, places = np.unique(point.likelihood.response.y, return_inverse=True)
        shape = [eta[:1] for eta in point.etas[THETA:]]
        low, high = np.full(len(counts), min([0, *np.ravel(shape)]) - 30.0), np.log(counts + 1)
        for _ in range(26):
            eta = (low + high) / 2
            rows = self._truncated(counts, [eta, eta, *shape])
            low, high = np.where(rows.scores[COUNT] > 0, (eta, high), (low, eta))
        return np.where(counts > 1, rows.values, 0)[places]


class HurdleNegativeBinomial(HurdlePoisson):
    name = "hurdle_negative_binomial"
    title = "hurdle negative binomial"
    extra_parameters = 1
