"""The linear mixed model by REML or maximum likelihood. After one pass, it needs only each group's cross-products."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy

from glmcore.design.matrix import Matrix
from glmcore.families import Response
from glmcore.fitting.cholesky import cholesky, inverse_root
from glmcore.fitting.mixed.covariance_factor import FactorPattern
from glmcore.fitting.mixed.elimination import BlockStructure, SymmetricBlocks
from glmcore.fitting.mixed.search import MarginalPoint
from glmcore.fitting.mixed.sparsity_pattern import MOST_DENSE, Grouping
from glmcore.fitting.smoothness_criterion import Criterion
from glmcore.support.arrays import Floats
from glmcore.support.lazy import cached_property


class CrossProducts:
    """The weighted cross-products of Z, X and y. A column that is `penalised` need not be independent of the others.

    X is made orthonormal and y is replaced by its least squares residuals, so that subtraction loses few digits.
    """

    def __init__(
        self, structure: BlockStructure, matrix: Matrix, response: Response, penalised: Floats | float = 0
    ) -> None:
        self.rows, self.width, y, weights = response.cases, matrix.width, response.y, response.weights
        gram = matrix.gram(weights)
        factor = np.linalg.cholesky(gram + np.diag(1e-6 * penalised * (gram.diagonal() + 1e-12)))
        self.whitening = inverse_root(factor)
        self.ols_beta = matrix.cross(weights * y) @ self.whitening
        residuals = y - matrix.times(self.whitening @ self.ols_beta)
        weighted = weights * residuals
        self.residual_norm = float(np.sqrt(weighted @ residuals))
        self.xy_gram = np.eye(self.width + 1)
        if np.any(penalised):
            self.xy_gram[:-1, :-1] = self.whitening.T @ gram @ self.whitening
        self.xy_gram[-1, :-1] = self.xy_gram[:-1, -1] = matrix.cross(weighted) @ self.whitening / self.residual_norm
        parts = [_level_totals(matrix, residuals, g, weights * z) for g in structure.groupings for z in g.columns]
        totals = np.hstack(parts)
        self.totals = np.vstack([self.whitening.T @ totals[:-1], totals[-1] / self.residual_norm])
        self.gram = structure.gram(weights)
        self.gram_matrix = SymmetricBlocks(structure, self.gram)
        self.log_weights = 0.0 if np.all(weights == 1) else float(np.log(response.per_case.weights) @ response.counts)
        self.log_gram = 2 * float(np.log(factor.diagonal()).sum())


def _level_totals(matrix: Matrix, y: Floats, grouping: Grouping, weights: Floats) -> Floats:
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
    """What defines a linear mixed model's likelihood: its cross-products, the pattern of Λ and the method."""

    products: CrossProducts
    pattern: FactorPattern
    reml: bool
    penalty: Floats | None = None  # on the whitened coefficients, relative to σ²
    penalty_rank: int = 0

    @cached_property
    def xy_gram(self) -> Floats:
        """The cross-products [X y]'W[X y], with the penalty as further rows."""
        if self.penalty is None:
            return self.products.xy_gram
        rows = np.column_stack([np.eye(self.products.width), -self.products.ols_beta / self.products.residual_norm])
        return self.products.xy_gram + rows.T @ self.penalty @ rows

    @property
    def df(self) -> float:
        return self.products.rows - self.reml * (self.products.width - self.penalty_rank)

    @cached_property
    def deviance_constant(self) -> float:
        products, squares = self.products, self.products.residual_norm**2
        return self.df * np.log(2 * np.pi * squares) - products.log_weights + self.reml * products.log_gram


