"""The Paper tab: reports, scripts, tables and charts to download. None is made until its button is pressed."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import pandas as pd
import streamlit as st

from glmcore.charts.base import Chart
from glmcore.charts.curve import fitted_curve_plot
from glmcore.errors import InputError
from glmcore.export import contents
from glmcore.export.adapters.python import script_adapter
from glmcore.export.adapters.r import r_adapter
from glmcore.export.analysis import FittedAnalysis, SourceData
from glmcore.export.crosscheck import cross_check
from glmcore.export.exhibits import Exhibit, further_results
from glmcore.export.files import CHART_FORMATS, TABLE_FORMATS, chart_file, fits_format, table_file
from glmcore.export.report import REPORT_FORMATS, report_file
from glmcore.export.scripts.outline import Script, ScriptOutline
from glmcore.export.scripts.python import python_script
from glmcore.export.scripts.r import r_script
from glmcore.export.scripts.r_pooling import filled_values_file, filled_values_name
from glmcore.export.scripts.reading_plan import copy_name, plain_copy
from glmcore.export.table_calls import TableCall, report_calls
from glmcore.ui.app.error_boundary import guarded
from glmcore.ui.components.escaping import tag
from glmcore.ui.components.save_button import (
    add_button,
    download_button,
    download_buttons,
    remove_from_report,
    report_exhibits,
    save_controls,
)
from glmcore.ui.controls.contingency import mosaic_chart
from glmcore.ui.panels.trail import trail_steps
from glmcore.ui.panels.what_if import curve_view
from glmcore.ui.session.table_cache import Result, Source
from glmcore.ui.session.workspace import Workspace

MOST_BYTES_TO_TRY = 500_000
AnalysisMaker = Callable[[], FittedAnalysis]  # the buttons outlast the rerun, and must not keep the model in memory


def export_panel(work: Workspace, result: Result) -> None:
    source, view = work.source, work.view
    assert source is not None
    known, stops, study = result.coefficients(view.level), tuple(trail_steps(work)), work.study

    def analysis() -> FittedAnalysis:
        data, steps = _export_data(source), {**view.steps}
        made = FittedAnalysis(data, source.steps, result.spec, result.model, view.level, steps, known)
        return replace(made, stops=stops, study=study, paper=view.paper)

    _export_controls(
        work, result, analysis, _scripts_read_copy(source, analysis(), report_exhibits(work), result.stored_identity())
    )


def _export_data(source: Source) -> SourceData:
    if source.example_name:
        return SourceData.of_example(source.example_name, source.original)
    return SourceData(source.title, source.original, source.reading, source.file.content if source.file else None)


def _heading(title: str, about: str) -> None:
    st.html(tag("div.export-head", tag("h3", title), tag("p.quiet.small", about)))


@st.fragment
@guarded
def _export_controls(work: Workspace, result: Result, analysis: AnalysisMaker, read_copy: bool | None) -> None:
    def tables() -> dict[str, Callable[[], pd.DataFrame]]:
        return contents.table_makers(analysis())

    def charts() -> dict[str, Callable[[], Chart]]:
        return _main_chart(work, result) | contents.chart_makers(analysis())

    offer = partial(add_button, work, result, "Add to the report")
    with st.container(horizontal=True, gap="large", key="export"):
        first = st.container()
        with st.container():
            _heading("Tables", "CSV and Excel keep every digit. Word and LaTeX are rounded.")
            title = st.selectbox("Table", list(tables()), key="export-table", label_visibility="collapsed")
            shape = result.model.n if title.startswith(contents.OBSERVATIONS) else 0, 10
            formats = {kind: label for kind, label in TABLE_FORMATS.items() if fits_format(shape, kind)}
            download_buttons(formats, lambda kind: table_file(tables()[title](), kind, title), title, "table")
            offer([title], lambda: [Exhibit.of_table(title, tables()[title]())], "report-table")
        with st.container():
            _heading("Charts", "Drawn on white. Each other view saves its own, under Save.")
            name = st.selectbox("Chart", list(charts()), key="export-chart", label_visibility="collapsed")
            download_buttons(CHART_FORMATS, lambda kind: chart_file(charts()[name](), kind), name, "chart")
            offer([name], lambda: [Exhibit(name, charts()[name]())], "report-chart")
            is_editing = st.toggle("Axes, size and greyscale", key="edit-chart")
        with first:
            _report_buttons(work, result, analysis)
            _script_buttons(analysis, read_copy, report_exhibits(work), result.stored_identity())
    if is_editing:
        with st.container(border=True):
            edited = save_controls(Exhibit(name, charts()[name]()), "edited")
            offer([name], lambda: [edited], "report-edited")
    _list_added_exhibits(work, result)
    if not result.model.penalty and st.button(
        "Cross-check with statsmodels", icon=":material/rule:", type="tertiary", key="cross-check"
    ):
        with st.spinner("Fitting again with statsmodels…"):
            try:
                message = cross_check(result.model).sentence
            except InputError as error:
                message = str(error)
        st.html(tag("div.prose.cross-check", tag("p", message), role="status"))


def _main_chart(work: Workspace, result: Result) -> dict[str, Callable[[], Chart]]:
    """The maker of the chart above the tabs, at the visitor's own settings, by its title."""
    if not (inputs := result.inputs).predictors:
        return {}
    if work.model_page.picture is not None:
        return {"Mosaic": partial(mosaic_chart, result)}
    scenario, shown = inputs.scenario(work.view.what_if), curve_view(work, result)
    return {
        "Fitted curve, as shown": lambda: fitted_curve_plot(result.model, inputs, scenario, shown, None).without(
            "what_if"
        )
    }


