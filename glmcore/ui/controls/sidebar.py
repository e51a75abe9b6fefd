"""The sidebar: what is needed for every model in sight, and the rest folded away."""

import streamlit as st

from glmcore.charts.residuals import KINDS
from glmcore.explain.numbers import percent
from glmcore.scenario import predictors_of
from glmcore.ui.controls.predictors import interaction_control, predictor_control, shape_controls
from glmcore.ui.controls.response import model_options, response_control, row_options
from glmcore.ui.opening import data_chooser, uploader
from glmcore.ui.state import Workspace
from glmcore.ui.text import tag
from glmcore.ui.widgets import choice, control

LEVELS = [0.5, 0.8, 0.9, 0.95, 0.99, 0.999]


def sidebar(work: Workspace) -> None:
    assert work.source is not None
    columns, example = work.source.columns, work.source.example
    data_chooser(work)
    table = work.source.table
    st.html(tag("p.quiet.small", example.about if example else f"{len(table):,} rows and {table.shape[1]:,} columns."))
    with st.container(key="compact-upload"):
        uploader(work)
    if work.model_page.controls is not None:
        work.model_page.controls()
    else:
        response_control(work, columns)
    if work.spec is None or work.formula is None:
        return
    if work.model_page.controls is None:
        predictor_control(work, work.formula, columns)
        if predictors := columns.among(predictors_of(work.formula)):
            with st.expander("Shapes and interactions"):
                shape_controls(work, work.formula, predictors)
                interaction_control(work, work.formula)
        with st.expander("Family and link"):
            model_options(work, work.spec, columns)
        with st.expander("Exposure, weights and errors"):
            row_options(work, work.spec, work.formula, columns)
    with st.expander("Intervals and residuals"):
        view = work.view
        control(
            st.select_slider,
            "Confidence level",
            "level",
            view.level,
            lambda level: setattr(view, "level", level),
            options=LEVELS,
            format_func=percent,
        )
        choice(
            "Residuals to plot",
            "residual",
            view.residual,
            list(KINDS),
            lambda kind: setattr(view, "residual", kind),
            KINDS.__getitem__,
            none="Best for the family",
        )
