"""Each term's effect alone, beside its effect given the others."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from glmcore.design.coding import Coefficient
from glmcore.errors import InputError
from glmcore.formula.editing import with_random, with_terms
from glmcore.formula.terms import DISPERSION, MEAN, ZERO, Formula, Term
from glmcore.models.model import Model
from glmcore.support.interruption import report_progress, without_progress
from glmcore.tables.coefficients import coefficients

FIGURES = {"estimate": "", "conf_low": "_low", "conf_high": "_high", "p_value": "_p"}


def crude_and_adjusted(model: Model, level: float = 0.95) -> pd.DataFrame:
    """By coefficient, for one unit: `crude` and `adjusted`, each with its `_low`, `_high` and `_p`.

    They are ratios where the link is the log or the logit, or gives hazards. Both are from the model's own rows.
    """
    model.require_errors()
    shown = [bool(each.term) and each.part != DISPERSION and not each.in_smooth for each in model.coefficients]
    is_ratio = np.concatenate(
        [[_gives_ratios(model, part.link)] * len(model.coefficients[part.columns]) for part in model.parts]
    )
    columns = {}
    for name, table in (("crude", crude_coefficients(model, level)), ("adjusted", coefficients(model, level=level))):
        for figure, ending in FIGURES.items():
            with np.errstate(over="ignore"):
                values = table[figure].to_numpy()
                columns[name + ending] = np.where(is_ratio & (figure != "p_value"), np.exp(values), values)
    return pd.DataFrame(columns, table.index)[shown]


def _gives_ratios(model: Model, link: str) -> bool:
    is_hazard = link == "cloglog" and model.is_share and model.family.discrete
    return bool(link in ("log", "logit") or is_hazard or model.stratified)


def crude_coefficients(model: Model, level: float = 0.95) -> pd.DataFrame:
    """A table like `coefficients(model)`, with each row from the model of its term alone. NaN where that fails.

    An interaction keeps the terms that it contains. Offsets, groups, strata, weights and the kind of errors stay.
    """
    found = np.full((len(model.coefficients), len(FIGURES)), np.nan)
    places = {_identity(each): place for place, each in enumerate(model.coefficients) if each.part != DISPERSION}
    for term, alone in crude_models(model):
        table = coefficients(alone, level=level)[list(FIGURES)].to_numpy()
        for each, row in zip(alone.coefficients, table, strict=True):
            if set(each.term) == set(term) and _identity(each) in places:
                found[places[_identity(each)]] = row
    return pd.DataFrame(found, pd.Index([each.name for each in model.coefficients], name="term"), list(FIGURES))


def _identity(coefficient: Coefficient) -> object:
    """What a coefficient stands for, in whatever order its interaction is written."""
    return coefficient.part, frozenset(zip(coefficient.term, coefficient.suffixes, strict=False))


def crude_models(model: Model) -> Iterator[tuple[Term, Model]]:
    """Each term but a smooth with its model alone, where that can be fitted."""
    formula = model.design.formula
    terms = [term for term in formula.all_terms if term[0] not in formula.all_smooths]
    for done, term in enumerate(terms):
        report_progress("Fitting each term alone", done / len(terms))
        try:
            with without_progress():
                alone = model.on_same_rows(_with_only(formula, term)) if len(formula.all_terms) > 1 else model
        except InputError:
            continue
        if alone.converged:
            yield term, alone


def _with_only(formula: Formula, term: Term) -> Formula:
    def within(terms: tuple[Term, ...]) -> tuple[Term, ...]:
        return tuple(each for each in terms if set(each) <= set(term))

    formula = formula.with_each_part(lambda part: with_terms(part, within(part.terms)), MEAN, ZERO)
    return with_random(formula, (each.with_slopes(within(each.slopes)) for each in formula.random))
