"""A design matrix whose indicator columns are held as one small integer for each row.

Factors are merged into groups. A row belongs to one cell of each group, and a small table gives that cell's
indicators, so a factor with 500 levels costs no more per row than a single numeric column.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from glmcore.support.arrays import Floats, Integers, Mask, chunks
from glmcore.support.interruption import checkpoint

# Values to work on at once, so that a block and its products stay in the processor's cache.
BLOCK = 1 << 17


@dataclass(frozen=True)
class Indicators:
    """The dummy columns of some factors, held as each row's cell and a table of each cell's dummies."""

    cells: Integers
    table: Any  # cells by columns; a sparse array when large
    columns: Integers

    def totals(self, values: Floats, rows: slice = slice(None)) -> Floats:
        """The sum of the values in each cell."""
        return np.bincount(self.cells[rows], values, self.table.shape[0]).astype(float, copy=False)


@dataclass(frozen=True)
class Matrix:
    """A design matrix X. Methods that take a vector also take a stack of them, one to a row of the argument."""

    dense: Floats  # one row for each numeric column
    dense_columns: Integers
    groups: tuple[Indicators, ...] = ()

    @classmethod
    def of(cls, columns: Floats) -> "Matrix":
        """The matrix that has each row of this array as a column."""
        return cls(columns, np.arange(len(columns)))

    @property
    def height(self) -> int:
        return self.dense.shape[1]

    @property
    def width(self) -> int:
        return len(self.dense) + sum(len(group.columns) for group in self.groups)

    def rows(self, rows: slice | Integers | Mask) -> "Matrix":
        groups = tuple(Indicators(group.cells[rows], group.table, group.columns) for group in self.groups)
        return Matrix(self.dense[:, rows], self.dense_columns, groups)

    def keep(self, kept: Mask) -> "Matrix":
        """The matrix with only the columns marked in `kept`, renumbered."""
        if kept.all():
            return self
        place, dense = np.cumsum(kept) - 1, kept[self.dense_columns]
        groups = tuple(
            replace(g, table=g.table[:, np.flatnonzero(kept[g.columns])], columns=place[g.columns[kept[g.columns]]])
            for g in self.groups
        )
        return Matrix(self.dense if dense.all() else self.dense[dense], place[self.dense_columns[dense]], groups)

    def with_columns(self, values: Floats) -> "Matrix":
        """The matrix with further numeric columns at the end, one for each row of `values`."""
        added = self.width + np.arange(len(values))
        return Matrix(np.vstack([self.dense, values]), np.concatenate([self.dense_columns, added]), self.groups)

    def blocks(self, values_per_row: int) -> Iterator[slice]:
        """Slices of the rows, each small enough to stay in the processor's cache."""
        for rows in chunks(self.height, max(BLOCK // max(values_per_row, 1), 2048)):
            checkpoint()
            yield rows

    def times(self, coefficients: Floats) -> Floats:
        """The product X b."""
        product = coefficients[..., self.dense_columns] @ self.dense
        for group in self.groups:
            product += (group.table @ coefficients[..., group.columns].T).T.take(group.cells, axis=-1)
        return product

    def cross(self, values: Floats) -> Floats:
        """The product X' v."""
        product = np.empty((*values.shape[:-1], self.width))
        product[..., self.dense_columns] = values @ self.dense.T
        for group in self.groups:
            totals = group.totals(values) if values.ndim == 1 else np.array([group.totals(v) for v in values])
            product[..., group.columns] = totals @ group.table
        return product

    def gram(self, weights: Floats) -> Floats:
        """The weighted Gram matrix X' W X."""
        count = len(self.dense)
        square = np.zeros((count, count))
        # A product with its own transpose takes half the arithmetic, which pays on a wide table.
        symmetric = count > 40 and weights.min(initial=0) >= 0
        by_cell = [np.zeros((count, group.table.shape[0])) for group in self.groups]
        # OpenBLAS has a faster kernel for a product of under a million multiplications.
        for rows in self.blocks(count if count > 22 else max(count, count**2 // 7)):
            block = self.dense[:, rows]
            weighted = block * weights[rows] if self.groups or not symmetric else block
            if symmetric:
                rooted = block * np.sqrt(weights[rows])
                square += rooted @ rooted.T
            else:
                square += weighted @ block.T
            for group, totals in zip(self.groups, by_cell, strict=True):
                for column, total in zip(weighted, totals, strict=True):
                    total += group.totals(column, rows)
        if not self.groups:
            return square
        gram = np.empty((self.width, self.width))

        def set_block(left: Integers, right: Integers, part: Any) -> None:
            part = part if isinstance(part, np.ndarray) else part.toarray()
            gram[left[:, None], right] = part
            if left is not right:
                gram[right[:, None], left] = part.T

        set_block(self.dense_columns, self.dense_columns, square)
        for i, (group, totals) in enumerate(zip(self.groups, by_cell, strict=True)):
            set_block(self.dense_columns, group.columns, totals @ group.table)
            set_block(group.columns, group.columns, (group.table.T * group.totals(weights)) @ group.table)
            for other in self.groups[:i]:
                shape = group.table.shape[0], other.table.shape[0]
                pairs = np.bincount(group.cells * shape[1] + other.cells, weights, shape[0] * shape[1])
                set_block(group.columns, other.columns, group.table.T @ pairs.reshape(shape) @ other.table)
        return gram

    def numeric_squares(self, weights: Floats) -> Floats:
        """The diagonal of X' W X in the columns that are held as numbers, and zero in the others."""
        squares = np.zeros(self.width)
        squares[self.dense_columns] = np.einsum("ij,ij,j->i", self.dense, self.dense, weights)
        return squares

    def cross_gram(self, other: "Matrix", weights: Floats) -> Floats:
        """The product X' W Z, where Z is `other`."""
        if other is self:
            return self.gram(weights)
        if (other.width if other.groups else 0, other.width) > (self.width if self.groups else 0, self.width):
            return other.cross_gram(self, weights).T
        product = np.zeros((other.width, self.width))
        for rows in self.blocks(other.width) if other.width else ():
            product += self.rows(rows).cross(other.rows(rows).columns() * weights[rows])
        return product.T

    def columns(self) -> Floats:
        """The matrix written out in full and transposed: one row for each column."""
        return self.times(np.eye(self.width)) if self.groups else self.dense

    def paired_products(self, middle: Floats, other: "Matrix") -> Floats:
        """The diagonal of X M Z', where M is `middle` and Z is `other`."""
        products = np.zeros(self.height)
        for rows in self.blocks(other.width):
            products[rows] = np.einsum("ij,ij->j", self.rows(rows).times(middle.T), other.rows(rows).columns())
        return products

    def squared_norms(self, root: Floats) -> Floats:
        """The diagonal of X R R' X': each row's variance, where R R' is the coefficients' covariance."""
        norms = np.empty(self.height)
        for rows in self.blocks(root.shape[1]):
            product = self.rows(rows).times(root.T)
            norms[rows] = np.einsum("ij,ij->j", product, product)
        return norms
