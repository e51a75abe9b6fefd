"""Laplace's approximation to the marginal likelihood, with its exact gradient and Hessian.

Minus the log-likelihood is −Σl + u'u/2 + log|H|/2 at the modes u. The modes move with the parameters. One solve, for
the adjoint, says what that does to the log determinant, whichever parameter moves them.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from glmcore.fitting.mixed.covariance_factor import FactorPattern
from glmcore.fitting.mixed.elimination import SymmetricBlocks
from glmcore.fitting.mixed.row_derivatives import RowDerivatives, RowModel, paired_gram, paired_with_first
from glmcore.fitting.mixed.search import MarginalPoint
from glmcore.fitting.mixed.sparsity_pattern import IncidenceMatrix
from glmcore.fitting.optimise.newton import Newton
from glmcore.fitting.smoothness_criterion import Criterion
from glmcore.support.arrays import Floats
from glmcore.support.lazy import cached_property

MODE_TOLERANCE = 1e-9  # the most that a row's linear predictor may still move, in units


@dataclass(frozen=True)
class MarginalLikelihood:
    """What defines a generalized mixed model's likelihood: its rows, the pattern of Λ and the nodes."""

    rows: RowModel
    pattern: FactorPattern
    nodes: int = 1
    accurate: bool = False  # whether more nodes would change nothing
    penalty: Floats | None = None  # on the rows' parameters

    @cached_property
    def level_designs(self) -> list[IncidenceMatrix | None]:
        """For each linear predictor, the matrix that sums its columns within the levels of the only grouping."""
        (grouping,) = self.pattern.structure.groupings
        slots = grouping.codes + np.arange(max(map(len, self.rows.designs)))[:, None] * grouping.levels
        return [
            IncidenceMatrix(slots[: len(design)], design, len(design) * grouping.levels) if len(design) else None
            for design in self.rows.designs
        ]


