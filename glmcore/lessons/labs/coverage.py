"""The intervals of many simulated samples, and the plot of which cover the truth."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from glmcore.lessons.labs.scene import Control, Json, mark, plot, varying
from glmcore.support.arrays import Floats, Mask

PLOTTED = 20


@dataclass(frozen=True)
class Intervals:
    estimates: Floats
    half_widths: Floats
    truth: float

    @property
    def covers(self) -> Mask:
        return np.abs(self.estimates - self.truth) <= self.half_widths

    @property
    def coverage(self) -> float:
        return float(self.covers.mean())

    def segments(self, covering: bool) -> Json:
        """The ends of those of the first intervals that cover the truth, or that miss it."""
        rows = np.flatnonzero(self.covers[:PLOTTED] == covering)
        low, high = ((self.estimates[rows] + side * self.half_widths[rows]).round(2) for side in (-1, 1))
        return {"x": low, "x2": high, "y": rows + 1, "y2": rows + 1}


def interval_plot(title: str, axis: tuple, intervals_at: Callable[..., Intervals], controls: Sequence[Control]) -> Json:
    def segments(covering: bool) -> Json:
        return varying(
            lambda *at: mark("segments", "blue" if covering else "red", **intervals_at(*at).segments(covering)),
            *controls,
        )

    truth = intervals_at(*(control.values[0] for control in controls)).truth
    legend = mark("segments", "red", [], [], label="Miss")
    marks = mark("upright", "green", [truth], label="Truth"), segments(True), segments(False), legend
    return plot(title, axis, (None, 0, PLOTTED + 1), *marks)
