"""How far chance alone moves the Pearson statistic of counts, given the fitted coefficients."""

from dataclasses import dataclass, field, replace
from weakref import WeakKeyDictionary

import numpy as np
from scipy import special

from glmcore.families.base import BaseFamily, Response, is_fractional
from glmcore.families.traits import Kind
from glmcore.models.model import Model
from glmcore.support.arrays import Floats, chunks

GRID = 2048
RARE = 0.05  # below this expected count, a row nearly always holds 0 or 1


@dataclass(frozen=True)
class NullDistribution:
    """A statistic's distribution: a shifted gamma with three given cumulants, plus jumps from single rare events."""

    mean: float
    variance: float
    skewness: float
    jumps: Floats = field(default_factory=lambda: np.empty(0))
    rates: Floats = field(default_factory=lambda: np.empty(0))

    @property
    def expected(self) -> float:
        return self.mean + float(self.rates @ self.jumps)

    @property
    def _gamma_parameters(self) -> tuple[float, float, float]:
        """The gamma's shape, scale and lowest value."""
        shape = 4 / self.skewness**2
        scale = np.sqrt(self.variance / shape)
        return shape, scale, self.mean - shape * scale

    def quantiles(self, shares: Floats) -> Floats:
        shape, scale, start = self._gamma_parameters
        if not len(self.jumps):
            return start + scale * special.gammaincinv(shape, shares)
        edges, below = self._cdf_on_grid(1 - shares.max())
        return np.interp(shares, below, edges)

    def tails(self, value: float) -> tuple[float, float]:
        """The chances of less and of more. Below its start the gamma gives 0, so the normal takes over there."""
        shape, scale, start = self._gamma_parameters
        place = max(value - start, 0) / scale
        less, more = special.gammainc(shape, place), special.gammaincc(shape, place)
        if len(self.jumps):
            less = np.interp(value, *self._cdf_on_grid(1e-3))
            more = max(1 - less, more, self.rates[self.jumps > value - self.mean].sum())
        floor = special.ndtr((value - self.mean) / np.sqrt(self.variance)) * np.exp(-self.rates.sum())
        return float(max(less, floor if self.skewness > 0.7 else 0)), float(min(more, 1))

    def _cdf_on_grid(self, tail: float) -> tuple[Floats, Floats]:
        """A grid of values and the distribution function there, with the jumps added by Fourier transform."""
        shape, scale, start = self._gamma_parameters
        # Jumps so rare that they all lie beyond the highest quantile need not stretch the grid.
        order = np.argsort(-self.jumps)
        beyond = np.searchsorted(np.cumsum(self.rates[order]), tail / 2)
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
        return edges[1:], np.cumsum(np.maximum(mass, 0))


_BY_MODEL: WeakKeyDictionary[Model, NullDistribution | None] = WeakKeyDictionary()


def chance_range(model: Model, level: float = 0.95) -> tuple[float, float] | None:
    """The dispersion ratios that the fitted model would give. A quasi family is held to its parent's variance."""
    if (chance := pearson_distribution(model)) is None:
        return None
    low, high = chance.quantiles(np.array([1 - level, 1 + level]) / 2) / model.fit.df_residual
    return max(float(low), 0.0), float(high)


def independent_draws(response: Response, eta: Floats) -> tuple[Floats, float]:
    """How many independent draws each row stands for, and what scales the weights to their true worth.

    Where nobody has said what they are, weights on counts are frequencies if rows share their predictors, as in a table
    of outcomes. Otherwise each row is one draw that its weight makes more important, and the sample is worth Kish's
    effective size.
    """
    is_declared = response.repeats is not None
    copies = response.counts if is_declared else response.weights / _trials_or_exposures(response)
    if (copies == 1).all() or (
        not is_fractional(copies).any() and (is_declared or len(np.unique(eta.round(10))) <= 0.75 * len(eta))
    ):
        return copies, 1.0
    return np.ones(len(eta)), float(copies.sum() / (copies @ copies))


