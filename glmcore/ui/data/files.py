"""A file's bytes as a source, or the reason why they are not one yet."""

import gc
import weakref
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from threading import Lock
from typing import NamedTuple

from glmcore.datasets import examples
from glmcore.errors import InputError
from glmcore.labels import NO_LABELS, Labels
from glmcore.limits import bytes_for_tables
from glmcore.preparation.recipe import Recipe
from glmcore.preparation.rereading import read_like
from glmcore.reading import GUESS, Origin, ReadOptions, read_bytes
from glmcore.saving.analyses import SavedAnalysis, is_analysis, open_analysis
from glmcore.support.memory import MB, trim_heap
from glmcore.ui.server.internals import NO_ROOM, visitors_are_protected
from glmcore.ui.session.table_cache import (
    OpenFile,
    Source,
    example_source,
    is_local,
    limits,
    memory_budget,
    no_memory_message,
)

PREVIEW_ROWS = 50
SMALL_FILE, FOR_SMALL_FILES = 1 * MB, 0.1  # larger files leave them this part of the tables' share
_ONE_AT_A_TIME = Lock()
_HELD: "weakref.WeakSet[Source | OpenFile]" = weakref.WeakSet()
UNPROTECTED = (
    "This server cannot promise to keep your data private, so it opens no files. Its owner should install the "
    "versions in requirements.txt. The examples still work."
)
_FULL = (
    "This server has no room for so large a table just now. Try again in a few minutes, open a part of the data, "
    "or run GLM Explorer on your own computer."
)


@dataclass(frozen=True)
class LoadedFile:
    """The outcome of loading a file. Without a source, either `error` says why or the file's reading has a question."""

    file: OpenFile | None = None
    source: Source | None = None
    analysis: SavedAnalysis | None = None
    error: str | None = None


class EarlierTable(NamedTuple):
    """A table that a file may be a copy of, or new rows for, with the further arguments of `read_like`."""

    recipe: Recipe
    least_share: float
    keeps_labels: bool = False


def takes_uploads() -> bool:
    return is_local() or visitors_are_protected()


def load(
    name: str,
    content: bytes,
    options: ReadOptions = GUESS,
    make_room: Callable[[int], bool] = lambda cells: False,
    path: Path | None = None,
    earlier: EarlierTable | None = None,
) -> LoadedFile:
    """Read a file or a saved analysis. On a full server `make_room` is asked to free bytes, until it returns False."""
    if not takes_uploads():
        return LoadedFile(error=UNPROTECTED)
    loaded = LoadedFile(error=f"{name} was not opened. {no_memory_message('Open a part of the data')}")
    if content != NO_ROOM:
        with suppress(MemoryError):
            loaded = _load(OpenFile(name, content, options, path=path), earlier)
    if not is_local():
        with _ONE_AT_A_TIME:
            if not _admit(loaded, make_room):
                loaded = LoadedFile(error=loaded.error or _FULL + limits().advice)
        trim_heap()
    return loaded


def bytes_of(holders: Iterable[Source | OpenFile | None]) -> int:
    """The bytes that these tables and files hold between them. Several readings of a file share its content."""
    holders = set(holders)
    files = {holder.file if isinstance(holder, Source) else holder for holder in holders}
    contents = {id(file.content): len(file.content) for file in files if file}
    return sum(contents.values()) + sum(holder.size for holder in holders if isinstance(holder, Source))


def _admit(loaded: LoadedFile, make_room: Callable[[int], bool]) -> bool:
    """Count a table and its file against the server's share for as long as they are held. False if there is no room."""
    table = loaded.source.base if loaded.source and not loaded.source.example else None
    new = [holder for holder in (table, loaded.file) if holder]
    share = bytes_for_tables(memory_budget()) * (1 if bytes_of(new) < SMALL_FILE else 1 - FOR_SMALL_FILES)

    def shortage() -> int:
        return bytes_of([*_HELD, *new]) - int(share)

    while new and shortage() > 0:
        gc.collect()  # of work that has been let go
        if shortage() > 0 and not make_room(shortage()):
            return False
    _HELD.update(new)
    return True


def _load(file: OpenFile, earlier: EarlierTable | None = None) -> LoadedFile:
    """Read a file's bytes as a table or a saved analysis."""
    name, content = file.name, file.content
    is_saved = is_analysis(content, name)
    try:
        if is_saved:
            return _read_saved_analysis(file)
        read = partial(read_bytes, content, name, limits=limits(), first_row=1)
        reading, options = read_like(read, *earlier) if earlier else (read(file.options), file.options)
    except InputError as error:
        may_be_misread = not is_saved and len(content) <= limits().file_bytes and bool(content.strip())
        return LoadedFile(file if may_be_misread else None, error=str(error))
    file = replace(file, options=options, reading=replace(reading, table=reading.table.iloc[:PREVIEW_ROWS].copy()))
    if reading.questions:
        return LoadedFile(file)
    origin = Origin(name, reading.used, reading.labels or _inherited_labels(list(reading.table.columns), earlier))
    return LoadedFile(file, Source(name, reading.table, reading=origin, file=file))


def _inherited_labels(names: list[str], earlier: EarlierTable | None) -> Labels:
    """The labels of the table that this is a corrected copy of, for a copy that was saved in a format without any."""
    if earlier is None or earlier.recipe.original.columns.isin(names).mean() < earlier.least_share:
        return NO_LABELS
    return earlier.recipe.original_labels


def _read_saved_analysis(file: OpenFile) -> LoadedFile:
    analysis, table = open_analysis(file.content, file.name, limits())
    source = Source(analysis.title, table, reading=analysis.reading)
    source.path = file.path
    # A link names an example and carries no data, so only the example's own data may pass for it.
    if analysis.example in examples() and (example := example_source(analysis.example)).original.equals(table):
        source = example
    prepared = source.with_steps(analysis.steps)
    for model in analysis.models:
        prepared.with_steps(model.after(analysis.steps))
    return LoadedFile(source=prepared, analysis=analysis)
