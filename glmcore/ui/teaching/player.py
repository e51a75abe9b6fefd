"""One step of a walkthrough or a quiz: its words, its picture, its controls, and the way on."""

from functools import partial

import streamlit as st

from glmcore.errors import InputError
from glmcore.lessons.labs import VIEWS
from glmcore.lessons.lesson import PANELS, Dial, at_line
from glmcore.models.model import ModelSpec
from glmcore.saving.choices import PageModel
from glmcore.saving.links import to_parameters
from glmcore.ui.app.error_boundary import guarded
from glmcore.ui.app.page import page_for
from glmcore.ui.components.escaping import markdown, tag
from glmcore.ui.components.widgets import control, live_slider
from glmcore.ui.controls.sliders import rounded_ends
from glmcore.ui.session.file_opening import open_model
from glmcore.ui.session.table_cache import Source
from glmcore.ui.session.workspace import workspace
from glmcore.ui.teaching import page_frame, pictures
from glmcore.ui.teaching.open_lesson import OpenLesson, Slide
from glmcore.ui.teaching.questions import question_panel
from glmcore.ui.teaching.reader_progress import ReaderProgress, sitting_of

PICTURE_HEIGHT, SWITCH_HEIGHT, SLIDER_HEIGHT = 480, 48, 64
MOST_STOPS = 400


def play(deck: OpenLesson, home: str, shareable: bool) -> None:
    sitting = sitting_of(deck)
    sitting.reached = page_frame.position("step", len(deck.lesson.steps))
    slide = sitting.slide(sitting.reached)
    slide.own = workspace().upload
    with page_frame.stage():
        page_frame.top_bar(home, deck.lesson.title, shareable, partial(_restart, sitting) if sitting.is_begun else None)
        page_frame.keys(f"{slide.key}-{slide.attempt}", slide.revealed, partial(_move, sitting))
        with st.container(key="step"):
            _step(slide)
        _way_on(sitting)


@guarded
def _step(slide: Slide) -> None:
    with st.container(key="step-words"):
        st.html(tag("h1.step-title", slide.step.title))
        if slide.rehearsed != (table := slide.own.key if slide.own else ""):
            slide.rehearse()
            slide.rehearsed = table
        _words(slide)
    if slide.step.pictures:
        with st.container(key="step-picture"):
            _picture(slide)


@guarded
def _words(slide: Slide) -> None:
    step, explained = slide.step, set[str]()
    if step.paragraphs:
        st.html(tag("div.lesson-text", *slide.prose(step.paragraphs, explained)))
    question_panel(slide, explained)
    if step.task and not slide.is_waiting:
        st.html(tag("div.lesson-text.task", *slide.prose(step.task, explained, "Try: ")))


@guarded
def _picture(slide: Slide) -> None:
    step, name, covered = slide.step, slide.shown, slide.is_covered
    if not name:
        return
    switches = []
    if len(step.show) > 1 and not covered:
        switches.append(("picture", step.show, lambda p: PANELS.get(p) or VIEWS[p.removeprefix("lab ")].title))
    if slide.offers_models:
        switches.append(("model", step.models, slide.label))
    with st.container(horizontal=True, horizontal_alignment="distribute", key="step-switches"):
        for attribute, options, title in switches:
            control(
                st.segmented_control,
                attribute.capitalize(),
                f"{attribute}-{slide.key}",
                getattr(slide, attribute),
                partial(setattr, slide, attribute),
                options=options,
                format_func=lambda option, title=title: markdown(title(option)),
                required=True,
                label_visibility="collapsed",
            )
    height = PICTURE_HEIGHT + 60 * page_frame.is_presenting() - SWITCH_HEIGHT * bool(switches)
    pictures.show(slide, name, height - SLIDER_HEIGHT * bool(step.slide))
    if step.slide and not covered and name in PANELS:
        with st.container(horizontal=True, gap="medium", key="step-sliders"):
            for dial in step.slide:
                with at_line(dial.line):
                    _slider(slide, dial)