def repeats_of(family: BaseFamily, response: Response, eta: Floats) -> tuple[Floats, float]:
    """The `independent_draws` of a family's rows: one each where weights are precisions."""
    if response.repeats is None and (family.weights_are_precisions or not family.fixed_dispersion):
        return np.ones(len(eta)), 1.0
    if family.kind is Kind.PROPORTION:  # whose decimals are no sign of an exposure
        response = replace(response, repeats=response.weights)
    return independent_draws(response, eta)


def _trials_or_exposures(response: Response) -> Floats:
    """Each row's trials, or the exposure behind its rate."""
    if response.trials is not None:
        return response.trials
    plain = (response.per_case.weights == 1).all() or not is_fractional(response.y).any()
    return np.ones(len(response.y)) if plain else response.weights


def pearson_distribution(model: Model) -> NullDistribution | None:
    """The null distribution of a model's Pearson statistic, cached because the headline and the checks both ask."""
    if model not in _BY_MODEL:
        _BY_MODEL[model] = weighted_pearson_distribution(model, np.ones(1))
    return _BY_MODEL[model]


@np.errstate(all="ignore")
def weighted_pearson_distribution(model: Model, emphasis: Floats) -> NullDistribution | None:
    """The null distribution of a weighted Pearson statistic, from its conditional cumulants (McCullagh, 1985).

    `emphasis` multiplies each row's square.
    """
    if not model.glm or not (family := model.glm.family).discrete:
        return None
    if model.is_binary or not model.converged or model.fit.df_residual < 1:
        return None
    if model.family.kind is Kind.TRIALS and not np.any(_trials_or_exposures(model.response) > 1):
        return None  # plain proportions have no binomial variance to be held to
    point = model.glm.estimate.point
    likelihood, mu = point.likelihood, point.mu
    response, rank = likelihood.response, len(point.coefficients) - (model.fit.rank - model.fit.df_model)
    size, repeats = _trials_or_exposures(response), repeats_of(family, response, point.eta)[0]
    if (total := repeats.sum()) <= rank:
        return None
    # Working out each row's leverage costs more than it adds when every row has little.
    leverage = point.leverage if total < 200 * rank and len(mu) * rank**2 < 1e7 else repeats * (rank / total)
    stress = emphasis * response.weights / size
    slopes = likelihood.link.derivative(point.eta, mu) / family.variance(mu)
    inverse, typical = point.covariance_root, np.sqrt(stress @ (stress / repeats) / 2)
    shift = inverse @ (likelihood.matrix.cross(stress * slopes * family.variance_derivative(mu)) @ inverse)
    emphasis = np.broadcast_to(emphasis, len(mu))

    def cumulants(rows: slice) -> tuple[float, float, float, Floats, Floats]:
        bend = -1 / size[rows] if response.trials is not None else 1 / family.shape.get("theta", np.inf)
        variance, each = family.variance(mu[rows]) * size[rows], stress[rows] / repeats[rows]
        spread = np.sqrt(variance)
        skew = family.variance_derivative(mu[rows]) / spread
        left = skew - likelihood.matrix.rows(rows).times(shift) * slopes[rows] * spread / emphasis[rows]
        both, square = left * skew, left * left
        thirds = square * both + (1 + bend) * (4 * skew * skew + 12 * both + 6 * square + (8 + 16 * bend))
        mean = stress[rows].sum() - (leverage[rows] * each) @ (1 + bend + both / 2)
        jumps, squares = each * both, stress[rows] * each
        rare = np.flatnonzero(variance < RARE)
        rare = rare[(skew[rare] ** 2 > 1 / RARE) & (jumps[rare] > typical)]
        squares[rare] = 0
        second, third = squares @ (square + 2 * (1 + bend)), squares @ (each * thirds)
        return mean, second, third, jumps[rare], repeats[rows][rare] * variance[rare]

    pieces = list(zip(*map(cumulants, chunks(len(mu))), strict=True))
    (mean, second, third), (jumps, rates) = map(sum, pieces[:3]), map(np.concatenate, pieces[3:])
    second, third = (1 - rank / total) * np.array([second, third])
    if not (second > 1e-12 * mean**2 / total and np.isfinite(mean + second)):
        return None
    return NullDistribution(
        float(mean - rates @ jumps), float(second), float(np.clip(third / second**1.5, 1e-3, 4)), jumps, rates
    )
