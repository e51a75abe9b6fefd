"""Undo and Redo, and the notices that say what an edit, a file or a link has done."""

from dataclasses import replace
from typing import Any

import streamlit as st

from glmcore.reading.options import AS_TEXT, DATE_ORDERS
from glmcore.ui.components.escaping import escape_markdown
from glmcore.ui.session.file_opening import read_again
from glmcore.ui.session.workspace import Workspace

DECIMAL_MARKS = {".": "Decimal points: 1,234.5", ",": "Decimal commas: 1.234,5"}
DATE_FORMS = {order: f"{first.capitalize()} first" for order, first in DATE_ORDERS.items()} | {AS_TEXT: "Keep as text"}


def undo_buttons(work: Workspace) -> None:
    """Draw Undo, and draw Redo only while it can be pressed, which is never after a slider."""
    work.drawn["undo"] = can_undo, can_redo = _can_undo_and_redo(work)
    st.button("Undo", icon=":material/undo:", on_click=work.undo, disabled=not can_undo, type="tertiary", key="undo")
    if can_redo:
        st.button("Redo", icon=":material/redo:", on_click=work.redo, type="tertiary", key="redo")


def undo_buttons_are_stale(work: Workspace) -> bool:
    return work.drawn.get("undo") != _can_undo_and_redo(work)


def _can_undo_and_redo(work: Workspace) -> tuple[bool, bool]:
    return bool(work.history.done), bool(work.history.undone)


def draw_notices(work: Workspace) -> None:
    """Draw the present notice, and the question or error of any file that waits to be read."""
    if notice := work.notice:
        with st.container(horizontal=True, key="notice"):
            (st.warning if notice.is_warning else st.info)(escape_markdown(notice.text), icon=":material/info:")
            if notice.button:
                st.button(notice.button[0], on_click=notice.button[1], args=(work,), key="notice-button")
    if (waiting := work.waiting) is None or (file := waiting.file) is None:
        return
    question = file.reading.questions[0] if file.reading else None
    with st.container(horizontal=True, key="waiting"):
        st.warning(
            escape_markdown(f"{file.name}: {question.text}" if question else waiting.error), icon=":material/info:"
        )
        if question is not None:
            for answer in question.answers:
                chosen: dict[str, Any] = {question.option: answer}
                label = (DECIMAL_MARKS | DATE_FORMS)[answer]
                st.button(label, on_click=read_again, args=(work, file, replace(file.options, **chosen)))
        if work.current_page != "data":
            st.page_link(st.session_state["routes"]["data"], label="Choose how to read it", icon=":material/tune:")
        st.button("Cancel", type="tertiary", on_click=setattr, args=(work, "waiting", None))
