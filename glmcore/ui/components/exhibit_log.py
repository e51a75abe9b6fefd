"""Note each table and chart as it is drawn, so that whatever a tab shows can be saved."""

from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

import pandas as pd
import streamlit as st

from glmcore.export.document import Grid
from glmcore.export.exhibits import Exhibit
from glmcore.ui.components.escaping import plain_table, tag

MOST_ROWS = 500
_shown: ContextVar[list[Exhibit] | None] = ContextVar("shown", default=None)


@contextmanager
def noting() -> Iterator[list[Exhibit]]:
    token = _shown.set(shown := list[Exhibit]())
    try:
        yield shown
    finally:
        _shown.reset(token)


def note(exhibit: Exhibit) -> None:
    if (shown := _shown.get()) is not None:
        shown.append(exhibit)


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
    """`figures` are those behind the rows. `lead` goes before the table in a report, and the page places its own."""
    cells, told = [list(map(str, row)) for row in rows], list(filter(None, notes))
    if len(cells) > MOST_ROWS:
        told.append(f"These are the first {MOST_ROWS} of {len(cells):,} rows. Save has them all, as CSV or Excel.")
        figures = pd.DataFrame(cells, columns=pd.Index(header)) if figures is None else figures
        cells = cells[:MOST_ROWS]
    to_the_right = [j > 0 and j not in words for j in range(len(header))]
    note(Exhibit(title, Grid(title, list(header), cells, to_the_right), figures, lead, told))
    small_print = (tag("p.quiet.small.after", each) for each in told)
    st.html(tag("div", *[tag("h2", title)] * headed, plain_table(header, cells, words), *small_print))
