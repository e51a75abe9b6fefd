"""The Labs page, and a lab as the picture of a step."""

from collections.abc import Mapping
from functools import partial

import streamlit as st

from glmcore.lessons.labs import LABS, VIEWS, cached_scene
from glmcore.lessons.labs.scene import Json, glimpse
from glmcore.ui.app.error_boundary import guarded
from glmcore.ui.components.escaping import tag
from glmcore.ui.components.widgets import component, control
from glmcore.ui.teaching import page_frame
from glmcore.ui.teaching.reader_state import reader_state


def draw() -> None:
    name = st.query_params.get("lab", "")
    lab = next((lab for lab in LABS.values() if name in lab.views), None)
    if lab is None:
        page_frame.draw_heading("Labs", "Experiments to run with sliders. Each picture moves as you drag.")
        page_frame.draw_cards([(lab.title, lab.about, "Open", {"lab": next(iter(lab.views))}) for lab in LABS.values()])
        return
    with page_frame.page_container():
        page_frame.draw_top_bar("Labs", lab.about)
        page_frame.on_key_press()
        with st.container(horizontal=True, vertical_alignment="center", key="lab-head"):
            st.html(tag("h1.step-title", lab.title), width="content")
            if len(lab.views) > 1:
                control(
                    st.segmented_control,
                    "View",
                    f"view-{next(iter(lab.views))}",
                    name,
                    lambda chosen: page_frame.set_url(lab=chosen),
                    options=list(lab.views),
                    format_func=lambda view: VIEWS[view].title,
                    required=True,
                    label_visibility="collapsed",
                )
        with st.container(key="whole-lab"):
            draw_lab(name)


@st.fragment
@guarded
def draw_lab(name: str, place: str = "", start: Mapping[str, int] | None = None, is_glimpse: bool = False) -> None:
    """Draw a lab's view. Each `place` keeps its own control positions, so that no step inherits another's."""
    view, state, key = VIEWS[name], st.session_state, f"lab-{name}{place}"
    rounds = reader_state().rounds
    seed = rounds.get(name, 0)
    scene = cached_scene(name, seed)
    sent = (state.get(key) or {}).get("at") if scene.get("live") else None
    first = {c["name"]: c["start"] for c in scene["controls"]} | dict(start or {})
    at = first | _valid_positions(scene, sent)
    scene = (view.build(*at.values()) if scene.get("live") else scene) | {"at": at}
    if not (view.has_rounds or is_glimpse):
        scene["reset"] = first  # in a lesson, that is where the step starts it
    data = (glimpse(scene) if is_glimpse else scene) | {"name": f"{key}-{seed}-{is_glimpse}"}
    component("lab")(key=key, data=data, on_at_change=lambda: None)
    if view.has_rounds and not is_glimpse:
        next_round = partial(rounds.__setitem__, name, seed + 1)
        st.button("Another round", icon=":material/refresh:", key="lab-round", on_click=next_round)


def draw_static_scene(scene: Json, key: str) -> None:
    """Draw a scene that has no controls, afresh whenever it changes."""
    component("lab")(key=key, data=scene | {"name": f"{key}-{hash(repr(scene))}"}, on_at_change=lambda: None)


def _valid_positions(scene: Json, sent: object) -> dict[str, int]:
    """The control positions that the browser sent, leaving out any that do not exist."""
    asked = sent if isinstance(sent, dict) else {}
    stops = {c["name"]: range(len(c["labels"])) for c in scene["controls"]}
    return {name: int(asked[name]) for name in stops if asked.get(name) in stops[name]}
