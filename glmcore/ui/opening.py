"""Choose an example, or open a file."""

from dataclasses import replace

import streamlit as st

from glmcore.datasets import examples
from glmcore.errors import InputError, counted
from glmcore.reading import SUFFIXES, Origin, ReadOptions, read_bytes
from glmcore.ui.arrival import first_spec
from glmcore.ui.source import Source, example_source, limits
from glmcore.ui.state import Workspace
from glmcore.ui.text import markdown
from glmcore.ui.widgets import choice


def use(work: Workspace, source: Source) -> None:
    """Make this the table that every page works on."""
    on_model_page = work.page != "" and work.showing == work.page
    work.open(source, work.page if on_model_page else "", first_spec(source, work.page) if on_model_page else None)
    work.touched = True
    if source.example is None:
        work.upload = source


def data_chooser(work: Workspace) -> None:
    """The page's own examples stand first."""
    own = {} if work.upload is None else {work.upload.key: work.upload}
    names = sorted(examples(), key=lambda name: work.page not in examples()[name].models)
    choice(
        "Data",
        "data",
        None if work.source is None else work.source.example_name or next(iter(own)),
        [*own, *names],
        lambda key: use(work, own.get(key) or example_source(key)),
        lambda key: own[key].title if key in own else examples()[key].title,
        placeholder="Choose an example",
    )


def uploader(work: Workspace, label: str = "Open your own file") -> None:
    def opened() -> None:
        if (file := st.session_state["upload"]) is not None:
            _read(work, file.name, file.getvalue(), ReadOptions())

    endings = [suffix.removeprefix(".") for suffix in SUFFIXES]
    st.file_uploader(label, endings, key="upload", on_change=opened, max_upload_size=limits().file_bytes // 10**6)


def _read(work: Workspace, name: str, content: bytes, options: ReadOptions) -> None:
    st.session_state.pop("question", None)
    try:
        reading = read_bytes(content, name, options, limits())
    except InputError as error:
        work.notice = str(error)
        return
    if reading.questions:
        st.session_state["question"] = name, content, options, reading.questions[0].text
        return
    use(work, Source(name, reading.table, reading=Origin(name, reading.used)))
    size = f"{counted(len(reading.table), 'row')} and {counted(reading.table.shape[1], 'column')}"
    st.toast(markdown(" ".join([f"Read {size}.", *reading.notes])), duration="long" if reading.notes else "short")


def notices(work: Workspace) -> None:
    """What went wrong with the last file or link, or what the file leaves open."""
    if work.notice:
        st.warning(markdown(work.notice), icon=":material/info:")
        work.notice = None
    if "question" in st.session_state:
        name, content, options, text = st.session_state["question"]
        with st.container(border=True):
            st.markdown(markdown(f"{name}: {text}"))
            with st.container(horizontal=True):
                for mark, label in {".": "Decimal points: 1,234.5", ",": "Decimal commas: 1.234,5"}.items():
                    st.button(label, on_click=_read, args=(work, name, content, replace(options, decimal=mark)))
