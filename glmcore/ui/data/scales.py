"""Make one score from a questionnaire's items, and see whether they hang together."""

import math

import streamlit as st

from glmcore.errors import InputError, listing
from glmcore.explain.numbers import fixed
from glmcore.preparation.reliability import reliability
from glmcore.preparation.steps import ScaleScore
from glmcore.ui.components.escaping import html_table, tag
from glmcore.ui.components.widgets import typed_text
from glmcore.ui.data.expressions import preview_and_add_step
from glmcore.ui.session.table_cache import Source
from glmcore.ui.session.workspace import Workspace

WAYS = {"mean": "Mean of the answers", "sum": "Sum, made up for any gaps"}


def scales_tab(work: Workspace, source: Source) -> None:
    left, right = st.columns(2, gap="medium", border=True)
    with left:
        st.html(tag("h2", "A scale's score"))
        preview_and_add_step(work, source, step := _form(source), "Add the score")
    with right:
        st.html(tag("h2", "Reliability"))
        if step is None:
            st.html(
                tag(
                    "p.quiet",
                    "Choose two or more items. Answers that are words must be made numbers first, under Columns.",
                )
            )
        else:
            _draw_reliability(source, step)


def _form(source: Source) -> ScaleScore | None:
    numeric, title = source.numeric_names, source.labels.with_name
    items = st.multiselect("Items", numeric, format_func=title, key=f"scale-items-{source.key}", wrap=True)
    if len(items) < 2:
        return None
    reverse = st.multiselect(
        "Reversed", items, format_func=title, key=f"scale-reversed-{source.key}", placeholder="None", wrap=True
    )
    columns, key = [each for each in source.columns.among(items) if each.known], f"{abs(hash(tuple(items))):x}"
    low, high = min((each.low for each in columns), default=0.0), max((each.high for each in columns), default=0.0)
    with st.container(horizontal=True):
        least = st.number_input("Answers needed", 1, len(items), math.ceil(0.8 * len(items)), key=f"scale-least-{key}")
        if reverse:  # nobody may have used an end of the scale
            low = st.number_input("Lowest answer", value=low, step=1.0, format="%.10g", key=f"scale-low-{key}")
            high = st.number_input("Highest answer", value=high, step=1.0, format="%.10g", key=f"scale-high-{key}")
    with st.container(horizontal=True):
        way = st.selectbox("Score", list(WAYS), format_func=WAYS.__getitem__, key="scale-way")
        name = typed_text("Name", f"scale-name-{source.key}", "score") or "score"
    return ScaleScore(name, tuple(items), tuple(reverse), least, (low, high) if reverse else (), way)


def _draw_reliability(source: Source, step: ScaleScore) -> None:
    try:
        table = reliability(source.table, step.items, step.reverse)
    except InputError as error:
        st.html(tag("p.quiet", error))
        return
    alpha, titles = table.attrs["alpha"], source.labels.titles
    said = f"Cronbach's α is {fixed(alpha, 2)}, from the {table.attrs['n']:,} rows that answer every item."
    if against := titles(table.index[table["rest"] < 0]):
        said += f" {listing(against)} run{'s' * (len(against) == 1)} against the others: check the reversals."
    rows = [
        [title + ", reversed" * (name in step.reverse), *(fixed(each, 2) for each in figures)]
        for name, title, figures in zip(table.index, titles(table.index), table.to_numpy(), strict=True)
    ]
    st.html(tag("div", tag("p", said), html_table(["Item", "Correlation with the rest", "α without it"], rows)))
