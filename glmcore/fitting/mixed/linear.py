"""The linear mixed model by REML or maximum likelihood. After one pass, it needs only each group's cross-products."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy

from glmcore.design.matrix import Matrix
from glmcore.families import Response
from glmcore.fitting.cholesky import cholesky, inverse_root
from glmcore.fitting.mixed.covariance_factor import FactorPattern
from glmcore.fitting.mixed.elimination import Structure, Symmetric
from glmcore.fitting.mixed.search import Position
from glmcore.fitting.mixed.sparsity_pattern import MOST_DENSE, Grouping
from glmcore.fitting.smoothness_criterion import Criterion
from glmcore.support.arrays import Floats
from glmcore.support.lazy import cached_property


class CrossProducts:
    """Of X made orthonormal, and of what least squares leaves of y, so that subtraction loses few digits."""

    def __init__(self, structure: Structure, matrix: Matrix, response: Response, penalised: Floats | float = 0) -> None:
        """A column that is `penalised` need not be independent of the others."""
        self.rows, self.width, y, weights = response.cases, matrix.width, response.y, response.weights
        gram = matrix.gram(weights)
        factor = np.linalg.cholesky(gram + np.diag(1e-6 * penalised * (gram.diagonal() + 1e-12)))
        self.whitening = inverse_root(factor)
        self.origin = matrix.cross(weights * y) @ self.whitening
        left = y - matrix.times(self.whitening @ self.origin)
        weighted = weights * left
        self.length = float(np.sqrt(weighted @ left))
        self.own = np.eye(self.width + 1)
        if np.any(penalised):
            self.own[:-1, :-1] = self.whitening.T @ gram @ self.whitening
        self.own[-1, :-1] = self.own[:-1, -1] = matrix.cross(weighted) @ self.whitening / self.length
        totals = np.hstack([_totals(matrix, left, g, weights * z) for g in structure.groupings for z in g.columns])
        self.totals = np.vstack([self.whitening.T @ totals[:-1], totals[-1] / self.length])
        self.gram = structure.gram(weights)
        self.gram_matrix = Symmetric(structure, self.gram)
        self.log_weights = 0.0 if np.all(weights == 1) else float(np.log(response.single.weights) @ response.counts)
        self.log_gram = 2 * float(np.log(factor.diagonal()).sum())


def _totals(matrix: Matrix, y: Floats, grouping: Grouping, weights: Floats) -> Floats:
    """Each level's weighted sum of each column of [X y]."""
    totals, height = np.empty((matrix.width + 1, grouping.levels)), len(y)
    if height * grouping.levels <= MOST_DENSE:
        summing = (grouping.codes == np.arange(grouping.levels)[:, None]) * weights
    else:
        summing = scipy.sparse.csc_array((weights, grouping.codes, np.arange(height + 1)), (grouping.levels, height))
    for place, column in zip([*matrix.dense_columns, -1], [*matrix.dense, y], strict=True):
        totals[place] = summing @ column
    for group in matrix.groups:
        shape = height, group.table.shape[0]
        cells = scipy.sparse.csr_array((np.ones(height), group.cells, np.arange(height + 1)), shape)
        product = summing @ cells @ group.table
        totals[group.columns] = (product if isinstance(product, np.ndarray) else product.toarray()).T
    return totals


@dataclass(frozen=True)
class LinearLikelihood:
    products: CrossProducts
    scales: FactorPattern
    reml: bool
    penalty: Floats | None = None  # on the whitened coefficients, relative to σ²
    penalty_rank: int = 0

    @cached_property
    def own(self) -> Floats:
        """[X y]'W[X y], with the penalty as further rows."""
        if self.penalty is None:
            return self.products.own
        rows = np.column_stack([np.eye(self.products.width), -self.products.origin / self.products.length])
        return self.products.own + rows.T @ self.penalty @ rows

    @property
    def df(self) -> float:
        return self.products.rows - self.reml * (self.products.width - self.penalty_rank)

    @cached_property
    def constant(self) -> float:
        products = self.products
        return self.df * np.log(2 * np.pi * products.length**2) - products.log_weights + self.reml * products.log_gram


