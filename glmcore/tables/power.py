"""The profile likelihood of a Tweedie model's power."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special

from glmcore.errors import InputError, listing
from glmcore.families.tweedie import Tweedie
from glmcore.fitting.glm.fisher_scoring import minimise
from glmcore.inference.base import refuse_unless_level
from glmcore.models import features
from glmcore.models.model import Model


@np.errstate(all="ignore")
def power_profile(model: Model, powers: Iterable[float] | None = None, level: float = 0.95) -> pd.DataFrame:
    """The profile `log_likelihood` at each Tweedie power, and whether that power is `plausible` at this level.

    The coefficients and the dispersion are refitted, and any smoothing parameters are held as they are. The model's
    own power is among the default ones.
    """
    model.require_errors()
    if not (model.glm and isinstance(model.family, Tweedie)):
        raise InputError(f"Only a Tweedie model has a power to profile, and this one is {model.family.title}.")
    if model.imputation:
        raise InputError(
            "Likelihoods do not pool over imputed sets, so the power has no profile. Each set has its own."
        )
    if unknown := model.features - features.CLASSICAL:
        raise InputError(f"The power of a model with {listing(sorted(unknown))} cannot be profiled.")
    refuse_unless_level(level)
    grid = sorted({*np.linspace(1.05, 1.95, 19).round(2), model.family.power} if powers is None else set(powers))
    point, logliks = model.glm.estimate.point, []
    for family in map(model.family.with_power, grid):
        optimum = minimise(replace(point.likelihood, family=family).at(point.coefficients), tolerance=1e-9)
        fitted = optimum.converged and model.converged
        point = optimum.point if fitted else point
        logliks.append(family.log_likelihood(point.likelihood.response, point.mu, point.deviance) if fitted else np.nan)
    table = pd.DataFrame({"log_likelihood": logliks}, pd.Index(grid, name="power"))
    shortfall = table["log_likelihood"].max() - table["log_likelihood"]
    return table.assign(plausible=shortfall <= special.chdtri(1, 1 - level) / 2)
