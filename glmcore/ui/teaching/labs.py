"""The Labs page, and a lab as the picture of a step."""

from typing import Any

import streamlit as st

from glmcore.lessons.labs import LABS, VIEWS, scene_of
from glmcore.ui.guard import guarded
from glmcore.ui.teaching import hall
from glmcore.ui.text import tag
from glmcore.ui.widgets import component, control


def draw() -> None:
    name = st.query_params.get("lab", "")
    lab = next((lab for lab in LABS.values() if name in lab.views), None)
    if lab is None:
        hall.heading("Labs", "Six experiments to run with sliders. Each picture moves as you drag.")
        hall.shelf([(lab.title, lab.about, "Open", {"lab": next(iter(lab.views))}) for lab in LABS.values()])
        return
    with hall.stage():
        hall.top_bar("Labs", lab.about)
        with st.container(horizontal=True, vertical_alignment="center", key="lab-head"):
            st.html(tag("h1.step-title", lab.title), width="content")
            if len(lab.views) > 1:
                control(
                    st.segmented_control,
                    "View",
                    f"view-{next(iter(lab.views))}",
                    name,
                    lambda chosen: hall.go(lab=chosen),
                    options=list(lab.views),
                    format_func=lambda view: VIEWS[view].title,
                    required=True,
                    label_visibility="collapsed",
                )
        with st.container(key="whole-lab"):
            lab_panel(name)


@st.fragment
@guarded
def lab_panel(name: str) -> None:
    view, state, key = VIEWS[name], st.session_state, f"lab-{name}"
    seed = state.get(f"round-{name}", 0)
    scene = scene_of(name, seed)
    if scene.get("live"):
        at = _positions(scene, (state.get(key) or {}).get("at"))
        scene = view.build(*at.values()) | {"at": at}
    component("lab")(key=key, data=scene | {"name": f"{name}-{seed}"}, on_at_change=lambda: None)
    if view.has_rounds:
        st.button(
            "Another round",
            icon=":material/refresh:",
            key="lab-round",
            on_click=state.__setitem__,
            args=(f"round-{name}", seed + 1),
        )


def _positions(scene: dict[str, Any], sent: object) -> dict[str, int]:
    """What the browser sends is trusted only as far as it names a position that exists."""
    asked = sent if isinstance(sent, dict) else {}
    return {
        c["name"]: int(asked[c["name"]]) if asked.get(c["name"]) in range(len(c["labels"])) else c["start"]
        for c in scene["controls"]
    }
