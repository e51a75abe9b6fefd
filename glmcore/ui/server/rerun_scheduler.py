"""When a rerun starts, when its elements leave for the browser, and when it gives up."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from threading import Event, Lock, Timer, local
from typing import Any, TypeVar

from glmcore.support.interruption import interruptible
from glmcore.ui.server import internals
from glmcore.ui.server.message_delivery import delivered_together

T = TypeVar("T")
PATIENCE = 0.15  # seconds; a rerun that takes longer is a heavy one
LONG_WAIT = 1.3 * PATIENCE  # longer than one heavy rerun can hold up another


@dataclass
class _Turn:
    begun: Event = field(default_factory=Event)
    over: Event = field(default_factory=Event)
    ends: float = 0.0  # when it has proved heavy


class RerunQueue:
    """A queue that runs quick reruns one at a time, in order. A heavy one carries on beside those that follow it.

    Many threads that fight over the interpreter do less work than one.
    """

    def __init__(self) -> None:
        self._joining, self._own = Lock(), local()
        self._last: _Turn | None = None
        self._waits: deque[tuple[float, float]] = deque(maxlen=50)  # when each turn began, and how long it had waited

    @property
    def is_busy(self) -> bool:
        """Whether reruns have lately had to wait for each other."""
        since = time.monotonic() - 3
        return sum(wait for began, wait in list(self._waits) if began > since) > PATIENCE

    @property
    def is_behind(self) -> bool:
        """Whether the server is past its capacity: this rerun waited long, and others wait for it."""
        turn = getattr(self._own, "turn", None)
        return turn is not None and self._own.wait > LONG_WAIT and turn is not self._last

    @contextmanager
    def take(self) -> Iterator[None]:
        """Wait until the rerun ahead has ended or proved heavy, and then hold the turn."""
        if getattr(self._own, "turn", None) is not None:
            yield
            return
        asked, turn = time.monotonic(), _Turn()
        with self._joining:
            ahead, self._last = self._last, turn
        try:
            if ahead is not None:
                ahead.begun.wait()
                ahead.over.wait(ahead.ends - time.monotonic())
            turn.ends = (now := time.monotonic()) + PATIENCE
            self._own.turn, self._own.wait = turn, now - asked
            self._waits.append((now, now - asked))
            turn.begun.set()
            yield
        finally:
            self._own.turn = None
            turn.begun.set()
            turn.over.set()


rerun_queue = RerunQueue()
take_turn = rerun_queue.take


@contextmanager
def scheduled_rerun() -> Iterator[None]:
    """A context for drawing that fits a model: it waits its turn, batches its elements, and stops if outdated."""
    with take_turn():
        deadline = time.monotonic() + PATIENCE
        with _batched_messages(), interruptible(lambda: _stop_if_slow_and_outdated(deadline)):
            yield


class _MessageBatch:
    """Holds elements briefly and sends them together, as the browser lays the page out again for every few."""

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
            with delivered_together():
                for message in held:
                    self.send(message)


@contextmanager
def _batched_messages() -> Iterator[None]:
    if isinstance(send := internals.message_sender(), _MessageBatch) or send is None:
        yield
        return
    internals.set_message_sender(batch := _MessageBatch(send))
    try:
        yield
    finally:
        internals.set_message_sender(send)
        batch.release()


def if_quick(work: Callable[[], T]) -> T | None:
    """The result of `work`, or None if it takes long enough to keep the visitor waiting."""
    deadline = time.monotonic() + PATIENCE

    def give_up() -> None:
        if time.monotonic() > deadline:
            raise TimeoutError

    with suppress(TimeoutError), interruptible(give_up):
        return work()
    return None


def flush_messages() -> None:
    """Send what is drawn so far, ahead of work that is known to be slow."""
    if isinstance(batch := internals.message_sender(), _MessageBatch):
        batch.release()


def _stop_if_slow_and_outdated(deadline: float) -> None:
    if time.monotonic() >= deadline:
        internals.stop_if_outdated()
