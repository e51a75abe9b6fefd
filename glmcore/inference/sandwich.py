"""Standard errors that do not rely on the model's variance, or on independent rows."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from glmcore.design.frame import Frame
from glmcore.errors import InputError, listing
from glmcore.formula.values import as_factor
from glmcore.support.arrays import Floats, Integers

if TYPE_CHECKING:
    from glmcore.models.base import Model

COVARIANCES = ("HC0", "HC1", "HC2", "HC3", "HAC")


def refuse_unknown_errors(covariance: str | None, cluster: str | None) -> None:
    if covariance not in (None, *COVARIANCES):
        raise InputError(f"There is no covariance called {covariance}. Choose {listing(COVARIANCES, 9, 'or')}.")
    if cluster is not None and covariance not in (None, "HC0", "HC1"):
        raise InputError(f"Clustered errors cannot also be {covariance}. Leave the covariance out, or choose HC1.")


def cluster_codes(frame: Frame, name: str) -> Integers:
    if not isinstance(name, str):
        raise InputError("cluster is the name of a column.")
    codes = as_factor(frame.column(name)).codes
    if (unknown := codes < 0).any():
        raise InputError(f"{name} is empty in row {frame.index[np.argmax(unknown)]}, and every row needs a cluster.")
    if not np.ptp(codes):
        raise InputError(f"{name} is the same in every row used, and clustered errors need several clusters.")
    return pd.factorize(codes)[0]


def newey_west_lags(n: int) -> int:
    return int(4 * (n / 100) ** (2 / 9))


@np.errstate(all="ignore")
def sandwich_root(model: "Model") -> Floats:
    """The scores are whitened first, so the sandwich's filling is near the identity whatever the columns' scales."""
    root, scores, n = model.information_root, model.scores, model.n
    if not root.size:
        return root
    if model.cluster is not None:
        codes = cluster_codes(model.frame, model.cluster)
        totals = np.zeros((count := codes.max() + 1, root.shape[1]))
        for rows in scores.blocks(root):
            np.add.at(totals, codes[rows], scores.along(root, rows).T)
        filling = totals.T @ totals * count / (count - 1)
    elif model.covariance == "HAC":
        # Bartlett's weights are what moving sums of the scores give.
        window = np.ones(newey_west_lags(n) + 1)
        sums = np.array([np.convolve(series, window) for series in scores.along(root)])
        filling = sums @ sums.T / len(window)
    else:
        weights = np.ones(n) if model.frequencies is None else 1 / model.frequencies
        if model.covariance in ("HC2", "HC3"):
            # A row that is fitted exactly has no residual to inflate.
            room = 1 - model.leverage
            weights = np.where(room > 0, weights / room ** (1 if model.covariance == "HC2" else 2), 0)
        blocks = (scores.along(root, rows) * np.sqrt(weights[rows]) for rows in scores.blocks(root))
        filling = np.sum([block @ block.T for block in blocks], axis=0)
    if model.covariance == "HC1":
        filling *= np.divide(model.cases - (model.cluster is not None), model.df_residual)
    if not np.isfinite(filling).all():
        return root * np.nan
    sizes, axes = np.linalg.eigh(filling)
    return root @ (axes * np.sqrt(np.maximum(sizes, 0)))
