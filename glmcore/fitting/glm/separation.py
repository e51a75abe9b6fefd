"""Find the rows that a model can fit perfectly by sending coefficients to infinity (Albert and Anderson, 1984)."""

from dataclasses import dataclass

import numpy as np
import scipy

from glmcore.design.matrix import Matrix
from glmcore.fitting.basis import Basis, find_basis
from glmcore.fitting.glm.likelihood import Point
from glmcore.support.arrays import Floats, Mask


@dataclass(frozen=True)
class Separation:
    rows: Mask
    direction: Floats  # in the design's coefficients; along it the likelihood rises for ever


def find_separation(design: Matrix, basis: Basis, point: Point) -> Separation | None:
    """The separated rows, if any. Means near 0 or 1 raise the suspicion; a direction that moves no other proves it."""
    likelihood, y = point.likelihood, point.likelihood.response.y
    weights = likelihood.response.weights
    if not likelihood.family.has_point_mass:
        return None
    closeness = 1e-5 * min(1.0, y.mean()) if y.any() else 1.0
    if not (suspects := np.abs(y - point.mu) < closeness).any():
        return None
    targets = likelihood.link.to_eta(y[suspects])
    suspects[suspects] = np.isinf(targets)
    if not suspects.any():
        return None
    rest = find_basis(design.rows(~suspects), weights[~suspects])
    free = rest.null_space[~basis.aliased[rest.aliased]]
    if not len(free):
        return None
    moves = eta_changes(design.rows(suspects), free) * np.sign(targets[np.isinf(targets)])
    # The diverging fit has usually found the direction itself, which spares a linear program.
    mix = (basis.to_model @ point.coefficients)[rest.aliased & ~basis.aliased]
    if not np.all((mix @ moves > 0) | ~moves.any(axis=0)):
        mix = most_separating_direction(moves)
    suspects[suspects] = mix @ moves > 1e-9 * (np.abs(mix) @ np.abs(moves))
    return Separation(suspects, mix @ free) if suspects.any() else None


def eta_changes(matrix: Matrix, directions: Floats) -> Floats:
    """How far each direction moves each row's linear predictor, with rounding errors set to zero."""
    moves = matrix.times(directions)
    sizes = Matrix(np.abs(matrix.dense), matrix.dense_columns, matrix.groups).times(np.abs(directions))
    return np.where(np.abs(moves) > 1e-9 * sizes, moves, 0)


def most_separating_direction(moves: Floats) -> Floats:
    """The mix of directions (rows of `moves`) that moves as many columns forward as it can, and none back."""
    scales = np.maximum(np.abs(moves).max(axis=1), 1e-300)
    distinct = np.unique(moves.T / scales, axis=0)
    count, width = distinct.shape
    result = scipy.optimize.linprog(
        np.concatenate([np.zeros(width), -np.ones(count)]),
        A_ub=scipy.sparse.hstack([scipy.sparse.csr_array(-distinct), scipy.sparse.eye_array(count)]),
        b_ub=np.zeros(count),
        bounds=[(None, None)] * width + [(0, 1)] * count,
    )
    return result.x[:width] / scales if result.success and result.fun < -0.5 else np.zeros(width)
