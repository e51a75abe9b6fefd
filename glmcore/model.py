"""From a formula and a table to a fitted model."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from glmcore.arrays import Floats
from glmcore.design import plan_design, refuse_more_coefficients_than_rows
from glmcore.errors import InputError, listing
from glmcore.families import FAMILIES, Family
from glmcore.fitting.estimation import estimate
from glmcore.fitting.likelihood import Likelihood
from glmcore.formula.syntax import Name
from glmcore.formula.terms import parse_formula
from glmcore.formula.values import Factor
from glmcore.frame import Frame, build_frame
from glmcore.limits import LOCAL, Limits
from glmcore.links import LINKS, Link
from glmcore.models.base import Model
from glmcore.models.glm import Glm

__all__ = ["FIRTH_LINKS", "Glm", "Model", "choose_family", "fit"]

FIRTH_LINKS = {"binomial": ("logit", "probit", "cloglog", "cauchit"), "poisson": ("log",)}


def fit(
    formula: str,
    data: pd.DataFrame,
    family: str = "gaussian",
    link: str | None = None,
    weights: str | None = None,
    method: str | None = None,
    limits: Limits = LOCAL,
    *,
    power: float | None = None,
    smoothing: str | None = None,
    smoothness: Mapping[str, float] | Iterable[tuple[str, float]] = (),
) -> Model:
    """Fit a generalized linear model, as R's `glm` and `glm.nb` would."""
    chosen_family, chosen_link = choose_family(family, link, method)
    if not isinstance(formula, str) or not isinstance(data, pd.DataFrame) or not isinstance(weights, str | None):
        raise InputError("fit takes a formula as text, then a pandas DataFrame; weights is the name of a column.")
    parsed = parse_formula(formula, [name for name in data.columns.tolist() if isinstance(name, str)])
    frame = build_frame(parsed, data, weights)
    response = chosen_family.read_response(frame, parsed.response, _prior_weights(frame, weights))
    design = plan_design(parsed, frame, limits)
    if not response.weights.all():
        weightless = response.weights == 0
        frame = frame.without(weightless, "without trials" if weights is None else "of weight zero")
        response = response.rows(~weightless)
    refuse_more_coefficients_than_rows(design, len(response.y))
    values = {
        node: value.recoded(design.levels[node]) if node in design.levels and isinstance(value, Factor) else value
        for node, value in frame.values.items()
    }
    offsets = [frame.numbers(node, "offset") for node in parsed.offsets]
    offset = np.sum(offsets, axis=0) if offsets else None
    likelihood = Likelihood(design.matrix(values, len(response.y)), response, offset, chosen_family, chosen_link)
    frame = replace(frame, data=data.copy(deep=False), values=values)
    return Glm(
        formula=formula,
        weights=weights,
        method=method,
        frame=frame,
        design=design,
        likelihood=likelihood,
        estimate=estimate(likelihood, firth=method == "firth"),
    )


def choose_family(family: str, link: str | None, method: str | None) -> tuple[Family, Link]:
    if family not in FAMILIES:
        raise InputError(f"There is no family called {family}. Choose {listing(FAMILIES, 99, 'or')}.")
    chosen = FAMILIES[family]
    link = link or chosen.links[0]
    if link not in chosen.links:
        raise InputError(f"The {chosen.title} family has no {link} link. Choose {listing(chosen.links, 9, 'or')}.")
    if method not in (None, "firth"):
        raise InputError(f"There is no method called {method}. Leave it out, or choose firth.")
    if method and link not in FIRTH_LINKS.get(family, ()):
        offered = [f"{name} models ({listing(links, last='or')} link)" for name, links in FIRTH_LINKS.items()]
        raise InputError(f"Firth's method is for {listing(offered)}.")
    return chosen, LINKS[link]


def _prior_weights(frame: Frame, name: str | None) -> Floats:
    if name is None:
        return np.ones(len(frame.index))
    weights = frame.numbers(Name(name), "weights")
    if (wrong := weights < 0).any():
        raise InputError(f"{name} {frame.where(wrong, weights)}, and a weight cannot be negative.")
    return weights
