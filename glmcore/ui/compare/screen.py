"""The Compare page's title bar and tabs."""

import streamlit as st

from glmcore.ui.app.error_boundary import guarded
from glmcore.ui.compare.families import families_panel
from glmcore.ui.compare.pinned import pinned_panel
from glmcore.ui.compare.selection import selection_panel
from glmcore.ui.components.escaping import tag
from glmcore.ui.components.save_button import with_save_button
from glmcore.ui.controls.history import draw_notices, undo_buttons
from glmcore.ui.server.rerun_scheduler import scheduled_rerun
from glmcore.ui.session.browser_tab import page_heading
from glmcore.ui.session.workspace import workspace

TABS = {
    "Pinned models": pinned_panel,
    "Does my conclusion depend on the model?": families_panel,
    "Add and drop terms": selection_panel,
}


def draw() -> None:
    work = workspace()
    analysis = work.analysis
    assert analysis is not None
    with st.container(horizontal=True, vertical_alignment="center", key="compare-bar"):
        title = analysis.name if analysis.is_own else analysis.base.title
        st.html(tag("div.page-title", page_heading(work, "Compare"), tag("span.quiet", title)))
        undo_buttons(work)
    draw_notices(work)
    if work.settled is None and analysis.pins:
        st.info(
            "These three pins are a demonstration, on an example. To compare models of your own, pin each on its page."
        )
    if work.spec is None and not analysis.pins:
        st.info("Fit a model on one of the model pages first. Its Pin button keeps it for this page.")
        return
    for tab, panel in zip(st.tabs(list(TABS), key="compare-tab", on_change="rerun"), TABS.values(), strict=True):
        if tab.open:
            with (
                scheduled_rerun(),
                tab,
                st.container(key="progress"),
                st.spinner("Fitting…", show_time=True),
                tab,
                with_save_button(work),
            ):
                guarded(panel)(work)
