"""Ask what a table cannot show, where it could matter, and the most harmful first."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from glmcore.diagnosis.allowance import allow_for, ignored_facts
from glmcore.diagnosis.effect_change import EffectChange, EffectChanges
from glmcore.diagnosis.finding import rounded
from glmcore.diagnosis.inputs import inputs_of
from glmcore.diagnosis.model_layout import response_column, study_of
from glmcore.diagnosis.penalised import unpenalised_version
from glmcore.diagnosis.policy.thresholds import MOST_QUESTIONS, UNWIDENED
from glmcore.diagnosis.questions import on_columns, on_response, on_rows
from glmcore.diagnosis.questions.doubt import Doubt
from glmcore.models.model import Model
from glmcore.study import NO_STUDY, Fact, Study
from glmcore.support.interruption import checkpoint

UNSURE = "I don't know"
MOST_ROWS_FOR_STAKES = 20_000  # past which a question's stakes are not worth a fit
_SOURCES = (
    on_response.censoring,
    on_rows.matched_sets,
    on_response.exposure,
    on_response.limits,
    on_rows.groups,
    on_rows.time,
    on_rows.position,
    on_columns.confounders,
    on_columns.categories,
)


@dataclass(frozen=True)
class Answer:
    """A button's label, and the study that pressing it gives."""

    label: str
    study: Study


@dataclass(frozen=True)
class StudyQuestion:
    """A question with its stakes. Its last two answers are "I don't know" and "No", which declare nothing."""

    asked: str
    stakes: str
    answers: tuple[Answer, ...]
    facts: tuple[Fact, ...] = ()  # that any answer settles

    @property
    def text(self) -> str:
        return f"{self.asked} {self.stakes}"


def questions(model: Model, study: Study = NO_STUDY, most: int | None = None) -> list[StudyQuestion]:
    """The questions that are still open, the most harmful first. Each takes a fit, so `most` saves time."""
    study = study_of(model, study)
    left = 0 if study.is_complete or not model.converged else MOST_QUESTIONS - study.replies
    with np.errstate(all="ignore"):
        return list(islice(_open_questions(model, study), max(min(left, most or left), 0)))


def _open_questions(model: Model, study: Study) -> Iterator[StudyQuestion]:
    # What is declared already may settle a doubt, or raise one.
    model = allow_for(model, study).model
    if model.penalty:
        yield from _questions_under_penalty(model, study)
        return
    if not (inputs := inputs_of(model, study)).n or not inputs.has_scatter:
        return
    doubts: list[Doubt] = []
    effects = None
    for source in _SOURCES:
        checkpoint()
        doubts += source(inputs)
    for doubt in sorted(doubts, key=lambda doubt: -doubt.harm):
        changes = None
        if model.n <= MOST_ROWS_FOR_STAKES:
            allowance = allow_for(model, study.with_facts(facts := doubt.choices[doubt.at_stake][1]), inputs.refits)
            if set(facts) <= set(allowance.unmet) and len(doubt.choices) == 1:
                continue
            effects = effects or EffectChanges(model, study)
            changes = effects.under(allowance.model)
        stakes = _stakes(model, changes[0]) if changes else ""
        if doubt.needs_stakes and not stakes and (changes is None or all(change.is_slight for change in changes)):
            continue
        yield _question(study, doubt, stakes or doubt.stakes)


def _questions_under_penalty(model: Model, study: Study) -> Iterator[StudyQuestion]:
    """Only those whose answers change a prediction, or the folds by which it is judged."""
    if (
        (plain := unpenalised_version(model)) is None
        or not (inputs := inputs_of(plain, study)).n
        or not inputs.has_scatter
    ):
        return
    for doubt in on_response.exposure(inputs):
        yield _question(study, doubt, doubt.stakes)
    for doubt in on_rows.groups(inputs):
        if not doubt.needs_stakes and ignored_facts(model, study.with_facts(doubt.facts)):
            stakes = "the folds must keep each whole, or the model will seem to predict better than it does"
            yield _question(study, doubt, stakes)


def _stakes(model: Model, change: EffectChange) -> str:
    """A clause on what a yes would do to an effect. Empty if that is little, or cannot be told."""
    labels = model.labels
    is_named = change.level and model.table[change.column].nunique() > 2
    name = labels.setting(change.column, change.level) if is_named else labels.title(change.column)
    name += f" on {labels.level(response_column(model), change.category)}" * bool(change.category)
    if change.changes_conclusion:
        before, after = change.signs
        fate = "is reversed" if before * after else "becomes clear" if after else "is no longer clear"
        return f"the effect of {name} {fate}"
    if not change.size >= 1:
        return ""
    if change.shift >= 1 and 0 < change.ratio < 10:
        size = (
            f"{1 - change.ratio:.0%} smaller"
            if change.ratio < 1
            else f"{rounded(change.ratio, 3 - (change.ratio > 1.1))} times as large"
        )
        return f"the effect of {name} is {size}"
    if change.widening >= UNWIDENED:
        return f"the interval for {name} is {rounded(change.widening)} times as wide"
    return f"the interval for {name} is {1 - change.widening:.0%} narrower" if change.widening <= 1 / UNWIDENED else ""


def _question(study: Study, doubt: Doubt, stakes: str) -> StudyQuestion:
    """Each answer settles every fact that the question raised, so that none of them is asked about again."""
    raised = doubt.facts
    study = replace(study, replies=study.replies + 1)
    denied = study.denying(raised)
    said_yes = (Answer(label, denied.with_facts(facts)) for label, facts in doubt.choices)
    answers = (*said_yes, Answer(UNSURE, study.doubting(raised)), Answer(doubt.no, denied))
    return StudyQuestion(doubt.asked, f"{doubt.condition}, {stakes}.", answers, tuple(raised))
