"""Who is at risk at each event, and Cox's partial likelihood over those sets, with Efron's (1977) rule for ties."""

from dataclasses import dataclass

import numpy as np

from glmcore.support.arrays import Floats, Integers, Mask, distinct
from glmcore.support.lazy import cached_property

TIED = 1.5e-8  # times this close, relative to their mean, differ only by rounding, as in R's `aeqSurv`
FEW_STRATA = 50


class RiskSets:
    """The distinct event times of each stratum, in order. Row i is at risk at those from `first[i]` to `last[i]`.

    As in a slice, `last` is the first at which it no longer is. Methods take a stack of vectors too.
    """

    def __init__(
        self, stop: Floats, events: Mask, weights: Floats, start: Floats | None = None, strata: Integers | None = None
    ) -> None:
        self.weights, self.events, height = weights, np.flatnonzero(events), len(stop)
        times, ranks = _ranked(stop if start is None else np.concatenate([stop, start]))
        strata = np.zeros(height, dtype=np.intp) if strata is None else strata
        count = int(strata.max(initial=0)) + 1
        keys, places = distinct(np.resize(strata, len(ranks)) * len(times) + ranks, count * len(times))
        has_event = np.bincount(places[self.events], minlength=len(keys)) > 0
        self.strata, own_ranks = np.divmod(keys[has_event], len(times))
        self.times, self.count = times[own_ranks], len(own_ranks)
        self.bounds = np.searchsorted(self.strata, np.arange(count + 1))  # of each stratum's event times
        passed, self._opening = has_event.cumsum(), self.bounds[strata]
        self.last = passed[places[:height]]
        self.first = self._opening if start is None else passed[places[height:]]
        self.has_late_entry = start is not None
        self.event_times = self.last[self.events] - 1  # the place of each event's own time

    @cached_property
    def _last_at_risk(self) -> Integers:
        """Each row's last event time, or `count` for a row that leaves before the first."""
        return np.where(self.last > self._opening, self.last - 1, self.count)

    @cached_property
    def _last_before_entry(self) -> Integers:
        return np.where(self.first > self._opening, self.first - 1, self.count)

    def totals_at_risk(self, values: Floats) -> Floats:
        """For each event time, the sum of the values of the rows at risk."""
        changes = _totals(self._last_at_risk, values, self.count + 1)
        if self.has_late_entry:
            changes -= _totals(self._last_before_entry, values, self.count + 1)
        return self.running_totals(changes[..., :-1], backwards=True)

    def totals_of_events(self, values: Floats) -> Floats:
        """For each event time, the sum of the values of the rows that end then."""
        return _totals(self.event_times, values.take(self.events, axis=-1), self.count)

    def totals_while_at_risk(self, values: Floats) -> Floats:
        """For each row, the sum of the values of the event times at which it is at risk."""
        running = np.zeros((*values.shape[:-1], self.count + 1))
        running[..., :-1] = self.running_totals(values)
        totals = running.take(self._last_at_risk, axis=-1)
        return totals - running.take(self._last_before_entry, axis=-1) if self.has_late_entry else totals

    def running_totals(self, values: Floats, backwards: bool = False) -> Floats:
        """Cumulative sums within each stratum. One sum through them all would lose a small stratum to rounding."""
        totals, way = values.copy(), slice(None, None, -1 if backwards else 1)
        if len(self.bounds) <= FEW_STRATA:
            for first, end in zip(self.bounds[:-1].tolist(), self.bounds[1:].tolist(), strict=True):
                np.cumsum(values[..., first:end][..., way], axis=-1, out=totals[..., first:end][..., way])
            return totals
        view, strata, reach = totals[..., way], self.strata[way], 1
        while (is_same := strata[reach:] == strata[:-reach]).any():  # each pass doubles the span that is summed
            view[..., reach:] += np.where(is_same, view[..., :-reach], 0)
            reach *= 2
        return totals

    @cached_property
    def ties(self) -> "Ties":
        sizes = np.bincount(self.event_times, minlength=self.count)
        times, weights = np.repeat(np.arange(self.count), sizes), self.totals_of_events(self.weights)
        shares = (np.arange(len(times)) - (sizes.cumsum() - sizes)[times]) / sizes[times]
        return Ties(times, shares, (weights / sizes)[times], weights)


@dataclass(frozen=True)
class Ties:
    """Efron's terms, one for each event: its time, the share of the tied events that is taken as gone, its weight."""

    times: Integers
    shares: Floats
    weights: Floats
    totals: Floats  # of the weights, by event time

    @property
    def exist(self) -> bool:
        return len(self.times) > len(self.totals)

    def by_time(self, values: Floats) -> Floats:
        """For each event time, the weighted sum of its terms' values."""
        weighted = values * self.weights
        return np.bincount(self.times, weighted, len(self.totals)) if self.exist else weighted


