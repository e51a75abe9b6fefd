"""One row for each row of the data that the model used."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import special

from glmcore.arrays import Floats
from glmcore.model import Model


def observations(model: Model) -> pd.DataFrame:
    """Fitted values, residuals and influence, under the data's own index."""
    return pd.DataFrame({name: column(model) for name, column in COLUMNS.items()}, index=model.frame.index)


@np.errstate(all="ignore")
def deviance_residuals(model: Model) -> Floats:
    point = model.estimate.point
    y, weights = point.likelihood.response.y, point.likelihood.response.weights
    squares = np.maximum(model.family.unit_deviance(y, point.mu) * weights, 0)
    return model.by_row(np.copysign(np.sqrt(squares), y - point.mu), 0)


@np.errstate(all="ignore")
def leverage(model: Model) -> Floats:
    values = model.by_row(model.estimate.point.leverage, np.nan)
    return np.where(values > 1 - 1e-10, 1.0, values)


def standardize(model: Model, residuals: Floats) -> Floats:
    """A row with leverage 1 is fitted exactly whatever it holds, so it has no such residual."""
    room = 1 - leverage(model)
    return residuals / np.sqrt(model.dispersion * np.where(room > 0, room, np.nan))


@np.errstate(all="ignore")
def cooks_distance(model: Model) -> Floats:
    hat = leverage(model)
    return standardize(model, model.pearson_residuals) ** 2 * hat / ((1 - hat) * model.rank)


@np.errstate(all="ignore")
def quantile_residuals(model: Model) -> Floats:
    """Dunn and Smyth's residuals, which are standard normal under a correct model."""
    family, response = model.family, model.response
    if not (family.has_likelihood and model.converged and model.dispersion > 0):
        return np.full(model.n, np.nan)
    if family.name == "gaussian":
        return model.pearson_residuals / np.sqrt(model.dispersion)
    outcomes, distribution = family.outcomes(response), family.distribution(response, model.fitted, model.dispersion)
    spare = distribution.pmf(outcomes) * _row_uniforms(model.frame.index) if family.discrete else np.zeros(model.n)
    below = distribution.cdf(outcomes) - spare
    residuals = special.ndtri(np.clip(below, 1e-300, 1))
    # Near 1 the probability has no digits left, so far rows are measured from the other tail.
    if (far := below > 1 - 1e-8).any():
        upper = family.distribution(response.rows(far), model.fitted[far], model.dispersion)
        residuals[far] = -special.ndtri(np.maximum(upper.sf(outcomes[far]) + spare[far], 1e-300))
    return residuals


def _row_uniforms(index: pd.Index) -> Floats:
    """A uniform number tied to each row's label, so that its residual holds still as other rows come and go."""
    labels = index if index.is_unique else pd.RangeIndex(len(index))
    hashes = pd.util.hash_array(pd.util.hash_pandas_object(labels).to_numpy() + np.uint64(0x9E3779B97F4A7C15))
    return ((hashes >> np.uint64(12)) + 0.5) / 2.0**52


COLUMNS: dict[str, Callable[[Model], Floats]] = {
    "fitted": lambda model: model.fitted,
    "response_residual": lambda model: model.response.y - model.fitted,
    "pearson_residual": lambda model: model.pearson_residuals,
    "deviance_residual": deviance_residuals,
    "standardized_residual": lambda model: standardize(model, deviance_residuals(model)),
    "quantile_residual": quantile_residuals,
    "leverage": leverage,
    "cooks_distance": cooks_distance,
}
