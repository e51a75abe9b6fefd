"""A fitted survival curve: the chance that a row outlasts each time."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from glmcore.design.predictors import Gradients
from glmcore.errors import InputError
from glmcore.families.risk_sets import PartialLikelihood
from glmcore.inference.base import wald_quantile
from glmcore.models.model import Model
from glmcore.support.arrays import Floats, Integers
from glmcore.support.lazy import cached_property
from glmcore.tables.predictions import predict
from glmcore.tables.survival import refuse_unless_times

POINTS = 80  # of a parametric curve


@dataclass(frozen=True)
class CoxBaseline:
    """A Cox model's cumulative hazard at its reference row, in each stratum, as R's `survfit` estimates it."""

    model: Model

    @cached_property
    def _columns(self) -> Floats:
        fit = self.model.stratified
        return fit.likelihood.matrices[0].columns() - fit.reference_row[:, None]

    @cached_property
    def _partial(self) -> PartialLikelihood:
        fit = self.model.stratified
        eta = fit.point.etas[0] - fit.reference_row @ fit.estimate.parameters - fit.reference_offset
        return PartialLikelihood(fit.response.risk_sets, eta)

    @cached_property
    def cumulative(self) -> Floats:
        """The cumulative hazard at each event time, then its variance, then its fall with each coefficient."""
        partial = self._partial
        steps = np.vstack([partial.hazards, partial.hazard_variances, partial.hazard_gradients(self._columns)])
        return partial.sets.running_totals(steps)

    def strata_of(self, rows: pd.DataFrame) -> Integers:
        """Each row's stratum, or -1 for one that the fit never saw."""
        if (strata := self.model.stratified.strata) is None:
            return np.zeros(len(rows), dtype=np.intp)
        if (codes := strata.codes_for(rows)) is None:
            raise InputError(f"Each stratum has its own curve, so the rows need {strata.name}.")
        return codes

    def event_times(self, stratum: int) -> slice:
        return slice(*self._partial.sets.bounds[stratum : stratum + 2])

    def follow_up(self, stratum: int) -> float:
        """The last time at which the stratum has a row."""
        response = self.model.response
        return float(response.y.max() if response.strata is None else response.y[response.strata == stratum].max())


@np.errstate(all="ignore")
def survival_at(model: Model, rows: pd.DataFrame, times: Any) -> Floats:
    """The fitted chance that each row outlasts each time, as rows by times.

    NaN for a row that is incomplete or in an unseen stratum, and under a Cox model past the stratum's follow-up.
    """
    refuse_unless_times(model, "A survival curve")
    times = np.atleast_1d(np.asarray(times, dtype=float))
    found = np.full((len(rows), len(times)), np.nan)
    if not model.stratified:
        distribution = model.distribution(rows)
        return found if distribution is None else np.array([distribution.sf(time) for time in times]).T
    baseline, ratios = CoxBaseline(model), predict(model, rows)["estimate"].to_numpy()
    strata = baseline.strata_of(rows)
    for stratum in np.unique(strata[strata >= 0]).tolist():
        own = baseline.event_times(stratum)
        passed = np.searchsorted(model.response.risk_sets.times[own], times, side="right")
        hazards = np.append(0, baseline.cumulative[0, own])[passed]
        hazards[times > baseline.follow_up(stratum)] = np.nan
        found[strata == stratum] = np.exp(-np.outer(ratios[strata == stratum], hazards))
    return found


@np.errstate(all="ignore")
def fitted_survival(model: Model, row: pd.DataFrame, level: float = 0.95) -> pd.DataFrame:
    """One row's fitted survival curve over the follow-up: `time`, `estimate`, `conf_low`, `conf_high`.

    A Cox model's is a step at each event time. A mixed model's has no limits.
    """
    _refuse_unless_one_row(model, row, "A survival curve")
    times, band = _cox_curve(CoxBaseline(model), row, level) if model.stratified else _smooth_curve(model, row, level)
    return pd.DataFrame(dict(zip(("time", "estimate", "conf_low", "conf_high"), (times, *band), strict=True)))


def _refuse_unless_one_row(model: Model, row: pd.DataFrame, what: str) -> None:
    refuse_unless_times(model, what)
    if not isinstance(row, pd.DataFrame) or len(row) != 1:
        raise InputError(f"{what} is for one row, given as a pandas DataFrame.")


def _cox_curve(baseline: CoxBaseline, row: pd.DataFrame, level: float) -> tuple[Floats, Floats]:
    model, (stratum,) = baseline.model, baseline.strata_of(row)
    (mean,), complete = model.predictions.means(row, "link")
    if stratum < 0 or not complete.all():
        return np.empty(0), np.empty((3, 0))
    own, ratio = baseline.event_times(stratum), np.exp(mean.values)
    hazards, variances, falls = np.split(baseline.cumulative[:, own], [1, 2])
    gradients = mean.gradients.total()[:, None] * hazards - falls
    errors = np.sqrt(variances + np.sum((model.errors.inference.root.T @ gradients) ** 2, axis=0))
    band = np.minimum(np.exp(-ratio * (hazards + wald_quantile(level) * errors * [[0], [1], [-1]])), 1)
    band = np.hstack([np.where(np.isnan(ratio), np.nan, np.ones((3, 1))), band])
    times = np.concatenate([[0], model.response.risk_sets.times[own], [baseline.follow_up(stratum)]])
    return times, np.hstack([band, band[:, -1:]])


def _smooth_curve(model: Model, row: pd.DataFrame, level: float) -> tuple[Floats, Floats]:
    times = model.response.y.max() * np.linspace(1e-3, 1, POINTS) ** 1.5
    band = np.vstack([survival_at(model, row, times), np.full((2, POINTS), np.nan)])
    predictions: Any = model.predictions
    if model.is_mixed or np.isnan(band[0]).any():
        return times, band
    # The limits are those of the standardised log time, which keeps them between 0 and 1.
    point = predictions.evaluate_at(row.iloc[np.zeros(POINTS, dtype=int)])[0]
    eta, sigma = point.etas[0], np.exp(point.etas[1])
    z = (np.log(times) - eta) / sigma
    gradients = Gradients(point.likelihood.predictors, [-1 / sigma, -z], len(point.parameters))
    ends = model.errors.inference.of_rows(gradients).limits(z, level)[::-1]
    band[1:] = predictions.fit.family.distribution(point).sf(np.exp(eta + sigma * ends))
    return times, band


def median_survival(model: Model, row: pd.DataFrame, level: float = 0.95) -> tuple[float, float, float]:
    """One row's median time and its limits. Under a Cox model, one that its curve never reaches is infinite."""
    _refuse_unless_one_row(model, row, "A median time")
    if not model.stratified:
        median, low, high = predict(model, row, level).iloc[0]
        return median, low, high
    curve = fitted_survival(model, row, level)
    if curve.empty or curve["estimate"].isna().any():
        return np.nan, np.nan, np.nan
    firsts = (curve["time"].where(curve[name] <= 0.5).min() for name in ("estimate", "conf_low", "conf_high"))
    median, low, high = (np.inf if np.isnan(time) else float(time) for time in firsts)
    return median, low, high
