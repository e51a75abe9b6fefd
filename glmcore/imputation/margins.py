"""The map from an ordered column to a normal one, learned from observed and filled values together.

It is the column's distribution function, then the normal regression's quantile function (Kowal and Wu, 2025). Unless
the values speak against it, that is a straight line in them, or in their roots or logs, which reaches further into a
tail that is seldom observed.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from glmcore.support.arrays import Floats, Integers, thinned

ROWS_PER_KNOT, FEWEST_KNOTS, MOST_KNOTS = 20, 5, 15
COMMON_VALUE = 0.02  # the share of the rows at which one value gets a stretch of the normal scale to itself
GAIN_FOR_POWER = 3  # in log-likelihood, for each step from the column itself to its root and to its log
NATURAL_LIMITS = 0, 1, 100  # of a negative number, a share and a percentage
# So many outer values span about 0.6 SDs of a normal tail. If they span less than ABRUPT, the column ends there.
OUTER_VALUES, ABRUPT = 4, 0.08
FARTHEST = 3  # SDs beyond the values that were seen, as a whole tail may be missing
_GRID = np.linspace(-6, 6, 49)


@dataclass(frozen=True)
class PossibleValues:
    """The values from `low` to `high` that are a whole number of steps from `origin`."""

    low: float
    high: float
    step: float
    origin: float

    @classmethod
    def of_choices(cls, count: int) -> "PossibleValues":
        return cls(0, count - 1, 1, 0)

    @classmethod
    def of_numbers(cls, observed: Floats, scale: "PowerScale") -> "PossibleValues":
        """An end that comes abruptly is kept, as in ages from 18. One that thins out leaves room for unseen values."""
        ordered, (distinct, counts) = scale(np.sort(observed)), np.unique_counts(observed)
        low, high, depth = distinct[0], distinct[-1], min(OUTER_VALUES, len(ordered) // 4)
        spans = np.array([ordered[depth] - ordered[0], ordered[-1] - ordered[-1 - depth]])
        thinness = np.maximum(spans / (ABRUPT * ordered.std()), 1)
        reach = np.minimum(spans * thinness**3, FARTHEST * ordered.std())
        lowest, highest = scale.inverse(np.array([ordered[0] - reach[0], ordered[-1] + reach[1]]))
        step, origin = resolution(distinct), distinct[counts.argmax()]
        if low >= 0:  # a log may be taken of it, so it stays above zero unless it has been there
            lowest = max(lowest, min(low, max(step, low / 100)))
        highest = min(highest, next((limit for limit in NATURAL_LIMITS if high <= limit and low * limit >= 0), np.inf))
        below, above = np.floor(np.array([origin - lowest, highest - origin]) / step + 1e-6)
        return cls(min(origin - below * step, low), max(origin + above * step, high), step, origin)

    def nearest(self, values: Floats) -> Floats:
        steps = np.rint((values - self.origin) / self.step)
        return np.clip(self.origin + steps * self.step, self.low, self.high)

    def tidy(self, values: Floats) -> Floats:
        """The nearest values, without the stray digits that multiplying by a step such as 0.1 leaves."""
        digits = next((d for d in range(7) if all(round(v, d) == v for v in (self.step, self.origin))), None)
        return self.nearest(values) if digits is None else self.nearest(values).round(digits)


def resolution(distinct: Floats) -> float:
    """The step in which the values were recorded, or a negligible one if they have all their digits."""
    for digits in range(7):
        whole = np.rint(distinct * 10**digits)
        if np.abs(whole).max() < 2**50 and np.allclose(whole, distinct * 10**digits, rtol=1e-13, atol=0):
            return float(np.gcd.reduce(np.diff(whole).astype(np.int64)) / 10**digits)
    return float(max(1e-9 * np.ptp(distinct), 8 * np.spacing(np.abs(distinct).max())))


@dataclass(frozen=True)
class PowerScale:
    """A column itself, its square root or its log, after a shift that keeps zero in range (Box and Cox, 1964)."""

    power: float = 1.0
    shift: float = 0.0

    @classmethod
    def best(cls, observed: Floats, rows: Integers, given: Floats) -> "PowerScale":
        """The scale on which the values at these `rows` are nearest to normal about the `given` columns."""
        if observed.min() < 0:
            return cls()
        shift, observed = observed[observed > 0].min() * (observed.min() == 0), observed[rows]
        scales = [cls(), cls(0.5, shift), cls(0.0, shift)]
        values = np.array([scale(observed) for scale in scales]).T
        residuals = values - given.T @ np.linalg.lstsq(given.T, values)[0]
        logs, spreads = np.log(observed + shift).sum(), np.log(residuals.std(axis=0) + 1e-300)
        jacobians = np.array([0, -logs / 2 - len(observed) * np.log(2), -logs])
        return scales[int(np.argmax(jacobians - len(observed) * spreads - GAIN_FOR_POWER * np.arange(3)))]

    def __call__(self, values: Floats) -> Floats:
        if self.power == 1:
            return values
        return np.sqrt(values + self.shift) if self.power else np.log(values + self.shift)

    def inverse(self, scaled: Floats) -> Floats:
        return (
            scaled if self.power == 1 else (np.maximum(scaled, 0) ** 2 if self.power else np.exp(scaled)) - self.shift
        )


class Margin:
    """A rising broken line from a column's values to a latent variable with mean 0 and SD 1."""

    def __init__(self, observed: Floats, possible: PossibleValues, scale: PowerScale, has_few_values: bool) -> None:
        self.possible, self.scale, self._has_few_values = possible, scale, has_few_values
        half, (distinct, counts) = possible.step / 2, np.unique_counts(observed)
        if has_few_values:
            cuts = distinct[:-1] + half
        else:
            reach = min(-special.ndtri(3 / max(len(observed), 12)), 2.6)
            places = np.linspace(-reach, reach, np.clip(len(observed) // ROWS_PER_KNOT, FEWEST_KNOTS, MOST_KNOTS))
            knots = np.quantile(observed, special.ndtr(places), method="inverted_cdf")
            common = distinct[counts > max(COMMON_VALUE * len(observed), 2)]
            cuts = np.concatenate([knots + half, common - half, common + half])
            cuts = np.unique(possible.nearest(cuts[cuts > possible.low] - half)) + half
        self._cuts = cuts[cuts < possible.high]
        self._edges = scale(np.array([possible.low - half, *self._cuts, possible.high + half]))
        self._counts, scaled = self._tally(observed), scale(observed)
        self._centre = float(scaled.mean())
        self._moments = self._sums(scaled)
        self.learn(np.empty((1, 0)), np.zeros(1), 1.0)

    def _tally(self, values: Floats) -> Floats:
        return np.bincount(np.searchsorted(self._cuts, values.ravel()), minlength=len(self._cuts) + 1)

    def _sums(self, scaled: Floats) -> Floats:
        centred = scaled.ravel() - self._centre
        return np.array([len(centred), centred.sum(), centred @ centred])

    def learn(self, filled: Floats, means: Floats, sd: float) -> None:
        """Set the line from every chain's `filled` values, and the latent regression's means and residual SD."""
        counts = self._counts + self._tally(filled) / len(filled)
        total, first, second = self._moments + self._sums(self.scale(filled)) / len(filled)
        scores, least = _normal_scores_of_grid(means, sd), 0.1 / total
        shares = np.clip(np.append(0, counts.cumsum()) / total, least, 1 - least)
        free = _with_tails(self._edges, np.interp(special.ndtri(shares), scores, _GRID))
        line = self._centre + first / total, np.sqrt(second / total - (first / total) ** 2)
        straight = (self._edges - line[0]) / line[1]
        expected = total * np.diff([0, *special.ndtr(np.interp(straight[1:-1], _GRID, scores)), 1])
        misfit = np.sum((counts - expected) ** 2 / (expected + 0.5))
        # The line bends only as far as its misfit exceeds twice what chance gives, as in James and Stein's estimate.
        bend = 1.0 if self._has_few_values else max(1 - 2 * len(counts) / (misfit + 1e-9), 0)
        self._heights = bend * free + (1 - bend) * straight
        self._line = None if bend else line  # which is several times quicker to follow

    def latent(self, values: Floats) -> Floats:
        scaled = self.scale(values)
        return (scaled - self._line[0]) / self._line[1] if self._line else np.interp(scaled, self._edges, self._heights)

    def intervals(self, values: Floats) -> tuple[Floats, Floats]:
        """The ends of the stretch of the latent variable that gives each value."""
        half = self.possible.step / 2
        lower, upper = self.latent(values - half), self.latent(values + half)
        lower[values <= self.possible.low], upper[values >= self.possible.high] = -np.inf, np.inf
        return lower, upper

    def values(self, latent: Floats) -> Floats:
        scaled = self._line[0] + latent * self._line[1] if self._line else np.interp(latent, self._heights, self._edges)
        return self.possible.nearest(self.scale.inverse(scaled))


def _with_tails(edges: Floats, heights: Floats) -> Floats:
    """The heights, with each end at least as far out as the slope of the knots beside it would carry it."""
    if len(edges) < 6:
        return heights
    for end, near, far in ((0, 1, 4), (-1, -2, -5)):
        slope = (heights[near] - heights[far]) / (edges[near] - edges[far])
        carried = heights[near] + slope * (edges[end] - edges[near])
        heights[end] = max(heights[end], carried) if end else min(heights[end], carried)
    return heights


def _normal_scores_of_grid(means: Floats, sd: float) -> Floats:
    """The standardised latent variable's distribution function at `_GRID`, as normal scores."""
    ordered = np.sort(thinned(means.ravel(), 4_000))
    sample = ordered[((np.arange(100) + 0.5) * len(ordered) / 100).astype(np.intp)]
    sd = max(sd, 0.15 * sample.std())  # or the steps of so small a sample would show
    below = special.ndtr((_GRID[:, None] * np.hypot(sample.std(), sd) + sample.mean() - sample) / sd).mean(axis=1)
    return special.ndtri(np.clip(below, 1e-15, 1 - 1e-15)) + 1e-9 * _GRID
