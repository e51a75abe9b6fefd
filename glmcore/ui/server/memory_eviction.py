"""Free cached fits and tables when a hosted server runs short of memory."""

import time
import weakref
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import cache

from glmcore.support.memory import CAN_MEASURE, MB, Budget, Job, present_job
from glmcore.ui.server import internals
from glmcore.ui.session import store
from glmcore.ui.session.table_cache import HELD_FITS, LATEST_FITS, is_local, memory_budget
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
    works = store.all_workspaces()
    shown = {work.shown.identity for work in works if work.shown and work.shown.size < SMALL_FIT}
    spared = shown | {identity for each, identity in LATEST_FITS.copy().items() if each.threads}
    now, freed = time.monotonic(), 0
    fits = [fit for fit in HELD_FITS.copy().values() if fit.identity not in spared]
    fits.sort(key=lambda fit: fit.size * (now - fit.last_used))
    while fits:
        (fit := fits.pop()).rest()
        freed += fit.size
        if freed >= shortage or not fits:
            freed = 0
            yield
    busy = [work() for each, work in _WORK_OF.copy().items() if each.threads]
    for work in works:
        work.drop_spare_tables()
        if work not in busy and work.is_large:
            work.fits = {}
    store.release_large_idle_work()
    yield
