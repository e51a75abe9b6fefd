"""The upload box for a second file, whose rows are read and prepared as the model's own were."""

import numpy as np
import streamlit as st

from glmcore.errors import InputError, counted, listing
from glmcore.formula.syntax import names_in
from glmcore.formula.values import from_column
from glmcore.models.model import Model
from glmcore.preparation.new_rows import NewRows, original_columns, prepare_new_rows
from glmcore.preparation.steps import data_steps
from glmcore.reading import SUFFIXES
from glmcore.ui.components.escaping import tag
from glmcore.ui.controls.files import file_box
from glmcore.ui.data.files import EarlierTable
from glmcore.ui.session.file_opening import read_upload
from glmcore.ui.session.table_cache import Result, Source, limits
from glmcore.ui.session.workspace import Workspace

PLAINER = {"decimal": "without thousands separators", "dates": "with the year first, as in 2024-03-05"}


def second_file(work: Workspace, result: Result, needed: list[str]) -> tuple[Source, NewRows] | None:
    """Draw the upload box, and return its file and prepared rows. The file stays with the analysis, on any page."""
    assert work.analysis is not None
    name, recipe = work.analysis.name, result.recipe

    def take(title: str, content: bytes) -> None:
        work.new_rows[name] = read_upload(work, title, content, earlier=EarlierTable(recipe, 0, keeps_labels=True))

    if (loaded := work.new_rows.get(name)) is None or loaded.source is None:
        columns = listing(original_columns(recipe, needed), 8)
        file_box("A table of new rows" + f", with {columns}" * bool(needed), "new-rows", SUFFIXES, take)
    if loaded is None:
        return None
    if (source := loaded.source) is None:
        del work.new_rows[name]
        for question in loaded.file.reading.questions if loaded.file and loaded.file.reading else ():
            plainer = PLAINER.get(question.option, "as a plain CSV")
            raise InputError(f"{question.text} Save the file {plainer}.")
        raise InputError(loaded.error)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.html(tag("p.small", source.title, tag("span.quiet", f" · {counted(len(source.table), 'row')}")))
        st.button("Remove", type="tertiary", on_click=work.new_rows.__delitem__, args=(name,), key="remove-new-rows")
    key = result.identity, source.key, *needed
    return source, work.kept("second file", key, lambda: _prepared(result.model, source, needed))


def _prepared(model: Model, file: Source, needed: list[str]) -> NewRows:
    """The file's rows after the model's steps, with notes on which steps and ranges applied."""
    rows = prepare_new_rows(model.recipe, file.table, needed, names_in(model.design.formula.response), limits())
    steps = data_steps(model.recipe.steps)
    notes = [f"The new rows have had your {counted(len(steps), 'step')}."] * bool(steps)
    notes += rows.notes
    for limit in model.spec.ranges:
        if limit.column in rows.table and isinstance(values := from_column(rows.table[limit.column]), np.ndarray):
            outside = int(np.sum((values < limit.low) | (values > limit.high)))
            said = f"The range of {limit.column} limits only the fit: {counted(outside, 'new row')} beyond it"
            notes += [f"{said} {'is' if outside == 1 else 'are'} kept."] * bool(outside)
    return NewRows(rows.table, tuple(notes))
