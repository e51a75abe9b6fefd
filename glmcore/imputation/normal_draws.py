"""Draws of many normal variables at once, each of which is bounded or has a likelihood of its own."""

from collections.abc import Callable

import numpy as np
from scipy import special

from glmcore.support.arrays import Floats, Integers, Mask, chunks

# From the places of some of the variables, and trials by those places.
LogLikelihood = Callable[[Integers | slice, Floats], Floats]
BATCH = 3_000  # variables, so that their trials stay in the processor's cache
POINTS = 9  # of a lattice, which are about one prior SD apart
MOSTLY_STAYED = 0.6  # the share of the variables from which a lattice is too coarse for their likelihoods
MOST_TRIES = 14  # each about halves an arc. Staying put after them keeps the same distribution.


def markov_step(
    present: Floats, means: Floats, sds: Floats, log_likelihood: LogLikelihood, random: np.random.Generator
) -> Floats:
    """A step that keeps each variable's posterior, from its normal prior and its likelihood."""
    found = _lattice_step(present, means, sds, log_likelihood, random)
    is_too_coarse = np.mean(found == present) > MOSTLY_STAYED
    return _slice_step(found, means, sds, log_likelihood, random) if is_too_coarse else found


def _lattice_step(
    present: Floats, means: Floats, sds: Floats, log_likelihood: LogLikelihood, random: np.random.Generator
) -> Floats:
    """An exact draw among evenly spaced values that include the present one. It reaches a tail or a second mode."""
    spacings = sds * random.uniform(0.8, 1.2, len(present))
    own = np.rint((present - means) / spacings)
    found = present.copy()
    for some in chunks(len(present), BATCH):
        trials = present[some] + (np.arange(POINTS)[:, None] - POINTS // 2 - own[some]) * spacings[some]
        logs = log_likelihood(some, trials) - ((trials - means[some]) / sds[some]) ** 2 / 2
        chosen, is_possible = choose(logs, random)
        is_moved = is_possible & (np.abs(own[some]) <= POINTS // 2)
        found[some] = np.where(is_moved, trials[chosen, np.arange(len(chosen))], present[some])
    return found


def choose(logs: Floats, random: np.random.Generator) -> tuple[Integers, Mask]:
    """For each column of log weights: one row, drawn by its weight, and whether any had one. NaN is no weight."""
    totals = np.fmax(np.exp(logs - np.fmax.reduce(logs, axis=0)), 0).cumsum(axis=0)
    return np.sum(totals < totals[-1] * random.random(logs.shape[1]), axis=0), totals[-1] > 0


def _slice_step(
    present: Floats, means: Floats, sds: Floats, log_likelihood: LogLikelihood, random: np.random.Generator
) -> Floats:
    """Elliptical slice sampling, which finds a likelihood of any width (Murray, Adams and MacKay, 2010)."""
    active, found = np.arange(len(present)), present.copy()
    floors = np.nan_to_num(log_likelihood(active, present[None])[0], nan=-np.inf) - random.standard_exponential(
        len(present)
    )
    across, along = present - means, sds * random.standard_normal(len(present))
    angles = random.uniform(0, 2 * np.pi, len(present))
    low, high = angles - 2 * np.pi, angles
    for _ in range(MOST_TRIES):
        trial = means[active] + across[active] * np.cos(angles) + along[active] * np.sin(angles)
        is_taken = log_likelihood(active, trial[None])[0] > floors[active]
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
