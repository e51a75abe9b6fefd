"""One row for each coefficient."""

import numpy as np
import pandas as pd
from scipy import special

from glmcore.errors import InputError
from glmcore.models.base import Model
from glmcore.support.arrays import Floats

COLUMNS = pd.Index(["estimate", "std_error", "statistic", "p_value", "conf_low", "conf_high"])


def coefficients(
    model: Model,
    interval: str = "profile",
    level: float = 0.95,
    covariance: str | None = None,
    cluster: str | None = None,
) -> pd.DataFrame:
    """Estimates with Wald tests and intervals. Robust errors come with Wald intervals.

    An aliased coefficient is NaN. A separated one is infinite, and has no error, test or interval.
    """
    if interval not in ("profile", "wald"):
        raise InputError(f"There is no interval called {interval}. Choose profile or wald.")
    if covariance is not None or cluster is not None:
        model = model.with_errors(covariance, cluster)
    finite = model.finite
    errors = np.where(finite, np.linalg.norm(model.covariance_root, axis=1), np.nan)
    values = wald_columns(model, model.estimates, errors, level)
    if interval == "profile" and model.has_profile and finite.any():
        values[4:, finite] = model.profile_limits(level)
    names = pd.Index([coefficient.name for coefficient in model.coefficients], name="term")
    return pd.DataFrame(values.T, names, COLUMNS.copy())


@np.errstate(all="ignore")
def wald_columns(model: Model, estimates: Floats, errors: Floats, level: float) -> Floats:
    """One row for each of `COLUMNS`."""
    statistics, df = estimates / errors, model.df_reference
    p_values = 2 * (special.ndtr(-np.abs(statistics)) if df == np.inf else special.stdtr(df, -np.abs(statistics)))
    limits = estimates + model.wald_quantile(level) * errors * [[-1], [1]]
    return np.vstack([estimates, errors, statistics, p_values, limits])
