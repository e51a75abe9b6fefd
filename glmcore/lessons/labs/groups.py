"""Rows in groups: how far a mixed model shrinks each group, and whose interval for the mean keeps its promise.

The groups are of equal size, so REML has a closed form, and a sample needs only its means and one sum of squares.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import scipy

from glmcore.explain.numbers import fixed
from glmcore.lessons.labs.scene import Control, Json, mark, plot, scene, varying
from glmcore.support.arrays import Floats

SAMPLES, DRAWN = 2_000, 20
CONTROLS = [
    Control("groups", "Groups", [4, 6, 10, 16, 24], 2),
    Control("size", "Rows in each", [2, 3, 5, 10, 20, 50], 2),
    Control("spread", "SD between groups", [0, 0.25, 0.5, 0.75, 1, 1.5], 2),
]


@dataclass(frozen=True)
class Samples:
    """One sample in each row. The true mean is 0, and the SD within groups 1."""

    size: int
    truths: Floats
    means: Floats
    within: Floats  # the sum of squares

    @classmethod
    def drawn(cls, groups: int, size: int, spread: float) -> "Samples":
        """From the same luck at every setting, so that the picture slides and does not jump."""
        effects, noise, share = _luck()
        truths = spread * effects[:, :groups]
        within = scipy.stats.chi2.ppf(share, groups * (size - 1))
        return cls(size, truths, truths + noise[:, :groups] / np.sqrt(size), within)

    @property
    def centre(self) -> Floats:
        return self.means.mean(axis=1)

    @property
    def pull(self) -> Floats:
        """The share of the way to the centre that a group's estimate moves. At 1 the groups' variance is 0."""
        within = self.within / (self.means.shape[1] * (self.size - 1))
        return np.minimum(within / (self.size * self.means.var(axis=1, ddof=1)), 1)

    @property
    def shrunken(self) -> Floats:
        return self.means + self.pull[:, None] * (self.centre[:, None] - self.means)

    def half_widths(self) -> dict[str, Floats]:
        """Of 95% intervals. The mixed model's is on Satterthwaite's degrees of freedom."""
        groups = self.means.shape[1]
        rows, between = groups * self.size, self.size * self.means.var(axis=1, ddof=1)
        naive = scipy.special.stdtrit(rows - 1, 0.975) * np.sqrt(
            (self.within + (groups - 1) * between) / (rows - 1) / rows
        )
        mixed = scipy.special.stdtrit(groups - 1, 0.975) * np.sqrt(between / rows)
        return {"Naive": naive, "Mixed": np.where(self.pull < 1, mixed, naive)}


@cache
def _luck() -> tuple[Floats, Floats, Floats]:
    rng = np.random.default_rng(5)
    effects, noise = rng.normal(size=(2, SAMPLES, max(CONTROLS[0].values)))
    return effects, noise, rng.uniform(size=SAMPLES)


def _summary(groups: int, size: int, spread: float) -> Json:
    samples = Samples.drawn(groups, size, spread)
    centre, places = samples.centre, np.arange(1, DRAWN + 1)
    found: Json = {"own": samples.means[0], "shrunken": samples.shrunken[0], "centre": [centre[0]]}
    found["pull"] = f"{samples.pull[0]:.0%}"
    for name, half in samples.half_widths().items():
        covers = np.abs(centre) <= half
        found[name] = f"{covers.mean():.0%}"
        for colour, shown in (("blue", covers[:DRAWN]), ("red", ~covers[:DRAWN])):
            ends = {"x": (centre - half)[:DRAWN][shown].round(2), "x2": (centre + half)[:DRAWN][shown].round(2)}
            found[f"{name} {colour}"] = ends | {"y": places[shown], "y2": places[shown]}
    own, shrunken = (np.sqrt(np.mean((each - samples.truths) ** 2)) for each in (samples.means, samples.shrunken))
    found["note"] = (
        f"A group's own mean misses its truth by about {fixed(own, 2)}, and the shrunken one by {fixed(shrunken, 2)}."
    )
    return found


def shrinkage() -> Json:
    summary, count = cache(_summary), CONTROLS[0]

    def follow(name: str, part: str | None = None) -> Json:
        return varying(lambda *at: summary(*at)[name] if part is None else summary(*at)[name][part], *CONTROLS)

    def intervals(name: str) -> Json:
        ends: list[Any] = [
            {part: follow(f"{name} {colour}", part) for part in ("x", "y", "x2", "y2")} for colour in ("blue", "red")
        ]
        return plot(
            f"{name} intervals",
            ("Overall mean", -reach, reach),
            (None, 0, DRAWN + 1),
            mark("upright", "green", [0], label="Truth"),
            mark("segments", "blue", **ends[0]),
            mark("segments", "red", **ends[1], label="Miss"),
        )

    reach = 1.9
    left, right = (varying(lambda groups, x=x: [x] * groups, count) for x in (0, 1))
    pulled = plot(
        "One sample's groups",
        ("Estimate", -0.35, 1.5, [(0, "Own"), (1, "Shrunken")]),
        (
            "Group mean",
            *(
                varying(lambda *at, side=side: side * max(1.5, 1.1 * np.abs(summary(*at)["own"]).max()), *CONTROLS)
                for side in (-1, 1)
            ),
        ),
        mark("level", "grey", y=follow("centre"), label="Overall mean"),
        mark("segments", "grey", left, follow("own"), x2=right, y2=follow("shrunken")),
        mark("dots", "orange", left, follow("own"), size=0.8),
        mark("dots", "blue", right, follow("shrunken"), size=0.8),
    )
    figures = {
        "True ICC": varying(lambda spread: fixed(spread**2 / (1 + spread**2), 2), CONTROLS[2]),
        "Shrunk by": follow("pull"),
        "Naive covers": follow("Naive"),
        "Mixed covers": follow("Mixed"),
    }
    caption = f"The SD within groups is 1. Coverage is of 95% intervals in {SAMPLES:,} samples."
    return scene([pulled, intervals("Naive"), intervals("Mixed")], CONTROLS, figures, follow("note"), caption=caption)
