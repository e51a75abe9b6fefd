"""H = Λ'Z'WZΛ + I, by eliminating the largest grouping: its determinant, its inverse, and their derivatives.

In blocks H is [[D, B], [B', C]], where D has one small square for each level. E is D⁻¹B, and S is C − B'E.
"""

from typing import Any

import numpy as np
import scipy

from glmcore.fitting.mixed.schur_complement import SchurComplement
from glmcore.fitting.mixed.sparsity_pattern import Pattern
from glmcore.support.arrays import Floats, chunks
from glmcore.support.interruption import checkpoint
from glmcore.support.lazy import cached_property

COSTLY = 100  # effects that depend on each other


class Structure(Pattern):
    """A pattern, with what its elimination needs."""

    @cached_property
    def coupling(self) -> SchurComplement | None:
        return SchurComplement(self) if len(self.groupings) > 1 else None

    def own(self, entries: Floats) -> Floats:
        """D, with the levels along its last axis."""
        first = self.blocks[0]
        return entries[..., : first.stop].reshape(*entries.shape[:-1], *first.shape)

    def split(self, vectors: Floats) -> tuple[Floats, Floats]:
        """A stack's effects for the largest grouping, and the others."""
        return vectors[:, : self.places[0].stop], vectors[:, self.places[0].stop :]


def by_level(squares: Floats, vectors: Floats) -> Floats:
    """Each level's square times its own entries of a vector, or of each in a stack."""
    shaped = vectors.reshape(-1, *squares.shape[1:])
    product = squares[0] * shaped if len(squares) == 1 else np.einsum("abm,pbm->pam", squares, shaped)
    return product.reshape(vectors.shape)


def _inverted(squares: Floats) -> tuple[Floats, float] | None:
    """Gauss–Jordan on every level at once. None unless all are positive definite."""
    inverse, pivots = squares.copy(), np.empty(squares.shape[1:])
    for i in range(len(squares)):
        pivots[i] = inverse[i, i]
        inverse[i, i] = 1
        row = inverse[i] / pivots[i]
        if len(squares) > 1:
            column = inverse[:, i].copy()
            inverse[:, i] = 0
            inverse -= column[:, None] * row
        inverse[i] = row
    logarithm = float(np.log(pivots).sum())
    return (inverse, logarithm) if np.isfinite(logarithm) else None


class Symmetric:
    """A matrix with the pattern's entries, to multiply by."""

    def __init__(self, structure: Structure, entries: Floats) -> None:
        self.structure, self.own = structure, structure.own(entries)
        if coupling := structure.coupling:
            self.links, self.rest = coupling.matrix(entries[coupling.link_entries]), coupling.rest(entries)

    def times(self, vectors: Floats) -> Floats:
        if not (coupling := self.structure.coupling):
            return by_level(self.own, vectors)
        first, others = self.structure.split(vectors.reshape(-1, self.structure.size))
        top = by_level(self.own, first) + (self.links @ others.T).T
        return np.hstack([top, first @ self.links + coupling.times(self.rest, others)]).reshape(vectors.shape)


