"""The checks' inputs for each kind of model without random terms."""

import itertools
from dataclasses import replace
from functools import reduce

import numpy as np
from scipy import special

from glmcore.diagnosis.inputs.base import CHEAP, CheckInputs, FormulaPart, ScoreBlock
from glmcore.diagnosis.pearson_distribution import repeats_of
from glmcore.families import Family
from glmcore.families.negative_binomial import NegativeBinomial
from glmcore.families.poisson import Poisson
from glmcore.families.row_likelihood import RowLikelihood
from glmcore.families.two_part import SHAPE, ZERO, TwoPartFamily
from glmcore.fitting.joint.likelihood import JointPoint
from glmcore.models.model import Model
from glmcore.support.arrays import Floats, Integers
from glmcore.support.lazy import cached_property
from glmcore.tables.observations import quantile_residuals

CUTS = [1, 2]  # an ordinal model's blocks for the cut above each row's category, and the one below


class GlmInputs(CheckInputs):
    kernel: Family
    family: Family

    def __init__(self, model: Model) -> None:
        separation, self.point = model.glm.estimate.separation, model.glm.estimate.point
        self.rows = slice(None) if separation is None else np.flatnonzero(~separation.rows)
        self.response, self.kernel = self.point.likelihood.response, model.glm.family
        self.eta, self.mu = self.point.eta, self.point.mu
        self.rank = len(self.point.coefficients) - (model.fit.rank - model.fit.df_model)
        self.repeats, self.shrinkage = repeats_of(model.family, self.response, self.eta)
        super().__init__(model)

    @cached_property
    def blocks(self) -> list[ScoreBlock]:
        scores = self.point.row_scores
        if self.model.spec.method == "firth":
            scores = scores + self.point.leverage * self.model.link.second_derivative_ratio(self.eta, self.mu) / 2
        root = self.point.covariance_root / np.sqrt(self.shrinkage)
        return [ScoreBlock(self.point.likelihood.matrix, root, scores * self.shrinkage)]

    @cached_property
    def information(self) -> Floats:
        return self.point.likelihood.working_weights(self.eta, self.mu)[None, None] * self.shrinkage

    @cached_property
    def sides(self) -> list[FormulaPart]:
        return [FormulaPart(self.formula, self.predictors_of(self.formula), [0])]

    @cached_property
    def residuals(self) -> Floats:
        return (self.response.y - self.mu) * np.sqrt(self.weights / self.family.variance(self.mu))

    @cached_property
    def deviances(self) -> Floats:
        return np.maximum(self.family.unit_deviance(self.response.y, self.mu) * self.weights, 0)

    @cached_property
    def leverage(self) -> Floats:
        if self.n * self.rank > CHEAP and self.n > 20 * self.rank:
            return super().leverage
        return np.minimum(self.point.leverage / self.repeats, 1)


class JointInputs(CheckInputs):
    """The inputs of a fit with several linear predictors, on its well-conditioned working columns."""

    def __init__(self, model: Model) -> None:
        self.point, self.rank = self._point_and_rank(model)
        self.rows, self.response, self.eta = slice(None), model.response, self.point.etas[0]
        self.repeats, self.shrinkage = repeats_of(model.family, self.response, self.eta)
        super().__init__(model)

    def _point_and_rank(self, model: Model) -> tuple[JointPoint, float]:
        """The fitted point, and the degrees of freedom that it spends."""
        return model.joint.estimate.point, model.fit.information_root.shape[1] - (model.fit.rank - model.fit.df_model)

    @cached_property
    def blocks(self) -> list[ScoreBlock]:
        root, weights = self._root(), self.point.likelihood.copies * self.shrinkage
        pairs = zip(self.point.likelihood.predictors, self.point.rows.scores, strict=True)
        return [ScoreBlock(predictor.matrix, root[predictor.columns], scores * weights) for predictor, scores in pairs]

    def _root(self) -> Floats:
        return self.model.joint.estimate.working_root / np.sqrt(self.shrinkage)

    @cached_property
    def information(self) -> Floats:
        return self._curvature(self.point.rows)

    def _root_for_own_information(self, root: Floats) -> Floats:
        """The covariance root, corrected for an `information` that is not the observed one."""
        predictors, whitened = self.point.likelihood.predictors, np.zeros((root.shape[1],) * 2)
        if penalty := self.point.likelihood.penalty:
            whitened += root.T @ penalty.matrix @ root * self.shrinkage
        for (i, left), (j, right) in itertools.combinations_with_replacement(enumerate(predictors), 2):
            gram = left.matrix.cross_gram(right.matrix, self.information[i, j])
            part = root[left.columns].T @ gram @ root[right.columns]
            whitened += part if i == j else part + part.T
        if self.model.is_mixed:
            pairs = zip(predictors, self.information[0], strict=True)
            pulls = reduce(np.add, (each.matrix.times(root[each.columns].T) * weights for each, weights in pairs))
            whitened -= self.group_moves(pulls) @ pulls.T
        sizes, axes = np.linalg.eigh(np.nan_to_num(whitened))
        return root @ (axes / np.sqrt(np.maximum(sizes, 1e-3))) @ axes.T

    def _curvature(self, rows: RowLikelihood) -> Floats:
        information = np.zeros((len(rows.scores), len(rows.scores), self.n))
        for i, j, values in rows.curvature():
            information[i, j] = information[j, i] = values * self.point.likelihood.copies * self.shrinkage
        return information

    @cached_property
    def sides(self) -> list[FormulaPart]:
        model, owners = self.model, self.model.joint.family.sides(self.response)
        return [
            FormulaPart(
                design.formula,
                self.predictors_of(design.formula),
                [block for block, owner in enumerate(owners) if owner == side],
                model.parts[side].name if self.family.two_part else "",
            )
            for side, design in enumerate(model.joint.designs)
            if design.formula is not self.formula.dispersion
        ]