class PartialLikelihood:
    """The partial likelihood at one linear predictor. It is the `Coupling` of its own rows.

    With `emphasis`, each event time's part in the derivatives is multiplied by its entry.
    """

    def __init__(self, sets: RiskSets, eta: Floats, emphasis: Floats | float = 1.0) -> None:
        self.sets, self.eta, self.emphasis, ties = sets, eta, emphasis, sets.ties
        self.risks = np.exp(eta)
        self._weighted = self.risks * sets.weights
        self._denominators = sets.totals_at_risk(self._weighted)
        if ties.exist:
            gone = ties.shares * sets.totals_of_events(self._weighted)[ties.times]
            self._denominators = self._denominators[ties.times] - gone

    @property
    def values(self) -> Floats:
        """Each event's log-likelihood, and zero in the other rows."""
        sets, values = self.sets, np.zeros(len(self.eta))
        logs = sets.ties.by_time(np.log(self._denominators)) / sets.ties.totals
        values[sets.events] = self.eta[sets.events] - logs[sets.event_times]
        return values

    def _moment(self, of_shares: int, of_denominators: int) -> Floats:
        """By event time, the sum over its terms of a power of the share, over a power of the denominator."""
        ties = self.sets.ties
        terms = 1 / self._denominators if of_denominators == 1 else 1 / (self._denominators * self._denominators)
        return ties.by_time(terms * ties.shares**of_shares if of_shares else terms) * self.emphasis

    @cached_property
    def hazards(self) -> Floats:
        """The baseline hazard at each event time."""
        return self._moment(0, 1)

    @cached_property
    def hazard_variances(self) -> Floats:
        return self._moment(0, 2)

    @cached_property
    def expected(self) -> Floats:
        """The number of events that each row was expected to have."""
        sets = self.sets
        cumulative = sets.totals_while_at_risk(self.hazards)
        if sets.ties.exist:
            cumulative[sets.events] -= self._moment(1, 1)[sets.event_times]
        return self.risks * cumulative

    @property
    def scores(self) -> Floats:
        """Each row's events less those expected: its martingale residual."""
        scores, sets = -self.expected, self.sets
        scores[sets.events] += np.broadcast_to(self.emphasis, sets.count)[sets.event_times]
        return scores

    def _totals(self, columns: Floats) -> tuple[Floats, Floats]:
        """By event time, the columns' sums over the rows at risk and over the tied events, weighted by their risks."""
        weighted = columns * self._weighted
        at_risk = self.sets.totals_at_risk(weighted)
        return at_risk, self.sets.totals_of_events(weighted) if self.sets.ties.exist else np.zeros_like(at_risk)

    def _loads(self, at_risk: Floats, tied: Floats) -> tuple[Floats, Floats]:
        """By event time, the columns' means times the hazard, and the part of that which the tied events are spared."""
        if not self.sets.ties.exist:
            return at_risk * self.hazard_variances, tied
        cross = self._moment(1, 2)
        return at_risk * self.hazard_variances - tied * cross, at_risk * cross - tied * self._moment(2, 2)

    def hazard_gradients(self, columns: Floats) -> Floats:
        """How fast the baseline hazard at each event time falls as each column's coefficient rises."""
        return self._loads(*self._totals(columns))[0]

    def means_at_events(self, columns: Floats) -> Floats:
        """By event time, the columns' means over the rows at risk, weighted by their risks."""
        at_risk, tied = self._totals(columns)
        return (at_risk * self.hazards - tied * self._moment(1, 1)) / self.sets.ties.totals

    def gram(self, columns: Floats) -> Floats:
        at_risk, tied = self._totals(columns)
        loads, spared = self._loads(at_risk, tied)
        return loads @ at_risk.T - (spared @ tied.T if self.sets.ties.exist else 0)

    def times(self, columns: Floats) -> Floats:
        loads, spared = self._loads(*self._totals(columns))
        totals = self.sets.totals_while_at_risk(loads)
        totals[..., self.sets.events] -= spared[..., self.sets.event_times]
        return totals * self._weighted

    def score_residuals(self, columns: Floats) -> Floats:
        residuals = columns * self.scores + self.times(columns) / self.sets.weights
        residuals[..., self.sets.events] -= self.means_at_events(columns)[..., self.sets.event_times]
        return residuals

    def information(self, columns: Floats) -> Floats:
        return (columns * (self.expected * self.sets.weights)) @ columns.T - self.gram(columns)


def _ranked(times: Floats) -> tuple[Floats, Integers]:
    """The distinct times in order, and the place of each time among them."""
    order = np.argsort(times)
    ordered, ranks = times[order], np.empty(len(times), dtype=np.intp)
    is_new = np.diff(ordered, prepend=-np.inf) > TIED * np.abs(ordered).mean()
    ranks[order] = is_new.cumsum() - 1
    return ordered[is_new], ranks


def _totals(codes: Integers, values: Floats, count: int) -> Floats:
    if values.ndim == 1:
        return np.bincount(codes, values, count).astype(float, copy=False)
    return np.array([_totals(codes, each, count) for each in values]).reshape(*values.shape[:-1], count)
