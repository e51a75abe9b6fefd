"""One row for each coefficient."""

import numpy as np
import pandas as pd

from glmcore.errors import InputError
from glmcore.inference.base import Uncertainty
from glmcore.models.base import Model
from glmcore.support.arrays import Floats

COLUMNS = pd.Index(["estimate", "std_error", "statistic", "p_value", "conf_low", "conf_high"])


def coefficients(
    model: Model,
    interval: str = "profile",
    level: float = 0.95,
    covariance: str | None = None,
    cluster: str | None = None,
    strata: str | None = None,
) -> pd.DataFrame:
    """Estimates with Wald tests and intervals. Robust errors come with Wald intervals.

    An aliased coefficient is NaN. A separated one is infinite, and has no error, test or interval. Where
    clusters or a survey's design set the degrees of freedom, they stand in a `df` column.
    """
    if interval not in ("profile", "wald"):
        raise InputError(f"There is no interval called {interval}. Choose profile or wald.")
    if (covariance, cluster, strata) != (None, None, None):
        model = model.with_errors(covariance, cluster, strata)
    finite, uncertainty = model.finite, model.uncertainty
    values = wald_columns(model.estimates, uncertainty, level)
    if interval == "profile" and model.has_profile and finite.any():
        values[4:, finite] = model.profile_limits(level)
    names = pd.Index([coefficient.name for coefficient in model.coefficients], name="term")
    table = pd.DataFrame(values.T, names, COLUMNS.copy())
    if model.inference.df != model.own_inference.df or model.errors.survey:
        table["df"] = np.where(np.isnan(uncertainty.errors), np.nan, uncertainty.df)
    return table


@np.errstate(all="ignore")
def wald_columns(estimates: Floats, uncertainty: Uncertainty, level: float) -> Floats:
    """One row for each of `COLUMNS`."""
    statistics = estimates / uncertainty.errors
    p_values, limits = uncertainty.p_values(statistics), uncertainty.limits(estimates, level)
    return np.vstack([estimates, uncertainty.errors, statistics, p_values, limits])
