"""Harrell's concordance: how often, of two rows at risk together, the one that ends first has the higher risk."""

import numpy as np

from glmcore.families.risk_sets import RiskSets
from glmcore.support.arrays import Floats, Integers
from glmcore.support.interruption import checkpoint


def concordant_pairs(sets: RiskSets, risks: Floats) -> tuple[Floats, Floats]:
    """For each event, the weight of the rows that outlast it with a lower risk, counting ties as half, and of all."""
    ranks, events = _ranks(risks), sets.events
    leaving = sets.last.copy()
    leaving[events] -= 1  # tied events are not compared with each other
    # Going back in time, a row joins where it leaves the risk set, and is taken out where it entered.
    moments = np.concatenate([2 * leaving - 1, 2 * sets.first - 1, 2 * sets.event_times])
    weights = np.concatenate([sets.weights, -sets.weights, np.zeros(len(events))])
    order = np.flatnonzero(moments >= 0)
    order = order[np.argsort(-moments[order], kind="stable")]
    lower, every = np.zeros((2, len(moments)))
    lower[order] = _earlier_and_lower(np.concatenate([ranks, ranks, ranks[events]])[order], weights[order])
    every[order] = weights[order].cumsum()
    own = slice(2 * len(ranks), None)
    return lower[own] * sets.weights[events], every[own] * sets.weights[events]


def concordance(sets: RiskSets, risks: Floats) -> float:
    lower, every = concordant_pairs(sets, risks)
    return float(lower.sum() / every.sum()) if every.sum() > 1e-9 and np.isfinite(risks).all() else np.nan


def _ranks(values: Floats) -> Integers:
    """Each value's place among the distinct ones. Those that differ only by rounding share one."""
    centred = np.nan_to_num(values - values[0])
    return np.unique(np.round(centred / (np.abs(centred).max() + 1e-300), 12), return_inverse=True)[1]


def _earlier_and_lower(ranks: Integers, weights: Floats) -> Floats:
    """For each entry, the weight of the earlier ones of lower rank, and half that of those of equal rank.

    Entries are sorted by one bit of their rank at a time, so that each pass settles the pairs that first differ there.
    """
    places, totals = np.arange(len(ranks)), np.zeros(len(ranks))
    for bit in reversed(range(int(ranks.max(initial=0)).bit_length())):
        checkpoint()
        is_high = (ranks >> bit & 1).astype(bool)
        totals += is_high * _totals_before(ranks >> bit + 1, weights * ~is_high)
        order = np.argsort(is_high, kind="stable")
        ranks, weights, places, totals = ranks[order], weights[order], places[order], totals[order]
    found = np.empty(len(ranks))
    found[places] = totals + _totals_before(ranks, weights) / 2
    return found


def _totals_before(keys: Integers, weights: Floats) -> Floats:
    """For each entry, the sum of the weights before it within its run of equal keys."""
    before, starts = weights.cumsum() - weights, np.flatnonzero(np.diff(keys, prepend=-1))
    return before - np.repeat(before[starts], np.diff(starts, append=len(keys)))
