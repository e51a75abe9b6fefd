"""Measurements with a constant variance."""

from typing import Any

import numpy as np

from glmcore.families.base import Family, Response
from glmcore.families.distributions import ScipyDistribution
from glmcore.families.traits import Auxiliary, Kind
from glmcore.support.arrays import Floats


class Gaussian(Family):
    name = "gaussian"
    title = "Gaussian"
    kind, base_family = Kind.CONTINUOUS, "gaussian"
    links = ("identity", "log", "inverse", "sqrt")
    canonical_link = "identity"
    auxiliaries = (Auxiliary("sigma", "the residual SD", 2),)
    common_links = ("identity", "log")
    alternative_families = ("gamma",)
    takes_dispersion_formula = weights_are_precisions = is_normal = True

    def variance(self, mu: Floats) -> float:
        return 1.0

    def variance_derivative(self, mu: Floats) -> float:
        return 0.0

    def unit_deviance(self, y: Floats, mu: Floats) -> Floats:
        return (y - mu) ** 2

    def saturated_likelihood(self, response: Response, log_precision: Floats) -> tuple[Any, Any, Any]:
        return (log_precision - np.log(2 * np.pi)) / 2, 0.5, 0

    def log_likelihood(self, response: Response, mu: Floats, deviance: float) -> float:
        n, log_weights = response.cases, np.log(response.per_case.weights)
        return float(log_weights @ response.counts - n * (np.log(2 * np.pi * deviance / n) + 1)) / 2

    def distribution(self, response: Response, mu: Floats, dispersion: Any) -> Any:
        return ScipyDistribution("norm", mu, np.sqrt(dispersion / response.weights))
