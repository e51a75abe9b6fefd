"""The relative covariance factor Λ as a function of the variance parameters θ (Bates and others, 2015).

Each term's Λ is symmetric, where lme4's is triangular. No effect then comes first, so a variance of zero leaves no
ridge behind it, and θ needs no bounds: the boundary is an ordinary minimum at which Λ is singular.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from glmcore.fitting.mixed.elimination import BlockElimination, BlockStructure
from glmcore.support.arrays import Floats, consecutive_slices
from glmcore.support.lazy import cached_property


@dataclass(frozen=True)
class TermBlock:
    """Where one random term lies in Λ. Its effects are correlated with each other and with no others."""

    grouping: int
    span: slice  # in Λ
    own: slice  # among the grouping's columns
    to_model: Floats  # the term's effects are this times the working ones

    @property
    def width(self) -> int:
        return self.span.stop - self.span.start

    def symmetric_basis(self) -> Floats:
        """An orthonormal basis of the symmetric matrices of this term's width."""
        pairs = [(i, j) for i in range(self.width) for j in range(i + 1)]
        basis = np.zeros((len(pairs), self.width, self.width))
        for each, (i, j) in zip(basis, pairs, strict=True):
            each[i, j] = each[j, i] = 1 if i == j else 0.5**0.5
        return basis


class FactorPattern:
    """The linear map from θ to Λ. A term's own `bases` may be given, to hold a variance or a correlation."""

    def __init__(
        self, structure: BlockStructure, term_blocks: Sequence[TermBlock], bases: Sequence[Floats] = ()
    ) -> None:
        self.structure, self.term_blocks = structure, term_blocks
        self.bases = list(bases) or [term.symmetric_basis() for term in term_blocks]
        self.count, width = sum(map(len, self.bases)), structure.spans[-1].stop
        self.basis, self.places = np.zeros((self.count, width, width)), consecutive_slices(map(len, self.bases))
        for term, place, own in zip(term_blocks, self.places, self.bases, strict=True):
            self.basis[place, term.span, term.span] = own
        self._flat = self.basis.reshape(self.count, -1)

    def at(self, theta: Floats) -> "CovarianceFactor":
        return CovarianceFactor(self, (theta @ self._flat).reshape(self.basis.shape[1:]))

    def theta_of(self, matrix: Floats) -> Floats:
        """The θ that gives this Λ. The basis must be orthonormal and span it."""
        return self._flat @ matrix.ravel()

    @cached_property
    def basis_kroneckers(self) -> list[Floats]:
        """The Kronecker products of each pair of basis matrices, for second derivatives in θ."""
        return self.structure.kroneckers(self.basis[:, None], self.basis)


class CovarianceFactor:
    """Λ at one θ, with the products and derivatives that H = Λ'Z'WZΛ + I needs."""

    def __init__(self, pattern: FactorPattern, matrix: Floats) -> None:
        self.pattern, self.structure, self.matrix = pattern, pattern.structure, matrix
        self.kroneckers = self.structure.kroneckers(matrix, matrix)

    def times(self, effects: Floats) -> Floats:
        return self.structure.multiply(self.matrix, effects)

    def transposed_times(self, effects: Floats) -> Floats:
        """Λ' times a vector of effects."""
        return self.structure.multiply(self.matrix.T, effects)

    def eliminate(self, gram: Floats) -> BlockElimination:
        """Factorise H, given the entries of Z'WZ."""
        return BlockElimination(self.structure, self.structure.sandwiched(self.kroneckers, gram))

    def covariances(self, inverse: Floats) -> Floats:
        """The effects' covariance once the rows are seen: ΛH⁻¹Λ', given H⁻¹."""
        return self.structure.sandwiched([each.T for each in self.kroneckers], inverse)

    @cached_property
    def kronecker_derivatives(self) -> list[Floats]:
        basis, kroneckers = self.pattern.basis, self.structure.kroneckers
        return [a + b for a, b in zip(kroneckers(basis, self.matrix), kroneckers(self.matrix, basis), strict=True)]

    def derivatives_of_h(self, gram: Floats) -> Floats:
        """The derivative Ḣ of H in each of θ, with the weights held."""
        return self.structure.sandwiched(self.kronecker_derivatives, gram)

    def trace_gradient(self, inverse: Floats, grams: Floats) -> Floats:
        """The trace of H⁻¹Ḣ for each of θ, and for each Z'WZ in a stack."""
        return self._traces(self.kronecker_derivatives, inverse, grams)

    def trace_hessian(self, inverse: Floats, gram: Floats) -> Floats:
        """The trace of H⁻¹ times H's second derivative, for each pair of θ."""
        half = self._traces(self.pattern.basis_kroneckers, inverse, gram)
        return half + half.T

    def _traces(self, kroneckers: list[Floats], inverse: Floats, grams: Floats) -> Floats:
        """The trace of H⁻¹L'(Z'WZ)R, for each L and R whose Kronecker products are given."""
        total = np.zeros(())
        for block, each in zip(self.structure.blocks, kroneckers, strict=True):
            products = (block.of(inverse) @ block.of(grams).mT).reshape(*grams.shape[:-1], -1)
            total = total + block.copies * (each.reshape(*each.shape[:-2], -1) @ products.T)
        return total
