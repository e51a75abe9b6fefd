"""Laplace's approximation with the exact curvature, and its exact gradient and Hessian.

Minus the log-likelihood is −Σl + u'u/2 + log|H|/2 at the modes u. The modes move with the parameters. One solve, for
the adjoint, says what that does to the log determinant, whichever parameter moves them.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from glmcore.fitting.mixed.covariance_factor import FactorPattern
from glmcore.fitting.mixed.elimination import Symmetric
from glmcore.fitting.mixed.row_derivatives import Rows, RowTerms, paired_gram, with_first
from glmcore.fitting.mixed.search import Position
from glmcore.fitting.mixed.sparsity_pattern import Incidence
from glmcore.fitting.optimise.newton import Newton
from glmcore.fitting.smoothness_criterion import Criterion
from glmcore.support.arrays import Floats
from glmcore.support.lazy import cached_property

SETTLED = 1e-9  # the most that a row's linear predictor may still move, in units


@dataclass(frozen=True)
class MarginalLikelihood:
    rows: Rows
    scales: FactorPattern
    nodes: int = 1
    accurate: bool = False  # whether more nodes would change nothing
    penalty: Floats | None = None  # on the rows' parameters

    @cached_property
    def by_level(self) -> list[Incidence | None]:
        """For each linear predictor, what sums its columns within the levels of the only grouping."""
        (grouping,) = self.scales.structure.groupings
        slots = grouping.codes + np.arange(max(map(len, self.rows.designs)))[:, None] * grouping.levels
        return [
            Incidence(slots[: len(design)], design, len(design) * grouping.levels) if len(design) else None
            for design in self.rows.designs
        ]


class LaplacePoint(Position):
    """The parameters are those of the rows, then θ."""

    def __init__(self, likelihood: MarginalLikelihood, parameters: Floats, near: "LaplacePoint | None" = None) -> None:
        self.likelihood, self.parameters, self.value = likelihood, parameters, np.inf
        self.rows, self.structure = likelihood.rows, likelihood.scales.structure
        self.scale = likelihood.scales.at(parameters[self.rows.width :])
        self.fixed = self.rows.predictors(parameters)
        if near is None or not self._find_modes(self._modes_from(near)):
            self._find_modes(np.zeros(self.structure.size))

    def at(self, parameters: Floats) -> Self:
        return type(self)(self.likelihood, parameters, self if self.value < np.inf else None)

    def under(self, scales: FactorPattern, theta: Floats) -> Self:
        parameters = np.concatenate([self.parameters[: self.rows.width], theta])
        return type(self)(replace(self.likelihood, scales=scales), parameters, self)

    def penalised(self, penalty: Floats) -> Self:
        return type(self)(replace(self.likelihood, penalty=penalty), self.parameters, self)

    @cached_property
    def penalty(self) -> Floats:
        """On all the parameters."""
        penalty, own = np.zeros((len(self.parameters),) * 2), slice(self.rows.width)
        penalty[own, own] = 0 if self.likelihood.penalty is None else self.likelihood.penalty
        return penalty

    @property
    def penalty_value(self) -> float:
        return float(self.parameters @ self.penalty @ self.parameters) / 2

    @property
    def unpenalised_value(self) -> float:
        return self.value - self.penalty_value

    def criterion(self, penalties: Floats, ranks: Floats) -> Criterion:
        own = slice(self.rows.width)
        start, penalty, hessian = self.parameters[own], self.penalty[own, own], self.hessian[own, own]
        # A parameter without a finite optimum would leave the determinant at zero.
        information = hessian - penalty + 1e-6 * np.eye(len(start))
        sizes, axes = np.linalg.eigh(information + penalty)
        root = axes / np.sqrt(np.abs(sizes))
        return Criterion(start, 0, penalty @ start, information, root, penalties, ranks)

    def _modes_from(self, near: "LaplacePoint") -> Floats:
        """The modes if each row's log-likelihood were the parabola that it is at `near`."""
        etas = [near.terms.etas[0], *near.fixed[1:]]
        shifts = [there - here for there, here in zip(etas, self.fixed, strict=True)]
        changes = (values * shifts[j] for j, values in with_first(near.terms.curvature).items())
        scores = sum(changes, near.terms.scores[0])
        elimination = self.scale.eliminate(near.gram)
        if not elimination.exists:
            return near.modes
        return elimination.solve(self.scale.back(self.structure.design.totals(scores)))

    def terms_at(self, shift: Floats) -> RowTerms:
        """The rows' likelihood and its derivatives, with the groups adding `shift` to the first linear predictor."""
        return RowTerms(self.rows, [self.fixed[0] + shift, *self.fixed[1:]])

    def _find_modes(self, modes: Floats) -> bool:
        search = _ModeSearch(self)
        start = search.at(modes, self.structure.design.times(self.scale.times(modes)))
        if start.value == np.inf or not ((found := search.run(start)).converged and search.elimination.exists):
            return False
        self.modes, self.terms, self.gram, self.sums = found.point.modes, found.point.terms, search.gram, search.sums
        self.elimination, self.standard_modes = search.elimination, self.modes
        self.value = found.point.value + self.elimination.log_determinant / 2 + self.penalty_value
        return True

    @cached_property
    def pull(self) -> "Pull":
        return Pull(self, self.elimination.inverse)

    @cached_property
    def effect_slopes(self) -> Floats:
        """Of b, in each of θ, with u held."""
        return self.structure.scaled(self.likelihood.scales.basis, self.modes)

    @cached_property
    def gradient(self) -> Floats:
        scores = np.concatenate([self.rows.total(self.terms.scores), self.effect_slopes @ self.sums])
        return self.pull.gradient - scores + self.penalty @ self.parameters

    def _moved_totals(self, totals: Floats, weights: dict[int, Floats], summing: Incidence) -> Floats:
        """Add how the later linear predictors' own parameters move these totals."""
        for j, values in weights.items():
            if j and len(self.rows.designs[j]):
                totals[self.rows.columns[j]] += summing.totals(self.rows.designs[j] * values)
        return totals

    @cached_property
    def _direct(self) -> Floats:
        """How each parameter moves the first linear predictor, with u held."""
        rows = self.rows
        direct = np.zeros((len(self.parameters), len(self.fixed[0])))
        direct[rows.columns[0]] = rows.designs[0]
        direct[rows.width :] = self.structure.design.times(self.effect_slopes)
        return direct

    @cached_property
    def _mode_slopes(self) -> tuple[Floats, Floats]:
        """How each parameter moves u; and how it moves minus Z' times the scores, with u held."""
        design, curvature = self.structure.design, with_first(self.terms.curvature)
        pressed = self._moved_totals(design.totals(self._direct * curvature[0]), curvature, design)
        pulls = -self.scale.back(pressed)
        pulls[self.rows.width :] += self.structure.scaled(self.likelihood.scales.basis.mT, self.sums)
        return self.elimination.solve(pulls), pressed

    @property
    def shift_slopes(self) -> Floats:
        return self.scale.times(self._mode_slopes[0][: self.rows.width])

    @cached_property
    def hessian(self) -> Floats:
        return self._hessian(rough=False)

    @property
    def steering(self) -> Floats:
        return self._hessian(rough=True) if self.elimination.can_be_rough else self.hessian

    def _hessian(self, rough: bool) -> Floats:
        rows, structure, scale, pull, terms = self.rows, self.structure, self.scale, self.pull, self.terms
        count, theta, basis = len(self.parameters), slice(rows.width, None), self.likelihood.scales.basis
        (slopes, bends), inverse = terms.higher, self.elimination.inverse
        mode_slopes, pressed = self._mode_slopes
        effect_slopes = scale.times(mode_slopes)
        moves = self._direct + structure.design.times(effect_slopes)
        del self._direct
        weights = {
            pair: values + pull.half_leverage * bends[pair] - pull.adjoint_rows * slopes[pair]
            for pair, values in terms.curvature.items()
        }
        hessian = paired_gram([moves, *rows.designs[1:]], [slice(None), *rows.columns[1:]], weights, count)
        hessian += mode_slopes @ mode_slopes.T
        third = with_first(slopes)
        grams = self._moved_totals(structure.squares.totals(moves * third[0]), third, structure.squares)
        pressed = pressed + Symmetric(structure, self.gram).times(effect_slopes)
        half = np.zeros((count, count))
        half[theta] = structure.scaled(basis.mT, pull.sums - self.sums) @ mode_slopes.T
        half[theta] += scale.trace_slopes(inverse, grams) / 2 - pull.adjoint_slopes @ pressed.T
        changes = structure.transformed(scale.pairings, grams)
        changes[theta] += scale.changes(self.gram)
        hessian += half + half.T - self.elimination.traces(changes, rough) / 2
        hessian[theta, theta] += scale.trace_bends(inverse, self.gram) / 2
        return hessian + self.penalty


