"""Questions on how the rows are related: in matched sets, in groups, over time or on a map."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from scipy import spatial, special

from glmcore.design.series import Series
from glmcore.diagnosis.allowance.base import Setting
from glmcore.diagnosis.allowance.of_rows import RULES
from glmcore.diagnosis.checks import serial_in_groups
from glmcore.diagnosis.design_effects import moulton_factors
from glmcore.diagnosis.effect_change import coefficients_in_question, effects_in_question
from glmcore.diagnosis.finding import PendingTest, rounded
from glmcore.diagnosis.group_anova import GroupAnova, GroupTests
from glmcore.diagnosis.inputs.base import CheckInputs
from glmcore.diagnosis.model_layout import factor_columns, grouping_of, groupings_among, known_groupings
from glmcore.diagnosis.policy.thresholds import FAILS_ALONE, FALSE_ALARMS, UNWIDENED, WORTH_ASKING
from glmcore.diagnosis.questions.doubt import WRONG_MODEL, Choice, Doubt
from glmcore.diagnosis.study_phrases import group_title
from glmcore.errors import listing
from glmcore.proposals.groupings import (
    FEWEST_BLOCKS,
    FEWEST_GROUPS,
    CandidateGrouping,
    repeating_columns,
    subdivision,
    whole_plots,
    widest_first,
)
from glmcore.proposals.predictors import positions
from glmcore.proposals.times import series_within, single_series
from glmcore.study import COORDINATES, GROUPS, MATCHED, TIME, Fact

MOST_COLUMNS, MOST_FACTORS, NEIGHBOURS = 8, 3, 4
Z = 2  # about the standard errors from an estimate to the end of its interval


def matched_sets(inputs: CheckInputs) -> Iterator[Doubt]:
    model, study = inputs.model, inputs.study
    if study.matched or not model.is_binary or model.is_matched:
        return
    found = [each for each in repeating_columns(inputs.layout) if each.are_matched_sets(inputs.response.y)]
    if found and study.is_open(fact := Fact(MATCHED, max(found, key=lambda each: each.count).name)):
        asked = f"Was each case matched to its own controls, with {model.labels.title(fact.column)} marking the sets?"
        yield Doubt(asked, (("Yes", (fact,)),), "cases must be compared within their sets", WRONG_MODEL)


def groups(inputs: CheckInputs) -> Iterator[Doubt]:
    """One question for each column, which offers its own groups and those that it forms within another's."""
    layout, tests = inputs.layout, GroupTests(inputs)
    asked = list(groupings_among(layout, inputs.study.unsure))
    factors = list(filter(None, (grouping_of(layout, name) for name in factor_columns(inputs.model)[:MOST_FACTORS])))
    columns = list(repeating_columns(layout, inputs.total, fewest=2))
    looks = sorted(tests.quick(columns), key=lambda look: not look.labels.is_named)
    plausible = (look for look in looks if look.labels.could_be_reused or _could_mark_groups(look.labels))
    for look in islice(plausible, MOST_COLUMNS):
        if any(look.labels.is_same(each.codes) for each in asked) or not (own := tests.exact(look)):
            continue
        wider = (each for each in tests.known if len(each.columns) == 1 and widest_first(each, own.labels)[0] is each)
        outer = [[each] for each in (*wider, *factors)]
        outer += [factors] * (len(factors) > 1)
        cells = _best_subdivision(tests, own, outer if own.labels.could_be_reused else [[each] for each in factors])
        is_likely = _could_mark_groups(own.labels) and _is_worth_asking(own)
        if is_likely or (cells and own.labels.could_be_reused):
            asked += [own.labels, *([cells.labels] if cells else [])]
            yield _group_doubt(inputs, own, cells, is_likely, factors)


def _could_mark_groups(grouping: CandidateGrouping) -> bool:
    return grouping.labelled >= FEWEST_BLOCKS and grouping.is_label


