"""Fits of smaller GLMs to compare with, above all the one that has only its intercept and offset."""

import numpy as np

from glmcore.errors import InputError
from glmcore.fitting.glm.estimation import Estimate, estimate
from glmcore.fitting.glm.fisher_scoring import minimise
from glmcore.fitting.glm.likelihood import Likelihood, Point
from glmcore.support.arrays import Floats


def refit(likelihood: Likelihood, firth: bool = False, find_theta: bool = False) -> Estimate | None:
    """The estimate, or None if the fit fails."""
    try:
        fitted = estimate(likelihood, firth, find_theta)
    except InputError:  # without an intercept, the offset alone may give no valid mean
        return None
    return fitted if fitted.outcome == "converged" else None


@np.errstate(all="ignore")
def deviance(null: Likelihood, firth: bool) -> float:
    y, weights = null.response.y, null.response.weights
    if null.offset is None and null.matrix.width and not firth:
        mean = np.average(y, weights=weights, keepdims=True)
        return 0.0 if np.ptp(y) == 0 else float(null.family.unit_deviance(y, mean) @ weights)
    if not null.matrix.width and null.link.name == "sqrt":  # no fit may go to zero or below, but the means are valid
        value = float(null.family.deviance(null.response, null.at(np.empty(0)).mu))
        return value if np.isfinite(value) else np.nan
    fitted = refit(null, firth)
    return np.nan if fitted is None else fitted.deviance


def log_likelihood_with_own_theta(null: Likelihood) -> float:
    if (fitted := refit(null, find_theta=True)) is None or fitted.separation:
        return np.nan
    point = fitted.point
    return point.likelihood.family.log_likelihood(null.response, point.mu, point.deviance)


def firth_statistic(null: Likelihood, best: Point, to_model: Floats) -> tuple[str, float]:
    """The name and value of the test that all slopes are zero. The null keeps the full penalty, as in R's logistf."""
    slopes = to_model[null.matrix.width :]
    if not null.canonical:
        whitened = np.linalg.lstsq(slopes @ best.covariance_root, slopes @ best.coefficients)[0]
        return "Wald", float(whitened @ whitened)
    start = np.zeros(len(to_model))
    if null.matrix.width and (fitted := refit(null, firth=True)):
        start[0] = fitted.coefficients[0]
    held = minimise(best.likelihood.at(np.linalg.solve(to_model, start)), slopes)
    return "penalised likelihood ratio", float(held.point.objective - best.objective) if held.converged else np.nan
