"""A check of the estimates, by fitting the same design again with statsmodels."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from glmcore.errors import InputError
from glmcore.explain.numbers import number
from glmcore.export.adapters.python import python_adapter
from glmcore.export.adapters.python.base import StatsmodelsAdapter
from glmcore.export.adapters.r import r_adapter
from glmcore.models.model import Model

TOLERANCE = 0.01  # of a standard error


@dataclass(frozen=True)
class CrossCheck:
    table: pd.DataFrame  # by term: both estimates and both standard errors
    agrees: bool
    sentence: str


def cross_check(model: Model) -> CrossCheck:
    """Compare estimates and ordinary errors with statsmodels'. Raises InputError where it cannot fit the model."""
    adapter = python_adapter(model)
    if isinstance(adapter, str) or _reason_to_skip(adapter):
        reason = adapter if isinstance(adapter, str) else _reason_to_skip(adapter)
        raise InputError(f"There is no cross-check here: {reason}.{_other_opinion(model)}")
    figures = {"estimate": model.fit.estimates, "std_error": model.errors.classical.of(model.fit.reported).errors}
    ours = pd.DataFrame(figures, pd.Index([c.name for c in model.coefficients], name="term"))[~model.fit.aliased]
    try:
        with np.errstate(all="ignore"):
            estimates, covariance = adapter.refit()
            errors = np.sqrt(np.diag(covariance))[: len(ours)]
    except (ValueError, ArithmeticError, np.linalg.LinAlgError) as error:
        raise InputError(f"statsmodels could not fit this model. It says: {str(error)[:200]}") from error
    table = ours.assign(statsmodels_estimate=estimates[: len(ours)], statsmodels_std_error=errors)
    if not np.isfinite(table.to_numpy()).all():
        raise InputError("statsmodels did not reach finite estimates and errors for this model.")
    gaps = (table["estimate"] - table["statsmodels_estimate"]).abs()
    z_gaps, error_gaps = gaps / table["std_error"], (errors / table["std_error"] - 1).abs()
    worst, agrees = int(z_gaps.argmax()), bool(max(z_gaps.max(), error_gaps.max()) < TOLERANCE)
    sentence = (
        f"statsmodels {'agrees' if agrees else 'differs'}. The largest difference in an estimate is "
        f"{number(gaps.iloc[worst], 2)}, for {table.index[worst]}: {number(z_gaps.max(), 2)} of its standard error. "
        f"The {'ordinary ' * model.errors.is_robust}standard errors differ by at most "
        f"{number(error_gaps.max(), 2)} of their size."
    )
    if "power" in model.shape:
        sentence += " It was given the variance power."
    return CrossCheck(table, agrees, sentence)


def _other_opinion(model: Model) -> str:
    try:
        r_adapter(model)
    except InputError:
        return ""
    return " The R script is another second opinion."


def _reason_to_skip(adapter: StatsmodelsAdapter) -> str | None:
    model = adapter.model
    if not model.converged:
        return "the fit did not converge"
    if model.fit.infinite.any():
        return "some estimates are infinite, and statsmodels only reports where its search stopped"
    if not model.fit.dispersion > 0:
        return "the model fits every row exactly, so it has no standard errors"
    if adapter.relative_cost > 1:
        return "statsmodels would take too long on a design of this size, so run the Python script instead"
    return None