class Pull:
    """The gradient of tr(KH)/2 − p'u as the modes u move with the parameters, for a constant K and p.

    Where K is H⁻¹ and p is 0, that is the gradient of half the log determinant.
    """

    def __init__(self, point: LaplacePoint, inverse: Floats, push: Floats | float = 0.0) -> None:
        structure, scale, terms, design = point.structure, point.scale, point.terms, point.structure.design
        self.half_leverage = structure.squares.times(scale.covariances(inverse) * structure.copies / 2)
        direct = {j: self.half_leverage * values for j, values in with_first(terms.higher[0]).items()}
        adjoint = point.elimination.solve(scale.back(design.totals(direct[0])) - push)
        self.adjoint_rows = design.times(scale.times(adjoint))
        self.adjoint_slopes = structure.scaled(scale.scales.basis, adjoint)
        by_predictor = [np.zeros_like(self.adjoint_rows)] * len(terms.etas)
        for j, values in with_first(terms.curvature).items():
            by_predictor[j] = direct[j] - self.adjoint_rows * values
        self.sums = design.totals(by_predictor[0])
        theta = point.effect_slopes @ self.sums + self.adjoint_slopes @ point.sums
        theta += scale.trace_slopes(inverse, point.gram) / 2
        self.gradient = np.concatenate([point.rows.total(by_predictor), theta])


