"""The list of steps, and the fixes that add to it."""

from collections.abc import Iterable

import streamlit as st

from glmcore.effects.scenario import predictors_of
from glmcore.errors import InputError
from glmcore.preparation.steps import Step
from glmcore.preparation.tidying import Suggestion, identifiers, suggestions
from glmcore.ui.opening import revise
from glmcore.ui.source import Source
from glmcore.ui.state import Workspace
from glmcore.ui.text import markdown, tag

MOST_COLUMNS_TO_CHECK = 300
FIXES_IN_SIGHT, MOST_FIXES = 3, 30


def add_step(work: Workspace, step: Step) -> None:
    assert work.source is not None
    set_steps(work, (*work.source.steps, step))


def set_steps(work: Workspace, steps: Iterable[Step], refusal: str = "") -> None:
    assert work.source is not None
    try:
        change_source(work, work.source.with_steps(steps))
    except InputError as error:
        st.toast(markdown(f"{refusal}{error}"), icon=":material/error:", duration="long")


def change_source(work: Workspace, source: Source) -> None:
    """Undoing a step also brings back what it took from the model, unless the model has changed since."""
    assert work.source is not None
    before, model = work.source, (work.page, work.spec)
    revise(work, source)
    table, losses = st.session_state.get("model-losses", (None, {}))
    losses = losses if table == id(source.original) else {}
    page, spec = losses.pop((before.steps, source.steps, model), (work.page, work.spec))
    if len(source.steps) > len(before.steps) and spec != model[1]:
        losses[source.steps, before.steps, (page, spec)] = model
    work.open(source, page, spec)
    st.session_state["model-losses"] = id(source.original), losses


def step_list(work: Workspace, source: Source) -> None:
    st.html(tag("h3", "Steps"))
    if not source.steps:
        st.html(tag("p.quiet.small", "Each change to the table is listed here, and can be taken back."))
    for place, step in enumerate(source.steps):
        with st.container(horizontal=True, vertical_alignment="center", gap=None, key=f"step-{place}"):
            st.html(tag("p.small.step", tag("span.quiet", place + 1), tag("span", step.sentence())))
            st.button(
                "Remove",
                icon=":material/close:",
                type="tertiary",
                key=f"remove-step-{place}",
                on_click=set_steps,
                args=(work, source.steps[:place] + source.steps[place + 1 :], "A later step needs this one. "),
            )


def decimal_mark(source: Source) -> str:
    return (source.reading and source.reading.options.decimal) or "."


def fixes(work: Workspace, source: Source) -> None:
    names = source.columns.names[:MOST_COLUMNS_TO_CHECK]
    found = identifiers(source.columns, predictors_of(work.formula) if work.formula else [])
    found += source.kept("suggestions", lambda: suggestions(source.columns, names, decimal_mark(source)))
    ignored = st.session_state.setdefault("ignored-fixes", set())
    found = [fix for fix in found if (source.title, fix.step) not in ignored]
    for place, fix in enumerate(found[:FIXES_IN_SIGHT]):
        _fix(work, source, fix, place)
    if rest := found[FIXES_IN_SIGHT:MOST_FIXES]:
        with st.expander(f"{len(found) - FIXES_IN_SIGHT} more to look at", type="compact"):
            for place, fix in enumerate(rest, FIXES_IN_SIGHT):
                _fix(work, source, fix, place)


def _fix(work: Workspace, source: Source, fix: Suggestion, place: int) -> None:
    with st.container(horizontal=True, vertical_alignment="center", key=f"fix-{place}"):
        st.html(tag("p.fix", fix.text))
        # The table is in the key, so that a double click cannot land on the fix that moves up into this place.
        st.button(fix.action, on_click=add_step, args=(work, fix.step), key=f"accept-{place}-{source.key}")
        ignore = st.session_state["ignored-fixes"].add
        st.button("Ignore", type="tertiary", on_click=ignore, args=((source.title, fix.step),), key=f"ignore-{place}")
