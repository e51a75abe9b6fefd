"""Long computations call `checkpoint`, where whoever started them may stop them, and tell their progress."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

_check: ContextVar[Callable[[], None]] = ContextVar("check", default=lambda: None)
_listener: ContextVar[Callable[[str, float], None]] = ContextVar("listener", default=lambda stage, share: None)


def checkpoint() -> None:
    _check.get()()


@contextmanager
def interruptible(check: Callable[[], None]) -> Iterator[None]:
    """Have every `checkpoint` within this block call `check`, which raises to stop the work."""
    token = _check.set(check)
    try:
        yield
    finally:
        _check.reset(token)


def report_progress(stage: str, share: float) -> None:
    """Say what a long computation is doing, and how much of it is done."""
    _listener.get()(stage, share)


@contextmanager
def listening_to_progress(listener: Callable[[str, float], None]) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def without_progress() -> AbstractContextManager[None]:
    """Silence the progress of one part of a computation that reports its own."""
    return listening_to_progress(lambda stage, share: None)
