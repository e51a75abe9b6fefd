"""Amounts that can be exactly zero, with variance φ μ^power for a power between 1 and 2."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from glmcore.design.frame import Frame
from glmcore.errors import InputError
from glmcore.families.base import Family, Response
from glmcore.families.compound_poisson import CompoundPoisson, saturated_series, unit_deviance
from glmcore.families.traits import Auxiliary, Kind
from glmcore.formula.syntax import Node, plain_name
from glmcore.support.arrays import Floats, Mask
from glmcore.support.roots import increasing_root

LOWEST_POWER, HIGHEST_POWER = 1.01, 1.99


@dataclass(frozen=True)
class Tweedie(Family):
    name = base_family = "tweedie"
    title = "Tweedie"
    kind = Kind.AMOUNT
    links = ("log",)
    auxiliaries = (Auxiliary("phi", "the dispersion", 1),)
    takes_power = weights_are_precisions = True

    power: float = 1.5
    estimated: bool = True

    def with_power(self, power: float) -> "Tweedie":
        if not (isinstance(power, int | float | np.floating) and LOWEST_POWER <= power <= HIGHEST_POWER):
            raise InputError(
                f"The Tweedie power is {power}, but it must lie between {LOWEST_POWER} and {HIGHEST_POWER}. "
                "For 1 use quasi-Poisson, for 2 Gamma, and for 3 inverse Gaussian."
            )
        return Tweedie(float(power), estimated=False)

    @property
    def extra_parameters(self) -> int:
        return 1 + self.estimated

    @property
    def shape(self) -> dict[str, float]:
        return {"power": self.power}

    def variance(self, mu: Floats) -> Floats:
        return mu**self.power

    def variance_derivative(self, mu: Floats) -> Floats:
        return self.power * mu ** (self.power - 1)

    def unit_deviance(self, y: Floats, mu: Floats) -> Floats:
        return unit_deviance(y, np.maximum(mu, 1e-300), self.power)

    def saturated_likelihood(self, response: Response, log_precision: Floats) -> tuple[Any, Any, Any]:
        positive = response.y > 0
        logs = np.log(np.where(positive, response.y, 1))
        peaks = (2 - self.power) * logs + log_precision - np.log(2 - self.power)
        value, d1, d2 = saturated_series(peaks.ravel(), self.power).reshape(3, *peaks.shape) * positive
        return value - logs, d1, d2

    def starting_mean(self, response: Response) -> Floats:
        return response.y + 0.1 * (response.y == 0)

    def invalid_responses(self, y: Floats) -> list[tuple[Mask, str]]:
        return [(y < 0, "A Tweedie response cannot be negative. Correct it, or use a Gaussian model.")]

    def read_response(self, frame: Frame, node: Node, weights: Floats) -> Response:
        response = super().read_response(frame, node, weights)
        if weights.any() and not response.y[weights > 0].any():
            raise InputError(f"{plain_name(node)} is 0 in every row used, so there is nothing to explain.")
        return response

    def distribution(self, response: Response, mu: Floats, dispersion: Any) -> CompoundPoisson:
        return CompoundPoisson(mu, dispersion / response.weights, self.power)

    def log_likelihood(self, response: Response, mu: Floats, deviance: float) -> float:
        """The total log-likelihood at the maximum likelihood dispersion."""
        return self._profile_dispersion(response, deviance)[1]

    def ml_dispersion(self, response: Response, deviance: float, df_used: float = 0) -> float:
        return self._profile_dispersion(response, deviance, df_used)[0]

    def dispersion_of_distribution(self, response: Response, deviance: float, pearson: float) -> float:
        """The maximum likelihood dispersion, as Pearson's estimate is too noisy to give the chance of a zero."""
        return self.ml_dispersion(response, deviance)

    @np.errstate(all="ignore")
    def _profile_dispersion(self, response: Response, deviance: float, df_used: float = 0) -> tuple[float, float]:
        """The maximum likelihood dispersion, and the log-likelihood there."""
        positive, power = response.y > 0, self.power
        logs = np.log(response.y[positive])
        if not deviance > 0:
            return np.nan, np.nan
        precisions, cases = response.per_case.weights[positive], response.counts[positive]
        peaks, counts = _bin_onto_grid((2 - power) * logs + np.log(precisions / (2 - power)), cases, power)
        log_likelihood = np.nan

        def negative_score(log_dispersion: float) -> tuple[float, float]:
            nonlocal log_likelihood
            value, d1, d2 = saturated_series(peaks - log_dispersion, power) @ counts
            half_deviance = deviance / 2 * np.exp(-log_dispersion)
            log_likelihood = value - half_deviance
            return d1 - half_deviance - df_used / 2, half_deviance - d2

        start = np.log(deviance / response.cases)
        found = increasing_root(negative_score, start, start - 30, start + 30, 1e-6, stride=1)
        return float(np.exp(found)), float(log_likelihood - logs @ cases)

    def with_estimated_shape(self, response: Response, mu: Floats, extra_score: float = 0) -> "Tweedie":
        """The family with the maximum likelihood power at these means, whatever REML would add."""
        if not self.estimated:
            return self

        @cache
        def profile(power: float) -> float:
            trial = replace(self, power=power)
            return trial.log_likelihood(response, mu, trial.deviance(response, mu))

        def negative_score(power: float) -> tuple[float, float]:
            low, middle, high = (profile(power + shift) for shift in (-1e-3, 0, 1e-3))
            return ((low - high) / 2e-3, (2 * middle - low - high) / 1e-6) if np.isfinite(low - high) else (0, 1)

        power = float(increasing_root(negative_score, self.power, LOWEST_POWER, HIGHEST_POWER, 3e-4, stride=0.15))
        power = next((end for end in (LOWEST_POWER, HIGHEST_POWER) if abs(power - end) < 1e-3), power)
        # Near 1 the likelihood of rounded data is jagged, and only a search that never goes down is sure to end.
        return replace(self, power=power) if profile(power) > profile(self.power) + 1e-8 else self

    def has_same_shape(self, other: "Tweedie") -> bool:
        return abs(self.power - other.power) < 1e-5

    def with_shape_shifted(self, step: float) -> "Tweedie":
        return replace(self, power=self.power + step)

    def notes(self) -> tuple[str, ...]:
        if not self.estimated or LOWEST_POWER + 0.02 < self.power < HIGHEST_POWER:
            return ()
        like = "counts, so try a family for counts" if self.power < 1.5 else "Gamma amounts, so try the Gamma family"
        return (f"The power ran to {self.power:.2f}, at the end of its range. The response behaves like {like}.",)


def _bin_onto_grid(values: Floats, cases: Floats, power: float) -> tuple[Floats, Floats]:
    """Points and weights that give the sum of a smooth function over `values`, by quadratic interpolation."""
    step, low = 0.04 * (power - 1), values.min()
    if (size := int(np.ptp(values) / step) + 4) > len(values) / 2:
        return values, cases
    places = (values - low) / step + 1
    nearest = np.rint(places).astype(np.intp)
    t = places - nearest
    shares = t * (t - 1) / 2, 1 - t * t, t * (t + 1) / 2
    weights = np.sum([np.bincount(nearest + i, share * cases, size) for i, share in enumerate(shares, -1)], axis=0)
    used = np.flatnonzero(weights)
    return low + step * (used - 1), weights[used]
