"""What surrounds every page: the navigation, the style, and the file that the launcher was given."""

import logging
from contextvars import ContextVar
from functools import cache, partial
from pathlib import Path

import streamlit as st

from glmcore.datasets import APP_ROOT
from glmcore.ui.app import command_line, start_page, workbench
from glmcore.ui.app.error_boundary import guarded
from glmcore.ui.app.page import Page, model_pages, pages
from glmcore.ui.server import memory_eviction, message_delivery, middleware
from glmcore.ui.server.internals import guard_against_quick_input, protect_visitors, visitors_are_protected
from glmcore.ui.server.process_settings import tune_process
from glmcore.ui.server.rerun_scheduler import take_turn
from glmcore.ui.session import browser_tab, url_sync
from glmcore.ui.session.history import HistoryState
from glmcore.ui.session.table_cache import is_local
from glmcore.ui.session.workspace import Workspace, workspace

ASSETS = Path(__file__).parents[1] / "assets"
_running_page: ContextVar[str | None] = ContextVar("page", default=None)

guard_against_quick_input()
protect_visitors()
if not is_local() and not visitors_are_protected():
    log = logging.getLogger("glm-explorer")
    log.error("Uploads are refused, as this Streamlit or Starlette would not keep them private")
message_delivery.install()
middleware.install()


def run() -> None:
    """Draw the navigation and the chosen page. Every page's file ends by calling this, however Streamlit came to it."""
    tune_process(is_local())
    if (name := _running_page.get()) is not None:
        _draw_page(name, pages()[name])
        return
    st.set_page_config(page_icon=str(ASSETS / "icon.svg"), layout="wide", initial_sidebar_state=280)
    st.logo(str(ASSETS / "logo.svg"), size="medium")
    st.html(_style_sheets())
    routes = {"": st.Page(partial(_draw_page, "", None), title="Start", icon=":material/home:", default=True)}
    groups = {"": [routes[""]]}
    for name, page in pages().items():
        file = APP_ROOT / "pages" / f"{name}.py"
        routes[name] = st.Page(file, title=page.title, icon=f":material/{page.icon}:", url_path=name)
        groups.setdefault(page.group, []).append(routes[name])
    st.session_state["routes"] = routes
    current = st.navigation(groups, position="top")
    st.set_page_config(page_title=f"{current.title} · GLM Explorer" if current.url_path else "GLM Explorer")
    browser_tab.await_bookmark(current.url_path)
    token = _running_page.set(current.url_path)
    try:
        with (
            memory_eviction.budgeted_job(),
            take_turn(),
        ):  # the server's very first rerun began before it was surrounded
            work = browser_tab.connect_to_tab()
            _sync_workspace(work, current.url_path)
            if work.must_switch_page:
                work.must_switch_page = False
                if work.current_page != current.url_path:
                    st.switch_page(routes[work.current_page])
            work.report_lost_work()
            current.run()
    finally:
        _running_page.reset(token)


@guarded
def _sync_workspace(work: Workspace, name: str) -> None:
    """Bring the work in line with the browser's history, the address and the command line's file."""
    is_restored = browser_tab.restore_bookmark(work, name)
    is_new_visit = work.history.present == HistoryState() and not work.has_edits and work.launched_stamp is None
    if is_new_visit and "data" not in st.query_params:
        command_line.open_launched_file(work, name)
    if not work.must_switch_page:
        url_sync.follow_url(work, name, is_restored)
    command_line.reload_if_changed(work)


@guarded
def _draw_page(name: str, page: Page | None) -> None:
    if name in model_pages():
        workbench.draw()
        return
    url_sync.write_url(workspace())
    (page.draw if page and page.draw else start_page.draw)()


@cache
def _style_sheets() -> str:
    sheets = sorted(ASSETS.glob("*.css"), key=lambda sheet: sheet.stem != "style")
    return f"<style>{''.join(sheet.read_text('utf-8') for sheet in sheets)}</style>"
