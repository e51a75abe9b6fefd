"""Wide to long: from a column for each visit to a row for each visit."""

from dataclasses import replace

import streamlit as st

from glmcore.errors import InputError, counted
from glmcore.preparation.reshaping import Lengthen, lengthening, occasion_name
from glmcore.ui.components.escaping import escape_markdown, tag
from glmcore.ui.components.rows import show_rows
from glmcore.ui.components.widgets import column_key, typed_text
from glmcore.ui.data.steps import add_step
from glmcore.ui.session.table_cache import Source
from glmcore.ui.session.workspace import Workspace

PREVIEW_ROWS, OCCASIONS_IN_SIGHT, LONGEST_LABEL = 6, 12, 24
HINT = (
    "Repeated measures often have a column for each visit, and a model needs a row for each. Choose those columns, "
    "such as bp_0, bp_4 and bp_12. Several measures can go at once if their names end alike."
)


def reshape_tab(work: Workspace, source: Source) -> None:
    st.html(tag("p.quiet", HINT))
    label = "Columns to stack, earliest first"
    columns = st.multiselect(label, source.columns.names, key=f"stack-{source.key}", placeholder="Two or more")
    if len(columns) < 2:
        return
    step = _ask_for_occasions(_ask_for_names(lengthening(source.table, columns), source))
    try:
        long = source.with_steps((*source.steps, step)).table
    except InputError as error:
        st.html(tag("p.small.outcome.refused", error))
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        # Not a callback, which would act on the form as it stood before its last edit.
        if st.button("Stack them", type="primary", key="offer-stack"):
            add_step(work, step)
            st.rerun()
        outcome = f"{counted(len(source.table), 'row')} become {len(long):,}."
        st.html(tag("p.small.quiet", outcome, " Rows that were one are related, so group them in your model."))
    show_rows(long[[*step.new_columns, *long.columns.drop(step.new_columns)]].iloc[:PREVIEW_ROWS], 400)


def _ask_for_names(step: Lengthen, source: Source) -> Lengthen:
    """Ask what to call the new columns, and return the step with those names."""

    def ask(label: str, key: str, proposed: str) -> str:
        return typed_text(label, f"stack-{key}-{source.key}", proposed, width=240) or proposed

    with st.container(horizontal=True):
        step = replace(step, name=ask("Name of the occasions", "name", step.name))
        if len(step.measures) == 1:
            ((measure, columns),) = step.measures
            step = replace(step, measures=((ask("Name of the values", "measure", measure), columns),))
    return step


def _ask_for_occasions(step: Lengthen) -> Lengthen:
    """Ask which occasion each column holds, and return the step with those occasions."""

    def ask(column: str, proposed: str) -> str:
        # Long names tend to differ at their ends.
        label = escape_markdown(column if len(column) <= LONGEST_LABEL else f"…{column[1 - LONGEST_LABEL :]}")
        key = column_key("stack-occasion", column)
        return occasion_name(typed_text(label, key, proposed, width=160)) or proposed

    is_few = len(step.occasions) <= OCCASIONS_IN_SIGHT
    with st.expander("The occasion of each column", expanded=is_few):
        with st.container(horizontal=True, vertical_alignment="bottom"):
            step = replace(step, occasions=tuple(map(ask, step.measures[0][1], step.occasions)))
        kind = "numbers" if step.numbers else "levels, in this order. Type a number for each to make them a scale"
        st.html(tag("p.small.quiet", f"Type over any that is wrong. They are read as {kind}."))
    return step
