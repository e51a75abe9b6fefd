"""Linear algebra on stacks of small matrices."""

import numpy as np

from glmcore.support.arrays import Floats


def inverse_roots(matrices: Floats) -> Floats:
    """For each symmetric matrix, an R for which R R' is its inverse. A negative curvature is taken as positive."""
    if matrices.shape[-1] == 1:
        return np.abs(matrices) ** -0.5
    try:
        return np.linalg.inv(np.linalg.cholesky(matrices)).mT
    except np.linalg.LinAlgError:
        sizes, axes = np.linalg.eigh(np.nan_to_num(matrices))
        sizes = np.abs(sizes) + 1e-12 * np.abs(sizes).max(axis=-1, keepdims=True) + 1e-200
        return axes / np.sqrt(sizes)[..., None, :]


def products(left: Floats, right: Floats) -> Floats:
    """Each pair's matrix product. NumPy's own is slow for many matrices of one cell."""
    return left * right if left.shape[-1] == 1 else left @ right


def wishart(scatter: Floats, df: float, random: np.random.Generator) -> Floats:
    """For each matrix of sums of squares, a draw of the precision that gave it, by Bartlett's decomposition."""
    width = scatter.shape[-1]
    triangle = np.tril(random.standard_normal(scatter.shape), -1)
    triangle += np.eye(width) * np.sqrt(random.chisquare(df - np.arange(width), scatter.shape[:-1]))[..., None]
    root = inverse_roots(scatter) @ triangle
    return root @ root.mT