def _report_buttons(work: Workspace, result: Result, analysis: AnalysisMaker) -> None:
    further = list(further_results(report_exhibits(work), result.stored_identity()))
    _heading("Report", "Data, steps, methods, results, verdict and plots, in one file that works offline.")
    with st.container(horizontal=True):
        for kind, label in REPORT_FORMATS.items():
            make = partial(lambda kind: report_file(analysis(), kind, further), kind)
            download_button(f"{label} report", make, f"{analysis().data.stem}-report.{kind}", "report")


def _list_added_exhibits(work: Workspace, result: Result) -> None:
    added, model = report_exhibits(work), result.stored_identity()
    with st.container(key="reported", gap=None, width=520):
        if added:
            _heading("Added to the report", "Each is as it stood when you added it.")
        for i, exhibit in enumerate(added):
            with st.container(horizontal=True, vertical_alignment="center", wrap=False):
                other = f" · from {origin}" if (origin := exhibit.foreign_origin(model)) else ""
                st.html(tag("p.small", exhibit.name, tag("span.quiet", other), title=exhibit.source))
                remove = partial(remove_from_report, work, exhibit)
                st.button("Remove", type="tertiary", on_click=remove, key=f"unreport-{i}-{id(exhibit)}")


def _scripts_read_copy(
    source: Source, analysis: FittedAnalysis, added: Sequence[Exhibit], identity: str
) -> bool | None:
    """Whether the scripts read a plain copy of the table. None where they differ, or finding out would take long."""
    if source.example_name or source.file is None:
        return not source.example_name
    if len(source.file.content) > MOST_BYTES_TO_TRY:
        return None
    calls = report_calls(analysis, added, identity)
    if any(call.models for call in calls):
        return None
    described = tuple(name for call in calls for name in call.columns)
    outlines = [ScriptOutline(analysis, in_r, described) for in_r in (True, False)]
    found = source.kept(("copies", *outlines[0].names), lambda: {bool(each.plan.copy_because) for each in outlines})
    return None if len(found) > 1 else True in found


def _script_buttons(analysis: AnalysisMaker, read_copy: bool | None, added: Sequence[Exhibit], identity: str) -> None:
    def text(write: Callable[[FittedAnalysis, list[TableCall]], Script]) -> str:
        return write(made := analysis(), report_calls(made, added, identity)).text

    data, model = analysis().data, analysis().model
    unsure = ", or beside the data file if their first lines say so" * (read_copy is None)
    beside = "the data file" if read_copy or data.example else f"your file{unsure}"
    adapter, no_r = script_adapter(model), ""
    python = f" The Python one uses glmcore: {adapter}." if isinstance(adapter, str) else ""
    try:
        r_adapter(model)
    except InputError as error:
        no_r = f" {error}"
    _heading(
        "Scripts", f"They repeat the steps, the fit and the report's tables. Run them beside {beside}.{python}{no_r}"
    )
    with st.container(horizontal=True):
        download_button("R script", partial(text, r_script), f"{data.stem}.R", "script", bool(no_r))
        download_button("Python script", partial(text, python_script), f"{data.stem}_analysis.py", "script")
        if model.imputation:
            download_button(
                "Filled values, for R", lambda: filled_values_file(analysis()), filled_values_name(analysis()), "filled"
            )
        if read_copy is not False:
            download_button("Data file", lambda: plain_copy(data)[1], copy_name(data), "data")
        elif data.example and data.origin:
            download_button("Data file", lambda: data.content or b"", data.origin.name, "data")
