"""CR2 errors with Satterthwaite's degrees of freedom, as in R's clubSandwich (Pustejovsky and Tipton, 2018).

A contrast's estimated variance is a quadratic form in independent errors. Its matrix has one row for each cluster:
diag(a) - g g', where a is a cluster's squared adjusted weights and g is their product with its design.
"""

from dataclasses import dataclass

import numpy as np

from glmcore.design.predictors import Gradients
from glmcore.inference.base import Inference, Uncertainty, compact_root
from glmcore.inference.bell_mccaffrey import cluster_batches, cr2_adjustment
from glmcore.support.arrays import Floats, Integers, chunks
from glmcore.support.interruption import checkpoint
from glmcore.support.lazy import cached_property

MOST_UNSEEN = 0.05  # of a contrast's variance, in directions where no second cluster can show any
MOST_VALUES, MOST_OPERATIONS = 4_000_000, 2e9
WIDEST_QUARTIC = 30


@dataclass(frozen=True)
class Regression:
    """A fit recast as least squares, with design' design = I. Its error is `loading` times design' residuals."""

    loading: Floats
    design: Floats
    residuals: Floats
    variances: Floats

    @classmethod
    def on_scores(cls, bread: Floats, scores: Gradients, repeats: Floats) -> "Regression":
        """Recast any likelihood's fit: the scores themselves are the design, and every residual is 1."""
        design = scores.along(bread).T / np.sqrt(repeats)[:, None]
        eigenvalues, axes = np.linalg.eigh(np.nan_to_num(design.T @ design))
        kept = eigenvalues > 1e-12 * eigenvalues.max()
        axes, eigenvalues = axes[:, kept], np.sqrt(eigenvalues[kept])
        return cls(bread @ axes * eigenvalues, design @ (axes / eigenvalues), np.sqrt(repeats), np.ones(len(repeats)))