class _Modes(NamedTuple):
    modes: Floats
    shift: Floats  # that they give each row's linear predictor
    terms: RowTerms
    value: float  # minus the rows' log-likelihood, plus the modes' penalty


class _ModeSearch(Newton[_Modes]):
    """The conditional modes at one set of parameters. A step's gain is the most that it moves a row, in units."""

    most_iterations = 50

    def __init__(self, point: LaplacePoint) -> None:
        self.rows, self.terms_at, self.scale, self.structure = point.rows, point.terms_at, point.scale, point.structure

    def at(self, modes: Floats, shift: Floats) -> _Modes:
        terms = self.terms_at(shift)
        return _Modes(modes, shift, terms, modes @ modes / 2 - terms.log_likelihood)

    def step(self, point: _Modes) -> tuple[Floats, float] | None:
        scale, squares, curvature = self.scale, self.structure.squares, point.terms.curvature[0, 0]
        self.gram, self.sums = squares.totals(curvature), self.structure.design.totals(point.terms.scores[0])
        self.elimination = stand_in = scale.eliminate(self.gram)
        if not stand_in.exists and not (stand_in := scale.eliminate(squares.totals(np.abs(curvature)))).exists:
            return None
        step = stand_in.solve(scale.back(self.sums) - point.modes)
        self.move = self.structure.design.times(scale.times(step))
        self.size = max(self.move.max(), -self.move.min()) / self.rows.unit
        return step, self.size

    def has_converged(self, point: _Modes, step: Floats, gain: float) -> bool:
        return gain < SETTLED or self.last_gain <= gain < 1e-6

    def moved(self, point: _Modes, step: Floats, share: float) -> _Modes:
        share *= min(1, 5 / self.size)
        return self.at(point.modes + share * step, point.shift + share * self.move)

    def is_better(self, trial: _Modes, point: _Modes, gain: float) -> bool:
        return trial.value < (np.inf if gain < 1e-3 else point.value)
