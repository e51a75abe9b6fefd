"""The one screen that every model page draws."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import streamlit as st

from glmcore.errors import InputError, TooManyCoefficientsError, UnusableRowsError, counted
from glmcore.ui.app import command_line
from glmcore.ui.app.error_boundary import guarded
from glmcore.ui.app.tabs import keep_open_tab, result_tabs
from glmcore.ui.compare.common import pin_current_model
from glmcore.ui.components import drag_preview
from glmcore.ui.components.escaping import escape_markdown
from glmcore.ui.components.progress import showing_progress
from glmcore.ui.components.widgets import control
from glmcore.ui.controls.family_fallback import fallback_family_button
from glmcore.ui.controls.groups import groups_refused_buttons
from glmcore.ui.controls.history import draw_notices, undo_buttons
from glmcore.ui.controls.missing import leave_gaps
from glmcore.ui.controls.penalty import offer_lasso
from glmcore.ui.controls.response import order_question
from glmcore.ui.controls.sidebar import sidebar
from glmcore.ui.controls.sliders import refit_sliders
from glmcore.ui.data.aim import aim_bar, asks_for_aim
from glmcore.ui.panels.answer import answer_panel
from glmcore.ui.panels.busy import table_alone
from glmcore.ui.panels.headline import headline_panel
from glmcore.ui.panels.residuals import residual_panel
from glmcore.ui.panels.results import groups_below, table_and_curve
from glmcore.ui.panels.verdict import verdict_panel
from glmcore.ui.server.rerun_scheduler import rerun_queue, scheduled_rerun
from glmcore.ui.session import browser_tab, url_sync
from glmcore.ui.session.table_cache import NoMemoryError, Result
from glmcore.ui.session.workspace import Workspace, workspace

DIAGNOSTICS_HEIGHT = 195


def draw() -> None:
    work = workspace()
    with st.sidebar:
        sidebar(work)
    st.session_state["in-sidebar"] = _sidebar_state(work)
    _main_area(work)


def _sidebar_state(work: Workspace) -> object:
    """The values that the sidebar is drawn from. If one changes, the whole page must rerun."""
    spec = work.spec and replace(work.spec, ranges=(), power=None, smoothness=(), strength=None)
    return work.current_page, work.source and work.source.key, spec, work.study, work.view.level, work.view.residual


@st.fragment
@scheduled_rerun()
@guarded
def _main_area(work: Workspace) -> None:
    """Draw the title bar, fit the model, and draw the sliders and results. A slider reruns only this."""
    has_news = work.loss or work.must_switch_page or command_line.file_has_changed(work)
    if has_news or _sidebar_state(work) != st.session_state["in-sidebar"]:
        st.rerun()
    url_sync.write_url(work)
    drag_preview.reset()
    work.drawn["marked"] = work.view.marked
    _title_bar(work)
    with st.container(key="notices"):  # below Undo, which must stay under the pointer for a second click
        draw_notices(work)
        if work.rows is not None and asks_for_aim(work):
            aim_bar(work, work.rows)
    if work.spec is None:
        purpose = work.model_page.purpose
        st.info(
            f"No column of this table looks like a response for this page ({purpose[0].lower()}{purpose[1:]}). "
            "Choose one in the sidebar, or go to another page."
        )
        return
    # Every part has its place before the fit starts, so the old results stay put until the new ones arrive.
    verdict, answer, headline, sliders, results = (
        st.container(key=f"{name}-place") for name in ("verdict", "answer", "headline", "slider", "result")
    )
    with st.container(key="progress"), st.spinner("Fitting…", show_time=True):
        with verdict, showing_progress("fit", ("Stop, and leave out those rows", partial(leave_gaps, work))):
            result = _fit_or_show_error(work)
        with sliders:
            if work.formula is not None:
                refit_sliders(work, work.spec, work.formula, None if result is None else result.model)
        if result is None:
            return
        if not result.model.response.order_is_known:
            with results:
                order_question(work, result.model)
            return
        # On a large table this is the order of their cost.
        later: list[Callable[[], None]] = []
        if result.model.converged and rerun_queue.is_behind:
            table_alone(work, result, verdict, results)
            keep_open_tab()
            return
        if result.model.converged:
            with results:
                table_and_curve(work, later)
        with headline:
            headline_panel(result)
        if result.model.converged:
            with results:
                residual_panel(work, result, DIAGNOSTICS_HEIGHT)
                groups_below(work, result, later)
        with verdict:
            guarded(verdict_panel)(work, result)
        if result.model.converged:
            with answer:
                answer_panel(work, result, later)
            with results:
                result_tabs(work, result)
    for finish in later:
        finish()


def _title_bar(work: Workspace) -> None:
    assert work.analysis is not None
    with st.container(horizontal=True, vertical_alignment="center", key="title-bar"):
        st.html(browser_tab.page_heading(work, work.model_page.title, work.model_page.purpose), width="content")
        text = "" if work.spec is None else work.spec.formula
        hint = text or "response ~ predictor + another"  # a box that is drawn anew is empty for a moment
        box = partial(st.text_input, label_visibility="collapsed", placeholder=hint, autocomplete="off")
        control(box, "Formula", "formula", text, lambda text: work.change(formula=text))
        label, full = "Pinned" if work.analysis.is_pinned else "Pin", work.spec is None or not work.analysis.can_pin
        pin = partial(pin_current_model, work)
        st.button(label, icon=":material/keep:", on_click=pin, disabled=full, type="tertiary", key="pin", width=75)
        undo_buttons(work)


def _fit_or_show_error(work: Workspace) -> Result | None:
    """Fit the present model and remember the previous fit. On failure show why, and return None."""
    assert work.source is not None and work.spec is not None
    if (earlier := work.shown) is not None and earlier is not work.result:
        earlier.stop_checks()
        if earlier.columns is not work.source.columns or not earlier.is_worth_keeping:
            work.shown = work.previous_fit = None
        elif earlier.model.converged:
            work.previous_fit = earlier  # before the fit, which can then use the memory of the fit before
    try:
        result = work.source.fit(work.spec)
    except NoMemoryError as error:
        st.error(escape_markdown(error), icon=":material/error:")
        return None
    except InputError as error:
        hint = " The sliders restrict the rows; a wider range may be all it needs." if work.spec.ranges else ""
        st.error(escape_markdown(f"{error}{hint}"), icon=":material/error:")
        groups_refused_buttons(work)
        fallback_family_button(work)
        if work.spec.missing:
            st.button("Leave out the rows with gaps", key="leave-gaps", on_click=partial(leave_gaps, work))
        if isinstance(error, TooManyCoefficientsError):
            offer_lasso(work)
        if isinstance(error, UnusableRowsError):
            _leave_out_button(work, error)
        return None
    work.shown = result
    if work.previous_fit is result:
        work.previous_fit = None
    return result


def _leave_out_button(work: Workspace, error: UnusableRowsError) -> None:
    """Draw a button that fits the model without the rows at fault, if any others remain."""
    assert work.source is not None and work.spec is not None
    without = tuple(dict.fromkeys(work.spec.without + error.rows))
    if error.rows and len(without) < len(work.source.table):
        label = f"Leave out {counted(len(error.rows), 'row')}"
        st.button(label, on_click=partial(work.change, without=without), key="leave-out")