class DistributionalInputs(JointInputs):
    """The inputs where the spread is fitted with the mean, so each row is judged within its own distribution."""

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.kernel, self.mu = None, model.link.mean(self.eta)

    @property
    def mean_weights(self) -> Floats:
        return self.model.joint.mean_weights

    @cached_property
    def information(self) -> Floats:
        """Nearly the expected information, as the observed one is negative in the far rows of long tails."""
        information, expected = self._curvature(self.point.rows), self.mean_weights
        information[0, 0] = expected * (information[0, 0].sum() / expected.sum())
        if self.family.weights_are_precisions:  # the mean is then orthogonal to the rest
            copies = self.point.likelihood.copies
            information[0, 1:] = information[1:, 0] = 0
            information[1:, 1:] = information[1:, 1:].sum(axis=2, keepdims=True) * (copies / copies.sum())
        return information

    def _root(self) -> Floats:
        return self._root_for_own_information(super()._root())

    @cached_property
    def normal_scores(self) -> Floats:
        return np.nan_to_num(quantile_residuals(self.model))

    @cached_property
    def residuals(self) -> Floats:
        if not self.family.discrete:
            return self.normal_scores
        return self.model.residuals.pearson * np.sqrt(self.response.counts / self.point.likelihood.copies)

    @cached_property
    def deviances(self) -> Floats:
        """The squared normal score of the tail that a row begins."""
        if not self.family.discrete:
            return self.normal_scores**2
        below, mass = self.model.distribution().cdf_and_pmf(self.model.fit.outcomes)
        return special.ndtri(np.clip(np.minimum(below, np.maximum(1 - below, 0) + mass), 1e-300, 0.5)) ** 2

    @cached_property
    def shows_dispersion(self) -> bool:
        return not self.family.auxiliaries


class CategoricalInputs(JointInputs):
    has_one_mean = False

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.kernel, self.mu = None, self.eta

    @cached_property
    def residuals(self) -> Floats:
        return self.model.residuals.pearson

    @cached_property
    def deviances(self) -> Floats:
        return -2 * self.point.rows.values

    @cached_property
    def outcome_probabilities(self) -> Floats:
        return self.model.distribution().probabilities

    @property
    def linked(self) -> tuple[Floats, list[int]]:
        """The linear predictors of the cuts above and below each row, for an ordinal model's test of its link."""
        cuts = np.array(self.point.etas)[CUTS] - self.typical_eta
        return np.where(np.abs(cuts) < 1e20, cuts, 0), CUTS

    @property
    def series(self) -> Floats:
        return np.array([self.point.rows.scores[block] for block in self.sides[0].blocks])

    def hat_between(self, firsts: Integers, seconds: Integers) -> float:
        """The mean hat entry over all blocks: a rare first category makes each unsure, but not their differences."""
        own = self.sides[0].blocks

        def moves(rows: Integers) -> tuple[Floats, float]:
            information = self.information[..., rows][own] / self.repeats[rows]
            etas = np.array([block.matrix.rows(rows).times(block.root.T) for block in self.blocks])
            return information.transpose(2, 0, 1) @ etas.transpose(2, 0, 1), np.abs(information[own, own]).sum()

        (left, total), (right, _) = moves(firsts), moves(seconds)
        return float(np.vdot(left, right) / total)


class TwoPartInputs(JointInputs):
    """The inputs of a hurdle or zero-inflated model, whose counts above zero follow the truncated kernel."""

    kernel: Family
    family: TwoPartFamily
    has_one_mean = False

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.kernel = NegativeBinomial(max(self.theta, 1e-8)) if self.theta < np.inf else Poisson()
        self.mu, self.above = np.exp(np.clip(self.eta, -18, 300)), self.response.y > 0

    @cached_property
    def information(self) -> Floats:
        """The expected information, as a mixture's observed one can be negative. Only θ's is the observed one."""
        family, point = self.family, self.point
        at_zero, above = (
            self._curvature(family.row_likelihood(replace(self.response, y=y), point.etas, self.model.link))
            for y in (np.zeros(self.n), np.maximum(self.mu / self.selection, 1))
        )
        information = above + family.shares(point.etas, self.model.link)[0] * (at_zero - above)
        if family.extra_parameters:
            information[SHAPE, SHAPE] = self._curvature(point.rows)[SHAPE, SHAPE]
        return information

    def _root(self) -> Floats:
        return self._root_for_own_information(super()._root())

    @property
    def linked(self) -> tuple[Floats, list[int]]:
        return np.clip(self.point.etas[ZERO], -10, 10), [ZERO]

    @cached_property
    def selection(self) -> Floats:
        return -np.expm1(-self.kernel.unit_deviance(np.zeros(1), self.mu) / 2)

    @cached_property
    def residuals(self) -> Floats:
        mean = self.mu / self.selection
        variance = self.kernel.variance(self.mu) / self.selection - mean * (mean - self.mu)
        return (self.response.y - mean) * self.above / np.sqrt(np.maximum(variance, 1e-7))

    @cached_property
    def pearson(self) -> float:
        """The Pearson statistic, scaled as if every row were above zero so that it goes with `df`."""
        return super().pearson * self.df / max(self.repeats @ self.above - self.spent_on_the_mean, 1)

    @cached_property
    def deviances(self) -> Floats:
        return self.above * np.maximum(
            self.kernel.unit_deviance(self.response.y, self.mu) + 2 * np.log(self.selection), 0
        )

    @property
    def series(self) -> Floats:
        return self.model.residuals.pearson[None]
