"""Questions on single columns: whether an unused one is a cause, and whether a number only names categories."""

from collections.abc import Iterator

import numpy as np

from glmcore.diagnosis.effect_change import coefficients_in_question, effects_in_question
from glmcore.diagnosis.inputs.base import CheckInputs
from glmcore.diagnosis.model_layout import modelled_groupings
from glmcore.diagnosis.policy.thresholds import FALSE_ALARMS, MOVED_BY_A_COLUMN, RESTATES, WORTH_ASKING
from glmcore.diagnosis.questions.doubt import Choice, Doubt
from glmcore.diagnosis.score_tests import AddedColumns, ScoreTest
from glmcore.errors import listing
from glmcore.formula.syntax import Name
from glmcore.formula.values import level_name
from glmcore.proposals import names
from glmcore.proposals.groupings import MANY_GROUPS, MOST_UNLABELLED
from glmcore.proposals.predictors import could_be_categories
from glmcore.study import CATEGORIES, CONFOUNDERS, Fact
from glmcore.support.arrays import Floats, is_constant_within

MOST_VALUES = 20_000_000  # of unused columns, that are looked through
MOST_ASKED, AT_A_TIME = 4, 2  # unused columns
CLEAR = 1.96


def confounders(inputs: CheckInputs) -> Iterator[Doubt]:
    model, study, layout = inputs.model, inputs.study, inputs.layout
    said = sum(fact.role == CONFOUNDERS for fact in (*study.facts, *study.denied, *study.unsure))
    if not (effects := effects_in_question(model, study)) or said >= MOST_ASKED:
        return
    used = {*inputs.formula.names, *(name for each in modelled_groupings(model, layout) for name in each.columns)}
    used |= {fact.column for fact in study.facts}
    free = [name for name in layout.unused if name not in used and study.is_open(Fact(CONFOUNDERS, name))]
    harms = {name: _harm_of_omitting(inputs, name) for name in free[: max(MOST_VALUES // inputs.n, 20)]}
    if not (chosen := sorted(filter(harms.__getitem__, harms), key=lambda name: -harms[name])[:AT_A_TIME]):
        return
    facts, titles = [Fact(CONFOUNDERS, name) for name in chosen], model.labels.titles(chosen)
    choices: list[Choice] = [("A cause", (facts[0],))]
    if len(chosen) > 1:
        choices = [(f"Only {title}", (fact,)) for title, fact in zip(titles, facts, strict=True)]
        choices.append(("Both are causes", tuple(facts)))
    effect, response = listing(model.labels.titles(effects), 2, "or"), model.labels.title(study.response or "")
    asked = f"Is {listing(titles, last='or')} a cause of {response}, and not a consequence of it or of {effect}?"
    no, condition = ("Neither", f"If {titles[0]} is") if len(chosen) > 1 else ("No", "If so")
    harm = harms[chosen[0]] / (1 + said)  # the columns that move an effect most are often its consequences
    yield Doubt(asked, tuple(choices), "the effect must be adjusted for it", harm, no, condition)


def _harm_of_omitting(inputs: CheckInputs, name: str) -> float:
    """How far one scoring step moves an effect in question, or 0 if that is too little or the column restates one."""
    model = inputs.model
    if (test := _test_of_column(inputs, name)) is None or not test.p_value < FALSE_ALARMS:
        return 0
    is_response = (inputs.shows_dispersion and test.statistic > RESTATES * inputs.pearson) or _gives_away(inputs, name)
    if is_response or np.diag(test.added.information).max() < 1 - RESTATES:
        return 0
    own, errors = coefficients_in_question(model, inputs.study), model.errors.uncertainty.errors
    moves = (model.fit.coefficient_root @ (-test.steps @ test.added.overlap) / errors)[own]
    before = (model.fit.estimates / errors)[own]
    is_turned = (np.abs(before) > CLEAR) * np.sign(before) != (np.abs(before + moves) > CLEAR) * np.sign(before + moves)
    sizes = np.nan_to_num(np.abs(moves))
    # A shift counts for less in an effect that is far beyond doubt, and for more where it turns the conclusion.
    harms = np.where(is_turned, 2 * sizes, sizes * (sizes > np.abs(before) / 4))
    harm = float(harms.max(initial=0))
    if harm < MOVED_BY_A_COLUMN:
        return 0
    is_akin = names.share_a_stem(name, inputs.study.response or "")  # and so likelier another outcome
    return (min(harm, 2) + 1 * bool((is_turned & (harms >= MOVED_BY_A_COLUMN)).any()) + harm / 100) / (1 + 2 * is_akin)


def _gives_away(inputs: CheckInputs, name: str) -> bool:
    """Whether a column all but gives a row's category away."""
    layout, y = inputs.layout, inputs.response.y
    if not inputs.is_categorical:
        return False
    if (values := layout.numbers(name)) is None:
        return is_constant_within(layout.values(name).astype(np.intp) + 1, y)
    first, last = values[y == y.min()], values[y == y.max()]
    return bool(np.nanmax(first) <= np.nanmin(last) or np.nanmax(last) <= np.nanmin(first))


def _test_of_column(inputs: CheckInputs, name: str, as_levels: bool = False) -> ScoreTest | None:
    if (columns := _columns_for(inputs, name, as_levels)) is None:
        return None
    return AddedColumns(inputs, columns, inputs.sides[0].blocks).score_test(range(len(columns)))


def _columns_for(inputs: CheckInputs, name: str, as_levels: bool) -> Floats | None:
    """A number as it is, or an indicator for each level but the first. None for a label, or for many gaps."""
    layout = inputs.layout
    if layout.is_number(name) and not as_levels:
        values = layout.numbers(name)
        if values is None or np.mean(known := np.isfinite(values)) < 1 - MOST_UNLABELLED or names.SUBJECT(name):
            return None
        centred = np.where(known, values - values[known].mean(), 0)
        is_row_number = np.all(np.diff(values) == 1) and values[0] in (0, 1)
        return centred[None] / spread if (spread := centred.std()) > 0 and not is_row_number else None
    if (codes := layout.codes(name)) is None or np.mean(codes < 0) > MOST_UNLABELLED:
        return None
    seen = np.flatnonzero(np.bincount(codes + 1)[1:])
    return (codes == seen[1:, None]).astype(float) if 1 < len(seen) <= MANY_GROUPS else None


def categories(inputs: CheckInputs) -> Iterator[Doubt]:
    study, layout = inputs.study, inputs.layout
    for predictor in inputs.sides[0].predictors:
        name, fact = predictor.name, Fact(CATEGORIES, predictor.name)
        if predictor.levels or predictor.width > 1 or not isinstance(predictor.node, Name) or name not in layout.table:
            continue
        if not (study.is_open(fact) and could_be_categories(layout, name)) or names.TIME(name):
            continue
        test = _test_of_column(inputs, name, as_levels=True)
        is_bent = bool(test and test.p_value < WORTH_ASKING)
        if is_bent or names.CATEGORY(name) or name in study.effects:
            values = " to ".join(level_name(float(end)) for end in layout.column(name).agg(["min", "max"]))
            asked = f"Are the values of {inputs.model.labels.title(name)} ({values}) codes for categories?"
            harm = 0.2 + is_bent + names.CATEGORY(name) * (1 + 2 * (name in study.effects))
            stakes = "a straight line through them means nothing"
            yield Doubt(asked, (("Yes, categories", (fact,)),), stakes, harm, "No, amounts")
