"""The page's frame."""

import streamlit as st

from glmcore.ui.compare.families import families_panel
from glmcore.ui.compare.pinned import pinned_panel
from glmcore.ui.compare.selection import selection_panel
from glmcore.ui.guard import guarded
from glmcore.ui.pacing import paced
from glmcore.ui.page import example_spec
from glmcore.ui.source import example_source
from glmcore.ui.state import Workspace, workspace
from glmcore.ui.text import tag

TABS = {
    "Pinned models": pinned_panel,
    "Does my conclusion depend on the model?": families_panel,
    "Add and drop terms": selection_panel,
}


def draw() -> None:
    work = workspace()
    if work.source is None:
        _open_example(work)
    assert work.source is not None
    st.html(tag("div.page-title", tag("h1", "Compare"), tag("span.quiet", work.source.title)))
    if work.spec is None:
        st.info("Fit a model on one of the model pages first. Its Pin button keeps it for this page.")
        return
    for tab, panel in zip(st.tabs(list(TABS), key="compare-tab", on_change="rerun"), TABS.values(), strict=True):
        if tab.open:
            with paced(), tab, st.container(key="progress"), st.spinner("Fitting…", show_time=True), tab:
                guarded(panel)(work)


def _open_example(work: Workspace) -> None:
    source = example_source("articles")
    assert source.example is not None
    for page in ("poisson", "negative_binomial", "zero_inflated"):
        work.open(source, page, example_spec(source.example, page))
        work.pin()
