"""Measures for times, values at limits and matched sets, none of which takes a censored value for an observed one."""

from collections.abc import Callable
from functools import partial

import numpy as np

from glmcore.families.matched_sets import ConditionalLikelihood
from glmcore.models.model import Model
from glmcore.support.arrays import Floats
from glmcore.tables.concordance import concordance
from glmcore.validation.forecasts import Forecasts
from glmcore.validation.horizon import StatusAtHorizon
from glmcore.validation.inseparable import holds_whole_sets
from glmcore.validation.measures import Measure, MeasuredValue, log_score_measure
from glmcore.validation.pairs import comparable_rows, concordance_influence
from glmcore.validation.recalibration import regress_outcomes

UNKNOWN = MeasuredValue(np.nan, lambda: np.empty(0))


def censored_measures(model: Model, horizon: float | None) -> list[Measure]:
    sign = 1 if model.stratified else -1  # a higher hazard is an earlier time
    found = [
        Measure("concordance", partial(_concordance, sign), 0, 1),
        Measure("calibration_slope", partial(_calibration_slope, model)),
    ]
    if horizon is not None:
        found.append(Measure("brier", partial(_at_horizon, _brier, horizon), 0, 1))
        found.append(Measure("observed_to_predicted", partial(_at_horizon, _observed_to_predicted, horizon), 0))
    if model.is_matched:
        return [*found, Measure("log_score", _conditional_log_score, high=0)]
    return found if model.stratified else [*found, log_score_measure(model)]


def _concordance(sign: int, forecasts: Forecasts) -> MeasuredValue:
    assert forecasts.etas is not None
    if len((sets := comparable_rows(forecasts.response)).events) == 0:
        return UNKNOWN
    risks, cases = sign * forecasts.etas, forecasts.counts * forecasts.times

    def influence() -> Floats:
        # A pair counts in each of its rows, which is once too often where both always lie in one group.
        groups, strata = forecasts.groups, forecasts.sets
        is_within = groups is not None and strata is not None and holds_whole_sets(groups, strata)
        return concordance_influence(sets, risks) / (1 + is_within)

    return MeasuredValue(concordance(sets, risks), influence, lambda: float(influence() ** 2 @ (1 / cases)))


def _calibration_slope(model: Model, forecasts: Forecasts) -> MeasuredValue:
    """The coefficient of the forecast's linear predictor, in a model of the same family (van Houwelingen, 2000)."""
    if (found := regress_outcomes(model, forecasts, "eta")) is None:
        return UNKNOWN
    fit, place = found.fit, 0 if model.stratified else 1
    if not fit.finite[place]:
        return UNKNOWN
    root = fit.coefficient_root[place]
    direction = (fit.information_root @ root)[:, None]
    return MeasuredValue(fit.estimates[place], lambda: fit.scores.along(direction)[0], lambda: float(root @ root))


def _conditional_log_score(forecasts: Forecasts) -> MeasuredValue:
    """The mean, over the sets with a case and a control, of the log of the chance that those rows are the cases."""
    assert forecasts.etas is not None
    sets = forecasts.response.matched_sets
    if not (count := sets.is_informative.sum()):
        return UNKNOWN
    values = ConditionalLikelihood(sets, forecasts.etas).values
    mean = values.sum() / count
    return MeasuredValue(mean, lambda: (values - mean * (sets.is_informative / sets.sizes)[sets.codes]) / count)


AtHorizon = Callable[[StatusAtHorizon, Floats], tuple[float, Floats]]


@np.errstate(all="ignore")
def _at_horizon(read: AtHorizon, horizon: float, forecasts: Forecasts) -> MeasuredValue:
    assert forecasts.risks is not None
    known, influence = ~np.isnan(forecasts.risks), np.zeros(len(forecasts.y))
    if not (status := StatusAtHorizon(forecasts.response.rows(known), horizon)).is_followed:
        return UNKNOWN
    value, influence[known] = read(status, forecasts.risks[known])
    return MeasuredValue(value, lambda: influence)


def _brier(status: StatusAtHorizon, risks: Floats) -> tuple[float, Floats]:
    return status.mean((status.ended - risks) ** 2)


def _observed_to_predicted(status: StatusAtHorizon, risks: Floats) -> tuple[float, Floats]:
    """Kaplan and Meier's risk, which the weighted share of events equals, over the mean forecast."""
    (observed, influence), shares = status.mean(status.ended * 1.0), status.response.weights
    predicted = np.average(risks, weights=shares)
    ratio = observed / predicted
    return ratio, (influence - ratio * (risks - predicted) * shares / shares.sum()) / predicted
