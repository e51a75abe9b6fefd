"""The layout and arithmetic of the Schur complement S that is left when the largest grouping is eliminated.

The other effects fall into components that no row connects. Nested groupings leave many small components, and crossed
ones a single large one. A matrix over them is held as a flat vector of each component's dense square, with components
of one size together.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy

from glmcore.fitting.cholesky import cholesky, inverse_root
from glmcore.fitting.mixed.sparsity_pattern import MOST_DENSE, SparsityPattern
from glmcore.support.arrays import Floats, Integers
from glmcore.support.lazy import cached_property


class SchurComplement:
    """The layout of S, and of the links that join a level of the largest grouping (the owner) to another effect."""

    def __init__(self, pattern: SparsityPattern) -> None:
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
        components = self._connected_components()
        sizes = np.bincount(components)[components]
        self.order = np.lexsort((components, sizes))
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

    def _connected_components(self) -> Integers:
        if self.size <= 30 or self.counts.max() == self.size:
            return np.zeros(self.size, dtype=np.intp)
        edges = np.ones(len(self.others), dtype=bool), (self.others, self.others[self.starts][self.owners])
        graph = scipy.sparse.coo_array(edges, shape=(self.size, self.size))
        return scipy.sparse.csgraph.connected_components(graph, directed=False)[1]

    def dense_blocks(self, flat: Floats) -> Iterator[Floats]:
        """A flat matrix's dense squares, as one stack for each size of component."""
        start = 0
        for count, size in self.batches:
            yield flat[..., start : (start := start + count * size * size)].reshape(*flat.shape[:-1], count, size, size)

    def rest(self, entries: Floats) -> Floats:
        """The block C of a symmetric matrix, which pairs the other effects with each other, as a flat matrix."""
        flat = np.zeros(self.area)
        flat[self.mirror_places] = flat[self.rest_places] = entries[self.rest_entries]
        return flat

    def invert(self, flat: Floats) -> tuple[Floats, float] | None:
        """A flat matrix's inverse and log determinant, or None unless it is positive definite."""
        inverses, log_determinant = [], 0.0
        for squares in self.dense_blocks(flat):
            if len(squares) == 1:
                if (factor := cholesky(squares[0])) is None:
                    return None
                root = inverse_root(factor)[None]
            else:
                try:
                    root = np.linalg.inv(np.linalg.cholesky(squares)).mT
                except np.linalg.LinAlgError:
                    return None
            log_determinant -= 2 * np.log(root.diagonal(axis1=1, axis2=2)).sum()
            inverses.append((root @ root.mT if len(root) > 1 else root[0] @ root[0].T).ravel())
        return inverses[0] if len(inverses) == 1 else np.concatenate(inverses), log_determinant

    def times(self, flat: Floats, vectors: Floats) -> Floats:
        """A symmetric matrix over the other effects, times each row of `vectors`."""
        if self.largest == self.size:
            return vectors @ flat.reshape(self.size, self.size)
        product, start = np.empty_like(vectors), 0
        for squares in self.dense_blocks(flat):
            members = self.order[start : (start := start + squares[..., 0].size)].reshape(len(squares), -1)
            product[:, members] = (vectors[:, members].swapaxes(0, 1) @ squares).swapaxes(0, 1)
        return product

    def unflatten(self, flat: Floats) -> Any:
        """A flat matrix written out, dense or sparse, with the other effects in their own order."""
        if self.largest == self.size:
            return flat.reshape(self.size, self.size)
        squares = (square for batch in self.dense_blocks(flat) for square in batch)
        places = np.argsort(self.order)
        return scipy.sparse.csr_array(scipy.sparse.block_diag(list(squares)))[places][:, places]

    def link_matrix(self, links: Floats) -> Any:
        """The links' values as a matrix, of the largest grouping's effects by the others."""
        shape = self.depth * self.levels, self.size
        if not self.dense:
            return scipy.sparse.csr_array((links.ravel(), *self._csr_indices), shape=shape)
        matrix = np.zeros(shape)
        matrix.ravel()[self._dense_places] = links
        return matrix

    def gram(self, left: Floats, right: Floats) -> Floats:
        """The flat matrix L'R, from the links' values in L and in R."""
        if self.dense:
            return (self.link_matrix(left).T @ self.link_matrix(right)).ravel()
        first, *rest = (self._pair_matrix(each).T @ own for own, each in zip(left, right, strict=True))
        return sum(rest, first)

    def product_at_links(self, links: Floats, flat: Floats) -> Floats:
        """The entries of L S that are links, for a flat symmetric S."""
        if self.dense:
            return (self.link_matrix(links) @ flat.reshape(self.size, self.size)).take(self._dense_places)
        return np.array([self._pair_matrix(each) @ flat for each in links])

    @cached_property
    def _dense_places(self) -> Integers:
        return (np.arange(self.depth)[:, None] * self.levels + self.owners) * self.size + self.others

    @cached_property
    def _csr_indices(self) -> tuple[Any, Any]:
        ends = np.cumsum(np.tile(self.counts, self.depth))
        return np.tile(self.others, self.depth).astype(np.int32), np.append(0, ends).astype(np.int32)

    @cached_property
    def _link_pairs(self) -> tuple[Integers, Any, Any]:
        """For each link, every link of the same owner, and where the two meet among the other effects."""
        lengths = self.counts[self.owners]
        starts = np.append(0, np.cumsum(lengths))
        partners = np.arange(self.pair_count) + np.repeat(self.starts[self.owners] - starts[:-1], lengths)
        places = self.ranks[self.others].astype(np.int32)[partners]
        places += np.repeat(self.row_starts[self.others].astype(np.int32), lengths)
        return partners, places, starts.astype(np.int32)

    def _pair_matrix(self, links: Floats) -> Any:
        """The sparse matrix that takes a flat S to the links' entries of L S, for one row of L's values."""
        partners, *layout = self._link_pairs
        return scipy.sparse.csr_array((links.take(partners), *layout), shape=(len(links), self.area))
