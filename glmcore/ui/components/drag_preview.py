"""The server's side of `assets/drag.js`: the fit that a slider would give if it were let go where it is now.

A preview is no edit. It leaves the analysis, its history and the address as they are.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import streamlit as st

from glmcore.errors import InputError
from glmcore.ui.components.widgets import component
from glmcore.ui.server.rerun_scheduler import rerun_queue
from glmcore.ui.session.table_cache import Result
from glmcore.ui.session.workspace import Workspace

MOST_ROWS = 10_000
Changes = Callable[..., dict[str, Any]]


def reset() -> None:
    """Forget the draggable sliders and any drag, before the sliders are drawn for the model as it really is."""
    st.session_state["draggable"] = {}
    st.session_state.pop("dragged", None)


def register_slider(key: str, changes: Changes) -> None:
    """Let a slider be previewed. `changes` gives those of the spec from the positions of its handles."""
    st.session_state["draggable"][key] = changes


def preview(work: Workspace) -> tuple[Result | None, Any]:
    """The fit under the handles, if there is one to show, and the number of the report that asked for it."""
    if not isinstance(report := st.session_state.pop("dragged", None), dict):
        return None, None
    changes = st.session_state["draggable"].get(str(report.get("key")))
    if changes is not None and work.source is not None and work.spec is not None and _can_preview(work):
        with suppress(InputError, TypeError, ValueError, LookupError, OverflowError):
            found = work.source.fit(replace(work.spec, **changes(*sorted(map(float, report["ends"])))))
            if found.model.converged and found.model.response.order_is_known:
                return found, report.get("count")
    return None, report.get("count")


def listen_for_drags(work: Workspace, answered: Any) -> None:
    """Mount the script that reports drags and clicks on a predictor's words, and tell it the last report answered."""

    def moved() -> None:
        st.session_state["dragged"] = st.session_state["drag-script"].get("moved")

    def pointed() -> None:
        work.drawn["at hand"] = st.session_state["drag-script"].get("pointed")

    data = {"follows": _can_preview(work), "answered": answered}
    component("drag")(key="drag-script", data=data, on_moved_change=moved, on_pointed_change=pointed)


def _can_preview(work: Workspace) -> bool:
    """Whether the table is small enough to refit during a drag, and the server is not busy."""
    return work.source is not None and len(work.source.table) <= MOST_ROWS and not rerun_queue.is_busy
