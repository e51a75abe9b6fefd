"""The one Save button under a tab, for all the tables and charts that the tab has drawn."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import streamlit as st

from glmcore.errors import counted, listing
from glmcore.explain.labels import fitted_as, row_choices
from glmcore.export.analysis import file_stem
from glmcore.export.exhibits import Exhibit
from glmcore.export.files import MIME_TYPES
from glmcore.ui.components.exhibit_log import noting
from glmcore.ui.components.widgets import fold, select_one
from glmcore.ui.session.table_cache import Result
from glmcore.ui.session.workspace import Workspace

MOST_IN_REPORT = 40


@contextmanager
def takeaway(work: Workspace, result: Result | None = None) -> Iterator[None]:
    """Without a `result`, what is drawn compares several models."""
    with noting() as shown:
        yield
    if shown:
        fold(st.popover, ":material/download: Save", "save", partial(_menu, work, result, shown))


def _menu(work: Workspace, result: Result | None, shown: list[Exhibit]) -> None:
    named = dict[str, Exhibit]()
    for i, exhibit in enumerate(shown, 1):
        exhibit = replace(exhibit, title=f"{exhibit.title} ({i})") if exhibit.name in named else exhibit
        named[exhibit.name] = exhibit
    chosen = named[select_one("Table or chart", "save-which", list(named), shown[0].name, width=340)]
    downloads(chosen.formats, chosen.file, chosen.title, "save")
    add = partial(add_to_report, work, result)
    with st.container(horizontal=True):
        st.button("Add to the report", icon=":material/add:", type="tertiary", on_click=add, args=([chosen],))
        if len(named) > 1:
            st.button(f"Add all {len(named)}", type="tertiary", on_click=add, args=([*named.values()],))
    if count := len(in_report(work)):
        full = " It takes no more." * (count >= MOST_IN_REPORT)
        st.caption(f"{counted(count, 'item')} added to the report, which is on a model's Export tab.{full}")


def downloads(formats: Mapping[str, str], make: Callable[[str], bytes], title: str, key: str) -> None:
    """A button for each format. No file is made until its button is pressed."""
    with st.container(horizontal=True):
        for kind, label in formats.items():
            download(label, partial(make, kind), f"{file_stem(title).lower()}.{kind}", key)


def download(label: str, make: Callable[[], bytes | str], name: str, key: str, disabled: bool = False) -> None:
    mime = MIME_TYPES.get(kind := name.rpartition(".")[2], "text/plain")
    st.download_button(label, make, name, mime, key=f"{key}-{kind}", on_click="ignore", disabled=disabled)


def in_report(work: Workspace) -> tuple[Exhibit, ...]:
    return work.reported.get(work.analysis.name, ()) if work.analysis else ()


def add_to_report(work: Workspace, result: Result | None, exhibits: Sequence[Exhibit]) -> None:
    """Each is kept as it stands, under its model's name, so that a later change cannot alter what it says."""
    assert work.analysis is not None
    source = "" if result is None else source_of(work, result)
    added = (replace(exhibit, figures=None, source=source) for exhibit in exhibits)
    latest = {(each.source, each.name, each.lead, *each.notes): each for each in (*in_report(work), *added)}
    work.reported[work.analysis.name] = tuple(latest.values())[:MOST_IN_REPORT]


def remove_from_report(work: Workspace, exhibit: Exhibit) -> None:
    assert work.analysis is not None
    work.reported[work.analysis.name] = tuple(each for each in in_report(work) if each is not exhibit)


def source_of(work: Workspace, result: Result) -> str:
    model, steps = result.model, work.source.steps if work.source else ()
    rows = "".join(f", {choice}" for choice in row_choices(model))
    after = f", after these steps: {listing((step.sentence() for step in steps), 20)}" * bool(steps)
    size = f"{model.fit.parameter_count:.4g} parameters on {counted(model.n, 'row')}"
    power = f", power {model.shape['power']:.3g}" if "power" in model.shape else ""
    return f"{model.formula}. {fitted_as(model)}{power}. {size}{rows}{after}."
