"""What is wrong with the model, and the buttons that mend it."""

from dataclasses import fields

import streamlit as st

from glmcore.diagnosis.finding import Remedy
from glmcore.spec import ModelSpec
from glmcore.ui.page import page_for
from glmcore.ui.source import Result
from glmcore.ui.state import Workspace
from glmcore.ui.text import markdown, tag


def apply_remedy(work: Workspace, result: Result, remedy: Remedy) -> None:
    """Take only what the remedy changes, so that the visitor's ranges and other choices stay."""
    fitted = ModelSpec.of(result.model)
    changes = {
        f.name: new for f in fields(ModelSpec) if (new := getattr(remedy.spec, f.name)) != getattr(fitted, f.name)
    }
    if "without" in changes:
        changes["without"] = tuple(dict.fromkeys(result.spec.without + changes["without"]))
    if "family" in changes:
        changes["link"] = remedy.spec.link
    work.change(remedy.label, **changes)
    work.move_to(page_for(remedy.spec, work.page) or work.page)


def verdict_panel(work: Workspace, result: Result) -> None:
    first = result.findings[0]
    with st.container(horizontal=True, vertical_alignment="center", key="verdict"):
        st.html(tag(f"div.verdict.{first.status}", tag("span", first.message), role="status"))
        for i, remedy in enumerate(first.remedies[:2]):
            st.button(
                markdown(remedy.label),
                key=f"remedy-{i}",
                on_click=apply_remedy,
                args=(work, result, remedy),
                type="secondary" if i else "primary",
            )
