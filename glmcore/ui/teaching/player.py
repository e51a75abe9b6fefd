"""Draw one step of a walkthrough or a quiz: its text, its picture, its controls, and Back and Next."""

import math
from functools import partial

import streamlit as st

from glmcore.datasets import example_study
from glmcore.errors import InputError
from glmcore.lessons.labs import VIEWS
from glmcore.lessons.lesson import OWN_DATA, PANELS, StepVariable, at_line
from glmcore.saving.choices import PageModel
from glmcore.saving.links import study_parameters, to_parameters
from glmcore.ui.app.error_boundary import guarded
from glmcore.ui.app.page import page_for
from glmcore.ui.components.escaping import escape_markdown, tag
from glmcore.ui.components.widgets import control, live_slider
from glmcore.ui.controls.sliders import rounded_ends
from glmcore.ui.session.file_opening import open_model
from glmcore.ui.session.workspace import NOTHING_TO_ASK, workspace
from glmcore.ui.teaching import page_frame, pictures
from glmcore.ui.teaching.open_lesson import LessonTable, OpenLesson, Slide
from glmcore.ui.teaching.questions import draw_question
from glmcore.ui.teaching.reader_progress import ReaderProgress
from glmcore.ui.teaching.reader_state import reader_state

PICTURE_HEIGHT, SWITCH_HEIGHT, SLIDER_HEIGHT = 480, 48, 64
MOST_STOPS, MOST_SLIPS = 400, 8


def draw_lesson(open_lesson: OpenLesson, home: str, shareable: bool) -> None:
    progress = reader_state().progress_in(open_lesson)
    progress.step_index = page_frame.index_from_url("step", len(open_lesson.lesson.steps))
    slide = progress.slide(progress.step_index)
    slide.own = open_lesson.own_table(workspace().uploads())
    restart = partial(_restart, progress) if progress.has_answered else None
    with page_frame.page_container():
        page_frame.draw_top_bar(home, open_lesson.lesson.title, shareable, restart)
        page_frame.on_key_press(f"{slide.key}-{slide.attempt}", slide.revealed, partial(_change_step, progress))
        above = st.container(key="slips")
        with st.container(key="step"):
            _draw_step(slide)
        if not page_frame.is_presenting() and (slips := _slips_to_show(progress)):
            above.warning(slips, icon=":material/edit_note:")
        _draw_navigation(progress)


def _slips_to_show(progress: ReaderProgress) -> str:
    """A list for the author, in Markdown: all the lesson's slips on its first step, and on another its own."""
    index, steps = progress.step_index, progress.open_lesson.lesson.steps
    slips = progress.open_lesson.slips(progress.slide(index).own)
    if index:
        end = steps[index + 1].line if index + 1 < len(steps) else math.inf
        slips = [slip for slip in slips if steps[index].line <= slip.line < end]
    lines = [*slips[:MOST_SLIPS], *[f"And {len(slips) - MOST_SLIPS} more."] * (len(slips) > MOST_SLIPS)]
    return "\n".join(["**For the lesson's author**", *(f"- {escape_markdown(each)}" for each in lines)]) * bool(slips)


@guarded
def _draw_step(slide: Slide) -> None:
    with st.container(key="step-words"):
        st.html(tag("h1.step-title", slide.step.title))
        slide.open_lesson.check(slide.step, slide.own)
        _draw_text(slide)
    if slide.step.pictures:
        with st.container(key="step-picture"):
            _draw_picture_and_controls(slide)


@guarded
def _draw_text(slide: Slide) -> None:
    step, explained = slide.step, set[str]()
    if step.paragraphs:
        st.html(tag("div.lesson-text", *slide.paragraphs_html(step.paragraphs, explained)))
    draw_question(slide, explained)
    if step.task and not slide.is_answer_hidden:
        st.html(tag("div.lesson-text.task", *slide.paragraphs_html(step.task, explained, "Try: ")))


@guarded
def _draw_picture_and_controls(slide: Slide) -> None:
    step, name, is_hidden = slide.step, slide.shown, slide.is_picture_hidden
    if not name:
        return
    switches = []
    if len(step.show) > 1 and not is_hidden:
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
                format_func=lambda option, title=title: escape_markdown(title(option)),
                required=True,
                label_visibility="collapsed",
            )
    height = PICTURE_HEIGHT + 60 * page_frame.is_presenting() - SWITCH_HEIGHT * bool(switches)
    pictures.draw_picture(slide, name, height - SLIDER_HEIGHT * bool(step.slide))
    if step.slide and not is_hidden and name in PANELS:
        with st.container(horizontal=True, gap="medium", key="step-sliders"):
            for variable in step.slide:
                with at_line(variable.line):
                    _draw_slider(slide, variable)


