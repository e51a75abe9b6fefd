"""A spline, polynomial or smooth of one column, as the piecewise polynomial that it is."""

from dataclasses import dataclass

import numpy as np

from glmcore.errors import InputError
from glmcore.formula.arguments import as_array, known_values
from glmcore.formula.bases import Expansion, quantile_knots
from glmcore.formula.evaluation import Evaluator, bind_arguments
from glmcore.formula.smooths import SmoothBasis, SmoothTerm
from glmcore.formula.syntax import Call, Node, unparse
from glmcore.formula.thin_plate import ThinPlate
from glmcore.formula.values import BasisColumns
from glmcore.support.arrays import Floats
from glmcore.support.lazy import cached_property

TOLERANCE = 1e-9  # of a basis column's largest value


@dataclass(frozen=True, eq=False)
class CurveAxis:
    """A term's basis columns, each a polynomial in `node` between any two knots, and beyond the outer ones."""

    call: Node
    node: Node
    expand: Expansion
    knots: Floats  # none for a single polynomial
    degree: int
    span: tuple[float, float]

    @cached_property
    def origins(self) -> Floats:
        """The value from which each piece's powers are measured."""
        if len(self.knots):
            return np.r_[self.knots[0], self.knots]
        low, high = self.span
        return np.array([round((low + high) / 2, 1 - int(np.floor(np.log10(high - low))))])

    @cached_property
    def polynomials(self) -> Floats:
        """The coefficients by basis column, piece and power, from the design's own values inside each piece."""
        width, count = self.span[1] - self.span[0], self.degree + 1
        # Chebyshev's points keep the interpolation well conditioned.
        places = np.cos(np.pi * (np.arange(count) + 0.5) / count)
        if len(self.knots):
            lengths, places = np.r_[-width, np.diff(self.knots), width], (places + 1) / 2
        else:
            lengths = np.array([width / 2])

        def values_at(shares: Floats) -> Floats:
            x = self.origins[:, None] + lengths[:, None] * shares
            return self.expand(x.ravel()).reshape(-1, *x.shape)

        values, between = values_at(places), (places[1:] + places[:-1]) / 2
        sizes = np.abs(values).max(axis=(1, 2), keepdims=True)
        scaled = values @ np.linalg.inv(np.vander(places, increasing=True)).T
        scaled[np.abs(scaled) < 1e-14 * sizes] = 0
        errors = scaled @ np.vander(between, count, increasing=True).T - values_at(between)
        if not (np.abs(errors) <= TOLERANCE * sizes).all():
            raise InputError(
                f"{unparse(self.call)} cannot be written as polynomials without losing digits. "
                "Lower its degree, or centre its column."
            )
        return scaled / lengths[:, None] ** np.arange(count)


def basis_curve(node: Call, evaluator: Evaluator) -> CurveAxis:
    """The curve of a call of poly(), ns() or bs(). The evaluator has the rows that it learned its knots from."""
    arguments = bind_arguments(node).arguments
    given = {name: evaluator.value(argument) for name, argument in arguments.items()}
    x, learned = known_values(given["x"]), evaluator.learned[node]

    def expand(values: Floats) -> Floats:
        return found.values if isinstance(found := learned(values), BasisColumns) else found[None]

    width = len(expand(x[:1]))
    ends = as_array(given["boundary_knots"], "Boundary.knots") if "boundary_knots" in given else x
    span = float(ends.min()), float(ends.max())
    if node.function == "poly":
        return CurveAxis(node, arguments["x"], expand, np.empty(0), width, span)
    degree = int(given.get("degree", 3))
    count = width - (1 if node.function == "ns" else degree)
    inner = as_array(given["knots"], "knots") if "knots" in given else quantile_knots(x, count, np.array(span))
    return CurveAxis(node, arguments["x"], expand, np.unique(np.r_[span, inner]), degree, span)


def smooth_curve(smooth: SmoothTerm, basis: SmoothBasis) -> CurveAxis:
    """One curve of an s() term, without its `by`."""
    if not isinstance(spline := basis.spline, ThinPlate):
        raise InputError(
            f"The surface {smooth.label} is built on the places of your rows, so writing it out would hand those over. "
            "Use a product of two ns() terms in its place."
        )

    def expand(values: Floats) -> Floats:
        return spline(values) if basis.is_centred else np.vstack([spline(values), np.ones(len(values))])

    knots = np.unique(spline.centre + spline.half_range * spline.knots)
    return CurveAxis(smooth.node, smooth.x, expand, knots, 3, (knots[0], knots[-1]))
