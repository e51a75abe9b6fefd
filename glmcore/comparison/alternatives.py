"""Refit a model under other families and links, to see whether a conclusion depends on them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from glmcore.comparison.common_rows import keep_only_rows
from glmcore.comparison.compare import likelihood_obstacles
from glmcore.comparison.groups import refit_comparably
from glmcore.comparison.jacobian import log_jacobian, transformed_column
from glmcore.effects.average import marginal_effects
from glmcore.effects.scenario import predictors_of
from glmcore.errors import InputError
from glmcore.families import FAMILIES, BaseFamily, Kind, Trait
from glmcore.families.base import is_fractional
from glmcore.formula.editing import write_formula
from glmcore.limits import LOCAL, Limits
from glmcore.models.model import Model, ModelSpec
from glmcore.preparation.recipe import Recipe
from glmcore.tables.statistics import information_criterion


def alternatives(spec: ModelSpec, data: pd.DataFrame | Recipe, limits: Limits = LOCAL) -> dict[ModelSpec, Model]:
    """The spec's own model, then the same predictors under every other family and link that suits its response."""
    model = spec.fit(data, limits)
    others = {other: fit_alternative(other, model) for other in alternative_specs(spec, model)}
    return {spec: model} | {other: fitted for other, fitted in others.items() if fitted}


def fit_alternative(spec: ModelSpec, model: Model) -> Model | None:
    """The spec fitted to the model's own rows, or None, as a family that refuses them is not a defensible one."""
    try:
        fitted = spec.fit(model.recipe, model.limits)
        # A family without a zero part or a spread's formula does not need their columns to be complete.
        return (
            fitted if fitted.n == model.n else spec.fit(keep_only_rows(model, model.recipe, model.used), model.limits)
        )
    except InputError:
        return None


def alternative_specs(spec: ModelSpec, model: Model) -> Iterator[ModelSpec]:
    """The same spec under each other family and link that suits the model's response."""
    model.require_errors()
    formula = model.design.formula
    for family, link in _suitable_families_and_links(model):
        if (family, link) == (model.family.name, model.link.name):
            continue
        text = (
            spec.formula
            if (adopted := FAMILIES[family].adapt_formula(formula, model.family)) == formula
            else write_formula(adopted)
        )
        method = spec.method if spec.method == "firth" else None
        yield replace(spec, formula=text, method=method).with_family(FAMILIES[family], link)


def _suitable_families_and_links(model: Model) -> list[tuple[str, str]]:
    y, own = model.response.y, model.parts[0].link
    found = [
        (family, link)
        for family in FAMILIES.values()
        if _family_suits_response(family, model)
        for link in family.common_links or [family.safe_link]
        if not (model.is_censored and family.is_normal and link != "identity")
        if (link != "log" or y.min() >= 0) and (link == own or not model.back_transform)
    ]
    if model.design.formula.offsets and not model.categories:  # an offset means something else under another link
        found = [(family, link) for family, link in found if ("log" if family.two_part else link) == own]
    return [(family.name, link) for family, link in found]


def _family_suits_response(other: BaseFamily, model: Model) -> bool:
    y, family, is_quasi = model.response.y, model.family, not other.has_likelihood
    if model.correlation or model.is_matched:  # no other family allows for these
        return False
    if model.is_censored:  # a Cox model's effects are on another scale than any of these
        is_tobit = other.is_normal and not model.is_time_to_event
        return not family.has_baselines and (
            is_tobit or (other.takes_censoring and not other.has_baselines and y.min() > 0)
        )
    if model.categories:
        return other.kind in (family.kind, Kind.NOMINAL)
    if family.kind is Kind.TRIALS:
        return other.kind is Kind.TRIALS and not (model.is_binary and other.traits)
    if family.kind is Kind.PROPORTION:
        has_ends = np.isin(y, (0, 1)).any()
        return (other.kind is Kind.PROPORTION and other.has_point_mass == has_ends) or (
            other.kind is Kind.TRIALS and is_quasi
        )
    # Whether zeros could have been recorded is a fact about the study, and no choice of model.
    if Trait.TRUNCATED in family.traits | other.traits:
        return Trait.TRUNCATED in family.traits & other.traits
    is_count = not is_fractional(y).any() and y.min() >= 0 and (family.discrete or y.min() == 0)
    if other.kind is Kind.COUNT:
        return bool(is_count or (is_quasi and y.min() == 0))
    suits = {Kind.CONTINUOUS: True, Kind.POSITIVE: y.min() > 0, Kind.AMOUNT: y.min() == 0 and not is_count}
    return bool(suits.get(other.kind)) and not (family.discrete and is_count)


def effect_by_model(models: Sequence[Model], column: str, level: float = 0.95) -> pd.DataFrame:
    """One predictor's average marginal effect under each model, which puts them all in units of the response.

    `model` is a position in `models`. `aic` is NaN where it cannot be compared, as is the effect under a model
    that lacks the predictor, and `note` says why.
    """
    if not (models := list(models)):
        raise InputError("effect_by_model needs at least one fitted model.")
    tables, has_column = [], [column in predictors_of(model.design.formula) for model in models]
    for i, (model, (aic, obstacle)) in enumerate(zip(models, comparable_aics(models), strict=True)):
        if has_column[i] or not any(has_column):
            table, lack = marginal_effects(model, column, level).reset_index(), ""
        else:
            table, lack = pd.DataFrame({"term": [column], "column": column}), f"{column} is not in this model."
        named = pd.DataFrame({"model": i, "family": model.family.name, "link": model.link.name}, table.index)
        tables.append(named.join(table).assign(aic=aic, note=" ".join(filter(None, [lack, obstacle, *model.notes]))))
    return pd.concat(tables, ignore_index=True)


def comparable_aics(models: Sequence[Model]) -> list[tuple[float, str]]:
    """Each model's AIC, or NaN and the reason that it has none to set beside the others'."""
    alike = [model for model, _ in refit_comparably(models)]
    obstacles = likelihood_obstacles(alike, [f"the {model.family.title} model" for model in models])
    scale = transformed_column([model for model, obstacle in zip(alike, obstacles, strict=True) if not obstacle])
    return [
        (np.nan if obstacle else information_criterion(model, "aic") - 2 * log_jacobian(model, scale), obstacle)
        for model, obstacle in zip(alike, obstacles, strict=True)
    ]
