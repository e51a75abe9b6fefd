"""A file's bytes as a source, or the reason why they are not one yet."""

import gc
import weakref
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from threading import Lock

import pandas as pd
import pyarrow as pa

from glmcore.datasets import examples
from glmcore.errors import InputError
from glmcore.limits import HOSTED_CELLS_IN_ALL
from glmcore.reading import GUESS, Origin, ReadOptions, file_content, read_bytes
from glmcore.saving.analyses import Analysis, SavedModel, is_analysis, open_analysis, save_analysis
from glmcore.ui.source import File, Source, example_source, is_local, limits
from glmcore.ui.state import Workspace

PREVIEW_ROWS = 50
BYTES_PER_CELL = 20
_ONE_AT_A_TIME = Lock()
_HELD: dict[int, int] = {}
_FULL = (
    "This server has no room for so large a table just now. Try again in a few minutes, open a part of the data, "
    "or run GLM Explorer on your own computer."
)


@dataclass(frozen=True)
class Loaded:
    """Without a source, either `error` says why or the file's reading has a question."""

    file: File | None = None
    source: Source | None = None
    analysis: Analysis | None = None
    error: str | None = None


def load(name: str, content: bytes, options: ReadOptions = GUESS) -> Loaded:
    """Reading takes several times the memory of its result, so visitors take turns, and what is spare goes back."""
    with _ONE_AT_A_TIME:
        loaded = _load(name, content, options)
        if not is_local():
            if loaded.source and not loaded.source.example and not _admit(loaded.source.original, len(content)):
                loaded = Loaded(error=_FULL)
            pa.default_memory_pool().release_unused()
    return loaded


def _admit(table: pd.DataFrame, file_bytes: int) -> bool:
    """Count a table against the server's memory for as long as any session holds it."""
    cells = max(table.size, file_bytes // BYTES_PER_CELL)
    if sum(_HELD.copy().values()) + cells > HOSTED_CELLS_IN_ALL:
        gc.collect()  # of visitors who have left
    if sum(_HELD.copy().values()) + cells > HOSTED_CELLS_IN_ALL:
        return False
    _HELD[id(table)] = cells
    weakref.finalize(table, _HELD.pop, id(table))
    return True


def _load(name: str, content: bytes, options: ReadOptions) -> Loaded:
    file = None if is_analysis(content, name) else File(name, content, options)
    try:
        if file is None:
            return _reopened(name, content)
        reading = read_bytes(content, name, options, limits(), first_row=1)
    except InputError as error:
        return Loaded(file if len(content) <= limits().file_bytes else None, error=str(error))
    file = replace(file, reading=replace(reading, table=reading.table.iloc[:PREVIEW_ROWS].copy()))
    if reading.questions:
        return Loaded(file)
    return Loaded(file, Source(name, reading.table, reading=Origin(name, reading.used), file=file))


@cache
def load_path(path: str) -> Loaded:
    """The launcher's file, read once for all of its owner's tabs."""
    if not is_local():
        raise InputError("A hosted copy of GLM Explorer opens uploads only.")
    return load(Path(path).name, file_content(path))


def _reopened(name: str, content: bytes) -> Loaded:
    analysis, table = open_analysis(content, name, limits())
    source = Source(analysis.title, table, reading=analysis.reading)
    # A link names an example and carries no data, so only the example's own data may pass for it.
    if analysis.example in examples() and (example := example_source(analysis.example)).original.equals(table):
        source = example
    return Loaded(source=source.with_steps(analysis.steps), analysis=analysis)


def saved(work: Workspace) -> bytes:
    source = work.source
    assert source is not None
    model = None if work.spec is None else SavedModel("", work.page, work.spec)
    pinned = tuple(SavedModel(kept.name, kept.page, kept.spec) for kept in work.pinned)
    analysis = Analysis(source.title, source.example_name, source.reading, source.steps, model, pinned)
    return save_analysis(analysis, source.original)
