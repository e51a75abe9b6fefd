"""The exact likelihood of which rows of each set are its cases, given how many are (Gail, Lubin and Rubinstein, 1981).

A set's rows are walked in order, with the number of cases still to be placed as the state. That is a Markov chain, so
one pass backwards and one forwards give each row's chance of being a case, or its covariance with any sum.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from glmcore.support.arrays import Floats, Integers, chunks
from glmcore.support.interruption import checkpoint
from glmcore.support.lazy import cached_property
from glmcore.support.roots import increasing_root

BATCH = 30_000  # values by row and state, so that a batch's tables stay in the cache
SMALL_SET = 16  # up to which sets are batched by their exact size, and their chances need no balancing


@dataclass(frozen=True)
class _Batch:
    """Sets of about one size, as places in the set by sets. Where most rows are cases, the controls are placed."""

    rows: Integers
    signs: Floats  # 1 where the cases are placed, −1 where the controls are, and 0 for padding
    placed: Integers


class MatchedSets:
    """The sets that have both a case and a control, in batches. The others say nothing."""

    def __init__(self, y: Floats, codes: Integers) -> None:
        self.y, self.codes = y, codes
        self.sizes, self.cases = np.bincount(codes), np.bincount(codes, y).astype(np.intp)
        self.placed = np.minimum(self.cases, self.sizes - self.cases)
        self.is_informative = self.placed > 0

    @cached_property
    def batches(self) -> list[_Batch]:
        order, sizes, found = np.argsort(self.codes, kind="stable"), self.sizes, []
        starts, signs = sizes.cumsum() - sizes, np.where(self.placed == self.cases, 1.0, -1.0)
        heights, states = (np.where(n <= SMALL_SET, n, 1 << np.frexp(n - 1)[1]) for n in (sizes, self.placed))
        shapes = (heights * (states.max() + 1) + states) * self.is_informative
        for shape in np.unique(shapes[shapes > 0]):
            alike = np.flatnonzero(shapes == shape)
            places = np.arange(sizes[alike].max())[:, None]
            for some in chunks(len(alike), max(BATCH // (len(places) * states[alike[0]]), 64)):
                sets = alike[some]
                rows = order[starts[sets] + np.minimum(places, sizes[sets] - 1)]
                found.append(_Batch(rows, signs[sets] * (places < sizes[sets]), self.placed[sets]))
        return found


class _Chain:
    """One batch's chain. Tables are by place in the set, cases still to be placed, and set."""

    def __init__(self, batch: _Batch, eta: Floats) -> None:
        self.batch, is_real, sets = batch, batch.signs != 0, np.arange(len(batch.placed))
        logits = eta[batch.rows] * batch.signs
        logits -= logits.sum(axis=0) / is_real.sum(axis=0)
        if len(logits) > SMALL_SET:
            logits += _balancing_shift(logits, is_real, batch.placed)
        self.odds = np.exp(logits) * is_real
        # The chance that the rows from here on hold so many cases, were they independent.
        ahead, misses = np.zeros((batch.placed.max() + 1, len(sets))), 1 / (1 + self.odds)
        ahead[0], self.takes = 1, np.zeros((len(logits), *ahead.shape))
        for place in reversed(range(len(logits))):
            taken = self.odds[place] * ahead[:-1]
            ahead[1:] += taken
            np.divide(taken, ahead[1:] + 1e-300, out=self.takes[place, 1:])
            ahead *= misses[place]
        self.logits, self.log_total = logits, np.log(ahead[batch.placed, sets]) - np.log(misses).sum(axis=0)
        state, self.flows = np.zeros(ahead.shape), np.empty((len(logits), len(ahead) - 1, len(sets)))
        state[batch.placed, sets] = 1
        for takes, flow in zip(self.takes, self.flows, strict=True):
            np.multiply(state[1:], takes[1:], out=flow)
            state[1:] -= flow
            state[:-1] += flow
        self.chances = self.flows.sum(axis=1)

    def covariances(self, values: Floats) -> Floats:
        """`_covariances` for a stack of columns, a few at a time."""
        pieces = chunks(len(values), max(BATCH // self.takes[0].size, 1))
        return np.concatenate([values[:0], *(self._covariances(values[some]) for some in pieces)])

    def _covariances(self, values: Floats) -> Floats:
        """The covariance of each row's being placed with the sum of the values of those that are."""
        values = values - (values * self.chances).sum(axis=1, keepdims=True) / self.batch.placed
        found, future = np.empty(values.shape), np.zeros((len(values), *self.takes.shape[1:]))
        for place in reversed(range(len(self.takes))):
            if_taken = values[:, place, None] + future[:, :-1]
            np.sum(self.flows[place] * if_taken, axis=1, out=found[:, place])
            future[:, 1:] += self.takes[place, 1:] * (if_taken - future[:, 1:])
        past = np.zeros(future.shape)
        for place in range(len(self.takes) if len(self.flows[0]) > 1 else 0):  # a lone case has no other before it
            moved = self.takes[place, 1:] * past[:, 1:]
            found[:, place] += moved.sum(axis=1)
            past[:, 1:] -= moved
            past[:, :-1] += moved + self.flows[place] * values[:, place, None]
        return found


def _balancing_shift(logits: Floats, is_real: np.ndarray, placed: Integers) -> Floats:
    """What to add to each set's logits for its number of cases to be a likely one, so that no chance underflows."""

    def excess(shift: Floats) -> tuple[Floats, Floats]:
        chances = special.expit(logits + shift) * is_real
        return chances.sum(axis=0) - placed, (chances * (1 - chances)).sum(axis=0)

    start, reach = special.logit(placed / is_real.sum(axis=0)), np.abs(logits).max(axis=0) + 1
    return increasing_root(excess, start, start - reach, start + reach, 0.05)


class ConditionalLikelihood:
    """The conditional likelihood at one linear predictor. It is the `Coupling` of its own rows."""

    def __init__(self, sets: MatchedSets, eta: Floats) -> None:
        self.sets, self._chains = sets, list[_Chain]()
        self.chances, self.values = sets.y.copy(), np.zeros(len(eta))  # of being a case, and the log-likelihood
        for batch in sets.batches:
            checkpoint()
            self._chains.append(chain := _Chain(batch, eta))
            is_real, is_mirrored = batch.signs != 0, batch.signs < 0
            is_placed = (sets.y[batch.rows] != is_mirrored) & is_real
            self.chances[batch.rows[is_real]] = np.where(is_mirrored, 1 - chain.chances, chain.chances)[is_real]
            self.values[batch.rows[is_placed]] = (chain.logits - chain.log_total / batch.placed)[is_placed]
        self.variances = self.chances * (1 - self.chances)

    def gram(self, columns: Floats) -> Floats:
        gram = (columns * self.variances) @ columns.T
        for chain in self._chains:
            values, shape = columns.take(chain.batch.rows, axis=1), (len(columns), chain.chances.size)
            gram -= values.reshape(shape) @ chain.covariances(values).reshape(shape).T
        return gram

    def times(self, columns: Floats) -> Floats:
        products = np.atleast_2d(columns * self.variances)
        for chain in self._chains:
            rows, is_real = chain.batch.rows, chain.batch.signs != 0
            products[:, rows[is_real]] -= chain.covariances(np.atleast_2d(columns).take(rows, axis=1))[:, is_real]
        return products.reshape(columns.shape)

    def score_residuals(self, columns: Floats) -> Floats:
        codes, weights = self.sets.codes, self.chances + 1e-300
        sums = np.array([np.bincount(codes, column * weights) for column in columns])
        means = sums.reshape(len(columns), len(self.sets.sizes)) / np.bincount(codes, weights)
        return (columns - means[:, codes]) * (self.sets.y - self.chances)
