"""One random term's effects and their covariance, in every chain."""

import numpy as np
import scipy

from glmcore.imputation.linear_algebra import inverse_roots, products, wishart
from glmcore.support.arrays import Floats, Integers


class GroupTotals:
    """Sums over each group's rows."""

    def __init__(self, codes: Integers) -> None:
        self.codes, self.sizes = codes, np.bincount(codes)
        self.order, self.starts = np.argsort(codes, kind="stable"), self.sizes.cumsum() - self.sizes
        self._members = scipy.sparse.csr_array((np.ones(len(codes)), self.order, np.append(self.starts, len(codes))))

    @property
    def count(self) -> int:
        return len(self.sizes)

    def __call__(self, values: Floats) -> Floats:
        return (self._members @ values.reshape(-1, len(self.codes)).T).T.reshape(*values.shape[:-1], self.count)

    def means(self, values: Floats) -> Floats:
        return self(values) / self.sizes


class ChainEffects:
    """`effects` are chains by groups by effects, and multiply `columns`. `precision` is the inverse of their spread."""

    def __init__(self, totals: GroupTotals, columns: Floats, chains: int, unit: float) -> None:
        self.totals, self.columns, width = totals, columns, columns.shape[1]
        self.effects = np.zeros((chains, totals.count, width))
        # From too wide a spread a chain comes down at once, but from too narrow a one it climbs slowly.
        self.precision = np.tile(np.eye(width) / unit**2, (chains, 1, 1))
        self.weighted = columns
        self.root = self.information = np.zeros((*self.effects.shape, width))

    def start_at(self, effects: Floats, factor: Floats) -> None:
        """Start from a fit's effects, as effects by groups, and from a little over the covariance with this factor."""
        self.effects[:] = effects.T
        self.precision = np.linalg.inv(factor @ factor.T + np.linalg.inv(self.precision) / 100)

    def shifts(self, effects: Floats) -> Floats:
        """What these effects add to each row's linear predictor."""
        return np.sum(effects.mT.take(self.totals.codes, axis=-1) * self.columns, axis=1)

    def weigh(self, weighted: Floats) -> None:
        """Take the information on each group's effects from the columns times the rows' working weights."""
        self.weighted = weighted
        self.information = self.cross(weighted, self.columns)
        self.root = inverse_roots(self.information + self.precision[:, None])

    def cross(self, left: Floats, right: Floats) -> Floats:
        """Each group's sums of the products of two sets of columns, as chains by groups by left by right."""
        return np.moveaxis(self.totals(left[:, :, None] * right[:, None]), -1, 1)

    def solve(self, values: Floats) -> Floats:
        """Each group's values, divided by the curvature of its effects' posterior."""
        return products(self.root, products(self.root.mT, values))

    def scores(self, row_scores: Floats) -> Floats:
        """The gradient of the log posterior in each group's effects."""
        return self.totals(self.columns * row_scores[:, None]).mT - self.effects @ self.precision

    def draw_precision(self, random: np.random.Generator) -> None:
        # The prior is worth one group for each effect, with the spread that sampling error alone would give it.
        width, root = self.effects.shape[-1], inverse_roots(self.information.mean(axis=1) + 1e-9 * self.precision)
        scatter = self.effects.mT @ self.effects + width * root @ root.mT
        self.precision = wishart(scatter, self.totals.count + width, random)


def quadratic_forms(vectors: Floats, matrices: Floats) -> Floats:
    return np.einsum("...i,...ij,...j->...", vectors, matrices, vectors)
