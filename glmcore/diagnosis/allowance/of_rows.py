"""Allow for rows that belong together: in groups, in matched sets, or in a series over time."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from glmcore.design.series import Series
from glmcore.diagnosis.allowance.base import AllowanceRule, Setting, Way
from glmcore.diagnosis.allowance.of_predictors import as_factor_variable
from glmcore.diagnosis.model_layout import (
    factor_columns,
    grouping_of,
    groupings_among,
    modelled_groupings,
    variables_of_grouping,
)
from glmcore.diagnosis.policy.thresholds import ENOUGH_TO_CLUSTER
from glmcore.diagnosis.refitting import Refits, aic_saving
from glmcore.diagnosis.remedies import takes_random_terms
from glmcore.diagnosis.study_phrases import group_title
from glmcore.formula.correlation import AR1, CorrelationTerm
from glmcore.formula.editing import variables_of, with_random, with_strata, with_term, without_columns
from glmcore.formula.random_terms import RandomTerm
from glmcore.formula.syntax import Name, Node, is_call, names_in
from glmcore.proposals.groupings import FEWEST_GROUPS, CandidateGrouping
from glmcore.proposals.times import read_times
from glmcore.study import GROUPS, MATCHED, TIME, Fact

MOST_PERIODS = 15  # that each get a term of their own


def allows_for_grouping(setting: Setting, grouping: CandidateGrouping) -> bool:
    """Whether the groups are in the model, or lie within its clusters, or hold whole levels of one of its factors."""
    layout, cluster = setting.layout, setting.spec.cluster
    if grouping.count in (1, layout.n):
        return True
    if cluster and grouping.is_constant(layout.values(cluster)):
        return True
    if any(grouping.is_same(each.codes) for each in modelled_groupings(setting.model, layout)):
        return True
    factors = filter(None, (grouping_of(layout, name) for name in factor_columns(setting.model)))
    return any(factor.is_constant(grouping.codes) for factor in factors)


def _has_groups(setting: Setting, fact: Fact) -> bool:
    grouping = grouping_of(setting.layout, fact.column)
    return grouping is None or allows_for_grouping(setting, grouping)


def _group_terms(setting: Setting, fact: Fact, refits: Refits) -> Iterator[Way]:
    """A factor for very few groups, or else a random intercept, or else clustered errors."""
    grouping = grouping_of(setting.layout, fact.column)
    assert grouping is not None
    model, spec, formula = setting.model, setting.spec, setting.formula
    title, name = group_title(model.labels, grouping.columns), grouping.name
    if len(grouping.columns) == 1 and name in setting.layout.predictors and name not in setting.study.effects:
        formula = formula if name == setting.study.time else without_columns(formula, [name])  # a label is no amount
    factors, random, clustered = [], [], []
    if len(grouping.columns) == 1:
        factor = with_term(formula, (as_factor_variable(setting, name),))
        factors = [Way(f"a term for each {title}", spec.with_formula(factor))]
        errors = replace(spec, cluster=name, covariance=None, correlation=None)
        clustered = [Way(f"errors clustered by {title}", errors.with_formula(formula))]
    if model.penalty:
        yield from (replace(way, phrase=f"folds that keep each {title} whole") for way in clustered)
        return
    if takes_random_terms(model):
        intercept = with_random(formula, [*formula.random, RandomTerm(variables_of_grouping(grouping))])
        errors = replace(spec, covariance=spec.covariance if spec.cluster else None)
        random = [Way(f"a random intercept for {title}", errors.with_formula(intercept))]
    if grouping.labelled < FEWEST_GROUPS:
        yield from (*factors, *random, *clustered)
    else:
        yield from (
            *random,
            *((*factors, *clustered) if grouping.labelled < ENOUGH_TO_CLUSTER else (*clustered, *factors)),
        )


def _has_matched_sets(setting: Setting, fact: Fact) -> bool:
    if not setting.model.is_binary:
        return _has_groups(setting, fact)
    sets = grouping_of(setting.layout, fact.column)
    strata = grouping_of(setting.layout, ":".join(names_in(*setting.formula.strata_variables)))
    return sets is None or bool(strata and sets.is_same(strata.codes))


def _matched_models(setting: Setting, fact: Fact, refits: Refits) -> Iterator[Way]:
    if not setting.model.is_binary:
        yield from _group_terms(setting, fact, refits)
        return
    sets = grouping_of(setting.layout, fact.column)
    assert sets is not None
    # What the sets were matched on is the same throughout each, so it has no effect to estimate.
    matched_on = [name for name in setting.layout.predictors if sets.is_constant(setting.layout.values(name))]
    formula = with_strata(with_random(without_columns(setting.formula, matched_on), ()), [fact.column])
    spec = replace(setting.spec, family="binomial", link="logit", method=None, covariance=None, cluster=None)
    yield Way(f"comparisons within each {setting.title(fact.column)}", spec.with_formula(formula))


def series_of(setting: Setting, time: str) -> tuple[CandidateGrouping | None, Series] | None:
    """The widest groups within which a time does not repeat, or none for one series, and the series."""
    layout = setting.layout
    if (times := read_times(layout, time)) is None:
        return None
    groupings = [*groupings_among(layout, setting.study.facts), *modelled_groupings(setting.model, layout)]
    for grouping in (None, *sorted(groupings, key=lambda each: each.count)):
        series = Series(np.zeros(layout.n, dtype=np.intp) if grouping is None else grouping.codes, times)
        if len(series.gaps) and series.gaps.all():
            return grouping, series
    return None


def _has_time(setting: Setting, fact: Fact) -> bool:
    spec, slopes = setting.spec, names_in(*(node for term in setting.formula.random for node in term.variables))
    if spec.correlation or spec.covariance == "HAC" or spec.cluster not in (None, fact.column) or fact.column in slopes:
        return True
    if (found := series_of(setting, fact.column)) is None:
        return not _is_in_order(setting, fact.column) or bool(modelled_groupings(setting.model, setting.layout))
    # Two visits have one correlation, which their group's term gives them.
    return found[0] is not None and found[0].sizes.max() <= 2


def _is_in_order(setting: Setting, time: str) -> bool:
    steps = np.diff(times) if (times := read_times(setting.layout, time)) is not None else np.array([1, -1])
    return bool((steps >= 0).all() or (steps <= 0).all())


def _serial_models(setting: Setting, fact: Fact, refits: Refits) -> Iterator[Way]:
    timed = _with_course(_with_fixed_periods(setting, fact.column, refits), fact.column, refits)
    term = f"a term for {setting.title(fact.column)}, with " * (timed.model is not setting.model)
    return (replace(way, phrase=term + way.phrase) for way in _serial_ways(timed, fact.column, refits))


def _serial_ways(setting: Setting, time: str, refits: Refits) -> Iterator[Way]:
    model, spec = setting.model, setting.spec
    found, over = series_of(setting, time), f"over {setting.title(time)}"
    grouping = found[0] if found else None
    modelled = []
    if found and model.is_linear:
        term = CorrelationTerm(AR1, Name(time), variables_of_grouping(grouping) if grouping else ())
        modelled.append(Way(f"AR(1) residuals {over}", replace(spec, covariance=None, correlation=str(term))))
    if grouping is None:
        yield from modelled
        yield from _errors_of_one_series(setting) if _is_in_order(setting, time) else ()
        return
    modelled += _random_slopes(setting, grouping, time)
    clustered = [
        Way(f"errors clustered by {setting.title(each.name)}", replace(spec, cluster=each.name, covariance=None))
        for each in (grouping, *modelled_groupings(model, setting.layout))
        if len(each.columns) == 1 and grouping.is_constant(each.codes)
    ]
    if len(modelled) > 1:
        modelled.sort(key=lambda way: -np.nan_to_num(refits.aic_saving(way.spec), nan=-np.inf))
    is_sure = model.is_linear or grouping.labelled < ENOUGH_TO_CLUSTER
    yield from (*modelled, *clustered) if is_sure else (*clustered, *modelled)


def _errors_of_one_series(setting: Setting) -> Iterator[Way]:
    """Newey–West errors take no random terms, so a model's years become clusters, and its seasons factors."""
    groupings = modelled_groupings(setting.model, setting.layout) if setting.model.is_mixed else []
    if any(len(each.columns) > 1 for each in groupings):
        return
    stretches = next((each for each in groupings if each.stands_together), None)
    formula = with_random(setting.formula, ())
    for each in groupings:
        formula = formula if each is stretches else with_term(formula, (as_factor_variable(setting, each.name),))
    spec = setting.spec.with_formula(formula) if groupings else setting.spec
    if stretches:
        yield Way(
            f"errors clustered by {setting.title(stretches.name)}",
            replace(spec, cluster=stretches.name, covariance=None),
        )
    else:
        yield Way("Newey–West errors", replace(spec, covariance="HAC"))