class LaplacePoint(MarginalPoint):
    """Laplace's approximation at one set of parameters: those of the rows, and then θ."""

    def __init__(self, likelihood: MarginalLikelihood, parameters: Floats, near: "LaplacePoint | None" = None) -> None:
        self.likelihood, self.parameters, self.value = likelihood, parameters, np.inf
        self.rows, self.structure = likelihood.rows, likelihood.pattern.structure
        self.factor = likelihood.pattern.at(parameters[self.rows.width :])
        self.fixed_etas = self.rows.predictors(parameters)
        if near is None or not self._find_modes(self._guess_modes(near)):
            self._find_modes(np.zeros(self.structure.size))

    def at(self, parameters: Floats) -> Self:
        return type(self)(self.likelihood, parameters, self if self.value < np.inf else None)

    def with_pattern(self, pattern: FactorPattern, theta: Floats) -> Self:
        parameters = np.concatenate([self.parameters[: self.rows.width], theta])
        return type(self)(replace(self.likelihood, pattern=pattern), parameters, self)

    def with_penalty(self, penalty: Floats) -> Self:
        return type(self)(replace(self.likelihood, penalty=penalty), self.parameters, self)

    @cached_property
    def penalty(self) -> Floats:
        """The smooths' penalty matrix, padded with zeros to cover all the parameters."""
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
        eigenvalues, axes = np.linalg.eigh(information + penalty)
        root = axes / np.sqrt(np.abs(eigenvalues))
        return Criterion(start, 0, penalty @ start, information, root, penalties, ranks)

    def _guess_modes(self, near: "LaplacePoint") -> Floats:
        """A start for the modes: where they would be if each row's log-likelihood were its parabola at `near`."""
        etas = [near.terms.etas[0], *near.fixed_etas[1:]]
        shifts = [there - here for there, here in zip(etas, self.fixed_etas, strict=True)]
        changes = (values * shifts[j] for j, values in paired_with_first(near.terms.curvature).items())
        scores = sum(changes, near.terms.scores[0])
        elimination = self.factor.eliminate(near.gram)
        if not elimination.is_definite:
            return near.modes
        return elimination.solve(self.factor.transposed_times(self.structure.design.totals(scores)))

    def terms_at(self, shift: Floats) -> RowDerivatives:
        """The rows' likelihood and its derivatives, with the groups adding `shift` to the first linear predictor."""
        return RowDerivatives(self.rows, [self.fixed_etas[0] + shift, *self.fixed_etas[1:]])

    def _find_modes(self, modes: Floats) -> bool:
        """Find the conditional modes from this start, and keep them with the value there. False if that fails."""
        search = _ModeSearch(self)
        start = search.at(modes, self.structure.design.times(self.factor.times(modes)))
        if start.value == np.inf or not ((found := search.run(start)).converged and search.elimination.is_definite):
            return False
        self.modes, self.terms, self.gram, self.score_sums = (
            found.point.modes,
            found.point.terms,
            search.gram,
            search.score_sums,
        )
        self.elimination, self.standard_modes = search.elimination, self.modes
        self.value = found.point.value + self.elimination.log_determinant / 2 + self.penalty_value
        return True

    @cached_property
    def adjoint(self) -> "DeterminantGradient":
        """The gradient of half of log|H|, with the adjoint that gives it."""
        return DeterminantGradient(self, self.elimination.inverse)

    @cached_property
    def effect_gradients(self) -> Floats:
        """The derivative of b = Λu in each of θ, with u held."""
        return self.structure.multiply(self.likelihood.pattern.basis, self.modes)

    @cached_property
    def gradient(self) -> Floats:
        scores = np.concatenate([self.rows.total(self.terms.scores), self.effect_gradients @ self.score_sums])
        return self.adjoint.gradient - scores + self.penalty @ self.parameters

    def _add_later_predictors(self, totals: Floats, weights: dict[int, Floats], summing: IncidenceMatrix) -> Floats:
        """Add to these totals their derivatives in the parameters of the later linear predictors."""
        for j, values in weights.items():
            if j and len(self.rows.designs[j]):
                totals[self.rows.columns[j]] += summing.totals(self.rows.designs[j] * values)
        return totals

    @cached_property
    def _eta_gradients(self) -> Floats:
        """The derivative of the first linear predictor in each parameter, with u held."""
        rows = self.rows
        direct = np.zeros((len(self.parameters), len(self.fixed_etas[0])))
        direct[rows.columns[0]] = rows.designs[0]
        direct[rows.width :] = self.structure.design.times(self.effect_gradients)
        return direct

    @cached_property
    def _mode_gradients(self) -> tuple[Floats, Floats]:
        """The derivatives in each parameter of the modes u, and of minus Z' times the scores with u held."""
        design, curvature = self.structure.design, paired_with_first(self.terms.curvature)
        loads = self._add_later_predictors(design.totals(self._eta_gradients * curvature[0]), curvature, design)
        right_sides = -self.factor.transposed_times(loads)
        right_sides[self.rows.width :] += self.structure.multiply(self.likelihood.pattern.basis.mT, self.score_sums)
        return self.elimination.solve(right_sides), loads

    @property
    def effect_gradients_in_beta(self) -> Floats:
        return self.factor.times(self._mode_gradients[0][: self.rows.width])

    @cached_property
    def hessian(self) -> Floats:
        return self._hessian(rough=False)

    @property
    def approximate_hessian(self) -> Floats:
        return self._hessian(rough=True) if self.elimination.is_nearly_diagonal else self.hessian

    def _hessian(self, rough: bool) -> Floats:
        rows, structure, factor, determinant, terms = self.rows, self.structure, self.factor, self.adjoint, self.terms
        count, theta, basis = len(self.parameters), slice(rows.width, None), self.likelihood.pattern.basis
        (thirds, fourths), inverse = terms.higher_derivatives, self.elimination.inverse
        mode_gradients, loads = self._mode_gradients
        effect_gradients = factor.times(mode_gradients)
        eta_gradients = self._eta_gradients + structure.design.times(effect_gradients)
        del self._eta_gradients
        weights = {
            pair: values + determinant.half_leverage * fourths[pair] - determinant.adjoint_rows * thirds[pair]
            for pair, values in terms.curvature.items()
        }
        hessian = paired_gram([eta_gradients, *rows.designs[1:]], [slice(None), *rows.columns[1:]], weights, count)
        hessian += mode_gradients @ mode_gradients.T
        with_eta = paired_with_first(thirds)
        grams = structure.squares.totals(eta_gradients * with_eta[0])
        grams = self._add_later_predictors(grams, with_eta, structure.squares)
        loads = loads + SymmetricBlocks(structure, self.gram).times(effect_gradients)
        half = np.zeros((count, count))
        half[theta] = structure.multiply(basis.mT, determinant.score_sums - self.score_sums) @ mode_gradients.T
        half[theta] += factor.trace_gradient(inverse, grams) / 2 - determinant.adjoint_gradients @ loads.T
        derivatives = structure.sandwiched(factor.kroneckers, grams)
        derivatives[theta] += factor.derivatives_of_h(self.gram)
        hessian += half + half.T - self.elimination.traces(derivatives, rough) / 2
        hessian[theta, theta] += factor.trace_hessian(inverse, self.gram) / 2
        return hessian + self.penalty


