"""The mean response at new rows."""

import numpy as np
import pandas as pd

from glmcore.arrays import Floats
from glmcore.errors import InputError
from glmcore.fitting.separation import movements
from glmcore.model import Model
from glmcore.tables.coefficients import wald_quantile

COLUMNS = pd.Index(["estimate", "conf_low", "conf_high"])


def predict(model: Model, rows: pd.DataFrame, level: float = 0.95, scale: str = "response") -> pd.DataFrame:
    """The mean and its Wald interval, made on the link scale.

    NaN for a row that is incomplete, or whose mean the data does not determine (a cell that was never observed).
    """
    if scale not in ("response", "link"):
        raise InputError(f"There is no scale called {scale}. Choose response or link.")
    if not isinstance(rows, pd.DataFrame):
        raise InputError("predict takes the new rows as a pandas DataFrame.")
    band = link_band(model, rows, level)
    return pd.DataFrame((band if scale == "link" else to_response(model, band)).T, rows.index, COLUMNS.copy())


def link_band(model: Model, rows: pd.DataFrame, level: float) -> Floats:
    """The linear predictor, its lower limit and its upper limit, one in each row."""
    matrix, offset, complete = model.design.for_rows(rows)
    estimate, band = model.estimate, np.full((3, len(rows)), np.nan)
    if not model.converged:
        return band
    eta = matrix.times(estimate.coefficients) + offset
    half = wald_quantile(model, level) * np.sqrt(matrix.squared_norms(model.covariance_root))
    if len(null_space := estimate.basis.null_space):
        loose = movements(matrix, null_space) != 0
        limit = np.full(len(eta), np.nan)
        if estimate.separation:
            pull = movements(matrix, estimate.separation.direction)
            observed = ~movements(matrix, estimate.design_null_space).any(axis=0)
            limit = np.where(observed & (pull != 0), np.copysign(np.inf, pull), np.nan)
        eta, half = np.where(loose.any(axis=0), limit, eta), np.where(loose.any(axis=0), np.nan, half)
    band[:, complete] = eta, eta - half, eta + half
    return band


@np.errstate(all="ignore")
def to_response(model: Model, band: Floats) -> Floats:
    """Limits stop where the link does: a band that crosses zero under the inverse link is open above."""
    eta, link = band[0], model.link
    low, high = model.likelihood.eta_range
    if link.name == "inverse" and low < 0:
        ends = np.where(eta > 0, np.maximum(band[1:], 0.0), np.where(band[1:] >= 0, -0.0, band[1:]))
    else:
        ends = np.clip(band[1:], low, high)
    means = link.mean(np.vstack([eta, ends]))
    means[1:] = np.minimum(means[1], means[2]), np.maximum(means[1], means[2])
    means[0] = np.where(np.isinf(eta), np.rint(means[0]), means[0])
    # Beyond the link's range the model gives an impossible mean, such as a negative count.
    means[:, (eta < low) | (eta > high)] = np.nan
    return means