def _slider(slide: Slide, dial: Dial) -> None:
    fits = [slide.fit(name) for name in (slide.model, *slide.step.models)]
    result = next((each for each in fits if dial.name in each.inputs.values), fits[0])
    inputs, key = result.inputs, f"slide-{slide.step.slide.index(dial)}-{slide.key}"
    value = slide.values.scenario(result).get(dial.name, slide.settings.get(dial.name))
    remember = partial(slide.settings.__setitem__, dial.name)
    if dial.name in inputs.values and (levels := inputs.levels(dial.name)):
        control(partial(st.select_slider, options=levels), dial.name, key, value, remember)
        return
    size = dial.step or (inputs.columns[dial.name].tick if dial.name in inputs.values else 1.0)
    low, high = (
        rounded_ends(*inputs.span(dial.name), size) if dial.low is None or dial.high is None else (dial.low, dial.high)
    )
    count = min(round((high - low) / size), MOST_STOPS)
    stops = [float(f"{min(low + i * max(size, (high - low) / MOST_STOPS), high):.12g}") for i in range(count + 1)]
    calendar = inputs.columns[dial.name].calendar if dial.name in inputs.values else None
    live_slider(dial.name, key, slide.values.figure(str(value)), stops, remember, calendar)


def _way_on(sitting: ReaderProgress) -> None:
    index, count = sitting.reached, len(sitting.deck.lesson.steps)
    slide, score = sitting.slide(index), f" · {sitting.score}" if sitting.score else ""
    dots = [tag("i.here" if i == index else "i.past" if i < index else "i") for i in range(count)]
    with st.container(horizontal=True, vertical_alignment="center", key="hall-bottom"):
        st.button(
            "Back",
            key="hall-back",
            icon=":material/chevron_left:",
            disabled=not index,
            on_click=_move,
            args=(sitting, -1),
        )
        st.html(
            tag(
                "div.progress",
                tag("span.dots", *dots, aria_hidden="true"),
                tag("span.quiet", f"{index + 1} of {count}{score}"),
            )
        )
        if slide.taught:
            _workbench_link(slide, slide.taught)
        st.button(
            "Reveal" if slide.is_waiting else "Next",
            key="hall-next",
            type="primary",
            icon=":material/chevron_right:",
            icon_position="right",
            disabled=index == count - 1 and not slide.is_waiting,
            on_click=_move,
            args=(sitting, 1),
        )


def _move(sitting: ReaderProgress, by: int, typed: str | None = None) -> None:
    """Forward shows a hidden answer first, so that a clicker's one button runs the whole lecture."""
    count = len(sitting.deck.lesson.steps)
    slide = sitting.slide(index := page_frame.position("step", count))
    slide.type(st.session_state.get(slide.box_key, slide.typed) if typed is None else typed)
    if by > 0 and slide.is_waiting:
        slide.reveal()
    elif 0 <= index + by < count:
        page_frame.go(step=index + by + 1)


def _restart(sitting: ReaderProgress) -> None:
    sitting.restart()
    page_frame.go(step=1)


def _workbench_link(slide: Slide, name: str) -> None:
    """An example's model is a plain link, which can be opened in another tab."""
    try:
        result, source = slide.fit(name), slide.deck.source(name, slide.own)
    except InputError:  # the step itself says why
        return
    if (page := page_for(result.spec)) is None:
        return
    label, icon = "Open in the workbench", ":material/tune:"
    with st.container(key="hall-open", width="content"):
        if source.example_name is None:
            st.button(label, type="tertiary", icon=icon, on_click=_open_table, args=(source, page, result.spec))
        else:
            link = {"data": [source.example_name]} | to_parameters(result.spec)
            st.page_link(st.session_state["routes"][page], label=label, icon=icon, query_params=link)


def _open_table(source: Source, page: str, spec: ModelSpec) -> None:
    open_model(workspace(), source, PageModel(page, spec))
