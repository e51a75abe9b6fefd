"""The table of coefficients: estimates, errors, tests and intervals."""

import numpy as np
import pandas as pd

from glmcore.errors import InputError
from glmcore.inference.base import Uncertainty
from glmcore.inference.pooled import PooledInference
from glmcore.models.model import Model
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

    A penalised model has estimates alone.
    Where a variance is estimated, errors and intervals allow for few rows or groups, but under `interval="wald"` they
    are R's. An aliased coefficient is NaN. A separated one is infinite, and has no error, test or interval. Where
    each has its own degrees of freedom, or a survey's design sets them, they stand in a `df` column. So do those
    of an imputed model, beside the `missing_information` that the gaps have cost.
    """
    if interval not in ("profile", "wald"):
        raise InputError(f"There is no interval called {interval}. Choose profile or wald.")
    if (covariance, cluster, strata) != (None, None, None):
        model = model.with_errors(covariance, cluster, strata)
    if interval == "wald" and not model.penalty:
        return wald_table(model, level, is_classical=not model.errors.is_robust)
    return wald_table(model, level, with_profile=model.errors.has_profile and any(model.fit.finite))


def wald_table(model: Model, level: float, is_classical: bool = False, with_profile: bool = False) -> pd.DataFrame:
    """The table of coefficients with Wald tests, under the model's chosen errors or else its classical ones."""
    inference = model.errors.classical if is_classical else model.errors.inference
    uncertainty = inference.of(model.fit.reported).only(model.fit.finite) if is_classical else model.errors.uncertainty
    values = wald_columns(model.fit.estimates, uncertainty, level)
    if with_profile:
        values[4:, model.fit.finite] = model.errors.profile_limits(level)
    names = pd.Index([coefficient.name for coefficient in model.coefficients], name="term")
    table = pd.DataFrame(values.T, names, COLUMNS.copy())
    is_blank = np.isnan(uncertainty.errors)
    if inference.df != model.errors.classical.df or model.errors.choice.survey or model.chosen_spec.missing:
        table["df"] = np.where(is_blank, np.nan, uncertainty.df)
    if model.chosen_spec.missing:
        lost = inference.missing_information(model.fit.reported) if isinstance(inference, PooledInference) else 0
        table["missing_information"] = np.where(is_blank, np.nan, lost)
    return table


@np.errstate(all="ignore")
def wald_columns(estimates: Floats, uncertainty: Uncertainty, level: float) -> Floats:
    """The estimates with their errors, Wald statistics, p-values and limits: one row for each of `COLUMNS`."""
    statistics = estimates / uncertainty.errors
    p_values, limits = uncertainty.p_values(statistics), uncertainty.limits(estimates, level)
    return np.vstack([estimates, uncertainty.errors, statistics, p_values, limits])
