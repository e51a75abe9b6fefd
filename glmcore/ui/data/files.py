"""A file's bytes as a source, or the reason why they are not one yet."""

import gc
import weakref
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Lock

import pandas as pd
import pyarrow as pa

from glmcore.datasets import examples
from glmcore.errors import InputError
from glmcore.limits import HOSTED_CELLS_IN_ALL
from glmcore.reading import GUESS, Origin, ReadOptions, read_bytes
from glmcore.saving.analyses import SavedAnalysis, is_analysis, open_analysis
from glmcore.ui.internals import visitors_are_protected
from glmcore.ui.source import File, Source, example_source, is_local, limits

PREVIEW_ROWS = 50
BYTES_PER_CELL = 20
_ONE_AT_A_TIME = Lock()
_HELD: dict[int, int] = {}
UNPROTECTED = (
    "This server cannot promise to keep your data private, so it opens no files. Its owner should install the "
    "versions in requirements.txt. The examples still work."
)
_FULL = (
    "This server has no room for so large a table just now. Try again in a few minutes, open a part of the data, "
    "or run GLM Explorer on your own computer."
)


@dataclass(frozen=True)
class Loaded:
    """Without a source, either `error` says why or the file's reading has a question."""

    file: File | None = None
    source: Source | None = None
    analysis: SavedAnalysis | None = None
    error: str | None = None


def takes_uploads() -> bool:
    return is_local() or visitors_are_protected()


def load(
    name: str,
    content: bytes,
    options: ReadOptions = GUESS,
    make_room: Callable[[int], bool] = lambda cells: False,
    path: Path | None = None,
) -> Loaded:
    """Reading takes several times the memory of its result, so visitors take turns, and what is spare goes back.

    On a full server, `make_room` is asked to let go of so many cells, for as long as it says that it has tried.
    """
    if not takes_uploads():
        return Loaded(error=UNPROTECTED)
    with _ONE_AT_A_TIME:
        loaded = _load(File(name, content, options, path=path))
        if not is_local():
            table = loaded.source.original if loaded.source and not loaded.source.example else None
            if table is not None and not _admit(table, len(content), make_room):
                loaded = Loaded(error=_FULL)
            pa.default_memory_pool().release_unused()
    return loaded


def _admit(table: pd.DataFrame, file_bytes: int, make_room: Callable[[int], bool]) -> bool:
    """Count a table against the server's memory for as long as anyone holds it."""
    cells = max(table.size, file_bytes // BYTES_PER_CELL)

    def shortage() -> int:
        return sum(_HELD.copy().values()) + cells - HOSTED_CELLS_IN_ALL

    while shortage() > 0:
        gc.collect()  # of work that has been let go
        if shortage() > 0 and not make_room(shortage()):
            return False
    _HELD[id(table)] = cells
    weakref.finalize(table, _HELD.pop, id(table))
    return True


def _load(file: File) -> Loaded:
    name, content = file.name, file.content
    is_saved = is_analysis(content, name)
    try:
        if is_saved:
            return _reopened(file)
        reading = read_bytes(content, name, file.options, limits(), first_row=1)
    except InputError as error:
        may_be_misread = not is_saved and len(content) <= limits().file_bytes and bool(content.strip())
        return Loaded(file if may_be_misread else None, error=str(error))
    file = replace(file, reading=replace(reading, table=reading.table.iloc[:PREVIEW_ROWS].copy()))
    if reading.questions:
        return Loaded(file)
    return Loaded(file, Source(name, reading.table, reading=Origin(name, reading.used), file=file))


def _reopened(file: File) -> Loaded:
    analysis, table = open_analysis(file.content, file.name, limits())
    source = Source(analysis.title, table, reading=analysis.reading)
    source.path = file.path
    # A link names an example and carries no data, so only the example's own data may pass for it.
    if analysis.example in examples() and (example := example_source(analysis.example)).original.equals(table):
        source = example
    prepared = source.with_steps(analysis.steps)
    for model in analysis.models:
        prepared.with_steps(model.after(analysis.steps))
    return Loaded(source=prepared, analysis=analysis)
