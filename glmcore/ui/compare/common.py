"""What the tabs of the Compare page share."""

import streamlit as st

from glmcore.errors import InputError
from glmcore.explain.labels import model_title
from glmcore.models.model import ModelSpec
from glmcore.ui.components.escaping import tag
from glmcore.ui.session.table_cache import Result
from glmcore.ui.session.workspace import Workspace


def show_current_model(work: Workspace) -> Result:
    """Print the name and formula of the model that the visitor last worked on, and return its fit."""
    if work.source is None or work.spec is None:
        raise InputError("Fit a model on one of the model pages first.")
    result = work.result or work.source.fit(work.spec)
    st.html(tag("p", tag("span.quiet", f"{model_title(work.spec)}: "), tag("code.formula", work.spec.formula)))
    return result


def open_in_workbench(work: Workspace, spec: ModelSpec) -> None:
    """Make this spec the present model, and go to its page."""
    work.change(**vars(spec))
