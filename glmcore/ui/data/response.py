"""Suggest the model page that suits a chosen response, and start that model."""

from dataclasses import replace
from functools import partial
from typing import Any

import streamlit as st

from glmcore.explain.labels import upper_first
from glmcore.families import FAMILIES
from glmcore.formula.syntax import names_in
from glmcore.models.mixed.build import why_no_random_terms
from glmcore.preparation.columns import Column, describe_column
from glmcore.preparation.kinds import ModelSuggestion, suggest_model, variable_kind
from glmcore.saving.choices import PageModel
from glmcore.ui.app.page import model_pages
from glmcore.ui.components.escaping import tag
from glmcore.ui.components.widgets import choice
from glmcore.ui.session.censoring_guess import NAMED_AS_DURATION, guessed_status, marked_bounds
from glmcore.ui.session.default_model import default_spec
from glmcore.ui.session.group_columns import group_candidates, with_groups
from glmcore.ui.session.linked_changes import clustered_instead
from glmcore.ui.session.table_cache import Source
from glmcore.ui.session.workspace import Workspace

# What the response alone cannot decide between.
ALTERNATIVES = {
    "linear": ("smooth",),
    "gamma": ("linear", "smooth"),
    "beta": ("linear",),
    "time_to_event": ("gamma", "linear"),
    "tweedie": ("quasi_poisson",),
    "poisson": ("quasi_poisson", "negative_binomial"),
    "negative_binomial": ("quasi_poisson", "poisson"),
    "hurdle": ("zero_inflated", "negative_binomial"),
    "ordinal": ("multinomial",),
    "multinomial": ("ordinal", "log_linear"),
}
_forward_button = partial(st.button, type="primary", icon=":material/arrow_forward:", icon_position="right")


def response_bar(work: Workspace, source: Source) -> None:
    """Draw the choice of a response, with the model suggested for it or the way back to the present one."""
    modelled = names_in(work.formula.response)[:1] if work.formula else []
    chosen = [st.session_state.get("response-in-hand"), *modelled]
    name = next((name for name in chosen if name in source.columns.names or [name] == modelled), None)
    with st.container(horizontal=True, vertical_alignment="center", key="response-bar"):
        hold = partial(st.session_state.__setitem__, "response-in-hand")
        style: dict[str, Any] = {"placeholder": "Choose a response", "label_visibility": "collapsed", "width": 220}
        choice("Response", "data-response", name, source.columns.names, hold, **style)
        if name is None:
            question = "Which column do you want to explain? Choose it to see the model that suits it."
            st.html(tag("p.fix.quiet", question))
        elif [name] == modelled and work.spec is not None and not _has_changed_kind(work, source, name):
            st.html(tag("p.fix", tag("b", f"Your model: {work.model_page.title}. "), tag("code", work.spec.formula)))
            _forward_button("Back to the model", on_click=work.go_to, args=(work.page,))
        else:
            _draw_suggestion(work, source, source.columns[name])


def _has_changed_kind(work: Workspace, source: Source, name: str) -> bool:
    """Whether a step has made the response into one for another page, as merging Y with Yes does."""
    if name not in source.columns.names or not any(getattr(step, "column", None) == name for step in source.steps):
        return False
    page = _suggested_model(source, source.columns[name])[0]
    if page is None or work.page in (page, *ALTERNATIVES.get(page, ())) or name not in source.original:
        return False
    as_read = describe_column(source.original[name])
    return as_read.is_text and page != suggest_model(source.original, as_read, variable_kind(as_read))[0]


def _suggested_model(source: Source, column: Column) -> ModelSuggestion:
    kind = variable_kind(column, source.steps)
    found = source.kept(("model", column.name), lambda: suggest_model(source.table, column, kind))
    if marked_bounds(source, column.name):
        reason = "Some of its values are only limits, which are fitted as censored."
        return ModelSuggestion("linear", reason, "lognormal" if found.page == "gamma" else None)
    is_duration = column.is_scale and column.low >= 0 and NAMED_AS_DURATION.search(column.name)
    if is_duration and (censoring := guessed_status(source, column.name)):
        return ModelSuggestion(
            "time_to_event", f"It seems to be a time, and {censoring.status} to say whether it ended."
        )
    return found


def _draw_suggestion(work: Workspace, source: Source, column: Column) -> None:
    page, reason, family = _suggested_model(source, column)
    if page is None or page not in model_pages():
        st.html(tag("p.fix", reason))
        return
    title = model_pages()[page].title if family is None else upper_first(FAMILIES[family].title)
    st.html(tag("p.fix", tag("b", f"{title}. "), reason))
    if not model_pages()[page].reshaped_model:
        _ask_for_group_column(source, column)
    _forward_button("Fit this model", on_click=_start_model, args=(work, source, column, page, family))
    if others := (page,) * (family is not None and page != "logistic") + ALTERNATIVES.get(page, ()):
        with st.popover("Or another", type="tertiary"):
            for name in others:
                label = f"**{model_pages()[name].title}.** {model_pages()[name].purpose}"
                st.button(label, on_click=_start_model, args=(work, source, column, name), type="tertiary")


def _ask_for_group_column(source: Source, response: Column) -> None:
    names = [name for name in (*group_candidates(source), *source.columns.names) if name != response.name]
    choice(
        "Do rows belong together?",
        "data-groups",
        _chosen_group_column(source, response),
        names,
        partial(st.session_state.__setitem__, "groups-in-hand"),
        lambda name: f"Rows share a {name}" if name in names else name,
        none="Do rows belong together?",
        label_visibility="collapsed",
        width=205,
    )


def _chosen_group_column(source: Source, response: Column) -> str | None:
    name = st.session_state.get("groups-in-hand")
    return name if name in source.columns.names and name != response.name else None


def _start_model(work: Workspace, source: Source, response: Column, name: str, family: str | None = None) -> None:
    """Make a first model of this response on the page `name`, and go there."""
    page = model_pages()[name] if family is None else replace(model_pages()[name], families=(family,))
    reshaped = page.reshaped_model
    model = reshaped(source) if reshaped else PageModel(name, default_spec(source, page, response, work.formula))
    if model is None:
        work.notify("A table needs two or more columns with few levels.")
        return
    group = _chosen_group_column(source, response)
    if group and not reshaped and (formula := source.read(model.spec.formula)):
        formula = with_groups(formula, [group])
        is_mixed = not why_no_random_terms(page.family)
        spec = model.spec.with_formula(formula) if is_mixed else clustered_instead(model.spec, formula)
        model = replace(model, spec=spec)
    work.set_model(model)
    st.session_state.pop("groups-in-hand", None)
    st.session_state.pop("response-in-hand", None)
