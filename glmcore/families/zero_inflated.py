"""Some rows can only be zero, and the rest are counts that may be, as in `pscl::zeroinfl`."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from glmcore.families.base import Response
from glmcore.families.counts import THETA
from glmcore.families.joint import Evaluation, FitState, Problem
from glmcore.families.links import TAILS, Link
from glmcore.families.rows import Curvature, RowLikelihood
from glmcore.families.traits import Trait
from glmcore.families.two_part import SHAPE, ZERO, TwoPartFamily
from glmcore.support.arrays import Floats

VAGUE = 0.75  # a typical row's interval for its chance of being an extra zero says nothing once it is this wide


class ZeroInflatedPoisson(TwoPartFamily):
    name = "zero_inflated_poisson"
    title = "zero-inflated Poisson"
    traits = Trait.INFLATED
    count_subject = "the mean count of rows that are not always zero"
    zero_event = "being an extra zero"
    has_local_optima = True
    shares_offsets = False  # more exposure cannot make an extra zero likelier

    def row_likelihood(self, response: Response, etas: list[Floats], link: Link) -> RowLikelihood:
        count, tails = self.counts(response.y, etas), TAILS[link.name](etas[ZERO])
        is_zero = (response.y == 0).astype(float)
        # For a row above zero the count's own probability is left out here, as it could underflow.
        ordinary = tails.above * np.exp(count.values * is_zero) + 1e-300
        chance = ordinary + tails.below * is_zero
        counted = ordinary / chance  # the probability that the row came from the count part
        leaving = tails.density / (tails.above + 1e-300)
        slope = is_zero * tails.density / chance - counted * leaving
        scores = [counted * score for score in count.scores]

        def curvature() -> Curvature:
            yield ZERO, ZERO, slope * (slope - tails.bend)
            doubt = is_zero * tails.below / chance
            for i, j, values in count.curvature():
                yield i * SHAPE, j * SHAPE, counted * values - doubt * scores[i] * count.scores[j]
            for i, score in enumerate(scores):
                yield min(ZERO, i * SHAPE), max(ZERO, i * SHAPE), score * (slope + leaving)

        return RowLikelihood(np.log(chance) + count.values * (1 - is_zero), [scores[0], slope, *scores[1:]], curvature)

    def starts(self, problem: Problem) -> Iterator[Floats]:
        """Optima differ in which part explains the zeros, and in which rows the extra zeros lie."""
        y, shape = problem.response.y, np.zeros(self.extra_parameters)
        above, zeros = self.rough_counts(problem, np.where(y > 0, 1, 0.1)), self.rough_zeros(problem, y == 0)
        yield np.concatenate([above, zeros, shape])
        every = self.rough_counts(problem, 1)
        rare = problem.nearest(ZERO, float(problem.link.of_mean(np.mean(y == 0) / 4)))
        pattern = zeros - problem.nearest(ZERO, float(problem.link.of_mean(np.mean(y == 0))))
        for count, steepness in ((every, 0), (every, -2), (above, 3)):
            yield np.concatenate([count, rare + steepness * pattern, shape])

    def shares(self, etas: list[Floats], link: Link) -> tuple[Floats, Floats, list[Any]]:
        tails = TAILS[link.name](etas[ZERO])
        zero = tails.below + tails.above * np.exp(self.counts(None, etas).values)
        return zero, tails.above, [0, -tails.density / (tails.above + 1e-300), 0][: len(etas)]

    def saturated(self, point: Evaluation) -> Floats:
        y = point.likelihood.response.y
        return np.where(y > 0, self.counts(y, [np.log(y + 1e-300), *point.etas[ZERO:]]).values, 0)

    def is_vague(self, fit: FitState) -> bool:
        return bool(fit.infinite[fit.parts[ZERO].columns].any() or np.median(fit.predictor_errors(ZERO)) > 1)

    def notes(self, fit: FitState) -> Iterator[str]:
        zero, point = fit.parts[ZERO], fit.point
        plain = "negative binomial" if self.extra_parameters else "Poisson"
        eta, errors, below = point.etas[ZERO], fit.predictor_errors(ZERO), point.likelihood.link.mean
        if below(eta).max() < 1e-6:
            yield f"The zero part is not identified: there are no extra zeros, so this is the plain {plain} fit."
        elif fit.infinite[zero.columns].any():
            yield (
                "The zero part is not identified: its best fit makes an extra zero impossible or certain in some rows. "
                "Give it fewer predictors, or use a hurdle model."
            )
        elif np.median(below(eta + 2 * errors) - below(eta - 2 * errors)) > VAGUE:
            yield (
                f"The zero part is barely identified: the data cannot tell extra zeros from {plain} ones. "
                "Give it fewer predictors, or use a hurdle model."
            )


class ZeroInflatedNegativeBinomial(ZeroInflatedPoisson):
    name = "zero_inflated_negative_binomial"
    title = "zero-inflated negative binomial"
    traits = Trait.INFLATED | Trait.OVERDISPERSED
    auxiliaries = (THETA,)
