"""The Tweedie distribution for a power between 1 and 2: a Poisson number of Gamma amounts, added up."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from glmcore.families.distributions import Distribution
from glmcore.support.arrays import Floats, Integers, in_chunks
from glmcore.support.roots import increasing_root

SADDLEPOINT = 1e5  # with this many amounts in a sum, the saddlepoint density is good to six digits
MOST_TERMS = 500


def _series_indices(low: Floats, high: Floats, stride: Floats) -> tuple[Integers, Floats, Integers]:
    """The indices of every row's series terms, end to end: each term's row, its index, and where each row begins."""
    low = np.maximum(np.floor(low), 1)
    counts = ((high - low) // stride).astype(np.intp) + 1
    rows, starts = np.repeat(np.arange(len(low)), counts), np.cumsum(counts) - counts
    return rows, low[rows] + (np.arange(len(rows)) - starts[rows]) * stride[rows], starts


def saturated_series(log_peak: Floats, power: float) -> Floats:
    """log(y f(y)) where μ = y, and two derivatives in `log_peak`, by Dunn and Smyth's (2005) series.

    The peak is y^(2 - power) / ((2 - power) φ), the likeliest number of amounts. Where the terms form a wide bell,
    every few of them give the sum to full precision.
    """
    shape = (2 - power) / (power - 1)
    near = np.minimum(log_peak, np.log(SADDLEPOINT))
    peak = np.exp(near)
    spread = np.sqrt(peak / (1 + shape))
    stride = np.maximum(spread // 1.5, 1)
    rows, j, starts = _series_indices(peak - 8 * spread - 2, peak + 8 * spread + 8, stride)
    logs = j * ((1 + shape) * near + shape * np.log(shape))[rows] - special.gammaln(j + 1) - special.gammaln(j * shape)
    highest = np.maximum.reduceat(logs, starts)
    shares, excess = np.exp(logs - highest[rows]), j - peak[rows]
    total, first, second = (np.add.reduceat(shares * excess**k, starts) for k in range(3))
    first, second = first / total, second / total
    value = highest + np.log(total * stride) - peak * (1 + shape)
    series = np.array([value, (1 + shape) * first, (1 + shape) * ((1 + shape) * (second - first**2) - peak)])
    far = log_peak > near
    series[0, far], series[1:, far] = (log_peak[far] + np.log((2 - power) / (2 * np.pi))) / 2, [[0.5], [0]]
    return series


def unit_deviance(y: Floats, mu: Floats, power: float) -> Floats:
    a, b = 1 - power, 2 - power
    return 2 * (y**b / (a * b) + mu**a * (mu / b - y / a))


@dataclass(frozen=True)
class CompoundPoisson(Distribution):
    """The Tweedie distribution. `pmf` is its mass at 0, `pdf` its density above, and `logpdf` the log of either."""

    mu: Floats
    dispersion: Floats
    power: float

    def mean(self) -> Floats:
        return self.mu

    def var(self) -> Floats:
        return self.dispersion * self.mu**self.power

    @property
    def _gamma_shape(self) -> float:
        return (2 - self.power) / (self.power - 1)

    def _poisson_rate(self, size: Floats) -> Floats:
        return size ** (2 - self.power) / ((2 - self.power) * self.dispersion)

    @property
    def _gamma_scale(self) -> Floats:
        return self.dispersion * (self.power - 1) * self.mu ** (self.power - 1)

    def pmf(self, y: Any) -> Floats:
        return np.equal(y, 0) * np.exp(-self._poisson_rate(self.mu))

    def pdf(self, y: Any) -> Floats:
        return np.greater(y, 0) * np.exp(self.logpdf(y))

    @np.errstate(all="ignore")
    def logpdf(self, y: Any) -> Floats:
        y, mu = np.broadcast_arrays(np.asarray(y, dtype=float), self.mu)
        inside = (y > 0) & (y < np.inf) & (mu > 0)
        values = np.where(y == 0, -self._poisson_rate(mu), np.where(np.isnan(y + mu), np.nan, -np.inf))
        if inside.any():
            peaks = self._poisson_rate(y)[inside]
            series = in_chunks(lambda peak: saturated_series(np.log(peak), self.power)[0], peaks)
            values[inside] = series - (np.log(y) + unit_deviance(y, mu, self.power) / (2 * self.dispersion))[inside]
        return values

    def cdf(self, y: Any) -> Floats:
        return self._tail_probability(y, upper=False)

    def sf(self, y: Any) -> Floats:
        return self._tail_probability(y, upper=True)

    @np.errstate(all="ignore")
    def _tail_probability(self, y: Any, upper: bool) -> Floats:
        y, rate, scale = np.broadcast_arrays(np.asarray(y, dtype=float), self._poisson_rate(self.mu), self._gamma_scale)
        below = np.where(y < 0, 0, np.where(y == 0, np.exp(-rate), np.where(np.isnan(y + rate), np.nan, 1)))
        values, inside = 1 - below if upper else below, (y > 0) & (y < np.inf) & (rate > 0)
        # So many amounts add up to a normal one, and their series would have no digits left.
        if (many := inside & (rate > 1e10)).any():
            z = (y / scale / self._gamma_shape / rate - 1) * np.sqrt(rate / (1 + 1 / self._gamma_shape))
            values[many], inside = special.ndtr(-z if upper else z)[many], inside & ~many

        def mixture(rate: Floats, peak: Floats, scaled: Floats) -> Floats:
            # A far tail comes from sums with about as many amounts as y itself suggests.
            low, high = (rate, np.clip(peak, rate, 2 * rate + 300)) if upper else (np.clip(peak, rate / 2, rate), rate)
            low, high = low - 7 * np.sqrt(low), high + 7 * np.sqrt(high) + 8
            stride = np.maximum(np.sqrt(rate / (1 + self._gamma_shape)) // 1.5, (high - low) // MOST_TERMS + 1)
            rows, j, starts = _series_indices(low, high, stride)
            chances = np.exp(j * np.log(rate)[rows] - rate[rows] - special.gammaln(j + 1))
            tails = (special.gammaincc if upper else special.gammainc)(j * self._gamma_shape, scaled[rows])
            return np.add.reduceat(chances * tails, starts) * stride + (0 if upper else np.exp(-rate))

        if inside.any():
            values[inside] = in_chunks(mixture, rate[inside], self._poisson_rate(y)[inside], (y / scale)[inside])
        return np.minimum(values, 1)

    @np.errstate(all="ignore")
    def ppf(self, q: Any) -> Floats:
        """The quantiles, by a bracketed Newton's method on log y, from a Gamma matched to the part above zero."""
        q, mu, dispersion, zero = np.broadcast_arrays(q, self.mu, self.dispersion, self.pmf(0))
        values = np.where(q <= zero, 0, np.where(q == 1, np.inf, np.nan))
        inside = (q > zero) & (q < 1)
        q, mu, dispersion, zero = q[inside], mu[inside], dispersion[inside], zero[inside]
        mean = mu / (1 - zero)
        scale = dispersion * mu ** (self.power - 1) + mu - mean
        x = np.log(np.maximum(special.gammaincinv(mean / scale, (q - zero) / (1 - zero)) * scale, 1e-300))
        positive = CompoundPoisson(mu, dispersion, self.power)

        def excess(log_y: Floats) -> tuple[Floats, Floats]:
            return positive.cdf(y := np.exp(log_y)) - q, y * positive.pdf(y)

        values[inside] = np.exp(increasing_root(excess, x, -700, np.log(mu / (1 - q)), 1e-6, stride=3))
        return values

    def rvs(self, size: Any = None, random_state: Any = None) -> Floats:
        random = np.random.default_rng(random_state)
        amounts = random.poisson(np.nan_to_num(self._poisson_rate(self.mu)), size)
        return random.gamma(amounts * self._gamma_shape) * self._gamma_scale
