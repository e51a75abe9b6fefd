"""Pasted cells, and every guess that was made about a file, each open to correction."""

from dataclasses import replace
from functools import partial
from typing import Any

import streamlit as st

from glmcore.reading import ReadOptions
from glmcore.reading.formats import TEXT, find_format
from glmcore.reading.text import ENCODINGS
from glmcore.ui.components.escaping import tag
from glmcore.ui.components.rows import show_rows
from glmcore.ui.components.widgets import choice, control
from glmcore.ui.controls.history import DATE_FORMS, DECIMAL_MARKS
from glmcore.ui.session.file_opening import PASTED, open_file, read_again
from glmcore.ui.session.table_cache import OpenFile
from glmcore.ui.session.workspace import Workspace

DELIMITERS = {",": "Commas", ";": "Semicolons", "\t": "Tabs", "|": "Bars", " ": "Spaces"}
HEADERS = {0: "No header"} | {row: f"Line {row}" for row in range(1, 101)}


def paste_box(work: Workspace) -> None:
    def pasted() -> None:
        if (cells := st.session_state["pasted"]).strip():
            open_file(work, PASTED, cells.encode(errors="replace"))
        else:
            work.notify("There is nothing in the box. Paste some cells into it first.")

    with st.form("paste", clear_on_submit=True, border=False):
        hint = "Copy cells from a spreadsheet, with their header, and paste them here"
        st.text_area("Cells", key="pasted", placeholder=hint, label_visibility="collapsed", height=120)
        st.form_submit_button("Read the cells", on_click=pasted)


def reading_options(work: Workspace, file: OpenFile) -> None:
    """Draw a control for each guess about how to read the file, with its top lines beside the table as read."""

    def override(option: str, value: Any) -> None:
        # Another sheet is another table, so what was set for this one is forgotten.
        read_again(work, file, replace(ReadOptions() if option == "sheet" else file.options, **{option: value}))

    def guess(label: str, option: str, titles: dict[Any, str]) -> None:
        value, apply = getattr(used, option), partial(override, option)
        choice(label, f"read-{option}", value, list(titles), apply, titles, placeholder="Not known")

    reading = file.reading
    used = reading.used if reading else file.options
    is_text = find_format(file.content or b" ", file.name) is TEXT
    with st.container(horizontal=True, key="guesses"):
        if reading and len(reading.sheets) > 1:
            guess("Sheet", "sheet", {sheet: sheet for sheet in reading.sheets})
        if is_text:
            guess("Encoding", "encoding", ENCODINGS)
            guess("Cells are separated by", "delimiter", DELIMITERS)
        if is_text or used.header_row is not None:
            guess("Column names are on", "header_row", HEADERS)
            guess("Under them come", "units_row", {False: "Data", True: "Units or labels"})
            guess("Numbers have", "decimal", DECIMAL_MARKS)
    names = [] if reading is None else reading.table.columns.tolist()
    with st.container(horizontal=True, vertical_alignment="bottom", key="more-guesses"):
        if reading and (used.dates or any(question.option == "dates" for question in reading.questions)):
            guess("Dates", "dates", DATE_FORMS)
        for label, option, offered, hint in (
            ("Also read as missing", "missing", ["-999", "-99", "999"], "Type a word or a code"),
            ("Keep as text", "text_columns", names, "Such as postal codes"),
        ):
            chosen, apply = list(getattr(used, option)), partial(override, option)
            extra = {"options": list(dict.fromkeys([*offered, *chosen])), "accept_new_options": option == "missing"}
            control(st.multiselect, label, f"read-{option}", chosen, apply, placeholder=hint, **extra)
        guess_again = partial(read_again, work, file, ReadOptions())
        st.button("Guess again", type="tertiary", disabled=file.options == ReadOptions(), on_click=guess_again)
    if reading and reading.notes:
        st.html(tag("div.prose.quiet", tag("ul", *(tag("li", note) for note in reading.notes))))
    left, right = st.columns(2, gap="medium") if is_text and reading else (st.container(),) * 2
    if is_text:
        left.html(tag("h2", "The top of the file"))
        left.html(tag("pre.raw", _top_lines(file, used.encoding), tabindex="0"))
    if reading:
        right.html(tag("h2", "As it is read"))
        with right:
            show_rows(reading.table, 260)


def _top_lines(file: OpenFile, encoding: str | None) -> str:
    """The file's first lines as numbered text."""
    lines = file.content[:20_000].decode(encoding or "utf_8", errors="replace").splitlines()[:40]
    return "\n".join(f"{number:>2}  {line[:300]}" for number, line in enumerate(lines, 1))
