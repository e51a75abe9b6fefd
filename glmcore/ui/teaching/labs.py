"""The Labs page, and a lab as the picture of a step."""

from collections.abc import Mapping

import streamlit as st

from glmcore.lessons.labs import LABS, VIEWS, scene_of
from glmcore.lessons.labs.scene import Json, glimpse
from glmcore.ui.app.error_boundary import guarded
from glmcore.ui.components.escaping import tag
from glmcore.ui.components.widgets import component, control
from glmcore.ui.teaching import page_frame


def draw() -> None:
    name = st.query_params.get("lab", "")
    lab = next((lab for lab in LABS.values() if name in lab.views), None)
    if lab is None:
        page_frame.heading("Labs", "Experiments to run with sliders. Each picture moves as you drag.")
        page_frame.shelf([(lab.title, lab.about, "Open", {"lab": next(iter(lab.views))}) for lab in LABS.values()])
        return
    with page_frame.stage():
        page_frame.top_bar("Labs", lab.about)
        page_frame.keys()
        with st.container(horizontal=True, vertical_alignment="center", key="lab-head"):
            st.html(tag("h1.step-title", lab.title), width="content")
            if len(lab.views) > 1:
                control(
                    st.segmented_control,
                    "View",
                    f"view-{next(iter(lab.views))}",
                    name,
                    lambda chosen: page_frame.go(lab=chosen),
                    options=list(lab.views),
                    format_func=lambda view: VIEWS[view].title,
                    required=True,
                    label_visibility="collapsed",
                )
        with st.container(key="whole-lab"):
            lab_panel(name)


@st.fragment
@guarded
def lab_panel(name: str, place: str = "", start: Mapping[str, int] | None = None, is_glimpse: bool = False) -> None:
    """Each `place` has a lab of its own, so that a step never inherits the positions that another left."""
    view, state, key = VIEWS[name], st.session_state, f"lab-{name}{place}"
    seed = state.get(f"round-{name}", 0)
    scene = scene_of(name, seed)
    sent = (state.get(key) or {}).get("at") if scene.get("live") else None
    at = (
        {control["name"]: control["start"] for control in scene["controls"]}
        | dict(start or {})
        | _positions(scene, sent)
    )
    scene = (view.build(*at.values()) if scene.get("live") else scene) | {"at": at}
    data = (glimpse(scene) if is_glimpse else scene) | {"name": f"{key}-{seed}-{is_glimpse}"}
    component("lab")(key=key, data=data, on_at_change=lambda: None)
    if view.has_rounds and not is_glimpse:
        st.button(
            "Another round",
            icon=":material/refresh:",
            key="lab-round",
            on_click=state.__setitem__,
            args=(f"round-{name}", seed + 1),
        )


def still_panel(scene: Json, key: str) -> None:
    """A scene without controls, which is drawn afresh whenever it changes."""
    component("lab")(key=key, data=scene | {"name": f"{key}-{hash(repr(scene))}"}, on_at_change=lambda: None)


def _positions(scene: Json, sent: object) -> dict[str, int]:
    """What the browser sends is trusted only as far as it names a position that exists."""
    asked = sent if isinstance(sent, dict) else {}
    return {
        c["name"]: int(asked[c["name"]]) for c in scene["controls"] if asked.get(c["name"]) in range(len(c["labels"]))
    }
