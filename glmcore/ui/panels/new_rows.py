"""Predictions for a table of new rows, or for the what-if until there is one."""

import pandas as pd
import streamlit as st

from glmcore.errors import InputError, counted, listing
from glmcore.explain.numbers import number, percent, short
from glmcore.formula.dates import with_dates_named
from glmcore.reading import SUFFIXES
from glmcore.tables.predictions import predict, prediction_intervals
from glmcore.ui.controls.files import file_box
from glmcore.ui.opening import read
from glmcore.ui.panels.export import table_downloads
from glmcore.ui.source import Result, Source
from glmcore.ui.state import Workspace
from glmcore.ui.text import plain_table, tag

MOST_SHOWN = 100
PLAINER = {"decimal": "without thousands separators", "dates": "with the year first, as in 2024-03-05"}
TITLES = {
    "estimate": "Mean",
    "conf_low": "Mean from",
    "conf_high": "Mean to",
    "pred_low": "One row from",
    "pred_high": "One row to",
}


def _new_rows(work: Workspace, label: str) -> Source | None:
    """The file stays with the analysis, whichever page or tab is open."""
    assert work.analysis is not None
    name = work.analysis.name

    def take(title: str, content: bytes) -> None:
        work.new_rows[name] = read(work, title, content)

    file_box(label, "new-rows", SUFFIXES, take)
    if (loaded := work.new_rows.get(name)) is None:
        return None
    if (source := loaded.source) is None:
        del work.new_rows[name]
        for question in loaded.file.reading.questions if loaded.file and loaded.file.reading else ():
            raise InputError(f"{question.text} Save the file {PLAINER[question.option]}.")
        raise InputError(loaded.error)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.html(tag("p.small", source.title, tag("span.quiet", f" · {counted(len(source.table), 'row')}")))
        st.button("Remove", type="tertiary", on_click=work.new_rows.__delitem__, args=(name,), key="remove-new-rows")
    return source


def new_rows_panel(work: Workspace, result: Result) -> None:
    model, inputs, level = result.model, result.inputs, work.view.level
    needed = [*inputs.predictors, *inputs.exposures]
    left, right = st.columns([1, 2], gap="large")
    label = f"A table of new rows, with {listing(needed, 8)}" if needed else "A table of new rows"
    with left:
        file = _new_rows(work, label)
    rows = inputs.rows(inputs.scenario(work.view.what_if)) if file is None else file.table
    predicted = predict(model, rows, level)
    for_one_row = model.family.has_likelihood and not model.categories and not model.is_binary
    if for_one_row:
        predicted = predicted.join(prediction_intervals(model, rows, level)[["pred_low", "pred_high"]])
    table = pd.concat(
        [rows.loc[predicted.index], predicted.rename(columns=lambda n: f"{n}_" if n in rows else n)], axis=1
    )
    known = [name for name in needed if name in rows][:6]
    cells = pd.concat(
        [with_dates_named(rows.loc[predicted.index[:MOST_SHOWN], known]), predicted.iloc[:MOST_SHOWN]], axis=1
    ).to_numpy(dtype=object)
    lines = [
        [(short if i < len(known) else number)(v) if isinstance(v, float) else v for i, v in enumerate(line)]
        for line in cells
    ]
    titles = TITLES | (
        {"estimate": "Probability", "conf_low": "From", "conf_high": "To", "category": "Category"}
        if not for_one_row and model.family.has_likelihood
        else {}
    )
    notes = [f"{percent(level)} intervals.", "This is the what-if row." if file is None else ""]
    notes += [f"The first {MOST_SHOWN} rows are shown." if len(predicted) > MOST_SHOWN else ""]
    notes += ["" if model.family.has_likelihood else "A quasi model gives no interval for a single row."]
    right.html(
        tag(
            "div",
            plain_table([*known, *(titles[name] for name in predicted)], lines),
            tag("p.quiet.small.after", " ".join(notes)),
        )
    )
    if file is not None:
        with left:
            table_downloads(lambda: table, "Predictions", "predictions", len(table))
