"""The Glossary page."""

from itertools import groupby

import streamlit as st

from glmcore.lessons.glossary import entries
from glmcore.lessons.glossary_search import search
from glmcore.ui.components.escaping import tag
from glmcore.ui.teaching import page_frame


def draw() -> None:
    about = "Each term in one sentence. In a lesson, point at any word with a dotted line under it."
    page_frame.draw_heading("Glossary", about)
    wanted = st.text_input(
        "Search", placeholder="Search", icon=":material/search:", label_visibility="collapsed", width=420, live=True
    )
    if wanted.strip():
        sections = list(zip(("Terms", "See also"), search(wanted), strict=True))
    else:
        sections = [(topic, list(group)) for topic, group in groupby(entries(), lambda entry: entry.topic)]
    for title, found in sections:
        if items := [tag("div", tag("dt", entry.term), tag("dd.quiet", entry.meaning)) for entry in found]:
            st.html(tag("section", tag("h2.question", title), tag("dl.glossary", *items)))
    if not any(found for _, found in sections):
        st.html(tag("p.empty", "No term matches that. Try one word, or clear the box to see them all."))
