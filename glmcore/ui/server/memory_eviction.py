"""Free cached fits and tables when a hosted server runs short of memory."""

import time
import weakref
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import cache

from glmcore.support.memory import CAN_MEASURE, MB, Budget, Job, present_job
from glmcore.ui.server import internals
from glmcore.ui.session import store
from glmcore.ui.session.table_cache import (
    HELD_FITS,
    HELD_TABLES,
    LATEST_FITS,
    LATEST_TABLES,
    PreparedTable,
    Result,
    is_local,
    memory_budget,
)
from glmcore.ui.session.workspace import Workspace

SMALL_FIT = 1 * MB
_WORK_OF: "weakref.WeakKeyDictionary[Job, weakref.ref[Workspace]]" = weakref.WeakKeyDictionary()


@cache
def budget() -> Budget:
    return Budget(memory_budget() * MB, _free_memory)


def budgeted_job() -> AbstractContextManager[None]:
    """A context that counts its memory against a hosted server's budget. It goes around all that a visitor starts."""
    return budget().job() if CAN_MEASURE and not is_local() and internals.is_server() else nullcontext()


def register_workspace(work: Workspace) -> None:
    """Record that the present job works on this workspace, so that the fits it uses are spared."""
    if (present := present_job()) is not None:
        _WORK_OF[present] = weakref.ref(work)


def _free_memory(shortage: int) -> Iterator[None]:
    """Free what can be worked out again, the largest and stalest first, yielding whenever enough may have gone."""
    works, freed = store.all_workspaces(), 0
    spare = _spare_fits_and_tables(works)
    for each in spare:
        each.rest()
        freed += each.size
        if freed >= shortage or each is spare[-1]:
            freed = 0
            yield
    busy = [work() for each, work in _WORK_OF.copy().items() if each.threads]
    for work in works:
        if work not in busy and work.is_large:
            work.fits = {}
    store.release_large_idle_work()
    yield


def _spare_fits_and_tables(works: list[Workspace]) -> list[Result | PreparedTable]:
    """The fits and prepared tables, the least wanted first, without those in a job's hands or small fits on show."""
    spared = {work.shown.identity for work in works if work.shown and _bytes_held(work.shown) < SMALL_FIT}
    spared |= {key for latest in (LATEST_FITS, LATEST_TABLES) for job, key in latest.copy().items() if job.threads}
    held: list[Result | PreparedTable] = [*HELD_FITS.copy().values(), *HELD_TABLES.copy().values()]
    now = time.monotonic()
    spare = (each for each in held if each.identity not in spared)
    return sorted(spare, key=lambda each: _bytes_held(each) * (now - each.last_used), reverse=True)


def _bytes_held(each: Result | PreparedTable) -> int:
    """Its size, with that of the prepared table that a fit's model keeps alive."""
    return each.size + (each.columns.size if isinstance(each, Result) and each.columns.steps else 0)