def _best_subdivision(tests: GroupTests, own: GroupAnova, outer: list[list[CandidateGrouping]]) -> GroupAnova | None:
    """The smaller groups that add most to a column's own, if that is beyond chance."""
    looks = tests.quick(filter(None, (subdivision(each, own.labels) for each in outer)))
    best = min(filter(None, map(tests.exact, looks)), key=lambda cells: cells.beyond(own), default=None)
    return best if best and best.beyond(own) * len(looks) < FALSE_ALARMS else None


def _is_worth_asking(anova: GroupAnova) -> bool:
    """Groups that a design shows are asked about whatever their residuals do, as a test of few groups is weak."""
    grouping = anova.labels
    signs = grouping.is_named + grouping.is_balanced + bool(grouping.held)
    if grouping.is_named and grouping.is_designed and (signs > 1 or grouping.labelled >= FEWEST_GROUPS):
        return True
    return anova.p_value < (WORTH_ASKING if signs else FAILS_ALONE)


def _group_doubt(
    inputs: CheckInputs, own: GroupAnova, cells: GroupAnova | None, is_likely: bool, factors: list[CandidateGrouping]
) -> Doubt:
    model, study, grouping = inputs.model, inputs.study, own.labels
    title, fact = group_title(model.labels, grouping.columns), Fact(GROUPS, grouping.name)
    asked = f"Were the rows of each {title} measured, sampled or treated together?"
    if given := [name for name in effects_in_question(model, inputs.study) if name in grouping.held]:
        asked = f"Each {title} has one value of {model.labels.title(given[0])}. Do its rows belong together?"
    choices: list[Choice] = [("Yes", (fact,))]
    condition, at_stake = "If so", 0
    if cells:
        inner, outer = Fact(GROUPS, cells.labels.name), listing(model.labels.titles(cells.labels.columns[:-1]))
        afresh = [(f"Yes, numbered afresh in each {outer}", (inner,))] * grouping.could_be_reused
        both = [(f"Yes, and split by {outer}", (fact, inner))] * is_likely
        choices = [*choices, *both, *afresh] if is_likely else [*afresh, *choices]
        if _harm_of_groups(inputs, cells) > 2 * _harm_of_groups(inputs, own) or not is_likely:
            condition, at_stake = f"If so within each {outer}", int(is_likely)
    elif plots := whole_plots(factors, grouping):  # which are few, so their residuals seldom show them
        outer = listing(model.labels.titles(plots.columns[:-1]))
        choices.append((f"Yes, and split by {outer}", (fact, Fact(GROUPS, plots.name))))
    harm = max(_harm_of_groups(inputs, each) for each in filter(None, (own, cells))) + _prior(grouping)
    is_time = any(fact.role == TIME and fact.column == grouping.name for fact in (*study.facts, *study.unsure))
    is_slight = is_time or not (grouping.is_named or grouping.is_balanced or grouping.held)
    stakes = "the model should allow for that, though little changes"
    if (widening := _widening(inputs, cells if cells and condition != "If so" else own)) > UNWIDENED:
        stakes = f"an interval may be off by a factor of {rounded(widening)}"
    return Doubt(asked, tuple(choices), stakes, harm, "No", condition, at_stake, needs_stakes=is_slight)


def _interval_factors(inputs: CheckInputs, anova: GroupAnova) -> np.ndarray:
    """The factors by which these groups would widen the intervals of the effects in question."""
    factors = moulton_factors(inputs, anova.labels.codes, anova.correlation)
    return factors[coefficients_in_question(inputs.model, inputs.study) & np.isfinite(factors)]


def _widening(inputs: CheckInputs, anova: GroupAnova) -> float:
    """The greatest of those factors, or of their inverses."""
    return float(np.exp(np.abs(np.log(_interval_factors(inputs, anova))).max(initial=0)))


def _harm_of_groups(inputs: CheckInputs, anova: GroupAnova) -> float:
    """How far the end of an interval would move, in standard errors. So one that is too narrow can do far more."""
    return Z * float(np.abs(_interval_factors(inputs, anova) - 1).max(initial=0)) + anova.correlation


