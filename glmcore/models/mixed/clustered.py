"""A mixed model as a regression with independent errors, which is the form that CR2 errors need.

Each cluster's rows are turned to the axes of their fitted covariance, as `clubSandwich` takes that for its working
model. A generalized model is first linearised at its fit.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from glmcore.errors import InputError
from glmcore.inference.clustered import Regression
from glmcore.models.mixed.fit import MixedFit
from glmcore.models.random_effects import RandomEffects
from glmcore.support.arrays import Floats, Integers, chunks
from glmcore.support.interruption import checkpoint

BATCH = 1 << 18  # values


def refuse_groups_across_clusters(random: RandomEffects, clusters: Integers | None, name: str | None) -> None:
    for groups in random.groupings if clusters is not None else ():
        if not groups.is_constant(np.asarray(clusters)):
            raise InputError(
                f"Some levels of {groups.name} lie in several levels of {name}, and clusters must hold whole groups. "
                "Cluster by the largest of the groups, or leave the clustering out."
            )


@np.errstate(all="ignore")
def clustered_regression(fit: MixedFit, clusters: Integers) -> tuple[Regression, Integers]:
    """The regression, and the cluster of each of its rows. A cluster has no more of them than its columns span."""
    random, predictor, counts = fit.random_effects, fit.likelihood.predictors[0], fit.response.counts
    scores, weights = fit.case_derivatives[0] * counts, fit.case_derivatives[1] * counts
    roots = np.sqrt(fit.mean_weights if weights.min() <= 0 else weights) + 1e-150
    to_model = fit.estimate.from_working[:, : np.count_nonzero(~fit.estimate.aliased[predictor.columns])]
    residuals = scores / roots + roots * random.effects.totals(random.effects.modes, random.placements)
    columns = np.vstack([predictor.matrix.times(to_model[predictor.columns].T) * roots, residuals]).T
    turned, variances, codes = map(
        np.concatenate, zip(*_turned_clusters(random, clusters, roots, columns), strict=True)
    )
    upper: Any = np.linalg.qr(turned[:, :-1], mode="r")
    design = turned[:, :-1] @ (inverse := np.linalg.pinv(upper))
    residuals = turned[:, -1] - design @ (turned[:, -1] @ design)
    return Regression(to_model @ inverse, design, residuals, variances), codes


def _effect_places(random: RandomEffects, clusters: Integers) -> tuple[Integers, Integers]:
    """The place of each row's effects among those of its cluster, as effects by rows, and each cluster's number."""
    places, taken = [], np.zeros(clusters.max() + 1, dtype=np.intp)
    for each in random.terms:
        owners, width = clusters[each.groups.members], len(each.columns)
        firsts = taken[owners] + width * pd.Series(owners).groupby(owners).cumcount().to_numpy()
        places.append(firsts[each.groups.codes] + np.arange(width)[:, None])
        taken += width * np.bincount(owners, minlength=len(taken))
    return np.vstack(places), taken


def _turned_clusters(
    random: RandomEffects, clusters: Integers, roots: Floats, columns: Floats
) -> Iterator[tuple[Floats, Floats, Integers]]:
    """For each batch of clusters of one shape: the whitened columns, their variances, and their clusters."""
    loads = (
        np.vstack([f.T @ each.columns for f, each in zip(random.effects.factors, random.terms, strict=True)]) * roots
    )
    (places, effects), sizes = _effect_places(random, clusters), np.bincount(clusters)
    order, starts = np.argsort(clusters, kind="stable"), sizes.cumsum() - sizes
    for size, count in np.unique([sizes, effects], axis=1).T.tolist():
        alike = np.flatnonzero((sizes == size) & (effects == count))
        for some in chunks(len(alike), max(BATCH // (size * (count + columns.shape[1])), 1)):
            checkpoint()
            rows = order[starts[alike[some], None] + np.arange(size)]
            table = np.concatenate([np.zeros((*rows.shape, count)), columns[rows]], axis=2)
            np.put_along_axis(table, places.T[rows], loads.T[rows], axis=2)
            if size > table.shape[2]:  # beyond the columns' span the covariance is the identity, and the design zero
                table = np.asarray(np.linalg.qr(table, mode="r"))
            shares, axes = np.linalg.eigh(table[..., :count] @ table[..., :count].mT)
            turned = axes.mT @ table[..., count:] / np.sqrt(1 + shares)[..., None]
            yield turned.reshape(-1, columns.shape[1]), 1 + shares.ravel(), alike[some].repeat(shares.shape[1])
