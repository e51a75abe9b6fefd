"""Positive amounts whose spread is proportional to their mean."""

from typing import Any

import numpy as np
import scipy

from glmcore.families.base import Family, Response
from glmcore.families.distributions import ScipyDistribution
from glmcore.families.stirling import stirling_error
from glmcore.families.traits import Auxiliary, Kind
from glmcore.support.arrays import Floats, Mask
from glmcore.support.roots import increasing_root


class PositiveFamily(Family):
    kind = Kind.POSITIVE
    auxiliaries = (Auxiliary("shape", "the shape", -1),)
    weights_are_precisions = True

    def invalid_responses(self, y: Floats) -> list[tuple[Mask, str]]:
        advice = "Leave such rows out, or use a Gaussian or quasi-Poisson model."
        return [(y <= 0, f"The {self.title} family needs a response above zero. {advice}")]


class Gamma(PositiveFamily):
    name = base_family = "gamma"
    title = "Gamma"
    links = ("inverse", "log", "identity", "sqrt", "inverse_squared")
    canonical_link = "inverse"
    common_links = ("log", "inverse", "identity")
    alternative_families = ("gaussian", "inverse_gaussian")
    takes_dispersion_formula = True

    def variance(self, mu: Floats) -> Floats:
        return mu * mu

    def variance_derivative(self, mu: Floats) -> Floats:
        return 2 * mu

    def unit_deviance(self, y: Floats, mu: Floats) -> Floats:
        ratio = y / mu
        return 2 * (ratio - 1 - np.log(ratio))

    def saturated_likelihood(self, response: Response, log_precision: Floats) -> tuple[Any, Any, Any]:
        shape = np.exp(log_precision)
        error, error_d1, error_d2 = stirling_error(shape)
        value = (log_precision - np.log(2 * np.pi)) / 2 - error - np.log(response.y)
        return value, 0.5 - shape * error_d1, -shape * (error_d1 + shape * error_d2)

    def log_likelihood(self, response: Response, mu: Floats, deviance: float) -> float:
        total = response.weights.sum()
        shape = total / deviance
        each = shape * (np.log(shape) - 1) - scipy.special.gammaln(shape) - 0.5
        return float(total * each - response.weights @ np.log(response.y))

    def ml_dispersion(self, response: Response, deviance: float, df_used: float = 0) -> float:
        weights, places = np.unique(response.per_case.weights, return_inverse=True)
        counts, dispersion = np.bincount(places, response.counts), deviance / (response.cases - df_used)

        def excess(log_dispersion: float) -> tuple[float, float]:
            """The log of the expected deviance over the observed one, and its slope, which is near 1."""
            shape = np.minimum(weights / np.exp(log_dispersion), 1e6)
            df = 2 * counts @ (shape * (np.log(shape) - scipy.special.digamma(shape))) - df_used
            return log_dispersion + np.log(df / deviance), 1

        start = np.log(dispersion)
        return float(np.exp(increasing_root(excess, start, start - 30, start + 30, 1e-9, stride=2)))

    def distribution(self, response: Response, mu: Floats, dispersion: Any) -> Any:
        shape = response.weights / dispersion
        return ScipyDistribution("gamma", shape, 0, mu / shape)