def _with_fixed_periods(setting: Setting, time: str, refits: Refits) -> Setting:
    """The model with a term for each period in place of their random intercept, which would cross every series."""
    formula = setting.formula
    if len(kept := [term for term in formula.random if names_in(*term.group) != [time]]) == len(formula.random):
        return setting
    formula = with_random(formula, kept)
    formula = formula if time in setting.study.effects else without_columns(formula, [time])
    fixed = refits.of(setting.spec.with_formula(with_term(formula, (as_factor_variable(setting, time),))))
    return setting if fixed is None else Setting(fixed, setting.study)


def _with_course(setting: Setting, time: str, refits: Refits) -> Setting:
    """The model with the course over time that the groups share, which would otherwise pass for their correlation.

    Only where the effects compare whole groups, as time could be the very path of an effect within them.
    """
    found, layout = series_of(setting, time), setting.layout
    if not found or not (grouping := found[0]) or time in layout.predictors:
        return setting
    compared = [name for name in setting.study.effects if name in layout.predictors] or layout.predictors
    if not all(grouping.is_constant(layout.values(name)) for name in compared):
        return setting
    nodes: list[Node] = [Name(time)] * layout.is_number(time)
    nodes += [as_factor_variable(setting, time)] * (len(np.unique(found[1].times)) <= MOST_PERIODS)
    models = filter(None, (refits.of(setting.spec.with_formula(with_term(setting.formula, (node,)))) for node in nodes))
    savings = {each: aic_saving(setting.model, each) for each in models if not each.fit.aliased.any()}
    best = max((each for each in savings if savings[each] > 0), key=savings.__getitem__, default=setting.model)
    return Setting(best, setting.study)


def _random_slopes(setting: Setting, grouping: CandidateGrouping, time: str) -> list[Way]:
    """The way in which each group has its own trend, if the model has one trend and an intercept for each group."""
    terms, nodes = list(setting.formula.random), variables_of(setting.formula, time)
    places = [i for i, term in enumerate(terms) if set(names_in(*term.group)) == set(grouping.columns)]
    if not (places and nodes and setting.layout.is_number(time)):
        return []
    node = nodes[0] if is_call(nodes[0], "log") else Name(time)
    terms[places[0]] = replace(terms[places[0]], slopes=(*terms[places[0]].slopes, (node,)))
    phrase = f"a trend over {setting.title(time)} for each {group_title(setting.model.labels, grouping.columns)}"
    return [Way(phrase, setting.spec.with_formula(with_random(setting.formula, terms)))]


RULES = {
    GROUPS: AllowanceRule(_has_groups, _group_terms),
    MATCHED: AllowanceRule(_has_matched_sets, _matched_models),
    TIME: AllowanceRule(_has_time, _serial_models),
}
