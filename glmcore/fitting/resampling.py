"""Which rows each refit learns from. A draw gives how many times each row is taken, or what share of it."""

from dataclasses import dataclass

import numpy as np

from glmcore.errors import InputError, counted
from glmcore.families.base import is_fractional
from glmcore.support.arrays import Floats, Integers


@dataclass(frozen=True)
class ResamplingUnits:
    """The units that are resampled whole: groups, the cases that a row's frequency counts, or else rows."""

    codes: Integers  # of each row's group, or of the row itself
    cases: Integers | None
    outcomes: Floats  # by which to balance the folds

    @classmethod
    def of(cls, groups: Integers | None, frequencies: Floats | None, outcomes: Floats) -> "ResamplingUnits":
        if groups is not None:
            return cls(groups, None, np.zeros(groups.max() + 1))
        is_tallied = frequencies is not None and not is_fractional(frequencies).any()
        cases = np.rint(frequencies).astype(np.intp) if frequencies is not None and is_tallied else None
        return cls(np.arange(len(outcomes)), cases, outcomes)

    @property
    def count(self) -> int:
        return len(self.outcomes) if self.cases is None else int(self.cases.sum())

    def refuse_fewer_than(self, fewest: int, noun: str) -> None:
        if self.count < fewest:
            raise InputError(f"The model has {counted(self.count, noun)}, and it takes {fewest} to set some aside.")

    def bootstrap(self, draws: int, random: np.random.Generator) -> Floats:
        """How many times each row is taken in each of so many bootstrap resamples."""
        if self.cases is not None:
            return random.multinomial(self.count, self.cases / self.count, draws) / self.cases
        size = self.count
        taken = random.integers(size, size=(draws, size)) + np.arange(0, draws * size, size)[:, None]
        times = np.bincount(taken.ravel(), minlength=draws * size).reshape(draws, size).astype(float)
        return times if size == len(self.codes) else times[:, self.codes]

    def folds(self, folds: int, random: np.random.Generator) -> Floats:
        """The share of each row that each fold holds out."""
        folds = min(folds, self.count)
        if self.cases is not None:
            return (random.multinomial(self.cases, np.full(folds, 1 / folds)) / self.cases[:, None]).T
        return (self._stratified_ranks(random) % folds)[self.codes] == np.arange(folds)[:, None]

    def share(self, share: float, random: np.random.Generator) -> Floats:
        """The share of each row that a random hold-out of this size takes."""
        if self.cases is not None:
            return random.binomial(self.cases, share) / self.cases
        ranks = self._stratified_ranks(random) + 0.5
        return (np.floor((ranks + 1) * share) > np.floor(ranks * share))[self.codes].astype(float)

    def _stratified_ranks(self, random: np.random.Generator) -> Integers:
        """Random ranks with like outcomes together, so that dealing in turn gives each fold its share of them."""
        return np.lexsort([random.random(self.count), self.outcomes]).argsort()