class DeterminantGradient:
    """The gradient of tr(KH)/2 − p'u as the modes u move with the parameters, for a constant K and p.

    Where K is H⁻¹ and p is 0, that is the gradient of half the log determinant.
    """

    def __init__(self, point: LaplacePoint, inverse: Floats, linear_term: Floats | float = 0.0) -> None:
        structure, factor, terms, design = point.structure, point.factor, point.terms, point.structure.design
        self.half_leverage = structure.squares.times(factor.covariances(inverse) * structure.copies / 2)
        direct = {
            j: self.half_leverage * values for j, values in paired_with_first(terms.higher_derivatives[0]).items()
        }
        adjoint = point.elimination.solve(factor.transposed_times(design.totals(direct[0])) - linear_term)
        self.adjoint_rows = design.times(factor.times(adjoint))
        self.adjoint_gradients = structure.multiply(factor.pattern.basis, adjoint)
        by_predictor = [np.zeros_like(self.adjoint_rows)] * len(terms.etas)
        for j, values in paired_with_first(terms.curvature).items():
            by_predictor[j] = direct[j] - self.adjoint_rows * values
        self.score_sums = design.totals(by_predictor[0])
        theta = point.effect_gradients @ self.score_sums + self.adjoint_gradients @ point.score_sums
        theta += factor.trace_gradient(inverse, point.gram) / 2
        self.gradient = np.concatenate([point.rows.total(by_predictor), theta])


class _Modes(NamedTuple):
    """One iterate of the search for the conditional modes."""

    modes: Floats
    shift: Floats  # that they give each row's linear predictor
    terms: RowDerivatives
    value: float  # minus the rows' log-likelihood, plus the modes' penalty


class _ModeSearch(Newton[_Modes]):
    """Newton's search for the conditional modes. A step's gain is the most that it moves a row, in units."""

    most_iterations = 50

    def __init__(self, point: LaplacePoint) -> None:
        self.rows, self.terms_at = point.rows, point.terms_at
        self.factor, self.structure = point.factor, point.structure

    def at(self, modes: Floats, shift: Floats) -> _Modes:
        terms = self.terms_at(shift)
        return _Modes(modes, shift, terms, modes @ modes / 2 - terms.log_likelihood)

    def propose_step(self, point: _Modes) -> tuple[Floats, float] | None:
        factor, squares, curvature = self.factor, self.structure.squares, point.terms.curvature[0, 0]
        self.gram, self.score_sums = squares.totals(curvature), self.structure.design.totals(point.terms.scores[0])
        self.elimination = stand_in = factor.eliminate(self.gram)
        if not stand_in.is_definite:
            stand_in = factor.eliminate(squares.totals(np.abs(curvature)))
        if not stand_in.is_definite:
            return None
        step = stand_in.solve(factor.transposed_times(self.score_sums) - point.modes)
        self.move = self.structure.design.times(factor.times(step))
        self.size = max(self.move.max(), -self.move.min()) / self.rows.unit
        return step, self.size

    def has_converged(self, point: _Modes, step: Floats, gain: float) -> bool:
        return gain < MODE_TOLERANCE or self.last_gain <= gain < 1e-6

    def take_step(self, point: _Modes, step: Floats, share: float) -> _Modes:
        share *= min(1, 5 / self.size)
        return self.at(point.modes + share * step, point.shift + share * self.move)

    def is_better(self, trial: _Modes, point: _Modes, gain: float) -> bool:
        return trial.value < (np.inf if gain < 1e-3 else point.value)
