"""What the teaching pages share: their place in the URL, presenting mode, the keys and the QR code."""

from collections.abc import Callable
from functools import partial
from typing import Any
from urllib.parse import urlencode, urlsplit

import segno
import streamlit as st

from glmcore.ui.components.escaping import tag
from glmcore.ui.components.widgets import component

MoveHandler = Callable[[int, str | None], None]
LOOPBACK = ("localhost", "127.0.0.1", "::1")


def is_presenting() -> bool:
    return st.query_params.get("present") == "1"


def set_url(**changes: object) -> None:
    """Set or, with None, remove the URL's parameters. So every step has a link, and the browser's Back works."""
    wanted = st.query_params.to_dict() | changes
    st.query_params.from_dict({name: str(value) for name, value in wanted.items() if value is not None})


def index_from_url(name: str, count: int) -> int:
    """The index from 0 that a URL parameter gives by counting from 1, held below `count`."""
    text = st.query_params.get(name, "1")
    return min(max(int(text), 1), count) - 1 if text.isdecimal() and len(text) < 9 else 0


def page_container() -> Any:
    return st.container(key="presenting" if is_presenting() else "reading")


def draw_top_bar(home: str, title: str, shareable: bool = True, restart: Callable[[], None] | None = None) -> None:
    button = partial(st.button, type="tertiary")
    with st.container(horizontal=True, vertical_alignment="center", key="hall-top"):
        if not is_presenting():
            button(home, icon=":material/arrow_back:", on_click=st.query_params.clear, key="hall-home")
        st.html(tag("p.quiet.hall-title", title))
        if restart is not None:
            button("Start again", icon=":material/replay:", on_click=restart, key="hall-restart")
        if shareable and button("QR code", icon=":material/qr_code_2:", key="hall-qr"):
            _qr_dialog()
        if is_presenting():
            button("Leave", icon=":material/close:", on_click=partial(set_url, present=None), key="hall-leave")
        else:
            button("Present", icon=":material/co_present:", on_click=partial(set_url, present=1), key="hall-present")


def on_key_press(place: str = "", revealed: bool = False, move: MoveHandler | None = None) -> None:
    """Call `move` with 1 or −1, and the answer box's text, at each key press. A press waits for the last one."""
    state = st.session_state

    def pressed() -> None:
        if isinstance(press := state["hall-keys"].get("press"), dict) and press.get("id") != state.get("hall-pressed"):
            state["hall-pressed"], typed = press.get("id"), press.get("typed")
            if move is not None and press.get("by") in (1, -1):
                move(int(press["by"]), typed if isinstance(typed, str) else None)

    data = {"place": place, "revealed": revealed, "pressed": state.get("hall-pressed")}
    component("keys")(key="hall-keys", data=data, on_press_change=pressed)


def students_link(page: str | None, parameters: dict[str, str]) -> str | None:
    """The link to this page for students, or None where only this computer could open it."""
    if not page or urlsplit(page).hostname in LOOPBACK:
        return None
    return f"{page}?{urlencode({name: value for name, value in parameters.items() if name != 'present'})}"


@st.dialog("Open this on your phone")
def _qr_dialog() -> None:
    link = students_link(st.context.url, st.query_params.to_dict())
    if link is None or len(link) > 500:
        st.markdown(
            "Only this computer can reach this address. To let phones on the same network join, start the app with "
            "`glm-explorer --share`, or use a hosted copy."
        )
        return
    picture = segno.make(link, micro=False).svg_data_uri(scale=10, border=4, light="white")
    st.html(tag("div.qr", tag("img", src=picture, alt=f"A QR code for {link}"), tag("p", link)))


def draw_heading(title: str, about: str) -> None:
    st.html(tag("div.hero", tag("h1", title), tag("p", about)))


def draw_cards(cards: list[tuple[str, str, str, dict[str, str]]]) -> None:
    """Draw cards, each from a title, a description, its button's label and the link's parameters."""
    with st.container(key="shelf"):
        for i, (title, about, label, parameters) in enumerate(cards):
            with st.container(border=True, key=f"card-{i}", height="stretch"):
                st.html(tag("div.card", tag("h2", title), tag("p.quiet", about)))
                icon = ":material/arrow_forward:"
                st.button(label, key=f"open-{i}", on_click=set_url, kwargs=parameters, icon=icon, icon_position="right")
