"""The lab on missing values: who withholds their income, and what complete rows and imputation then find.

Income and spending are jointly normal, so the gaps are filled by Bayesian linear regression (Rubin, 1987), as by mice's
`norm`. A fit reads only a few sums, so those are drawn in place of the filled values.
"""

from dataclasses import dataclass
from functools import cache
from threading import Lock

import numpy as np
import scipy

from glmcore.explain.numbers import fixed, percent
from glmcore.inference.pooled import pooled_df
from glmcore.lessons.labs.coverage import Intervals, interval_plot
from glmcore.lessons.labs.scene import Control, Json, mark, plot, scene, varying
from glmcore.support.arrays import Floats, Integers

SAMPLES, ROWS, SETS = 1_000, 100, 20
MEAN_INCOME, SD_INCOME, INTERCEPT, SLOPE, SD_NOISE = 50, 10, 10, 0.5, 5
# How far one SD of a column moves a person's reluctance to answer, in SDs of its chance part.
STRENGTHS = {"No": 0, "A little": 0.7, "Often": 1.5, "Mostly": 3}
CONTROLS = [
    Control("share", "Incomes missing", [0.1, 0.2, 0.3, 0.4, 0.5, 0.6], 3, write=percent),
    Control("spenders", "Big spenders refuse", list(STRENGTHS)),
    Control("earners", "High earners refuse", list(STRENGTHS)),
]
# By whether spending, and whether income itself, tells who refuses.
NOTES = {
    (False, False): "Missing completely at random. Both are fair, and filling the gaps is a little more precise.",
    (True, False): "Missing at random: spending, which we have, tells who refuses. Filling the gaps uses that.",
    (
        False,
        True,
    ): "Missing not at random, by the predictor alone. Complete rows are fair, and filling overstates the slope.",
    (
        True,
        True,
    ): "Missing not at random. Complete rows are biased. Filling has no guarantee, but its errors may cancel.",
}
_BUILDING = Lock()


@dataclass(frozen=True)
class Sums:
    """All that a line through some rows depends on: their number, means, and centred squares and products."""

    count: int
    x: Floats
    y: Floats
    xx: Floats
    xy: Floats
    yy: Floats

    @classmethod
    def of(cls, x: Floats, y: Floats) -> "Sums":
        """The sums of each sample, which is a row of `x` and of `y`."""
        means = [each.mean(axis=1) for each in (x, y)]
        dx, dy = x - means[0][:, None], y - means[1][:, None]
        return cls(x.shape[1], *means, *(np.vecdot(a, b) for a, b in ((dx, dx), (dx, dy), (dy, dy))))

    def joined(self, other: "Sums") -> "Sums":
        count, dx, dy = self.count + other.count, other.x - self.x, other.y - self.y
        share = other.count / count
        weight = self.count * share
        xx, yy = self.xx + other.xx + weight * dx**2, self.yy + other.yy + weight * dy**2
        return Sums(count, self.x + share * dx, self.y + share * dy, xx, self.xy + other.xy + weight * dx * dy, yy)

    @property
    def slope(self) -> Floats:
        return self.xy / self.xx

    @property
    def slope_variance(self) -> Floats:
        return (self.yy / self.xx - self.slope**2) / (self.count - 2)

    def height(self, x: Floats) -> Floats:
        """The first sample's line at `x`, averaged over any filled sets."""
        centre, level, slope = (np.reshape(each[..., 0], (-1, 1)) for each in (self.x, self.y, self.slope))
        return np.mean(level + slope * (x - centre), axis=0)


@cache
def _people() -> tuple[Floats, Floats, Floats]:
    """Income, spending and the chance part of reluctance. All settings share them, so that the picture slides."""
    income, noise, chance = np.random.default_rng(11).normal(size=(3, SAMPLES, ROWS))
    income = MEAN_INCOME + SD_INCOME * income
    return income, INTERCEPT + SLOPE * income + SD_NOISE * noise, chance


def willing_first(spenders: str, earners: str) -> Integers:
    """Each sample's people, from the most willing to give their income to the least."""
    income, spending, chance = _people()
    by_spending = STRENGTHS[spenders] * spending / np.hypot(SLOPE * SD_INCOME, SD_NOISE)
    return np.argsort(chance + by_spending + STRENGTHS[earners] * income / SD_INCOME, axis=1)


def filling_draws(kept: int, lost: int, samples: int = SAMPLES) -> Floats:
    """The random numbers that `filled_sets` needs, for every set of every sample."""
    rng, size = np.random.default_rng(lost), (SETS, samples)
    return np.array([*rng.normal(size=(4, *size)), rng.chisquare(kept - 2, size), rng.chisquare(lost - 2, size)])


