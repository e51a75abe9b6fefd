"""One row for each coefficient."""

import numpy as np
import pandas as pd
from scipy import special

from glmcore.arrays import Floats
from glmcore.errors import InputError
from glmcore.fitting.profile import profile_limits
from glmcore.model import Model

COLUMNS = pd.Index(["estimate", "std_error", "statistic", "p_value", "conf_low", "conf_high"])


def coefficients(model: Model, interval: str = "profile", level: float = 0.95) -> pd.DataFrame:
    """Estimates with Wald tests and intervals.

    An aliased coefficient is NaN. A separated one is infinite, and has no error, test or interval.
    """
    if interval not in ("profile", "wald"):
        raise InputError(f"There is no interval called {interval}. Choose profile or wald.")
    finite, df = model.finite, model.df_reference
    estimates = np.where(finite, model.estimate.coefficients, np.nan)
    errors = np.where(finite, np.linalg.norm(model.covariance_root, axis=1), np.nan)
    statistics = estimates / errors
    p_values = 2 * (special.ndtr(-np.abs(statistics)) if df == np.inf else special.stdtr(df, -np.abs(statistics)))
    limits = estimates + wald_quantile(model, level) * errors * [[-1], [1]]
    if interval == "profile" and has_profile(model) and finite.any():
        limits[:, finite] = _profile(model, level)
    if model.converged and (separation := model.estimate.separation):
        estimates = np.where(model.estimate.infinite, np.copysign(np.inf, separation.direction), estimates)
    names = pd.Index([coefficient.name for coefficient in model.design.coefficients], name="term")
    return pd.DataFrame(np.vstack([estimates, errors, statistics, p_values, limits]).T, names, COLUMNS.copy())


def has_profile(model: Model) -> bool:
    """The linear model's t intervals are exact, and Firth's method has a likelihood only under a canonical link."""
    penalised_or_plain = model.method is None or model.likelihood.canonical
    return not model.is_linear and penalised_or_plain and model.dispersion > 0


def wald_quantile(model: Model, level: float) -> float:
    if not 0 < level < 1:
        raise InputError(f"The level is {level}, but it must lie between 0 and 1, as 0.95 does.")
    tail, df = (1 + level) / 2, model.df_reference
    return float(special.ndtri(tail) if df == np.inf else special.stdtrit(df, tail))


def _profile(model: Model, level: float) -> Floats:
    rise = special.ndtri((1 + level) / 2) ** 2 * model.dispersion
    return profile_limits(model.estimate.point, model.estimate.basis.to_model[model.finite], rise)
