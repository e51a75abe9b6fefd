"""Make a design fit to solve: drop aliased columns in R's order, and straighten nearly aliased ones.

Solving through X'WX is fast but squares the condition number. So a column that earlier ones almost explain (the
square of a calendar year) is replaced by its residual from them, and the coefficients are mapped back afterwards.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from glmcore.design.matrix import Matrix
from glmcore.fitting.cholesky import cholesky, solve
from glmcore.support.arrays import Floats, Mask

# Shares of a column's length that the earlier columns leave unexplained.
WELL_CONDITIONED = 1e-3
ALIASED = 1e-11


@dataclass(frozen=True)
class Basis:
    matrix: Matrix  # of full rank, and well conditioned
    gram: Floats  # of `matrix`, under the prior weights
    to_model: Floats  # the design's coefficients are this times the working ones
    aliased: Mask
    null_space: Floats  # a row for each aliased column: the change in coefficients that moves no fitted value


def find_basis(matrix: Matrix, weights: Floats) -> Basis:
    gram = matrix.gram(weights)
    width = len(gram)
    lengths = np.sqrt(gram.diagonal())
    factor = cholesky(gram)
    if factor is not None and np.all(factor.diagonal() > WELL_CONDITIONED * lengths):
        return Basis(matrix, gram, np.eye(width), np.zeros(width, dtype=bool), np.empty((0, width)))
    return _sweep(matrix, weights, gram, lengths)


def _sweep(matrix: Matrix, weights: Floats, gram: Floats, lengths: Floats) -> Basis:
    """A Cholesky factorisation, one column at a time, that goes back to the rows wherever a pivot is in doubt."""
    width = len(gram)
    recipes = list(np.eye(width))  # each column of the growing matrix, in terms of the design's
    kept: list[int] = []
    factor = np.zeros((width, width))
    aliased, null_space = np.zeros(width, dtype=bool), []
    for j in range(width):
        known = np.ascontiguousarray(factor[: len(kept), : len(kept)])
        column, row = j, solve_triangular(known, gram[kept, j], lower=True, check_finite=False)
        if gram[j, j] - row @ row <= (WELL_CONDITIONED * lengths[j]) ** 2:
            combination, residual = _residual(matrix, weights, j, kept, known, gram[kept, j])
            recipe = combination @ np.array(recipes)
            if np.sqrt(weights @ residual**2) <= ALIASED * lengths[j]:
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
    return Basis(
        matrix.keep(chosen), working, np.array(recipes)[chosen].T, aliased, np.reshape(null_space, (-1, width))
    )


def _residual(
    matrix: Matrix, weights: Floats, column: int, kept: list[int], factor: Floats, products: Floats
) -> tuple[Floats, Floats]:
    """What the kept columns leave of this one, refined once to win back the digits that X'WX loses."""
    combination = np.zeros(matrix.width)
    combination[column] = 1
    if kept:
        combination[kept] -= solve(factor, products)
        left = matrix.cross(weights * matrix.times(combination))[kept]
        combination[kept] -= solve(factor, left)
    return combination, matrix.times(combination)
