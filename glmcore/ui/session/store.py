"""Each tab's work, kept in memory under a secret token for when that tab comes back."""

import gc
import secrets
import time
from dataclasses import dataclass, field
from functools import cache
from threading import Lock, Thread

from glmcore.support.memory import trim_heap
from glmcore.ui.data.files import bytes_of
from glmcore.ui.server import internals
from glmcore.ui.session.table_cache import is_local
from glmcore.ui.session.workspace import Workspace

HOSTED_HOURS = 2  # after the tab was last connected
MOST_IDLE = 500  # on a hosted server
SWEEP_SECONDS = 60
GRACE_SECONDS = 180  # in which a tab that reconnects finds even its open folds


@dataclass
class _StoredWork:
    work: Workspace
    session: str
    seen: float = field(default_factory=time.monotonic)


_KEPT: dict[str, _StoredWork] = {}
_LOCK = Lock()


def new_token() -> str:
    return secrets.token_urlsafe(32)


def keep(token: str, work: Workspace, session: str) -> None:
    """Store a workspace under the token of its tab, for when that tab comes back."""
    _start_sweeping()
    with _LOCK:
        _KEPT[token] = _StoredWork(work, session)


def claim_workspace(token: str, session: str) -> tuple[str, Workspace] | None:
    """The token to use from now on, and the workspace stored under `token`. A duplicated tab gets a copy of its own."""
    with _LOCK:
        if (kept := _KEPT.get(token)) is None:
            return None
        if kept.session != session and internals.is_connected(kept.session):
            return new_token(), kept.work.copy()
        _KEPT[token] = _StoredWork(kept.work, session)
    internals.close_session(kept.session)
    return token, kept.work


def all_workspaces() -> list[Workspace]:
    with _LOCK:
        return [kept.work for kept in _KEPT.values()]


def idle_workspaces() -> list[Workspace]:
    return [kept.work for _, kept in _idle_entries()]


def evict_one() -> bool:
    """Drop the idle work that holds the most, for the longest. False if none has a table of its own."""
    now = time.monotonic()
    costs = {token: bytes_of(kept.work.held_uploads()) * (now - kept.seen + 1) for token, kept in _idle_entries()}
    if not any(costs.values()):
        return False
    _drop_workspace(max(costs, key=costs.__getitem__))
    return True


def release_large_idle_work() -> None:
    """Drop the fits and sessions of large idle work at once, ahead of the sweep."""
    for _, kept in _idle_entries():
        if kept.work.is_large:
            kept.work.drop_caches()
            internals.close_session(kept.session)


def sweep() -> None:
    """Drop idle work that has expired, and free the caches of work whose tab has been away for a while."""
    idle, now = _idle_entries(), time.monotonic()
    for place, (token, kept) in enumerate(idle):
        is_due = now - kept.seen > 3600 * HOSTED_HOURS or place < len(idle) - MOST_IDLE
        if is_due and not is_local():
            _drop_workspace(token)
        elif now - kept.seen > GRACE_SECONDS:
            kept.work.drop_caches()
            internals.close_session(kept.session)
            if not kept.work.has_work:
                _drop_workspace(token)
    internals.discard_downloads()
    if idle:  # a quiet server would never collect its garbage
        gc.collect()
        trim_heap()


def _idle_entries() -> list[tuple[str, _StoredWork]]:
    """The token and stored work of each tab that is not connected, the longest away first."""
    found = []
    with _LOCK:
        for token, kept in _KEPT.items():
            if internals.is_connected(kept.session):
                kept.seen = time.monotonic()
            else:
                found.append((token, kept))
    return sorted(found, key=lambda pair: pair[1].seen)


def _drop_workspace(token: str) -> None:
    with _LOCK:
        kept = _KEPT.pop(token, None)
    if kept is not None:
        internals.close_session(kept.session)


@cache
def _start_sweeping() -> None:
    def sweep_forever() -> None:
        while True:
            time.sleep(SWEEP_SECONDS)
            sweep()

    Thread(target=sweep_forever, name="idle work", daemon=True).start()
