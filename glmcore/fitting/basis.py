"""Make a design fit to solve: drop aliased columns in R's order, and orthogonalise nearly aliased ones.

Solving through X'WX is fast but squares the condition number. So a column that earlier ones almost explain (the
square of a calendar year) is replaced by its residual from them, and the coefficients are mapped back afterwards.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from glmcore.design.matrix import Matrix
from glmcore.fitting.cholesky import cholesky, inverse_root, solve
from glmcore.support.arrays import Floats, Mask

# Shares of a column's length that the earlier columns leave unexplained.
WELL_CONDITIONED = 1e-3
ALIASED = 1e-12  # R's is 1e-11, but it measures loosely, and keeps columns of a few times this
# The same, against the lengths that cancel to explain it. Products of polynomials can pass the first test one by one,
# and together be singular.
WELL_SEPARATED = 1e-4
FRAGILE = (
    "Some columns so nearly repeat the others that rounding shows in these results, as it does in R's. Centre the "
    "predictors, or use poly() without raw = TRUE."
)


@dataclass(frozen=True)
class Basis:
    """A design's columns made full rank and well conditioned, and the way back to its own coefficients."""

    matrix: Matrix  # of full rank, and well conditioned
    gram: Floats  # of `matrix`, under the prior weights
    to_model: Floats  # the design's coefficients are this times the working ones
    aliased: Mask
    null_space: Floats  # a row for each aliased column: the change in coefficients that moves no fitted value
    cancellation: float = 1.0  # how many times longer than a working column are the design's that make it up

    @property
    def is_fragile(self) -> bool:
        """Whether rounding in the design's own columns shows in the fourth digit of the results."""
        return self.cancellation > 1e12


def find_basis(matrix: Matrix, weights: Floats, penalised: Mask | None = None) -> Basis:
    """Drop aliased columns and orthogonalise nearly aliased ones. A `penalised` column is never aliased."""
    gram = matrix.gram(weights)
    width = len(gram)
    lengths = np.sqrt(gram.diagonal())
    factor = cholesky(gram)
    if factor is not None and _is_well_conditioned(factor, lengths):
        return Basis(matrix, gram, np.eye(width), np.zeros(width, dtype=bool), np.empty((0, width)))
    if penalised is not None and penalised.any() and matrix.height:
        return _basis_with_penalised(matrix, weights, penalised)
    basis = _basis_by_columns(matrix, weights, gram, lengths, WELL_CONDITIONED)
    # A column's rounding error grows with each nearly aliased one that it is taken from, so none may be left so.
    return _basis_by_columns(matrix, weights, gram, lengths, 0.5) if basis.cancellation > 1e9 else basis


def _is_well_conditioned(factor: Floats, lengths: Floats) -> bool:
    shares = factor.diagonal() / lengths
    if shares.prod() > WELL_CONDITIONED:  # the determinant bounds both tests, and spares the inverse
        return True
    cancelled = np.linalg.norm(inverse_root(factor) * lengths[:, None], axis=0)
    return bool(shares.min() > WELL_CONDITIONED and WELL_SEPARATED * cancelled.max() < 1)


def _basis_with_penalised(matrix: Matrix, weights: Floats, penalised: Mask) -> Basis:
    """The basis of the unpenalised columns, with the penalised ones appended as they are."""
    free, identity = find_basis(matrix.keep(~penalised), weights), np.eye(matrix.width)
    whole, places = free.matrix.with_columns(matrix.keep(penalised).columns()), identity[:, ~penalised]
    to_model = np.hstack([places @ free.to_model, identity[:, penalised]])
    aliased, null_space = places @ free.aliased > 0, free.null_space @ places.T
    return Basis(whole, whole.gram(weights), to_model, aliased, null_space, free.cancellation)


def _basis_by_columns(matrix: Matrix, weights: Floats, gram: Floats, lengths: Floats, least_share: float) -> Basis:
    """Find the basis by Cholesky, a column at a time, going back to the rows wherever a pivot is in doubt."""
    width = len(gram)
    recipes = list(np.eye(width))  # each column of the growing matrix, in terms of the design's
    kept: list[int] = []
    factor = np.zeros((width, width))
    aliased, null_space = np.zeros(width, dtype=bool), []
    for j in range(width):
        known = np.ascontiguousarray(factor[: len(kept), : len(kept)])
        column, row = j, solve_triangular(known, gram[kept, j], lower=True, check_finite=False)
        cancelled = np.sqrt(solve_triangular(known.T, row, check_finite=False) ** 2 @ gram.diagonal()[kept])
        if gram[j, j] - row @ row <= max(least_share * lengths[j], WELL_SEPARATED * cancelled) ** 2:
            combination, residual = _residual(matrix, weights, j, kept, known, gram[kept, j])
            recipe = combination @ np.array(recipes)
            if np.sqrt(weights @ residual**2) <= ALIASED * lengths[j] + 1e-15 * cancelled:
                aliased[j] = True
                recipe[np.abs(recipe) * lengths < 1e-9 * lengths[j]] = 0
                null_space.append(recipe)
                continue
            column, matrix = matrix.width, matrix.with_columns(residual[None])
            recipes.append(recipe)
            gram = np.pad(gram, (0, 1))
            gram[column] = gram[:, column] = matrix.cross(weights * residual)
            row = solve_triangular(known, gram[kept, column], lower=True, check_finite=False)
        factor[len(kept), : len(kept) + 1] = [*row, np.sqrt(gram[column, column] - row @ row)]
        kept.append(column)
    chosen = np.isin(np.arange(matrix.width), kept)
    working = gram[np.ix_(chosen, chosen)]
    to_model = np.array(recipes)[chosen].T
    cancellation = float(np.max(lengths @ np.abs(to_model) / np.sqrt(working.diagonal()), initial=1))
    return Basis(matrix.keep(chosen), working, to_model, aliased, np.reshape(null_space, (-1, width)), cancellation)


def _residual(
    matrix: Matrix, weights: Floats, column: int, kept: list[int], factor: Floats, products: Floats
) -> tuple[Floats, Floats]:
    """A column's residual from the kept ones, and its combination. A second pass regains what X'WX loses."""
    combination, correction = np.zeros((2, matrix.width))
    combination[column] = 1
    combination[kept] -= solve(factor, products)
    residual = matrix.times(combination)
    correction[kept] = solve(factor, matrix.cross(weights * residual)[kept])
    return combination - correction, residual - matrix.times(correction)
