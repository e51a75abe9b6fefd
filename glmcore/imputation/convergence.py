"""Whether the chains have forgotten their start, and how soon they forget a draw."""

import math

import numpy as np

from glmcore.support.arrays import Floats

FEWEST_SWEEPS, MOST_SWEEPS = 6, 150
FEWEST_PAIRS = 30  # of successive draws, from which to estimate their correlation
LEFT_OF_START = 0.02  # in SDs of a draw. It is so little because a short run understates the correlation.
LEFT_OF_DRAW, LONGEST_GAP = 0.2, 15


class Trace:
    """Summaries of the filled values after each sweep. Their pull towards the start shrinks by a steady factor."""

    def __init__(self, start: Floats) -> None:
        self._summaries = [start]  # each is chains by summaries

    def add(self, summaries: Floats) -> None:
        self._summaries.append(summaries)

    @property
    def sweeps(self) -> int:
        return len(self._summaries) - 1

    def _rates_and_distances(self) -> tuple[Floats, Floats]:
        """Each summary's correlation from sweep to sweep, which any drift raises, and its start's distance in SDs."""
        recent = np.array(self._summaries[self.sweeps // 2 :])
        before, after = (each - each.mean(axis=(0, 1)) for each in (recent[:-1], recent[1:]))
        variances = np.mean(before**2, axis=(0, 1))
        variances = np.where(variances > 1e-20, variances, np.inf)
        rates = np.mean(after * before, axis=(0, 1)) / variances
        distances = np.abs(self._summaries[0].mean(axis=0) - recent.mean(axis=(0, 1))) / np.sqrt(variances)
        return np.clip(rates, 1e-3, 0.999), distances

    @property
    def has_settled(self) -> bool:
        if self.sweeps < FEWEST_SWEEPS or self.sweeps // 2 * len(self._summaries[0]) < FEWEST_PAIRS:
            return False
        rates, distances = self._rates_and_distances()
        return bool(np.all(rates**self.sweeps * np.maximum(distances, 1) < LEFT_OF_START))

    @property
    def gap(self) -> int:
        """The sweeps between two sets from one chain."""
        return min(
            math.ceil(np.log(LEFT_OF_DRAW) / np.log(self._rates_and_distances()[0].max(initial=0.1))), LONGEST_GAP
        )
