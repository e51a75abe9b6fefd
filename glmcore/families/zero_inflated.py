"""Zero-inflated counts: some rows can only be zero, and the rest are counts (Lambert, 1992; `pscl::zeroinfl`)."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from glmcore.families.base import Response
from glmcore.families.counts import THETA, count_likelihood
from glmcore.families.joint import EvaluatedProblem, FitState, FittingProblem
from glmcore.families.links import TAILS, Link
from glmcore.families.row_likelihood import Curvature, RowLikelihood
from glmcore.families.traits import Trait
from glmcore.families.two_part import COUNT, SHAPE, ZERO, TwoPartFamily
from glmcore.support.arrays import Floats

WIDEST_USEFUL_INTERVAL = 0.75  # for a typical row's chance of being an extra zero


class ZeroInflatedPoisson(TwoPartFamily):
    name = "zero_inflated_poisson"
    title = "zero-inflated Poisson"
    traits = Trait.INFLATED
    count_subject = "the mean count of rows that are not always zero"
    zero_event = "being an extra zero"
    has_local_optima = True
    shares_offsets = False  # more exposure cannot make an extra zero likelier

    def row_likelihood(self, response: Response, etas: list[Floats], link: Link) -> RowLikelihood:
        count, tails = count_likelihood(response.y, etas[COUNT], *etas[SHAPE:]), TAILS[link.name](etas[ZERO])
        is_zero = (response.y == 0).astype(float)
        # For a row above zero the count's own probability is left out here, as it could underflow.
        ordinary = tails.above * np.exp(count.values * is_zero) + 1e-300
        chance = ordinary + tails.below * is_zero
        is_count = ordinary / chance  # the probability that the row came from the count part
        hazard = tails.density / (tails.above + 1e-300)
        slope = is_zero * tails.density / chance - is_count * hazard
        scores = [is_count * score for score in count.scores]

        def curvature() -> Curvature:
            yield ZERO, ZERO, slope * (slope - tails.log_density_slope)
            is_extra = is_zero * tails.below / chance
            for i, j, values in count.curvature():
                yield i * SHAPE, j * SHAPE, is_count * values - is_extra * scores[i] * count.scores[j]
            for i, score in enumerate(scores):
                yield min(ZERO, i * SHAPE), max(ZERO, i * SHAPE), score * (slope + hazard)

        return RowLikelihood(np.log(chance) + count.values * (1 - is_zero), [scores[0], slope, *scores[1:]], curvature)

    def starts(self, problem: FittingProblem) -> Iterator[Floats]:
        """Several starting points, as optima differ in which part explains the zeros and where the extra ones lie."""
        y, shape = problem.response.y, np.zeros(self.extra_parameters)
        above = self.starting_count_part(problem, np.where(y > 0, 1, 0.1))
        zeros = self.starting_zero_part(problem, y == 0)
        yield np.concatenate([above, zeros, shape])
        every = self.starting_count_part(problem, 1)
        rare = problem.nearest_coefficients(ZERO, float(problem.link.to_eta(np.mean(y == 0) / 4)))
        pattern = zeros - problem.nearest_coefficients(ZERO, float(problem.link.to_eta(np.mean(y == 0))))
        for count, steepness in ((every, 0), (every, -2), (above, 3)):
            yield np.concatenate([count, rare + steepness * pattern, shape])

    def shares(self, etas: list[Floats], link: Link) -> tuple[Floats, Floats, list[Any]]:
        """The probability of a zero, the factor on every other count's, and the derivatives of that factor's log."""
        tails = TAILS[link.name](etas[ZERO])
        zero = tails.below + tails.above * np.exp(count_likelihood(None, etas[COUNT], *etas[SHAPE:]).values)
        return zero, tails.above, [0, -tails.density / (tails.above + 1e-300), 0][: len(etas)]

    def saturated_likelihood(self, point: EvaluatedProblem) -> Floats:
        y = point.likelihood.response.y
        return np.where(y > 0, count_likelihood(y, np.log(y + 1e-300), *point.etas[SHAPE:]).values, 0)

    def is_weakly_identified(self, fit: FitState) -> bool:
        return bool(fit.infinite[fit.parts[ZERO].columns].any() or np.median(fit.predictor_std_errors(ZERO)) > 1)

    def notes(self, fit: FitState) -> Iterator[str]:
        zero, point = fit.parts[ZERO], fit.point
        plain = "negative binomial" if self.extra_parameters else "Poisson"
        eta, errors, below = point.etas[ZERO], fit.predictor_std_errors(ZERO), point.likelihood.link.mean
        if below(eta).max() < 1e-6:
            yield f"The zero part is not identified: there are no extra zeros, so this is the plain {plain} fit."
        elif fit.infinite[zero.columns].any():
            yield (
                "The zero part is not identified: its best fit makes an extra zero impossible or certain in some rows. "
                "Give it fewer predictors, or use a hurdle model."
            )
        elif np.median(below(eta + 2 * errors) - below(eta - 2 * errors)) > WIDEST_USEFUL_INTERVAL:
            yield (
                f"The zero part is barely identified: the data cannot tell extra zeros from {plain} ones. "
                "Give it fewer predictors, or use a hurdle model."
            )


class ZeroInflatedNegativeBinomial(ZeroInflatedPoisson):
    name = "zero_inflated_negative_binomial"
    title = "zero-inflated negative binomial"
    traits = Trait.INFLATED | Trait.OVERDISPERSED
    auxiliaries = (THETA,)
