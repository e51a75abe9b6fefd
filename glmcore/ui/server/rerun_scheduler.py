"""When a rerun starts, when its elements leave for the browser, and when it gives up."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from threading import Event, Lock, Timer, get_ident
from typing import Any, TypeVar

from glmcore.support.interruption import interruptible
from glmcore.ui.server import internals

T = TypeVar("T")
PATIENCE = 0.15  # seconds; a rerun that takes longer is a heavy one


class Turns:
    """Quick reruns go one at a time, as many threads that fight over the interpreter do less work than one.

    A heavy one carries on beside those that follow it.
    """

    def __init__(self) -> None:
        self._queue, self._over = Lock(), Event()
        self._holder: int | None = None
        self._ends = 0.0
        self._waits: deque[tuple[float, float]] = deque(maxlen=50)  # when each turn began, and how long it had waited

    @property
    def is_busy(self) -> bool:
        """Whether reruns have lately had to wait for each other."""
        since = time.monotonic() - 3
        return sum(wait for began, wait in list(self._waits) if began > since) > PATIENCE

    @contextmanager
    def take(self) -> Iterator[None]:
        if self._holder == get_ident() and not self._over.is_set():
            yield
            return
        asked = time.monotonic()
        with self._queue:
            self._over.wait(self._ends - time.monotonic())
            self._holder, self._ends = get_ident(), time.monotonic() + PATIENCE
            self._over = over = Event()
            self._waits.append((now := time.monotonic(), now - asked))
        try:
            yield
        finally:
            over.set()


turns = Turns()
turn = turns.take


@contextmanager
def paced() -> Iterator[None]:
    """For a part of a page that fits a model."""
    with turn():
        deadline = time.monotonic() + PATIENCE
        with _sent_together(), interruptible(lambda: _give_way(deadline)):
            yield


class _Batch:
    """The browser lays the page out again for every few elements that arrive, so each waits a little for the next."""

    def __init__(self, send: Callable[[Any], None]) -> None:
        self.send, self._lock = send, Lock()
        self._held: list[Any] = []
        self._timer: Timer | None = None

    def __call__(self, message: Any) -> None:
        with self._lock:
            if not self._held:
                self._timer = Timer(PATIENCE, self.release)
                self._timer.start()
            self._held.append(message)

    def release(self) -> None:
        with self._lock:
            if self._timer is not None:
                self._timer.cancel()
            held, self._held = self._held, []
            for message in held:
                self.send(message)


@contextmanager
def _sent_together() -> Iterator[None]:
    if isinstance(send := internals.sender(), _Batch) or send is None:
        yield
        return
    internals.send_through(batch := _Batch(send))
    try:
        yield
    finally:
        internals.send_through(send)
        batch.release()


def if_quick(work: Callable[[], T]) -> T | None:
    """None if it would keep the visitor waiting."""
    deadline = time.monotonic() + PATIENCE

    def give_up() -> None:
        if time.monotonic() > deadline:
            raise TimeoutError

    with suppress(TimeoutError), interruptible(give_up):
        return work()
    return None


def hurry() -> None:
    """Send what is drawn so far, ahead of work that is known to be slow."""
    if isinstance(batch := internals.sender(), _Batch):
        batch.release()


def _give_way(deadline: float) -> None:
    if time.monotonic() >= deadline:
        internals.stop_if_outdated()
