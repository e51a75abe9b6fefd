"""A censored or matched model's own kind of regression, of the held-out outcomes on their forecasts."""

from typing import Any

import pandas as pd

from glmcore.errors import InputError
from glmcore.models.model import Model, fit
from glmcore.support.arrays import Floats
from glmcore.validation.cases import surv_columns
from glmcore.validation.forecasts import Forecasts


def regress_outcomes(model: Model, forecasts: Forecasts, terms: str, **columns: Floats) -> Model | None:
    """The fit of the outcomes on `terms`, in which eta is the forecast's linear predictor. None if there is none."""
    response, options = forecasts.response, dict[str, Any]()
    table = pd.DataFrame({"y": response.y, "eta": forecasts.etas, "set": response.strata, **columns})
    left = "y"
    if model.is_censored:
        made, node = surv_columns(response, "y")
        table, left = table.assign(**made, weight=response.weights), node
        options = {"weights": "weight", "weighting": "frequency"}
    if forecasts.log_spreads is not None:
        table["spread"], options["dispersion"] = forecasts.log_spreads, "~ offset(spread)"
    formula, limits = f"{left} ~ {terms}" + " + strata(set)" * bool(model.stratified), model.limits
    try:
        found = fit(formula, table, model.family.name, limits=limits, **options)
    except InputError:
        return None
    return found if found.converged else None
