"""The Poisson and negative binomial log-likelihoods in log μ and log θ, accurate however large θ grows."""

import numpy as np
from scipy import special

from glmcore.families.joint import Curvature, RowLikelihood
from glmcore.support.arrays import Floats


def count_likelihood(y: Floats | None, eta: Floats, log_theta: Floats | None = None) -> RowLikelihood:
    """Of a zero in every row where `y` is None. Without θ, the Poisson's. θ is the same in every row."""
    mu = np.exp(np.clip(eta, -300, 300))
    if log_theta is None:
        if y is None:
            return RowLikelihood(-mu, [-mu], lambda: [(0, 0, mu)])
        counts, places = _distinct(y)
        return RowLikelihood(y * eta - mu - special.gammaln(counts + 1)[places], [y - mu], lambda: [(0, 0, mu)])
    theta = np.exp(np.clip(log_theta[..., :1], -200, 200))
    ratio = mu / theta
    growth, share = np.log1p(ratio), ratio / (1 + ratio)
    size = theta if y is None else theta + y
    expected, values = size * share, -size * growth
    scores, bend = [-expected, expected - theta * growth], np.zeros(1)
    if y is not None:
        counts, places = _distinct(y)
        rising, slope, bend = (table[..., places] for table in _rising_factorial(counts, theta))
        values, scores = values + y * eta + rising, [scores[0] + y, scores[1] + slope]

    def curvature() -> Curvature:
        own = expected / (1 + ratio)
        return (0, 0, own), (0, 1, theta * share - own), (1, 1, theta * (growth - 2 * share) + own - bend)

    return RowLikelihood(values, scores, curvature)


def _distinct(y: Floats) -> tuple[Floats, Floats | slice]:
    """Counts at which to work out a special function, and where each row finds its own."""
    top = y.max(initial=0)
    return (np.arange(top + 1), y.astype(np.intp)) if top < len(y) else (y, slice(None))


def _rising_factorial(y: Floats, theta: Floats) -> tuple[Floats, Floats, Floats]:
    """log(Γ(y + θ) / (Γ(θ) θ^y y!)) and two derivatives in log θ, with Stirling's leading terms cancelled by hand."""
    size, growth = y + theta, np.log1p(y / theta)
    errors = _stirling_error(size) - _stirling_error(theta)
    slope = theta * growth - y + y / (2 * size) + theta * errors[1]
    bend = slope + y * y / size - y * (size + theta) / (2 * size**2) + theta**2 * errors[2]
    return (size - 0.5) * growth - y + errors[0] - special.gammaln(y + 1), slope, bend


def _stirling_error(x: Floats) -> Floats:
    """log Γ(x) less Stirling's formula, and its first two derivatives."""
    r = 1 / x
    s = r * r
    series = [
        r * (1 / 12 - s * (1 / 360 - s * (1 / 1260 - s / 1680))),
        -s * (1 / 12 - s * (1 / 120 - s * (1 / 252 - s / 240))),
        r * s * (1 / 6 - s * (1 / 30 - s * (1 / 42 - s / 30))),
    ]
    errors, small = np.array(series), x < 20
    x, r = x[small], r[small]
    errors[:, small] = (
        special.gammaln(x) - (x - 0.5) * np.log(x) + x - 0.5 * np.log(2 * np.pi),
        special.digamma(x) - np.log(x) + r / 2,
        special.zeta(2, x) - r - r * r / 2,
    )
    return errors
