"""A penalised model's path beside its cross-validation, and how often resamples keep each term."""

from functools import partial

import streamlit as st

from glmcore.charts.penalty import coefficient_path_plot, held_out_deviance_plot
from glmcore.explain.penalty import KEPT_HEADER, KEPT_TITLE, kept_note, kept_rows
from glmcore.tables.penalty import kept_in_resamples
from glmcore.ui.components.exhibit_log import record_call, show_table
from glmcore.ui.components.widgets import draw_chart
from glmcore.ui.panels.coefficients import cached_effects
from glmcore.ui.panels.what_if import curve_and_what_if
from glmcore.ui.server.rerun_scheduler import flush_messages
from glmcore.ui.session.table_cache import Result
from glmcore.ui.session.workspace import Workspace

BUTTONS_HEIGHT, CURVE_HEIGHT = 44, 320
MOST_CELLS_UNASKED = 500_000


def _titles(work: Workspace, result: Result) -> list[str]:
    return [effect.label for effect in cached_effects(result, work.view)]


def path_and_deviance(work: Workspace, result: Result, height: int) -> None:
    model, path = result.model, result.model.penalty.path
    with st.container(horizontal=True, key="penalty-plots"):
        draw_chart(coefficient_path_plot(model, _titles(work, result)), height - BUTTONS_HEIGHT, "path")
        draw_chart(held_out_deviance_plot(model), height - BUTTONS_HEIGHT, "held-out")
    choices = {
        "Best strength": (None, "The least deviance on held-out rows."),
        "One SE stronger": (
            float(path.strengths[path.one_error]),
            "The simplest model whose deviance is within one standard error of the least.",
        ),
    }
    with st.container(horizontal=True, horizontal_alignment="right", key="penalty-choices"):
        for place, (label, (strength, hint)) in enumerate(choices.items()):
            is_now = work.spec is not None and work.spec.strength == strength
            icon, choose = ":material/check:" if is_now else None, partial(work.change, strength=strength)
            st.button(label, f"strength-{place}", hint, choose, type="tertiary", icon=icon, disabled=is_now)


def kept_terms_view(work: Workspace, result: Result) -> None:
    model = result.model
    if model.n * len(model.coefficients) > MOST_CELLS_UNASKED and not st.toggle(
        "Resample, which takes a while", key="resample-large"
    ):
        return
    flush_messages()
    rows = kept_rows(model, _titles(work, result))
    with st.container(width=620):
        show_table(KEPT_TITLE, KEPT_HEADER, rows, kept_in_resamples(model), notes=[kept_note(model)])
    record_call("kept_in_resamples")


def fitted_curve_view(work: Workspace, result: Result) -> None:
    with st.container(width=760):
        curve_and_what_if(work, CURVE_HEIGHT)
