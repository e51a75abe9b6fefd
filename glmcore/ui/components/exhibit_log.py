"""Note each table and chart as it is drawn, so that whatever a tab shows can be saved."""

import json
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace

import pandas as pd
import streamlit as st

from glmcore.explain.tables import WordedTable
from glmcore.export.document import Grid
from glmcore.export.exhibits import Exhibit
from glmcore.ui.components.escaping import html_table, tag

MOST_ROWS = 500
_shown: ContextVar[list[Exhibit] | None] = ContextVar("shown", default=None)


@contextmanager
def recording_exhibits() -> Iterator[list[Exhibit]]:
    """Collect, in the list that is yielded, every table and chart that is drawn inside this context."""
    token = _shown.set(shown := list[Exhibit]())
    try:
        yield shown
    finally:
        _shown.reset(token)


def record_exhibit(exhibit: Exhibit) -> None:
    if (shown := _shown.get()) is not None:
        shown.append(exhibit)


def record_call(function: str, **arguments: object) -> None:
    """Note a call of `glmcore` that gives the figures of the last table drawn, or of the last chart with a lead."""
    if shown := _shown.get():
        place = max((i for i, each in enumerate(shown) if isinstance(each.content, Grid) or each.lead), default=-1)
        shown[place] = replace(shown[place], calls=(*shown[place].calls, json.dumps([function, arguments])))


def show_table(
    title: str,
    header: Sequence[str],
    rows: Iterable[Sequence[object]],
    figures: pd.DataFrame | None = None,
    words: Container[int] = (),
    notes: Iterable[str] = (),
    lead: str = "",
    headed: bool = False,
) -> None:
    """Draw a table, and record it for saving with the unrounded `figures` and the `lead` that a report prints first."""
    cells, footnotes = [list(map(str, row)) for row in rows], list(filter(None, notes))
    if len(cells) > MOST_ROWS:
        footnotes.append(f"These are the first {MOST_ROWS} of {len(cells):,} rows. Save has them all, as CSV or Excel.")
        figures = pd.DataFrame(cells, columns=pd.Index(header)) if figures is None else figures
        cells = cells[:MOST_ROWS]
    to_the_right = [j > 0 and j not in words for j in range(len(header))]
    record_exhibit(Exhibit(title, Grid(title, list(header), cells, to_the_right), figures, lead, footnotes))
    small_print = (tag("p.quiet.small.after", each) for each in footnotes)
    st.html(tag("div", *[tag("h2", title)] * headed, html_table(header, cells, words), *small_print))


def show_worded(table: WordedTable) -> None:
    if table.rows:
        show_table(table.title, table.header, table.rows, table.figures, notes=[table.note], headed=True)
