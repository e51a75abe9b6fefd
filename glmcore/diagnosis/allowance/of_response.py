"""Allow for censoring, an exposure and limits, which can each call for another family."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from glmcore.diagnosis.allowance.base import AllowanceRule, Setting, Way
from glmcore.diagnosis.policy.thresholds import MOST_RANKS
from glmcore.diagnosis.refitting import Refits
from glmcore.families import FAMILIES, Kind
from glmcore.families.base import is_fractional
from glmcore.formula.censoring import Censoring
from glmcore.formula.editing import Outcome, with_exposure, with_outcome, with_random, with_term
from glmcore.formula.syntax import Constant, Name, Node, call, names_in
from glmcore.formula.terms import Formula
from glmcore.models.model import Model, ModelSpec
from glmcore.models.spec import Range
from glmcore.proposals.responses import PILE
from glmcore.study import CEILING, EVENT, EXPOSURE, FLOOR, Fact


def _in_family(setting: Setting, name: str, formula: Formula) -> Iterator[ModelSpec]:
    """The spec under another family, and then the same with its groups as clusters, which every family takes."""
    family, spec = FAMILIES[name], setting.spec
    formula = family.adapt_formula(formula, setting.model.family)
    spec = replace(spec, method=None).with_family(family, family.links[0])
    spec = replace(spec, correlation=None, covariance=spec.covariance if spec.cluster else None)
    yield spec.with_formula(formula)
    if setting.model.is_mixed and len(widest := setting.model.random_effects.groupings[-1].columns) == 1:
        yield replace(spec.with_formula(with_random(formula, ())), cluster=widest[0])


def _is_censored_by(setting: Setting, fact: Fact) -> bool:
    model = setting.model
    if not model.is_censored or fact.column not in names_in(setting.formula.response):
        return model.family.kind in (Kind.TRIALS, Kind.NOMINAL)
    value = fact.value if not isinstance(fact.value, str) or not setting.layout.is_number(fact.column) else None
    column = setting.layout.column(fact.column)
    ended = (column.astype(str) if isinstance(value, str) else column) == value
    return value is None or bool(np.array_equal(ended.to_numpy(bool, na_value=False), model.response.observed))


def _survival_models(setting: Setting, fact: Fact, refits: Refits) -> Iterator[Way]:
    model = setting.model
    formula = with_outcome(
        setting.formula, Outcome(setting.layout.response, censoring=Censoring(fact.column, fact.value))
    )
    own = [model.spec.family] * (model.family.kind is Kind.TIME)
    # Cox's model assumes no shape, but takes no random terms.
    for name in dict.fromkeys([*own, *(("weibull", "cox") if model.is_mixed else ("cox", "weibull"))]):
        yield from (Way(FAMILIES[name].a_model, spec) for spec in _in_family(setting, name, formula))


def is_count(model: Model) -> bool:
    """Whether the response counts something, whatever family it was given."""
    y, is_plain = model.response.y, isinstance(model.design.formula.response, Name)
    is_measured = model.family.kind is Kind.CONTINUOUS and is_plain and not model.is_censored
    return model.family.kind is Kind.COUNT or (is_measured and y.min() >= 0 and not is_fractional(y).any())


def _has_exposure(setting: Setting, fact: Fact) -> bool:
    return fact.column in (*setting.formula.names, setting.spec.weights)


def _offsets(setting: Setting, fact: Fact, refits: Refits) -> Iterator[Way]:
    model, name, spec = setting.model, fact.column, setting.spec
    if (amounts := setting.layout.numbers(name)) is None or not (amounts > 0).any():
        return
    if (amounts <= 0).any():  # where nothing could have been counted
        others = (each for each in spec.ranges if each.column != name)
        spec = replace(
            spec, ranges=(*others, Range(name, float(amounts[amounts > 0].min()), float(np.nanmax(amounts))))
        )
    formula, rate = with_exposure(setting.formula, name), f"rates per unit of {setting.title(name)}"
    if model.family.kind is Kind.COUNT or model.link.name == "log":
        formula = model.family.adapt_formula(formula, model.family, setting.formula)
        yield Way(rate, replace(spec, link=spec.link if model.family.two_part else "log").with_formula(formula))
    elif is_count(model):
        counts = _in_family(setting, "negative_binomial", formula)
        yield from (Way(f"a negative binomial model of {rate}", replace(each, ranges=spec.ranges)) for each in counts)
    logged = with_term(setting.formula, (call("log", Name(name)),))
    yield Way(f"a term for log({setting.title(name)})", spec.with_formula(logged))


def can_pass_limits(model: Model) -> bool:
    """Whether the model takes its response, as it stands, to be free to go beyond any limit."""
    is_plain = isinstance(model.design.formula.response, Name) and not model.is_censored
    return is_plain and model.family.kind is Kind.CONTINUOUS


def share_beyond(model: Model, low: float | None, high: float | None) -> float:
    """The share of rows that lie at a limit or, between two limits, that the model expects beyond them."""
    y, weights = model.response.y, model.response.counts
    shares = [(y <= (-np.inf if low is None else low)) | (y >= (np.inf if high is None else high))]
    if low is not None and high is not None and model.converged:
        shares.append((distribution := model.distribution()).cdf(low) + distribution.sf(high))
    return max(float(np.average(each, weights=weights)) for each in shares)


def _keeps_within_limits(setting: Setting, fact: Fact) -> bool:
    assert setting.study.limits is not None
    return not can_pass_limits(setting.model) or share_beyond(setting.model, *setting.study.limits) < PILE


def _bounded_models(setting: Setting, fact: Fact, refits: Refits) -> Iterator[Way]:
    assert setting.study.limits is not None and setting.layout.response is not None
    (low, high), y, name = setting.study.limits, setting.model.response.y, setting.layout.response
    choices, formula = [], setting.formula
    if len(np.unique(y)) <= MOST_RANKS:
        choices.append(("ordinal", formula))
    if low is not None and high is not None:
        share = formula.with_each_part(lambda part: replace(part, response=_as_share(name, low, high)))
        choices.append(("beta" if low < y.min() and y.max() < high else "ordered_beta", share))
    if low == 0 and (high is None or y.max() < high):
        choices.append(("tweedie" if is_fractional(y).any() else "negative_binomial", formula))
    for family, each in choices:
        yield from (Way(FAMILIES[family].a_model, spec) for spec in _in_family(setting, family, each))
    ends = Censoring(floor=low if low == y.min() else None, ceiling=high if high == y.max() else None)
    censored = with_outcome(formula, Outcome(name, censoring=ends))
    yield from (Way("a censored (Tobit) model", spec) for spec in _in_family(setting, "gaussian", censored))


def _as_share(name: str, low: float, high: float) -> Node:
    if (low, high) == (0, 1):
        return Name(name)
    shift = call("-", Constant(low)) if low > 0 else Constant(-low)
    above = call("(", call("+", Name(name), shift)) if low else Name(name)
    return call("I", call("/", above, Constant(high - low)))


RULES = {
    EVENT: AllowanceRule(_is_censored_by, _survival_models),
    EXPOSURE: AllowanceRule(_has_exposure, _offsets),
    **dict.fromkeys((FLOOR, CEILING), AllowanceRule(_keeps_within_limits, _bounded_models)),
}
