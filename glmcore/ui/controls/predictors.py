"""Which columns are predictors, what shape each takes, and which of them interact."""

import itertools
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import combinations

import streamlit as st

from glmcore.explain.effects import variable_title
from glmcore.formula import editing
from glmcore.formula.editing import Shape
from glmcore.formula.functions import MOST_CURVES
from glmcore.formula.syntax import Name, Node, names_in
from glmcore.formula.terms import Formula, term_label
from glmcore.preparation.columns import Column, Columns
from glmcore.ui.components.widgets import (
    choice,
    column_choice,
    column_key,
    columns_choice,
    level_choice,
    multi_choice,
    open_labels,
)
from glmcore.ui.session.default_model import new_variable
from glmcore.ui.session.set_aside import earlier_variables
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


def predictor_control(work: Workspace, formula: Formula, columns: Columns) -> None:
    offered = [name for name in columns.names if name not in names_in(formula.response, *formula.strata_terms)]

    def variables_for(name: str) -> list[Node]:
        assert work.model is not None and work.source is not None
        earlier = earlier_variables(work.model, formula, work.source, name)
        return earlier or [new_variable(columns[name], work.model_page)]

    def with_predictors(part: Formula, names: list[str]) -> Formula:
        present = names_in(*part.variables)
        kept = editing.without_columns(part, [name for name in present if name in offered and name not in names])
        added = [(variable,) for name in names if name not in present for variable in variables_for(name)]
        return editing.with_terms(kept, [*kept.terms, *added])

    def picker(label: str, key: str, part: Formula, change: Callable[[Formula, list[str]], Formula]) -> None:
        def choose(names: list[str]) -> None:
            work.revise_formula(lambda f: change(f, names))

        chosen = [name for name in names_in(*part.variables) if name in offered]
        columns_choice(label, key, chosen, offered, choose, placeholder="None")

    if not work.model_page.family.two_part:
        picker("Predictors", "predictors", formula, with_predictors)
        return
    zero_part = work.model_page.family.zero_part

    def with_count_predictors(whole: Formula, names: list[str]) -> Formula:
        return replace(with_predictors(whole, names), zero=zero_part(whole))

    def with_zero_predictors(whole: Formula, names: list[str]) -> Formula:
        return replace(whole, zero=with_predictors(zero_part(whole), names))

    picker("Predictors of the count", "predictors", formula, with_count_predictors)
    picker("Predictors of a zero", "zero-predictors", zero_part(formula), with_zero_predictors)


def set_shape(work: Workspace, column: Column, shape: Shape) -> None:
    """Rewrite the formula so that the column enters as a line, a spline, a factor or another shape."""
    if shape.kind != "typed":
        variable = editing.shaped_variable(column.name, shape, column.is_text)
        work.revise_formula(lambda formula: editing.with_variable(formula, column.name, variable))


def predictor_shape(formula: Formula, column: Column) -> Shape:
    return editing.shape_of(formula, column.name, column.is_text)


def _takes_smooths(work: Workspace) -> bool:
    return bool(work.spec and work.spec.method != "firth" and not (work.spec.correlation or work.family.has_baselines))


def _surface_control(work: Workspace, formula: Formula, predictors: list[Column]) -> list[str]:
    """Draw the box for the two columns of a smooth surface, and return those that have one."""
    old = next((smooth for smooth in formula.smooths.values() if smooth.y), None)
    chosen = names_in(*old.coordinates) if old else []
    names = [column.name for column in predictors if column.is_scale and not column.calendar]
    others = (pair for pair in combinations(names[:8], 2) if set(pair) != set(chosen))
    pairs = {" and ".join(open_labels().titles(pair)): pair for pair in others}
    shown = " and ".join(open_labels().titles(chosen)) or None

    def choose(title: str | None) -> None:
        work.revise_formula(partial(editing.with_surface, columns=pairs.get(title or "", ())))

    if old or (pairs and _takes_smooths(work)):
        about = "One smooth of two columns in the same units, such as the two coordinates of a place."
        choice("A smooth surface of", "surface", shown, list(pairs), choose, none="None", help=about)
    return chosen


def shape_controls(work: Workspace, formula: Formula, predictors: list[Column]) -> None:
    mapped = _surface_control(work, formula, predictors)
    for column in predictors[:MOST_TO_LIST]:
        if column.name not in mapped:
            _predictor_shape_controls(work, formula, predictors, column)
    if len(predictors) > MOST_TO_LIST:
        st.caption("Set the shapes of further predictors in the formula.")


def _predictor_shape_controls(work: Workspace, formula: Formula, predictors: list[Column], column: Column) -> None:
    """Draw the boxes for a predictor's shape, the grouping of its smooth, and its reference level."""
    name, shape, apply = column.name, predictor_shape(formula, column), partial(set_shape, work, column)

    title = open_labels().title(name)

    def set_kind(kind: str) -> None:
        apply(Shape(kind, FIRST_SIZES.get(kind, 0)))

    def set_reference(level: str) -> None:
        apply(Shape("factor", reference=None if level == column.levels[0] else level))

    if not column.is_text:
        kinds = ["line", "log"] if column.low > 0 and not column.calendar else ["line"]
        kinds += ["polynomial", "spline"] if column.is_scale else []
        kinds += ["smooth"] if column.is_scale and _takes_smooths(work) else []
        choice(title, column_key("shape", name), shape.kind, [*kinds, "factor"], set_kind, SHAPES)
    if shape.kind == "smooth" and (groups := _smooth_by_candidates(formula, predictors)):
        label, key = f"A curve of {title} for each", column_key("by", name)
        column_choice(label, key, shape.by, groups, lambda by: apply(replace(shape, by=by)), none="None")
    if shape.kind == "factor" and column.levels:
        reference, key = shape.reference or column.levels[0], column_key("reference", name)
        level_choice(f"Reference level of {title}", key, reference, name, column.levels, set_reference)


def _smooth_by_candidates(formula: Formula, predictors: list[Column]) -> list[str]:
    """The factors that can give a smooth a curve for each level. Curves are centred, so each must also be a term."""
    factors = [column.name for column in predictors if column.is_text and len(column.levels) <= MOST_CURVES]
    return [name for name in factors if (Name(name),) in formula.terms]


def interaction_control(work: Workspace, formula: Formula) -> None:
    present = [term for term in formula.terms if len(term) > 1]
    singles = [term[0] for term in formula.terms if len(term) == 1 and term[0] not in formula.smooths][:MOST_TO_LIST]
    pairs = [
        pair
        for pair in itertools.combinations(singles, 2)
        if set(pair) not in map(set, present) and names_in(pair[0]) != names_in(pair[1])
    ]
    terms = {term_label(term): term for term in (*present, *pairs)}
    titles = {label: " × ".join(variable_title(v, open_labels()) for v in term) for label, term in terms.items()}
    distinct = len(set(titles.values())) == len(titles)

    def change(labels: list[str]) -> None:
        chosen = [terms[label] for label in labels]
        work.revise_formula(lambda f: editing.with_terms(f, [*(t for t in f.terms if len(t) == 1), *chosen]))

    labels, title = [term_label(term) for term in present], titles.get if distinct else str
    multi_choice("Interactions", "interactions", labels, list(terms), change, format_func=title, placeholder="None")
