"""A family with a formula for its mean, and further parameters of which the first may have a formula too."""

from abc import abstractmethod
from collections.abc import Iterator
from copy import copy
from typing import Any, Self

import numpy as np

from glmcore.design.coding import Design, Part
from glmcore.design.frame import Frame
from glmcore.design.predictors import LinearPredictor
from glmcore.families.base import BaseFamily, Family, Response
from glmcore.families.joint import EvaluatedProblem, FittingProblem, JointFamily
from glmcore.families.links import LINKS, Link
from glmcore.families.row_likelihood import RowLikelihood
from glmcore.families.traits import Auxiliary, Kind
from glmcore.formula.syntax import Node
from glmcore.formula.terms import DISPERSION, Formula
from glmcore.support.arrays import Floats


class DistributionalFamily(JointFamily):
    """A family whose linear predictors are the mean's, and then the log of each of its `auxiliaries`."""

    starting_glm: Family  # the GLM that it starts from
    mean_follows_link = True  # whether the link gives the response's own mean
    spread_is_modelled = False

    def with_modelled_spread(self) -> Self:
        family = copy(self)
        family.spread_is_modelled, family.is_normal = True, False
        return family

    @property
    def constants(self) -> tuple[Auxiliary, ...]:
        return self.auxiliaries[self.spread_is_modelled :]

    def design_formulas(self, formula: Formula) -> list[Formula]:
        return [formula] if formula.dispersion is None else [formula, formula.dispersion]

    def sides(self, response: Response) -> list[int]:
        return [0, 1] if self.spread_is_modelled else [0]

    def unit(self, response: Response, link: Link) -> float:
        """The size of a large change in the linear predictor: a typical deviation of y, on the link scale."""
        if self.kind not in (Kind.CONTINUOUS, Kind.POSITIVE):
            return 1.0
        y = response.y
        size, gaps = np.array([np.abs(y).mean() or 1]), np.abs(y - np.median(y))
        return float((np.median(gaps) or gaps.mean() or 1) / np.abs(link.derivative(link.to_eta(size), size)).max())

    def parts(self, designs: list[Design], response: Response, link: Link) -> tuple[Part, ...]:
        mean, *spread = designs
        subject = self.subject(mean.formula.response, response, link)
        columns = slice(mean.width, sum(design.width for design in designs))
        # A precision or a shape rises as the spread falls, so it goes by its own name.
        titles = ["Spread" if each.power > 0 else each.heading for each in self.auxiliaries]
        return (
            Part("", "Mean" if spread else "", mean, slice(0, mean.width), link.name, subject),
            *(Part(DISPERSION, titles[0], d, columns, "log", self.auxiliaries[0].title, "dispersion_") for d in spread),
        )

    def starts(self, problem: FittingProblem) -> Iterator[Floats]:
        mean = self.starting_coefficients(problem)
        logs = np.log(self.starting_auxiliaries(problem.response, problem.link.mean(problem.predictors[0].at(mean))))
        spread = problem.nearest_coefficients(1, logs[0]) if self.spread_is_modelled else logs[:1]
        yield np.concatenate([mean, spread, logs[1:]])

    def starting_coefficients(self, problem: FittingProblem) -> Floats:
        return problem.rough_fit(0, self.starting_glm, problem.link, problem.response)

    @abstractmethod
    def distribution_at(self, response: Response, mu: Floats, logs: list[Floats]) -> Any:
        """The response's distribution at the means that the link gives, and these logs of the auxiliaries."""

    @abstractmethod
    def starting_auxiliaries(self, response: Response, mu: Floats) -> list[float]: ...

    def linked_means(self, point: EvaluatedProblem) -> Floats:
        """The inverse link of the first linear predictor. NaN where that is impossible, such as a negative amount."""
        mu, (low, high) = point.likelihood.link.valid_mean(point.etas[0]), self.mean_range
        return np.where((mu < low) | (mu > high), np.nan, mu)

    def means(self, point: EvaluatedProblem) -> Iterator[tuple[Floats, list[LinearPredictor], list[Floats]]]:
        mu, link = self.linked_means(point), point.likelihood.link
        yield mu, point.likelihood.predictors[:1], [link.derivative(point.etas[0], mu) * np.ones_like(mu)]

    def interval_link(self, link: Link) -> Link:
        return link

    def distribution(self, point: EvaluatedProblem) -> Any:
        return self.distribution_at(point.likelihood.response.per_case, self.linked_means(point), point.etas[1:])

    def residuals(self, point: EvaluatedProblem) -> tuple[Floats, Floats, Floats]:
        response, (mean, _, _) = point.likelihood.response, next(self.means(point))
        return mean, response.y - mean, self.variances(point, mean)

    def variances(self, point: EvaluatedProblem, mean: Floats) -> Floats:
        """Each row's variance on the scale of the response, which for trials is a share."""
        response = point.likelihood.response
        return self.distribution(point).var() / (1 if response.trials is None else response.trials**2)

    def saturated_likelihood(self, point: EvaluatedProblem) -> Floats:
        """Each row's log-likelihood where μ = y, with the auxiliaries held as a GLM's deviance holds its dispersion."""
        response, link = point.likelihood.response, LINKS[self.safe_link]
        inside = np.clip(response.y, self.mean_range[0] + 1e-300, self.mean_range[1] - 1e-16)
        return self.row_likelihood(response, [link.to_eta(inside), *point.etas[1:]], link).values


class GlmAsJointFamily(DistributionalFamily):
    """A GLM's family, with its dispersion or θ as one more linear predictor."""

    def __init__(self, family: Family) -> None:
        self.starting_glm = family
        for declared in ("name", "title", "kind", "traits", "links", "auxiliaries", "weights_are_precisions"):
            setattr(self, declared, getattr(family, declared))
        self.takes_dispersion_formula, self.is_normal = family.takes_dispersion_formula, family.is_normal
        self.base_family, self.alternative_families = family.base_family, family.alternative_families

    def read_response(self, frame: Frame, node: Node, weights: Floats) -> Response:
        return self.starting_glm.read_response(frame, node, weights)

    def outcomes(self, response: Response) -> Floats:
        return self.starting_glm.outcomes(response)

    def row_likelihood(self, response: Response, etas: list[Floats], link: Link) -> RowLikelihood:
        return self.starting_glm.row_likelihood(response, etas, link)

    def distribution_at(self, response: Response, mu: Floats, logs: list[Floats]) -> Any:
        return self.starting_glm.distribution_at(response, mu, logs)

    def starting_auxiliaries(self, response: Response, mu: Floats) -> list[float]:
        return self.starting_glm.starting_auxiliaries(response, mu)


def as_joint_family(family: BaseFamily, spread: bool = False) -> JointFamily:
    """The family in the form that `JointLikelihood` takes. With `spread`, it has a dispersion formula."""
    joint = GlmAsJointFamily(family) if isinstance(family, Family) else family
    assert isinstance(joint, JointFamily) and family.has_likelihood
    return joint.with_modelled_spread() if spread and isinstance(joint, DistributionalFamily) else joint
