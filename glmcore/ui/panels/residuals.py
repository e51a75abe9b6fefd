"""The four standard diagnostic plots, and the rows that the visitor has marked in them."""

from dataclasses import replace
from functools import partial

import numpy as np
import streamlit as st

from glmcore.charts import residuals as plots
from glmcore.diagnosis import Remedy
from glmcore.errors import counted
from glmcore.explain.labels import cell_label
from glmcore.explain.numbers import number
from glmcore.explain.penalty import TILT
from glmcore.formula.dates import with_dates_as_text
from glmcore.models.spec import rows_with_labels
from glmcore.saving.choices import View
from glmcore.support.arrays import Integers
from glmcore.ui.components.escaping import html_table, tag
from glmcore.ui.components.widgets import draw_chart
from glmcore.ui.panels.verdict import apply_remedy
from glmcore.ui.session.table_cache import Result
from glmcore.ui.session.workspace import Workspace

MOST_LISTED = 50
ONE_SET = "These plots show one filled set: the one whose estimates are nearest to the pooled ones."
CHART_KEYS = "against_fitted", "quantile_quantile", "scale_location", "leverage"


def cached_residuals(result: Result, view: View) -> plots.ResidualPlotData:
    """The data of the residual plots, for the view's kind of residual and marked rows."""
    model, kinds = result.model, plots.available_residual_kinds(result.model)
    kind = view.residual if view.residual in kinds else kinds[0]
    marked = rows_with_labels(model.frame.index, view.marked) if view.marked else None
    return result.kept(("residuals", kind, view.marked), lambda: plots.ResidualPlotData(model, str(kind), marked))


def residual_panel(work: Workspace, result: Result, height: int) -> None:
    residuals = cached_residuals(result, work.view)
    charts = result.kept(("plots", residuals.kind, work.view.marked), lambda: plots.standard_plots(residuals))
    with st.container(horizontal=True, key="diagnostics"):
        for key, chart in zip(CHART_KEYS, charts, strict=True):
            draw_chart(chart, height, key, pick="params" in chart.layout)
    if result.model.imputation or result.model.penalty:
        st.html(tag("p.quiet.small", TILT if result.model.penalty else ONE_SET))
    if residuals.marked_rows is not None and residuals.marked_rows.any():
        _marked_rows_table(work, result, np.flatnonzero(residuals.marked_rows))


def _marked_rows_table(work: Workspace, result: Result, rows: Integers) -> None:
    model, listed = result.model, rows[:MOST_LISTED]
    labels = tuple(map(str, model.frame.index[rows]))
    names = [name for name in model.design.formula.names if name in model.frame.data][:8]
    cells = with_dates_as_text(model.table.iloc[np.flatnonzero(model.used)[listed]][names]).to_numpy(dtype=object)
    by_row = model.fit.fitted, model.residuals.leverage, model.residuals.cooks_distance
    figures = np.column_stack([values[listed] for values in by_row])
    lines = [
        [label, *map(partial(cell_label, model.labels), names, values), *map(number, numbers)]
        for label, values, numbers in zip(labels, cells, figures, strict=False)
    ]

    def leave_out() -> None:
        apply_remedy(work, result, Remedy(f"Without {counted(len(rows), 'row')}", replace(model.spec, without=labels)))

    with st.container(border=True, key="marked"):
        with st.container(horizontal=True, vertical_alignment="center"):
            count = tag("b", f"{counted(len(rows), 'row')} marked. ")
            st.html(tag("p", count, tag("span.quiet", "Shift-click to add more.")))
            st.button(f"Refit without {'it' if len(rows) == 1 else 'them'}", on_click=leave_out, type="primary")
            st.button("Clear", on_click=lambda: work.change_view(marked=()), type="tertiary")
        st.html(
            html_table(["Row", *map(model.labels.with_unit, names), "Fitted", "Leverage", "Cook's distance"], lines)
        )
