"""Figures that describe the whole model."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from glmcore.errors import InputError
from glmcore.families.negative_binomial import NegativeBinomial
from glmcore.fitting.estimation import Estimate, estimate
from glmcore.fitting.likelihood import Likelihood
from glmcore.fitting.newton import minimise
from glmcore.model import Model


def statistics(model: Model) -> dict[str, float]:
    """A figure that does not exist for this model, such as a quasi family's AIC, is NaN."""
    family = model.family
    log_likelihood = _log_likelihood(model)
    parameters = model.rank + family.extra_parameters
    has_theta = isinstance(family, NegativeBinomial) and model.converged
    return {
        "n": model.n,
        "df_residual": model.df_residual,
        "df_null": model.n - model.design.formula.intercept,
        "deviance": model.deviance,
        "null_deviance": null_deviance(model),
        "dispersion": model.dispersion,
        "dispersion_ratio": model.dispersion_ratio,
        "iterations": model.estimate.iterations,
        "log_likelihood": log_likelihood,
        "aic": 2 * parameters - 2 * log_likelihood,
        "bic": float(np.log(model.n)) * parameters - 2 * log_likelihood,
        "theta": getattr(family, "theta", np.nan) if has_theta else np.nan,
        "theta_std_error": getattr(family, "theta_std_error", np.nan) if has_theta else np.nan,
    }


def _log_likelihood(model: Model) -> float:
    if not (model.family.has_likelihood and model.converged and model.dispersion > 0):
        return np.nan
    return model.family.log_likelihood(model.response, model.fitted, model.deviance)


def _fit_null(null: Likelihood, firth: bool = False, find_theta: bool = True) -> Estimate | None:
    try:
        fitted = estimate(null, firth, find_theta)
    except InputError:  # without an intercept, the offset alone may give no valid mean
        return None
    return fitted if fitted.outcome == "converged" else None


@np.errstate(all="ignore")
def null_deviance(model: Model) -> float:
    null, response = model.null, model.response
    if null.offset is None and model.design.formula.intercept and model.method is None:
        mean = np.average(response.y, weights=response.weights, keepdims=True)
        return (
            0.0 if np.ptp(response.y) == 0 else float(model.family.unit_deviance(response.y, mean) @ response.weights)
        )
    fitted = _fit_null(null, model.method == "firth", find_theta=False)
    return np.nan if fitted is None else float(fitted.point.deviance)


@dataclass(frozen=True)
class OverallTest:
    """The predictors together, against the model without them."""

    kind: str  # "likelihood ratio", "penalised likelihood ratio", "Wald" or "F"
    statistic: float
    df: int
    p_value: float


@np.errstate(all="ignore")
def overall_test(model: Model) -> OverallTest | None:
    df = model.rank - model.design.formula.intercept
    if not df or not model.converged:
        return None
    if model.method == "firth":
        kind, statistic = _firth_statistic(model)
    elif isinstance(model.family, NegativeBinomial):
        kind, statistic = "likelihood ratio", _statistic_with_own_theta(model)
    else:
        kind, statistic = "likelihood ratio", null_deviance(model) - model.deviance
    if not np.isfinite(statistic / model.dispersion):
        return None
    statistic = max(statistic, 0.0)
    if model.family.fixed_dispersion:
        return OverallTest(kind, statistic, df, float(special.chdtrc(df, statistic)))
    ratio = statistic / df / model.dispersion
    return OverallTest("F", ratio, df, float(special.fdtrc(df, model.df_residual, ratio)))


def _statistic_with_own_theta(model: Model) -> float:
    if (fitted := _fit_null(model.null)) is None or fitted.separation:
        return np.nan
    point = fitted.point
    return 2 * (
        _log_likelihood(model) - point.likelihood.family.log_likelihood(model.response, point.mu, point.deviance)
    )


def _firth_statistic(model: Model) -> tuple[str, float]:
    """The null fit keeps the full model's penalty, as in R's logistf."""
    best, intercept = model.estimate.point, int(model.design.formula.intercept)
    to_model = model.estimate.basis.to_model[model.finite]
    slopes = to_model[intercept:]
    if not model.likelihood.canonical:
        whitened = np.linalg.lstsq(slopes @ best.covariance_root, slopes @ best.coefficients)[0]
        return "Wald", float(whitened @ whitened)
    start = np.zeros(len(to_model))
    if intercept and (null := _fit_null(model.null, firth=True)):
        start[0] = null.coefficients[0]
    held = minimise(best.likelihood.at(np.linalg.solve(to_model, start)), slopes)
    return "penalised likelihood ratio", float(held.point.objective - best.objective) if held.converged else np.nan
