"""Do some predictors fit part of the response perfectly, so that their coefficients are infinite?"""

from dataclasses import replace

import numpy as np

from glmcore.design.coding import CodedTerm
from glmcore.diagnosis.finding import Finding, Remedy
from glmcore.diagnosis.inputs import inputs_of
from glmcore.diagnosis.remedies import (
    constant_spread_remedies,
    drop_terms_remedy,
    related_family_remedies,
    title_of_term,
)
from glmcore.errors import counted, listing
from glmcore.families import Kind, Trait
from glmcore.fitting.glm.separation import most_separating_direction
from glmcore.formula.survival import measured_part
from glmcore.formula.syntax import names_in
from glmcore.formula.terms import DISPERSION, ZERO
from glmcore.formula.values import Factor, as_factor
from glmcore.models.model import Model
from glmcore.support.arrays import Mask

MOST_TERMS_TO_TRY = 12


def check(model: Model) -> Finding | None:
    if not (model.family.has_point_mass or model.is_censored):
        return None
    clean = Finding("separation", "ok", "Every coefficient has a finite estimate.", title="Finite estimates")
    if model.joint:
        return None if not model.converged else _joint_model_finding(model) if model.fit.infinite.any() else clean
    if (separation := model.glm.estimate.separation) is None:
        return clean
    infinite, y = model.glm.estimate.infinite, model.response.y
    involved = [coded for coded in model.design.terms if coded.term and infinite[coded.columns].any()]
    advice = "Merge levels or drop the predictor."
    if np.ptp(y) == 0 or not involved:
        cause, advice = (
            f"{model.labels.of(model.design.formula.response)} is the same in every row",
            "Use rows in which it varies.",
        )
    else:
        cause = _whole_levels_phrase(model, involved, separation.rows) or _separating_terms_phrase(
            model, involved, separation.rows
        )
    remedies: tuple[Remedy, ...] = ()
    if model.link.name in model.family.firth_links and involved and not model.smooths:
        remedies = (Remedy("Use Firth's method", replace(model.spec, method="firth")),)
        advice = "Firth's method gives finite estimates. Otherwise merge levels or drop the predictor."
    return _finding(model, cause, advice, remedies or _drop_remedies(model, involved, 0), involved)


def _finding(model: Model, cause: str, advice: str, remedies: tuple[Remedy, ...], involved: list[CodedTerm]) -> Finding:
    count = int(model.fit.infinite.sum())
    message = f"{cause}, so {counted(count, 'coefficient')} {'has' if count == 1 else 'have'} no finite estimate."
    columns = tuple(names_in(*(variable for coded in involved for variable in coded.term)))
    return Finding("separation", "serious", message, advice, remedies, title="Perfect prediction", columns=columns)


def _drop_remedies(model: Model, involved: list[CodedTerm], side: int) -> tuple[Remedy, ...]:
    if not involved or not model.converged or not model.design.formula.intercept or np.ptp(model.response.y) == 0:
        return ()
    inputs, terms = inputs_of(model), [coded.term for coded in involved]
    # An empty cell is the fault of the interaction, and not of the terms within it.
    highest = [term for term in terms if not any(set(term) < set(other) for other in terms)]
    choices = [highest, terms] if highest != terms else [terms]
    return tuple(drop_terms_remedy(inputs, each, inputs.sides[side]) for each in choices) if inputs.n else ()


def _joint_model_finding(model: Model) -> Finding:
    """The finding for a model with several linear predictors, usually of a level that lacks some outcome."""
    infinite, is_two_part = model.fit.infinite, model.family.two_part
    parts = [part for part in model.parts if infinite[part.columns].any()]
    part, side = parts[0], model.parts.index(parts[0]) if is_two_part else 0
    involved = [coded for coded in part.design.terms if coded.term and infinite[part.columns][coded.columns].any()]
    if part.name == DISPERSION:
        cause = f"Some rows vary as little, or as much, as {model.family.a_model} can"
        found = _finding(
            model, cause, "Give the spread fewer predictors.", constant_spread_remedies(model.spec), involved
        )
        return replace(found, status="warning", title="Spread at its limit")
    advice, remedies = "Merge levels or categories, or drop the predictor.", _drop_remedies(model, involved, side)
    if Trait.INFLATED in model.family.traits and part.name == ZERO:
        counts = model.family.traits & ~Trait.INFLATED
        hurdle, ordinary = related_family_remedies(inputs_of(model), counts | Trait.HURDLE, counts)
        is_empty = model.joint.point.etas[side].max() < -10
        cause = "The data shows no extra zeros" if is_empty else "An extra zero is impossible or certain in some rows"
        advice = "Use the model without a zero part." if is_empty else "Use a hurdle model, or a simpler zero part."
        found = _finding(model, cause, advice, (ordinary, hurdle) if is_empty else (hurdle, *remedies), involved)
        return replace(found, title="Zero part unidentified")
    for coded in involved:
        if gap := _missing_outcome_phrase(model, coded, part.name):
            return _finding(model, gap, advice, _drop_remedies(model, [coded], side), [coded])
    if involved:
        cause = f"The outcome of some rows follows with certainty from {_titles(model, involved)}"
        if model.stratified:
            which = "which row of a set is its case" if model.is_matched else "which row ends first"
            cause = f"Wherever rows differ in {_titles(model, involved)}, that tells {which}"
    elif np.ptp(model.response.y) == 0:
        cause, advice = f"{model.response_title} is the same in every row", "Use rows in which it varies."
    else:
        cause, advice = "The counts above zero fit no such distribution", "Use another family for the counts."
    return _finding(model, cause, advice, remedies, involved)


