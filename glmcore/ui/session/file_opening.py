"""Open an example, a file or a saved analysis, and tell a corrected file from a new one."""

from dataclasses import replace
from itertools import count

import streamlit as st

from glmcore.datasets import examples
from glmcore.errors import counted, listing
from glmcore.export.exhibits import Exhibit
from glmcore.reading import GUESS, ReadOptions
from glmcore.saving.analyses import SavedAnalysis
from glmcore.saving.choices import PageModel
from glmcore.study import NO_STUDY, Study
from glmcore.ui.app.page import model_pages, page_for
from glmcore.ui.components.escaping import escape_markdown
from glmcore.ui.data.files import EarlierTable, LoadedFile, bytes_of, load
from glmcore.ui.session import store
from glmcore.ui.session.analysis import Analysis
from glmcore.ui.session.change_data import carried_to_file, with_study_of_table
from glmcore.ui.session.history import EditKind
from glmcore.ui.session.linked_changes import with_frequency_weights
from glmcore.ui.session.model_on_entry import example_analysis, with_proposed_model
from glmcore.ui.session.table_cache import OpenFile, Source
from glmcore.ui.session.workspace import Notice, Workspace

MUCH_TO_SPARE = 10_000_000  # bytes
PASTED = "Pasted cells.txt"
# The share of a table's columns that a file must have to be taken for a corrected copy of it.
ALIKE_UNDER_ITS_NAME, ALIKE_UNDER_ANOTHER = 0.5, 0.75


def open_by_name(work: Workspace, name: str) -> None:
    """Open the table chosen in the Data box. One that was worked on comes back as it was left."""
    analysis = work.open_analyses.get(name) or example_analysis(name, work.view.level)
    returns = analysis.is_own and work.current_page in model_pages()
    _open_analysis(work, analysis, analysis.model.page if returns and analysis.model else None)


def open_model(work: Workspace, source: Source, model: PageModel, study: Study | None = None) -> None:
    known = next((each for each in work.open_analyses.values() if each.base is source.base), None)
    analysis = (known or _new_analysis(work, source)).with_model(model)
    _open_analysis(work, replace(analysis, study=study or analysis.study), model.page)


def open_file(work: Workspace, name: str, content: bytes) -> None:
    work.launched_model = work.launched_study = None
    open_loaded(work, read_upload(work, name, content, earlier=earlier_table(work, name)))


def read_upload(
    work: Workspace,
    name: str,
    content: bytes,
    options: ReadOptions = GUESS,
    like: OpenFile | None = None,
    earlier: EarlierTable | None = None,
) -> LoadedFile:
    """Load a file. On a full server idle work is dropped for it, or this visitor's spare tables, if that suffices."""

    def make_room(shortage: int) -> bool:
        present = work.settled.base if work.settled else None
        spare = bytes_of([*work.held_uploads(), present, like]) - bytes_of([present, like])
        idle = bytes_of(holder for each in store.idle_workspaces() for holder in each.held_uploads())
        if spare + idle < shortage:
            return False
        if spare < MUCH_TO_SPARE and store.evict_one():
            return True
        if not spare:
            return False
        work.forget_all_but_present()
        work.waiting = None
        work.loss = "The server is full, so your other tables and the history of Undo were let go to make room."
        return True

    return load(name, content, options, make_room, like.path if like else None, earlier)


def earlier_table(work: Workspace, name: str) -> EarlierTable | None:
    """The table that a file of this name would be a corrected copy of, if it has enough of its columns."""
    if earlier := _analysis_of_same_name(work, name):
        return EarlierTable(earlier.base.recipe, ALIKE_UNDER_ITS_NAME)
    present = work.settled
    return EarlierTable(present.base.recipe, ALIKE_UNDER_ANOTHER) if present and present.is_own else None


def read_again(work: Workspace, file: OpenFile, options: ReadOptions) -> None:
    """Read an open file with other options. The analysis is carried over, unless another sheet is chosen."""
    present = work.analysis
    is_open = present is not None and _is_from_file(present, file)
    sheets = {_sheet_name(each.base): each for each in work.open_analyses.values() if _is_from_file(each, file)}
    if present and is_open and options.sheet != _sheet_name(present.base) and options.sheet and options.sheet in sheets:
        _open_analysis(work, sheets[options.sheet])
        return
    loaded = read_upload(work, file.name, file.content, options, like=file)
    if present and is_open and loaded.source and _sheet_name(loaded.source) == _sheet_name(present.base):
        work.notify(" ".join(_replace_table(work, present, loaded.source)))
    else:
        open_loaded(work, loaded)


def open_loaded(work: Workspace, loaded: LoadedFile, news: str = "") -> None:
    """Open a loaded file as a saved analysis, a corrected copy or a new table, and tell the visitor.

    A file that cannot be opened changes nothing, and waits if there may be another way to read it.
    """
    if (source := loaded.source) is None:
        work.waiting = loaded if loaded.file else None
        work.notice = Notice(loaded.error) if loaded.error and not loaded.file else None
        return
    model, study = work.launched_model, work.launched_study
    work.launched_model = work.launched_study = None
    if model or study or loaded.analysis:
        saved = loaded.analysis
        analysis = _analysis_from_saved(work, source, saved) if saved else _new_analysis(work, source)
        analysis = analysis.with_model(model and replace(model, spec=with_frequency_weights(model.spec, source)))
        analysis, note = with_study_of_table(replace(analysis, study=study or analysis.study), source)
        _open_analysis(work, analysis, analysis.model.page if analysis.model else None)
        work.notify(note or (news and f"{news}."), is_warning=bool(note))
    elif earlier := _analysis_to_correct(work, source):
        _apply_corrected_file(work, earlier, source, news)
    else:
        _open_analysis(work, _new_analysis(work, source))
        work.notify(news and f"{news}. Its columns are others, so the earlier analysis is under Data.")
    if work.current_page != "data":  # that page says it all itself
        notes = loaded.file.reading.notes if loaded.file and loaded.file.reading else ()
        size = f"{counted(len(source.table), 'row')} and {counted(source.table.shape[1], 'column')}"
        st.toast(escape_markdown(" ".join([f"Read {size}.", *notes])), duration="long" if notes else "short")


