"""The answer to the study's question, which stands under the verdict."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import islice

import streamlit as st

from glmcore.diagnosis.model_layout import predictor_columns, study_of
from glmcore.errors import InputError, listing
from glmcore.explain.answer import answers_if_true, effect_answers
from glmcore.explain.validation import verdict_sentence
from glmcore.formula.syntax import names_in
from glmcore.ui.app.error_boundary import guarded
from glmcore.ui.components.escaping import escape_markdown, tag
from glmcore.ui.panels.coefficients import cached_effects, has_effects_ready
from glmcore.ui.panels.validation import MOST_ROWS_UNASKED
from glmcore.ui.panels.verdict import failed_checks, open_question, with_tips
from glmcore.ui.session.change_study import set_aim
from glmcore.ui.session.table_cache import Result
from glmcore.ui.session.workspace import Workspace
from glmcore.validation.schemes import run_validation
from glmcore.validation.settings import Scheme

MOST_DOUBTS = 3


def answer_panel(work: Workspace, result: Result, later: list[Callable[[], None]]) -> None:
    """Draw the answer. What would keep the plots waiting is put in `later`."""
    study = work.study
    if not (study.has_aim or study.unsure):
        return
    place = st.container(horizontal=True, vertical_alignment="center", gap="xsmall", key="answer")

    def draw() -> None:
        with place:
            guarded(_draw_answer)(work, result)

    if has_effects_ready(result, work.view) and not (study.unsure or study.predicts):
        draw()
    else:
        later.append(draw)


def _draw_answer(work: Workspace, result: Result) -> None:
    model, study, view = result.model, work.study, work.view
    key = study, view.level, tuple(view.steps.items())
    answers = result.kept(
        ("answers", key), lambda: effect_answers(model, cached_effects(result, view), study, view.level)
    )
    is_faulty = any(finding.status != "remark" for finding in failed_checks(work, result))
    so_far = ", so far" * bool(is_faulty or open_question(work, result))
    lines = [
        tag("p", tag("b", with_tips(result, f"{each.conclusion}{so_far}. ")), with_tips(result, each.text))
        for each in answers
    ]
    if study.predicts:
        text = result.kept(("predicts", view.level), partial(_how_well_it_predicts, result, view.level))
        lines.append(tag("p", tag("b", "As a prediction. "), with_tips(result, text)))
    used = [*predictor_columns(model), *names_in(model.design.formula.response)]
    if absent := listing(model.labels.titles(name for name in study.effects if name not in used)):
        lines.append(tag("p", tag("b", "No answer. "), f"The model leaves out {absent}, whose effect is in question."))
    doubts = answers_if_true(model, study_of(model, study), view.level, result.columns, view.steps)
    for text in result.kept(("if true", key), lambda: list(islice(doubts, MOST_DOUBTS))):
        lines.append(tag("p.doubt", tag("b", "Not known. "), with_tips(result, text)))
    if lines:
        st.html(tag("div.effect-answer", *lines, role="status"))
    if absent:
        st.button(escape_markdown(f"Add {absent}"), key="add-effect", on_click=set_aim, args=(work, study.effects))


def _how_well_it_predicts(result: Result, level: float) -> str:
    if result.model.imputation:
        return "Filled rows cannot be held out. Validate the model on a second file, or with those rows left out."
    if result.model.n <= MOST_ROWS_UNASKED:
        with suppress(InputError):  # the Prediction tab says why
            return (
                f"{verdict_sentence(run_validation(result.model, None, Scheme(), level))} The Prediction tab has more."
            )
    return "The Prediction tab shows how well the model does on rows that it has not seen."
