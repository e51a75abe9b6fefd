"""The Data page's layout."""

import streamlit as st

from glmcore.charts.points import MOST_UNBINNED
from glmcore.charts.scatterplot_matrix import scatter_matrix
from glmcore.errors import counted
from glmcore.preparation.reshaping import Lengthen
from glmcore.reading.size_limits import size_in_words
from glmcore.ui.components import widgets
from glmcore.ui.components.escaping import escape_markdown, tag
from glmcore.ui.components.rows import show_rows
from glmcore.ui.controls.files import data_chooser, data_uploader, save_analysis_button
from glmcore.ui.controls.history import draw_notices, undo_buttons
from glmcore.ui.data.aim import aim_bar
from glmcore.ui.data.columns import columns_tab
from glmcore.ui.data.expressions import expressions_tab
from glmcore.ui.data.reading import paste_box, reading_options
from glmcore.ui.data.reshape import reshape_tab
from glmcore.ui.data.scales import scales_tab
from glmcore.ui.data.steps import step_list, suggested_fixes
from glmcore.ui.session.browser_tab import page_heading
from glmcore.ui.session.table_cache import Source, is_local, limits
from glmcore.ui.session.workspace import Workspace, workspace

MOST_IN_MATRIX = 8


def draw() -> None:
    work = workspace()
    if (source := work.rows) is None and work.waiting is None:
        _welcome_screen(work)
        return
    with st.sidebar:
        data_chooser(work)
        with st.container(key="compact-upload"):
            data_uploader(work)
        with st.expander("Paste cells"):
            paste_box(work)
        if source is not None:
            step_list(work, source)
    _title_bar(work, source)
    with st.container(key="notices"):
        draw_notices(work)
        if work.waiting and (file := work.waiting.file):
            with st.expander(escape_markdown(f"Read {file.name} in another way"), expanded=True):
                reading_options(work, file)
    if source is not None:
        _draw_open_table(work, source)


def _title_bar(work: Workspace, source: Source | None) -> None:
    with st.container(horizontal=True, vertical_alignment="center", key="data-bar"):
        st.html(page_heading(work, "Data"), width="content")
        if source is None or work.analysis is None:
            st.html(tag("p.quiet", "No table is open yet"))
            return
        rows, width = source.table.shape
        read = rows if any(isinstance(step, Lengthen) for step in source.steps) else len(source.original)
        size = f"{f'{rows:,} of ' if rows < read else ''}{counted(read, 'row')}, {counted(width, 'column')}"
        st.html(tag("p", work.analysis.name if work.analysis.is_own else source.title, tag("span.quiet", f" · {size}")))
        undo_buttons(work)
        save_analysis_button(work)


def _welcome_screen(work: Workspace) -> None:
    """Draw the three ways to open a table, for a visitor who has none yet."""
    most = limits()
    hosted = "Your data is kept in memory only, and no other visitor can see it."
    where = "Your data never leaves this computer." if is_local() else hosted
    about = f"Titles, totals, dates and decimal commas are understood, and every guess is shown. {where}"
    with st.container(key="start"), st.container(key="welcome"):
        st.html(tag("div.hero", page_heading(work, "Open your data"), tag("p", about)))
        if work.history.undone:
            with st.container(horizontal=True):
                undo_buttons(work)
        draw_notices(work)
        file, cells, example = st.columns(3, border=True)
        with file:
            st.html(tag("div.kind", tag("h3", "A file")))
            data_uploader(work, "A table, or an analysis that you saved")
            st.html(tag("p.quiet.small", f"Up to {size_in_words(most.file_bytes)} and {most.rows:,} rows."))
        with cells:
            st.html(tag("div.kind", tag("h3", "Pasted cells")))
            paste_box(work)
        with example:
            st.html(tag("div.kind", tag("h3", "An example")))
            data_chooser(work)


def _draw_open_table(work: Workspace, source: Source) -> None:
    aim_bar(work, source)
    with st.container(key="fixes"):
        suggested_fixes(work, source)
    tabs = {
        "Columns": columns_tab,
        "Rows": _rows_tab,
        "Derive and filter": expressions_tab,
        "Scale scores": scales_tab,
        "Wide to long": reshape_tab,
        "Scatterplots": _scatterplot_matrix_tab,
    }
    if source.file is not None and work.waiting is None:  # a file that waits has these controls
        tabs["How it was read"] = _reading_tab
    for tab, panel in zip(st.tabs(list(tabs), key="data-tab", on_change="rerun"), tabs.values(), strict=True):
        if tab.open:
            with tab:
                panel(work, source)


def _rows_tab(work: Workspace, source: Source) -> None:
    show_rows(source.table, 520)


def _reading_tab(work: Workspace, source: Source) -> None:
    assert source.file is not None
    reading_options(work, source.file)


def _scatterplot_matrix_tab(work: Workspace, source: Source) -> None:
    numeric = source.numeric_names
    varying = [column for column in source.columns.among(numeric[:50]) if column.varies]
    first = sorted(varying, key=lambda column: (column.is_identifier, column.is_binary))
    names = st.multiselect(
        "Columns",
        numeric,
        [column.name for column in first[:5]],
        format_func=source.labels.with_name,
        max_selections=MOST_IN_MATRIX,
        key=f"matrix-{source.key}",
        label_visibility="collapsed",
        placeholder="Choose numeric columns",
    )
    if len(names := [name for name in names if source.columns[name].known]) < 2:
        st.html(tag("p.empty", "Scatterplots need two or more numeric columns."))
        return
    with st.container(key="matrix"):
        widgets.draw_chart(scatter_matrix(source.table, names, source.labels), max(420, 105 * len(names)))
    note = "Above the diagonal is Pearson's correlation, on the rows that have both values."
    note += " A stronger point stands for more rows." if len(source.table) > MOST_UNBINNED else ""
    st.html(tag("p.quiet.small", note))
