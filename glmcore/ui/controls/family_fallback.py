"""Offer another family when the chosen one refuses the response."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

import streamlit as st

from glmcore.errors import InputError
from glmcore.families import FAMILIES
from glmcore.ui.session.workspace import Workspace


def fallback_family_button(work: Workspace) -> None:
    """Draw a button that switches to the family's fallback, if that model can be fitted."""
    assert work.source is not None and work.spec is not None
    if (name := FAMILIES[work.spec.family].fallback) is None:
        return
    with suppress(InputError):
        work.source.fit(replace(work.spec, family=name, dispersion=None))
        label = f"Use the {FAMILIES[name].title} model"
        st.button(label, type="primary", on_click=partial(work.change, family=name), key="fallback")
