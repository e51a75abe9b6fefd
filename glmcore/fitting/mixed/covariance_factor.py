"""Λ as a function of the variance parameters θ, and the log determinant's derivatives in them.

Each term's Λ is symmetric, where lme4's is triangular. No effect then comes first, so a variance of zero leaves no
ridge behind it, and θ needs no bounds: the boundary is an ordinary minimum at which Λ is singular.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from glmcore.fitting.mixed.elimination import Elimination, Structure
from glmcore.support.arrays import Floats, consecutive_slices
from glmcore.support.lazy import cached_property


@dataclass(frozen=True)
class TermBlock:
    """Effects that are correlated with each other and with no others: one random term."""

    grouping: int
    span: slice  # in Λ
    own: slice  # among the grouping's columns
    to_model: Floats  # the term's effects are this times the working ones

    @property
    def width(self) -> int:
        return self.span.stop - self.span.start

    def basis(self) -> Floats:
        """Of the symmetric matrices, and orthonormal."""
        pairs = [(i, j) for i in range(self.width) for j in range(i + 1)]
        basis = np.zeros((len(pairs), self.width, self.width))
        for each, (i, j) in zip(basis, pairs, strict=True):
            each[i, j] = each[j, i] = 1 if i == j else 0.5**0.5
        return basis


class FactorPattern:
    """Λ is θ times `basis`. A term's matrices may be given, to hold a variance or a correlation."""

    def __init__(self, structure: Structure, spreads: Sequence[TermBlock], bases: Sequence[Floats] = ()) -> None:
        self.structure, self.spreads = structure, spreads
        self.bases = list(bases) or [spread.basis() for spread in spreads]
        self.count, width = sum(map(len, self.bases)), structure.spans[-1].stop
        self.basis, self.places = np.zeros((self.count, width, width)), consecutive_slices(map(len, self.bases))
        for spread, place, own in zip(spreads, self.places, self.bases, strict=True):
            self.basis[place, spread.span, spread.span] = own
        self._flat = self.basis.reshape(self.count, -1)

    def at(self, theta: Floats) -> "CovarianceFactor":
        return CovarianceFactor(self, (theta @ self._flat).reshape(self.basis.shape[1:]))

    def theta_of(self, matrix: Floats) -> Floats:
        """Under an orthonormal basis that spans this Λ."""
        return self._flat @ matrix.ravel()

    @cached_property
    def second_pairings(self) -> list[Floats]:
        return self.structure.pairings(self.basis[:, None], self.basis)


class CovarianceFactor:
    def __init__(self, scales: FactorPattern, matrix: Floats) -> None:
        self.scales, self.structure, self.matrix = scales, scales.structure, matrix
        self.pairings = self.structure.pairings(matrix, matrix)

    def times(self, effects: Floats) -> Floats:
        return self.structure.scaled(self.matrix, effects)

    def back(self, effects: Floats) -> Floats:
        """Λ'v"""
        return self.structure.scaled(self.matrix.T, effects)

    def eliminate(self, gram: Floats) -> Elimination:
        return Elimination(self.structure, self.structure.transformed(self.pairings, gram))

    def covariances(self, inverse: Floats) -> Floats:
        """ΛH⁻¹Λ', given H⁻¹: the effects' covariance once the rows are seen."""
        return self.structure.transformed([each.T for each in self.pairings], inverse)

    @cached_property
    def pairing_slopes(self) -> list[Floats]:
        basis, pairings = self.scales.basis, self.structure.pairings
        return [a + b for a, b in zip(pairings(basis, self.matrix), pairings(self.matrix, basis), strict=True)]

    def changes(self, gram: Floats) -> Floats:
        """Ḣ for each of θ, with the weights held."""
        return self.structure.transformed(self.pairing_slopes, gram)

    def trace_slopes(self, inverse: Floats, grams: Floats) -> Floats:
        """tr(H⁻¹Ḣ) for each of θ, and for each Z'WZ in a stack."""
        return self._traced(self.pairing_slopes, inverse, grams)

    def trace_bends(self, inverse: Floats, gram: Floats) -> Floats:
        """tr(H⁻¹Ḧ) for each pair of θ."""
        half = self._traced(self.scales.second_pairings, inverse, gram)
        return half + half.T

    def _traced(self, pairings: list[Floats], inverse: Floats, grams: Floats) -> Floats:
        total = np.zeros(())
        for block, each in zip(self.structure.blocks, pairings, strict=True):
            products = (block.of(inverse) @ block.of(grams).mT).reshape(*grams.shape[:-1], -1)
            total = total + block.copies * (each.reshape(*each.shape[:-2], -1) @ products.T)
        return total
