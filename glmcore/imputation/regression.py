"""A regression in every chain, whose parameters are drawn from their posterior as its columns change."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from glmcore.families.row_likelihood import Curvature
from glmcore.imputation.group_effects import ChainEffects, quadratic_forms
from glmcore.imputation.linear_algebra import inverse_roots, products
from glmcore.support.arrays import Floats, Integers

PRIOR_SD = 3  # units of a linear predictor, for a row that has a coefficient to itself
# The root mean square of a step in a linear predictor, in its units.
LONGEST_STEP, LAST_STEP = 1.0, 0.4
MOST_STEPS = 10
SWEEPS_TO_ARRIVE = 2  # in which group effects may be so far out that Metropolis's rule would refuse every move
EVERY_CHAIN, EVERY_ROW = np.s_[:, None], slice(None)


@dataclass(frozen=True)
class ChainPredictor:
    """A linear predictor. Its `columns` are chains by columns by rows, with one chain if all have the same."""

    columns: Floats
    places: slice  # among the parameters
    offset: Floats | None = None
    unit: float = 1.0  # the size of a large change in it

    def at(self, parameters: Floats) -> Floats:
        eta = (parameters[:, None, self.places] @ self.columns)[:, 0]
        return eta if self.offset is None else eta + self.offset

    def prior_precision(self) -> Floats:
        """A weak prior that weighs rows by their leverage, as Firth's does, so that a rare level stays finite."""
        columns = self.columns[0]
        leverage = np.sum(np.linalg.pinv(columns @ columns.T, 1e-10, hermitian=True) @ columns * columns, axis=0)
        return ((columns * leverage) @ columns.T + np.eye(len(columns))) / (PRIOR_SD * self.unit) ** 2


