"""The tab on missing values: who lacks them and, once they are filled, what that changed and what it rests on."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import pandas as pd
import streamlit as st

from glmcore.charts.missing import filled_values_plot, pattern_plot, pattern_plot_height, tipping_plot
from glmcore.diagnosis.checks.missing import FILL
from glmcore.diagnosis.finding import Remedy
from glmcore.effects.tipping import SHIFTS, shifted_coefficients
from glmcore.errors import InputError
from glmcore.explain.effects import in_question_first, ratio_name
from glmcore.explain.missing import (
    ASSUMPTION,
    Sensitivity,
    against_complete_rows,
    differences_table,
    effect_title,
    effects_to_follow,
)
from glmcore.models.imputed.gaps import why_unfillable
from glmcore.ui.components.escaping import tag
from glmcore.ui.components.exhibit_log import record_call, show_worded
from glmcore.ui.components.progress import showing_progress
from glmcore.ui.components.widgets import column_key, draw_chart, pick_one, select_titled
from glmcore.ui.panels.coefficients import cached_effects
from glmcore.ui.panels.verdict import remedy_buttons
from glmcore.ui.session.table_cache import Result
from glmcore.ui.session.workspace import Workspace

HEIGHT = 260
SHIFT_STEP = 0.25


def missing_panel(work: Workspace, result: Result) -> None:
    if finding := next((each for each in result.findings(work.study) if each.check == "missing"), None):
        st.html(tag("p", finding.message))
    if not result.model.imputation:
        _offer_to_fill(work, result)
        return _who_lacks_them(work, result)
    views: dict[str, Callable[[Workspace, Result], None]] = {
        "What filling changed": _what_filling_changed,
        "What if the missing ones differ?": _what_if_they_differ,
        "Who lacks them": _who_lacks_them,
    }
    views[pick_one("View", "missing-view", list(views), next(iter(views)), st.pills)](work, result)


def _offer_to_fill(work: Workspace, result: Result) -> None:
    model = result.model
    if why := result.kept("unfillable", lambda: why_unfillable(model, model.table, model.limits)):
        st.html(tag("p.quiet.small", why))
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        remedy_buttons(work, result, (Remedy(FILL, replace(model.spec, missing="impute")),), "fill")
        st.html(
            tag("p.quiet.small", "Multiple imputation uses what those rows do have, which often narrows intervals.")
        )


def _who_lacks_them(work: Workspace, result: Result) -> None:
    left, right = st.columns([1.2, 1], gap="large")
    with left:
        show_worded(result.kept("differences", lambda: differences_table(result.model)))
        record_call("missing_differences")
    with right:
        draw_gap_pattern(result)


def draw_gap_pattern(result: Result) -> None:
    chart = result.kept("pattern", lambda: pattern_plot(result.model))
    draw_chart(chart, pattern_plot_height(chart), "pattern")


def _choose_column(result: Result) -> str:
    sets = result.model.imputation
    names = [each.name for each in sorted(sets.columns, key=lambda each: -len(each.places))]
    return (
        select_titled("Filled column", "filled-column", names, names[0], result.model.labels.title)
        if names[1:]
        else names[0]
    )


def _what_filling_changed(work: Workspace, result: Result) -> None:
    assert work.source is not None
    complete = None
    with suppress(InputError):
        if (other := work.source.fit(result.spec.on_complete_rows)).model.converged:
            complete = other.model, cached_effects(other, work.view)
    left, right = st.columns([1.5, 1], gap="large")
    with left:
        effects = in_question_first(cached_effects(result, work.view), work.study)
        show_worded(against_complete_rows(result.model, effects, result.coefficients(work.view.level), complete))
        record_call("coefficients", level=work.view.level)
        record_call(
            "coefficients", models=[result.stored_identity(result.spec.on_complete_rows)], level=work.view.level
        )
    with right:
        name = _choose_column(result)
        draw_chart(result.kept(("filled", name), lambda: filled_values_plot(result.model, name)), HEIGHT, "filled")


def _what_if_they_differ(work: Workspace, result: Result) -> None:
    model, view = result.model, work.view
    with st.container(horizontal=True):
        column = model.imputation.column(name := _choose_column(result))
        levels, towards = list(column.levels), None
        if column.margin is None and len(levels) > 2:
            towards = select_titled("Towards", "shift-towards", levels, levels[-1], partial(model.labels.level, name))
        effects = {each.name: each for each in effects_to_follow(cached_effects(result, view), work.study, name)}
        if not effects:
            st.html(tag("p.quiet", "No effect of this model is one number, so none has a conclusion to tip."))
            return
        names = list(effects)
        if len(names) > 1:
            names = [
                select_titled(
                    "Effect", column_key("shifted", name), names, names[0], lambda n: effect_title(model, effects[n])
                )
            ]

    def shifted(*shifts: float) -> pd.DataFrame:
        return result.kept(
            ("shifted", name, towards, view.level, shifts),
            lambda: shifted_coefficients(model, name, shifts, towards, view.level),
        )

    left, right = st.columns([1, 1.2], gap="large")
    with left:
        ends = {"min_value": min(SHIFTS), "max_value": max(SHIFTS)}
        shift = st.slider(
            "Shift of the filled values, in SDs", **ends, value=0.0, step=SHIFT_STEP, format="%+.2f", key="shift"
        )
        with showing_progress("shift"):
            table = shifted(*SHIFTS)
            rows = (table if shift in SHIFTS else shifted(shift)).xs(shift, level="shift")
        found = Sensitivity(model, effects[names[0]], name, towards, table, result.columns, view.steps)
        effect, sentence = found.at(shift, rows)
        st.html(tag("div", tag("p", sentence), tag("p", tag("b", found.conclusion)), tag("p.quiet.small", ASSUMPTION)))
    with right:
        is_ratio = ratio_name(model, effect.part) is not None
        draw_chart(
            tipping_plot(found.curve, found.tips, (shift, effect.value), found.titles, is_ratio), HEIGHT + 30, "tipping"
        )
