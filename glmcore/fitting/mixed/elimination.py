"""The determinant, inverse and traces of H = Λ'Z'WZΛ + I, by block elimination of the largest grouping.

In blocks H is [[D, B], [B', C]], where D has one small square for each level. The multipliers E are D⁻¹B, and the
Schur complement S is C − B'E.
"""

from typing import Any

import numpy as np
import scipy

from glmcore.fitting.mixed.schur_complement import SchurComplement
from glmcore.fitting.mixed.sparsity_pattern import SparsityPattern
from glmcore.support.arrays import Floats, chunks
from glmcore.support.interruption import checkpoint
from glmcore.support.lazy import cached_property

COSTLY = 100  # effects that depend on each other


class BlockStructure(SparsityPattern):
    """The sparsity pattern of Z'WZ, split into the largest grouping's block and the rest."""

    @cached_property
    def schur(self) -> SchurComplement | None:
        return SchurComplement(self) if len(self.groupings) > 1 else None

    def first_block(self, entries: Floats) -> Floats:
        """The largest grouping's block D of a matrix, with the levels along its last axis."""
        first = self.blocks[0]
        return entries[..., : first.stop].reshape(*entries.shape[:-1], *first.shape)

    def split(self, vectors: Floats) -> tuple[Floats, Floats]:
        """Split a stack of vectors into the largest grouping's effects and the others."""
        return vectors[:, : self.places[0].stop], vectors[:, self.places[0].stop :]


def block_diagonal_times(squares: Floats, vectors: Floats) -> Floats:
    """Each level's square times its own entries of a vector, or of each in a stack."""
    shaped = vectors.reshape(-1, *squares.shape[1:])
    product = squares[0] * shaped if len(squares) == 1 else np.einsum("abm,pbm->pam", squares, shaped)
    return product.reshape(vectors.shape)


def _invert_blocks(squares: Floats) -> tuple[Floats, float] | None:
    """Each level's inverse by Gauss–Jordan, and the log determinant. None unless all are positive definite."""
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
    log_determinant = float(np.log(pivots).sum())
    return (inverse, log_determinant) if np.isfinite(log_determinant) else None


class SymmetricBlocks:
    """A symmetric matrix with the sparsity of Z'WZ, ready to multiply vectors."""

    def __init__(self, structure: BlockStructure, entries: Floats) -> None:
        self.structure, self.first_block = structure, structure.first_block(entries)
        if schur := structure.schur:
            self.links, self.rest = schur.link_matrix(entries[schur.link_entries]), schur.rest(entries)

    def times(self, vectors: Floats) -> Floats:
        if not (schur := self.structure.schur):
            return block_diagonal_times(self.first_block, vectors)
        first, others = self.structure.split(vectors.reshape(-1, self.structure.size))
        top = block_diagonal_times(self.first_block, first) + (self.links @ others.T).T
        return np.hstack([top, first @ self.links + schur.times(self.rest, others)]).reshape(vectors.shape)


