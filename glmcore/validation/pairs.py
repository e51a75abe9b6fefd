"""The concordance of forecasts, among the pairs of rows whose order is known, with each row's influence on it."""

import numpy as np

from glmcore.families import Response
from glmcore.families.risk_sets import RiskSets
from glmcore.support.arrays import Floats
from glmcore.tables.concordance import concordant_pairs


def comparable_rows(response: Response) -> RiskSets:
    """Risk sets in which a row is an event if it has an upper bound, and at risk if it has a lower one."""
    if response.censoring is None or not (is_below := response.censoring < 0).any():
        return response.comparison_sets
    # At one value, a row below it comes first, then one that equals it, then one above it.
    order = 3 * np.unique(response.y, return_inverse=True)[1] + response.censoring + 2
    start = np.where(is_below, order - 0.5, 0)
    return RiskSets(order, response.censoring <= 0, response.weights, start, response.strata)


def concordance_influence(sets: RiskSets, risks: Floats) -> Floats:
    """Each row's weight times the concordance's derivative in it: the infinitesimal jackknife, as in `survival`."""
    lower, every = concordant_pairs(sets, risks)
    value, leaving, height = lower.sum() / every.sum(), sets.last.copy(), len(risks)
    leaving[sets.events] -= 1
    # The events that a row outlasts are those before it leaves, less those before it enters.
    higher, earlier = _events_before(sets, risks, np.r_[leaving, sets.first])
    excess = higher - value * earlier
    influence = (excess[:height] - excess[height:]) * sets.weights
    influence[sets.events] += lower - value * every
    return influence / every.sum()


def _events_before(sets: RiskSets, risks: Floats, places: Floats) -> tuple[Floats, Floats]:
    """For each row, twice over, the weight of the events before a place that have a higher risk, and of them all.

    With time and risk reversed, those are the rows that outlast an event at that place, which is itself never at risk.
    """
    stop = sets.count + 1.0 - np.r_[sets.event_times, places - 0.5]
    asks = np.arange(len(stop)) >= len(sets.events)
    weights = np.r_[sets.weights[sets.events], np.ones(len(places))]
    mirror = RiskSets(stop, asks, weights, np.where(asks, stop - 0.25, 0))
    return concordant_pairs(mirror, -np.r_[risks[sets.events], risks, risks])
