"""Positive amounts with a longer right tail than the Gamma's."""

from typing import Any

import numpy as np

from glmcore.families.base import Response
from glmcore.families.distributions import ScipyDistribution
from glmcore.families.gamma import PositiveFamily
from glmcore.support.arrays import Floats


class InverseGaussian(PositiveFamily):
    name = base_family = "inverse_gaussian"
    title = "inverse Gaussian"
    links = ("inverse_squared", "log", "inverse", "identity", "sqrt")
    canonical_link = "inverse_squared"
    alternative_families = ("gamma",)

    def variance(self, mu: Floats) -> Floats:
        return mu * mu * mu

    def variance_derivative(self, mu: Floats) -> Floats:
        return 3 * mu * mu

    def unit_deviance(self, y: Floats, mu: Floats) -> Floats:
        return (y / mu - 1) ** 2 / y

    def saturated_likelihood(self, response: Response, log_precision: Floats) -> tuple[Any, Any, Any]:
        return (log_precision - np.log(2 * np.pi * response.y**3)) / 2, 0.5, 0

    def log_likelihood(self, response: Response, mu: Floats, deviance: float) -> float:
        total = response.weights.sum()
        log_terms = 3 * response.weights @ np.log(response.y)
        return -float(total * (1 + np.log(2 * np.pi * deviance / total)) + log_terms) / 2

    def distribution(self, response: Response, mu: Floats, dispersion: Any) -> Any:
        shape = response.weights / dispersion
        return ScipyDistribution("invgauss", mu / shape, 0, shape)
