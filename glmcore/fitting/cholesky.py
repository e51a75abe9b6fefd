"""Cholesky factors, solving through them, and other roots of symmetric matrices.

NumPy and SciPy each ship a BLAS with its own threads, and alternating between them makes each wait for the other's
to stop spinning. So SciPy is only given work too small for it to thread.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from glmcore.support.arrays import Floats

UNTHREADED, UNTHREADED_FACTOR = 48, 127


def cholesky(matrix: Floats) -> Floats | None:
    """The lower factor, or None if the matrix is not positive definite."""
    try:
        factor = np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        return None
    return factor if np.isfinite(factor.trace()) else None


def solve(factor: Floats, right: Floats) -> Floats:
    """Solve L L' x = right, given the lower Cholesky factor L."""
    if not right.size:
        return right
    if right.ndim == 1 or right.size <= 512:
        return lapack.dpotrs(factor.T, right)[0]
    root = inverse_root(factor)
    return root @ (root.T @ right)


def solver_of(matrix: Floats) -> Callable[[Floats], Floats]:
    """A function that solves for one vector, or gives NaN if the matrix is not positive definite. It is overwritten."""
    if 0 < len(matrix) <= UNTHREADED_FACTOR:  # SciPy's takes half the time, as it copies nothing
        lower, failed = lapack.dpotrf(matrix.T, lower=True, clean=False, overwrite_a=True)
        return lambda right: right * np.nan if failed else lapack.dpotrs(lower, right, lower=True)[0]
    factor = cholesky(matrix)
    return lambda right: right * np.nan if factor is None else solve(factor, right)


def inverse_root(factor: Floats) -> Floats:
    """The upper triangular R for which R R' is the inverse of the factored matrix."""
    if len(factor) <= UNTHREADED:
        return lapack.dtrtri(factor.T)[0] if factor.size else factor
    half = len(factor) // 2
    root = np.zeros_like(factor)
    root[:half, :half], root[half:, half:] = inverse_root(factor[:half, :half]), inverse_root(factor[half:, half:])
    root[:half, half:] = -root[:half, :half] @ factor[half:, :half].T @ root[half:, half:]
    return root


def semidefinite_root(symmetric: Floats) -> Floats:
    """An R for which R R' is the matrix with its negative eigenvalues set to zero."""
    eigenvalues, axes = np.linalg.eigh(symmetric)
    return axes * np.sqrt(np.maximum(eigenvalues, 0))


def semidefinite_power(symmetric: Floats, exponent: float = 1, floor: float = 0) -> Floats:
    """A power of the matrix, after its eigenvalues are raised to at least `floor`."""
    if len(symmetric) == 1:
        return np.maximum(symmetric, floor) ** exponent
    eigenvalues, axes = np.linalg.eigh(symmetric)
    return (axes * np.maximum(eigenvalues, floor) ** exponent) @ axes.T
