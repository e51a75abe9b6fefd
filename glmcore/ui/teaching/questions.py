"""A step's question: a prediction to make, a choice or a number, and then the worked answer."""

from functools import partial

import streamlit as st

from glmcore.errors import InputError
from glmcore.lessons.quiz import drawn, is_close, shuffled
from glmcore.ui.teaching.deck import Slide
from glmcore.ui.text import markdown, tag


def is_right(slide: Slide) -> bool | None:
    """None until it has been answered."""
    if isinstance(slide.response, int):
        return slide.step.choices[slide.response][0]
    if slide.response is None or slide.step.expect is None:
        return None
    return is_close(slide.response, slide.expected)


def respond(slide: Slide, response: str | int | None) -> None:
    slide.response, slide.revealed = response, True


def question_panel(slide: Slide, explained: set[str]) -> None:
    step = slide.step
    if step.question:
        st.html(tag("p.lesson-text.asked", tag("b", "Predict: "), slide.html(step.question, explained)))
    if step.choices:
        _choices(slide)
    elif step.expect:
        _number(slide)
    elif slide.is_waiting:
        st.button("Show the answer", key="reveal", on_click=respond, args=(slide, None))
    if step.answer and slide.revealed:
        right = is_right(slide)
        verdict = {None: "", True: "Right. ", False: "Not quite. "}[right]
        answer = tag("b", verdict), slide.html(step.answer, explained)
        st.html(tag(f"p.lesson-text.answer.{'wrong' if right is False else 'right'}", *answer, role="status"))
    if step.draw and slide.revealed:
        st.button("New numbers", icon=":material/refresh:", key="redraw", on_click=_redraw, args=(slide,))


def _choices(slide: Slide) -> None:
    with st.container(key="choices"):
        for i in shuffled(slide.step):
            right, text = slide.step.choices[i]
            state = "open" if not slide.revealed else "right" if right else "wrong" if i == slide.response else "other"
            icon = {"right": "check_circle", "wrong": "cancel"}.get(state, "radio_button_unchecked")
            st.button(
                markdown(slide.plain(text)),
                key=f"choice-{state}-{i}",
                icon=f":material/{icon}:",
                width="stretch",
                on_click=None if slide.revealed else partial(respond, slide, i),
            )


def _number(slide: Slide) -> None:
    key = f"typed-{slide.key}-{slide.attempt}"

    def check() -> None:
        try:
            is_close(st.session_state[key], slide.expected)
        except InputError as error:
            st.toast(markdown(error))
        else:
            respond(slide, st.session_state[key])

    with st.form(f"form-{key}", border=False), st.container(horizontal=True, vertical_alignment="center"):
        st.text_input(
            "Your answer",
            str(slide.response or ""),
            key=key,
            placeholder="To three figures",
            label_visibility="collapsed",
            disabled=slide.revealed,
            autocomplete="off",
        )
        st.form_submit_button("Check", on_click=check, disabled=slide.revealed)


def _redraw(slide: Slide) -> None:
    slide.attempt, slide.response, slide.revealed = slide.attempt + 1, None, False
    slide.settings |= drawn(slide.step, slide.attempt)
