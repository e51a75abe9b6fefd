"""The fitted equation in LaTeX. It is about the mean, so it has no error term."""

import math
from dataclasses import replace

import pandas as pd

from glmcore.design.coding import Coefficient, Part
from glmcore.explain.effects import variable_title
from glmcore.explain.labels import dates_note
from glmcore.families import Kind, Trait
from glmcore.formula.syntax import plain_name
from glmcore.models.model import Model

MOST_TERMS = 24
_LINKS = {
    "identity": "#",
    "log": r"\log #",
    "sqrt": r"\sqrt{#}",
    "inverse": r"\frac{1}{#}",
    "inverse_squared": r"\frac{1}{#^2}",
    "logit": r"\log\frac{#}{1-#}",
    "probit": r"\Phi^{-1}(#)",
    "cloglog": r"\log(-\log(1-#))",
    "cauchit": r"\tan(\pi(#-\tfrac12))",
}
_SPECIAL = {c: "\\" + c for c in "{}%&#_"}
_SPECIAL |= {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
# A dollar sign would end the formula in Markdown, even when escaped.
_SPECIAL |= {"$": r"\textdollar{}", "\n": " ", "\r": " "}


def escape_latex(text: str) -> str:
    return "".join(_SPECIAL.get(character, character) for character in text)


def _latex_text(text: str) -> str:
    return rf"\text{{{escape_latex(text)}}}"


def _latex_magnitude(value: float) -> str:
    mantissa, _, exponent = f"{abs(value):.5g}".partition("e")
    return rf"{mantissa}\times 10^{{{int(exponent)}}}" if exponent else mantissa


def _latex_product(part: Part, multiplier: str, coefficient: Coefficient) -> str:
    """The multiplier times each variable of the coefficient's term, in LaTeX."""
    factors = [multiplier]
    for variable, suffix in zip(coefficient.term, coefficient.suffixes, strict=False):
        if variable in part.design.levels:
            factors.append(f"[{_latex_text(variable_title(variable))}={_latex_text(suffix)}]")
        else:
            factors.append(_latex_text(plain_name(variable)) + (f"_{{{suffix}}}" if suffix.isdecimal() else ""))
    return "{" + r"\cdot ".join(factors) + "}"


def equations(model: Model, table: pd.DataFrame) -> list[str]:
    """The fitted equation, in LaTeX, of each part that has a formula. Empty if any estimate is not finite."""
    if not model.converged or model.fit.infinite.any():
        return []
    estimates = table["estimate"].to_numpy()
    found = []
    for part in model.parts:
        pieces = []
        for coefficient, value in zip(model.coefficients[part.columns], estimates[part.columns], strict=True):
            if coefficient.in_smooth:
                pieces.append(f"+ {_latex_text(plain_name(coefficient.term[0]))}")
            elif not (math.isnan(value) or (model.penalty and value == 0)) and (
                coefficient.term or coefficient.name.endswith("(Intercept)")
            ):
                sign = "- " if value < 0 else "+ "
                pieces.append(sign + _latex_product(part, _latex_magnitude(value), coefficient))
        if pieces := list(dict.fromkeys(pieces)):
            pieces += [f"+ {_latex_text(plain_name(offset))}" for offset in part.design.formula.offsets]
            pieces += _random_effect_terms(model) if part is model.parts[0] else []
            pieces = [*pieces[:MOST_TERMS], r"+ \cdots"] if len(pieces) > MOST_TERMS else pieces
            found.append(f"{_left_hand_side(model, part)} = {' '.join(pieces).removeprefix('+ ')}")
    if model.family.kind is Kind.ORDERED:
        at_most = _LINKS[model.link.name].replace("#", "p_j")
        found.insert(0, rf"{at_most} = \theta_j - \eta")
    return found


def _random_effect_terms(model: Model) -> list[str]:
    pieces = []
    for each in model.random_effects.terms if model.is_mixed else ():
        part = replace(model.parts[0], design=each.design)
        for coefficient in each.design.coefficients:
            subscript = f"{each.groups.name}, {coefficient.name}" if coefficient.term else each.groups.name
            pieces.append("+ " + _latex_product(part, f"b_{{{_latex_text(subscript)}}}", coefficient))
    return pieces


def _left_hand_side(model: Model, part: Part) -> str:
    if model.family.kind is Kind.ORDERED or (_linear_predictor_meaning(model) and len(model.parts) == 1):
        return r"\eta"
    if len(model.parts) > 1:
        return rf"\eta_{{{_latex_text(part.name or 'mean')}}}"
    return _LINKS[part.link].replace("#", r"\hat p" if model.is_share else r"\hat\mu")


def _linear_predictor_meaning(model: Model) -> str:
    """A sentence on η, for a model whose link gives no mean. Empty for any other."""
    name = model.response_title
    if model.stratified:
        what = f"odds of {name} are those of the row's set" if model.is_matched else "hazard is the baseline's"
        return f"The {what}, times exp(η)."
    if model.family.kind is Kind.TIME:
        error = "a standard normal" if model.family.name == "lognormal" else "the log of a standard exponential"
        return f"The log of {name} is η plus the scale times an error, which is {error} variable."
    if model.family.kind is Kind.PROPORTION and model.family.has_point_mass:
        ends = "It adds to the log odds of a 1, and takes from those of a 0."
        return f"η is the logit of the mean of {name} between 0 and 1. {ends}"
    return ""


def equation_legend(model: Model) -> str:
    """What the equations' symbols stand for, as plain text."""
    if model.family.kind is Kind.ORDERED:
        meaning = f"pⱼ is the chance that {model.response_title} is at most its j-th level, and θⱼ is that threshold."
    elif special := _linear_predictor_meaning(model):
        meaning = special + f" The log of {model.parts[-1].subject} has its own η." * (len(model.parts) > 1)
    elif len(model.parts) > 1:
        scale, parts = dict.fromkeys(["log", "logit"], "the log of "), [p for p in model.parts if p.subject][:4]
        clauses = (f"η for {p.name or 'the mean'} sets {scale.get(p.link, '')}{p.subject}" for p in parts)
        meaning = "; ".join(clauses) + "."
    elif model.is_share:
        meaning = f"p is the probability of {model.response_title}."
    elif model.family.traits & Trait.ZEROS or model.is_censored:
        meaning = f"μ is {model.parts[0].subject}."
    else:
        meaning = f"μ is the mean of {model.response_title}."
    brackets = any(part.design.levels for part in model.parts)
    meaning += " Each b is the row's own group's effect, which is normal with a mean of zero." * model.is_mixed
    meaning = f"{meaning} {dates_note(model)}".rstrip()
    return meaning + (" A bracket is 1 where it is true and 0 elsewhere." if brackets else "")
