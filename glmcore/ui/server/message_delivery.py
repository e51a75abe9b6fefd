"""Take a rerun's messages to the browser with less work. Like `internals`, this uses private parts of Streamlit.

As it comes, Streamlit wakes its event loop three times for each element, and the two threads then fight over the
interpreter.
"""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from streamlit.proto.NewSession_pb2 import CustomThemeConfig
from streamlit.runtime import app_session
from streamlit.runtime.app_session import AppSession
from streamlit.runtime.runtime import Runtime

_held: ContextVar[list[tuple[AppSession, Callable[[], None]]] | None] = ContextVar("held", default=None)
_call_soon, _enqueue = AppSession._call_soon_on_event_loop, AppSession._enqueue_forward_msg


@cache
def install() -> None:
    AppSession._call_soon_on_event_loop = _call_soon_or_hold  # type: ignore[method-assign]
    AppSession._enqueue_forward_msg = _enqueue_on_event_loop  # type: ignore[method-assign]
    # It searches the disk at each rerun, for whether to show an offer that is meant for an app's developer.
    AppSession._compute_skills_nudge_state = lambda self: (False, "")  # type: ignore[method-assign]
    _read_theme_once()


@contextmanager
def delivered_together() -> Iterator[None]:
    """A context whose messages, all of one session, wake the event loop once."""
    token = _held.set(held := list[tuple[AppSession, Callable[[], None]]]())

    def call_all() -> None:
        for _, callback in held:
            callback()

    try:
        yield
    finally:
        _held.reset(token)
        if held:
            _call_soon(held[0][0], call_all)


def _call_soon_or_hold(self: AppSession, callback: Callable[[], None]) -> None:
    if (held := _held.get()) is None:
        _call_soon(self, callback)
    else:
        held.append((self, callback))


def _enqueue_on_event_loop(self: AppSession, msg: ForwardMsg) -> None:
    """Queue a message, and say so directly if this is the event loop's own thread."""
    if not (Runtime.exists() and asyncio._get_running_loop() is self._event_loop):
        return _enqueue(self, msg)
    self._browser_queue.enqueue(msg)
    Runtime.instance()._get_async_objs().need_send_data.set()


def _read_theme_once() -> None:
    """Every rerun sends the theme, which Streamlit would work out from its settings each time."""
    populate = app_session._populate_theme_msg

    @cache
    def theme(section: str) -> CustomThemeConfig:
        populate(found := CustomThemeConfig(), section)
        return found

    def copy_theme(msg: Any, section: str = "theme") -> None:
        if theme(section).ByteSize():
            msg.MergeFrom(theme(section))

    app_session._populate_theme_msg = copy_theme
