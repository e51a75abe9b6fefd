"""Where the rows' groups put entries in Z and in Z'WZ.

A vector of effects holds one grouping after another, each as its columns by its levels. A symmetric matrix with the
entries of Z'WZ is a flat vector too: one block for each pair of groupings, by the pairs of levels that share a row.
Methods that take such vectors also take a stack of them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import scipy

from glmcore.support.arrays import Floats, Integers, consecutive_slices, distinct
from glmcore.support.lazy import cached_property

MOST_DENSE = 20_000  # entries of a matrix that is quicker written out than sparse


@dataclass(frozen=True)
class Grouping:
    """A grouping factor, with the design columns of the effects that each of its levels has."""

    codes: Integers  # every level occurs
    levels: int
    columns: Floats  # one row for each effect of a level

    @property
    def size(self) -> int:
        return len(self.columns) * self.levels


class IncidenceMatrix:
    """A sparse matrix with the same number of entries in each row, given by slot and value."""

    def __init__(self, slots: Any, values: Any, width: int) -> None:
        height, count = len(slots[0]), len(slots)
        if height * width <= MOST_DENSE:
            self.matrix = np.zeros((height, width))
            self.matrix[np.arange(height), slots] = values
        else:
            kind = np.int32 if max(height * count, width) < 2**31 else np.int64
            entries = np.stack(values, axis=1).ravel(), np.stack(slots, axis=1, dtype=kind).ravel()
            starts = np.arange(0, height * count + 1, count, dtype=kind)
            self.matrix = scipy.sparse.csr_array((*entries, starts), shape=(height, width))
        self.transposed = self.matrix.T

    def times(self, vectors: Floats) -> Floats:
        return (self.matrix @ vectors.T).T

    def totals(self, rows: Floats) -> Floats:
        """The transposed matrix times a vector over the rows, or times each of a stack."""
        return np.ascontiguousarray((self.transposed @ rows.T).T)


@dataclass(frozen=True)
class CrossBlock:
    """The block of Z'WZ for two groupings. A cell is a pair of their levels that share a row."""

    left: int
    right: int
    cells: Integers  # each row's
    left_levels: Integers  # each cell's
    right_levels: Integers
    shape: tuple[int, int, int]  # left columns, right columns, cells
    start: int

    @property
    def stop(self) -> int:
        return self.start + self.shape[0] * self.shape[1] * self.shape[2]

    @property
    def copies(self) -> int:
        """How often the block occurs in the whole matrix: twice if it is off the diagonal."""
        return 1 if self.left == self.right else 2

    def of(self, entries: Floats) -> Floats:
        """This block's part of a flat matrix, as pairs of columns by cells."""
        return entries[..., self.start : self.stop].reshape(*entries.shape[:-1], -1, self.shape[2])


