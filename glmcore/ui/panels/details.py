"""The fitted equation, the R-style summary, and the data behind the fit."""

import streamlit as st

from glmcore.explain.equation import equation_legend, equations
from glmcore.explain.summary import summary
from glmcore.ui.components.escaping import tag
from glmcore.ui.components.rows import show_rows
from glmcore.ui.controls.files import save_analysis_button
from glmcore.ui.session.table_cache import Result
from glmcore.ui.session.workspace import Workspace

MOST_EQUATIONS = 6


def summary_panel(work: Workspace, result: Result) -> None:
    if typeset := equations(result.model, result.coefficients(work.view.level)):
        with st.container(key="equations"):
            for equation in typeset[:MOST_EQUATIONS]:
                st.latex(equation)
            st.html(tag("p.quiet.small", equation_legend(result.model)))
    st.html(tag("pre.summary", summary(result.model), tabindex="0"))


def data_panel(work: Workspace, result: Result) -> None:
    assert work.source is not None
    table, example = work.source.table, work.source.example
    key = work.source.labels.key(result.model.design.formula.names)
    left, right = st.columns([2, 1], gap="large") if example or key else (st.container(), None)
    with left:
        show_rows(table, 320)
        save_analysis_button(work)
    if example and right:
        meanings = [tag("li", tag("b", name), f": {meaning}") for name, meaning in example.columns.items()]
        credit = tag("p.quiet.small", f"Source: {example.source.replace('`', '')}")
        right.html(tag("div.prose", tag("p", example.about), tag("ul", *meanings), credit))
    elif right:
        right.html(tag("div.prose", tag("ul", *(tag("li", line) for line in key))))
