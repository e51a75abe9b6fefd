"""Measures of predictive accuracy, such as AUC and RMSE, each with what its standard error needs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from glmcore.families import Family
from glmcore.families.distributional import DistributionalFamily
from glmcore.families.links import EPSILON
from glmcore.families.poisson import Poisson
from glmcore.families.traits import Kind
from glmcore.fitting.optimise.batched import maximise_each
from glmcore.models.model import Model
from glmcore.support.arrays import Floats, Integers, Mask
from glmcore.validation.cases import counts_events
from glmcore.validation.forecasts import Forecasts, is_scored_by_likelihood


@dataclass(frozen=True)
class MeasuredValue:
    value: Any  # one for each member of a stack
    influence: Callable[[], Floats]  # each row's share of the estimate's error
    usual_variance: Callable[[], float] | None = None  # the textbook's, where the cases are independent
    least_variance: Callable[[], float] = lambda: 0.0


@dataclass(frozen=True)
class Measure:
    name: str
    read: Callable[[Forecasts], MeasuredValue]  # computes the measure
    low: float = -np.inf
    high: float = np.inf
    survives_separation: bool = True  # whether it stays finite when a forecast is certain and wrong
    held_out_only: bool = False
    perfect: float | None = None  # of a loss, whose distance from this is skewed and so is taken as a log

    @np.errstate(all="ignore")
    def error(self, forecasts: Forecasts) -> tuple[float, float]:
        """The standard error and its degrees of freedom. For a loss, it is that of the log."""
        measured, counts = self.read(forecasts), forecasts.counts * forecasts.times
        if not np.isfinite(value := float(measured.value)):
            return np.nan, np.inf
        shares, df = measured.influence() / counts, np.inf
        if forecasts.groups is not None:
            shares = np.bincount(forecasts.groups, shares * counts)[np.unique(forecasts.groups)]
            counts, df = np.ones(len(shares)), max(len(shares) - 1, 1)
        units, squares = counts.sum(), shares**2 @ counts
        variance = squares * units / (units - 1) if units > 1 else np.nan
        if measured.usual_variance and forecasts.are_independent:
            variance = measured.usual_variance()
        if self.perfect is not None:
            # Satterthwaite's: a variance that a few rows decide is itself unsure.
            df = np.fmin(df, np.fmin(2 / max(shares**4 @ counts / squares**2 - 1 / units, 1e-12), units - 1))
            variance = np.maximum(variance, np.nan_to_num(measured.least_variance())) / (value - self.perfect) ** 2
        return float(np.sqrt(variance)) if variance > 0 else np.nan, float(df)

    @np.errstate(all="ignore")
    def limits(self, value: float, half_width: float) -> Floats:
        """The confidence limits about a value, on the log scale for a loss, and within the measure's range."""
        offsets = half_width * np.array([-1, 1])
        ends = value + offsets if self.perfect is None else self.perfect + (value - self.perfect) * np.exp(offsets)
        return np.clip(np.sort(ends), self.low, self.high)


def log_score_measure(model: Model) -> Measure:
    return Measure("log_score", _log_score, high=0 if model.family.discrete else np.inf, survives_separation=False)


def measures_for(model: Model) -> list[Measure]:
    """The measures of a model whose every row has an outcome of its own."""
    family, log_score = model.family, log_score_measure(model)
    if model.categories:
        return [log_score, Measure("accuracy", lambda f: _weighted_mean(f.means == f.y, f.weights), 0, 1)]
    if counts_events(model):
        return [
            Measure("auc", _auc, 0, 1),
            Measure("brier", lambda f: _weighted_mean((f.y - f.means) ** 2, f.weights), 0, 1),
            Measure("calibration_slope", partial(_calibration, with_slope=True), survives_separation=False),
            Measure("calibration_intercept", partial(_calibration, with_slope=False), survives_separation=False),
        ]
    variance = _variance_function(model)
    found = [log_score] if is_scored_by_likelihood(model) else []
    if isinstance(family, Family) and not family.is_normal:
        found.append(Measure("deviance", partial(_mean_deviance, family), 0, survives_separation=False, perfect=0))
    found += [
        Measure("rmse", partial(_root_mean_square, variance), 0, perfect=0),
        Measure("mae", lambda f: _weighted_mean(np.abs(f.y - f.means), f.weights), 0, perfect=0),
        Measure("r_squared", partial(_r_squared, variance), high=1, perfect=1),
    ]
    if family.kind is not Kind.CONTINUOUS:
        found.append(Measure("observed_to_predicted", lambda f: _ratio_of_totals(f.y, f.means, f.weights), 0))
    if family.has_likelihood:
        found.append(Measure("coverage", _interval_coverage, 0, 1, held_out_only=True))
    return found


def _row_dot(left: Floats, right: Floats) -> Any:
    return np.einsum("...i,...i->...", left, right)


