"""One step of a walkthrough or a quiz: its words, its picture, its controls, and the way on."""

from functools import partial

import streamlit as st

from glmcore.errors import InputError, listing
from glmcore.lessons.labs import VIEWS
from glmcore.lessons.lesson import OF_ALL_MODELS, PANELS, Dial, at_line
from glmcore.lessons.quiz import drawn
from glmcore.models.spec import ModelSpec
from glmcore.saving.choices import PageModel
from glmcore.saving.links import to_parameters
from glmcore.ui.controls.sliders import rounded_ends
from glmcore.ui.guard import guarded
from glmcore.ui.opening import open_model
from glmcore.ui.page import page_for
from glmcore.ui.source import Source
from glmcore.ui.state import workspace
from glmcore.ui.teaching import hall, pictures
from glmcore.ui.teaching.deck import Deck, Slide
from glmcore.ui.teaching.questions import is_right, question_panel
from glmcore.ui.text import markdown, tag
from glmcore.ui.widgets import control, live_slider

PICTURE_HEIGHT, SWITCH_HEIGHT, SLIDER_HEIGHT = 480, 48, 64
MOST_STOPS = 400


def play(deck: Deck, home: str, shareable: bool) -> None:
    steps = deck.lesson.steps
    index = hall.position("step", len(steps))
    slides: dict[int, Slide] = st.session_state.setdefault(f"slides-{deck.key}", {})
    if index not in slides:
        slides[index] = Slide(deck, steps[index], settings=drawn(steps[index], 0))
    slide = slides[index]
    st.session_state[f"reached-{deck.key}"] = index + 1
    slide.own = workspace().upload
    with hall.stage():
        hall.top_bar(home, deck.lesson.title, shareable)
        with st.container(key="step"):
            with st.container(key="step-words"):
                _words(slide)
            if slide.step.show or slide.step.before:
                with st.container(key="step-picture"):
                    _picture(slide)
        _way_on(slide, index, slides)


@guarded
def _words(slide: Slide) -> None:
    step, explained = slide.step, set[str]()
    st.html(tag("h1.step-title", step.title))
    paragraphs = [
        tag("p.bullet" if i in step.bullets else "p", slide.html(text, explained))
        for i, text in enumerate(step.paragraphs)
    ]
    if paragraphs:
        st.html(tag("div.lesson-text", *paragraphs))
    question_panel(slide, explained)
    if step.task and not slide.is_waiting:
        st.html(tag("p.lesson-text.task", tag("b", "Try: "), slide.html(step.task, explained)))


@guarded
def _picture(slide: Slide) -> None:
    step = slide.step
    covered = step.before is not None and slide.is_waiting
    name = step.before if covered else slide.picture
    if not name:
        return
    of_one = any(p in PANELS and p not in OF_ALL_MODELS for p in (name, step.under))
    switches = []
    if len(step.show) > 1 and not covered:
        switches.append(("picture", step.show, lambda p: PANELS.get(p) or VIEWS[p.removeprefix("lab ")].title))
    if len(step.models) > 1 and of_one and not covered:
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
    height = PICTURE_HEIGHT + 60 * hall.is_presenting() - SWITCH_HEIGHT * bool(switches)
    pictures.show(slide, name, height - SLIDER_HEIGHT * bool(step.slide))
    if step.slide and not covered and name in PANELS:
        with st.container(horizontal=True, gap="medium", key="step-sliders"):
            for dial in step.slide:
                with at_line(dial.line):
                    _slider(slide, dial)


def _slider(slide: Slide, dial: Dial) -> None:
    result = slide.fit(slide.model)
    inputs, key = result.inputs, f"slide-{slide.step.slide.index(dial)}-{slide.key}"
    value = slide.values.scenario(result).get(dial.name, slide.settings.get(dial.name))
    if value is None or (dial.name not in inputs.values and dial.low is None):
        raise InputError(
            f"Slide a predictor ({listing(inputs.values, 12, 'or')}), or give a range and a start, as in "
            f"'{dial.name} from 1 to 9 at 5'."
        )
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
    live_slider(dial.name, key, slide.values.figure(str(value)), stops, remember)


def _way_on(slide: Slide, index: int, slides: dict[int, Slide]) -> None:
    count = len(slide.deck.lesson.steps)
    marks = [mark for each in slides.values() if (mark := is_right(each)) is not None]
    score = f" · {sum(marks)} of {len(marks)} right" if marks else ""
    dots = [tag("i.here" if i == index else "i.past" if i < index else "i") for i in range(count)]
    with st.container(horizontal=True, vertical_alignment="center", key="hall-bottom"):
        st.button(
            "Back",
            key="hall-back",
            icon=":material/chevron_left:",
            disabled=not index,
            on_click=_move,
            args=(slide.deck, -1),
        )
        st.html(
            tag(
                "div.progress",
                tag("span.dots", *dots, aria_hidden="true"),
                tag("span.quiet", f"{index + 1} of {count}{score}"),
            )
        )
        if slide.model:
            _workbench_link(slide)
        st.button(
            "Reveal" if slide.is_waiting else "Next",
            key="hall-next",
            type="primary",
            icon=":material/chevron_right:",
            icon_position="right",
            disabled=index == count - 1 and not slide.is_waiting,
            on_click=_move,
            args=(slide.deck, 1),
        )


def _move(deck: Deck, by: int) -> None:
    """Forward shows a hidden answer first, so that a clicker's one button runs the whole lecture."""
    count = len(deck.lesson.steps)
    index = hall.position("step", count)
    slide = st.session_state[f"slides-{deck.key}"].get(index)
    if by > 0 and slide is not None and slide.is_waiting:
        slide.revealed = True
    else:
        hall.go(step=min(max(index + by, 0), count - 1) + 1)


def _workbench_link(slide: Slide) -> None:
    """An example's model is a plain link, so that the browser's Back button returns to the step."""
    try:
        result, source = slide.fit(slide.model), slide.deck.source(slide.model, slide.own)
    except InputError:  # the step itself says why
        return
    if (page := page_for(result.spec, "smooth" if result.model.smooths else None)) is None:
        return
    label = "Open in the workbench"
    with st.container(key="hall-open", width="content"):
        if source.example_name is None:
            st.button(
                label, type="tertiary", icon=":material/tune:", on_click=_open_table, args=(source, page, result.spec)
            )
        else:
            link = {"data": [source.example_name]} | to_parameters(result.spec)
            st.page_link(st.session_state["routes"][page], label=label, icon=":material/tune:", query_params=link)


def _open_table(source: Source, page: str, spec: ModelSpec) -> None:
    open_model(workspace(), source, PageModel(page, spec))
