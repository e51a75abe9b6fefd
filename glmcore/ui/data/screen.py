"""The Data page's layout, and its address."""

import streamlit as st

from glmcore.charts.overview import scatter_matrix
from glmcore.charts.points import MOST_UNBINNED
from glmcore.errors import InputError, counted
from glmcore.reading.bounds import megabytes
from glmcore.saving.links import data_parameters
from glmcore.ui import widgets
from glmcore.ui.data.columns import columns_tab
from glmcore.ui.data.expressions import expressions_tab
from glmcore.ui.data.reading import paste_box, reading_options, show_rows
from glmcore.ui.data.response import response_bar
from glmcore.ui.data.steps import change_source, fixes, set_steps, step_list
from glmcore.ui.opening import data_chooser, notices, save_button, unsettled, uploader, use
from glmcore.ui.source import Source, is_local, limits, linked_source
from glmcore.ui.state import Workspace, workspace
from glmcore.ui.text import markdown, tag

MOST_ROWS_SHOWN, MOST_IN_MATRIX = 1_000, 8


def draw() -> None:
    work = workspace()
    _keep_address(work)
    waiting, source = unsettled(), work.source
    if source is None and waiting is None:
        _welcome(work)
        return
    with st.sidebar:
        data_chooser(work)
        with st.container(key="compact-upload"):
            uploader(work)
        with st.expander("Paste cells"):
            paste_box(work)
        if source is not None and waiting is None:
            step_list(work, source)
    if waiting is not None and waiting.file is not None:
        with st.container(horizontal=True, vertical_alignment="center", key="data-bar"):
            st.html(tag("h1", "Data"), width="content")
            st.html(tag("p.quiet", f"{waiting.file.name} is not open yet"))
            st.button("Cancel", type="tertiary", on_click=st.session_state.pop, args=("unsettled", None))
        if waiting.error:
            work.notice = None
            st.warning(markdown(waiting.error), icon=":material/info:")
        notices(work)
        reading_options(work, waiting.file)
    elif source is not None:
        _table(work, source)


def _keep_address(work: Workspace) -> None:
    """An example's steps are in the address. As on a model page, one that Back has restored is left alone."""
    url = {key: st.query_params.get_all(key) for key in st.query_params}
    # Streamlit forgets a widget that was not drawn, so the tabs tell whether the visitor was here already.
    seen, published = st.session_state.get("data-address", ({}, {})) if "data-tab" in st.session_state else ({}, {})
    if "data" in url and url != seen:
        try:
            source = linked_source(url, work.source)
            (change_source if work.source and source.original is work.source.original else use)(work, source)
        except InputError as error:
            work.notice = f"This link could not be opened. {error}"
    now = work.source
    link = data_parameters(now.example_name, now.steps) if now and now.example_name and (now.steps or url) else {}
    if link not in (published, url) or (url and not link):
        st.query_params.from_dict(url := link)
    st.session_state["data-address"] = url, link


def _welcome(work: Workspace) -> None:
    most = limits()
    where = (
        "Your data never leaves this computer."
        if is_local()
        else "Your data is kept in memory only, and no other visitor can see it."
    )
    with st.container(key="start"), st.container(key="welcome"):
        st.html(
            tag(
                "div.hero",
                tag("h1", "Open your data"),
                tag("p", f"Titles above the header, decimal commas and odd encodings are all understood. {where}"),
            )
        )
        notices(work)
        file, cells, example = st.columns(3, border=True)
        with file:
            st.html(tag("div.kind", tag("h3", "A file")))
            uploader(work, "A table, or an analysis that you saved")
            st.html(tag("p.quiet.small", f"Up to {megabytes(most.file_bytes)} and {most.rows:,} rows."))
        with cells:
            st.html(tag("div.kind", tag("h3", "Pasted cells")))
            paste_box(work)
        with example:
            st.html(tag("div.kind", tag("h3", "An example")))
            data_chooser(work)


def _table(work: Workspace, source: Source) -> None:
    rows, read = len(source.table), len(source.original)
    size = f"{f'{rows:,} of ' if rows < read else ''}{counted(read, 'row')}, {counted(source.table.shape[1], 'column')}"
    with st.container(horizontal=True, vertical_alignment="center", key="data-bar"):
        st.html(tag("h1", "Data"), width="content")
        st.html(tag("p", source.title, tag("span.quiet", f" · {size}")))
        st.button(
            "Undo",
            icon=":material/undo:",
            type="tertiary",
            disabled=not source.steps,
            on_click=set_steps,
            args=(work, source.steps[:-1]),
            key="undo-step",
        )
        save_button(work)
    with st.container(key="notices"):
        notices(work)
    response_bar(work, source)
    with st.container(key="fixes"):
        fixes(work, source)
    tabs = {
        "Columns": columns_tab,
        "Rows": _rows_tab,
        "Derive and filter": expressions_tab,
        "Scatterplots": _matrix_tab,
    }
    if source.file is not None:
        tabs["How it was read"] = _reading_tab
    for tab, panel in zip(st.tabs(list(tabs), key="data-tab", on_change="rerun"), tabs.values(), strict=True):
        if tab.open:
            with tab:
                panel(work, source)


def _rows_tab(work: Workspace, source: Source) -> None:
    show_rows(source.table.iloc[:MOST_ROWS_SHOWN], 520)
    if len(source.table) > MOST_ROWS_SHOWN:
        st.caption(f"The first {MOST_ROWS_SHOWN:,} of {len(source.table):,} rows.")


def _reading_tab(work: Workspace, source: Source) -> None:
    assert source.file is not None
    reading_options(work, source.file)


def _matrix_tab(work: Workspace, source: Source) -> None:
    numeric = [str(name) for name, dtype in source.table.dtypes.items() if dtype.kind in "iuf"]
    first = sorted(
        (c for c in source.columns.among(numeric[:50]) if c.varies), key=lambda c: (c.is_identifier, c.is_binary)
    )
    names = st.multiselect(
        "Columns",
        numeric,
        [column.name for column in first[:5]],
        max_selections=MOST_IN_MATRIX,
        key=f"matrix-{source.key}",
        label_visibility="collapsed",
        placeholder="Choose numeric columns",
    )
    if len(names := [name for name in names if source.columns[name].known]) < 2:
        st.html(tag("p.empty", "Scatterplots need two or more numeric columns."))
        return
    with st.container(key="matrix"):
        widgets.draw(scatter_matrix(source.table, names), max(420, 105 * len(names)))
    note = "Above the diagonal is Pearson's correlation, on the rows that have both values."
    st.html(
        tag(
            "p.quiet.small",
            note + (" A stronger point stands for more rows." if len(source.table) > MOST_UNBINNED else ""),
        )
    )
