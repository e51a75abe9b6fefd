"""Each effect in one true sentence."""

import math

from glmcore.design.coding import Part
from glmcore.errors import listing
from glmcore.explain.effects import Effect, is_logged, is_standardised, ratio_name, reference_level, variable_title
from glmcore.explain.numbers import interval, number, percent, ratio, short
from glmcore.formula.syntax import Call, Name, names_in
from glmcore.models.base import Model


def sentences(model: Model, effects: list[Effect], level: float) -> list[tuple[Part, list[str]]]:
    """For each part of the model, what its coefficients say. Terms that only make sense together share a sentence."""
    told = []
    for part in model.parts:
        lines = [_sentence(model, effect, level) for effect in effects if effect.part is part]
        if lines := [line for line in dict.fromkeys(lines) if line]:
            told.append((part, lines))
    return told


def _sentence(model: Model, effect: Effect, level: float) -> str:
    term = effect.coefficient.term
    columns = names_in(*term)
    if effect.role == "aliased":
        return f"{effect.label} cannot be estimated: the terms before it already hold all that it could tell."
    if effect.role == "infinite":
        return f"{effect.label} has no finite estimate."
    if effect.role == "curve" and len(term) == 1:
        return f"The effect of {listing(columns)} is a curve, which no one number describes. See its plot."
    if len(term) > 1:
        first, *others = map(variable_title, term)
        return f"The effect of {first} depends on {listing(others)}, so no one number describes it."
    if effect.role == "baseline" and term:
        return f"Each level of {variable_title(term[0])} has its own baseline, which is not a comparison."
    if effect.role != "single":
        return ""
    return f"{_change(effect)} goes with {_size(model, effect, level)}.{_doubling(effect)}"


def _change(effect: Effect) -> str:
    (variable,), (suffix,) = effect.coefficient.term, effect.coefficient.suffixes
    label = variable_title(variable)
    if variable in effect.part.design.levels:
        return f"Having {label} = {suffix}, rather than {reference_level(effect.part, variable)},"
    if is_logged(variable):
        factor = effect.detail.removeprefix("per ×")
        rise = "doubling" if effect.detail == "per doubling" else f"{factor}-fold rise"
        return f"Each {rise} of {names_in(variable)[0]}"
    if is_standardised(variable) and isinstance(variable, Call):
        return f"Each rise of one standard deviation in {variable_title(variable.arguments[0])}"
    return f"Each rise of {short(effect.step)} in {label}"


def _size(model: Model, effect: Effect, level: float) -> str:
    subject, is_ratio = effect.part.subject, ratio_name(model, effect.part) is not None
    write = ratio if is_ratio else number
    span = f" ({percent(level)} interval {ends})" if (ends := interval(effect.low, effect.high, write)) else ""
    if is_ratio:
        return f"{ratio(effect.value)} times {subject}{span}"
    return f"a change of {'+' if effect.value > 0 else ''}{number(effect.value)} in {subject}{span}"


def _doubling(effect: Effect) -> str:
    (variable,) = effect.coefficient.term
    is_line = isinstance(variable, Name) and variable not in effect.part.design.levels
    if effect.part.link != "log" or not is_line or not abs(effect.estimate) > 1e-300:
        return ""
    change = "doubles" if effect.estimate > 0 else "halves"
    return f" At that rate it {change} with every {number(math.log(2) / abs(effect.estimate))} of {effect.label}."
