"""What a model page shows while the server is past its capacity: the table now, and the rest once there is time."""

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from glmcore.ui.components.escaping import tag
from glmcore.ui.panels.coefficients import coefficient_panel
from glmcore.ui.panels.results import HEIGHT
from glmcore.ui.server.rerun_scheduler import rerun_queue
from glmcore.ui.session.table_cache import Result
from glmcore.ui.session.workspace import Workspace

RETRY = 6  # seconds
BUSY = "The server is busy, so here is the table alone. The verdict and the plots will follow."


def table_alone(work: Workspace, result: Result, verdict: DeltaGenerator, results: DeltaGenerator) -> None:
    verdict.html(tag("div.verdict.busy" + ".answered" * work.study.has_aim, BUSY, role="status"))
    with results:
        coefficient_panel(result, None, work.view, HEIGHT, study=work.study)
        st.session_state["is-shed"] = False
        _catch_up()


@st.fragment(run_every=RETRY)
def _catch_up() -> None:
    """Draw the whole page again, once the browser asks and the server has time."""
    if st.session_state["is-shed"] and not rerun_queue.is_behind:
        st.rerun()
    st.session_state["is-shed"] = True