def _titles(model: Model, terms: list[CodedTerm]) -> str:
    return listing((title_of_term(model, coded.term) for coded in terms), 5)


def _missing_outcome_phrase(model: Model, coded: CodedTerm, part: str) -> str | None:
    factor = model.frame.values[coded.term[0]]
    if model.is_censored and isinstance(factor, np.ndarray) and len(np.unique(factor)) == 2:
        factor = as_factor(factor)
    if len(coded.term) > 1 or not isinstance(factor, Factor):
        return None
    name, y = listing(model.labels.titles(names_in(measured_part(model.design.formula.response)))), model.response.y
    if model.is_censored:
        outcomes = {"always censored": model.response.observed}
    elif model.family.kind is Kind.PROPORTION:
        outcomes = {"always 0": y > 0, "always 1": y < 1}
    elif part == ZERO:
        outcomes = {"never zero": y == 0, "always zero": y > 0}
    elif model.family.kind is Kind.COUNT:
        outcomes = {"never above 1": y > 1} if model.family.traits & Trait.ZEROS else {"always zero": y > 0}
    elif model.family.kind is Kind.TRIALS:
        outcomes = {"never the event": y > 0, "the event every time": y < 1}
    elif model.family.kind is Kind.ORDERED:
        outcomes = {
            f"always {model.category_title(model.categories[end])}": y != end for end in (0, len(model.categories) - 1)
        }
    else:
        outcomes = {
            f"never {model.category_title(category)}": y == code for code, category in enumerate(model.categories)
        }
    for phrase, exceptions in outcomes.items():
        if len(empty := np.flatnonzero(np.bincount(factor.codes, exceptions, len(factor.levels)) == 0)):
            levels = listing((model.labels.level_of(coded.term[0], factor.levels[code]) for code in empty), last="or")
            return f"{name} is {phrase} where {title_of_term(model, coded.term)} is {levels}"
    return None


def _constant_outcome_phrase(model: Model, rows: Mask) -> str:
    y = model.response.y[rows]
    if model.family.mean_range[1] != 1:
        return "Every count is zero" if model.family.discrete else "Every amount is zero"
    return "The outcome never varies" if np.ptp(y) else "The event always occurs" if y[0] else "The event never occurs"


def _whole_levels_phrase(model: Model, involved: list[CodedTerm], rows: Mask) -> str | None:
    """The cause in words, if the separated rows are whole levels of a factor or whole cells of several."""
    for coded in involved:
        factors = [value for variable in coded.term if isinstance(value := model.frame.values[variable], Factor)]
        if len(factors) < len(coded.term):
            continue
        shape = [len(factor.levels) for factor in factors]
        cells = np.ravel_multi_index([factor.codes for factor in factors], shape)
        found = np.unique(cells[rows])
        events = np.bincount(cells, model.response.y)[found] / np.bincount(cells)[found]
        if np.array_equal(np.isin(cells, found), rows) and np.isin(events, (0, 1)).all():
            names = [
                ":".join(
                    model.labels.level_of(v, f.levels[code])
                    for v, f, code in zip(coded.term, factors, codes, strict=True)
                )
                for codes in zip(*np.unravel_index(found, shape), strict=True)
            ]
            where = f"{title_of_term(model, coded.term)} is {listing(names, last='or')}"
            return f"{_constant_outcome_phrase(model, rows)} where {where}"
    return None


def _separating_terms_phrase(model: Model, involved: list[CodedTerm], rows: Mask) -> str:
    alone = next((coded for coded in involved[:MOST_TERMS_TO_TRY] if _separates_alone(model, coded, rows)), None)
    names = [title_of_term(model, coded.term) for coded in ([alone] if alone else involved)]
    which = "every row" if rows.all() else counted(int(rows.sum()), "row")
    subject = f"{names[0]} predicts" if len(names) == 1 else f"Together, {listing(names, 8)} predict"
    return f"{subject} the outcome of {which} perfectly"


def _separates_alone(model: Model, coded: CodedTerm, rows: Mask) -> bool:
    """Whether this term and the intercept separate the same rows, judged on a sample of a large table."""
    if coded.width > 20:
        return False
    columns = sorted({*range(model.design.formula.intercept), *range(coded.start, coded.columns.stop)})
    sample = np.random.default_rng(0).permutation(model.n)[:1000]
    values = model.glm.likelihood.matrix.rows(sample).times(np.eye(model.design.width)[columns])
    separated, signs = rows[sample], np.where(model.response.y[sample] > 0, 1, -1)
    forward, held = (values * signs)[:, separated], values[:, ~separated]
    direction = most_separating_direction(np.hstack([forward, held, -held]))
    return bool(separated.any() and np.all(direction @ forward > 1e-6))
