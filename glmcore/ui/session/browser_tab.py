"""The server's side of `assets/tab.js`: which work is this tab's, and where its Back button has taken it."""

import time
from dataclasses import dataclass, field

import streamlit as st

from glmcore.ui.app import command_line
from glmcore.ui.components.escaping import Html, tag
from glmcore.ui.components.widgets import component
from glmcore.ui.server import internals
from glmcore.ui.session import store
from glmcore.ui.session.table_cache import is_local
from glmcore.ui.session.workspace import Workspace, shows_an_analysis, workspace

# It holds no secret. It only says that some tab has work, so that a reload does not flash an example first.
COOKIE = "glm-explorer-has-work"
BOOKMARK = "bookmark"  # the parameter in which the tab says where Back or Forward has taken it


@dataclass
class _TabState:
    token: str = field(default_factory=store.new_token)
    reported_token: str | None = None  # the token that the tab last said it held
    report: object = None
    bookmark: str = ""  # to return to


def _tab_state() -> _TabState:
    return st.session_state.setdefault("browser-tab", _TabState())


def connect_to_tab() -> Workspace:
    """Exchange tokens with the browser's tab, and return its workspace. The rerun stops while an answer is due."""
    tab = _tab_state()
    waits = tab.reported_token is None and st.context.cookies.get(COOKIE) == "1"
    data = {"token": tab.token, "heard": tab.reported_token, "waits": waits, "cookie": COOKIE, "parameter": BOOKMARK}
    data_of_work = {"edited": workspace().has_work, "watches": command_line.launch_request() is not None}
    answer = component("tab")(key="tab-script", data=data | data_of_work, on_report_change=lambda: None)
    if isinstance(report := answer.get("report"), dict) and report != tab.report:
        tab.report, tab.bookmark = report, str(report.get("bookmark", ""))
        if (token := str(report.get("token", ""))) != tab.token and token != tab.reported_token:
            _reclaim_workspace(tab, token, bool(report.get("edited")))
            st.rerun()
    elif waits:
        st.stop()
    if st.context.url:  # only a browser can come back
        store.keep(tab.token, workspace(), internals.session_id())
    return workspace()


def _reclaim_workspace(tab: _TabState, token: str, had_edits: bool) -> None:
    """Take over the workspace stored under the tab's token, or note that it has been lost."""
    tab.reported_token = token
    if found := store.claim_workspace(token, internals.session_id()):
        tab.token, st.session_state["workspace"] = found
        workspace().drawn.clear()
    elif had_edits:
        away = f", the tab was away for over {store.HOSTED_HOURS} hours, or the server needed the room"
        held = " What the address holds has been opened again." if "data" in st.query_params else ""
        workspace().loss = (
            f"Your earlier work in this tab is gone: the app was restarted{'' if is_local() else away}.{held} "
            "To keep work for good, use Save analysis on the Data page."
        )


def await_bookmark(page: str) -> None:
    """Wait up to a second after Back or Forward, which rerun the page twice: only the second has the bookmark."""
    if internals.is_back_or_forward() and shows_an_analysis(page) and BOOKMARK not in st.query_params:
        for _ in range(100):
            time.sleep(0.01)
            internals.stop_if_outdated()


def restore_bookmark(work: Workspace, page: str) -> bool:
    """Put the work as it was at the browser's present history entry, and return whether that could be done."""
    tab = _tab_state()
    bookmark, tab.bookmark = st.query_params.pop(BOOKMARK, tab.bookmark), ""
    return shows_an_analysis(page) and work.return_to(bookmark)


def page_heading(work: Workspace, title: str, tip: str = "") -> Html:
    """A page's title. It also tells the tab what to file the present entry of its history under."""
    marks = {
        "data_bookmark": work.history.bookmark_present(),
        "data_page": work.current_page,
        "data_edited": work.has_edits,
    }
    return tag("h1", title, title=tip, **marks)
