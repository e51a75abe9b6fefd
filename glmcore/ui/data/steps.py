"""The list of steps, and the fixes that add to it."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from glmcore.effects.scenario import predictors_of
from glmcore.errors import InputError
from glmcore.preparation.steps import Step
from glmcore.preparation.suggested_fixes import SuggestedFix, identifier_fixes, suggest_fixes
from glmcore.ui.components.escaping import escape_markdown, tag
from glmcore.ui.session import change_data
from glmcore.ui.session.table_cache import Source
from glmcore.ui.session.workspace import Workspace

MOST_COLUMNS_TO_CHECK = 300
FIXES_IN_SIGHT, MOST_FIXES = 3, 30


def _try_or_toast(change: Callable[[], None]) -> None:
    try:
        change()
    except InputError as error:
        st.toast(escape_markdown(error), icon=":material/error:", duration="long")


def add_step(work: Workspace, step: Step) -> None:
    """Add a step to the analysis, or show in a toast why it does not apply."""
    _try_or_toast(partial(change_data.add_step, work, step))


def step_list(work: Workspace, source: Source) -> None:
    st.html(tag("h3", "Steps"))
    if not source.steps:
        st.html(tag("p.quiet.small", "Each change to the table is listed here, and can be taken back."))
    for place, step in enumerate(source.steps):
        with st.container(horizontal=True, vertical_alignment="center", gap=None, key=f"step-{place}"):
            st.html(tag("p.small.step", tag("span.quiet", place + 1), tag("span", step.sentence())))
            remove = partial(_try_or_toast, partial(change_data.remove_step, work, place))
            key = f"remove-step-{place}-{source.key}"
            st.button("Remove", icon=":material/close:", type="tertiary", key=key, on_click=remove)


def decimal_mark(source: Source) -> str:
    return (source.reading and source.reading.options.decimal) or "."


def suggested_fixes(work: Workspace, source: Source) -> None:
    """Draw the suggested fixes to the table that the visitor has not ignored."""
    names = source.columns.names[:MOST_COLUMNS_TO_CHECK]
    found = identifier_fixes(source.columns, predictors_of(work.formula) if work.formula else [])
    found += source.kept("suggestions", lambda: suggest_fixes(source.columns, names, decimal_mark(source)))
    found = [fix for fix in found if fix.step.sentence() not in work.view.ignored]
    for place, fix in enumerate(found[:FIXES_IN_SIGHT]):
        _fix_row(work, source, fix, place)
    if rest := found[FIXES_IN_SIGHT:MOST_FIXES]:
        with st.expander(f"{len(found) - FIXES_IN_SIGHT} more to look at", type="compact"):
            for place, fix in enumerate(rest, FIXES_IN_SIGHT):
                _fix_row(work, source, fix, place)


def _fix_row(work: Workspace, source: Source, fix: SuggestedFix, place: int) -> None:
    with st.container(horizontal=True, vertical_alignment="center", key=f"fix-{place}"):
        st.html(tag("p.fix", fix.text))
        # The table is in the key, so that a double click cannot land on the fix that moves up into this place.
        st.button(fix.action, on_click=add_step, args=(work, fix.step), key=f"accept-{place}-{source.key}")
        ignore = partial(work.change_view, ignored=(*work.view.ignored, fix.step.sentence()))
        st.button("Ignore", type="tertiary", on_click=ignore, key=f"ignore-{place}")