class Elimination:
    """`log_determinant` is NaN, and nothing else can be asked, unless H is positive definite."""

    def __init__(self, structure: Structure, scaled: Floats) -> None:
        """`scaled` is Λ'Z'WZΛ, and becomes H."""
        self.structure, self.log_determinant = structure, np.nan
        scaled[structure.diagonal] += 1
        if (own := _inverted(structure.own(scaled))) is None:
            return
        self.own_inverse, logarithm = own
        if coupling := structure.coupling:
            links, self._inverse_by_link = scaled[coupling.link_entries], self.own_inverse.take(coupling.owners, -1)
            self.reach = by_level(self._inverse_by_link, links)
            if (rest := coupling.inverted(coupling.rest(scaled) - coupling.gram(links, self.reach))) is None:
                return
            self.rest_inverse, logarithm = rest[0], logarithm + rest[1]
        self.log_determinant = logarithm

    @property
    def exists(self) -> bool:
        return self.log_determinant == self.log_determinant

    @cached_property
    def _reach_matrix(self) -> Any:
        assert self.structure.coupling
        return self.structure.coupling.matrix(self.reach)

    def solve(self, vectors: Floats) -> Floats:
        if not (coupling := self.structure.coupling):
            return by_level(self.own_inverse, vectors)
        first, others = self.structure.split(vectors.reshape(-1, self.structure.size))
        bottom = coupling.times(self.rest_inverse, others - first @ self._reach_matrix)
        top = by_level(self.own_inverse, first) - (self._reach_matrix @ bottom.T).T
        return np.hstack([top, bottom]).reshape(vectors.shape)

    @cached_property
    def inverse(self) -> Floats:
        """Those entries of H⁻¹ that the pattern has."""
        if not (coupling := self.structure.coupling):
            return self.own_inverse.ravel()
        entries, links = np.empty(self.structure.entries), coupling.onto_links(self.reach, self.rest_inverse)
        spread = np.add.reduceat(links[:, None] * self.reach, coupling.starts, axis=-1)
        entries[: spread.size] = (self.own_inverse + spread).ravel()
        entries[coupling.link_entries] = -links
        entries[coupling.rest_entries] = self.rest_inverse[coupling.rest_places]
        return entries

    def squared_norms(self, rows: Any) -> Floats:
        """z'H⁻¹z for each row of a sparse matrix, whichever levels it pairs."""
        cut = self.structure.places[0].stop
        first, own = rows[:, :cut], [[scipy.sparse.diags_array(v) for v in line] for line in self.own_inverse]
        norms = (first @ scipy.sparse.block_array(own) * first).sum(axis=1)
        if coupling := self.structure.coupling:
            left = rows[:, cut:] - first @ scipy.sparse.csr_array(self._reach_matrix)
            inverse = coupling.whole(self.rest_inverse)
            for some in chunks(len(norms), max(2_000_000 // coupling.largest, 1)):
                checkpoint()
                norms[some] += (left[some] * (left[some] @ inverse)).sum(axis=1)
        return norms

    @cached_property
    def can_be_rough(self) -> bool:
        """Whether S is both large, so that exact traces are costly, and near enough to diagonal to do without them."""
        coupling, fewest = self.structure.coupling, min(grouping.levels for grouping in self.structure.groupings)
        if coupling is None or min(coupling.largest, fewest) <= COSTLY:
            return False
        diagonal = self.rest_inverse[coupling.row_starts + coupling.ranks]
        return bool(self.rest_inverse @ self.rest_inverse < 1.5 * diagonal @ diagonal)

    def traces(self, changes: Floats, rough: bool = False) -> Floats:
        """tr(H⁻¹ Ḣ H⁻¹ Ḣ) for each pair in a stack of changes in H. If `rough`, S is taken to be diagonal."""
        count, own = len(changes), self.structure.own(changes)
        relative = own * self.own_inverse if own.shape[1] == 1 else np.einsum("abm,pbcm->pacm", self.own_inverse, own)
        traces = relative.reshape(count, -1) @ relative.swapaxes(1, 2).reshape(count, -1).T
        if not (coupling := self.structure.coupling):
            return traces
        links = changes[:, coupling.link_entries]
        moved = np.einsum("pabn,bn->pan", own.take(coupling.owners, axis=-1), self.reach)
        left = links - moved
        diagonal = self.rest_inverse[coupling.row_starts + coupling.ranks]
        if rough:
            spread = left * diagonal[coupling.others]
        else:
            spread = np.array([coupling.onto_links(each, self.rest_inverse) for each in left])
        traces += 2 * by_level(self._inverse_by_link, left).reshape(count, -1) @ spread.reshape(count, -1).T
        if rough:
            taken = [np.bincount(coupling.others, np.sum(both * self.reach, axis=0)) for both in links + left]
            relative = (changes[:, self.structure.diagonal[-coupling.size :]] - taken) * diagonal
            return traces + relative @ relative.T
        pairs = zip(changes, links + left, strict=True)
        halves = np.array([coupling.rest(change) - coupling.gram(both, self.reach) for change, both in pairs])
        for inverse, half in zip(coupling.squares(self.rest_inverse), coupling.squares(halves), strict=True):
            relative = inverse @ (half + half.mT)
            traces += relative.reshape(count, -1) @ relative.mT.reshape(count, -1).T / 4
        return traces