def filled_sets(kept: Sums, lost: Sums, draws: Floats) -> Sums:
    """The sums of each filled set. Of the lost rows, only y is read."""
    for_level, for_slope, noise_in_mean, noise_along_y, for_spread, other_noise = draws
    sd = np.sqrt((kept.xx - kept.xy**2 / kept.yy) / for_spread)
    slope = kept.xy / kept.yy + sd * for_slope / np.sqrt(kept.yy)
    level = kept.x + sd * for_level / np.sqrt(kept.count)
    mean = level + slope * (lost.y - kept.y) + sd * noise_in_mean / np.sqrt(lost.count)
    xy = slope * lost.yy + sd * noise_along_y * np.sqrt(lost.yy)
    return kept.joined(Sums(lost.count, mean, lost.y, xy**2 / lost.yy + sd**2 * other_noise, xy, lost.yy))


def complete_rows_intervals(kept: Sums) -> Intervals:
    return Intervals(kept.slope, scipy.special.stdtrit(kept.count - 2, 0.975) * np.sqrt(kept.slope_variance), SLOPE)


def pooled_intervals(sets: Sums) -> Intervals:
    """By Rubin's rules."""
    between = (1 + 1 / SETS) * sets.slope.var(axis=0, ddof=1)
    total = sets.slope_variance.mean(axis=0) + between
    df = pooled_df(between / total, SETS, sets.count - 2)
    return Intervals(sets.slope.mean(axis=0), scipy.special.stdtrit(df, 0.975) * np.sqrt(total), SLOPE)


def _simulate(ends: Floats) -> dict[tuple[float, str, str], Json]:
    """What every setting of the controls gives. The lines are those of the first sample, at the incomes `ends`."""
    found, draws = {}, cache(filling_draws)
    for spenders in STRENGTHS:
        for earners in STRENGTHS:
            order = willing_first(spenders, earners)
            x, y = (np.take_along_axis(each, order, axis=1) for each in _people()[:2])
            for share in CONTROLS[0].values:
                cut = round(ROWS * (1 - share))
                kept, lost = Sums.of(x[:, :cut], y[:, :cut]), Sums.of(x[:, cut:], y[:, cut:])
                sets = filled_sets(kept, lost, draws(kept.count, lost.count))
                found[share, spenders, earners] = {
                    "is_kept": np.isin(np.arange(ROWS), order[0, :cut]),
                    "Complete rows": complete_rows_intervals(kept),
                    "Gaps filled": pooled_intervals(sets),
                    "lines": (kept.height(ends), sets.height(ends)),
                }
    return found


def missing_scene() -> Json:
    with _BUILDING:  # a whole class may ask at once
        return _scene()


@cache
def _scene() -> Json:
    ends = np.array([20.0, 80.0])
    found, (income, spending) = _simulate(ends), (each[0].round(1) for each in _people()[:2])

    def dots(kind: str, colour: str, is_kept: bool) -> Json:
        sizes = varying(lambda *at: [0.6 if each == is_kept else 0 for each in found[at]["is_kept"]], *CONTROLS)
        return mark(kind, colour, income, spending, size=sizes)

    def intervals(name: str) -> Json:
        axis = "Slope", 0, 1, [(tick, str(tick)) for tick in (0.2, SLOPE, 0.8)]
        return interval_plot(name, axis, lambda *at: found[at][name], CONTROLS)

    def figures(name: str, short_name: str) -> Json:
        return {
            f"{short_name}: slope": varying(lambda *at: fixed(found[at][name].estimates.mean(), 2), *CONTROLS),
            f"{short_name}: covers": varying(lambda *at: f"{found[at][name].coverage:.0%}", *CONTROLS),
        }

    sample = plot(
        "One sample (○ lost)",
        ("Income", *ends),
        ("Spending", 12, 58),
        dots("rings", "grey", False),
        dots("dots", "blue", True),
        mark("dashes", "green", ends, INTERCEPT + SLOPE * ends),
        mark("line", "blue", ends, varying(lambda *at: found[at]["lines"][0], *CONTROLS), label="Complete"),
        mark("line", "orange", ends, varying(lambda *at: found[at]["lines"][1], *CONTROLS), label="Filled"),
    )
    plots = [sample, intervals("Complete rows"), intervals("Gaps filled")]
    note = varying(lambda spenders, earners: NOTES[spenders != "No", earners != "No"], *CONTROLS[1:])
    caption = f"The true slope is {SLOPE}. Mean slope, and 95% intervals that cover it, in {SAMPLES:,} samples:"
    shown = figures("Complete rows", "Complete") | figures("Gaps filled", "Filled")
    return scene(plots, CONTROLS, shown, note, caption=caption)