class ChainRegression(ABC):
    """The parameters are drawn from the normal approximation at their mode, and any group effects exactly.

    Each term of `groups` adds to the first linear predictor.
    """

    is_quadratic = False  # whether one Newton step reaches the mode

    def __init__(self, predictors: list[ChainPredictor], start: Floats, groups: list[ChainEffects], chains: int):
        self.predictors, self.groups, self.start, self.sweeps = predictors, groups, start, 0
        self.parameters = np.tile(start, (chains, 1))
        self.prior = np.zeros((len(start), len(start)))
        for predictor in predictors:
            self.prior[predictor.places, predictor.places] = predictor.prior_precision()

    @abstractmethod
    def log_likelihood(self, etas: list[Floats], chains: Any = EVERY_CHAIN, rows: Any = EVERY_ROW) -> Floats:
        """The log-likelihood of one case in each of these cells, up to a constant. NaN where η is impossible."""

    @abstractmethod
    def derivatives(self, etas: list[Floats]) -> tuple[list[Floats], Curvature]:
        """Each row's scores and curvatures in the linear predictors, under its weight."""

    def draw_spread(self, random: np.random.Generator) -> None:  # noqa: B027
        """Draw what the likelihood needs beside the linear predictors, such as a dispersion."""

    def hold(self, etas: list[Floats]) -> None:  # noqa: B027
        """Note the linear predictors from which some rows are about to be moved."""

    def rounds(self, rows: Integers) -> list[Integers]:
        """The rows, in batches that can each be filled at once."""
        return [rows]

    def weighted(self, columns: Floats, weights: Floats) -> Floats:
        return columns * weights[:, None]

    @property
    def cases(self) -> Floats | float:
        """How many cases each row stands for."""
        return 1.0

    def etas(self) -> list[Floats]:
        first, *others = (predictor.at(self.parameters) for predictor in self.predictors)
        return [sum((term.shifts(term.effects) for term in self.groups), first), *others]

    def draw(self, random: np.random.Generator) -> None:
        """Take one Gibbs sweep through the parameters."""
        if not self.groups:
            self._draw_coefficients(None, random)
        for term in self.groups:
            self._draw_coefficients(term, random)
            self._draw_effects(term, random)
            term.draw_precision(random)
        self.draw_spread(random)
        self.sweeps += 1

    def is_possible(self, etas: list[Floats]) -> Floats | bool:
        """Which chains give every row a valid distribution."""
        return np.isfinite(self.log_likelihood(etas).sum(axis=-1))

    def information(self, curvature: Curvature) -> Floats:
        information = np.zeros((len(self.parameters), *self.prior.shape))
        for i, j, weights in curvature:
            left, right = self.predictors[i], self.predictors[j]
            block = self.weighted(left.columns, weights) @ right.columns.mT
            information[:, left.places, right.places] += block
            if i != j:
                information[:, right.places, left.places] += block.mT
        return information

    def _draw_coefficients(self, term: ChainEffects | None, random: np.random.Generator) -> None:
        """The term's effects move to offset each change, or they would hold the coefficients where they are."""
        for steps_left in reversed(range(MOST_STEPS)):
            step, root, offsets = self._newton_step(term)
            sizes = np.max([np.linalg.norm(step[:, p.places], axis=1) / p.unit for p in self.predictors], axis=0)
            if not self.is_quadratic:
                step /= np.maximum(sizes / LONGEST_STEP, 1)[:, None]
            if is_last := self.is_quadratic or sizes.max() < LAST_STEP or not steps_left:
                step += (root @ random.standard_normal(step.shape)[..., None])[..., 0]
            self._move(np.nan_to_num(step), term, offsets)
            if is_last:
                return

    def _newton_step(self, term: ChainEffects | None) -> tuple[Floats, Floats, Any]:
        """The step to the mode, a root of the covariance, and how far the term's effects fall for each parameter."""
        row_scores, curvature = self.derivatives(self.etas())
        curvature, offsets = list(curvature), None
        score, information = (self.start - self.parameters) @ self.prior, self.information(curvature) + self.prior
        for predictor, each in zip(self.predictors, row_scores, strict=True):
            score[:, predictor.places] += (predictor.columns @ each[..., None])[..., 0]
        if term is not None:
            self._weigh(term, curvature)
            shared = np.zeros((*term.effects.shape, len(self.start)))
            for j, weights in ((j, weights) for i, j, weights in curvature if i == 0):
                weighted = self.weighted(term.columns, weights) if j else term.weighted
                shared[..., self.predictors[j].places] += term.cross(weighted, self.predictors[j].columns)
            offsets, flat = term.solve(shared), (len(score), -1, len(self.start))
            information -= shared.reshape(flat).mT @ offsets.reshape(flat)
            score -= (term.scores(row_scores[0]).reshape(len(score), 1, -1) @ offsets.reshape(flat))[:, 0]
        root = inverse_roots(information)
        return (root @ (root.mT @ score[..., None]))[..., 0], root, offsets

    def _move(self, step: Floats, term: ChainEffects | None, offsets: Any) -> None:
        """Take the step, or as much of it as leaves every row possible."""
        parameters, effects = self.parameters, None if term is None else term.effects
        for _ in range(MOST_STEPS):
            self.parameters = parameters + step
            if term is not None:
                term.effects = effects - np.einsum("cgep,cp->cge", offsets, step)
            if self.is_quadratic or np.all(is_possible := self.is_possible(self.etas())):
                return
            step = np.where(np.reshape(is_possible, (-1, 1)), step, step / 3)

    def _weigh(self, term: ChainEffects, curvature: Curvature) -> None:
        weights = next(weights for i, j, weights in curvature if i == j == 0)
        term.weigh(self.weighted(term.columns, np.fmax(weights, 0)))

    def _draw_effects(self, term: ChainEffects, random: np.random.Generator) -> None:
        """Propose each group's effects by a Newton step, and accept them by Metropolis's rule (Gamerman, 1997)."""
        before, noise = term.effects, random.standard_normal(term.effects.shape)
        _, value_before = forward = self._proposal(term)
        term.effects = forward[0] + products(term.root, noise[..., None])[..., 0]
        if self.is_quadratic:
            return
        centre, value_after = self._proposal(term)
        returning = quadratic_forms(before - centre, term.information + term.precision[:, None])
        gain = value_after - returning / 2 - value_before + np.sum(noise**2, axis=-1) / 2
        is_taken = np.isfinite(gain)
        if self.sweeps >= SWEEPS_TO_ARRIVE:
            is_taken &= gain > -random.standard_exponential(gain.shape)
        term.effects = np.where(is_taken[..., None], term.effects, before)
        term.weigh(np.nan_to_num(term.weighted, posinf=0, neginf=0))

    def _proposal(self, term: ChainEffects) -> tuple[Floats, Floats | float]:
        """The centre of a proposal from the present effects, and their log posterior with its constant."""
        row_scores, curvature = self.derivatives(etas := self.etas())
        self._weigh(term, curvature)
        step = term.solve(term.scores(row_scores[0])[..., None])[..., 0]
        if self.is_quadratic:
            return term.effects + step, 0.0
        lengths = np.linalg.norm(step, axis=-1, keepdims=True) / (2 * LONGEST_STEP * self.predictors[0].unit)
        prior = quadratic_forms(term.effects, term.precision[:, None]) / 2
        value = term.totals(self.log_likelihood(etas) * self.cases) - prior
        determinants = term.root[..., 0, 0] if step.shape[-1] == 1 else np.abs(np.linalg.det(term.root))
        return term.effects + step / np.maximum(lengths, 1), value - np.log(determinants)
