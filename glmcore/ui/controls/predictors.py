"""Which columns are predictors, what shape each takes, and which of them interact."""

import itertools
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import streamlit as st

from glmcore.explain.effects import variable_title
from glmcore.formula import editing
from glmcore.formula.editing import Shape
from glmcore.formula.functions import MOST_CURVES
from glmcore.formula.syntax import Name, names_in
from glmcore.formula.terms import Formula, term_label
from glmcore.preparation.columns import Column, Columns
from glmcore.ui.components.widgets import choice, column_key, control
from glmcore.ui.session.default_model import new_variable
from glmcore.ui.session.workspace import Workspace

SHAPES = {
    "line": "Line",
    "log": "Log",
    "polynomial": "Polynomial",
    "spline": "Spline",
    "smooth": "Smooth",
    "factor": "Factor",
    "typed": "As typed",
}
FIRST_SIZES = {"polynomial": 2, "spline": 3}
MOST_TO_LIST = 20


def _revise(work: Workspace, change: Callable[[Formula], Formula]) -> None:
    """From the formula as it is when the control fires, which a slider may have changed since it was drawn."""
    assert work.formula is not None
    work.edit(change(work.formula))


def predictor_control(work: Workspace, formula: Formula, columns: Columns) -> None:
    offered = [name for name in columns.names if name not in names_in(formula.response)]

    def with_predictors(part: Formula, names: list[str]) -> Formula:
        present = names_in(*part.variables)
        kept = editing.without_columns(part, [name for name in present if name in offered and name not in names])
        added = [(new_variable(columns[name], work.model_page),) for name in names if name not in present]
        return editing.with_terms(kept, [*kept.terms, *added])

    def picker(label: str, key: str, part: Formula, change: Callable[[Formula, list[str]], Formula]) -> None:
        chosen = [name for name in names_in(*part.variables) if name in offered]
        control(
            st.multiselect,
            label,
            key,
            chosen,
            lambda names: _revise(work, lambda f: change(f, names)),
            options=offered,
            placeholder="None",
            wrap=True,
        )

    if not work.model_page.family.two_part:
        picker("Predictors", "predictors", formula, with_predictors)
        return
    zero_part = work.model_page.family.zero_part
    picker(
        "Predictors of the count",
        "predictors",
        formula,
        lambda f, names: replace(with_predictors(f, names), zero=zero_part(f)),
    )
    picker(
        "Predictors of a zero",
        "zero-predictors",
        zero_part(formula),
        lambda f, names: replace(f, zero=with_predictors(zero_part(f), names)),
    )


def set_shape(work: Workspace, column: Column, shape: Shape) -> None:
    if shape.kind != "typed":
        variable = editing.shaped(column.name, shape, column.is_text)
        _revise(work, lambda formula: editing.with_variable(formula, column.name, variable))


def shape_in(formula: Formula, column: Column) -> Shape:
    return editing.shape_of(formula, column.name, column.is_text)


def shape_controls(work: Workspace, formula: Formula, predictors: list[Column]) -> None:
    for column in predictors[:MOST_TO_LIST]:
        shape = shape_in(formula, column)
        if not column.is_text:
            kinds = [
                "line",
                *(["log"] if column.low > 0 and not column.calendar else []),
                *(["polynomial", "spline"] if column.is_scale else []),
            ]
            kinds += ["smooth"] if column.is_scale and work.spec and work.spec.method != "firth" else []
            change = partial(
                lambda column, kind: set_shape(work, column, Shape(kind, FIRST_SIZES.get(kind, 0))), column
            )
            choice(
                column.name,
                column_key("shape", column.name),
                shape.kind,
                [*kinds, "factor"],
                change,
                SHAPES.__getitem__,
            )
        if shape.kind == "smooth" and (groups := _groupings(formula, predictors)):
            choice(
                f"A curve of {column.name} for each",
                column_key("by", column.name),
                shape.by,
                groups,
                partial(lambda column, shape, by: set_shape(work, column, replace(shape, by=by)), column, shape),
                none="None",
            )
        if shape.kind == "factor" and column.levels:
            change = partial(
                lambda column, level: set_shape(
                    work, column, Shape("factor", reference=None if level == column.levels[0] else level)
                ),
                column,
            )
            choice(
                f"Reference level of {column.name}",
                column_key("reference", column.name),
                shape.reference or column.levels[0],
                column.levels,
                change,
            )
    if len(predictors) > MOST_TO_LIST:
        st.caption("Set the shapes of further predictors in the formula.")


def _groupings(formula: Formula, predictors: list[Column]) -> list[str]:
    """Each level's curve is centred, so its column must also be a term of its own."""
    return [
        c.name for c in predictors if c.is_text and len(c.levels) <= MOST_CURVES and (Name(c.name),) in formula.terms
    ]


def interaction_control(work: Workspace, formula: Formula) -> None:
    present = [term for term in formula.terms if len(term) > 1]
    singles = [term[0] for term in formula.terms if len(term) == 1 and term[0] not in formula.smooths][:MOST_TO_LIST]
    pairs = [
        pair
        for pair in itertools.combinations(singles, 2)
        if set(pair) not in map(set, present) and names_in(pair[0]) != names_in(pair[1])
    ]
    terms = {term_label(term): term for term in (*present, *pairs)}
    titles = {label: " × ".join(map(variable_title, term)) for label, term in terms.items()}
    distinct = len(set(titles.values())) == len(titles)

    def change(labels: list[str]) -> None:
        _revise(
            work,
            lambda f: editing.with_terms(
                f, [*(t for t in f.terms if len(t) == 1), *(terms[label] for label in labels)]
            ),
        )

    control(
        st.multiselect,
        "Interactions",
        "interactions",
        [term_label(term) for term in present],
        change,
        options=list(terms),
        format_func=titles.get if distinct else str,
        placeholder="None",
        wrap=True,
    )
