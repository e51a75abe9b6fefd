"""What do you want to know? The response and the effect in question, and the first model that they lead to."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import streamlit as st

from glmcore.errors import upper_first
from glmcore.families import FAMILIES
from glmcore.formula.syntax import names_in
from glmcore.preparation.columns import Column, describe_column
from glmcore.preparation.kinds import ModelSuggestion, suggest_model, variable_kind
from glmcore.proposals import names
from glmcore.saving.choices import PageModel
from glmcore.ui.app.page import model_pages
from glmcore.ui.components.escaping import tag
from glmcore.ui.components.glossary_tips import with_meanings
from glmcore.ui.components.widgets import choice
from glmcore.ui.session.censoring_guess import guessed_status, marked_bounds
from glmcore.ui.session.change_study import set_aim, set_study
from glmcore.ui.session.default_model import default_spec, first_model, spec_for_effects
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
PREDICT = "\u2060predict"  # which no column can be called
_forward_button = partial(st.button, type="primary", icon=":material/arrow_forward:", icon_position="right")


def asks_for_aim(work: Workspace) -> bool:
    """Whether a model page should ask: the table is the visitor's own, and they have neither said nor skipped it."""
    return not (work.study.is_complete or work.study.has_aim or work.view.skips_aim)


def aim_bar(work: Workspace, source: Source) -> None:
    """Draw the choice of a response and an aim, with the model suggested for them or the way to the present one."""
    modelled = names_in(work.formula.response)[:1] if work.formula else []
    chosen = [st.session_state.get("response-in-hand"), *modelled]
    name = next((name for name in chosen if name in source.columns.names or [name] == modelled), None)
    is_modelled = [name] == modelled and work.spec is not None and not _has_changed_kind(work, source, modelled[0])
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", key="aim-bar"):
        st.html(tag("p.ask", "What do you want to know?"), width="content")
        hold = partial(st.session_state.__setitem__, "response-in-hand")
        titles = {each: f"What affects {source.labels.with_name(each)}" for each in source.columns.names}
        _aim_box("Column to explain", "data-response", name, titles, hold, "Which column to explain")
        if name is not None:
            _effect_box(work, source, name, is_modelled)
        if name is not None and not is_modelled:
            _draw_suggestion(work, source, source.columns[name])
        elif name is not None and work.spec is not None and work.current_page != work.page:
            st.html(tag("p.fix", tag("b", f"Your model: {work.model_page.title}. "), tag("code", work.spec.formula)))
            _forward_button("Back to the model", on_click=work.go_to, args=(work.page,))
        if work.current_page in model_pages():
            st.button("Skip", type="tertiary", key="skip-aim", on_click=partial(work.change_view, skips_aim=True))


def _effect_box(work: Workspace, source: Source, response: str, is_modelled: bool) -> None:
    def choose(chosen: str) -> None:
        effects, predicts = ((), True) if chosen == PREDICT else ((chosen,), False)
        if not is_modelled:  # the model that will have this effect is yet to be made
            set_study(work, replace(work.study, effects=effects, predicts=predicts))
        elif effects and work.model == first_model(source, work.page):  # a guess, whose predictors nobody asked for
            spec = spec_for_effects(source, work.model_page, source.columns[response], effects)
            work.change(study=replace(work.study, effects=effects, predicts=False), formula=spec.formula)
        else:
            set_aim(work, effects, predicts)

    others = (name for name in source.columns.names if name != response)
    titles = {PREDICT: "Just predict it"} | {name: f"The effect of {source.labels.with_name(name)}" for name in others}
    value = PREDICT if work.study.predicts else next((name for name in work.study.effects if name in titles), None)
    _aim_box("Effect in question", "data-effect", value, titles, choose, "Whose effect, or just predict it")


def _aim_box(
    label: str, key: str, value: str | None, titles: dict[str, str], apply: Callable[[str], object], hint: str
) -> None:
    choice(label, key, value, list(titles), apply, titles, placeholder=hint, label_visibility="collapsed", width=250)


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
    if column.is_scale and names.DURATION(column.name) and (censoring := guessed_status(source, column.name)):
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
    st.html(tag("p.fix", tag("b", *with_meanings(f"{title}. ", set())), reason))
    _forward_button("Fit this model", on_click=_start_model, args=(work, source, column, page, family))
    if others := (page,) * (family is not None and page != "logistic") + ALTERNATIVES.get(page, ()):
        with st.popover("Or another", type="tertiary"):
            for name in others:
                label = f"**{model_pages()[name].title}.** {model_pages()[name].purpose}"
                st.button(label, on_click=_start_model, args=(work, source, column, name), type="tertiary")


def _start_model(work: Workspace, source: Source, response: Column, name: str, family: str | None = None) -> None:
    """Make a first model of this response on the page `name`, and go there."""
    page = model_pages()[name] if family is None else replace(model_pages()[name], families=(family,))
    effects = tuple(each for each in work.study.effects if each != response.name)
    if page.reshaped_model:
        model = page.reshaped_model(source)
    elif effects:
        model = PageModel(name, spec_for_effects(source, page, response, effects))
    else:
        model = PageModel(name, default_spec(source, page, response, work.formula))
    if model is None:
        work.notify("A table needs two or more columns with few levels.")
        return
    work.set_model(model)
    st.session_state.pop("response-in-hand", None)
