"""The fold that shows the study, and in which it is edited."""

from functools import partial

import streamlit as st

from glmcore.diagnosis.study_phrases import replies
from glmcore.errors import InputError, upper_first
from glmcore.formula.survival import measured_part
from glmcore.formula.syntax import names_in
from glmcore.formula.terms import Formula
from glmcore.preparation.columns import Column
from glmcore.proposals.responses import event_values
from glmcore.study import (
    CATEGORIES,
    CEILING,
    CONFOUNDERS,
    COORDINATES,
    EVENT,
    EXPOSURE,
    FLOOR,
    GROUPS,
    MATCHED,
    TIME,
    Fact,
    Value,
)
from glmcore.ui.components.escaping import escape_markdown, tag
from glmcore.ui.components.widgets import columns_choice, control
from glmcore.ui.session.change_study import set_aim, set_study, take_back
from glmcore.ui.session.table_cache import Source
from glmcore.ui.session.workspace import Workspace

KINDS = {
    GROUPS: "Rows that belong together",
    CONFOUNDERS: "A cause to adjust for",
    TIME: "An order in time",
    MATCHED: "Matched sets",
    EVENT: "Times that were cut short",
    EXPOSURE: "The effort behind a count",
    FLOOR: "A floor of the response",
    CEILING: "A ceiling of the response",
    COORDINATES: "Positions on a map",
    CATEGORIES: "Numbers that name categories",
}
MOST_ENDINGS = 12


def study_controls(work: Workspace, formula: Formula, source: Source) -> None:
    study, response = work.study, next(iter(names_in(measured_part(formula.response))), "")
    names = [name for name in source.columns.names if name != response]
    offered, choose = list(dict.fromkeys([*names, *study.effects])), lambda chosen: set_aim(work, tuple(chosen))
    columns_choice("The effect in question", "study-effects", list(study.effects), offered, choose, placeholder="None")
    control(st.checkbox, "The aim is to predict", "study-predicts", study.predicts, partial(set_aim, work, ()))
    for place, (fact, text) in enumerate(replies(source, study)):
        with st.container(horizontal=True, vertical_alignment="center", gap=None, wrap=False, key=f"fact-{place}"):
            st.html(tag("p.small", f"{upper_first(text)}."))
            forget = partial(take_back, work, fact)
            key, tip = f"forget-{abs(hash(fact)):x}", "Take this back. The model stays as it is."
            st.button("", icon=":material/close:", type="tertiary", help=tip, key=key, on_click=forget)
    hint = "Choose its kind"
    role = st.selectbox("Add a fact", KINDS, None, KINDS.__getitem__, "fact-kind", placeholder=hint)
    if role is not None:
        new = _chosen_fact(source, role, response, names)
        st.button("Add, and allow for it", disabled=new is None, on_click=_declare, args=(work, new, response))


def _chosen_fact(source: Source, role: str, response: str, names: list[str]) -> Fact | None:
    """Draw the boxes for a fact of this kind, and return it once they are filled."""
    if role in (FLOOR, CEILING):
        end = st.number_input("At", value=None, format="%g", key=f"fact-{role}")
        return None if end is None else Fact(role, response, float(end))
    columns = [column.name for column in source.columns.among(names) if _suits(column, role)]

    def column_box(label: str, options: list[str], hint: str = "Choose a column") -> str | None:
        key = f"fact-{role}-{label}-{source.key}"
        return st.selectbox(label, options, None, source.labels.with_name, key, placeholder=hint)

    if (name := column_box("East to west" if role == COORDINATES else "Column", columns)) is None:
        return None
    others = [each for each in columns if each != name]
    if role == GROUPS:
        outer = column_box("Numbered afresh in each", others, "No: each label is one group")
        return Fact(role, name if outer is None else f"{outer}:{name}")
    value: Value | None = None
    if role == COORDINATES:
        value = column_box("North to south", others)
    elif role == EVENT:
        values, title = event_values(source.columns[name]), partial(source.labels.level, name)
        value = st.selectbox("The time ended where it is", values, 0, title, f"fact-value-{name}")
    return None if value is None and role in (COORDINATES, EVENT) else Fact(role, name, value)


def _suits(column: Column, role: str) -> bool:
    if role == EVENT:
        return 1 < len(column.levels) <= MOST_ENDINGS
    return column.varies and not (column.is_text and role in (EXPOSURE, COORDINATES, CATEGORIES))


def _declare(work: Workspace, fact: Fact, response: str) -> None:
    study = work.study.about(response) if fact.role in (EVENT, EXPOSURE, FLOOR, CEILING) else work.study
    try:
        set_study(work, study.with_facts([fact]))
    except InputError as error:
        st.toast(escape_markdown(error), icon=":material/error:", duration="long")
    else:
        st.session_state["fact-kind"] = None