class LinearPoint(Position):
    """The parameters are θ alone, with Λ relative to σ. The coefficients and σ are at their best for it.

    M is [X y]'V⁻¹[X y]. Derivatives are taken in the columns that make it the identity.
    """

    def __init__(self, likelihood: LinearLikelihood, parameters: Floats) -> None:
        self.likelihood, self.parameters, self.value = likelihood, parameters, np.inf
        products, self.scale = likelihood.products, likelihood.scales.at(parameters)
        self.elimination = self.scale.eliminate(products.gram)
        if not self.elimination.exists:
            return
        scaled = self.scale.back(products.totals)
        self._modes = self.elimination.solve(scaled)
        if (factor := cholesky(likelihood.own - scaled @ self._modes.T)) is None:
            return
        self.root, logs = inverse_root(factor), 2 * np.log(factor.diagonal())
        log_determinant, df = self.elimination.log_determinant + likelihood.reml * logs[:-1].sum(), likelihood.df
        self.value = (log_determinant + df * (logs[-1] - np.log(df) + 1) + likelihood.constant) / 2

    def at(self, parameters: Floats) -> Self:
        return type(self)(self.likelihood, parameters)

    @property
    def sigma(self) -> float:
        return float(self.likelihood.products.length / self.root[-1, -1] / np.sqrt(self.likelihood.df))

    @property
    def _working(self) -> Floats:
        products = self.likelihood.products
        return products.origin - self.root[:-1, -1] * products.length / self.root[-1, -1]

    @property
    def coefficients(self) -> Floats:
        return self.likelihood.products.whitening @ self._working

    def penalised(self, penalty: Floats) -> Self:
        return type(self)(replace(self.likelihood, penalty=penalty), self.parameters)

    @property
    def _unpenalised_squares(self) -> float:
        return self.sigma**2 * self.likelihood.df - float(self._working @ self.likelihood.penalty @ self._working)

    @property
    def unpenalised_value(self) -> float:
        """By maximum likelihood, with the coefficients and θ held."""
        products = self.likelihood.products
        fit = products.rows * (np.log(2 * np.pi * self._unpenalised_squares / products.rows) + 1)
        return float(self.elimination.log_determinant + fit - products.log_weights) / 2

    def criterion(self, penalties: Floats, ranks: Floats) -> Criterion:
        penalty, root = self.likelihood.penalty, self.root[:-1, :-1]
        information = self.likelihood.products.own - self.scale.back(self.likelihood.products.totals) @ self._modes.T
        start, squares, df = self._working, self._unpenalised_squares, self.likelihood.df
        return Criterion(start, squares, start @ penalty, information[:-1, :-1], root, penalties, ranks, False, df)

    @property
    def information_root(self) -> Floats:
        """R, where σ²RR' is the coefficients' covariance."""
        return self.likelihood.products.whitening @ self.root[:-1, :-1]

    @cached_property
    def modes(self) -> Floats:
        return self.root.T @ self._modes

    @property
    def standard_modes(self) -> Floats:
        return self.modes[-1] * np.sqrt(self.likelihood.df)

    @property
    def shift_slopes(self) -> Floats:
        return -self.scale.times(self._modes[:-1])

    @property
    def fixed_modes(self) -> Floats:
        return self.modes[:-1] if self.likelihood.reml else super().fixed_modes

    @cached_property
    def _leftovers(self) -> Floats:
        """Z'V⁻¹[X y]"""
        products = self.likelihood.products
        return self.root.T @ products.totals - products.gram_matrix.times(self.scale.times(self.modes))

    @cached_property
    def _moved(self) -> Floats:
        return self.scale.structure.scaled(self.likelihood.scales.basis[:, None], self.modes)

    @cached_property
    def changes(self) -> Floats:
        """M's derivative in each of θ."""
        half = self._moved @ self._leftovers.T
        return -half - half.mT

    @cached_property
    def slopes(self) -> tuple[Floats, Floats]:
        """Of the log determinants, and of the penalised sum of squares relative to itself."""
        slope = self.scale.trace_slopes(self.elimination.inverse, self.likelihood.products.gram)
        if self.likelihood.reml:
            slope = slope + self.changes[:, :-1, :-1].trace(axis1=1, axis2=2)
        return slope, self.changes[:, -1, -1]

    @cached_property
    def bends(self) -> tuple[Floats, Floats]:
        """The second derivatives of the same two."""
        return self._bends(rough=False)

    def inherit_curvature(self, near: Self) -> None:
        if "bends" in vars(near):
            self.bends = near.bends

    def _bends(self, rough: bool) -> tuple[Floats, Floats]:
        likelihood, scale, elimination = self.likelihood, self.scale, self.elimination
        gram, count = likelihood.products.gram, likelihood.scales.count
        needed = slice(0 if likelihood.reml else -1, None)
        moved = self._moved[:, needed]
        pressed = likelihood.products.gram_matrix.times(moved)
        pulls = scale.structure.scaled(likelihood.scales.basis.mT[:, None], self._leftovers[needed])
        pulls -= scale.back(pressed)
        by_column = moved.swapaxes(0, 1) @ pressed.transpose(1, 2, 0)
        by_column -= pulls.swapaxes(0, 1) @ elimination.solve(pulls).transpose(1, 2, 0)
        bend = scale.trace_bends(elimination.inverse, gram) - elimination.traces(scale.changes(gram), rough)
        if likelihood.reml:
            fixed = self.changes[:, :-1, :-1].reshape(count, -1)
            bend += 2 * by_column[:-1].sum(axis=0) - fixed @ fixed.T
        mixed = self.changes[:, -1, :-1]
        return bend, 2 * (by_column[-1] - mixed @ mixed.T)

    @cached_property
    def gradient(self) -> Floats:
        return (self.slopes[0] + self.likelihood.df * self.slopes[1]) / 2

    @cached_property
    def hessian(self) -> Floats:
        return self._profiled(self.bends)

    @property
    def steering(self) -> Floats:
        return self._profiled(self._bends(rough=True)) if self.elimination.can_be_rough else self.hessian

    def _profiled(self, bends: tuple[Floats, Floats]) -> Floats:
        slope = self.slopes[1]
        return (bends[0] + self.likelihood.df * (bends[1] - slope[:, None] * slope)) / 2

    def in_sigma_and_theta(self, excess: float = 1) -> tuple[Floats, Floats]:
        """The gradient and Hessian with log σ as a first parameter, where the best σ² is `excess` times σ²."""
        df, squares = self.likelihood.df, self.likelihood.df * excess
        gradient = np.append(df - squares, (self.slopes[0] + squares * self.slopes[1]) / 2)
        hessian = np.empty((len(gradient),) * 2)
        hessian[0, 0], hessian[1:, 1:] = 2 * squares, (self.bends[0] + squares * self.bends[1]) / 2
        hessian[0, 1:] = hessian[1:, 0] = -squares * self.slopes[1]
        return gradient, hessian

    def with_sigma(self, reml: bool) -> "SigmaPoint":
        return SigmaPoint(replace(self.likelihood, reml=reml), self.sigma, np.append(0, self.parameters))

    @cached_property
    def covariance_errors(self) -> Floats:
        """Independent errors in the coefficients' covariance, in the columns of `information_root` that make it I."""
        sizes, axes = np.linalg.eigh(self.in_sigma_and_theta()[1])
        known = sizes > 1e-9 * self.likelihood.df / (1 + np.abs(self.parameters).max() ** 2)
        slopes = np.concatenate([2 * np.eye(self.likelihood.products.width)[None], -self.changes[:, :-1, :-1]])
        return np.tensordot(axes[:, known] / np.sqrt(sizes[known]), slopes, (0, 0))


