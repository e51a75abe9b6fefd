"""The four standard diagnostic plots."""

import streamlit as st

from glmcore.charts import residuals as plots
from glmcore.spec import labelled_rows
from glmcore.ui.source import Result
from glmcore.ui.state import View
from glmcore.ui.widgets import draw


def residuals_of(result: Result, view: View) -> plots.Residuals:
    model, kinds = result.model, plots.available_kinds(result.model)
    kind = view.residual if view.residual in kinds else kinds[0]
    marked = labelled_rows(model.frame.index, view.marked) if view.marked else None
    return result.kept(("residuals", kind, view.marked), lambda: plots.Residuals(model, str(kind), marked))


def residual_panel(result: Result, view: View, height: int) -> None:
    residuals = residuals_of(result, view)
    with st.container(horizontal=True, key="diagnostics"):
        for plot in (plots.against_fitted, plots.quantile_quantile, plots.scale_location, plots.leverage):
            draw(plot(residuals), height, plot.__name__, pick=True)
