"""The first screen: what the app is for, and which page suits the visitor's response."""

import streamlit as st

from glmcore.errors import counted, listing
from glmcore.ui.app.page import model_pages
from glmcore.ui.components.escaping import tag
from glmcore.ui.controls.files import data_uploader
from glmcore.ui.controls.history import draw_notices
from glmcore.ui.data.aim import aim_bar
from glmcore.ui.session.workspace import Workspace, workspace

PITCH = (
    "Generalized linear models with the same numbers as R. Move a slider and the coefficients, intervals and "
    "diagnostic plots follow. A plain verdict names the likeliest fault and offers the cure."
)
# For each kind of response: the question that leads to it, and some instances.
KINDS = {
    "Measurements": ("What makes it larger or smaller?", "A measurement: height, a score, a cost, a waiting time"),
    "Yes or no": ("What makes it more likely?", "Yes or no: died, passed, or so many out of so many"),
    "Counts": ("What makes it more frequent?", "A count: accidents, visits, animals in a trap"),
    "Categories": ("What decides which it is?", "A category: a rating, a choice, the cells of a table"),
}


def draw() -> None:
    work = workspace()
    with st.container(key="start"):
        left, right = st.columns([1.5, 1], gap="large", vertical_alignment="center")
        left.html(tag("div.hero", tag("h1", "Fit a model, and see what is wrong with it"), tag("p", PITCH)))
        with right:
            data_uploader(work, "Open your own file, or choose a question below to start on an example")
            if own := work.upload if work.rows is work.upload else None:
                st.html(tag("p.quiet.small", f"{own.title} is open: {len(own.table):,} rows."))
        draw_notices(work)
        if own:
            aim_bar(work, own)
        st.html(tag("h2.question", "Or start from a question" if own else "What do you want to know?"))
        groups = [group for group in KINDS if any(page.group == group for page in model_pages().values())]
        for column, group in zip(st.columns(len(groups), border=True), groups, strict=True):
            with column:
                _response_kind_card(work, group)
        with st.container(horizontal=True, gap="small", key="way-on"):
            routes = st.session_state["routes"]
            st.page_link(routes["time_to_event"], label="How long until it happens? Model a time to an event")
            st.page_link(routes["mixed"], label="Do rows belong together, as one patient's visits do? Add groups")
            st.page_link(routes["data"], label="Not sure? The Data page suggests a model for your response")
            st.page_link(routes["walkthroughs"], label="New to these models? Take a walkthrough")


def _response_kind_card(work: Workspace, group: str) -> None:
    """Draw the card of one kind of response, with links to its model pages."""
    title, instances = KINDS[group]
    members = {name: page for name, page in model_pages().items() if page.group == group}
    if (own := work.upload) is not None and work.rows is own:
        suits = next(iter(members.values())).suits
        names = [c.name for c in own.columns.among(own.columns.first_names) if suits(c) and not c.is_identifier]
        instances = f"{instances.partition(':')[0]}. In your file: {listing(names, 3)}" if names else instances
    st.html(tag("div.kind", tag("h3", title), tag("p.quiet", instances)))
    first, *others = members
    _page_link(first)
    if others:
        with st.expander(counted(len(others), "other model"), type="compact"):
            for name in others:
                _page_link(name)


def _page_link(name: str) -> None:
    with st.container(gap=None, key=f"way-{name}"):
        st.page_link(st.session_state["routes"][name], width="stretch")
        st.html(tag("p.quiet.small.purpose", model_pages()[name].purpose))
