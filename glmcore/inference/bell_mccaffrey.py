"""The CR2 adjustment (Bell and McCaffrey, 2002), which undoes the shrinking of a cluster's residuals by the fit.

With Z the cluster's whitened design and T its working variances, the adjusted design is T G^(-1/2) Z, where
G = T (I - Z Z') T. Arrays here are clusters by rows by columns.
"""

from collections.abc import Iterator

import numpy as np
from scipy import special

from glmcore.support.arrays import Floats, Integers, chunks
from glmcore.support.interruption import checkpoint

BATCH = 1 << 18  # values
SMALL_CLUSTER = 32


def cluster_batches(codes: Integers, leverages: Floats, width: int) -> Iterator[Integers]:
    """Row indices, a cluster to a line, in batches of clusters of one size. One of high leverage comes alone."""
    order, sizes = np.argsort(codes, kind="stable"), np.bincount(codes)
    starts, heavy = sizes.cumsum() - sizes, np.bincount(codes, leverages) > 0.9
    for cluster in np.flatnonzero(heavy):
        yield order[None, starts[cluster] : starts[cluster] + sizes[cluster]]
    for size in np.unique(sizes[~heavy]):
        firsts = starts[~heavy & (sizes == size)]
        for some in chunks(len(firsts), max(BATCH // (size * max(width, min(size, SMALL_CLUSTER))), 1)):
            checkpoint()
            yield order[firsts[some, None] + np.arange(size)]


def cr2_adjustment(design: Floats, variances: Floats) -> tuple[Floats, Floats]:
    """The adjusted design, and the directions in the parameters that one of these clusters alone decides."""
    # Any working variances leave the estimate unbiased, and the floor keeps G's eigenvalues within reach.
    variances = np.maximum(variances / variances.max(axis=1, keepdims=True), 1e-5)[..., None]
    size, width = design.shape[1:]
    alone, null, leverage = np.empty((0, width)), np.empty((size, 0)), 0.9
    if len(design) == 1:
        left, values, right = np.linalg.svd(design[0], full_matrices=False)
        exact = values**2 > 1 - 1e-9
        alone, leverage = right[exact], float(values[~exact].max(initial=0) ** 2)
        null = np.linalg.qr(left[:, exact] / variances[0])[0]

    def in_range(values: Floats) -> Floats:
        """Project off `null`, along which G is singular and its pseudo-inverse is zero."""
        return values - null @ (null.T @ values) if null.size else values

    if size <= max(width, SMALL_CLUSTER):
        scaled = variances * design
        eigenvalues, axes = np.linalg.eigh(variances**2 * np.eye(size) - scaled @ scaled.mT + null @ null.T)
        solved = axes @ (axes.mT @ in_range(design) / np.sqrt(np.maximum(eigenvalues, 1e-20))[..., None])
    else:
        solved = _inverse_root_times(design, variances, in_range(design), variances.min() ** 2 * (1 - leverage))
    return variances * in_range(solved), alone


def _inverse_root_times(design: Floats, variances: Floats, target: Floats, lowest: float) -> Floats:
    """G^(-1/2) times `target`, as an integral of (G + t²)⁻¹. Woodbury's identity makes that linear in the rows."""
    total, scaled = np.zeros_like(target), variances * design
    for shift, weight in zip(*_inverse_root_nodes(max(min(lowest, 0.5), 1e-13)), strict=True):
        checkpoint()
        diagonal = variances**2 + shift
        damped = scaled / diagonal
        inner = np.eye(design.shape[2]) - damped.mT @ scaled
        total += weight * (target / diagonal + damped @ np.linalg.solve(inner, damped.mT @ target))
    return total


def _inverse_root_nodes(lowest: float) -> tuple[Floats, Floats]:
    """Shifts and weights whose sum of w / (x + s) is 1 / √x from `lowest` to 1 (Hale, Higham and Trefethen, 2008)."""
    half = int(np.ceil((3 - np.log(lowest)) / 2))
    step = special.ellipkm1(lowest) / (2 * half)
    sn, cn, dn, _ = special.ellipj((np.arange(half) + 0.5) * step, 1 - lowest)
    shifts, weights = lowest * (sn / cn) ** 2, 2 / np.pi * step * np.sqrt(lowest) * dn / cn**2
    # The upper half mirrors the lower, where the elliptic functions keep their digits.
    return np.append(shifts, lowest / shifts), np.append(weights, weights * np.sqrt(lowest) / shifts)