class LinearPoint(MarginalPoint):
    """The likelihood at one θ, with the coefficients and σ profiled out (Bates and others, 2015).

    Λ is relative to σ. M is [X y]'V⁻¹[X y], and derivatives are taken in the columns that make it the identity.
    """

    def __init__(self, likelihood: LinearLikelihood, parameters: Floats) -> None:
        self.likelihood, self.parameters, self.value = likelihood, parameters, np.inf
        products, self.factor = likelihood.products, likelihood.pattern.at(parameters)
        self.elimination = self.factor.eliminate(products.gram)
        if not self.elimination.is_definite:
            return
        scaled = self.factor.transposed_times(products.totals)
        self._modes = self.elimination.solve(scaled)
        if (factor := cholesky(likelihood.xy_gram - scaled @ self._modes.T)) is None:
            return
        self.root, logs = inverse_root(factor), 2 * np.log(factor.diagonal())
        log_determinant, df = self.elimination.log_determinant + likelihood.reml * logs[:-1].sum(), likelihood.df
        self.value = (log_determinant + df * (logs[-1] - np.log(df) + 1) + likelihood.deviance_constant) / 2

    def at(self, parameters: Floats) -> Self:
        return type(self)(self.likelihood, parameters)

    @property
    def sigma(self) -> float:
        return float(self.likelihood.products.residual_norm / self.root[-1, -1] / np.sqrt(self.likelihood.df))

    @property
    def _whitened_beta(self) -> Floats:
        products = self.likelihood.products
        return products.ols_beta - self.root[:-1, -1] * products.residual_norm / self.root[-1, -1]

    @property
    def coefficients(self) -> Floats:
        return self.likelihood.products.whitening @ self._whitened_beta

    def with_penalty(self, penalty: Floats) -> Self:
        return type(self)(replace(self.likelihood, penalty=penalty), self.parameters)

    @property
    def _unpenalised_squares(self) -> float:
        beta = self._whitened_beta
        return self.sigma**2 * self.likelihood.df - float(beta @ self.likelihood.penalty @ beta)

    @property
    def unpenalised_value(self) -> float:
        """Minus the full log-likelihood without the smooths' penalty, with the coefficients and θ held."""
        products = self.likelihood.products
        fit = products.rows * (np.log(2 * np.pi * self._unpenalised_squares / products.rows) + 1)
        return float(self.elimination.log_determinant + fit - products.log_weights) / 2

    def criterion(self, penalties: Floats, ranks: Floats) -> Criterion:
        products, penalty, root = self.likelihood.products, self.likelihood.penalty, self.root[:-1, :-1]
        information = products.xy_gram - self.factor.transposed_times(products.totals) @ self._modes.T
        start, squares, df = self._whitened_beta, self._unpenalised_squares, self.likelihood.df
        return Criterion(start, squares, start @ penalty, information[:-1, :-1], root, penalties, ranks, False, df)

    @property
    def information_root(self) -> Floats:
        """The R for which σ²RR' is the coefficients' covariance."""
        return self.likelihood.products.whitening @ self.root[:-1, :-1]

    @cached_property
    def modes(self) -> Floats:
        """The modes u that each whitened column of [X y] would have as the response."""
        return self.root.T @ self._modes

    @property
    def standard_modes(self) -> Floats:
        return self.modes[-1] * np.sqrt(self.likelihood.df)

    @property
    def effect_gradients_in_beta(self) -> Floats:
        return -self.factor.times(self._modes[:-1])

    @property
    def fixed_modes(self) -> Floats:
        return self.modes[:-1] if self.likelihood.reml else super().fixed_modes

    @cached_property
    def _residual_totals(self) -> Floats:
        """Z'V⁻¹[X y], which is Z'W times what the group effects leave of each column."""
        products = self.likelihood.products
        return self.root.T @ products.totals - products.gram_matrix.times(self.factor.times(self.modes))

    @cached_property
    def _effect_gradients(self) -> Floats:
        return self.factor.structure.multiply(self.likelihood.pattern.basis[:, None], self.modes)

    @cached_property
    def derivatives_of_m(self) -> Floats:
        """The derivative of M in each of θ."""
        half = self._effect_gradients @ self._residual_totals.T
        return -half - half.mT

    @cached_property
    def gradients(self) -> tuple[Floats, Floats]:
        """The gradients in θ of the log determinants, and of the penalised sum of squares relative to itself."""
        gradient = self.factor.trace_gradient(self.elimination.inverse, self.likelihood.products.gram)
        if self.likelihood.reml:
            gradient = gradient + self.derivatives_of_m[:, :-1, :-1].trace(axis1=1, axis2=2)
        return gradient, self.derivatives_of_m[:, -1, -1]

    @cached_property
    def hessians(self) -> tuple[Floats, Floats]:
        """The Hessians in θ of the log determinants, and of the penalised sum of squares relative to itself."""
        return self._compute_hessians(rough=False)

    def inherit_hessian(self, near: Self) -> None:
        if "hessians" in vars(near):
            self.hessians = near.hessians

    def _compute_hessians(self, rough: bool) -> tuple[Floats, Floats]:
        likelihood, factor, elimination = self.likelihood, self.factor, self.elimination
        gram, count = likelihood.products.gram, likelihood.pattern.count
        needed = slice(0 if likelihood.reml else -1, None)
        moved = self._effect_gradients[:, needed]
        loads = likelihood.products.gram_matrix.times(moved)
        right_sides = factor.structure.multiply(likelihood.pattern.basis.mT[:, None], self._residual_totals[needed])
        right_sides -= factor.transposed_times(loads)
        by_column = moved.swapaxes(0, 1) @ loads.transpose(1, 2, 0)
        by_column -= right_sides.swapaxes(0, 1) @ elimination.solve(right_sides).transpose(1, 2, 0)
        of_determinants = factor.trace_hessian(elimination.inverse, gram)
        of_determinants = of_determinants - elimination.traces(factor.derivatives_of_h(gram), rough)
        if likelihood.reml:
            fixed = self.derivatives_of_m[:, :-1, :-1].reshape(count, -1)
            of_determinants += 2 * by_column[:-1].sum(axis=0) - fixed @ fixed.T
        mixed = self.derivatives_of_m[:, -1, :-1]
        return of_determinants, 2 * (by_column[-1] - mixed @ mixed.T)

    @cached_property
    def gradient(self) -> Floats:
        return (self.gradients[0] + self.likelihood.df * self.gradients[1]) / 2

    @cached_property
    def hessian(self) -> Floats:
        return self._profile_out(self.hessians)

    @property
    def approximate_hessian(self) -> Floats:
        return (
            self._profile_out(self._compute_hessians(rough=True))
            if self.elimination.is_nearly_diagonal
            else self.hessian
        )

    def _profile_out(self, hessians: tuple[Floats, Floats]) -> Floats:
        """The Hessian in θ with σ profiled out, from those of the determinants and of the sum of squares."""
        gradient = self.gradients[1]
        return (hessians[0] + self.likelihood.df * (hessians[1] - gradient[:, None] * gradient)) / 2

    def derivatives_with_sigma(self, variance_ratio: float = 1) -> tuple[Floats, Floats]:
        """The gradient and Hessian with log σ as a first parameter, where the best σ² is `variance_ratio` times σ²."""
        df, squares = self.likelihood.df, self.likelihood.df * variance_ratio
        gradient = np.append(df - squares, (self.gradients[0] + squares * self.gradients[1]) / 2)
        hessian = np.empty((len(gradient),) * 2)
        hessian[0, 0], hessian[1:, 1:] = 2 * squares, (self.hessians[0] + squares * self.hessians[1]) / 2
        hessian[0, 1:] = hessian[1:, 0] = -squares * self.gradients[1]
        return gradient, hessian

    def with_sigma(self, reml: bool) -> "SigmaPoint":
        """The same point, with log σ as a parameter in place of being profiled out."""
        return SigmaPoint(replace(self.likelihood, reml=reml), self.sigma, np.append(0, self.parameters))

    @cached_property
    def covariance_errors(self) -> Floats:
        """Independent errors in the coefficients' covariance, in the columns of `information_root` that make it I."""
        eigenvalues, axes = np.linalg.eigh(self.derivatives_with_sigma()[1])
        known = eigenvalues > 1e-9 * self.likelihood.df / (1 + np.abs(self.parameters).max() ** 2)
        in_log_sigma = 2 * np.eye(self.likelihood.products.width)
        derivatives = np.concatenate([in_log_sigma[None], -self.derivatives_of_m[:, :-1, :-1]])
        return np.tensordot(axes[:, known] / np.sqrt(eigenvalues[known]), derivatives, (0, 0))


class SigmaPoint(MarginalPoint):
    """The same likelihood in log σ and in Λ itself, so that a group SD can be held. Both are in units of `unit`."""

    def __init__(self, likelihood: LinearLikelihood, unit: float, parameters: Floats) -> None:
        self.likelihood, self.unit, self.parameters = likelihood, unit, parameters
        self._shrink = np.exp(-parameters[0])
        self.relative = LinearPoint(likelihood, parameters[1:] * self._shrink)
        self.value, self.factor = self.relative.value, likelihood.pattern.at(parameters[1:])
        if self.value < np.inf:
            self._variance_ratio = (self.relative.sigma * self._shrink / unit) ** 2
            self.value += likelihood.df * (self._variance_ratio - 1 - np.log(self._variance_ratio)) / 2

    def at(self, parameters: Floats) -> Self:
        return type(self)(self.likelihood, self.unit, parameters)

    def with_pattern(self, pattern: FactorPattern, theta: Floats) -> Self:
        return type(self)(replace(self.likelihood, pattern=pattern), self.unit, np.append(self.parameters[0], theta))

    @cached_property
    def _derivatives(self) -> tuple[Floats, Floats]:
        gradient, hessian = self.relative.derivatives_with_sigma(self._variance_ratio)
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
