"""A skew of its own for each chain's latent variable, by Jones and Pewsey's (2009) sinh-arcsinh transformation.

The shape of a tail that is seldom observed decides what is filled in there. So it is drawn like any other parameter,
which lets the response speak to it, and carries the doubt about it into the sets.
"""

import numpy as np

from glmcore.support.arrays import Floats

PRIOR_SD, LARGEST = 0.2, 0.6  # of a skew, at which one tail is 1.5 times, and 4 times, as long as the other
MEAN_BEND = 1.35  # of √(1 + u²) for a normal u, so that a skew leaves the mean where it is


def to_normal(latent: Floats, skews: Floats) -> Floats:
    return latent - skews * (np.sqrt(1 + latent * latent) - MEAN_BEND)


def from_normal(normal: Floats, skews: Floats) -> Floats:
    centred, shrinkage = normal - skews * MEAN_BEND, 1 - skews * skews
    return (centred + skews * np.sqrt(centred * centred + shrinkage)) / shrinkage


def draw_skews(normal: Floats, means: Floats, sds: Floats, skews: Floats, random: np.random.Generator) -> Floats:
    """New skews, as a column, by a Newton step from those under which the chains' values are `normal`."""
    latent = from_normal(normal, skews)
    roots = np.sqrt(1 + latent * latent)
    bends, slopes = (roots - MEAN_BEND) / sds, latent / (roots - skews * latent)
    score = np.sum((normal - means) / sds * bends - slopes, axis=1, keepdims=True) - skews / PRIOR_SD**2
    information = np.sum(bends * bends + slopes * slopes, axis=1, keepdims=True) + 1 / PRIOR_SD**2
    drawn = skews + score / information + random.standard_normal(skews.shape) / np.sqrt(information)
    return np.clip(drawn, -LARGEST, LARGEST)
