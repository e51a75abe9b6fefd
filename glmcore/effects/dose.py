"""The value of a predictor that gives a chosen probability, such as the LD50."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from glmcore.effects.counterfactuals import Counterfactuals
from glmcore.errors import InputError
from glmcore.models.model import Model
from glmcore.support.arrays import Floats
from glmcore.support.roots import increasing_root


@np.errstate(all="ignore")
def effective_dose(
    model: Model,
    column: str,
    probabilities: float | Iterable[float] = 0.5,
    at: dict[str, Any] | None = None,
    level: float = 0.95,
) -> pd.DataFrame:
    """The dose that gives each probability, with its error and confidence limits (Fieller, 1954).

    The columns are `estimate`, `std_error`, `conf_low`, `conf_high` and `extrapolated`. Doses are in the column's own
    units, however the formula transforms it. Other predictors are at their mean or their reference level unless `at`
    says otherwise, and a column `at_NAME` says where each stands. A limit is infinite where the data cannot rule out
    a flat curve.
    """
    if not model.is_share:
        raise InputError(f"An effective dose comes from a binomial model, and this one is {model.family.title}.")
    model = model.for_groups("typical")
    inputs = Counterfactuals(model)
    wanted = np.array([*probabilities] if isinstance(probabilities, Iterable) else [probabilities])
    if inputs[column].levels:
        raise InputError(f"{column} enters the model as a factor, and a dose must be a number.")
    if wanted.dtype.kind != "f" or not np.all((wanted > 0) & (wanted < 1)):
        raise InputError("A probability must lie between 0 and 1, as 0.5 does for the LD50.")
    held = {
        n: next(iter(c.contrast_levels.values())) if c.contrast_levels else inputs.mean(n)
        for n, c in inputs.all.items()
    }
    for name, value in (at or {}).items():
        is_number = isinstance(value, float) and name in held and isinstance(inputs.all[name].values, np.ndarray)
        held[name] = value if is_number else next(iter(inputs.settings(name, value).values()))

    def rows_at(doses: Floats) -> pd.DataFrame:
        values = held | {column: doses}
        return pd.DataFrame({name: inputs.all[name].filled(value, len(doses)) for name, value in values.items()})

    def band(doses: Floats) -> Floats:
        return model.predictions.band(rows_at(doses), level, "link")

    def error(dose: float) -> float:
        eta = model.predictions.means(rows_at(np.array([dose])), "link")[0][0]
        return float(model.errors.inference.of_rows(eta.gradients).errors[0])

    x = np.asarray(inputs[column].values)
    x = x[~np.isnan(x)]
    far = np.ptp(x) * np.geomspace(1e-2, 1e6, 100)
    near_zero = x.min() * np.geomspace(1e-12, 1, 100) if x.min() > 0 else np.empty(0)
    grid = np.unique([*np.linspace(x.min(), x.max(), 100), *(x.min() - far), *(x.max() + far), *near_zero])
    rows = [_dose_with_limits(band, error, grid, target, np.median(x)) for target in model.link.to_eta(wanted)]
    table = pd.DataFrame(rows, pd.Index(wanted, name="probability"), ["estimate", "std_error", "conf_low", "conf_high"])
    table["extrapolated"] = (table["estimate"] < x.min()) | (table["estimate"] > x.max())
    return table.assign(**{f"at_{name}": value for name, value in held.items() if name != column})


def _dose_with_limits(
    band: Callable[[Floats], Floats], eta_error: Callable[[float], float], grid: Floats, target: float, centre: float
) -> list[float]:
    dose = _nearest_root(lambda doses: band(doses)[0] - target, grid, centre)
    if np.isnan(dose):
        return [np.nan] * 4
    step = 1e-4 * np.abs(np.diff(grid))[np.searchsorted(grid, dose) - 1]
    eta, _, upper = band(dose + step * np.arange(-1, 2))
    error = eta_error(dose) / abs(eta[2] - eta[0]) * 2 * step if np.isfinite(upper[1]) else np.nan

    def beyond_band(doses: Floats) -> Floats:
        eta, _, upper = band(doses)
        return np.abs(eta - target) - (upper - eta)

    low, high = (_nearest_root(beyond_band, np.sort([dose, *grid[side]]), dose) for side in (grid < dose, grid > dose))
    if np.isnan(error):
        return [dose, *[np.nan] * 3]
    return [dose, error, -np.inf if np.isnan(low) else low, np.inf if np.isnan(high) else high]


def _nearest_root(function: Callable[[Floats], Floats], grid: Floats, near: float) -> float:
    """The root nearest to `near`, or NaN if the function never changes sign on the grid."""
    values = function(grid)
    if not len(changes := np.flatnonzero((values[:-1] * values[1:] <= 0) & np.isfinite(np.diff(values)))):
        return np.nan
    i = changes[np.argmin(np.abs(grid[changes] - near))]
    (low, high), sign = grid[i : i + 2], np.sign(values[i + 1] - values[i])
    delta = 1e-5 * (high - low)

    def value_and_slope(dose: float) -> tuple[float, float]:
        here, beside = sign * function(dose + np.array([0, delta]))
        return here, (beside - here) / delta

    return float(increasing_root(value_and_slope, (low + high) / 2, low, high, delta))
