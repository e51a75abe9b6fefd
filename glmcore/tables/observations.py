"""Fitted values, residuals and influence for each row that the model used."""

from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from scipy import special

from glmcore.models.model import Model
from glmcore.support.arrays import Floats, chunks

_QUANTILE_RESIDUALS: WeakKeyDictionary[Model, Floats] = WeakKeyDictionary()


def observations(model: Model) -> pd.DataFrame:
    """Fitted values, residuals and influence, under the data's own index."""
    return pd.DataFrame({name: column(model) for name, column in COLUMNS.items()}, index=model.frame.index)


def standardize_residuals(model: Model, residuals: Floats) -> Floats:
    """Divide residuals by √(φ(1 − h)), as R's `rstandard` does. NaN at leverage 1, where any row fits exactly."""
    unexplained = 1 - model.residuals.leverage
    return residuals / np.sqrt(model.fit.dispersion * np.where(unexplained > 0, unexplained, np.nan))


def quantile_residuals(model: Model) -> Floats:
    """Randomised quantile residuals, which are standard normal under a correct model (Dunn and Smyth, 1996)."""
    if (found := _QUANTILE_RESIDUALS.get(model)) is None:  # the plots, the checks and the questions all want them
        found = _QUANTILE_RESIDUALS[model] = _quantile_residuals(model)
        found.flags.writeable = False
    return found


@np.errstate(all="ignore")
def _quantile_residuals(model: Model) -> Floats:
    if model.correlation:
        return standardize_residuals(model, model.residuals.pearson)
    if model.family.is_normal and not model.is_mixed:
        return model.residuals.pearson / np.sqrt(model.fit.dispersion)
    if (distribution := model.distribution()) is None:
        return np.full(model.n, np.nan)
    outcomes = model.fit.outcomes
    if (censoring := model.response.censoring) is not None:
        return _censored_residuals(distribution, outcomes, censoring, _row_uniforms(model.frame.index))
    if model.family.has_point_mass:
        below, mass = distribution.cdf_and_pmf(outcomes)
        jitter = mass * _row_uniforms(model.frame.index)
    else:
        below, jitter = distribution.cdf(outcomes), 0
    below = below - jitter
    residuals = special.ndtri(np.clip(below, 1e-300, 1))
    # Near 1 the probability has no digits left, so far rows are measured from the other tail.
    if (far := below > 1 - 1e-8).any():
        above = distribution.sf(np.where(far, outcomes, -1)) + jitter
        residuals[far] = -special.ndtri(np.maximum(above[far], 1e-300))
    return residuals


def _censored_residuals(distribution: Any, y: Floats, censoring: Floats, uniforms: Floats) -> Floats:
    """Normal scores, with a censored row drawn from the tail that it lies in (Li, Wu and Feng, 2021)."""
    below, above = distribution.cdf(y), distribution.sf(y)
    moved = uniforms * np.where(censoring > 0, above, below) * censoring
    below, above = np.clip([below + moved, above - moved], 1e-300, 1)
    return np.where(below < above, special.ndtri(below), -special.ndtri(above))


def _row_uniforms(index: pd.Index) -> Floats:
    """A uniform number tied to each row's label, so that its residual holds still as other rows come and go."""
    labels = index if index.is_unique else pd.RangeIndex(len(index))
    # A few at a time, as pandas makes several Python strings of each label.
    hashes = np.concatenate([pd.util.hash_pandas_object(labels[rows]) for rows in chunks(len(labels), 20_000)])
    hashes = pd.util.hash_array(hashes + np.uint64(0x9E3779B97F4A7C15))
    return ((hashes >> np.uint64(12)) + 0.5) / 2.0**52


COLUMNS: dict[str, Callable[[Model], Floats]] = {
    "fitted": lambda model: model.fit.fitted,
    "response_residual": lambda model: model.residuals.response,
    "pearson_residual": lambda model: model.residuals.pearson,
    "deviance_residual": lambda model: model.residuals.deviance,
    "standardized_residual": lambda model: standardize_residuals(model, model.residuals.deviance),
    "quantile_residual": quantile_residuals,
    "leverage": lambda model: model.residuals.leverage,
    "cooks_distance": lambda model: model.residuals.cooks_distance,
}
