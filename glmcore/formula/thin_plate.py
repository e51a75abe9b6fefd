"""mgcv's thin plate regression spline in one dimension, after Wood (2003)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from glmcore.support.arrays import Floats

MOST_KNOTS, SAMPLED_KNOTS = 2_000, 300  # mgcv too uses every distinct value up to 2,000, and a sample beyond


def _piecewise_cubics(knots: Floats, weights: Floats) -> Floats:
    """The coefficients, highest first, of the cubics that Σ weight |x - knot|³ is between knots, by row of weights."""
    moments = weights * np.array([np.ones_like(knots), -3 * knots, 3 * knots**2, -(knots**3)])[:, None]
    before = np.concatenate([np.zeros((*moments.shape[:2], 1)), moments.cumsum(axis=2)], axis=2)
    return 2 * before - before[..., -1:]


def _evaluate_cubics(knots: Floats, cubics: Floats, x: Floats) -> Floats:
    pieces = np.searchsorted(knots, x)
    values = cubics[0].take(pieces, axis=1)
    for coefficients in cubics[1:]:
        values *= x
        values += coefficients.take(pieces, axis=1)
    return values


def _leading_eigenvectors(knots: Floats, k: int) -> tuple[Floats, Floats]:
    """The k leading eigenpairs of |knot - knot|³. They fall so fast that a few rounds of subspace iteration do."""
    span = np.cos(np.outer(np.linspace(0, np.pi, len(knots)), np.arange(min(2 * k + 6, len(knots)))))
    for _ in range(5):
        basis = np.linalg.qr(span).Q
        span = _evaluate_cubics(knots, _piecewise_cubics(knots, basis.T), knots).T
    return ritz_pairs(basis, basis.T @ span, k)


def ritz_pairs(basis: Floats, projected: Floats, k: int) -> tuple[Floats, Floats]:
    """The k eigenpairs that are largest in size, of a matrix that is `projected` on an orthonormal basis."""
    eigenvalues, axes = np.linalg.eigh(projected)
    leading = np.argsort(-np.abs(eigenvalues))[:k]
    return eigenvalues[leading], basis @ axes[:, leading]


@dataclass(frozen=True)
class ThinPlate:
    """A thin plate basis, with columns uncorrelated and standardised over the fitted rows. The last is the line."""

    centre: float
    half_range: float
    knots: Floats
    cubics: Floats
    penalties: Floats  # on each column's squared coefficient: 1 for the gentlest curve, 0 for the line

    def __call__(self, x: Floats) -> Floats:
        return _evaluate_cubics(self.knots, self.cubics, (np.asarray(x, dtype=float) - self.centre) / self.half_range)


def thin_plate(x: Floats, k: int) -> ThinPlate:
    """Learn a thin plate regression spline of basis dimension `k` from the values `x` (Wood, 2003)."""
    distinct, counts = np.unique(x, return_counts=True)
    centre, half_range = (distinct[0] + distinct[-1]) / 2, (distinct[-1] - distinct[0]) / 2
    knots = distinct = (distinct - centre) / half_range
    if len(knots) > MOST_KNOTS:
        knots = knots[np.linspace(0, len(knots) - 1, SAMPLED_KNOTS).round().astype(int)]
    eigenvalues, vectors = _leading_eigenvectors(knots, k)
    # Weights that are orthogonal to every line make a spline that is straight beyond its knots.
    allowed = np.linalg.qr(vectors.T @ np.vander(knots, 2), mode="complete").Q[:, 2:]
    roughness, axes = np.linalg.eigh(allowed.T * eigenvalues @ allowed)
    roughness = np.maximum(roughness, 1e-15 * roughness.max())
    weights = vectors @ allowed @ (axes / np.sqrt(roughness))
    cubics = np.pad(_piecewise_cubics(knots, weights.T), ((0, 0), (2, 0), (0, 0)))
    cubics[:2, :, [0, -1]] = 0
    cubics[3, 0], cubics[2, 1] = 1, 1
    upper: Any = np.linalg.qr((_evaluate_cubics(knots, cubics, distinct) * np.sqrt(counts / len(x))).T, mode="r")
    transform, penalties = standardising_transform(upper, 2)
    return ThinPlate(centre, half_range, knots, transform.T @ cubics, penalties)


def standardising_transform(upper: Floats, flat: int) -> tuple[Floats, Floats]:
    """The transform to centred, uncorrelated and standardised columns, and the penalty on each.

    `upper` is the R of the raw columns: `flat` unpenalised ones from the constant on, and then those of unit roughness.
    The unpenalised ones come out last, without the constant.
    """
    _, singular, axes = np.linalg.svd(upper[flat:, flat:])
    singular, curved = np.maximum(singular, 1e-9 * singular[0]), len(upper) - flat
    transform = np.zeros((len(upper), len(upper) - 1))
    transform[flat:, :curved] = axes.T / singular
    targets = -upper[:flat, flat:] @ transform[flat:]
    targets[1:, curved:] = np.diag(np.sign(upper.diagonal()[1:flat]))
    transform[:flat] = np.linalg.solve(upper[:flat, :flat], targets)
    return transform, np.append((singular[0] / singular) ** 2, np.zeros(flat - 1))
