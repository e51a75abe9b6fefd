"""Put the web server under the memory budget, and keep its failures from the page."""

from collections.abc import Callable
from functools import cache
from typing import TypeVar

import streamlit as st

from glmcore.export.pictures import rendering_in_subprocess
from glmcore.limits import HOSTED
from glmcore.support.memory import MB, claim
from glmcore.ui.app.error_boundary import guarded, visitor_message
from glmcore.ui.components.escaping import escape_markdown
from glmcore.ui.server import internals, memory_eviction
from glmcore.ui.server.rerun_scheduler import take_turn
from glmcore.ui.session.table_cache import is_local, limits
from glmcore.ui.session.workspace import workspace

T = TypeVar("T")
BYTES_PER_RERUN = 300_000  # a new visitor's session, or a page's elements


@cache
def install() -> None:
    """Wrap Streamlit's reruns, downloads and uploads in the memory budget, once in a process."""
    internals.wrap_reruns(guarded(_budgeted_rerun))
    internals.wrap_downloads(_budgeted_download, visitor_message)
    if not is_local():
        internals.meter_uploads(_has_room)
        if limits().file_bytes > HOSTED.file_bytes:
            internals.set_upload_limit(limits().file_bytes // MB)


def _budgeted_rerun(run: Callable[[], None]) -> None:
    """Run one rerun under the budget. A refused callback ends it with nothing drawn, so another draws the page."""
    refusal = st.session_state.pop("refusal", None)
    try:
        with take_turn(), memory_eviction.budgeted_job():
            claim(BYTES_PER_RERUN)
            memory_eviction.register_workspace(workspace())
            run()
    except Exception as error:
        if refusal or (words := visitor_message(error)) is None:
            raise
        st.session_state["refusal"] = words
        st.rerun()
    if refusal:
        st.toast(escape_markdown(refusal), duration="infinite")


def _budgeted_download(make: Callable[[], T]) -> T:
    if is_local():
        return make()
    with memory_eviction.budgeted_job(), rendering_in_subprocess():
        return make()


def _has_room(size: int) -> bool:
    """Whether the memory budget can spare this many bytes."""
    try:
        with memory_eviction.budgeted_job():
            claim(size)
    except MemoryError:
        return False
    return True
