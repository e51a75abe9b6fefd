"""The coefficient table beside the fitted curve. They are drawn first, and they follow a slider's drag."""

from collections.abc import Callable

import streamlit as st

from glmcore.ui.app.error_boundary import guarded
from glmcore.ui.components import drag_preview
from glmcore.ui.panels.coefficients import cached_effects, coefficient_panel
from glmcore.ui.panels.groups import VariancePanel
from glmcore.ui.panels.penalty import path_and_deviance
from glmcore.ui.panels.what_if import curve_and_what_if
from glmcore.ui.server.rerun_scheduler import flush_messages, if_quick, scheduled_rerun
from glmcore.ui.session.table_cache import Result
from glmcore.ui.session.workspace import Workspace

HEIGHT, LEAST_FOR_COEFFICIENTS = 320, 230
MANY_ROWS, FEW_ROWS = 100_000, 4


def has_room_for_groups(result: Result) -> bool:
    """Whether a mixed model's variances can stand under its coefficients, and hide none of them."""
    return sum(not each.in_smooth for each in result.model.coefficients) + len(result.model.smooths) <= FEW_ROWS


def groups_below(work: Workspace, result: Result, later: list[Callable[[], None]]) -> None:
    """Draw the variances of a mixed model whose coefficients take all of their usual place."""
    if result.model.is_mixed and not has_room_for_groups(result):
        with st.container(width=620):
            (groups := VariancePanel(work, result)).draw()
        later.append(groups.add_intervals)


@st.fragment
@scheduled_rerun()
@guarded
def table_and_curve(work: Workspace, later: list[Callable[[], None]]) -> None:
    """Draw the coefficient table beside the fitted curve. What adds any slow intervals is put in `later`."""
    if (settled := work.result) is None:
        st.rerun()
    preview, answered = drag_preview.preview(work)
    result, previous = (settled, work.previous_fit) if preview is None else (preview, settled)
    left, right = st.columns([1, 1.13], gap="medium")
    is_early = result.model.errors.has_profile and if_quick(lambda: cached_effects(result, work.view)) is None
    place = left.empty() if is_early else left  # an empty place can blink before it is filled
    groups = VariancePanel(work, result) if result.model.is_mixed and has_room_for_groups(settled) else None
    table_height = max(HEIGHT - groups.height, LEAST_FOR_COEFFICIENTS) if groups else HEIGHT

    def draw(is_early: bool = False) -> None:
        if not is_early:
            cached_effects(result, work.view)  # before the early table is taken down
        with place:
            coefficient_panel(result, previous, work.view, table_height, is_early, work.study)

    is_large = result.model.n >= MANY_ROWS
    draw(is_early)
    if is_early:
        later.append(draw)
    if groups:
        with left:
            groups.draw()
        later.append(groups.add_intervals)
    if is_large or is_early:
        flush_messages()
    if is_large:
        result.start_checks(work.study)
    with right:
        if result.model.penalty and result.model.penalty.has_path:
            path_and_deviance(work, result, HEIGHT)
        else:
            curve_and_what_if(work, HEIGHT, preview)
    drag_preview.listen_for_drags(work, answered)
