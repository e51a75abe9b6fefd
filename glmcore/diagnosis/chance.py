"""How far chance alone moves the Pearson statistic of counts, given the fitted coefficients."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from glmcore.arrays import Floats
from glmcore.families.base import is_fractional
from glmcore.families.binomial import Binomial
from glmcore.families.poisson import Poisson
from glmcore.model import Model

GRID = 2048
RARE = 0.05  # below this expected count, a row nearly always holds 0 or 1


@dataclass(frozen=True)
class Chance:
    """A shifted gamma with three given cumulants, plus rare jumps: single events in rows that expect almost none."""

    mean: float
    variance: float
    skewness: float
    jumps: Floats
    rates: Floats

    @property
    def _gamma(self) -> tuple[float, float, float]:
        shape = 4 / self.skewness**2
        scale = np.sqrt(self.variance / shape)
        return shape, scale, self.mean - shape * scale

    def quantiles(self, shares: Floats) -> Floats:
        shape, scale, start = self._gamma
        if not len(self.jumps):
            return start + scale * special.gammaincinv(shape, shares)
        # Jumps so rare that they all lie beyond the highest quantile need not stretch the grid.
        order = np.argsort(-self.jumps)
        beyond = np.searchsorted(np.cumsum(self.rates[order]), (1 - shares.max()) / 2)
        reach = self.jumps[order[beyond]] if beyond < len(order) else 0
        jumps = np.minimum(self.jumps, 2 * reach + 10 * np.sqrt(self.variance))
        spread = np.sqrt(self.variance + self.rates @ jumps**2)
        low = max(start, self.mean - 6 * np.sqrt(self.variance))
        step = (self.mean - low + self.rates @ jumps + 10 * spread + 2 * jumps.max()) / GRID
        edges = low + step * np.arange(GRID + 1)
        bulk = np.diff(special.gammainc(shape, np.maximum(edges - start, 0) / scale))
        cells, part = np.divmod(jumps / step, 1)
        rates = np.bincount(np.r_[cells, cells + 1].astype(int), np.r_[1 - part, part] * np.tile(self.rates, 2), GRID)
        mass = np.fft.irfft(np.fft.rfft(bulk) * np.exp(np.fft.rfft(rates) - rates.sum()))
        return np.interp(shares, np.cumsum(np.maximum(mass, 0)), edges[1:])


def chance_range(model: Model, level: float = 0.95) -> tuple[float, float] | None:
    """The dispersion ratios that the fitted model would give. A quasi family is held to its parent's variance."""
    if (chance := pearson_chance(model)) is None:
        return None
    low, high = chance.quantiles(np.array([1 - level, 1 + level]) / 2) / model.df_residual
    return max(float(low), 0.0), float(high)


@np.errstate(all="ignore")
def pearson_chance(model: Model) -> Chance | None:
    """McCullagh's conditional cumulants: each squared residual, less the part that the coefficients absorb."""
    family, point = getattr(model, "family", None), model.estimate.point
    if not isinstance(family, Poisson | Binomial) or model.is_binary or not model.converged or model.df_residual < 1:
        return None
    likelihood, mu = point.likelihood, point.mu
    response = likelihood.response
    if response.trials is not None:
        size, bend = response.trials, -1 / response.trials
    else:
        # Weights on whole counts are frequencies; on rates they are exposures.
        size = response.weights if is_fractional(response.y).any() else np.ones(len(mu))
        bend = np.full(len(mu), 1 / getattr(family, "theta", np.inf))
    copies = response.weights / size
    total, rank = copies.sum(), len(point.coefficients)
    if total <= rank or not len(mu):
        return None
    variance = family.variance(mu) * size
    skew = family.variance_slope(mu) / np.sqrt(variance)
    root = np.sqrt(likelihood.working_weights(point.eta, mu) / copies)
    inverse = point.covariance_root
    absorbed = root * likelihood.matrix.times(inverse @ (likelihood.matrix.cross(copies * root * skew) @ inverse))
    left, square = skew - absorbed, skew * skew
    variances = left * left + 2 * (1 + bend)
    thirds = left * left * left * skew + (1 + bend) * (4 * square + 6 * left * (2 * skew + left) + 8 * (1 + 2 * bend))
    # Working out each row's leverage costs more than it adds when every row has little.
    leverage = point.leverage if total < 200 * rank and len(mu) * rank**2 < 1e7 else copies * (rank / total)
    mean = total - leverage @ (1 + bend + left * skew / 2)
    jumps, share = left * skew, 1 - rank / total
    rare = (square > 1 / RARE) & (variance < RARE) & (jumps > np.sqrt(total / 2))
    rates = copies[rare] * variance[rare]
    copies = np.where(rare, 0, copies)
    second = share * (copies @ variances)
    if not (second > 1e-12 and np.isfinite(mean)):
        return None
    skewness = np.clip(share * (copies @ thirds) / second**1.5, 1e-3, 4)
    return Chance(float(mean - rates @ jumps[rare]), float(second), float(skewness), jumps[rare], rates)