def _draw_slider(slide: Slide, variable: StepVariable) -> None:
    fits = [slide.fit(name) for name in (slide.model, *slide.step.models)]
    result = next((each for each in fits if variable.name in each.inputs.values), fits[0])
    inputs, key = result.inputs, f"slide-{slide.step.slide.index(variable)}-{slide.key}"
    value = slide.values.scenario(result).get(variable.name, slide.settings.get(variable.name))
    remember = partial(slide.settings.__setitem__, variable.name)
    if variable.name in inputs.values and (levels := inputs.levels(variable.name)):
        control(partial(st.select_slider, options=levels), variable.name, key, value, remember)
        return
    size = variable.step or (inputs.columns[variable.name].slider_step if variable.name in inputs.values else 1.0)
    low, high = variable.low, variable.high
    if low is None or high is None:
        low, high = rounded_ends(*inputs.span(variable.name), size)
    count = min(round((high - low) / size), MOST_STOPS)
    stops = [float(f"{min(low + i * max(size, (high - low) / MOST_STOPS), high):.12g}") for i in range(count + 1)]
    calendar = inputs.columns[variable.name].calendar if variable.name in inputs.values else None
    live_slider(variable.name, key, slide.values.resolve_number(str(value)), stops, remember, calendar)


def _draw_navigation(progress: ReaderProgress) -> None:
    index, count = progress.step_index, len(progress.open_lesson.lesson.steps)
    slide, score = progress.slide(index), f" · {progress.score}" if progress.score else ""
    dots = [tag("i.here" if i == index else "i.past" if i < index else "i") for i in range(count)]
    counter = tag("span.quiet", f"{index + 1} of {count}{score}")
    with st.container(horizontal=True, vertical_alignment="center", key="hall-bottom"):
        back = partial(_change_step, progress, -1)
        st.button("Back", key="hall-back", icon=":material/chevron_left:", disabled=not index, on_click=back)
        st.html(tag("div.progress", tag("span.dots", *dots, aria_hidden="true"), counter))
        if slide.featured_model:
            _draw_workbench_link(slide, slide.featured_model)
        st.button(
            "Reveal" if slide.is_answer_hidden else "Next",
            key="hall-next",
            type="primary",
            icon=":material/chevron_right:",
            icon_position="right",
            disabled=index == count - 1 and not slide.is_answer_hidden,
            on_click=partial(_change_step, progress, 1),
        )


def _change_step(progress: ReaderProgress, by: int, typed: str | None = None) -> None:
    """Go a step forward or back. Forward first reveals a hidden answer, so a clicker's one button runs a lecture."""
    count = len(progress.open_lesson.lesson.steps)
    slide = progress.slide(index := page_frame.index_from_url("step", count))
    slide.type(st.session_state.get(slide.answer_box_key, slide.typed) if typed is None else typed)
    if by > 0 and slide.is_answer_hidden:
        slide.reveal()
    elif 0 <= index + by < count:
        page_frame.set_url(step=index + by + 1)


def _restart(progress: ReaderProgress) -> None:
    progress.restart()
    page_frame.set_url(step=1)


def _draw_workbench_link(slide: Slide, name: str) -> None:
    """Offer to open the model in the workbench. An example's is a plain link, which can open in another tab."""
    try:
        result, source = slide.fit(name), slide.open_lesson.source(name, slide.own)
    except InputError:  # the step itself says why
        return
    if (page := page_for(result.spec)) is None:
        return
    label, icon, study = "Open in the workbench", ":material/tune:", slide.open_lesson.study(name)
    with st.container(key="hall-open", width="content"):
        if source.example_name is None:
            if slide.own and slide.open_lesson.lesson.models[name].data == OWN_DATA:
                source = slide.own  # with its labels, and not as a second table beside it
            study = study or (NOTHING_TO_ASK if isinstance(source, LessonTable) else None)
            show = partial(open_model, workspace(), source, PageModel(page, result.spec), study)
            st.button(label, type="tertiary", icon=icon, on_click=show)
        else:
            link = {"data": [source.example_name]} | to_parameters(result.spec)
            link |= study_parameters(study, example_study(source.example_name)) if study else {}
            st.page_link(st.session_state["routes"][page], label=label, icon=icon, query_params=link)
