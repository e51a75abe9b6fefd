"""What surrounds every page: the navigation, the style, and the file that the launcher was given."""

import json
import os
from contextvars import ContextVar
from functools import cache, partial
from pathlib import Path

import streamlit as st

from glmcore.datasets import APP_ROOT
from glmcore.ui import start, workbench
from glmcore.ui.data.privacy import protect_visitors
from glmcore.ui.guard import guarded
from glmcore.ui.opening import open_launched
from glmcore.ui.pacing import turn
from glmcore.ui.page import Page, model_pages, pages
from glmcore.ui.source import is_local
from glmcore.ui.state import Workspace, workspace
from glmcore.ui.tuning import tune_process

ASSETS = Path(__file__).parent / "assets"
_chosen: ContextVar[str | None] = ContextVar("page", default=None)

protect_visitors()
tune_process(is_local())


def run() -> None:
    """Every page's file ends by calling this, whether Streamlit starts from that file or the navigation runs it."""
    if (name := _chosen.get()) is not None:
        _draw(name, pages()[name])
        return
    st.set_page_config(page_icon=str(ASSETS / "icon.svg"), layout="wide", initial_sidebar_state=280)
    st.logo(str(ASSETS / "logo.svg"), size="medium")
    st.html(_style())
    routes = {"": st.Page(partial(_draw, "", None), title="Start", icon=":material/home:", default=True)}
    groups = {"": [routes[""]]}
    for name, page in pages().items():
        routes[name] = st.Page(
            APP_ROOT / "pages" / f"{name}.py", title=page.title, icon=f":material/{page.icon}:", url_path=name
        )
        groups.setdefault(page.group, []).append(routes[name])
    st.session_state["routes"] = routes
    current = st.navigation(groups, position="top")
    st.set_page_config(page_title=f"{current.title} · GLM Explorer" if current.url_path else "GLM Explorer")
    is_new, work = "workspace" not in st.session_state, workspace()
    if is_new and is_local() and "GLM_EXPLORER_OPEN" in os.environ and "data" not in st.query_params:
        _open_launched(work, stay=bool(current.url_path))
    if work.goto is not None and work.goto != current.url_path:
        st.switch_page(routes[work.goto])
    token = _chosen.set(current.url_path)
    try:
        with turn():
            current.run()
    finally:
        _chosen.reset(token)


@guarded
def _draw(name: str, page: Page | None) -> None:
    if name in model_pages():
        workbench.draw(name)
        return
    work = workspace()
    work.showing, work.goto = name, None
    (page.draw if page and page.draw else start.draw)()


@cache
def _style() -> str:
    sheets = sorted(ASSETS.glob("*.css"), key=lambda sheet: sheet.stem != "style")
    return f"<style>{''.join(sheet.read_text('utf-8') for sheet in sheets)}</style>"


@guarded
def _open_launched(work: Workspace, stay: bool) -> None:
    open_launched(work, json.loads(os.environ["GLM_EXPLORER_OPEN"]), stay)
