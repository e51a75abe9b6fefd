"""What the tabs of the Compare page share."""

from contextlib import suppress
from dataclasses import replace

import streamlit as st

from glmcore.errors import InputError
from glmcore.explain.labels import model_title
from glmcore.explain.numbers import short
from glmcore.models.model import ModelSpec
from glmcore.ui.app.page import page_for
from glmcore.ui.components.escaping import tag
from glmcore.ui.session.table_cache import Result
from glmcore.ui.session.workspace import Workspace


def show_current_model(work: Workspace) -> Result:
    """Print the name and formula of the model that the visitor last worked on, and return its fit."""
    result = _current_fit(work)
    st.html(tag("p", tag("span.quiet", f"{model_title(result.spec)}: "), tag("code.formula", result.spec.formula)))
    result.model.require_errors()
    return result


def _current_fit(work: Workspace) -> Result:
    if work.source is None or work.spec is None:
        raise InputError("Fit a model on one of the model pages first.")
    return with_known_order(work.result or work.source.fit(work.spec))


def with_known_order(result: Result) -> Result:
    """The fit, or InputError if it is ordinal and its order is only a guess, on which every figure would rest."""
    if not result.model.response.order_is_known:
        name = result.model.response_title
        raise InputError(f"The order of the levels of {name} is not known. Give it on the model's page.")
    return result


def pin_current_model(work: Workspace) -> None:
    """Pin the present model, or say why it has no figures to compare."""
    try:
        _current_fit(work)
    except InputError as error:
        work.notify(f"This model cannot be pinned yet. {error}")
    else:
        work.pin()


def open_chosen_model(work: Workspace, spec: ModelSpec, label: str, rows: float) -> None:
    """Go to the page of a model that was chosen by its figures on `rows` cases, and enter it in the trail.

    Its ranges stay, even that of a column that has left it, as the choice was made within them.
    """
    assert work.model is not None and work.source is not None
    work.set_model(replace(work.model, page=page_for(spec, work.page) or work.page, spec=spec), label)
    with suppress(InputError):  # its page will say why
        if (cases := work.source.fit(spec).model.cases) != rows:
            here, there = short(cases, 9), short(rows, 9)
            reason = f"The comparison used the {there} that are complete for every model in it."
            work.notify(f"This model uses {here} rows. {reason}", is_warning=False)
