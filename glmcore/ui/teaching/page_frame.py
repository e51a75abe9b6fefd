"""What the teaching pages share: their place in the URL, presenting mode, the keys and the QR code."""

from collections.abc import Callable
from typing import Any
from urllib.parse import urlencode, urlsplit

import segno
import streamlit as st

from glmcore.ui.components.escaping import tag
from glmcore.ui.components.widgets import component

LOOPBACK = ("localhost", "127.0.0.1", "::1")


def is_presenting() -> bool:
    return st.query_params.get("present") == "1"


def go(**changes: object) -> None:
    """The URL holds the place, so every step has a link and the browser's Back button works. None removes."""
    wanted = st.query_params.to_dict() | changes
    st.query_params.from_dict({name: str(value) for name, value in wanted.items() if value is not None})


def leave() -> None:
    st.query_params.clear()


def position(name: str, count: int) -> int:
    """From 0, for a parameter that counts from 1."""
    text = st.query_params.get(name, "1")
    return min(max(int(text), 1), count) - 1 if text.isdecimal() and len(text) < 9 else 0


def stage() -> Any:
    return st.container(key="presenting" if is_presenting() else "reading")


def top_bar(home: str, title: str, shareable: bool = True, restart: Callable[[], None] | None = None) -> None:
    with st.container(horizontal=True, vertical_alignment="center", key="hall-top"):
        if not is_presenting():
            st.button(home, icon=":material/arrow_back:", type="tertiary", on_click=leave, key="hall-home")
        st.html(tag("p.quiet.hall-title", title))
        if restart is not None:
            st.button("Start again", icon=":material/replay:", type="tertiary", on_click=restart, key="hall-restart")
        if shareable and st.button("QR code", icon=":material/qr_code_2:", type="tertiary", key="hall-qr"):
            _qr_dialog()
        if is_presenting():
            st.button(
                "Leave",
                icon=":material/close:",
                type="tertiary",
                on_click=go,
                kwargs={"present": None},
                key="hall-leave",
            )
        else:
            st.button(
                "Present",
                icon=":material/co_present:",
                type="tertiary",
                on_click=go,
                kwargs={"present": 1},
                key="hall-present",
            )


def keys(place: str = "", is_revealed: bool = False, move: Callable[[int, str | None], None] | None = None) -> None:
    """`move` takes 1 or −1, and whatever stands in the answer box. Each press waits until the last is counted here."""
    state = st.session_state

    def pressed() -> None:
        if isinstance(press := state["hall-keys"].get("press"), dict) and press.get("id") != state.get("hall-pressed"):
            state["hall-pressed"], typed = press.get("id"), press.get("typed")
            if move is not None and press.get("by") in (1, -1):
                move(int(press["by"]), typed if isinstance(typed, str) else None)

    data = {"place": place, "revealed": is_revealed, "pressed": state.get("hall-pressed")}
    component("keys")(key="hall-keys", data=data, on_press_change=pressed)


def students_link(page: str | None, parameters: dict[str, str]) -> str | None:
    """None where only this computer could open it."""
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


def heading(title: str, about: str) -> None:
    st.html(tag("div.hero", tag("h1", title), tag("p", about)))


def shelf(cards: list[tuple[str, str, str, dict[str, str]]]) -> None:
    """Each card has a title, a description, its button's label and the link's parameters."""
    with st.container(key="shelf"):
        for i, (title, about, label, parameters) in enumerate(cards):
            with st.container(border=True, key=f"card-{i}", height="stretch"):
                st.html(tag("div.card", tag("h2", title), tag("p.quiet", about)))
                st.button(
                    label,
                    key=f"open-{i}",
                    on_click=go,
                    kwargs=parameters,
                    icon=":material/arrow_forward:",
                    icon_position="right",
                )
