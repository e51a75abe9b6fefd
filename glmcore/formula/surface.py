"""mgcv's thin plate regression spline in two dimensions, after Wood (2003). It bends alike in every direction."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from glmcore.formula.thin_plate import MOST_KNOTS, ritz_pairs, standardising_transform
from glmcore.support.arrays import Floats, chunks
from glmcore.support.interruption import checkpoint

SAMPLED_KNOTS = 400  # where there are more distinct places than MOST_KNOTS


def _radial(knots: Floats, places: Floats) -> Floats:
    """r² log r² between each knot and each place."""
    squares = (knots[0, :, None] - places[0]) ** 2
    squares += (knots[1, :, None] - places[1]) ** 2
    squares *= np.log(squares + 1e-300)
    return squares


def _leading_eigenvectors(matrix: Floats, k: int) -> tuple[Floats, Floats]:
    """The k eigenpairs that are largest in size, by subspace iteration where the matrix is large."""
    basis = np.eye(len(matrix)) if len(matrix) <= 10 * k else np.random.default_rng(0).normal(size=(len(matrix), 3 * k))
    for _ in range(0 if len(matrix) <= 10 * k else 6):
        checkpoint()
        basis = np.linalg.qr(matrix @ basis).Q
    return ritz_pairs(basis, basis.T @ matrix @ basis, k)


@dataclass(frozen=True)
class Surface:
    """A thin plate basis with columns uncorrelated and standardised over the fitted rows. The last two are a plane."""

    centre: Floats
    knots: Floats
    weights: Floats  # on 1, the two coordinates and each knot's radial function, for each column
    penalties: Floats

    def __call__(self, places: Floats) -> Floats:
        places = places - self.centre[:, None]
        values = self.weights[:, :1] + self.weights[:, 1:3] @ places
        for rows in chunks(places.shape[1], 100_000 // self.knots.shape[1]):
            checkpoint()
            values[:, rows] += self.weights[:, 3:] @ _radial(self.knots, places[:, rows])
        return values


def distinct_places(places: Floats) -> tuple[Floats, np.ndarray]:
    """The distinct pairs of coordinates, and how many rows have each."""
    found, counts = np.unique(places[0] + 1j * places[1], return_counts=True)
    return np.array([found.real, found.imag]), counts


def thin_plate_surface(distinct: Floats, counts: np.ndarray, k: int) -> Surface:
    """Learn a surface of basis dimension `k` from the distinct places, and the number of rows at each."""
    centre = np.average(distinct, axis=1, weights=counts)
    knots = distinct
    if len(counts) > MOST_KNOTS:
        knots = distinct[:, np.random.default_rng(0).choice(len(counts), SAMPLED_KNOTS, replace=False)]
    knots = knots - centre[:, None]
    eigenvalues, vectors = _leading_eigenvectors(_radial(knots, knots), k)
    # Weights that are orthogonal to every plane make a surface that flattens beyond its knots.
    allowed = np.linalg.qr(vectors.T @ np.vstack([np.ones(knots.shape[1]), knots]).T, mode="complete").Q[:, 3:]
    roughness, axes = np.linalg.eigh(allowed.T * eigenvalues @ allowed)
    weights = np.zeros((k, 3 + knots.shape[1]))
    weights[:3, :3] = np.eye(3)
    weights[3:, 3:] = (vectors @ allowed @ (axes / np.sqrt(np.maximum(roughness, 1e-15 * roughness.max())))).T
    values = Surface(centre, knots, weights, np.empty(0))(distinct)
    upper: Any = np.linalg.qr((values * np.sqrt(counts / counts.sum())).T, mode="r")
    transform, penalties = standardising_transform(upper, 3)
    return Surface(centre, knots, transform.T @ weights, penalties)
