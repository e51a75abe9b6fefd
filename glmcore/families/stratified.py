"""Families that compare rows only within a stratum, whose own baseline drops out: Cox's, and matched sets."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from glmcore.design.coding import Design, Part
from glmcore.design.frame import Frame
from glmcore.design.matrix import Matrix
from glmcore.design.predictors import LinearPredictor
from glmcore.errors import InputError
from glmcore.families.base import Response
from glmcore.families.binomial import Binomial
from glmcore.families.censored import read_censored
from glmcore.families.distributions import ScipyDistribution
from glmcore.families.joint import EvaluatedProblem, FittingProblem, JointFamily
from glmcore.families.links import Link
from glmcore.families.matched_sets import ConditionalLikelihood
from glmcore.families.risk_sets import PartialLikelihood
from glmcore.families.row_likelihood import RowLikelihood
from glmcore.families.traits import Kind
from glmcore.formula.syntax import Node, plain_name
from glmcore.formula.terms import Formula
from glmcore.support.arrays import Floats, Integers


def centred_within(strata: Integers | None, values: Floats, weights: Floats) -> Floats:
    """The values less their weighted mean in each stratum."""
    if strata is None:
        return values - values @ weights / weights.sum()
    return values - (np.bincount(strata, values * weights) / (np.bincount(strata, weights) + 1e-300))[strata]


class StratifiedFamily(JointFamily):
    """A family with one linear predictor and no intercept. Its mean is a ratio to a row whose predictors are zero."""

    has_baselines = True
    why_no_maximum = "a predictor sorts the outcomes perfectly"

    @property
    def mean_range(self) -> tuple[float, float]:
        return 0, np.inf

    def design_formulas(self, formula: Formula) -> list[Formula]:
        return [formula]

    def sides(self, response: Response) -> list[int]:
        return [0]

    def working_matrix(self, matrix: Matrix, response: Response) -> Matrix:
        weights, columns = self.informative_weights(response, 0), np.empty((matrix.width, matrix.height))
        for column, raw in zip(columns, matrix.columns(), strict=True):
            column[:] = centred_within(response.strata, raw, weights)
            column *= np.square(column) @ weights > 1e-26 * (np.square(raw) @ weights)  # or it is only rounding
        return Matrix.of(columns)

    def parts(self, designs: list[Design], response: Response, link: Link) -> tuple[Part, ...]:
        (design,) = designs
        subject = self.subject(design.formula.response, response, link)
        return (Part("", "", design, slice(0, design.width), link.name, subject),)

    def starts(self, problem: FittingProblem) -> Iterator[Floats]:
        yield np.zeros(problem.predictors[0].matrix.width)

    def means(self, point: EvaluatedProblem) -> Iterator[tuple[Floats, list[LinearPredictor], list[Floats]]]:
        yield (ratios := np.exp(point.etas[0])), point.likelihood.predictors, [ratios]

    def _centred(self, response: Response, eta: Floats) -> Floats:
        return centred_within(response.strata, eta, response.weights)


class Cox(StratifiedFamily):
    """Proportional hazards over a baseline of any shape (Cox, 1972)."""

    name = base_family = "cox"
    title = "Cox"
    kind = Kind.TIME
    links = ("log",)
    takes_censoring = True
    alternative_families = ("weibull", "lognormal")

    def invalid_responses(self, y: Floats) -> list[tuple[Any, str]]:
        return [(y < 0, "A time cannot be negative.")]

    def read_response(self, frame: Frame, node: Node, weights: Floats) -> Response:
        response = read_censored(self, frame, node, weights)
        assert response.censoring is not None
        if (wrong := response.censoring < 0).any():
            where = f"{response.name(node)} {frame.where(wrong, response.y)}"
            raise InputError(f"{where}, as an upper bound. A Cox model takes none: use the Weibull or lognormal.")
        return response

    def subject(self, node: Node, response: Response, link: Link) -> str:
        return "the hazard"

    def informative_weights(self, response: Response, side: int) -> Floats:
        return response.weights * (response.risk_sets.last > response.risk_sets.first)

    def partial_likelihood(self, response: Response, eta: Floats, emphasis: Floats | float = 1.0) -> PartialLikelihood:
        return PartialLikelihood(response.risk_sets, self._centred(response, eta), emphasis)

    def row_likelihood(self, response: Response, etas: list[Floats], link: Link) -> RowLikelihood:
        partial = self.partial_likelihood(response, etas[0])
        return RowLikelihood(partial.values, [partial.scores], lambda: [(0, 0, partial.expected)], partial)

    def residuals(self, point: EvaluatedProblem) -> tuple[Floats, Floats, Floats]:
        """Each row's expected number of events, its martingale residual, and that one's variance."""
        expected = point.rows.curvature_in(0)
        return expected, point.rows.scores[0], expected

    def saturated_likelihood(self, point: EvaluatedProblem) -> Floats:
        """The likelihood that gives the deviance residuals of Therneau, Grambsch and Fleming (1990)."""
        expected, martingale, _ = self.residuals(point)
        return point.rows.values - martingale - np.log(np.where(point.likelihood.response.observed, expected, 1))

    def distribution(self, point: EvaluatedProblem) -> Any:
        """An exponential time for each row that has the row's own cumulative hazard by its own time."""
        response, expected = point.likelihood.response, self.residuals(point)[0]
        lead = response.y > 0
        return ScipyDistribution("expon", lead - 1.0, np.where(lead, response.y, 1) / (expected + 1e-200))

    def position(self, point: EvaluatedProblem) -> tuple[str, Floats]:
        return "Log relative hazard", self._centred(point.likelihood.response, point.etas[0])


class ConditionalLogistic(StratifiedFamily):
    """Logistic regression within matched sets, which the binomial family becomes beside strata()."""

    name = "binomial"
    title = "conditional logistic"
    kind, base_family = Kind.TRIALS, "conditional_logistic"
    links = ("logit",)
    can_sample_rows = False

    def read_response(self, frame: Frame, node: Node, weights: Floats) -> Response:
        response = Binomial().read_response(frame, node, weights)
        if response.trials is not None:
            raise InputError(f"Matched sets need a row for each person, with {plain_name(node)} as yes or no.")
        return response

    def informative_weights(self, response: Response, side: int) -> Floats:
        return response.matched_sets.is_informative[response.matched_sets.codes] * 1.0

    def row_likelihood(self, response: Response, etas: list[Floats], link: Link) -> RowLikelihood:
        within = ConditionalLikelihood(response.matched_sets, etas[0])
        return RowLikelihood(within.values, [response.y - within.chances], lambda: [(0, 0, within.variances)], within)

    def residuals(self, point: EvaluatedProblem) -> tuple[Floats, Floats, Floats]:
        """Each row's chance of being one of its set's cases, its departure from that, and its variance."""
        chances = point.likelihood.response.y - point.rows.scores[0]
        return chances, point.rows.scores[0], chances * (1 - chances)

    def saturated_likelihood(self, point: EvaluatedProblem) -> Floats:
        """The likelihood that gives each row the deviance residual of its own chance."""
        return point.rows.values - np.log1p(-np.abs(point.rows.scores[0]))

    def distribution(self, point: EvaluatedProblem) -> Any:
        return ScipyDistribution("binom", 1, np.clip(self.residuals(point)[0], 0, 1))

    def position(self, point: EvaluatedProblem) -> tuple[str, Floats]:
        return "Chance of being the case", self.residuals(point)[0]
