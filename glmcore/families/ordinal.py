"""Ordered categories: P(y <= j) = F(threshold j - x'b) (McCullagh, 1980), as in `MASS::polr`.

While fitting, the design keeps its intercept and the first threshold is held at zero. Aliased and nearly aliased
columns are then found as in any other model.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from glmcore.design.coding import Design, Part
from glmcore.design.frame import Frame
from glmcore.design.matrix import Indicators, Matrix
from glmcore.design.predictors import LinearPredictor
from glmcore.errors import listing
from glmcore.families.base import Response
from glmcore.families.categorical import CategoricalFamily
from glmcore.families.joint import EvaluatedProblem, FitState, FittingProblem
from glmcore.families.links import TAILS, Link
from glmcore.families.row_likelihood import Curvature, RowLikelihood
from glmcore.families.traits import Kind
from glmcore.formula.syntax import Call, Node, column_name, names_in, walk
from glmcore.formula.terms import Formula
from glmcore.formula.values import LOGICAL, Factor, has_ordered_levels
from glmcore.preparation.level_names import evident_order, is_alphabetical
from glmcore.support.arrays import Floats

OUTER_THRESHOLD = 1e30  # stands for the infinite thresholds at either end


class Ordinal(CategoricalFamily):
    name = base_family = title = "ordinal"
    kind = Kind.ORDERED
    links = ("logit", "probit", "cloglog", "cauchit")
    common_links = links[:3]
    most_categories = 100

    def design_formulas(self, formula: Formula) -> list[Formula]:
        return [replace(formula, intercept=True)]

    def read_response(self, frame: Frame, node: Node, weights: Floats) -> Response:
        response = super().read_response(frame, node, weights)
        if _has_chosen_order(frame, node, response.categories):
            return response
        if (order := evident_order(response.categories)) is None:
            return replace(response, order_is_known=False)
        codes = Factor(response.y.astype(np.intp), response.categories).recoded(order).codes
        return replace(response, y=codes.astype(float), categories=order)

    def sides(self, response: Response) -> list[int]:
        return [0]

    def extra_predictors(self, response: Response, start: int) -> list[LinearPredictor]:
        """Two linear predictors: the threshold above each row's category, and the one below."""
        count, codes = len(response.categories), response.y.astype(np.intp)
        free, predictors = count - 2, []
        for shift, end, outer in ((-1, count - 1, OUTER_THRESHOLD), (-2, 0, -OUTER_THRESHOLD)):
            table = np.eye(count, free, shift)
            if free > 8:
                matrix = Matrix(np.empty((0, len(codes))), np.arange(0), (Indicators(codes, table, np.arange(free)),))
            else:
                matrix = Matrix.of(table.T.take(codes, axis=1))
            predictors.append(LinearPredictor(matrix, slice(start, start + free), (codes == end) * outer))
        return predictors

    def reported(self, response: Response, width: int) -> Floats:
        """The matrix that turns the fitted parameters, which have an intercept, into slopes and thresholds."""
        slopes = width - len(response.categories) + 1
        matrix = np.insert(np.eye(width)[1:], slopes, 0, axis=0)
        matrix[slopes:, 0] = -1
        return matrix

    def parts(self, designs: list[Design], response: Response, link: Link) -> tuple[Part, ...]:
        (design,), levels = designs, response.categories
        slopes = replace(design, terms=tuple(replace(coded, start=coded.start - 1) for coded in design.terms[1:]))
        name = response.labels.of_term(column_name(design.formula.response))
        cuts = tuple(f"{low}|{high}" for low, high in pairwise(levels))
        higher, below = f"the {link.acts_on} of a higher {name}", f"the {link.acts_on} of {name} being at most a level"
        columns = slice(slopes.width, slopes.width + len(cuts))
        return (
            Part("slopes", "Slopes", slopes, slice(0, slopes.width), link.name, higher),
            Part("thresholds", "Thresholds", replace(design, terms=()), columns, link.name, below, constants=cuts),
        )

    def row_likelihood(self, response: Response, etas: list[Floats], link: Link) -> RowLikelihood:
        eta, upper, lower = etas
        top, bottom = TAILS[link.name](upper - eta), TAILS[link.name](lower - eta)
        # Take the difference in whichever tail keeps its digits.
        probability = np.where(bottom.below > 0.5, bottom.above - top.above, top.below - bottom.below) + 1e-300
        up, down = top.density / probability, bottom.density / probability

        def curvature() -> Curvature:
            tops, bottoms = up * (up - top.log_density_slope), down * (down + bottom.log_density_slope)
            mixed = -up * down
            yield from ((1, 1, tops), (2, 2, bottoms), (1, 2, mixed), (0, 0, tops + bottoms + 2 * mixed))
            yield from ((0, 1, -tops - mixed), (0, 2, -bottoms - mixed))

        return RowLikelihood(np.log(probability), [down - up, up, -down], curvature)

    def starts(self, problem: FittingProblem) -> Iterator[Floats]:
        totals = np.bincount(problem.response.y.astype(int), problem.response.weights).cumsum()
        cuts = problem.link.to_eta(totals[:-1] / totals[-1])
        yield np.concatenate([problem.nearest_coefficients(0, -cuts[0]), cuts[1:] - cuts[0]])

    def residuals(self, point: EvaluatedProblem) -> tuple[Floats, Floats, Floats]:
        """Each row's fitted probability, residual and variance. The residual is positive for a high category."""
        own, others, variance = super().residuals(point)
        (eta, upper, lower), tails = point.etas, TAILS[point.likelihood.link.name]
        return own, np.copysign(others, tails(lower - eta).below - tails(upper - eta).above), variance

    def position(self, point: EvaluatedProblem) -> tuple[str, Floats]:
        return "Linear predictor", point.etas[0] - point.parameters[0]

    def notes(self, fit: FitState) -> Iterator[str]:
        yield from super().notes(fit)
        if not (response := fit.point.likelihood.response).order_is_known:
            levels = listing(response.categories, 8)
            yield f"The categories are taken in alphabetical order: {levels}. Check that order."


def _has_chosen_order(frame: Frame, node: Node, levels: tuple[str, ...]) -> bool:
    if not isinstance(frame.values[node], Factor) or not is_alphabetical(levels):
        return True
    calls = (part for part in walk(node) if isinstance(part, Call) and part.function in ("factor", "ordered", "cut"))
    if levels == LOGICAL or any(call.keywords or len(call.arguments) > 1 for call in calls):
        return True
    return any(has_ordered_levels(frame.data[name]) for name in names_in(node) if name in frame.data)
