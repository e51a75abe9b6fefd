"""The base class of the ordinal and multinomial families."""

from collections.abc import Iterator

import numpy as np

from glmcore.design.frame import Frame
from glmcore.design.predictors import LinearPredictor
from glmcore.errors import InputError, listing
from glmcore.families.base import Response
from glmcore.families.distributions import Categories
from glmcore.families.joint import EvaluatedProblem, FitState, JointFamily
from glmcore.formula.syntax import Node, column_name, plain_name
from glmcore.formula.values import BasisColumns, as_factor
from glmcore.support.arrays import Floats


class CategoricalFamily(JointFamily):
    most_categories: int

    def read_response(self, frame: Frame, node: Node, weights: Floats) -> Response:
        if isinstance(value := frame.values[node], BasisColumns):
            raise InputError(f"{plain_name(node)} must be one column of categories. Give any counts as weights.")
        factor, name = as_factor(value), column_name(node)
        totals = dict(zip(factor.levels, np.bincount(factor.codes, weights, len(factor.levels)), strict=True))
        seen = tuple(level for level, total in totals.items() if total)
        if len(seen) < 2:
            raise InputError(f"{name} has fewer than two categories in the rows used, so there is nothing to explain.")
        if len(seen) > self.most_categories:
            raise InputError(
                f"{name} has {len(seen):,} categories, and the {self.title} family takes at most "
                f"{self.most_categories}. Merge some, or choose a family for numbers."
            )
        empty = tuple(level for level, total in totals.items() if not total)
        return Response(factor.recoded(seen).codes.astype(float), weights, categories=seen, empty_categories=empty)

    def means(self, point: EvaluatedProblem) -> Iterator[tuple[Floats, list[LinearPredictor], list[Floats]]]:
        """Each category's probability and its derivatives: the likelihood that a row would have if it fell there."""
        for code in range(len(point.likelihood.response.categories)):
            assumed = point.with_outcome(code)
            probability = np.exp(assumed.rows.values)
            yield probability, assumed.likelihood.predictors, [probability * score for score in assumed.rows.scores]

    def distribution(self, point: EvaluatedProblem) -> Categories:
        return Categories(np.array([probability for probability, _, _ in self.means(point)]))

    def residuals(self, point: EvaluatedProblem) -> tuple[Floats, Floats, Floats]:
        own, others = np.exp(point.rows.values), np.abs(np.expm1(point.rows.values))
        return own, others, own * others

    def notes(self, fit: FitState) -> Iterator[str]:
        if empty := fit.point.likelihood.response.empty_categories:
            which = "that category was" if len(empty) == 1 else "those categories were"
            name = column_name(fit.parts[0].design.formula.response)
            yield f"No row used has {name} = {listing(empty, last='or')}, so {which} left out."
