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
from glmcore.export.report import REPORT_FORMATS, report_file
from glmcore.export.scripts.outline import Outline
from glmcore.export.scripts.python import python_script
from glmcore.export.scripts.r import r_script
from glmcore.export.scripts.source import copy_name, plain_copy
from glmcore.export.scripts.statsmodels_support import why_not, why_not_errors
from glmcore.ui.guard import guarded
from glmcore.ui.source import Result, Source
from glmcore.ui.state import Workspace
from glmcore.ui.text import tag

MOST_CELLS_TO_TRY = 200_000


def export_panel(work: Workspace, result: Result) -> None:
    assert work.source is not None
    data = _data(work.source)
    _panel(FittedAnalysis(data, work.source.steps, result.spec, result.model, work.view.level, dict(work.view.steps)))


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
def _panel(analysis: FittedAnalysis) -> None:
    with st.container(horizontal=True, gap="large", key="export"):
        with st.container():
            _heading("Report", "Data, steps, methods, results, verdict and plots, in one file that works offline.")
            with st.container(horizontal=True):
                for kind, label in REPORT_FORMATS.items():
                    name = f"{analysis.data.stem}-report.{kind}"
                    _download(f"{label} report", partial(report_file, analysis, kind), name, "report")
            _scripts(analysis)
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


def _scripts(analysis: FittedAnalysis) -> None:
    data = analysis.data
    # Learning which file a script needs means reading it again, which a large table makes too slow here.
    is_small = data.original.size <= MOST_CELLS_TO_TRY
    copies = [Outline(analysis, in_r).plan.copy_because for in_r in (True, False)] if is_small else ["", ""]
    if data.example or all(copies):
        beside = "the data file"
    else:
        beside = "your file" + ("" if is_small and not any(copies) else ", or beside the data file if they say so")
    reason = why_not(analysis.model) or why_not_errors(analysis.model)
    python = f" The Python one uses glmcore: {reason}." if reason else ""
    _heading("Scripts", f"They repeat the analysis, steps included. Run them beside {beside}.{python}")
    with st.container(horizontal=True):
        _download("R script", lambda: r_script(analysis).text, f"{data.stem}.R", "script")
        _download("Python script", lambda: python_script(analysis).text, f"{data.stem}_analysis.py", "script")
        if any(copies) or not is_small:
            _download("Data file", lambda: plain_copy(data)[1], copy_name(data), "data")
        elif data.example and data.origin:
            _download("Data file", lambda: data.content or b"", data.origin.name, "data")
