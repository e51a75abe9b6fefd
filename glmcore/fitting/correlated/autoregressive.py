"""AR(1) residuals: the correlation falls by one factor with each unit of time (Pinheiro and Bates, 2000, 5.3)."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
import scipy
from scipy import linalg, special

from glmcore.design.series import Series
from glmcore.fitting.correlated.least_squares import Correlation, CorrelationEstimate, LinearSolution
from glmcore.fitting.optimise.newton import Newton
from glmcore.support.arrays import Floats
from glmcore.support.lazy import cached_property

STEP = 0.01  # of the finite differences in z
FARTHEST = 7  # in z, where the correlation is within 2e-6 of its limit
Solver = Callable[[Correlation], LinearSolution | None]


@dataclass(frozen=True, eq=False)
class Autoregression:
    """The correlation at one `z`, which is Fisher's transform of that between rows `unit` apart, or half its logit."""

    series: Series
    unit: float
    may_be_negative: bool
    z: float = 0.0
    parameter_count = 1

    @classmethod
    def over(cls, series: Series) -> "Autoregression":
        """The correlation at z = 0. A negative one can be told only where times are whole, with some gaps odd."""
        gaps, usual = series.gaps, float(np.median(series.gaps))
        if np.all(gaps % 1 == 0) and gaps.max() < 2**53:
            shared = int(np.gcd.reduce(gaps.astype(np.int64)))
            if shared % 2 and usual <= 4 * shared:
                return cls(series, shared, True)
        return cls(series, usual, False)

    def at(self, z: float) -> "Autoregression":
        return replace(self, z=z)

    def between(self, distances: Floats) -> Floats:
        """The correlation of two rows that are so far apart."""
        return (np.tanh(self.z) if self.may_be_negative else special.expit(2 * self.z)) ** (distances / self.unit)

    @property
    def phi(self) -> float:
        """The correlation at a distance of 1."""
        at_unit = float(self.between(np.array(self.unit)))
        return float(np.copysign(abs(at_unit) ** (1 / self.unit), at_unit))

    @cached_property
    def _by_row(self) -> tuple[np.ndarray, Floats, Floats]:
        """Each row's predecessor, its correlation with it, and the SD of what that leaves."""
        (earlier, later), count = self.series.pairs, len(self.series.codes)
        before, correlations = np.arange(count), np.zeros(count)
        before[later], correlations[later] = earlier, self.between(self.series.gaps)
        return before, correlations, np.sqrt(np.maximum(1 - correlations**2, 1e-300))

    @property
    def log_determinant(self) -> float:
        return 2 * float(np.log(self._by_row[2]).sum())

    def whiten(self, values: Floats) -> Floats:
        before, correlations, sds = self._by_row
        whitened = values.take(before, axis=-1)
        whitened *= -correlations
        whitened += values
        return np.divide(whitened, sds, out=whitened)

    def whitening(self) -> Any:
        before, correlations, sds = self._by_row
        rows = np.arange(len(sds))
        return scipy.sparse.csr_array(
            (np.append(1 / sds, -correlations / sds), (np.tile(rows, 2), np.append(rows, before)))
        )

    def colour(self, values: Floats) -> Floats:
        (_, correlations, sds), order, found = self._by_row, self.series.order, np.empty(len(values))
        bands = np.array([np.ones(len(order)), -np.roll(correlations[order], -1)])
        found[order] = linalg.solve_banded((1, 0), bands, (values * sds)[order])
        return found


class _ProfileSearch(Newton[float]):
    """Newton's method in z, with derivatives by finite differences of the profile likelihood."""

    most_iterations, most_cuts = 40, 8

    def __init__(self, start: Autoregression, solve: Solver, tolerance: float) -> None:
        self.tolerance, self.solved = tolerance, lru_cache(8)(lambda z: self._solve(solve, start.at(z)))

    @staticmethod
    def _solve(solve: Solver, correlation: Autoregression) -> LinearSolution | None:
        found = solve(correlation)
        return found and replace(found, value=found.value + correlation.log_determinant / 2)

    def value(self, z: float) -> float:
        return found.value if (found := self.solved(z)) else np.inf

    def derivatives(self, z: float) -> tuple[float, float]:
        below, here, above = (self.value(z + shift) for shift in (-STEP, 0, STEP))
        return (above - below) / (2 * STEP), (above - 2 * here + below) / STEP**2

    def propose_step(self, point: float) -> tuple[Floats, float] | None:
        slope, curvature = self.derivatives(point)
        if not np.isfinite(slope + curvature):
            return None
        step = np.clip(point - slope / max(curvature, abs(slope), 1e-12), -FARTHEST, FARTHEST) - point
        return np.array(step), float(-step * slope)

    def has_converged(self, point: float, step: Floats, gain: float) -> bool:
        return gain < self.tolerance

    def take_step(self, point: float, step: Floats, share: float) -> float:
        return point + float(step) * share

    def is_better(self, trial: float, point: float, gain: float) -> bool:
        return self.value(trial) < self.value(point)

    def stops_early(self, point: float, following: float | None, step: Floats, gain: float) -> bool | None:
        return abs(float(step)) < STEP or gain < 1e-4 if following is None else None  # the differences' own error


@np.errstate(all="ignore")
def estimate_autoregression(
    start: Autoregression, solve: Solver, tolerance: float = 1e-7
) -> CorrelationEstimate | None:
    """The best correlation from `start`, for a model that `solve` fits. None if it cannot be fitted there."""
    search = _ProfileSearch(start, solve, tolerance)
    optimum = search.run(start.z)
    z = optimum.point
    below, here, above = (search.solved(z + shift) for shift in (-STEP, 0, STEP))
    if not (below and here and above):
        return None
    # Along the profile the other variances follow z, so their errors and its own are independent.
    scale = 1 / (2 * STEP * np.sqrt(curvature)) if (curvature := search.derivatives(z)[1]) > 1e-6 else 0
    low, high = (np.linalg.solve(here.root[here.estimated], each.root[here.estimated]) for each in (below, above))
    errors = np.concatenate([here.covariance_errors, [(high @ high.T - low @ low.T) * scale]])
    moves = (above.parameters - below.parameters) * scale * here.estimated
    solution = replace(here, covariance_errors=errors)
    return CorrelationEstimate(start.at(z), solution, moves[:, None], optimum.converged, optimum.iterations)


def starting_correlation(series: Series, residuals: Floats) -> Autoregression:
    """The correlation that neighbouring residuals show."""
    start, (earlier, later) = Autoregression.over(series), series.pairs
    seen = np.clip(np.mean(residuals[earlier] * residuals[later]) / np.mean(residuals**2), -0.9, 0.9)
    return start.at(float(np.arctanh(seen) if start.may_be_negative else special.logit(max(seen, 0.1)) / 2))


@np.errstate(all="ignore")
def likelihood_ratio(independent: Autoregression, solve: Solver) -> tuple[float, float]:
    """About twice the log-likelihood that AR(1) gains, and its correlation. The search ends where little is left."""
    search = _ProfileSearch(independent, solve, tolerance=2.0)
    optimum = search.run(0.0)
    gain = 2 * (search.value(0.0) - search.value(optimum.point)) - search.derivatives(optimum.point)[0] * optimum.step
    return float(np.nan_to_num(gain).clip(0)), float(np.tanh(optimum.point + optimum.step))