@dataclass(frozen=True, eq=False, kw_only=True)
class ClusteredInference(Inference):
    """Cluster-robust CR2 inference, which gives each contrast its own degrees of freedom."""

    loading: Floats
    designs: list[tuple[Floats, Floats]]  # batches of clusters, as they are and adjusted
    unseen: Floats  # directions in the parameters that one cluster alone decides

    @classmethod
    def from_regression(cls, fit: Regression, codes: Integers, title: str, about: str) -> "ClusteredInference":
        designs, totals, unseen = [], [], []
        for rows in cluster_batches(codes, np.einsum("ij,ij->i", fit.design, fit.design), fit.design.shape[1]):
            weights, alone = cr2_adjustment(design := fit.design[rows], fit.variances[rows])
            designs.append((design, weights))
            totals.append(np.einsum("ijk,ij->ik", weights, fit.residuals[rows]))
            unseen.append(alone)
        root, loading = fit.loading @ compact_root(np.vstack(totals).T), fit.loading
        return cls(root, np.nan, title, about, loading, loading=loading, designs=designs, unseen=np.vstack(unseen))

    @cached_property
    def cluster_count(self) -> int:
        return sum(len(design) for design, _ in self.designs)

    @np.errstate(all="ignore")
    def of(self, contrasts: Floats) -> Uncertainty:
        whitened = contrasts @ self.loading
        lengths = np.linalg.norm(whitened, axis=1, keepdims=True)
        directions = np.nan_to_num(whitened / lengths)
        width = directions.shape[1]
        is_many = width <= WIDEST_QUARTIC and len(directions) > 4 * width
        size = max(MOST_VALUES // (width * (width if is_many else self._values_per_contrast)), 1)
        moments = self._moments_by_quartic if is_many else self._moments
        df = np.empty(len(directions))
        for some in chunks(len(df), size):
            checkpoint()
            mean, square = moments(directions[some])
            df[some] = mean**2 / square
        seen = np.sum((directions @ self.unseen.T) ** 2, axis=1) <= MOST_UNSEEN
        # A constant, such as the mean at a fixed origin, has no error and needs no degrees of freedom.
        df = np.where(lengths[:, 0] == 0, self.cluster_count - 1, np.where(seen, df, np.nan))
        return Uncertainty(super().of(contrasts).errors, df).only(seen)

    @cached_property
    def _values_per_contrast(self) -> int:
        """About how many values one contrast needs, for each column of the design."""
        largest_batch = max(design.shape[0] * design.shape[1] for design, _ in self.designs)
        return self.cluster_count + largest_batch // self.loading.shape[1]

    def _moments(self, directions: Floats) -> tuple[Floats, Floats]:
        """The trace and the squared norm of each contrast's matrix."""
        a, g = [], []
        for design, adjusted_design in self.designs:
            weights = adjusted_design @ directions.T
            a.append(np.sum(weights**2, axis=1).T)
            g.append((design.mT @ weights).transpose(2, 0, 1))
        products = np.concatenate(g, axis=1)
        own = np.sum(products**2, axis=2)
        cross = products.mT @ products if products.shape[1] > products.shape[2] else products @ products.mT
        diagonal = np.hstack(a) - own
        return diagonal.sum(axis=1), np.sum(diagonal**2 - own**2, axis=1) + np.sum(cross**2, axis=(1, 2))

    def _moments_by_quartic(self, directions: Floats) -> tuple[Floats, Floats]:
        """Each contrast's trace and squared norm, at a cost that does not grow with the rows of the fit."""
        pairs = (directions[:, :, None] * directions[:, None]).reshape(len(directions), -1)
        trace, square = self._quartic_forms
        return pairs @ trace, np.sum(pairs @ square * pairs, axis=1)

    @cached_property
    def _quartic_forms(self) -> tuple[Floats, Floats]:
        """The trace as a quadratic form in a contrast, and the squared norm as a quartic one."""
        width = self.loading.shape[1]
        trace, (square, cross) = np.zeros(width**2), np.zeros((2, width**2, width**2))
        for design, weights in self.designs:
            for some in chunks(len(design), MOST_VALUES // width**2):
                checkpoint()
                g = design[some].mT @ weights[some]
                a, own, flat = (m.reshape(len(g), -1) for m in (weights[some].mT @ weights[some], g.mT @ g, g))
                trace += np.sum(a - own, axis=0)
                square += a.T @ (a - 2 * own)
                cross += flat.T @ flat
        cross = cross.reshape((width,) * 4).transpose(0, 2, 1, 3).reshape(width**2, -1)
        return trace, square + cross.T @ cross

    def joint_df(self, contrasts: Floats) -> tuple[float, float]:
        """The multiplier and degrees of freedom of the HTZ test: Hotelling's T², matched in total variance."""
        count, directions = len(contrasts), np.linalg.qr((contrasts @ self.loading).T)[0].T
        if np.linalg.norm(directions @ self.unseen.T) ** 2 > MOST_UNSEEN:
            return np.nan, np.nan
        variance, heaviest = 0.0, np.empty((0, directions.shape[1], count))
        # Products between clusters matter only for the heaviest ones, so the rest can go where there are very many.
        most = max(int(MOST_OPERATIONS / directions.size**2), int(np.sqrt(MOST_OPERATIONS / directions.size / count)))
        for design, adjusted_design in self.designs:
            for some in chunks(len(design), max(MOST_VALUES // directions.size, 1)):
                checkpoint()
                weights = adjusted_design[some] @ directions.T
                g = design[some].mT @ weights
                variance += _block_variance(weights.mT @ weights - g.mT @ g)
                heaviest = np.concatenate([heaviest, g])
                heaviest = heaviest[np.argsort(-np.sum(heaviest**2, axis=(1, 2)))[:most]]
        variance += _between_cluster_variance(heaviest) - _block_variance(heaviest.mT @ heaviest)
        df = count * (count + 1) / variance
        return (df - count + 1) / df, df - count + 1


def _block_variance(blocks: Floats) -> float:
    """The sum of tr(B²) + tr(B)² over a stack of matrices B."""
    return float(np.sum(blocks * blocks.mT) + np.sum(np.trace(blocks, axis1=1, axis2=2) ** 2))


def _between_cluster_variance(g: Floats) -> float:
    """The `_block_variance` of every pair of clusters' products, by whichever order of summing is shorter."""
    if len(g) <= g.shape[1]:
        return sum(_block_variance(each.T @ g) for each in g)
    flat = g.reshape(len(g), -1)
    slabs = ((g[:, k].T @ flat).reshape(g.shape[2], *g.shape[1:]) for k in range(g.shape[1]))
    return float(sum(np.sum(slab * slab.T) + np.sum(slab**2) for slab in slabs))
