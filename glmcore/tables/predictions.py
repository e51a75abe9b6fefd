"""Predictions at new rows: the mean with its confidence interval, and intervals for one new observation."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from glmcore.errors import InputError, upper_first
from glmcore.families import Kind, Trait
from glmcore.inference.base import wald_quantile
from glmcore.models.model import Model
from glmcore.support.arrays import Floats
from glmcore.support.roots import quantiles

COLUMNS = pd.Index(["estimate", "conf_low", "conf_high"])
SEARCH_WIDTH = 30_000  # how many times the means' own range a quantile is sought in, before it is called infinite


def predict(
    model: Model,
    rows: pd.DataFrame,
    level: float = 0.95,
    scale: str = "response",
    groups: str | None = None,
    back_transform: bool = False,
) -> pd.DataFrame:
    """The mean and its Wald interval, made on the link scale. A categorical response has a row for each category.

    NaN for a row that is incomplete, or whose mean the data does not determine (a cell that was never observed).
    In a mixed model, `groups` is each row's "own" (the default), a "typical" or a "new" one, or the "average".
    With `back_transform`, a response such as log(y) is given in the units of y.
    """
    if scale not in ("response", "link"):
        raise InputError(f"There is no scale called {scale}. Choose response or link.")
    if not isinstance(rows, pd.DataFrame):
        raise InputError("predict takes the new rows as a pandas DataFrame.")
    band = _for_groups(model, groups).predictions.band(rows, level, scale)
    band = in_own_units(model, band) if back_transform and scale == "response" else band
    return label_by_category(model, pd.DataFrame(band.T, columns=COLUMNS.copy()), rows.index)


def in_own_units(model: Model, band: Floats) -> Floats:
    """Estimates, lower limits and upper limits, with any transformation of the response undone."""
    return model.back_transform.band(band) if model.back_transform else band


def _for_groups(model: Model, groups: str | None) -> Model:
    return model if groups is None else model.for_groups(groups)


def label_by_category(model: Model, table: pd.DataFrame, index: pd.Index) -> pd.DataFrame:
    """Label a table that has one row for each entry of `index`, or one for each of its categories."""
    table.index = index.repeat(len(model.categories)) if model.categories else index
    if model.categories:
        table.insert(0, "category", list(model.categories) * len(index))
    return table


@np.errstate(all="ignore")
def prediction_intervals(
    model: Model, rows: pd.DataFrame, level: float = 0.95, groups: str | None = None, back_transform: bool = False
) -> pd.DataFrame:
    """Where one new observation should fall: `estimate`, `pred_low`, `pred_high`.

    New rows have the median weight, and for a share the median number of trials. In a mixed model, a row whose
    own group is not known is taken to be in a new one.
    """
    model.require_errors()
    if not model.family.has_likelihood:
        raise InputError(f"{upper_first(model.family.a_model)} has no distribution, so it has no prediction interval.")
    if model.stratified and model.is_censored:
        raise InputError("A Cox model has no times beyond its follow-up. Its survival curve gives each one's chance.")
    if model.categories or model.is_binary:
        raise InputError("One new case falls in a category, not in an interval. predict gives each one's probability.")
    model, table = _for_groups(model, groups), predict(model, rows, level, groups=groups)
    mean, limits = table["estimate"].to_numpy(), np.full((2, len(rows)), np.nan)
    if model.is_linear:
        limits = model.predictions.normal_limits(rows, mean, level)
    elif (central := model.distribution(rows)) is not None:
        # Going as far out as t does allows for an estimated dispersion.
        tails = special.ndtr(wald_quantile(level, model.predictions.prediction_df(rows)) * np.array([[-1], [1]]))
        limits = _mixture_quantiles(model, model.predictions.predictive_mixture(rows), central, tails)
        if (trials := model.response.typical(1).trials) is not None:
            limits /= trials
    band = np.vstack([mean, np.where(np.abs(mean) < 1e100, limits, np.nan)])
    band = in_own_units(model, band) if back_transform else band
    return pd.DataFrame(band.T, rows.index, ["estimate", "pred_low", "pred_high"])


def _clip_to_finite(values: Any) -> Floats:
    return np.clip(np.nan_to_num(values), -1e140, 1e140)


def _mixture_quantiles(model: Model, mixture: list[tuple[float, Any]], central: Any, tails: Floats) -> Floats:
    def cdf(y: Floats) -> Any:
        return sum(weight * np.nan_to_num(part.cdf(y), nan=1) for weight, part in mixture)

    long_tailed = Trait.LONG_TAILED in model.family.traits  # so perhaps without a finite SD
    spread = _clip_to_finite(central.ppf(0.84) - central.mean() if long_tailed else central.std())
    spread = np.maximum(spread, model.family.discrete)
    # Far from the data, the error in the mean dwarfs the spread about it.
    means = _clip_to_finite([central.mean(), *(part.mean() for _, part in mixture)])
    radius = SEARCH_WIDTH * (np.ptp(means, axis=0) + 6 * spread)
    tolerance = 1e-6 * np.minimum(spread, model.fit.outcomes.std())
    found = quantiles(cdf, tails, means[0] - radius, means[0] + radius, tolerance, model.family.discrete, spread)
    found = np.where((found <= 2 * tolerance) & model.family.has_point_mass, 0, found)
    found = np.minimum(found, 1) if model.family.kind is Kind.PROPORTION else found
    return np.where((found - means[0] > 0.999 * radius) & (radius > 0), np.inf, found)
