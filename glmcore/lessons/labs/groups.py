"""The lab on grouped rows: how far a mixed model shrinks each group, and which interval covers the true mean.

The groups are of equal size, so REML has a closed form, and a sample needs only its means and one sum of squares.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
import scipy

from glmcore.explain.numbers import fixed
from glmcore.lessons.labs.coverage import Intervals, interval_plot
from glmcore.lessons.labs.scene import Control, Json, mark, plot, scene, varying
from glmcore.support.arrays import Floats

SAMPLES = 2_000
CONTROLS = [
    Control("groups", "Groups", [4, 6, 10, 16, 24], 2),
    Control("size", "Rows in each", [2, 3, 5, 10, 20, 50], 2),
    Control("spread", "SD between groups", [0, 0.25, 0.5, 0.75, 1, 1.5], 2),
]


@dataclass(frozen=True)
class Samples:
    """Simulated samples of grouped data, one in each row. The true mean is 0, and the SD within groups 1."""

    size: int
    truths: Floats
    means: Floats
    within: Floats  # the sum of squares

    @classmethod
    def drawn(cls, groups: int, size: int, spread: float) -> "Samples":
        """Simulate from the same random numbers at every setting, so that the picture slides and does not jump."""
        effects, noise, share = _fixed_random_draws()
        truths = spread * effects[:, :groups]
        within = scipy.stats.chi2.ppf(share, groups * (size - 1))
        return cls(size, truths, truths + noise[:, :groups] / np.sqrt(size), within)

    @property
    def grand_mean(self) -> Floats:
        return self.means.mean(axis=1)

    @property
    def pull(self) -> Floats:
        """The share of the way to the grand mean that a group's estimate moves. At 1 the groups' variance is 0."""
        within = self.within / (self.means.shape[1] * (self.size - 1))
        return np.minimum(within / (self.size * self.means.var(axis=1, ddof=1)), 1)

    @property
    def shrunken(self) -> Floats:
        return self.means + self.pull[:, None] * (self.grand_mean[:, None] - self.means)

    def half_widths(self) -> dict[str, Floats]:
        """Half the width of the naive and the mixed model's 95% intervals, the latter on Satterthwaite's df."""
        groups = self.means.shape[1]
        rows, between = groups * self.size, self.size * self.means.var(axis=1, ddof=1)
        total_variance = (self.within + (groups - 1) * between) / (rows - 1)
        naive = scipy.special.stdtrit(rows - 1, 0.975) * np.sqrt(total_variance / rows)
        mixed = scipy.special.stdtrit(groups - 1, 0.975) * np.sqrt(between / rows)
        return {"Naive": naive, "Mixed": np.where(self.pull < 1, mixed, naive)}


@cache
def _fixed_random_draws() -> tuple[Floats, Floats, Floats]:
    rng = np.random.default_rng(5)
    effects, noise = rng.normal(size=(2, SAMPLES, max(CONTROLS[0].values)))
    return effects, noise, rng.uniform(size=SAMPLES)


def _simulation_summary(groups: int, size: int, spread: float) -> Json:
    samples = Samples.drawn(groups, size, spread)
    centre = samples.grand_mean
    found: Json = {"own": samples.means[0], "shrunken": samples.shrunken[0], "centre": [centre[0]]}
    found["pull"] = f"{samples.pull[0]:.0%}"
    found |= {name: Intervals(centre, half, 0) for name, half in samples.half_widths().items()}
    own, shrunken = (fixed(np.sqrt(np.mean((m - samples.truths) ** 2)), 2) for m in (samples.means, samples.shrunken))
    found["note"] = f"A group's own mean misses its truth by about {own}, and the shrunken one by {shrunken}."
    return found


def shrinkage_scene() -> Json:
    summary, count = cache(_simulation_summary), CONTROLS[0]

    def vary(name: str) -> Json:
        return varying(lambda *at: summary(*at)[name], *CONTROLS)

    def intervals(name: str) -> Json:
        return interval_plot(f"{name} intervals", ("Overall mean", -1.9, 1.9), lambda *at: summary(*at)[name], CONTROLS)

    def coverage(name: str) -> Json:
        return varying(lambda *at: f"{summary(*at)[name].coverage:.0%}", *CONTROLS)

    def y_limit(side: int) -> Json:
        return varying(lambda *at: side * max(1.5, 1.1 * np.abs(summary(*at)["own"]).max()), *CONTROLS)

    left, right = (varying(lambda groups, x=x: [x] * groups, count) for x in (0, 1))
    estimates = plot(
        "One sample's groups",
        ("Estimate", -0.35, 1.5, [(0, "Own"), (1, "Shrunken")]),
        ("Group mean", y_limit(-1), y_limit(1)),
        mark("level", "grey", y=vary("centre"), label="Overall mean"),
        mark("segments", "grey", left, vary("own"), x2=right, y2=vary("shrunken")),
        mark("dots", "orange", left, vary("own"), size=0.8),
        mark("dots", "blue", right, vary("shrunken"), size=0.8),
    )
    figures = {
        "True ICC": varying(lambda spread: fixed(spread**2 / (1 + spread**2), 2), CONTROLS[2]),
        "True pull": varying(lambda size, spread: f"{1 / (1 + size * spread**2):.0%}", *CONTROLS[1:]),
        "Sample's pull": vary("pull"),
        "Naive covers": coverage("Naive"),
        "Mixed covers": coverage("Mixed"),
    }
    caption = f"The SD within groups is 1. Coverage is of 95% intervals in {SAMPLES:,} samples."
    return scene([estimates, *map(intervals, ("Naive", "Mixed"))], CONTROLS, figures, vary("note"), caption=caption)