class SigmaPoint(Position):
    """The same likelihood in log σ and in Λ itself, so that a group SD can be held. Both are in units of `unit`."""

    def __init__(self, likelihood: LinearLikelihood, unit: float, parameters: Floats) -> None:
        self.likelihood, self.unit, self.parameters = likelihood, unit, parameters
        self._shrink = np.exp(-parameters[0])
        self.relative = LinearPoint(likelihood, parameters[1:] * self._shrink)
        self.value, self.scale = self.relative.value, likelihood.scales.at(parameters[1:])
        if self.value < np.inf:
            self._excess = (self.relative.sigma * self._shrink / unit) ** 2
            self.value += likelihood.df * (self._excess - 1 - np.log(self._excess)) / 2

    def at(self, parameters: Floats) -> Self:
        return type(self)(self.likelihood, self.unit, parameters)

    def under(self, scales: FactorPattern, theta: Floats) -> Self:
        return type(self)(replace(self.likelihood, scales=scales), self.unit, np.append(self.parameters[0], theta))

    @cached_property
    def _derivatives(self) -> tuple[Floats, Floats]:
        gradient, hessian = self.relative.in_sigma_and_theta(self._excess)
        theta, jacobian = self.relative.parameters, np.eye(len(gradient)) * self._shrink
        jacobian[:, 0] = 1, *-theta
        hessian = jacobian.T @ hessian @ jacobian
        hessian[0, 0] += gradient[1:] @ theta
        hessian[0, 1:] = hessian[1:, 0] = hessian[0, 1:] - gradient[1:] * self._shrink
        return gradient @ jacobian, hessian

    @property
    def gradient(self) -> Floats:
        return self._derivatives[0]

    @property
    def hessian(self) -> Floats:
        return self._derivatives[1]
