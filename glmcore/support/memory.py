"""One budget for all of a server's memory.

What is spent is the process's resident size, so nothing can be left out of the count. Within a job every NumPy array
is asked for before it exists, and so is LAPACK's workspace. Anything else is estimated and asked for with `claim`.
Outside a job, as in a program that imports glmcore, nothing is counted.
"""

import ctypes
import gc
import mmap
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, wraps
from pathlib import Path
from threading import Condition, RLock, get_ident
from typing import TYPE_CHECKING, ParamSpec, TypeVar

if TYPE_CHECKING:
    from glmcore.support.allocator import AskingAllocator

P = ParamSpec("P")
T = TypeVar("T")
MB = 10**6
CAN_MEASURE = sys.platform == "linux"  # elsewhere the resident size includes memory that has been given back
HEAVY = 4 * MB  # one request of this size makes a job a heavy one; no example asks for so much
UNSEEN = 35 * MB  # left for what grows between two requests
FOR_LIGHT_WORK = 45 * MB  # which heavy work may not use, so that the examples and lessons go on
ROOM_FOR_TWO = 400 * MB  # with less to spare, heavy jobs take turns
LONGEST_WAIT = 10  # seconds
BETWEEN_MEASURES = 4 * MB


def resident_bytes(process: int | str = "self") -> int:
    with suppress(OSError):  # it has ended
        return int(Path(f"/proc/{process}/statm").read_bytes().split()[1]) * mmap.PAGESIZE
    return 0


def trim_heap() -> None:
    """Return the heap's free pages to the system."""
    if CAN_MEASURE and (trim := getattr(_c_library(), "malloc_trim", None)):
        trim(0)


@cache
def _c_library() -> ctypes.CDLL:
    return ctypes.CDLL(None)


@dataclass(eq=False)
class Job:
    """One rerun or download, with the threads that it has started."""

    budget: "Budget"
    threads: int = 0
    is_heavy: bool = False
    has_waited: bool = False


_job: ContextVar[Job | None] = ContextVar("job", default=None)


class Budget:
    """A limit on the process's memory, shared by all jobs.

    `release` is given a shortage in bytes. It lets go of something before each yield, the least wanted first.
    """

    def __init__(self, total: int, release: Callable[[int], Iterable[object]] = lambda shortage: ()) -> None:
        self.total, self._release = total, release
        self.children: set[int] = set()
        self._at_start = resident_bytes()
        self._measuring, self._turns = RLock(), Condition()
        self._turn: Job | None = None
        self._claims: dict[int, int] = {}  # the latest estimate of each thread, which may not have been spent yet
        self._unmeasured = 0

    @contextmanager
    def job(self) -> Iterator[None]:
        """Count this block's memory as a new job's, unless it is already within one."""
        with self.part_of_job(Job(self)) if _job.get() is None else nullcontext():
            yield

    @contextmanager
    def part_of_job(self, job: Job) -> Iterator[None]:
        token = _job.set(job)
        with self._turns:
            job.threads += 1
        try:
            with _allocator().in_use():
                yield
        finally:
            _job.reset(token)
            self.drop_claim()
            with self._turns:
                job.threads -= 1
                self._turns.notify_all()

    def ask(self, job: Job, size: int, is_estimate: bool = False) -> None:
        """Return once there is room for `size` more bytes, or raise MemoryError."""
        job.is_heavy |= size >= HEAVY
        is_heavy = job.is_heavy and size >= MB  # it must still be able to say that it was refused
        self._unmeasured += size
        if self._unmeasured < BETWEEN_MEASURES:
            return
        ceiling = self.total - UNSEEN - FOR_LIGHT_WORK * is_heavy
        if size > ceiling - self._at_start:  # nobody need give anything up for that
            raise MemoryError
        may_wait = is_heavy and job is not self._turn and not job.has_waited
        if may_wait and ceiling - self._bytes_used() - size < ROOM_FOR_TWO:
            self._await_turn(job)
        with self._measuring:
            self._free_memory(lambda: self._bytes_used() + self._claimed_by_others() * is_heavy + size - ceiling)
            self._unmeasured = 0
            if is_estimate and size >= BETWEEN_MEASURES:
                self._claims[get_ident()] = size

    def drop_claim(self) -> None:
        """Forget this thread's claim, which it has spent by now."""
        self._claims.pop(get_ident(), None)

    def _bytes_used(self) -> int:
        return resident_bytes() + sum(map(resident_bytes, self.children.copy()))

    def _claimed_by_others(self) -> int:
        return sum(size for thread, size in self._claims.copy().items() if thread != get_ident())

    def _await_turn(self, job: Job) -> None:
        """Wait for the other heavy job to end. Two jobs that each fit alone would otherwise both be refused."""
        with self._turns:
            if self._turns.wait_for(lambda: self._turn in (None, job) or not self._turn.threads, LONGEST_WAIT):
                self._turn = job
            job.has_waited = True

    def _free_memory(self, shortage: Callable[[], int]) -> None:
        if shortage() <= 0:
            return
        releases = iter(self._release(shortage()))
        while True:
            for tidy in (trim_heap, gc.collect, trim_heap):
                tidy()
                if shortage() <= 0:
                    return
            if next(releases, StopIteration) is StopIteration:
                raise MemoryError


@cache
def _allocator() -> "AskingAllocator":
    from glmcore.support.allocator import AskingAllocator, ask_before_lapack

    def ask(size: int) -> None:
        if job := _job.get():
            job.budget.ask(job, size)

    ask_before_lapack(ask)
    return AskingAllocator(ask)


def present_job() -> Job | None:
    return _job.get()


def is_memory_tight() -> bool:
    """Whether work that could be done side by side had better be done in turn."""
    return (
        job := _job.get()
    ) is not None and job.budget.total - resident_bytes() < ROOM_FOR_TWO + UNSEEN + FOR_LIGHT_WORK


def claim(size: float) -> None:
    """Ask for the bytes that the next step will take outside NumPy. Raises MemoryError if there is no room."""
    if (job := _job.get()) is not None:
        job.budget.ask(job, int(size), is_estimate=True)


def carried(work: Callable[P, T]) -> Callable[P, T]:
    """Wrap `work` so that another thread runs it as a part of the present job."""
    if (job := _job.get()) is None:
        return work
    job.budget.drop_claim()

    @wraps(work)
    def in_job(*arguments: P.args, **keywords: P.kwargs) -> T:
        with job.budget.part_of_job(job):
            return work(*arguments, **keywords)

    return in_job


@contextmanager
def counting_child(child: int) -> Iterator[None]:
    """Count a child process's memory against the budget, within this block."""
    children = job.budget.children if (job := _job.get()) else set()
    children.add(child)
    try:
        yield
    finally:
        children.discard(child)
