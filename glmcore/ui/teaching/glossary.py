"""The Glossary page."""

from itertools import groupby

import streamlit as st

from glmcore.lessons.glossary import entries
from glmcore.ui.teaching import hall
from glmcore.ui.text import tag


def draw() -> None:
    hall.heading("Glossary", "Each term in one sentence. In a lesson, point at any word with a dotted line under it.")
    wanted = st.text_input(
        "Search", placeholder="Search", icon=":material/search:", label_visibility="collapsed", width=420
    )
    found = [e for e in entries() if wanted.strip().lower() in " ".join([e.term, *e.other_names, e.meaning]).lower()]
    for topic, group in groupby(found, lambda entry: entry.topic):
        items = [tag("div", tag("dt", entry.term), tag("dd.quiet", entry.meaning)) for entry in group]
        st.html(tag("section", tag("h2.question", topic), tag("dl.glossary", *items)))
    if not found:
        st.html(tag("p.empty", "No term matches that."))
