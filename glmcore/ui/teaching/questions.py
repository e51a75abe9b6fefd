"""A step's question: a prediction to make, a choice or a number, and then the worked answer."""

from functools import partial

import streamlit as st

from glmcore.lessons.quiz import choice_order
from glmcore.ui.components.escaping import escape_markdown, tag
from glmcore.ui.teaching.open_lesson import Slide

VERDICTS = {"right": "Right. ", "wrong": "Not quite. ", "skipped": "Skipped. ", "told": ""}


def draw_question(slide: Slide, explained: set[str]) -> None:
    step = slide.step
    if step.question:
        st.html(tag("div.lesson-text.asked", *slide.paragraphs_html(step.question, explained, "Predict: ")))
    if step.choices:
        _draw_choices(slide)
    elif step.expect:
        _draw_answer_box(slide)
    elif slide.is_answer_hidden:
        st.button("Show the answer", key="reveal", on_click=slide.reveal)
    if step.answer and slide.revealed:
        unanswered = "skipped" if step.is_graded else "told"
        verdict = unanswered if slide.response is None else "right" if slide.mark else "wrong"
        answer = slide.paragraphs_html(step.answer, explained, VERDICTS[verdict])
        st.html(tag(f"div.lesson-text.answer.{verdict}", *answer, role="status"))
    if step.draw and slide.revealed:
        st.button("New numbers", icon=":material/refresh:", key="redraw", on_click=slide.redraw)


def _draw_choices(slide: Slide) -> None:
    with st.container(key="choices"):
        for i in choice_order(slide.step):
            right, text = slide.step.choices[i]
            state = "open" if not slide.revealed else "right" if right else "wrong" if i == slide.response else "other"
            icon = {"right": "check_circle", "wrong": "cancel"}.get(state, "radio_button_unchecked")
            st.button(
                escape_markdown(slide.plain(text)),
                key=f"choice-{state}-{i}",
                icon=f":material/{icon}:",
                width="stretch",
                on_click=None if slide.revealed else partial(slide.respond, i),
            )


def _draw_answer_box(slide: Slide) -> None:
    """Draw the box for a typed number. A form reports nothing until Check, so keys.js sends it with other moves."""
    key = slide.answer_box_key

    def check() -> None:
        slide.type(st.session_state[key])
        slide.respond(slide.typed)

    if slide.revealed:
        if slide.typed.strip():
            st.html(tag("p.lesson-text.yours", "Your answer: ", tag("b", slide.typed.strip())))
        return
    with st.form(f"form-{key}", border=False), st.container(horizontal=True, vertical_alignment="center", key="typed"):
        st.text_input(
            "Your answer",
            slide.typed,
            key=key,
            placeholder="To three figures",
            label_visibility="collapsed",
            autocomplete="off",
        )
        st.form_submit_button("Check", on_click=check)
    if slide.complaint:
        st.html(tag("p.lesson-text.complaint", slide.complaint, role="alert"))
