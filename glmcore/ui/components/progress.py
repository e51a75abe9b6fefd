"""A progress bar for long work. It appears only once the work has proved slow."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import streamlit as st

from glmcore.support.interruption import listening_to_progress
from glmcore.ui.server.internals import stop_if_anything_waits
from glmcore.ui.server.rerun_scheduler import flush_messages

FIRST_WAIT, BETWEEN_UPDATES = 0.7, 0.25  # seconds


@contextmanager
def showing_progress(key: str, stop: tuple[str, Callable[[], object]] | None = None) -> Iterator[None]:
    """Show the progress of what runs inside. `stop` is the label of a button that abandons it, and what that does."""
    where: Any = st.container(key=f"long-work-{key}")
    due, bar, place = time.monotonic() + FIRST_WAIT, None, None

    def show(stage: str, share: float) -> None:
        nonlocal due, bar, place
        if bar is not None:
            stop_if_anything_waits()
        if time.monotonic() < due:
            return
        if bar is None:
            place = where.empty()
            row = place.container(horizontal=True, vertical_alignment="center")
            bar = row.empty()
            if stop:
                row.button(stop[0], key="stop-work", on_click=stop[1])
        bar.progress(share, f"{stage}…")
        flush_messages()
        due = time.monotonic() + BETWEEN_UPDATES

    with listening_to_progress(show):
        yield
    if place is not None:
        place.empty()
