"""Held-out forecasts gathered for a plot or a small table."""

import numpy as np
import pandas as pd

from glmcore.families.matched_sets import ConditionalLikelihood
from glmcore.inference.base import wald_quantile
from glmcore.models.model import Model
from glmcore.support.arrays import Floats, Integers
from glmcore.tables.classification import Ranking
from glmcore.tables.survival import kaplan_meier
from glmcore.validation.forecasts import Forecasts
from glmcore.validation.horizon import StatusAtHorizon
from glmcore.validation.recalibration import regress_outcomes

EVENTS_PER_GROUP = 12
CALIBRATION = ["predicted", "observed", "conf_low", "conf_high"]


def rank_forecasts(forecasts: Forecasts) -> Ranking:
    return Ranking.from_probabilities(forecasts.means, forecasts.y, forecasts.weights)


def net_benefit(ranked: Ranking, thresholds: Floats) -> pd.DataFrame:
    """True positives per case, less false ones weighted by the odds at each threshold (Vickers and Elkin, 2006)."""
    positives = np.searchsorted(-ranked.probabilities, -thresholds, side="right")
    true, false = (np.append(0, counts.cumsum()) for counts in (ranked.events, ranked.others))
    odds, total = thresholds / (1 - thresholds), true[-1] + false[-1]
    columns = {"model": true[positives] - false[positives] * odds, "everyone": true[-1] - false[-1] * odds}
    return pd.DataFrame(columns, pd.Index(thresholds, name="threshold")) / total


def lift(forecasts: Forecasts) -> pd.DataFrame:
    """Predicted and observed rates by tenth of the weight or exposure, lowest prediction first. Ties stay together."""
    exposures = 1 if forecasts.exposures is None else forecasts.exposures
    rates, sizes = forecasts.means / exposures, forecasts.weights * exposures
    tenths = _equal_groups(rates, sizes, 10)
    amounts = sizes, rates * sizes, forecasts.y * forecasts.weights
    size, predicted, observed = (np.bincount(tenths, each) for each in amounts)
    table = pd.DataFrame({"predicted": predicted, "observed": observed}).div(size, axis=0)[size > 0]
    return table.set_axis(pd.Index(table.index + 1, name="tenth"))


def _equal_groups(values: Floats, sizes: Floats, count: int) -> Integers:
    """Each row's group, of `count` that are of about one size, lowest values first. Ties stay together."""
    codes = np.unique((values / max(np.abs(values).max(), 1e-300)).round(12), return_inverse=True)[1]
    totals = np.bincount(codes, sizes)
    return np.minimum((totals.cumsum() - totals / 2) / totals.sum() * count, count - 1).astype(np.intp)[codes]


def _calibration_groups(values: Floats, weights: Floats, events: float) -> tuple[Integers, Floats]:
    """Each row's group, of 3 to 10 as the events allow, and each group's mean value."""
    groups = _equal_groups(values, weights, int(np.clip(events // EVENTS_PER_GROUP, 3, 10)))
    groups = np.unique(groups, return_inverse=True)[1]
    return groups, np.bincount(groups, values * weights) / np.bincount(groups, weights)


def risk_calibration(forecasts: Forecasts, horizon: float, level: float) -> pd.DataFrame:
    """By group of forecast, the mean risk by the horizon and Kaplan and Meier's, if the group was followed so long."""
    assert forecasts.risks is not None
    if not (known := ~np.isnan(forecasts.risks)).any():
        return pd.DataFrame(columns=CALIBRATION, dtype=float)
    response, rows = forecasts.response.rows(known), []
    events = float(response.weights @ StatusAtHorizon(response, horizon).ended)
    groups, means = _calibration_groups(forecasts.risks[known], response.weights, events)
    for group, predicted in enumerate(means):
        if not StatusAtHorizon(own := response.rows(groups == group), horizon).is_followed:
            continue
        if passed := np.searchsorted((curve := kaplan_meier(own)).sets.times, horizon, side="right"):
            rows.append([predicted, 1 - curve.survival[passed - 1], *1 - curve.limits(level)[::-1, passed - 1]])
        else:
            rows.append([predicted, 0, np.nan, np.nan])
    return _with_honest_limits(pd.DataFrame(rows, columns=CALIBRATION, dtype=float), forecasts)


def median_calibration(model: Model, forecasts: Forecasts, level: float) -> pd.DataFrame:
    """By group of forecast, the median that was forecast, and that one moved as far as a censored fit finds it off."""
    response, link = forecasts.response, model.link
    events = float(response.weights @ response.observed)
    groups, centres = _calibration_groups(link.to_eta(forecasts.means), response.weights, events)
    terms = ("0 + factor(group)" if len(centres) > 1 else "1") + " + offset(eta)"
    if (found := regress_outcomes(model, forecasts, terms, group=groups)) is None:
        return pd.DataFrame(columns=CALIBRATION, dtype=float)
    fit, own = found.fit, slice(len(centres))
    half = wald_quantile(level) * np.linalg.norm(fit.coefficient_root[own], axis=1)
    figures = np.vstack([centres, centres + fit.estimates[own] + half * [[0], [-1], [1]]])[:, fit.finite[own]]
    return _with_honest_limits(pd.DataFrame(link.mean(figures).T, columns=CALIBRATION), forecasts)


def chance_calibration(forecasts: Forecasts) -> pd.DataFrame:
    """By group of forecast, the rows' mean chance of being a case of their set, and the share that were."""
    assert forecasts.etas is not None
    sets = forecasts.response.matched_sets
    if not (used := sets.is_informative[sets.codes]).any():
        return pd.DataFrame(columns=CALIBRATION, dtype=float)
    chances, y = ConditionalLikelihood(sets, forecasts.etas).chances[used], forecasts.y[used]
    groups, predicted = _calibration_groups(chances, np.ones(len(y)), y.sum())
    observed = np.bincount(groups, y) / np.bincount(groups)
    return pd.DataFrame({"predicted": predicted, "observed": observed}).reindex(columns=CALIBRATION)


def _with_honest_limits(table: pd.DataFrame, forecasts: Forecasts) -> pd.DataFrame:
    """The table, without its limits unless the cases are independent, as those take them to be."""
    return table if forecasts.are_independent else table.assign(conf_low=np.nan, conf_high=np.nan)
