"""Put the web server under the memory budget, and keep its failures from the page."""

from collections.abc import Callable
from functools import cache
from typing import TypeVar

import streamlit as st

from glmcore.export.pictures import drawn_apart
from glmcore.limits import HOSTED
from glmcore.support.memory import MB, claim
from glmcore.ui.app.error_boundary import excuse, guarded
from glmcore.ui.components.escaping import markdown
from glmcore.ui.server import internals, memory_eviction
from glmcore.ui.session.table_cache import is_local, limits
from glmcore.ui.session.workspace import workspace

T = TypeVar("T")
BYTES_PER_RERUN = 300_000  # a new visitor's session, or a page's elements


@cache
def take_charge() -> None:
    internals.surround_reruns(guarded(_rerun))
    internals.surround_downloads(_download, excuse)
    if not is_local():
        internals.meter_uploads(_has_room)
        if limits().file_bytes > HOSTED.file_bytes:
            internals.allow_uploads(limits().file_bytes // MB)


def _rerun(run: Callable[[], None]) -> None:
    """A callback that is refused ends its rerun before anything is drawn, so another one draws the page."""
    refusal = st.session_state.pop("refusal", None)
    try:
        with memory_eviction.job():
            claim(BYTES_PER_RERUN)
            memory_eviction.working_on(workspace())
            run()
    except Exception as error:
        if refusal or (words := excuse(error)) is None:
            raise
        st.session_state["refusal"] = words
        st.rerun()
    if refusal:
        st.toast(markdown(refusal), duration="infinite")


def _download(make: Callable[[], T]) -> T:
    if is_local():
        return make()
    with memory_eviction.job(), drawn_apart():
        return make()


def _has_room(size: int) -> bool:
    try:
        with memory_eviction.job():
            claim(size)
    except MemoryError:
        return False
    return True
