"""Questions about a model, and comments, that the adapters for both R and Python need."""

import math

import numpy as np

from glmcore.models.model import Model

START_COMMENT = "# This link can leave the range of the mean, so the search starts from GLM Explorer's estimates."
POWER_COMMENT = "# The variance power is GLM Explorer's maximum-likelihood estimate."


def family_key(model: Model) -> str:
    """The name by which adapters list the family. Tobit's and that of matched sets are not gaussian and binomial."""
    return model.family.base_family if model.is_censored or model.is_matched else model.family.name


def own_df_numerals(model: Model, infinity: str) -> list[str]:
    """The degrees of freedom of each estimate's large-sample error, for a package that has no Satterthwaite's."""
    df = np.broadcast_to(model.errors.classical.of(model.fit.reported).df, len(model.coefficients))
    is_shown = ~model.fit.aliased & [not coefficient.in_smooth for coefficient in model.coefficients]
    return [f"{value:.6g}" if np.isfinite(value) else infinity for value in df[is_shown]]


def has_theta(model: Model) -> bool:
    """Whether the model has a finite negative binomial θ. An infinite one makes it a Poisson model."""
    return model.shape.get("theta", math.inf) < math.inf


def needs_starting_values(model: Model) -> bool:
    """Whether the link can step outside the range of the mean, so that a default start may fail."""
    if model.link.name == "log":
        return model.family.mean_range != (0, math.inf)
    return not model.is_linear and model.link.name not in ("logit", "probit", "cloglog", "cauchit")


def script_df(model: Model) -> float:
    """The degrees of freedom of the t distribution in a script, which has no small-sample errors."""
    return (model.errors.inference if model.errors.is_robust else model.errors.classical).df
