"""Allow for confounders, categories and positions, each of which is a term of the formula."""

from collections.abc import Iterator

from glmcore.diagnosis.allowance.base import AllowanceRule, Setting, Way
from glmcore.diagnosis.model_layout import factor_columns, grouping_of
from glmcore.diagnosis.refitting import Refits
from glmcore.formula.editing import variables_of, with_random, with_surface, with_term, with_variable, without_columns
from glmcore.formula.syntax import Constant, Name, Node, call, names_in
from glmcore.formula.values import Factor
from glmcore.study import CATEGORIES, CONFOUNDERS, COORDINATES, Fact


def as_factor_variable(setting: Setting, name: str) -> Node:
    return call("factor", Name(name)) if setting.layout.is_number(name) else Name(name)


def _is_adjusted_for(setting: Setting, fact: Fact) -> bool:
    """Whether the column is a term, or is the same throughout each stratum or each level of a factor."""
    layout = setting.layout
    if fact.column in (*layout.predictors, *layout.taken, layout.response):
        return True
    names = [*factor_columns(setting.model), ":".join(names_in(*setting.formula.strata_variables))]
    groupings = filter(None, (grouping_of(layout, name) for name in names if name))
    return any(grouping.is_constant(layout.values(fact.column)) for grouping in groupings)


def _adjustments(setting: Setting, fact: Fact, refits: Refits) -> Iterator[Way]:
    name, study = fact.column, setting.study
    is_factor = name in (*study.groups, *study.categories)
    formula = with_term(setting.formula, (as_factor_variable(setting, name) if is_factor else Name(name),))
    kept = (term for term in formula.random if term.slopes or names_in(*term.group) != [name])
    spec = setting.spec.with_formula(with_random(formula, kept))
    yield Way(f"a term for {setting.title(name)}", spec, must_not_add=("aliased",))


def _is_factor(setting: Setting, fact: Fact) -> bool:
    values = setting.model.frame.values
    return all(isinstance(values[node], Factor) for node in variables_of(setting.formula, fact.column))


def _factors(setting: Setting, fact: Fact, refits: Refits) -> Iterator[Way]:
    formula = with_variable(setting.formula, fact.column, as_factor_variable(setting, fact.column))
    yield Way(f"a level for each value of {setting.title(fact.column)}", setting.spec.with_formula(formula), ())


def _has_surface(setting: Setting, fact: Fact) -> bool:
    pair = {fact.column, fact.value}
    is_joined = any(pair <= set(names_in(*term)) for term in setting.formula.terms)
    return is_joined or pair <= set(factor_columns(setting.model)) or not pair.isdisjoint(setting.study.effects)


def _surfaces(setting: Setting, fact: Fact, refits: Refits) -> Iterator[Way]:
    pair = [fact.column, str(fact.value)]
    phrase = f"surface over {' and '.join(map(setting.title, pair))}"
    yield Way(f"a smooth {phrase}", setting.spec.with_formula(with_surface(setting.formula, pair)))
    formula = with_term(without_columns(setting.formula, pair), tuple(map(Name, pair)))
    for name in pair:
        formula = with_term(formula, (call("poly", Name(name), Constant(2.0)),))
    yield Way(f"a quadratic {phrase}", setting.spec.with_formula(formula))


RULES = {
    CONFOUNDERS: AllowanceRule(_is_adjusted_for, _adjustments),
    CATEGORIES: AllowanceRule(_is_factor, _factors),
    COORDINATES: AllowanceRule(_has_surface, _surfaces),
}
