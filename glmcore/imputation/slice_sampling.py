"""Elliptical slice sampling of many normal variables at once (Murray, Adams and MacKay, 2010)."""

from collections.abc import Callable

import numpy as np
from scipy import special

from glmcore.support.arrays import Floats, Integers

MOST_TRIES = 14  # each about halves the arc. Staying put after them keeps the same distribution.


def slice_sample(
    present: Floats,
    means: Floats,
    sds: Floats,
    log_likelihood: Callable[[Integers, Floats], Floats],
    random: np.random.Generator,
) -> Floats:
    """A Markov step for each variable, whose prior is normal. The likelihood takes some of their places, and values."""
    active, found = np.arange(len(present)), present.copy()
    floors = np.nan_to_num(log_likelihood(active, present), nan=-np.inf) - random.standard_exponential(len(present))
    across, along = present - means, sds * random.standard_normal(len(present))
    angles = random.uniform(0, 2 * np.pi, len(present))
    low, high = angles - 2 * np.pi, angles
    for _ in range(MOST_TRIES):
        trial = means[active] + across[active] * np.cos(angles) + along[active] * np.sin(angles)
        is_taken = log_likelihood(active, trial) > floors[active]
        found[active[is_taken]] = trial[is_taken]
        if not len(left := np.flatnonzero(~is_taken)):
            break
        active, angles = active[left], angles[left]
        low, high = np.where(angles < 0, angles, low[left]), np.where(angles < 0, high[left], angles)
        angles = low + (high - low) * random.random(len(left))
    return found


def truncated_normal(means: Floats, sds: Floats, lower: Floats, upper: Floats, random: np.random.Generator) -> Floats:
    low, high = (special.ndtr(np.clip((end - means) / sds, -7, 7)) for end in (lower, upper))
    return np.clip(means + sds * special.ndtri(low + (high - low) * random.random(low.shape)), lower, upper)
