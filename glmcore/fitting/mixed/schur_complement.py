"""What is left of Z'WZ beside its largest grouping: the other effects, and the entries that link them to it.

Once the largest grouping is eliminated, the other effects fall into families that no row connects. Nested groupings
leave many small families, and crossed ones a single large one. A matrix over them is held as a flat vector of each
family's dense square, with families of one size together.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy

from glmcore.fitting.cholesky import cholesky, inverse_root
from glmcore.fitting.mixed.sparsity_pattern import MOST_DENSE, Pattern
from glmcore.support.arrays import Floats, Integers
from glmcore.support.lazy import cached_property


class SchurComplement:
    """A link joins a level of the largest grouping, its owner, to one of the other effects."""

    def __init__(self, pattern: Pattern) -> None:
        first = pattern.groupings[0]
        self.depth, self.levels, self.size = len(first.columns), first.levels, pattern.size - first.size
        linking = [block for block in pattern.blocks if block.left == 0 < block.right]
        positions = [pattern.positions(block) for block in linking]
        owners = np.concatenate([rows[0].ravel() for rows, _ in positions])
        order = np.argsort(owners, kind="stable")
        self.owners = owners[order]
        self.others = np.concatenate([columns[0].ravel() for _, columns in positions])[order] - first.size
        self.link_entries = np.hstack([np.arange(b.start, b.stop).reshape(self.depth, -1) for b in linking])[:, order]
        self.counts = np.bincount(self.owners)
        self.starts = np.cumsum(self.counts) - self.counts
        families = self._families()
        sizes = np.bincount(families)[families]
        self.order = np.lexsort((families, sizes))
        tally = zip(*np.unique(sizes, return_counts=True), strict=True)
        self.batches = [(int(count // size), int(size)) for size, count in tally]
        self.largest, self.area = self.batches[-1][1], int(sizes.sum())
        self.row_starts, self.ranks = np.empty((2, self.size), dtype=np.intp)
        self.row_starts[self.order] = np.cumsum(sizes[self.order]) - sizes[self.order]
        self.ranks[self.order] = np.concatenate([np.tile(np.arange(size), count) for count, size in self.batches])
        rest = [pattern.positions(block) for block in pattern.blocks if block.left]
        rows, columns = (np.concatenate([pair[side].ravel() for pair in rest]) - first.size for side in (0, 1))
        self.rest_entries = slice(linking[-1].stop, None)
        self.rest_places = self.row_starts[rows] + self.ranks[columns]
        self.mirror_places = self.row_starts[columns] + self.ranks[rows]
        self.pair_count = int(self.counts @ self.counts)
        cells = self.levels * self.size
        # A pair of links costs about as much as one cell of a dense product with 100 columns.
        self.dense = self.largest == self.size and cells * (0.3 + self.size / 100) < max(self.pair_count, MOST_DENSE)

    def _families(self) -> Integers:
        if self.size <= 30 or self.counts.max() == self.size:
            return np.zeros(self.size, dtype=np.intp)
        edges = np.ones(len(self.others), dtype=bool), (self.others, self.others[self.starts][self.owners])
        graph = scipy.sparse.coo_array(edges, shape=(self.size, self.size))
        return scipy.sparse.csgraph.connected_components(graph, directed=False)[1]

    def squares(self, flat: Floats) -> Iterator[Floats]:
        start = 0
        for count, size in self.batches:
            yield flat[..., start : (start := start + count * size * size)].reshape(*flat.shape[:-1], count, size, size)

    def rest(self, entries: Floats) -> Floats:
        """The other effects' own part of a symmetric matrix."""
        flat = np.zeros(self.area)
        flat[self.mirror_places] = flat[self.rest_places] = entries[self.rest_entries]
        return flat

    def inverted(self, flat: Floats) -> tuple[Floats, float] | None:
        """With the log of the determinant. None unless the matrix is positive definite."""
        inverses, logarithm = [], 0.0
        for squares in self.squares(flat):
            if len(squares) == 1:
                if (factor := cholesky(squares[0])) is None:
                    return None
                root = inverse_root(factor)[None]
            else:
                try:
                    root = np.linalg.inv(np.linalg.cholesky(squares)).mT
                except np.linalg.LinAlgError:
                    return None
            logarithm -= 2 * np.log(root.diagonal(axis1=1, axis2=2)).sum()
            inverses.append((root @ root.mT if len(root) > 1 else root[0] @ root[0].T).ravel())
        return inverses[0] if len(inverses) == 1 else np.concatenate(inverses), logarithm

    def times(self, flat: Floats, vectors: Floats) -> Floats:
        """A symmetric matrix over the other effects, times each row of `vectors`."""
        if self.largest == self.size:
            return vectors @ flat.reshape(self.size, self.size)
        product, start = np.empty_like(vectors), 0
        for squares in self.squares(flat):
            members = self.order[start : (start := start + squares[..., 0].size)].reshape(len(squares), -1)
            product[:, members] = (vectors[:, members].swapaxes(0, 1) @ squares).swapaxes(0, 1)
        return product

    def whole(self, flat: Floats) -> Any:
        """A matrix over the other effects, in their own order."""
        if self.largest == self.size:
            return flat.reshape(self.size, self.size)
        squares = (square for batch in self.squares(flat) for square in batch)
        places = np.argsort(self.order)
        return scipy.sparse.csr_array(scipy.sparse.block_diag(list(squares)))[places][:, places]

    def matrix(self, links: Floats) -> Any:
        """The largest grouping's effects by the others."""
        shape = self.depth * self.levels, self.size
        if not self.dense:
            return scipy.sparse.csr_array((links.ravel(), *self._link_layout), shape=shape)
        matrix = np.zeros(shape)
        matrix.ravel()[self._dense_places] = links
        return matrix

    def gram(self, left: Floats, right: Floats) -> Floats:
        """L'R, over the other effects."""
        if self.dense:
            return (self.matrix(left).T @ self.matrix(right)).ravel()
        first, *rest = (self._paired(each).T @ own for own, each in zip(left, right, strict=True))
        return sum(rest, first)

    def onto_links(self, links: Floats, flat: Floats) -> Floats:
        """Those entries of L S that are links, for a symmetric S."""
        if self.dense:
            return (self.matrix(links) @ flat.reshape(self.size, self.size)).take(self._dense_places)
        return np.array([self._paired(each) @ flat for each in links])

    @cached_property
    def _dense_places(self) -> Integers:
        return (np.arange(self.depth)[:, None] * self.levels + self.owners) * self.size + self.others

    @cached_property
    def _link_layout(self) -> tuple[Any, Any]:
        ends = np.cumsum(np.tile(self.counts, self.depth))
        return np.tile(self.others, self.depth).astype(np.int32), np.append(0, ends).astype(np.int32)

    @cached_property
    def _pairs(self) -> tuple[Integers, Any, Any]:
        """For each link, every link of the same owner, and where the two meet among the other effects."""
        lengths = self.counts[self.owners]
        starts = np.append(0, np.cumsum(lengths))
        partners = np.arange(self.pair_count) + np.repeat(self.starts[self.owners] - starts[:-1], lengths)
        places = self.ranks[self.others].astype(np.int32)[partners]
        places += np.repeat(self.row_starts[self.others].astype(np.int32), lengths)
        return partners, places, starts.astype(np.int32)

    def _paired(self, links: Floats) -> Any:
        partners, *layout = self._pairs
        return scipy.sparse.csr_array((links.take(partners), *layout), shape=(len(links), self.area))
