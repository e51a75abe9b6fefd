"""Unordered categories: the log odds of each against the first, as in `nnet::multinom`."""

from collections.abc import Iterator
from functools import reduce

import numpy as np

from glmcore.design.coding import Design, Part
from glmcore.errors import InputError
from glmcore.families.base import Response
from glmcore.families.categorical import CategoricalFamily
from glmcore.families.joint import EvaluatedProblem, FittingProblem
from glmcore.families.links import Link
from glmcore.families.row_likelihood import Curvature, RowLikelihood
from glmcore.families.traits import Kind
from glmcore.formula.terms import Formula
from glmcore.support.arrays import Floats


class Multinomial(CategoricalFamily):
    name = base_family = title = "multinomial"
    kind = Kind.NOMINAL
    links = ("logit",)
    most_categories = 30

    def design_formulas(self, formula: Formula) -> list[Formula]:
        if formula.offsets:
            raise InputError("A multinomial model takes no offset or exposure. Remove it, or make it a predictor.")
        return [formula]

    def sides(self, response: Response) -> list[int]:
        return [0] * (len(response.categories) - 1)

    def parts(self, designs: list[Design], response: Response, link: Link) -> tuple[Part, ...]:
        (design,), (baseline, *others) = designs, response.categories
        parts = []
        for i, name in enumerate(others):
            own, other = (response.labels.level_of(design.formula.response, level) for level in (name, baseline))
            title, subject = f"{own} against {other}", f"the odds of {own} rather than {other}"
            columns = slice(i * design.width, (i + 1) * design.width)
            parts.append(Part(name, title, design, columns, "logit", subject, prefix=f"{name}:"))
        return tuple(parts)

    def row_likelihood(self, response: Response, etas: list[Floats], link: Link) -> RowLikelihood:
        highest = reduce(np.maximum, etas, np.zeros(1))
        shares = [np.exp(eta - highest) for eta in etas]
        total = sum(shares, np.exp(-highest))
        values, scores = -highest - np.log(total), []
        for code, (eta, share) in enumerate(zip(etas, shares, strict=True), 1):
            share /= total
            here = (response.y == code).astype(float)
            values += here * eta
            scores.append(here - share)

        def curvature() -> Curvature:
            for i, share in enumerate(shares):
                yield i, i, share * (1 - share)
                opposite = -share
                yield from ((i, j, opposite * shares[j]) for j in range(i + 1, len(shares)))

        return RowLikelihood(values, scores, curvature)

    def starts(self, problem: FittingProblem) -> Iterator[Floats]:
        """Starting parameters, one Newton step from constant shares, where the information needs only one X'WX."""
        y, weights = problem.response.y, problem.response.weights
        shares = np.bincount(y.astype(int), weights) / weights.sum()
        ratios = (y == np.arange(len(shares))[:, None]) / shares[:, None]
        # The step overshoots for a rare category, so it is damped there.
        damping = np.minimum(10 * np.minimum(shares[1:], shares[0]), 1)[:, None]
        etas = np.log(shares[1:, None] / shares[0]) + damping * (ratios[1:] - ratios[0])
        yield problem.nearest_coefficients(0, etas).ravel()

    def position(self, point: EvaluatedProblem) -> tuple[str, Floats]:
        """The title and the values to plot residuals against: the baseline category's probability."""
        return f"Fitted probability of {point.likelihood.response.categories[0]}", next(self.means(point))[0]
