"""Which models statsmodels can fit, and its names for them."""

import math

import numpy as np

from glmcore.models.base import Model
from glmcore.models.glm import Glm

MOST_REPEATED_ROWS = 200_000
LINKS = {"logit": "Logit", "probit": "Probit", "cloglog": "CLogLog", "cauchit": "Cauchy", "log": "Log"}
LINKS |= {"identity": "Identity", "sqrt": "Sqrt", "inverse": "InversePower", "inverse_squared": "InverseSquared"}
_FAMILIES = {"gaussian": "Gaussian", "binomial": "Binomial", "poisson": "Poisson", "gamma": "Gamma"}
_FAMILIES |= {"inverse_gaussian": "InverseGaussian", "tweedie": "Tweedie", "negative_binomial": "NegativeBinomial"}


def has_theta(model: Model) -> bool:
    """An infinite θ makes it a Poisson model."""
    return model.shape.get("theta", math.inf) < math.inf


def family_class(model: Model) -> str:
    name = model.family.name.removeprefix("quasi")
    return "Poisson" if name == "negative_binomial" and not has_theta(model) else _FAMILIES[name]


def why_not(model: Model) -> str | None:
    """Why statsmodels cannot give the model's estimates, if it cannot."""
    if model.spec.method == "firth":
        return "statsmodels has no Firth's bias reduction"
    if model.smooths:
        return "statsmodels has no thin plate splines, and does not choose smoothness as mgcv does"
    if isinstance(model, Glm):
        return None
    weights, title = model.response.weights, model.family.title
    if np.any(weights % 1) or (model.spec.weights is not None and weights.sum() > MOST_REPEATED_ROWS):
        return f"statsmodels takes no weights in its {title} model, and these cannot be replaced by repeating rows"
    if model.family.name.startswith("zero_inflated"):
        if model.link.name not in ("logit", "probit"):
            return "statsmodels has only the logit and probit links for a zero-inflated model"
        if model.design.formula.sides[-1].offsets:
            return "statsmodels takes no offset in the zero part of a zero-inflated model"
    if not model.shape.get("theta", 1) > 0:
        return "θ ran to the end of its range, where statsmodels cannot follow"
    return None


def why_not_errors(model: Model) -> str | None:
    """The same for the chosen errors."""
    if isinstance(model, Glm) or not model.is_robust:
        return None
    if model.spec.covariance in ("HC2", "HC3"):
        return f"statsmodels has no leverage for this model, which {model.spec.covariance} errors need"
    if model.spec.weights is not None and (model.spec.covariance == "HAC" or model.family.two_part):
        return "statsmodels has no robust errors for this model under weights"
    return None
