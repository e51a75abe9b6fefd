"""Figures that describe the whole model."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from glmcore.models.base import Model
from glmcore.support.arrays import Mask


def statistics(model: Model) -> dict[str, float]:
    """A figure that does not exist for this model, such as a quasi family's AIC, is NaN."""
    return {
        "n": model.cases,
        "df_residual": model.df_residual,
        "df_null": model.df_null,
        "deviance": model.deviance,
        "null_deviance": model.null_deviance,
        "dispersion": model.dispersion,
        "dispersion_ratio": model.dispersion_ratio,
        "iterations": model.iterations,
        "log_likelihood": model.log_likelihood,
        "aic": information_criterion(model, "aic"),
        "bic": information_criterion(model, "bic"),
        "theta": np.nan,
        "theta_std_error": np.nan,
    } | model.shape


def information_criterion(model: Model, name: str) -> float:
    return (2 if name == "aic" else float(np.log(model.cases))) * model.parameter_count - 2 * model.log_likelihood


@dataclass(frozen=True)
class OverallTest:
    """Some coefficients together, against the model without them."""

    kind: str  # "likelihood ratio", "penalised likelihood ratio", "Wald" or "F"
    statistic: float
    df: float
    p_value: float


@np.errstate(all="ignore")
def overall_test(model: Model) -> OverallTest | None:
    """The predictors together."""
    df = round(model.df_null - model.df_residual, 9)
    if df <= 0 or not model.converged:
        return None
    if model.is_robust:
        slopes = np.array([bool(coefficient.term) for coefficient in model.coefficients])
        test = wald_test(model, slopes, np.zeros_like(slopes))
    else:
        test = chi_squared_test(model, *model.against_null(), df if df % 1 else int(df))
    return test if np.isfinite(test.statistic) else None


@np.errstate(all="ignore")
def chi_squared_test(model: Model, kind: str, statistic: float, df: float) -> OverallTest:
    """Where the dispersion is estimated, this becomes an F test."""
    if df <= 0:
        return OverallTest(kind, np.nan, df, np.nan)
    statistic = float(np.maximum(statistic, 0.0))
    if model.family.fixed_dispersion:
        return OverallTest(kind, statistic, df, float(special.chdtrc(df, statistic)))
    ratio = float(np.divide(statistic / df, model.dispersion))
    return OverallTest("F", ratio, df, float(special.fdtrc(df, model.df_residual, ratio)))


def wald_test(model: Model, tested: Mask, given: Mask) -> OverallTest:
    """That the `tested` coefficients are zero, supposing that the `given` ones are."""
    both, given = (tested | given) & ~model.aliased, given & ~model.aliased
    statistic = _wald_statistic(model, both) - _wald_statistic(model, given)
    return chi_squared_test(model, "Wald", statistic * model.dispersion, int(both.sum() - given.sum()))


def _wald_statistic(model: Model, chosen: Mask) -> float:
    if not chosen.any():
        return 0.0
    root = model.covariance_root[chosen]
    errors = np.linalg.norm(root, axis=1)
    if not (model.finite[chosen].all() and np.all(errors > 0)):
        return np.nan
    whitened, _, rank, _ = np.linalg.lstsq(root / errors[:, None], model.estimates[chosen] / errors, rcond=1e-7)
    # Fewer clusters than coefficients leave some combinations without any error.
    return float(whitened @ whitened) if rank == len(root) else np.nan