def _prior(grouping: CandidateGrouping) -> float:
    """A column that is named as a unit, and holds a predictor, is far likelier to be one than any other."""
    return grouping.is_named * (1 + bool(grouping.held) + (grouping.labelled >= FEWEST_GROUPS))


def time(inputs: CheckInputs) -> Iterator[Doubt]:
    model, study, layout = inputs.model, inputs.study, inputs.layout
    if study.time or model.correlation:
        return
    groupings = sorted(known_groupings(model, layout, study), key=lambda each: -each.count)
    within = ((each, found) for each in groupings for found in series_within(layout, each.codes)[:1])
    grouping, found = next(within, None) or (None, next(iter(single_series(layout)), None))
    if found is None or not study.is_open(fact := Fact(TIME, found.name)):
        return
    correlation, p_value = _lag_one(inputs, found.series, is_centred=grouping is not None)
    if grouping and isinstance(test := serial_in_groups.CHECK(inputs), PendingTest):
        p_value = min(p_value, test.p_value)
    elif RULES[TIME].is_met(Setting(model, study), fact):
        return
    if p_value < WORTH_ASKING or (found.is_clear and grouping is None):
        title = model.labels.title(found.name)
        asked = f"Are the rows one series, measured again and again over {title}?"
        if grouping:
            asked = f"Was each {group_title(model.labels, grouping.columns)} followed in time, over {title}?"
        harm = Z * (np.sqrt((1 + abs(correlation)) / (1 - abs(correlation))) - 1) + 2 * found.is_clear
        yield Doubt(asked, (("Yes", (fact,)),), "rows that are close in time say less than they seem to", float(harm))


def _lag_one(inputs: CheckInputs, series: Series, is_centred: bool) -> tuple[float, float]:
    """The correlation of each residual with the next in its series, and the p-value of its being above zero."""
    residuals, (earlier, later) = inputs.winsorised_residuals[0], series.pairs
    if is_centred:
        residuals = residuals - (np.bincount(series.codes, residuals) / np.bincount(series.codes))[series.codes]
    correlation = float(np.nan_to_num(np.mean(residuals[earlier] * residuals[later]) / np.mean(residuals**2)))
    correlation += series.count / len(earlier)  # which centring takes off
    return float(np.clip(correlation, -0.9, 0.9)), float(special.ndtr(-correlation * np.sqrt(len(earlier))))


def position(inputs: CheckInputs) -> Iterator[Doubt]:
    model, study, layout = inputs.model, inputs.study, inputs.layout
    for pair in () if study.coordinates else positions(layout):
        fact = Fact(COORDINATES, *pair)
        if not study.is_open(fact) or not set(pair).isdisjoint(study.effects):
            return
        rows = inputs.sample()
        places = np.column_stack([layout.column(name).to_numpy(float, na_value=np.nan)[rows] for name in pair])
        correlation, p_value = _among_neighbours(places, inputs.winsorised_residuals[0][rows])
        if p_value < FALSE_ALARMS:
            first, second = model.labels.titles(pair)
            asked = f"Do {first} and {second} say where each row lies, as in a field or on a map?"
            yield Doubt(
                asked, (("Yes", (fact,)),), "neighbours are alike, which the model should allow for", 8 * correlation
            )
            return


def _among_neighbours(places: np.ndarray, residuals: np.ndarray) -> tuple[float, float]:
    """Moran's (1950) correlation between each place and its nearest others, and the p-value of its being above zero."""
    known = np.isfinite(places).all(axis=1)
    places, codes = np.unique(places[known], axis=0, return_inverse=True)
    if len(places) < 4 * NEIGHBOURS:
        return 0, 1
    means = np.bincount(codes, residuals[known]) / np.bincount(codes)
    means, places = means - means.mean(), places / places.std(axis=0)
    nearest = spatial.KDTree(places).query(places, NEIGHBOURS + 1)[1][:, 1:]
    correlation = float(np.mean(means[:, None] * means[nearest]) / np.mean(means**2))
    return correlation, float(special.ndtr(-correlation * np.sqrt(len(places) * NEIGHBOURS / 2)))
