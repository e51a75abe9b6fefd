"""The Data box, the upload box and Save."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from threading import Lock

import streamlit as st

from glmcore.datasets import examples
from glmcore.reading import SUFFIXES
from glmcore.saving.analyses import SUFFIX, save_analysis
from glmcore.ui.components.escaping import escape_markdown
from glmcore.ui.components.widgets import choice
from glmcore.ui.data.files import UNPROTECTED, takes_uploads
from glmcore.ui.server import internals
from glmcore.ui.session.file_opening import open_by_name, open_file
from glmcore.ui.session.table_cache import limits
from glmcore.ui.session.workspace import Workspace


def data_chooser(work: Workspace) -> None:
    """Draw the Data box, with the visitor's own tables first, and then the page's own examples."""
    own = [name for name, analysis in reversed(work.open_analyses.items()) if analysis.is_own]
    names = sorted(examples(), key=lambda name: work.page not in examples()[name].models)
    titles = {name: example.title for name, example in examples().items()}
    present, choose = work.analysis and work.analysis.name, partial(open_by_name, work)
    choice("Data", "data", present, [*own, *names], choose, titles, placeholder="Choose an example")


def file_box(
    label: str, key: str, suffixes: Sequence[str], take: Callable[[str, bytes], None], megabytes: int | None = None
) -> None:
    """Draw an upload box that hands a file to `take`. Each file gets a new box, or every rerun would copy it."""
    if not takes_uploads():
        st.error(UNPROTECTED)
        return
    taken = st.session_state.get("files-taken", 0)
    reading = st.session_state.setdefault("file-being-read", Lock())

    def opened() -> None:
        # A rerun that starts while a file is read finds a mere marker of it here, and waits to draw the outcome.
        with reading:
            if hasattr(file := st.session_state[f"{key}-{taken}"], "getvalue"):
                st.session_state["files-taken"] = taken + 1
                internals.forget_upload(file.file_id)
                take(file.name, file.getvalue())

    endings, most = [suffix.removeprefix(".") for suffix in suffixes], megabytes or limits().file_bytes // 10**6
    st.file_uploader(escape_markdown(label), endings, key=f"{key}-{taken}", on_change=opened, max_upload_size=most)


def data_uploader(work: Workspace, label: str = "Open your own file") -> None:
    file_box(label, "upload", (*SUFFIXES, SUFFIX), partial(open_file, work))


def saved_analysis_bytes(work: Workspace) -> bytes:
    assert work.analysis is not None
    return save_analysis(work.analysis.to_saved(), work.analysis.base.table)


def save_analysis_button(work: Workspace) -> None:
    assert work.analysis is not None
    base = work.analysis.base
    stem = base.example_name or re.sub(r"\.\w+$|[^\w -]", "", base.title)[:80]
    st.download_button(
        "Save analysis",
        partial(saved_analysis_bytes, work),
        f"{stem or 'analysis'}{SUFFIX}",
        "application/octet-stream",
        icon=":material/save:",
        help="The data, the steps and the models in one file. Open it again as you would any other.",
        on_click="ignore",
        key="save",
    )
