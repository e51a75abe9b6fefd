"""The one Save button under a tab, for all the tables and charts that the tab has drawn."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import streamlit as st

from glmcore.charts.base import Chart
from glmcore.errors import counted, listing
from glmcore.explain.labels import describe_fit_options, row_filter_phrases
from glmcore.export.analysis import file_stem
from glmcore.export.exhibits import Exhibit
from glmcore.export.files import MIME_TYPES
from glmcore.preparation.steps import data_steps
from glmcore.ui.app.error_boundary import guarded
from glmcore.ui.components.exhibit_log import recording_exhibits
from glmcore.ui.components.figure_editor import figure_editor
from glmcore.ui.components.widgets import fold, select_one
from glmcore.ui.session.history import EditKind
from glmcore.ui.session.table_cache import Result
from glmcore.ui.session.workspace import Workspace

MOST_IN_REPORT = 40


@contextmanager
def with_save_button(work: Workspace, result: Result | None = None) -> Iterator[None]:
    """Draw a Save button after the tables and charts in this context. Without `result`, they compare several models."""
    with recording_exhibits() as shown:
        yield
    if shown:
        fold(st.expander, ":material/download: Save", "save", partial(_save_menu, work, result, shown))


def _save_menu(work: Workspace, result: Result | None, shown: list[Exhibit]) -> None:
    named = dict[str, Exhibit]()
    for i, exhibit in enumerate(shown, 1):
        exhibit = replace(exhibit, title=f"{exhibit.title} ({i})") if exhibit.name in named else exhibit
        named[exhibit.name] = exhibit
    chosen = named[select_one("Table or chart", "save-which", list(named), shown[0].name, width=340)]
    chosen = save_controls(chosen, "save")
    with st.container(horizontal=True, vertical_alignment="center"):
        add_button(work, result, "Add to the report", [chosen.title], lambda: [chosen], "save-add")
        if len(named) > 1:
            titles = [each.title for each in named.values()]
            add_button(work, result, f"Add all {len(named)}", titles, named.values, "save-add-all")
        if count := len(report_exhibits(work)):
            full = " It takes no more." * (count >= MOST_IN_REPORT)
            st.caption(f"{counted(count, 'item')} added to the report, which is on a model's Paper tab.{full}")


def save_controls(exhibit: Exhibit, key: str) -> Exhibit:
    """Draw the download buttons, after a chart's editor. Return the exhibit as that has changed it."""
    if not isinstance(chart := exhibit.content, Chart):
        download_buttons(exhibit.formats, exhibit.file, exhibit.title, key)
    elif options := figure_editor(chart):
        download_buttons(exhibit.formats, partial(exhibit.file, options=options), exhibit.title, key)
        return replace(exhibit, content=options.applied_to(chart))
    return exhibit


def add_button(
    work: Workspace,
    result: Result | None,
    label: str,
    titles: Iterable[str],
    make: Callable[[], Iterable[Exhibit]],
    key: str,
) -> None:
    """Draw a button that adds exhibits to the report, and then says in its own place that they are there.

    Making them may be slow, so it waits for the click unless the report already has their `titles`.
    """
    added = report_exhibits(work)
    may_be_in = {each.title for each in added}.issuperset(titles)
    is_in = may_be_in and all(any(map(each.repeats, added)) for each in _stamped(result, make()))
    label, icon = ("In the report", ":material/check:") if is_in else (label, ":material/add:")
    add = guarded(lambda: add_to_report(work, result, make()))
    st.button(label, key, icon=icon, type="tertiary", disabled=is_in, on_click=add)


def _stamped(result: Result | None, exhibits: Iterable[Exhibit]) -> list[Exhibit]:
    source, model = ("", "") if result is None else (model_description(result), result.stored_identity())
    return [replace(exhibit, figures=None, source=source, model=model) for exhibit in exhibits]


def download_buttons(formats: Mapping[str, str], make: Callable[[str], bytes], title: str, key: str) -> None:
    """Draw a download button for each format. No file is made until its button is pressed."""
    with st.container(horizontal=True):
        for kind, label in formats.items():
            download_button(label, partial(make, kind), f"{file_stem(title).lower()}.{kind}", key)


def download_button(label: str, make: Callable[[], bytes | str], name: str, key: str, disabled: bool = False) -> None:
    mime = MIME_TYPES.get(kind := name.rpartition(".")[2], "text/plain")
    st.download_button(label, make, name, mime, key=f"{key}-{kind}", on_click="ignore", disabled=disabled)


def report_exhibits(work: Workspace) -> tuple[Exhibit, ...]:
    return work.analysis.exhibits if work.analysis else ()


def add_to_report(work: Workspace, result: Result | None, exhibits: Iterable[Exhibit]) -> None:
    """Add exhibits to the report as they stand, under their model's description, so that no later edit alters them."""
    assert work.analysis is not None
    kept = list(report_exhibits(work))
    for exhibit in _stamped(result, exhibits):
        kept += [exhibit] * (not any(map(exhibit.repeats, kept)))
    work.commit(replace(work.analysis, exhibits=tuple(kept[:MOST_IN_REPORT])), EditKind.REPORT)


def remove_from_report(work: Workspace, exhibit: Exhibit) -> None:
    assert work.analysis is not None
    kept = tuple(each for each in report_exhibits(work) if each is not exhibit)
    work.commit(replace(work.analysis, exhibits=kept), EditKind.REPORT)


def model_description(result: Result) -> str:
    """The formula, method, size and steps of a fit in words, to say where an exhibit came from."""
    model, steps = result.model, data_steps(result.recipe.steps)
    rows = "".join(f", {choice}" for choice in row_filter_phrases(model))
    after = f", after these steps: {listing((step.sentence() for step in steps), 20)}" * bool(steps)
    size = f"{model.fit.parameter_count:.4g} parameters on {counted(model.n, 'row')}"
    power = f", power {model.shape['power']:.3g}" if "power" in model.shape else ""
    return f"{model.formula}. {describe_fit_options(model)}{power}. {size}{rows}{after}."
