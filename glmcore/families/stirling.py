"""Gamma functions with Stirling's leading terms taken out, so that a huge θ or precision loses no digits."""

import numpy as np
from scipy import special

from glmcore.support.arrays import Floats

SERIES_FROM = 12


def stirling_error(x: Floats) -> Floats:
    """log Γ(x) less Stirling's formula, and its first two derivatives."""
    errors, small = _series(x), x < SERIES_FROM
    x = x[small]
    r, logs, far = 1 / x, np.log(x), x + SERIES_FROM
    # By recurrence from where the series holds. SciPy's trigamma takes ten times as long.
    steps = 1 / (x + np.arange(SERIES_FROM)[:, None])
    _, slope, bend = _series(far)
    errors[:, small] = (
        special.gammaln(x) - (x - 0.5) * logs + x - 0.5 * np.log(2 * np.pi),
        slope + np.log(far) - 0.5 / far - steps.sum(axis=0) - logs + r / 2,
        bend + (1 + 0.5 / far) / far + np.einsum("ij,ij->j", steps, steps) - r - r * r / 2,
    )
    return errors


def _series(x: Floats) -> Floats:
    r = 1 / np.maximum(x, SERIES_FROM)
    s = r * r
    return np.array(
        [
            r * (1 / 12 - s * (1 / 360 - s * (1 / 1260 - s * (1 / 1680 - s / 1188)))),
            -s * (1 / 12 - s * (1 / 120 - s * (1 / 252 - s * (1 / 240 - s / 132)))),
            r * s * (1 / 6 - s * (1 / 30 - s * (1 / 42 - s * (1 / 30 - s * 5 / 66)))),
        ]
    )


def rising_factorial(y: Floats | float, theta: Floats) -> tuple[Floats, Floats, Floats]:
    """log(Γ(y + θ) / (Γ(θ) θ^y y!)), and two derivatives in log θ."""
    size, growth = y + theta, np.log1p(y / theta)
    value, first, second = (a - b for a, b in zip(stirling_error(size), stirling_error(theta), strict=True))
    slope = theta * growth - y + y / (2 * size) + theta * first
    bend = slope + y * y / size - y * (size + theta) / (2 * size**2) + theta**2 * second
    return (size - 0.5) * growth - y + value - special.gammaln(y + 1), slope, bend
