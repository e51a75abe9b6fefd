"""Predictions for a table of new rows, or for the what-if until there is one."""

from functools import partial

import pandas as pd
import streamlit as st

from glmcore.errors import counted, listing
from glmcore.explain.labels import cell_label, mean_noun, transformation_note
from glmcore.explain.numbers import number, percent
from glmcore.formula.dates import with_dates_as_text
from glmcore.formula.syntax import names_in
from glmcore.models.model import Model
from glmcore.preparation.columns import NAMED_AS_IDENTIFIER
from glmcore.tables.novelty import new_groups, novelty
from glmcore.tables.predictions import predict, prediction_intervals
from glmcore.ui.components.escaping import tag
from glmcore.ui.components.exhibit_log import record_call, show_table
from glmcore.ui.components.second_file import second_file
from glmcore.ui.controls.prediction_group import model_for_group, prediction_group_title
from glmcore.ui.session.table_cache import Result, Source
from glmcore.ui.session.workspace import Workspace

MOST_SHOWN = 100
TITLES = {
    "estimate": "Mean",
    "conf_low": "Mean from",
    "conf_high": "Mean to",
    "pred_low": "One row from",
    "pred_high": "One row to",
    "caution": "Caution",
    "category": "Category",
}


def new_rows_panel(work: Workspace, result: Result) -> None:
    model, inputs, level = result.model, result.inputs, work.view.level
    needed = [*inputs.predictors, *inputs.exposures]
    left, right = st.columns([1, 2.4], gap="large")
    with left:
        file, new = second_file(work, result, needed) or (None, None)
    if new is None:
        model, rows = model_for_group(result, work.view.whose), inputs.rows(inputs.scenario(work.view.what_if))
    else:
        rows = new.table
    make = partial(_predict_with_cautions, model, rows, level)
    predicted, cautions = work.kept("predictions", (result.identity, file.key, level), make) if file else make()
    given = rows.iloc[predicted.index]
    table = given.assign(**{f"{n}_" if n in rows else n: column.to_numpy() for n, column in predicted.items()})
    groups = names_in(*model.design.formula.group_variables)
    labels = [] if file is None else _identifier(file)
    known = [name for name in dict.fromkeys([*labels, *groups, *needed]) if name in rows][:6]
    parts = with_dates_as_text(given[known].iloc[:MOST_SHOWN]), predicted.iloc[:MOST_SHOWN]
    if model.categories:
        parts = parts[0], parts[1].assign(category=parts[1]["category"].map(model.category_title))
    lines = [
        [
            *map(partial(cell_label, model.labels), known, cells),
            *(number(v) if isinstance(v, float) else v for v in own),
        ]
        for cells, own in zip(*(part.to_numpy(dtype=object) for part in parts), strict=True)
    ]
    is_probability = model.categories or model.is_binary
    titles = TITLES | ({"estimate": "Probability", "conf_low": "From", "conf_high": "To"} if is_probability else {})
    if model.back_transform:
        titles |= {"estimate": mean_noun(model), "conf_low": "From", "conf_high": "To"}
    notes = [
        f"{percent(level)} intervals." if model.errors else "A penalised model has no intervals.",
        transformation_note(model),
    ]
    if new is None:
        notes += [
            f"This is the what-if row{f', for {prediction_group_title(result, work.view.whose)}' * bool(groups)}."
        ]
    elif absent := [name for name in groups if name not in rows]:
        notes += [f"The file has no {listing(absent, last='or')}, so each row is for a typical one."]
    notes += [f"The first {MOST_SHOWN} rows are shown; CSV and Excel have them all."] * (len(predicted) > MOST_SHOWN)
    notes += ["A quasi model gives no interval for a single row."] * (not model.family.has_likelihood)
    header = [*map(model.labels.with_unit, known), *(titles[name] for name in predicted)]
    prepared = " ".join(new.notes) if new else ""
    with left:
        if prepared:
            st.html(tag("p.quiet.small", prepared))
        for caution in cautions:
            st.html(tag("div.finding.warning", caution))
    with right:
        lead = " ".join([prepared, *cautions]).strip()
        words = [j for j, name in enumerate(predicted, len(known)) if name in ("caution", "category")]
        show_table("Predictions", header, lines, table, words, [" ".join(filter(None, notes))], lead)
    if new is None and not (model.is_mixed and model.predictions.levels):
        asked = {"rows": with_dates_as_text(rows).to_dict("list"), "level": level, "back_transform": True}
        for function in ["predict", *["prediction_intervals"] * ("pred_low" in predicted)]:
            record_call(function, **asked, **({"groups": model.predictions.groups} if model.is_mixed else {}))


def _identifier(file: Source) -> list[str]:
    """The first column that names the file's rows, if it has one."""
    columns = file.columns.among(file.columns.names[:MOST_SHOWN])
    named = (c.name for c in columns if c.is_identifier or NAMED_AS_IDENTIFIER.search(c.name))
    distinct = (c.name for c in columns if c.is_text and len(c.levels) == len(file.table))
    return [*named, *distinct][:1]


def _predict_with_cautions(model: Model, rows: pd.DataFrame, level: float) -> tuple[pd.DataFrame, list[str]]:
    """The predictions by position in `rows`, and a sentence on each kind of row that calls for caution."""
    rows = rows.reset_index(drop=True)
    novel = novelty(model, rows)
    unseen, outside = novel["unseen"] != "", (novel["extrapolation"] != "") & (novel["unseen"] == "")
    predicted = predict(model, rows[~unseen], level, back_transform=True)
    if not model.errors:
        predicted = predicted[["estimate"]]
    elif model.family.has_likelihood and not model.categories and not model.is_binary:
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
    strangers = pd.Series(new_groups(model, rows)).where(~unseen, "")
    if (is_new := strangers != "").any():
        named = listing(dict.fromkeys(each for words in strangers[is_new].unique() for each in words.split("; ")))
        count = counted(is_new.sum(), "row")
        cautions.append(f"The fit never saw {named}, so a new group is assumed in {count}. Check the spelling.")
    if cautions:
        reasons = (("new group " + strangers).where(is_new, "") + "; " + novel["extrapolation"]).str.strip("; ")
        reasons = reasons.where(~unseen, "never saw " + novel["unseen"])
        predicted["caution"] = reasons.to_numpy()[predicted.index]
    return predicted, cautions