class BlockElimination:
    """H factorised through the Schur complement S. Nothing can be asked of it unless H is positive definite."""

    def __init__(self, structure: BlockStructure, scaled: Floats) -> None:
        """Factorise H. `scaled` is Λ'Z'WZΛ, and is overwritten with H."""
        self.structure, self.log_determinant = structure, np.nan
        scaled[structure.diagonal] += 1
        if (own := _invert_blocks(structure.first_block(scaled))) is None:
            return
        self.first_inverse, log_determinant = own
        if schur := structure.schur:
            links, self._inverse_by_link = scaled[schur.link_entries], self.first_inverse.take(schur.owners, -1)
            self.multipliers = block_diagonal_times(self._inverse_by_link, links)
            if (rest := schur.invert(schur.rest(scaled) - schur.gram(links, self.multipliers))) is None:
                return
            self.schur_inverse, log_determinant = rest[0], log_determinant + rest[1]
        self.log_determinant = log_determinant

    @property
    def is_definite(self) -> bool:
        return self.log_determinant == self.log_determinant

    @cached_property
    def _multiplier_matrix(self) -> Any:
        assert self.structure.schur
        return self.structure.schur.link_matrix(self.multipliers)

    def solve(self, vectors: Floats) -> Floats:
        if not (schur := self.structure.schur):
            return block_diagonal_times(self.first_inverse, vectors)
        first, others = self.structure.split(vectors.reshape(-1, self.structure.size))
        bottom = schur.times(self.schur_inverse, others - first @ self._multiplier_matrix)
        top = block_diagonal_times(self.first_inverse, first) - (self._multiplier_matrix @ bottom.T).T
        return np.hstack([top, bottom]).reshape(vectors.shape)

    @cached_property
    def inverse(self) -> Floats:
        """Those entries of H⁻¹ that the pattern has."""
        if not (schur := self.structure.schur):
            return self.first_inverse.ravel()
        entries, links = np.empty(self.structure.entries), schur.product_at_links(self.multipliers, self.schur_inverse)
        product = np.add.reduceat(links[:, None] * self.multipliers, schur.starts, axis=-1)
        entries[: product.size] = (self.first_inverse + product).ravel()
        entries[schur.link_entries] = -links
        entries[schur.rest_entries] = self.schur_inverse[schur.rest_places]
        return entries

    def squared_norms(self, rows: Any) -> Floats:
        """The quadratic form z'H⁻¹z for each row z of a sparse matrix, whichever levels it pairs."""
        cut = self.structure.places[0].stop
        first, own = rows[:, :cut], [[scipy.sparse.diags_array(v) for v in line] for line in self.first_inverse]
        norms = (first @ scipy.sparse.block_array(own) * first).sum(axis=1)
        if schur := self.structure.schur:
            left = rows[:, cut:] - first @ scipy.sparse.csr_array(self._multiplier_matrix)
            inverse = schur.unflatten(self.schur_inverse)
            for some in chunks(len(norms), max(2_000_000 // schur.largest, 1)):
                checkpoint()
                norms[some] += (left[some] * (left[some] @ inverse)).sum(axis=1)
        return norms

    @cached_property
    def is_nearly_diagonal(self) -> bool:
        """Whether S is both large, so that exact traces are costly, and near enough to diagonal to do without them."""
        schur, fewest = self.structure.schur, min(grouping.levels for grouping in self.structure.groupings)
        if schur is None or min(schur.largest, fewest) <= COSTLY:
            return False
        diagonal = self.schur_inverse[schur.row_starts + schur.ranks]
        return bool(self.schur_inverse @ self.schur_inverse < 1.5 * diagonal @ diagonal)

    def traces(self, derivatives: Floats, rough: bool = False) -> Floats:
        """The trace of H⁻¹ḢH⁻¹Ḣ for each pair in a stack of derivatives Ḣ. If `rough`, S is taken as diagonal."""
        count, own, first = len(derivatives), self.structure.first_block(derivatives), self.first_inverse
        relative = own * first if own.shape[1] == 1 else np.einsum("abm,pbcm->pacm", first, own)
        traces = relative.reshape(count, -1) @ relative.swapaxes(1, 2).reshape(count, -1).T
        if not (schur := self.structure.schur):
            return traces
        links = derivatives[:, schur.link_entries]
        moved = np.einsum("pabn,bn->pan", own.take(schur.owners, axis=-1), self.multipliers)
        left = links - moved
        diagonal = self.schur_inverse[schur.row_starts + schur.ranks]
        if rough:
            product = left * diagonal[schur.others]
        else:
            product = np.array([schur.product_at_links(each, self.schur_inverse) for each in left])
        solved = block_diagonal_times(self._inverse_by_link, left)
        traces += 2 * solved.reshape(count, -1) @ product.reshape(count, -1).T
        if rough:
            taken = [np.bincount(schur.others, np.sum(both * self.multipliers, axis=0)) for both in links + left]
            relative = (derivatives[:, self.structure.diagonal[-schur.size :]] - taken) * diagonal
            return traces + relative @ relative.T
        pairs = zip(derivatives, links + left, strict=True)
        halves = np.array([schur.rest(change) - schur.gram(both, self.multipliers) for change, both in pairs])
        for inverse, half in zip(schur.dense_blocks(self.schur_inverse), schur.dense_blocks(halves), strict=True):
            relative = inverse @ (half + half.mT)
            traces += relative.reshape(count, -1) @ relative.mT.reshape(count, -1).T / 4
        return traces
