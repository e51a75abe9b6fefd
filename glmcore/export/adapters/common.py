"""Questions about a model, and comments, that the adapters for both R and Python need."""

import math

from glmcore.models.model import Model

START_COMMENT = "# This link can leave the range of the mean, so the search starts from GLM Explorer's estimates."
POWER_COMMENT = "# The variance power is GLM Explorer's maximum-likelihood estimate."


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