def _open_analysis(
    work: Workspace, analysis: Analysis, page: str | None = None, kind: EditKind = EditKind.OPENING
) -> None:
    """Make this the present analysis. Without `page`, the present model page proposes a model for it."""
    if page is None and work.current_page in model_pages():
        analysis = with_proposed_model(work, analysis, work.current_page)[0]
    work.waiting = None
    work.commit(analysis, kind, page)


def _new_analysis(work: Workspace, source: Source) -> Analysis:
    name = source.example_name or _unused_name(work, source)
    return Analysis.of(name, source, work.view.level)


def _unused_name(work: Workspace, source: Source) -> str:
    """A name for the table in the Data box that no other has."""
    has_sheets = source.file and source.file.reading and len(source.file.reading.sheets) > 1
    title = f"{source.title} · {_sheet_name(source)}" if has_sheets else source.title
    names = (title if number == 1 else f"{title} ({number})" for number in count(1))
    return next(name for name in names if name not in work.open_analyses and name not in examples())


def _analysis_from_saved(work: Workspace, source: Source, saved: SavedAnalysis) -> Analysis:
    def on_its_page(model: PageModel) -> PageModel | None:
        return replace(model, page=page) if (page := page_for(model.spec, model.page)) else None

    pins = tuple(replace(pin, model=model) for pin in saved.pins if (model := on_its_page(pin.model)))
    exhibits = tuple(map(Exhibit.from_saved, saved.exhibits))
    analysis = _new_analysis(work, source)
    analysis = replace(analysis, pins=pins, view=saved.view, remedies=saved.remedies, exhibits=exhibits)
    analysis = replace(analysis, study=saved.study or analysis.study)
    for each in saved.models:
        analysis = analysis.with_model(on_its_page(each))
    return analysis


def _sheet_name(source: Source) -> str | None:
    return source.reading.options.sheet if source.reading else None


def _is_from_file(analysis: Analysis, file: OpenFile) -> bool:
    return analysis.base.file is not None and analysis.base.file.content is file.content


def _share_of_columns_kept(analysis: Analysis, source: Source) -> float:
    """The share of the analysis's columns that the table also has."""
    names = set(analysis.base.columns.names)
    return len(names.intersection(source.columns.names)) / len(names)


def _analysis_of_same_name(work: Workspace, name: str) -> Analysis | None:
    """The visitor's latest analysis of a file of this name. Pasted cells never match."""
    own = (each for each in (work.settled, *reversed(work.open_analyses.values())) if each and each.is_own)
    return next((each for each in own if each.base.title == name != PASTED), None)


def _analysis_to_correct(work: Workspace, source: Source) -> Analysis | None:
    """The open analysis, if any, of whose table this seems a corrected copy. One paste is never taken for another."""
    earlier = _analysis_of_same_name(work, source.title)
    if earlier and _share_of_columns_kept(earlier, source) >= ALIKE_UNDER_ITS_NAME:
        return earlier
    present = work.settled
    if present is None or not present.is_own or source.title == PASTED or not (present.steps or present.models):
        return None
    return present if _share_of_columns_kept(present, source) >= ALIKE_UNDER_ANOTHER else None


def _apply_corrected_file(work: Workspace, earlier: Analysis, source: Source, news: str) -> None:
    """Carry an analysis to a corrected file. Under the old name it replaces the old copy; under another, both stay."""
    parts = ("steps", earlier.steps), ("model", earlier.models), ("study", earlier.study != NO_STUDY)
    kept = listing(word for word, has in parts if has)
    if (source.title, _sheet_name(source)) == (earlier.base.title, _sheet_name(earlier.base)):
        notes = _replace_table(work, earlier, source)
        message = (news or f"{source.title} has replaced its earlier copy") + (f", with your {kept}." if kept else ".")
    else:
        # Other rows had no part in choosing the model.
        remedies = earlier.remedies if source.recipe.is_mostly(earlier.base.recipe) else ()
        copy = replace(earlier, name=_unused_name(work, source), pins=(), exhibits=(), remedies=remedies)
        analysis, notes = carried_to_file(work, copy, source)
        _open_analysis(work, analysis)
        taken_over = f"{analysis.name} has the columns of {earlier.name}, so it has taken over your {kept}."
        message = taken_over if kept else ""
    if message:
        button = ("Start afresh", _clear_analysis) if kept else None
        work.notice = Notice(" ".join([message, *notes]), bool(notes), button)


def _replace_table(work: Workspace, earlier: Analysis, source: Source) -> list[str]:
    """Redo an analysis on another reading of its table, and return notes on what no longer fits.

    It starts from before any other reading that was only tried, so that what that lost comes back.
    """
    is_present = work.analysis is not None and work.analysis.name == earlier.name
    origin = work.history.before_run_of(EditKind.READING) if is_present else None
    analysis, notes = carried_to_file(work, origin or earlier, source)
    _open_analysis(work, analysis, kind=EditKind.READING if is_present else EditKind.OPENING)
    return notes


def _clear_analysis(work: Workspace) -> None:
    """Drop the steps, models, pins and study, and keep the table."""
    assert work.analysis is not None
    _open_analysis(work, Analysis.of(work.analysis.name, work.analysis.base, work.view.level))
