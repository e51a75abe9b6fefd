"""Choose an example, open a file or a saved analysis, and save one."""

import re
from contextlib import suppress
from dataclasses import replace
from functools import partial

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

from glmcore.datasets import examples
from glmcore.errors import InputError, counted
from glmcore.models.spec import ModelSpec
from glmcore.reading import SUFFIXES, ReadOptions
from glmcore.saving.analyses import SUFFIX, Analysis, SavedModel
from glmcore.saving.replay import adapted
from glmcore.ui.data.files import Loaded, load, load_path, saved
from glmcore.ui.first_model import first_model
from glmcore.ui.page import model_pages, page_for
from glmcore.ui.source import File, Source, example_source, limits
from glmcore.ui.state import Pinned, Workspace
from glmcore.ui.text import markdown
from glmcore.ui.widgets import choice

DECIMAL_MARKS = {".": "Decimal points: 1,234.5", ",": "Decimal commas: 1.234,5"}


def use(work: Workspace, source: Source) -> None:
    """Make this the table that every page works on."""
    if work.upload_model is not None and work.upload_model[0] == source.key:
        left = work.upload_model[1]
        _take(work, source, left.page, left.spec)
        work.goto = left.page if work.showing in model_pages() else None
        return
    on_model_page = work.page != "" and work.showing == work.page
    source, spec = first_model(source.untabulated(), work.page) if on_model_page else (source, None)
    _take(work, source, work.page if on_model_page else "", spec)


def revise(work: Workspace, source: Source) -> None:
    """The same data, prepared or read in another way. The model stays as far as it still applies."""
    assert work.source is not None
    spec, pinned = work.spec and adapted(work.spec, work.source.columns, source.columns), work.pinned
    _take(work, source, work.page if spec else "", spec)
    work.pinned = pinned


def _take(work: Workspace, source: Source, page: str, spec: ModelSpec | None) -> None:
    st.session_state.pop("unsettled", None)
    work.open(source, page, spec)
    work.touched = True
    if source.example is None:
        work.upload = source


def data_chooser(work: Workspace) -> None:
    """The page's own examples stand first."""
    own = {s.title: s for s in (work.upload, work.source) if s is not None and s.example is None}
    own = {source.key: source for source in own.values()}
    names = sorted(examples(), key=lambda name: work.page not in examples()[name].models)
    choice(
        "Data",
        "data",
        None if work.source is None else work.source.example_name or work.source.key,
        [*own, *names],
        lambda key: use(work, own.get(key) or example_source(key)),
        lambda key: own[key].title if key in own else examples()[key].title,
        placeholder="Choose an example",
    )


def uploader(work: Workspace, label: str = "Open your own file") -> None:
    """Each file gets a new widget, as Streamlit copies a widget's file at every rerun."""
    key = f"upload-{work.uploads}"

    def opened() -> None:
        if (file := st.session_state[key]) is not None:
            work.uploads += 1
            if (context := get_script_run_ctx()) and (
                remove := getattr(context.uploaded_file_mgr, "remove_file", None)
            ):
                remove(context.session_id, file.file_id)
            open_file(work, file.name, file.getvalue())

    endings = [suffix.removeprefix(".") for suffix in (*SUFFIXES, SUFFIX)]
    st.file_uploader(label, endings, key=key, on_change=opened, max_upload_size=limits().file_bytes // 10**6)


def save_button(work: Workspace) -> None:
    assert work.source is not None
    stem = work.source.example_name or re.sub(r"\.\w+$|[^\w -]", "", work.source.title)[:80]
    st.download_button(
        "Save analysis",
        partial(saved, work),
        f"{stem or 'analysis'}{SUFFIX}",
        "application/octet-stream",
        icon=":material/save:",
        help="The data, the steps and the models in one file. Open it again as you would any other.",
        on_click="ignore",
        key="save",
    )


def open_file(work: Workspace, name: str, content: bytes) -> None:
    st.session_state.pop("launched-model", None)
    _adopt(work, load(name, content))


def open_launched(work: Workspace, request: dict[str, str], stay: bool) -> None:
    """The file and the model on the command line. The model waits for the answer to any question about the file."""
    if request["formula"]:
        name = page_for(ModelSpec(request["formula"], request["family"])) or "linear"
        spec = ModelSpec(request["formula"], request["family"], request["link"] or model_pages()[name].link)
        st.session_state["launched-model"] = SavedModel("", name, spec)
    _adopt(work, load_path(request["file"]))
    if stay:
        work.goto = None


def read_again(work: Workspace, file: File, options: ReadOptions) -> None:
    loaded, old = load(file.name, file.content, options), work.source
    if loaded.source is None or old is None or old.file is None or old.file.content is not file.content:
        _adopt(work, loaded)
        return
    source = loaded.source
    for step in old.steps:
        with suppress(InputError):
            source = source.with_steps((*source.steps, step))
    revise(work, source)
    if lost := [step.sentence() for step in old.steps if step not in source.steps]:
        work.notice = f"These steps no longer apply, and were removed. {'. '.join(lost)}."


def unsettled() -> Loaded | None:
    """The last file, if it could not be read or leaves a question open."""
    return st.session_state.get("unsettled")


def _adopt(work: Workspace, loaded: Loaded) -> None:
    st.session_state.pop("unsettled", None)
    if (source := loaded.source) is None:
        if loaded.file is not None:
            st.session_state["unsettled"] = loaded
        work.notice = loaded.error
        return
    analysis = loaded.analysis or Analysis(source.title)
    model = st.session_state.pop("launched-model", None) or analysis.model
    if model and (page := page_for(model.spec, model.page)):
        _take(work, source, page, model.spec)
        work.goto = page
    else:
        use(work, source)
    if loaded.analysis:
        homes = ((kept, page_for(kept.spec, kept.page)) for kept in analysis.pinned)
        work.pinned = [Pinned(kept.name, home, kept.spec) for kept, home in homes if home]
    if work.showing == "data" and work.goto is None:  # that page says it all itself
        return
    notes = loaded.file.reading.notes if loaded.file and loaded.file.reading else ()
    size = f"{counted(len(source.table), 'row')} and {counted(source.table.shape[1], 'column')}"
    st.toast(markdown(" ".join([f"Read {size}.", *notes])), duration="long" if notes else "short")


def notices(work: Workspace) -> None:
    """What went wrong with the last file or link, or what the file leaves open."""
    waiting = unsettled()
    if work.notice:
        st.warning(markdown(work.notice), icon=":material/info:")
        if waiting and waiting.error == work.notice:
            st.page_link(st.session_state["routes"]["data"], label="Choose how to read it", icon=":material/tune:")
        work.notice = None
    if waiting and (file := waiting.file) and file.reading:
        with st.container(border=True):
            st.markdown(markdown(f"{file.name}: {file.reading.questions[0].text}"))
            with st.container(horizontal=True):
                for mark, label in DECIMAL_MARKS.items():
                    st.button(label, on_click=read_again, args=(work, file, replace(file.options, decimal=mark)))
