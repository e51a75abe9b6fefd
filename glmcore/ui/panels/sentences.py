"""The model in sentences, and the steps that its effects are given for."""

import re
from functools import partial

import streamlit as st

from glmcore.explain.effects import default_step, in_question_first, is_log_of_column, stepped_variables
from glmcore.explain.groups import sentences_on_groups
from glmcore.explain.labels import transformation_note
from glmcore.explain.numbers import step_size
from glmcore.explain.penalty import SHRUNK
from glmcore.explain.sentences import effect_sentences, overall_sentences
from glmcore.formula.dates import PERIODS
from glmcore.formula.syntax import Node
from glmcore.models.mixed.notes import singular_terms
from glmcore.ui.components.escaping import tag
from glmcore.ui.components.widgets import choice, column_key, control, fold
from glmcore.ui.panels.coefficients import cached_effects
from glmcore.ui.panels.effects import average_effects
from glmcore.ui.session.table_cache import Result
from glmcore.ui.session.workspace import Workspace

MOST_STEPS, MOST_SUBJECTS = 12, 40


def sentences_panel(work: Workspace, result: Result) -> None:
    model, view = result.model, work.view
    # A variance on its boundary is told beside the variances, with its button.
    at_boundary = singular_terms(model.random_effects.terms, model.random_effects.effects) if model.is_mixed else []
    shown_elsewhere = [each.sentence for each in at_boundary]
    blocks = [tag("p", note) for note in model.notes if note not in shown_elsewhere]
    if model.family.two_part and result.inputs.predictors:
        overall = overall_sentences(
            model, average_effects(result, view.level, dict(view.steps), work.study), view.level
        )
        blocks += [tag("h3", "Overall"), tag("ul", *(tag("li", line) for line in overall))]
    for part, lines in effect_sentences(model, in_question_first(cached_effects(result, view), work.study), view.level):
        blocks += [tag("h3", part.title)] if len(model.parts) > 1 else []
        blocks.append(tag("ul", *(tag("li", line, data_column=_subject_of(line, result)) for line in lines)))
    if model.is_mixed and (lines := sentences_on_groups(model, cached_effects(result, view), view.level)):
        blocks += [tag("h3", "Across the groups"), tag("ul", *(tag("li", line) for line in lines))]
    blocks += [tag("p", f"The effect of {s.title} is a smooth curve. Read it from its plot.") for s in model.smooths]
    held = "Each holds the other predictors fixed. " if len(result.inputs.predictors) > 1 else ""
    if any("an average change" in block for block in blocks):
        held += "Here a change differs from row to row, so it is averaged over the rows used. "
    held += f"{transformation_note(model)} " * bool(model.back_transform)
    closing = held + (
        SHRUNK if model.penalty else "These are associations; whether they are causes depends on how the data arose."
    )
    blocks.append(tag("p.quiet.small", closing if result.inputs.predictors else "The model has no predictors."))
    st.html(tag("div.prose", *blocks))
    stepped = [pair for pair in stepped_variables(model).items() if not result.columns[pair[1]].is_binary]
    if controls := [partial(_step_control, work, result, *pair) for pair in stepped[:MOST_STEPS]]:
        fold(st.popover, "Change the steps", "steps", partial(_per_sd_control, work, result), *controls)


def _subject_of(sentence: str, result: Result) -> str:
    """The predictor that a sentence names first, to which a click on it turns the curve."""
    titles = {name: result.model.labels.title(name) for name in result.inputs.predictors[:MOST_SUBJECTS]}
    found = {name: re.search(rf"(?i)(?<!\w){re.escape(title)}(?!\w)", sentence) for name, title in titles.items()}
    places = {name: (match.start(), -match.end()) for name, match in found.items() if match}
    return min(places, key=places.__getitem__, default="")


def _per_sd_control(work: Workspace, result: Result) -> None:
    columns = {variable: result.columns[name] for variable, name in stepped_variables(result.model).items()}
    plain = {v: c for v, c in columns.items() if c.is_scale and not (is_log_of_column(v) or c.calendar)}

    def choose(is_per_sd: bool) -> None:
        view = work.view
        for variable, column in plain.items():
            view = view.with_step(variable, column.sd_step if is_per_sd else column.unit)
        work.set_view(view)

    if plain:
        is_on = all(work.view.steps.get(variable) == column.sd_step for variable, column in plain.items())
        control(st.toggle, "Per SD of each number", "per-sd", is_on, choose)


def _step_control(work: Workspace, result: Result, variable: Node, name: str) -> None:
    """Draw the box that sets the change in a predictor for which its effect is stated."""
    usual, logged = default_step(variable, result.columns[name]), is_log_of_column(variable)
    value, labels = work.view.steps.get(variable, usual), result.columns.labels

    def choose(size: float) -> None:
        work.set_view(work.view.with_step(variable, size))

    if (calendar := result.columns[name].calendar) and not logged:
        periods = [length for length in PERIODS.values() if length >= min(usual, 1)]
        title = partial(step_size, calendar=calendar)
        choice(f"Step of {labels.title(name)}", column_key("period", name), value, periods, choose, title)
        return
    label = f"Step of {labels.title(name)}, as a factor" if logged else f"Step of {labels.with_unit(name)}"
    key = column_key("factor" if logged else "step", name)
    least, step = (1.001, 0.1) if logged else (usual / 1e4, usual)
    widget = partial(st.number_input, min_value=least, step=step, format="%.10g", width=170)
    control(widget, label, f"{key}-{abs(hash(variable))}", value, choose)
