"""Files to take away. None is made until its button is pressed."""

from collections.abc import Callable
from functools import partial

import pandas as pd
import streamlit as st

from glmcore.charts.base import Chart
from glmcore.errors import InputError
from glmcore.export import contents
from glmcore.export.analysis import Data, FittedAnalysis, file_stem
from glmcore.export.crosscheck import cross_check
from glmcore.export.files import CHART_FORMATS, MIME_TYPES, MOST_ROWS, TABLE_FORMATS, chart_file, table_file
from glmcore.export.outside.python import script_adapter
from glmcore.export.outside.r import r_adapter
from glmcore.export.report import REPORT_FORMATS, report_file
from glmcore.export.scripts.outline import Outline
from glmcore.export.scripts.python import python_script
from glmcore.export.scripts.r import r_script
from glmcore.export.scripts.source import copy_name, plain_copy
from glmcore.ui.guard import guarded
from glmcore.ui.source import Result, Source
from glmcore.ui.state import Workspace
from glmcore.ui.text import tag

MOST_BYTES_TO_TRY = 500_000


def export_panel(work: Workspace, result: Result) -> None:
    source, view = work.source, work.view
    assert source is not None
    known = result.coefficients(view.level)
    analysis = FittedAnalysis(_data(source), source.steps, result.spec, result.model, view.level, {**view.steps}, known)
    _panel(analysis, _read_copy(source, analysis))


def table_downloads(table: Callable[[], pd.DataFrame], title: str, key: str, rows: int = 0) -> None:
    """A button for each format. Given `rows`, those that cannot hold so many are disabled."""
    with st.container(horizontal=True):
        for kind, label in TABLE_FORMATS.items():
            make = partial(lambda kind: table_file(table(), kind, title), kind)
            _download(label, make, f"{file_stem(title).lower()}.{kind}", key, disabled=rows > MOST_ROWS[kind])


def chart_downloads(chart: Callable[[], Chart], title: str, key: str) -> None:
    with st.container(horizontal=True):
        for kind, label in CHART_FORMATS.items():
            make = partial(lambda kind: chart_file(chart(), kind), kind)
            _download(label, make, f"{file_stem(title).lower()}.{kind}", key)


def _download(label: str, make: Callable[[], bytes | str], name: str, key: str, disabled: bool = False) -> None:
    kind = name.rpartition(".")[2]
    mime = MIME_TYPES.get(kind, "text/plain")
    st.download_button(label, make, name, mime, key=f"{key}-{kind}", on_click="ignore", disabled=disabled)


def _data(source: Source) -> Data:
    if source.example_name:
        return Data.of_example(source.example_name, source.original)
    return Data(source.title, source.original, source.reading, source.file.content if source.file else None)


def _heading(title: str, about: str) -> None:
    st.html(tag("div.export-head", tag("h3", title), tag("p.quiet.small", about)))


@st.fragment
@guarded
def _panel(analysis: FittedAnalysis, read_copy: bool | None) -> None:
    with st.container(horizontal=True, gap="large", key="export"):
        with st.container():
            _heading("Report", "Data, steps, methods, results, verdict and plots, in one file that works offline.")
            with st.container(horizontal=True):
                for kind, label in REPORT_FORMATS.items():
                    name = f"{analysis.data.stem}-report.{kind}"
                    _download(f"{label} report", partial(report_file, analysis, kind), name, "report")
            _scripts(analysis, read_copy)
        with st.container():
            _heading("Tables", "CSV and Excel keep every digit. Word and LaTeX are rounded.")
            tables = contents.tables(analysis)
            title = st.selectbox("Table", list(tables), key="export-table", label_visibility="collapsed")
            table_downloads(tables[title], title, "table", analysis.model.n * (title == "Observations"))
        with st.container():
            _heading("Charts", "Drawn on white, with other predictors at their typical values.")
            charts = contents.charts(analysis)
            title = st.selectbox("Chart", list(charts), key="export-chart", label_visibility="collapsed")
            chart_downloads(charts[title], title, "chart")
    if st.button("Cross-check with statsmodels", icon=":material/rule:", type="tertiary", key="cross-check"):
        with st.spinner("Fitting again with statsmodels…"):
            try:
                told = cross_check(analysis.model).sentence
            except InputError as error:
                told = str(error)
        st.html(tag("div.prose.cross-check", tag("p", told), role="status"))


def _read_copy(source: Source, analysis: FittedAnalysis) -> bool | None:
    """Whether the scripts read a plain copy of the table. None where they differ, or finding out would take long."""
    if source.example_name or source.file is None:
        return not source.example_name
    if len(source.file.content) > MOST_BYTES_TO_TRY:
        return None
    outlines = [Outline(analysis, in_r) for in_r in (True, False)]
    found = source.kept(("copies", *outlines[0].names), lambda: {bool(each.plan.copy_because) for each in outlines})
    return None if len(found) > 1 else True in found


def _scripts(analysis: FittedAnalysis, read_copy: bool | None) -> None:
    data = analysis.data
    unsure = ", or beside the data file if their first lines say so" * (read_copy is None)
    beside = "the data file" if read_copy or data.example else f"your file{unsure}"
    adapter, no_r = script_adapter(analysis.model), ""
    python = f" The Python one uses glmcore: {adapter}." if isinstance(adapter, str) else ""
    try:
        r_adapter(analysis.model)
    except InputError as error:
        no_r = f" {error}"
    _heading("Scripts", f"They repeat the analysis, steps included. Run them beside {beside}.{python}{no_r}")
    with st.container(horizontal=True):
        _download("R script", lambda: r_script(analysis).text, f"{data.stem}.R", "script", bool(no_r))
        _download("Python script", lambda: python_script(analysis).text, f"{data.stem}_analysis.py", "script")
        if read_copy is not False:
            _download("Data file", lambda: plain_copy(data)[1], copy_name(data), "data")
        elif data.example and data.origin:
            _download("Data file", lambda: data.content or b"", data.origin.name, "data")
