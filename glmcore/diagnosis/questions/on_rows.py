"""Questions on how the rows are related: in matched sets, in groups, over time or on a map."""

from collections.abc import Iterator

import numpy as np
from scipy import spatial, special

from glmcore.design.series import Series
from glmcore.diagnosis.allowance.base import Setting
from glmcore.diagnosis.allowance.of_rows import RULES
from glmcore.diagnosis.checks import serial_in_groups
from glmcore.diagnosis.checks.groups import GroupAnova, grouping_anovas
from glmcore.diagnosis.design_effects import moulton_factors
from glmcore.diagnosis.effect_change import coefficients_in_question, effects_in_question
from glmcore.diagnosis.finding import PendingTest
from glmcore.diagnosis.inputs.base import CheckInputs
from glmcore.diagnosis.model_layout import groupings_among, modelled_groupings
from glmcore.diagnosis.policy.thresholds import FALSE_ALARMS, WORTH_ASKING
from glmcore.diagnosis.questions.doubt import WRONG_MODEL, Choice, Doubt
from glmcore.diagnosis.study_phrases import group_title
from glmcore.proposals.groupings import FEWEST_GROUPS, CandidateGrouping, repeating_columns
from glmcore.proposals.predictors import positions
from glmcore.proposals.times import series_within, single_series
from glmcore.study import COORDINATES, GROUPS, MATCHED, TIME, Fact

NEIGHBOURS = 4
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
    study, layout = inputs.study, inputs.layout
    settled = list(groupings_among(layout, (*study.facts, *study.unsure)))
    for anova in grouping_anovas(inputs):
        if _is_worth_asking(anova) and not any(anova.labels.is_same(each.codes) for each in settled):
            settled.append(anova.labels)
            yield _group_doubt(inputs, anova)


def _is_worth_asking(anova: GroupAnova) -> bool:
    """Groups that a design shows are asked about whatever their residuals do, as a test of few groups is weak."""
    grouping = anova.labels
    signs = grouping.is_named + grouping.is_balanced + bool(grouping.held)
    if len(grouping.columns) > 1:
        return anova.p_value < WORTH_ASKING * (signs > 1 or FALSE_ALARMS)
    if grouping.is_named and grouping.is_designed and (signs > 1 or grouping.count >= FEWEST_GROUPS):
        return True
    return anova.p_value < (WORTH_ASKING if signs else WORTH_ASKING * FALSE_ALARMS)


def _group_doubt(inputs: CheckInputs, anova: GroupAnova) -> Doubt:
    model, grouping = inputs.model, anova.labels
    title = group_title(model.labels, grouping.columns)
    asked = f"Do rows with the same {title} belong together, as when they were measured, sampled or treated together?"
    given = [name for name in effects_in_question(model, inputs.study) if name in grouping.held]
    if given and len(np.unique(inputs.layout.values(given[0]))) < grouping.count:
        effect = model.labels.title(given[0])
        asked = f"{effect} is the same throughout each {title}. Do the rows of one {title} belong together?"
    factors = moulton_factors(inputs, grouping.codes, anova.correlation)[coefficients_in_question(model, inputs.study)]
    off = np.abs(np.log(factors[np.isfinite(factors)])).max(initial=0)
    harm = Z * np.expm1(off) + anova.correlation + _prior(grouping)
    choices: tuple[Choice, ...] = (("Yes", (Fact(GROUPS, grouping.name),)),)
    return Doubt(asked, choices, "the model should allow for them, or its intervals cannot be trusted", float(harm))


def _prior(grouping: CandidateGrouping) -> float:
    """A column that is named as a unit, and holds a predictor, is far likelier to be one than any other."""
    return grouping.is_named * (1 + bool(grouping.held) + (grouping.count >= FEWEST_GROUPS))


def time(inputs: CheckInputs) -> Iterator[Doubt]:
    model, study, layout = inputs.model, inputs.study, inputs.layout
    if study.time or model.correlation:
        return
    groupings = [*modelled_groupings(model, layout), *groupings_among(layout, study.facts)]
    groupings.sort(key=lambda each: -each.count)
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