def _weighted_mean(values: Floats, weights: Floats) -> MeasuredValue:
    mean = _row_dot(values, weights) / weights.sum(axis=-1)
    return MeasuredValue(mean, lambda: (values - mean) * weights / weights.sum())


def _ratio_of_totals(numerator: Floats, below: Floats, weights: Floats) -> MeasuredValue:
    ratio = _row_dot(numerator, weights) / (base := _row_dot(below, weights))
    return MeasuredValue(ratio, lambda: (numerator - ratio * below) * weights / base)


def _log_score(forecasts: Forecasts) -> MeasuredValue:
    assert forecasts.log_scores is not None
    weights = forecasts.copies * forecasts.times
    return _weighted_mean(np.where(weights > 0, forecasts.log_scores, 0), weights)


def _mean_deviance(family: Family, forecasts: Forecasts) -> MeasuredValue:
    exact = (forecasts.means == forecasts.y) | (forecasts.weights == 0)
    return _weighted_mean(np.where(exact, 0, family.unit_deviance(forecasts.y, forecasts.means)), forecasts.weights)


Variance = Callable[[Floats], Any]


def _variance_function(model: Model) -> Variance:
    """The variance as a function of the mean, in the model or in the GLM nearest to it."""
    family = model.family
    nearest = family.starting_glm if isinstance(family, DistributionalFamily) else family
    return nearest.variance if isinstance(nearest, Family) else Poisson().variance


def _root_mean_square(variance: Variance, forecasts: Forecasts) -> MeasuredValue:
    square = _weighted_mean((forecasts.y - forecasts.means) ** 2, forecasts.weights)
    value = np.sqrt(square.value)
    return MeasuredValue(
        value,
        lambda: square.influence() / (2 * value),
        least_variance=lambda: _pooled_variance(variance, forecasts, is_relative=False) * square.value / 4,
    )


def _r_squared(variance: Variance, forecasts: Forecasts) -> MeasuredValue:
    y, weights = forecasts.y, forecasts.weights
    left = _ratio_of_totals((y - forecasts.means) ** 2, (y - _weighted_mean(y, weights).value[..., None]) ** 2, weights)
    return MeasuredValue(
        (1 - left.value) * (1 if np.ptp(y) else np.nan),
        lambda: -left.influence(),
        least_variance=lambda: _pooled_variance(variance, forecasts, is_relative=True) * left.value**2,
    )


def _pooled_variance(variance: Variance, forecasts: Forecasts, is_relative: bool) -> float:
    """The variance of the log of the mean squared error, were the standardised errors exchangeable between rows.

    With `is_relative`, that error is over the response's variance. A sample in which no large error fell on a large
    mean shows too small a loss, and too little doubt about it.
    """
    means, cases = forecasts.means, forecasts.counts * forecasts.times
    shares = forecasts.weights / forecasts.weights.sum()
    sizes = np.sqrt(np.maximum(variance(means) * forecasts.counts / forecasts.prior_weights, 1e-300))
    moments = np.average(np.vander((forecasts.y - means) / sizes, 5, increasing=True), axis=0, weights=cases)
    # Each row's squared error and squared deviation, as quadratics in its standardised error.
    gaps, none = means - forecasts.y @ shares, np.zeros(len(means))
    loss = np.array([none, none, sizes**2])
    base = np.array([gaps**2, 2 * gaps * sizes, sizes**2] if is_relative else [none + 1, none, none])
    influence = loss / (moments[:3] @ loss @ shares) - base / (moments[:3] @ base @ shares)
    products = moments[np.add.outer(range(3), range(3))]
    return float(np.sum(influence * (products @ influence), axis=0) @ (shares**2 / cases))


def _interval_coverage(forecasts: Forecasts) -> MeasuredValue:
    covered = np.full(len(forecasts.y), np.nan) if forecasts.covered is None else forecasts.covered
    return _weighted_mean(np.nan_to_num(covered), forecasts.copies * forecasts.times * ~np.isnan(covered))


