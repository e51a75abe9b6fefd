"""Gamma functions with Stirling's leading terms taken out, so that a huge θ or precision loses no digits."""

import numpy as np
from scipy import special

from glmcore.support.arrays import Floats, chunks

SERIES_FROM = 12
IN_CACHE = 4_000  # values, each with a dozen steps


def stirling_error(x: Floats) -> Floats:
    """log Γ(x) less Stirling's formula, and its first two derivatives."""
    flat, errors = np.ravel(x), np.empty((3, np.size(x)))
    for some in chunks(len(flat), IN_CACHE):
        if (small := flat[some] < SERIES_FROM).all():
            errors[:, some] = _by_recurrence(flat[some])
            continue
        errors[:, some] = _stirling_series(flat[some])
        if len(places := small.nonzero()[0] + some.start):
            errors[:, places] = _by_recurrence(flat[places])
    return errors.reshape(3, *np.shape(x))


def _by_recurrence(x: Floats) -> tuple[Floats, Floats, Floats]:
    """The same from where the series holds. SciPy's trigamma takes ten times as long."""
    r, logs, far = 1 / x, np.log(x), x + SERIES_FROM
    steps = 1 / (x + np.arange(SERIES_FROM)[:, None])
    _, d1, d2 = _stirling_series(far)
    return (
        special.gammaln(x) - (x - 0.5) * logs + x - 0.5 * np.log(2 * np.pi),
        d1 + np.log(far) - 0.5 / far - steps.sum(axis=0) - logs + r / 2,
        d2 + (1 + 0.5 / far) / far + np.einsum("ij,ij->j", steps, steps) - r - r * r / 2,
    )


def _stirling_series(x: Floats) -> Floats:
    """Stirling's asymptotic series for the error in log Γ(x), and its first two derivatives."""
    r = 1 / np.maximum(x, SERIES_FROM)
    s = r * r
    value = r * (1 / 12 - s * (1 / 360 - s * (1 / 1260 - s * (1 / 1680 - s / 1188))))
    d1 = -s * (1 / 12 - s * (1 / 120 - s * (1 / 252 - s * (1 / 240 - s / 132))))
    d2 = r * s * (1 / 6 - s * (1 / 30 - s * (1 / 42 - s * (1 / 30 - s * 5 / 66))))
    return np.array([value, d1, d2])


def log_rising_factorial(y: Floats | float, theta: Floats) -> tuple[Floats, Floats, Floats]:
    """log(Γ(y + θ) / (Γ(θ) θ^y y!)), and two derivatives in log θ."""
    size, log_ratio = y + theta, np.log1p(y / theta)
    value, first, second = (a - b for a, b in zip(stirling_error(size), stirling_error(theta), strict=True))
    d1 = theta * log_ratio - y + y / (2 * size) + theta * first
    d2 = d1 + y * y / size - y * (size + theta) / (2 * size**2) + theta**2 * second
    return (size - 0.5) * log_ratio - y + value - special.gammaln(y + 1), d1, d2
