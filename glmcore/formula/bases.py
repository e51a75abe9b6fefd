"""R's `poly`, `bs` and `ns`. Each learns from a column and returns the function that expands any values."""

from collections.abc import Callable

import numpy as np
import scipy

from glmcore.support.arrays import Floats
from glmcore.support.memory import claim

Expansion = Callable[[Floats], Floats]

BASES = ("poly", "ns", "bs")  # the functions that make several columns of one


def orthogonal_polynomial(x: Floats, degree: int) -> Expansion:
    """The basis of R's poly(), by the three-term recurrence, which stays accurate where raw powers do not."""
    centres: list[float] = []
    norms = [np.sqrt(len(x))]

    def expand(values: Floats) -> Floats:
        claim(2 * degree * values.nbytes)
        rows = [np.zeros_like(values), np.full_like(values, 1 / norms[0])]
        for k in range(degree):
            if learning := k == len(centres):
                centres.append(float(values @ rows[-1] ** 2))
            row = (values - centres[k]) * rows[-1] - norms[k] * rows[-2]
            if learning:
                norms.append(np.linalg.norm(row))
            rows.append(row / norms[k + 1])
        return np.array(rows[2:])

    expand(x)
    return expand


def quantile_knots(x: Floats, count: int, boundary: Floats) -> Floats:
    inside = x[(x >= boundary[0]) & (x <= boundary[1])]
    return np.quantile(inside, np.linspace(0, 1, count + 2)[1:-1]) if len(inside) else np.empty(0)


def _b_spline_basis(knots: Floats, boundary: Floats, degree: int) -> "scipy.interpolate.BSpline":
    """Every B-spline on these knots but the first, whose place the intercept takes."""
    padded = np.sort(np.concatenate([np.repeat(boundary, degree + 1), knots]))
    basis = np.eye(len(padded) - degree - 1)[:, 1:]
    # Tied data can put a knot on the boundary. The splines squeezed to nothing there are zero throughout.
    first, last = int(np.sum(knots == boundary[0])), int(np.sum(knots == boundary[1]))
    return scipy.interpolate.BSpline(padded[first : len(padded) - last], basis[first : len(basis) - last], degree)


def b_spline(knots: Floats, boundary: Floats, degree: int) -> Expansion:
    """The basis of R's splines::bs(), without an intercept."""
    spline = _b_spline_basis(knots, boundary, degree)
    return lambda values: spline(values).T


def natural_spline(knots: Floats, boundary: Floats) -> Expansion:
    """The basis of R's splines::ns(): cubic between the boundary knots and straight beyond them."""
    spline = _b_spline_basis(knots, boundary, 3)
    rotation = np.linalg.qr(spline(boundary, nu=2).T, mode="complete").Q[:, 2:]
    slopes = spline(boundary, nu=1) @ rotation

    def expand(values: Floats) -> Floats:
        beyond = np.array([np.minimum(values - boundary[0], 0), np.maximum(values - boundary[1], 0)])
        return rotation.T @ spline(np.clip(values, *boundary)).T + slopes.T @ beyond

    return expand