class SparsityPattern:
    """Where Z and Z'WZ have entries. The largest grouping must come first: it is eliminated level by level."""

    def __init__(self, groupings: Sequence[Grouping]) -> None:
        self.groupings = groupings
        self.spans = consecutive_slices([len(grouping.columns) for grouping in groupings])  # in Λ
        self.places = consecutive_slices([grouping.size for grouping in groupings])  # among the effects
        self.size = self.places[-1].stop
        self.blocks: list[CrossBlock] = []
        for (i, left), (j, right) in combinations_with_replacement(enumerate(groupings), 2):
            cells, left_levels, right_levels = _level_pairs(left, right)
            shape = len(left.columns), len(right.columns), len(left_levels)
            self.blocks.append(CrossBlock(i, j, cells, left_levels, right_levels, shape, self.entries))
        self.diagonal_blocks = [block for block in self.blocks if block.left == block.right]  # one for each grouping

    @property
    def entries(self) -> int:
        return self.blocks[-1].stop if self.blocks else 0

    def positions(self, block: CrossBlock) -> tuple[Integers, Integers]:
        """The row and the column in Z'WZ of each of a block's entries, in the block's shape."""
        left, right = (np.arange(self.size)[self.places[side]] for side in (block.left, block.right))
        rows = left.reshape(block.shape[0], 1, -1)[..., block.left_levels]
        columns = right.reshape(1, block.shape[1], -1)[..., block.right_levels]
        return np.broadcast_to(rows, block.shape), np.broadcast_to(columns, block.shape)

    @cached_property
    def diagonal(self) -> Integers:
        """The index in a flat matrix of each effect's diagonal entry."""
        own = self.diagonal_blocks
        return np.concatenate([np.arange(b.start, b.stop).reshape(b.shape).diagonal().T.ravel() for b in own])

    @cached_property
    def copies(self) -> Floats:
        """How often each entry of a flat matrix occurs in the whole one."""
        return np.repeat([float(b.copies) for b in self.blocks], [b.stop - b.start for b in self.blocks])

    @cached_property
    def design(self) -> IncidenceMatrix:
        """The random effects' design matrix Z."""
        pairs = zip(self.groupings, self.places, strict=True)
        slots = [g.codes + start for g, place in pairs for start in range(place.start, place.stop, g.levels)]
        return IncidenceMatrix(slots, [column for grouping in self.groupings for column in grouping.columns], self.size)

    @cached_property
    def membership(self) -> IncidenceMatrix:
        """The 0/1 matrix of rows by the levels of the largest grouping."""
        first = self.groupings[0]
        return IncidenceMatrix([first.codes], [np.ones(len(first.codes))], first.levels)

    @cached_property
    def squares(self) -> IncidenceMatrix:
        """The matrix of products of Z's columns, whose transpose takes the rows' weights to Z'WZ."""
        slots = [b.cells + start for b in self.blocks for start in range(b.start, b.stop, b.shape[2])]
        return IncidenceMatrix(slots, [product for _, product in self._column_pairs()], self.entries)

    def _column_pairs(self) -> Iterator[tuple[CrossBlock, Floats]]:
        for block in self.blocks:
            for left in self.groupings[block.left].columns:
                yield from ((block, left * right) for right in self.groupings[block.right].columns)

    def gram(self, weights: Floats) -> Floats:
        """The entries of Z'WZ, for a caller who needs them only once."""
        return np.concatenate([np.bincount(b.cells, weights * each, b.shape[2]) for b, each in self._column_pairs()])

    def by_grouping(self, effects: Floats) -> list[Floats]:
        """Split a vector of effects into one array of columns by levels for each grouping."""
        pairs = zip(self.groupings, self.places, strict=True)
        return [effects[..., place].reshape(*effects.shape[:-1], len(g.columns), g.levels) for g, place in pairs]

    def multiply(self, factor: Floats, effects: Floats) -> Floats:
        """The product Λu, given one level's Λ. The stacks of the two broadcast against each other."""
        pairs = zip(self.spans, self.by_grouping(effects), strict=True)
        return _join_flat([_matmul(factor[..., span, span], own) for span, own in pairs])

    def kroneckers(self, left: Floats, right: Floats) -> list[Floats]:
        """For each block, the Kronecker product that takes its entries of A to those of L'AR."""
        found = []
        for block in self.blocks:
            first, second = self.spans[block.left], self.spans[block.right]
            product = left.mT[..., first, None, first, None] * right.mT[..., None, second, None, second]
            found.append(product.reshape(*product.shape[:-4], *[block.shape[0] * block.shape[1]] * 2))
        return found

    def sandwiched(self, kroneckers: Sequence[Floats], entries: Floats) -> Floats:
        """The entries of L'AR, from those of A and the Kronecker products of L and R."""
        return _join_flat([_matmul(k, block.of(entries)) for block, k in zip(self.blocks, kroneckers, strict=True)])


def _matmul(matrix: Floats, columns: Floats) -> Floats:
    """A matrix product. NumPy's is slow where the matrix is a single number."""
    return matrix * columns if matrix.shape[-1] == 1 else matrix @ columns


def _join_flat(parts: Sequence[Floats]) -> Floats:
    """The parts end to end, each with its last two axes made one."""
    flat = [part.reshape(*part.shape[:-2], part.shape[-2] * part.shape[-1]) for part in parts]
    return flat[0] if len(flat) == 1 else np.concatenate(flat, axis=-1)


def _level_pairs(left: Grouping, right: Grouping) -> tuple[Integers, Integers, Integers]:
    """Each row's pair of levels, and the two levels of each pair."""
    own = np.arange(left.levels)
    if left is right:
        return left.codes, own, own
    parents = np.empty_like(own)
    parents[left.codes] = right.codes
    if np.array_equal(parents[left.codes], right.codes):
        return left.codes, own, parents
    keys, cells = distinct(left.codes * right.levels + right.codes, left.levels * right.levels)
    return cells, *np.divmod(keys, right.levels)
