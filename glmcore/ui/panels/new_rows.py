"""Predictions for a table of new rows, or for the what-if until there is one."""

import numpy as np
import pandas as pd
import streamlit as st

from glmcore.errors import InputError, counted, listing
from glmcore.explain.labels import mean_noun, transformation_note
from glmcore.explain.numbers import number, percent, short
from glmcore.formula.dates import with_dates_as_text
from glmcore.models.model import Model
from glmcore.reading import SUFFIXES
from glmcore.tables.novelty import novelty
from glmcore.tables.predictions import predict, prediction_intervals
from glmcore.ui.components.escaping import tag
from glmcore.ui.components.exhibit_log import show_table
from glmcore.ui.controls.files import file_box
from glmcore.ui.session.file_opening import read_upload
from glmcore.ui.session.table_cache import Result, Source
from glmcore.ui.session.workspace import Workspace

MOST_SHOWN = 100
PLAINER = {"decimal": "without thousands separators", "dates": "with the year first, as in 2024-03-05"}
TITLES = {
    "estimate": "Mean",
    "conf_low": "Mean from",
    "conf_high": "Mean to",
    "pred_low": "One row from",
    "pred_high": "One row to",
    "caution": "Caution",
    "category": "Category",
}


def new_rows_file(work: Workspace, needed: list[str]) -> Source | None:
    """Draw the upload box for new rows, and return their table. It stays with the analysis, on any page or tab."""
    assert work.analysis is not None
    name = work.analysis.name

    def take(title: str, content: bytes) -> None:
        work.new_rows[name] = read_upload(work, title, content)

    if (loaded := work.new_rows.get(name)) is None or loaded.source is None:
        file_box("A table of new rows" + f", with {listing(needed, 8)}" * bool(needed), "new-rows", SUFFIXES, take)
    if loaded is None:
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
    left, right = st.columns([1, 2.4], gap="large")
    with left:
        file = new_rows_file(work, needed)
    rows = inputs.rows(inputs.scenario(work.view.what_if)) if file is None else file.table
    key = result.identity, file and file.key, level
    if file is None or work.fits.get("predictions", [None])[0] != key:
        work.fits["predictions"] = key, *_predict_with_cautions(model, rows, level)
    _, predicted, cautions = work.fits["predictions"]
    given = rows.iloc[predicted.index]
    table = given.assign(**{f"{n}_" if n in rows else n: column.to_numpy() for n, column in predicted.items()})
    known = [name for name in needed if name in rows][:6]
    parts = with_dates_as_text(given[known].iloc[:MOST_SHOWN]), predicted.iloc[:MOST_SHOWN]
    lines = [
        [(short if i < len(known) else number)(v) if isinstance(v, float) else v for i, v in enumerate(line)]
        for line in np.hstack([part.to_numpy(dtype=object) for part in parts])
    ]
    is_probability = model.categories or model.is_binary
    titles = TITLES | ({"estimate": "Probability", "conf_low": "From", "conf_high": "To"} if is_probability else {})
    if model.back_transform:
        titles |= {"estimate": mean_noun(model), "conf_low": "From", "conf_high": "To"}
    notes = [f"{percent(level)} intervals.", transformation_note(model), "This is the what-if row." * (file is None)]
    notes += [f"The first {MOST_SHOWN} rows are shown; CSV and Excel have them all."] * (len(predicted) > MOST_SHOWN)
    notes += ["A quasi model gives no interval for a single row."] * (not model.family.has_likelihood)
    header = [*known, *(titles[name] for name in predicted)]
    with left:
        for caution in cautions:
            st.html(tag("div.finding.warning", caution))
    with right:
        words = [j for j, name in enumerate(predicted, len(known)) if name in ("caution", "category")]
        show_table("Predictions", header, lines, table, words, [" ".join(filter(None, notes))], " ".join(cautions))


def _predict_with_cautions(model: Model, rows: pd.DataFrame, level: float) -> tuple[pd.DataFrame, list[str]]:
    """The predictions by position in `rows`, and a sentence on each kind of row that calls for caution."""
    rows = rows.reset_index(drop=True)
    novel = novelty(model, rows)
    unseen, outside = novel["unseen"] != "", (novel["extrapolation"] != "") & (novel["unseen"] == "")
    predicted = predict(model, rows[~unseen], level, back_transform=True)
    if model.family.has_likelihood and not model.categories and not model.is_binary:
        limits = prediction_intervals(model, rows[~unseen], level, back_transform=True)
        predicted = predicted.join(limits[["pred_low", "pred_high"]])
    cautions = []
    if unseen.any():
        blank = pd.DataFrame({"category": ""} if model.categories else {}, rows.index[unseen])
        predicted = pd.concat([predicted, blank]).sort_index(kind="stable")
        levels = (each for words in novel["unseen"][unseen].unique() for each in words.split("; "))
        named = listing(dict.fromkeys(levels))
        cautions.append(f"No prediction for {counted(unseen.sum(), 'row')}: the fit never saw {named}.")
    if outside.any():
        cautions.append(f"Extrapolation in {counted(outside.sum(), 'row')}, where the fit has no data to go on.")
    if cautions:
        reasons = novel["extrapolation"].where(~unseen, "never saw " + novel["unseen"])
        predicted["caution"] = reasons.to_numpy()[predicted.index]
    return predicted, cautions
