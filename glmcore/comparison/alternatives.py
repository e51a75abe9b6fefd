"""Does a conclusion depend on the family and the link?"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from glmcore.comparison.compare import why_no_likelihood
from glmcore.comparison.groups import fitted_alike
from glmcore.comparison.scales import jacobian, transformed_column
from glmcore.effects.average import marginal_effects
from glmcore.errors import InputError
from glmcore.families import FAMILIES
from glmcore.families.base import is_fractional
from glmcore.formula.editing import write
from glmcore.limits import LOCAL, Limits
from glmcore.models.base import Model
from glmcore.models.spec import ModelSpec
from glmcore.tables.statistics import information_criterion


def alternatives(spec: ModelSpec, data: pd.DataFrame, limits: Limits = LOCAL) -> dict[ModelSpec, Model]:
    """The spec's own model, then the same predictors under every other family and link that suits its response."""
    fits = {spec: (model := spec.fit(data, limits))}
    for other in rivals(spec, model):
        with suppress(InputError):  # a family that refuses this response or formula is not a defensible one
            fits[other] = other.fit(data, limits)
    return fits


def rivals(spec: ModelSpec, model: Model) -> Iterator[ModelSpec]:
    formula = model.design.formula
    for family, link in _defensible(model):
        if (family, link) == (model.family.name, model.link.name):
            continue
        text = spec.formula if (adopted := FAMILIES[family].adopt(formula, model.family)) == formula else write(adopted)
        method = spec.method if link in FAMILIES[family].firth_links else None
        yield replace(spec, formula=text, family=family, link=link, method=method, smoothness=())


def _defensible(model: Model) -> list[tuple[str, str]]:
    y, family = model.response.y, model.family
    shapes = ["logit", "probit", "cloglog"]
    if model.categories:
        return [*(("ordinal", link) for link in shapes if family.name == "ordinal"), ("multinomial", "logit")]
    if family.mean_range == (0, 1):
        found = [("binomial", link) for link in (*shapes, "cauchit")]
        if not model.is_binary:
            found += [("quasibinomial", link) for link in shapes]
        return [pair for pair in found if pair[1] == model.link.name or not model.design.formula.offsets]
    found, whole = [], not is_fractional(y).any()
    if whole and y.min() >= 0 and (family.discrete or y.min() == 0):
        found += [("poisson", "log"), ("quasipoisson", "log"), ("negative_binomial", "log")]
        found += [(name, "logit") for name, other in FAMILIES.items() if other.two_part]
    elif y.min() == 0:
        found += [("tweedie", "log"), ("quasipoisson", "log")]
    if not (family.discrete and whole):
        found += [("gaussian", "identity"), *([("gaussian", "log")] if y.min() >= 0 else [])]
        if y.min() > 0:
            found += [("gamma", "log"), ("gamma", "inverse"), ("gamma", "identity"), ("inverse_gaussian", "log")]
    # An offset means something else under another link.
    own = model.parts[0].link
    same_scale = [(name, link) for name, link in found if ("log" if FAMILIES[name].two_part else link) == own]
    return same_scale if model.design.formula.offsets else found


def effect_by_model(models: Sequence[Model], column: str, level: float = 0.95) -> pd.DataFrame:
    """One predictor's average marginal effect under each model, which puts them all in units of the response.

    `model` is a position in `models`. `aic` is NaN where it cannot be compared, and `note` says why.
    """
    if not (models := list(models)):
        raise InputError("effect_by_model needs at least one fitted model.")
    tables = []
    for i, (model, (aic, obstacle)) in enumerate(zip(models, comparable_aics(models), strict=True)):
        table = marginal_effects(model, column, level).reset_index()
        named = pd.DataFrame({"model": i, "family": model.family.name, "link": model.link.name}, table.index)
        tables.append(named.join(table).assign(aic=aic, note=" ".join([obstacle, *model.notes]).strip()))
    return pd.concat(tables, ignore_index=True)


def comparable_aics(models: Sequence[Model]) -> list[tuple[float, str]]:
    """Each model's AIC, or NaN and the reason that it has none to set beside the others'."""
    alike = [model for model, _ in fitted_alike(models)]
    obstacles = why_no_likelihood(alike, [f"the {model.family.title} model" for model in models])
    scale = transformed_column([model for model, obstacle in zip(alike, obstacles, strict=True) if not obstacle])
    return [
        (np.nan if obstacle else information_criterion(model, "aic") - 2 * jacobian(model, scale), obstacle)
        for model, obstacle in zip(alike, obstacles, strict=True)
    ]
