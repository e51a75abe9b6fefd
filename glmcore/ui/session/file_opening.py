"""Open an example, a file or a saved analysis, and tell a corrected file from a new one."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import count

import streamlit as st

from glmcore.datasets import examples
from glmcore.errors import counted, listing
from glmcore.reading import GUESS, ReadOptions
from glmcore.saving.analyses import SavedAnalysis
from glmcore.saving.choices import PageModel, View
from glmcore.ui.app.page import model_pages, page_for
from glmcore.ui.components.escaping import markdown
from glmcore.ui.data.files import Loaded, bytes_of, load
from glmcore.ui.session import store
from glmcore.ui.session.analysis import Analysis
from glmcore.ui.session.change_data import on_other_file
from glmcore.ui.session.history import EditKind
from glmcore.ui.session.linked_changes import with_frequencies
from glmcore.ui.session.model_on_entry import example_analysis, proposal
from glmcore.ui.session.table_cache import File, Source
from glmcore.ui.session.workspace import Notice, Workspace

MUCH_TO_SPARE = 10_000_000  # bytes
PASTED = "Pasted cells.txt"
# The share of a table's columns that a file must have to be taken for a corrected copy of it.
ALIKE_UNDER_ITS_NAME, ALIKE_UNDER_ANOTHER = 0.5, 0.75


def choose(work: Workspace, name: str) -> None:
    """From the Data box. A table that was worked on comes back as it was left."""
    analysis = work.shelf.get(name) or example_analysis(name, work.view.level)
    returns = analysis.is_own and work.showing in model_pages()
    _open(work, analysis, analysis.model.page if returns and analysis.model else None)


def open_model(work: Workspace, source: Source, model: PageModel) -> None:
    known = next((each for each in work.shelf.values() if each.base is source.base), None)
    _open(work, (known or _fresh(work, source)).with_model(model), model.page)


def open_file(work: Workspace, name: str, content: bytes) -> None:
    work.launched_model = None
    adopt(work, reloaded(work, name, partial(read, work, name, content)))


def read(work: Workspace, name: str, content: bytes, options: ReadOptions = GUESS, like: File | None = None) -> Loaded:
    """On a full server idle work makes room, unless this visitor has much to spare. Nothing goes in vain."""

    def make_room(shortage: int) -> bool:
        present = work.settled.base if work.settled else None
        spare = bytes_of([*work.holdings(), present, like]) - bytes_of([present, like])
        idle = bytes_of(holder for each in store.idle_work() for holder in each.holdings())
        if spare + idle < shortage:
            return False
        if spare < MUCH_TO_SPARE and store.evict_one():
            return True
        if not spare:
            return False
        work.keep_only_the_present()
        work.waiting = None
        work.loss = "The server is full, so your other tables and the history of Undo were let go to make room."
        return True

    return load(name, content, options, make_room, like.path if like else None)


def reloaded(work: Workspace, name: str, reading: Callable[[ReadOptions], Loaded]) -> Loaded:
    """A file of a known name is read as its earlier copy was, if that gives the same kind of table."""
    earlier = _namesake(work, name)
    if earlier and earlier.base.file and (options := earlier.base.file.options) != GUESS:
        loaded = reading(options)
        if loaded.source and _likeness(earlier, loaded.source) >= ALIKE_UNDER_ITS_NAME:
            return loaded
    return reading(GUESS)


def read_again(work: Workspace, file: File, options: ReadOptions) -> None:
    present = work.analysis
    is_open = present is not None and _is_of(present, file)
    sheets = {_sheet(each.base): each for each in work.shelf.values() if _is_of(each, file)}
    if present and is_open and options.sheet != _sheet(present.base) and options.sheet and options.sheet in sheets:
        _open(work, sheets[options.sheet])
        return
    loaded = read(work, file.name, file.content, options, like=file)
    if present and is_open and loaded.source and _sheet(loaded.source) == _sheet(present.base):
        work.say(" ".join(_replay(work, present, loaded.source)))
    else:
        adopt(work, loaded)


def adopt(work: Workspace, loaded: Loaded, news: str = "") -> None:
    """A file that cannot be opened changes nothing, and waits if there may be another way to read it."""
    if (source := loaded.source) is None:
        work.waiting = loaded if loaded.file else None
        work.notice = Notice(loaded.error) if loaded.error and not loaded.file else None
        return
    model, work.launched_model = work.launched_model, None
    if model or loaded.analysis:
        analysis = _reopened(work, source, loaded.analysis) if loaded.analysis else _fresh(work, source)
        analysis = analysis.with_model(model and replace(model, spec=with_frequencies(model.spec, source)))
        _open(work, analysis, analysis.model.page if analysis.model else None)
        work.say(news and f"{news}.", is_warning=False)
    elif earlier := _corrected_by(work, source):
        _correct(work, earlier, source, news)
    else:
        _open(work, _fresh(work, source))
        work.say(news and f"{news}. Its columns are others, so the earlier analysis is under Data.")
    if work.showing != "data":  # that page says it all itself
        notes = loaded.file.reading.notes if loaded.file and loaded.file.reading else ()
        size = f"{counted(len(source.table), 'row')} and {counted(source.table.shape[1], 'column')}"
        st.toast(markdown(" ".join([f"Read {size}.", *notes])), duration="long" if notes else "short")


def _open(work: Workspace, analysis: Analysis, page: str | None = None, kind: EditKind = EditKind.OPENING) -> None:
    if page is None and work.showing in model_pages():
        analysis = proposal(work, analysis, work.showing)[0]
    work.waiting = None
    work.commit(analysis, kind, page)


def _fresh(work: Workspace, source: Source) -> Analysis:
    name = source.example_name or _free_name(work, source)
    return Analysis(name, source.base, source.steps, view=View(work.view.level))


def _free_name(work: Workspace, source: Source) -> str:
    has_sheets = source.file and source.file.reading and len(source.file.reading.sheets) > 1
    title = f"{source.title} · {_sheet(source)}" if has_sheets else source.title
    names = (title if number == 1 else f"{title} ({number})" for number in count(1))
    return next(name for name in names if name not in work.shelf and name not in examples())


def _reopened(work: Workspace, source: Source, saved: SavedAnalysis) -> Analysis:
    def housed(model: PageModel) -> PageModel | None:
        return replace(model, page=page) if (page := page_for(model.spec, model.page)) else None

    pins = tuple(replace(pin, model=model) for pin in saved.pins if (model := housed(pin.model)))
    analysis = replace(_fresh(work, source), pins=pins, view=saved.view)
    for each in saved.models:
        analysis = analysis.with_model(housed(each))
    return analysis


def _sheet(source: Source) -> str | None:
    return source.reading.options.sheet if source.reading else None


def _is_of(analysis: Analysis, file: File) -> bool:
    return analysis.base.file is not None and analysis.base.file.content is file.content


def _likeness(analysis: Analysis, source: Source) -> float:
    names = set(analysis.base.columns.names)
    return len(names.intersection(source.columns.names)) / len(names)


def _namesake(work: Workspace, name: str) -> Analysis | None:
    own = (each for each in (work.settled, *reversed(work.shelf.values())) if each and each.is_own)
    return next((each for each in own if each.base.title == name != PASTED), None)


def _corrected_by(work: Workspace, source: Source) -> Analysis | None:
    """One paste is never taken for another."""
    if (earlier := _namesake(work, source.title)) and _likeness(earlier, source) >= ALIKE_UNDER_ITS_NAME:
        return earlier
    present = work.settled
    if present is None or not present.is_own or source.title == PASTED or not (present.steps or present.models):
        return None
    return present if _likeness(present, source) >= ALIKE_UNDER_ANOTHER else None


def _correct(work: Workspace, earlier: Analysis, source: Source, news: str) -> None:
    """Under its old name a file takes the earlier copy's place. Under another, both stay open."""
    kept = listing(word for word, has in (("steps", earlier.steps), ("model", earlier.models)) if has)
    if (source.title, _sheet(source)) == (earlier.base.title, _sheet(earlier.base)):
        notes = _replay(work, earlier, source)
        said = (news or f"{source.title} has replaced its earlier copy") + (f", with your {kept}." if kept else ".")
    else:
        analysis, notes = on_other_file(work, replace(earlier, name=_free_name(work, source), pins=()), source)
        _open(work, analysis)
        said = f"{analysis.name} has the columns of {earlier.name}, so it has taken over your {kept}." if kept else ""
    if said:
        work.notice = Notice(" ".join([said, *notes]), bool(notes), ("Start afresh", _start_afresh) if kept else None)


def _replay(work: Workspace, earlier: Analysis, source: Source) -> list[str]:
    """From before any other reading that was only tried, so that what it lost comes back."""
    is_present = work.analysis is not None and work.analysis.name == earlier.name
    origin = work.history.before_run_of(EditKind.READING) if is_present else None
    analysis, notes = on_other_file(work, origin or earlier, source)
    _open(work, analysis, kind=EditKind.READING if is_present else EditKind.OPENING)
    return notes


def _start_afresh(work: Workspace) -> None:
    assert work.analysis is not None
    _open(work, Analysis(work.analysis.name, work.analysis.base, view=View(work.view.level)))