def _auc(forecasts: Forecasts) -> MeasuredValue:
    """The chance that an event has a higher forecast than a non-event, with its variance (DeLong et al., 1988)."""
    # Rounded, so that rows with the same predictors tie however their sums were ordered.
    keys = forecasts.logits.round(9)
    order = keys.argsort(axis=-1)
    flat = order + np.arange(0, keys.size, keys.shape[-1]).reshape(*keys.shape[:-1], 1)
    ranked, y = keys.take(flat), forecasts.y.take(order)
    stacked = np.broadcast_to(forecasts.weights, np.broadcast_shapes(forecasts.weights.shape, keys.shape))
    weights = stacked.reshape(*stacked.shape[: stacked.ndim - keys.ndim], -1).take(flat, axis=-1)
    events = weights * y
    others, is_first = weights - events, np.ones(keys.shape, dtype=bool)
    is_first[..., 1:] = ranked[..., 1:] != ranked[..., :-1]

    def below(amounts: Floats) -> Floats:
        """The total that ranks lower, and half of what ties."""
        totals = amounts.cumsum(axis=-1)
        if is_first.all():
            return totals - amounts / 2
        starts = np.flatnonzero(is_first)
        runs = is_first.cumsum().reshape(keys.shape) - 1
        ends, shape = np.append(starts[1:], keys.size) - 1, (*amounts.shape[: amounts.ndim - keys.ndim], -1)
        before, after = (totals - amounts).reshape(shape).take(starts, -1), totals.reshape(shape).take(ends, -1)
        return ((before + after) / 2).take(runs, -1)

    others_below, event_total, other_total = below(others), events.sum(axis=-1), others.sum(axis=-1)
    area = _row_dot(events, others_below) / (event_total * other_total)

    def placement_deviations() -> Floats:
        return np.where(y > 0, others_below / other_total, 1 - below(events) / event_total) - area

    def influence() -> Floats:
        return (placement_deviations() * weights / np.where(y > 0, event_total, other_total))[order.argsort()]

    def delong() -> float:
        sizes = np.where(y > 0, event_total, other_total)
        return float(placement_deviations() ** 2 @ (weights / (sizes * (sizes - 1))))

    return MeasuredValue(area, influence, delong)


def _calibration(forecasts: Forecasts, with_slope: bool) -> MeasuredValue:
    """The calibration slope, or the intercept at a slope of 1, from a logistic fit on the logits (Cox, 1958)."""
    shape = np.broadcast_shapes(forecasts.weights.shape, forecasts.logits.shape)
    x, weights = (np.broadcast_to(each, shape).reshape(-1, shape[-1]) for each in (forecasts.logits, forecasts.weights))
    weights = weights * (np.abs(x) < -np.log(2 * EPSILON))  # a certain forecast that was right says nothing
    intercept, slope = _recalibrate(forecasts.y, x, weights, with_slope)
    # No slope or intercept mends a certain forecast that was wrong. Any figure would only show where it was cut off.
    is_wrong = (forecasts.is_certain_and_wrong & (forecasts.weights > 0)).any(axis=-1).ravel()
    slope, intercept = (np.where(is_wrong, np.nan, each) for each in (slope, intercept))

    def score_terms() -> tuple[Floats, Floats, float]:
        p = _expit(intercept[0] + slope[0] * x[0])
        precision = weights[0] * p * (1 - p)
        column = x[0] - np.average(x[0], weights=precision) if with_slope else np.ones(len(p))
        return column, weights[0] * (forecasts.y - p), 1 / (column**2 @ precision)

    def influence() -> Floats:
        column, residuals, variance = score_terms()
        return column * residuals * variance

    return MeasuredValue((slope if with_slope else intercept).reshape(shape[:-1]), influence, lambda: score_terms()[2])


def _expit(eta: Floats) -> Floats:
    return 1 / (1 + np.exp(-eta))


def _recalibrate(y: Floats, x: Floats, weights: Floats, with_slope: bool) -> Floats:
    """Fit a logistic regression to each row of `x` and `weights`: intercepts and slopes, or NaN if not finite."""
    # A forecast that is nearly certain and wrong pulls hard but adds no curvature, so a first step would overshoot.
    is_extreme = with_slope & (_row_dot(np.abs(x), weights) > 3 * weights.sum(axis=1))

    def newton(at: Floats, active: Integers) -> tuple[Floats, Floats, Mask]:
        logits, own = (x, weights) if len(active) == len(x) else (x[active], weights[active])
        p = _expit(at[:, :1] + at[:, 1:] * logits)
        residuals, precision = own * (y - p), own * p * (1 - p)
        score, information = residuals.sum(axis=1), precision.sum(axis=1)
        slope_score, centre, slope_step = 0 * score, 0 * score, 0 * score
        if with_slope:
            precision = precision * logits
            slope_score, centre = _row_dot(residuals, logits), precision.sum(axis=1) / information
            left = (whole := _row_dot(precision, logits)) - centre**2 * information
            is_finite = (left > 1e-10 * whole) & (np.abs(at[:, 1]) < 1e3)
            slope_step = (slope_score - centre * score) / np.where(is_finite, left, np.nan)
        step = np.column_stack([score / information - centre * slope_step, slope_step])
        step /= np.maximum(np.abs(step[:, :1]) / 2, 1)
        return np.column_stack([score, slope_score]), step, np.abs(step).max(axis=1) < 1e-3

    found, converged = maximise_each(newton, np.column_stack([np.zeros(len(x)), ~is_extreme]), 100)
    return np.where(converged, found.T, np.nan)
