"""Long computations call `checkpoint`, where whoever started them may stop them by raising."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_check: ContextVar[Callable[[], None]] = ContextVar("check", default=lambda: None)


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
