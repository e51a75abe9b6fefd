"""The control that chooses which columns the spread (dispersion) depends on."""

import streamlit as st

from glmcore.errors import InputError
from glmcore.families import FAMILIES
from glmcore.formula import editing
from glmcore.formula.syntax import Name, names_in
from glmcore.formula.terms import Formula, parse_formula
from glmcore.models.model import ModelSpec
from glmcore.preparation.columns import Columns
from glmcore.ui.components.widgets import columns_choice, control
from glmcore.ui.session.workspace import Workspace


def dispersion_control(work: Workspace, spec: ModelSpec, formula: Formula, columns: Columns) -> None:
    """Draw the box of columns that the spread depends on, and their formula, for typing a curve or an interaction."""
    if not (family := FAMILIES[spec.family]).takes_dispersion_formula:
        return
    part = _dispersion_formula(spec, formula, columns)
    offered = [name for name in columns.names if name not in names_in(formula.response)]
    present = names_in(*part.variables)

    def choose(names: list[str]) -> None:
        kept = editing.without_columns(part, [name for name in present if name in offered and name not in names])
        added = [(Name(name),) for name in names if name not in present]
        work.change(dispersion=editing.write_dispersion(editing.with_terms(kept, [*kept.terms, *added])))

    def write(text: str) -> None:
        terms = text.strip().removeprefix("~").strip()
        work.change(dispersion=f"~ {terms}" if terms else None)

    about = f"They act on the log of {family.auxiliaries[0].title}, which is otherwise the same in every row."
    chosen = [name for name in present if name in offered]
    columns_choice("Spread depends on", "spread", chosen, offered, choose, placeholder="Nothing", help=about)
    if spec.dispersion is not None:
        control(st.text_input, "Formula of the spread", "spread-formula", spec.dispersion, write, autocomplete="off")


def _dispersion_formula(spec: ModelSpec, formula: Formula, columns: Columns) -> Formula:
    """The parsed formula of the spread. It has no terms if there is none, or it has a typo."""
    try:
        part = parse_formula(editing.write_formula(formula), columns.names, spec.dispersion).dispersion
    except InputError:
        part = None
    return part or Formula(formula.response, ())
