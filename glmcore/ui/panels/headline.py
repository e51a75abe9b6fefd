"""The row of five headline figures that sum up a fit."""

import streamlit as st

from glmcore.explain.headline import headline_figures
from glmcore.lessons.glossary import meaning
from glmcore.ui.components.escaping import tag
from glmcore.ui.session.table_cache import Result


def headline_panel(result: Result) -> None:
    cells = [
        tag(
            "div.figure.alarming" if figure.alarming else "div.figure",
            tag("dt", figure.label, title=meaning(figure.label)),
            tag("dd.value", figure.value),
            tag("dd.note", figure.note, title=figure.note),
        )
        for figure in result.kept("headline", lambda: headline_figures(result.model, result.left_out))
    ]
    st.html(tag("dl.headline", *cells))
