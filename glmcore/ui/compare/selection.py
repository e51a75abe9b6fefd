"""Add one term, drop one term, or search step by step."""

from functools import partial

import pandas as pd
import streamlit as st

from glmcore.comparison.selection import add_one, drop_one, stepwise
from glmcore.errors import listing
from glmcore.explain.effects import term_title
from glmcore.explain.numbers import fixed, p_value, short
from glmcore.formula.syntax import Name, unparse
from glmcore.formula.terms import parse_formula
from glmcore.preparation.columns import Column, describe_column
from glmcore.ui.app.error_boundary import guarded
from glmcore.ui.compare.common import open_chosen_model, show_current_model
from glmcore.ui.components.escaping import escape_markdown, html_table, tag
from glmcore.ui.components.exhibit_log import record_call, show_table
from glmcore.ui.components.widgets import pick_one
from glmcore.ui.session.table_cache import Result, limits
from glmcore.ui.session.workspace import Workspace

MOST_CANDIDATES = 12
SEARCH_WARNING = (
    "P-values from a model chosen this way are too small, and its intervals too narrow: they ignore the search."
)


def selection_panel(work: Workspace) -> None:
    result = show_current_model(work)
    model, unused = result.model, result.kept("unused columns", lambda: _unused_columns(result))
    usual = [c.name for c in unused if not c.is_identifier and len(c.levels) <= 12][:MOST_CANDIDATES]
    with st.container(horizontal=True, vertical_alignment="bottom"):
        names, title = [column.name for column in unused], model.labels.with_name
        chosen = st.multiselect("Columns that may enter", names, usual, format_func=title, placeholder="None")
        pairs = st.toggle("Interactions of the present predictors too")
    singles = [unparse(term[0]) for term in model.design.formula.terms if len(term) == 1][:MOST_CANDIDATES]
    scope = [unparse(Name(name)) for name in chosen]
    scope += [f"{a}:{b}" for i, a in enumerate(singles) for b in singles[i + 1 :]] if pairs else []
    left, right = st.columns(2, gap="large")
    with left:
        _single_term_table(work, result, "Drop", result.kept("drop one", lambda: drop_one(model)))
        record_call("drop_one", models=[identity := result.stored_identity()])
    with right:
        if scope:
            additions = result.kept(("add one", *scope), lambda: add_one(model, scope, limits=limits()))
            _single_term_table(work, result, "Add", additions)
            record_call("add_one", models=[identity], scope=scope)
    guarded(_stepwise_search)(work, result, scope)


def _unused_columns(result: Result) -> list[Column]:
    """The columns that the model does not read, and that vary in the rows that it was fitted to."""
    model = result.model
    names = [
        name for name in result.columns.first_names if name not in (*model.design.formula.names, model.spec.weights)
    ]
    rows = model.used
    return [column for name in names if (column := describe_column(model.table[name][rows])).varies]


def _open_formula(work: Workspace, result: Result, formula: str, label: str, rows: float) -> None:
    held = result.spec.with_formula(parse_formula(formula, result.columns.names, result.spec.dispersion))
    open_chosen_model(work, held, label, rows)


def _single_term_table(work: Workspace, result: Result, verb: str, table: pd.DataFrame) -> None:
    """Draw the table of adding, or of dropping, one term at a time."""
    scores = {"AIC": "aic", "BIC": "bic"} if table["aic"].notna().any() else {"Deviance": "deviance"}
    title = partial(term_title, result.model)
    rows = [
        [
            title(row.Index),
            short(row.df, 3),
            *(fixed(getattr(row, name)) for name in scores.values()),
            p_value(row.p_value),
        ]
        for row in table.itertuples()
    ]
    rows[0] = ["As it is", "", *rows[0][2:-1], ""]
    lead = f"Changes of one term to {table['formula'].iloc[0]}."
    note = f"All on the same {short(table['n'].iloc[0], 9)} rows. A term stays while an interaction contains it."
    notes = [note, *(f"{title(term)}: {reason}" for term, reason in table["note"].items() if reason)]
    show_table(f"{verb} one", ["Term", "df", *scores, "p"], rows, table, notes=notes, lead=lead, headed=True)
    if len(fitted := table[1:].dropna(subset="formula")):
        with st.popover(f"{verb} a term", type="tertiary"):
            for term, formula, count in fitted[["formula", "n"]].itertuples():
                chosen = work, result, formula, (label := f"{verb} {title(term)}"), count
                st.button(escape_markdown(label), on_click=_open_formula, args=chosen, type="tertiary")


def _stepwise_search(work: Workspace, result: Result, scope: list[str]) -> None:
    """Draw stepwise selection, and its path as it grows. It starts only when asked, as it takes many fits."""
    with st.container(horizontal=True, vertical_alignment="center"):
        st.html(tag("h2", "Stepwise selection by"), width="content")
        name = pick_one("Criterion", "criterion", ["AIC", "BIC"], "AIC", st.pills)
        key = result.identity, name, *scope
        if not (work.has_kept("stepwise", key) or st.button("Search", key="search")):
            return
    place = st.empty()

    def rows(path: pd.DataFrame) -> list[list[str]]:
        steps = path[["action", "term", "formula", name.lower()]].itertuples(index=False)
        return [
            [f"{action.capitalize()} {term_title(result.model, term)}", formula, fixed(score)]
            for action, term, formula, score in steps
        ]

    def progress(path: pd.DataFrame) -> None:
        place.html(html_table(["Step", "Model", name], rows(path), words={1}))

    path = work.kept(
        "stepwise", key, partial(stepwise, result.model, scope, name.lower(), limits=limits(), progress=progress)
    )
    with place:
        notes = [SEARCH_WARNING if len(path) > 1 else f"No step lowers the {name}."]
        show_table(f"Stepwise selection by {name}", ["Step", "Model", name], rows(path), path, {1}, notes)
        record_call("stepwise", models=[result.stored_identity()], scope=scope, criterion=name.lower())
    if len(path) > 1:
        steps = listing(path["action"][1:] + " " + path["term"][1:], 4)
        chosen = work, result, path["formula"].iloc[-1], f"Stepwise by {name}: {steps}", path["n"].iloc[-1]
        st.button("Open the chosen model", on_click=_open_formula, args=chosen)
