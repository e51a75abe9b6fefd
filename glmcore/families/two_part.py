"""The base of hurdle and zero-inflated families. The linear predictors are log μ, the zero part's, and any log θ."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np

from glmcore.design.coding import Design, Part
from glmcore.design.frame import Frame
from glmcore.design.predictors import LinearPredictor
from glmcore.errors import InputError
from glmcore.families.base import Response
from glmcore.families.binomial import QuasiBinomial
from glmcore.families.counts import count_distribution, zero_modified_variance
from glmcore.families.distributions import ZeroModified
from glmcore.families.joint import EvaluatedProblem, FittingProblem, JointFamily
from glmcore.families.links import LINKS, Link
from glmcore.families.poisson import Poisson, invalid_counts
from glmcore.families.traits import Kind
from glmcore.formula.syntax import Node, plain_name
from glmcore.formula.terms import Formula
from glmcore.support.arrays import Floats, Mask

COUNT, ZERO, SHAPE = 0, 1, 2


class TwoPartFamily(JointFamily):
    kind, base_family = Kind.COUNT, "poisson"
    links = ("logit", "probit", "cloglog", "cauchit")
    shares_offsets = True
    count_subject: str
    zero_event: str

    @abstractmethod
    def shares(self, etas: list[Floats], link: Link) -> tuple[Floats, Floats, list[Any]]:
        """The probability of a zero; the factor on every other count's; and the derivatives of that factor's log."""

    def invalid_responses(self, y: Floats) -> list[tuple[Mask, str]]:
        return invalid_counts(y, self.title)

    def read_response(self, frame: Frame, node: Node, weights: Floats) -> Response:
        y = np.rint(super().read_response(frame, node, weights).y)
        if (used := y[weights > 0]).size and used.all():
            raise InputError(
                f"{plain_name(node)} has no zeros, so {self.a_model} has no zero part to estimate. "
                "Use the Poisson or negative binomial family, or their zero-truncated forms."
            )
        if used.size and not used.any():
            raise InputError(f"{plain_name(node)} is 0 in every row used, so there is nothing to explain.")
        return Response(y, weights)

    def design_formulas(self, formula: Formula) -> list[Formula]:
        return [formula, self.zero_part(formula)]

    def sides(self, response: Response) -> list[int]:
        return [COUNT, ZERO]

    def parts(self, designs: list[Design], response: Response, link: Link) -> tuple[Part, ...]:
        count, zero = designs
        columns, subject = slice(count.width, count.width + zero.width), f"the {link.acts_on} of {self.zero_event}"
        return (
            Part("count", "Count part", count, slice(0, count.width), "log", self.count_subject, prefix="count_"),
            Part("zero", "Zero part", zero, columns, link.name, subject, prefix="zero_"),
        )

    def means(self, point: EvaluatedProblem) -> Iterator[tuple[Floats, list[LinearPredictor], list[Floats]]]:
        _, scale, slopes = self.shares(point.etas, point.likelihood.link)
        mean = scale * np.exp(point.etas[COUNT])
        slopes[COUNT] = slopes[COUNT] + 1
        yield mean, point.likelihood.predictors, [mean * slope for slope in slopes]

    def distribution(self, point: EvaluatedProblem) -> ZeroModified:
        eta, other, *shape = point.etas
        base, (eta, *shape) = count_distribution(eta, *shape)
        zero, scale, _ = self.shares([eta, other, *shape], point.likelihood.link)
        return ZeroModified(base, zero, scale)

    def residuals(self, point: EvaluatedProblem) -> tuple[Floats, Floats, Floats]:
        (mean, _, _), y = next(self.means(point)), point.likelihood.response.y
        return mean, y - mean, zero_modified_variance(mean, point.etas[COUNT], *point.etas[SHAPE:])

    def starting_count_part(self, problem: FittingProblem, extra_weights: Floats | float) -> Floats:
        y, weights = problem.response.y, problem.response.weights
        return problem.rough_fit(COUNT, Poisson(), LINKS["log"], Response(y, weights * extra_weights))

    def starting_zero_part(self, problem: FittingProblem, event: Mask) -> Floats:
        return problem.rough_fit(ZERO, QuasiBinomial(), problem.link, Response(1.0 * event, problem.response.weights))
