"""Derive a column, or filter the rows. Each form writes an R expression, and shows what it would give."""

from collections.abc import Callable

import streamlit as st

from glmcore.errors import InputError, counted, listing
from glmcore.explain.numbers import format_value
from glmcore.formula.dates import Calendar
from glmcore.formula.syntax import Constant, Name, Node, call, unparse
from glmcore.preparation.columns import Column
from glmcore.preparation.steps import Derive, Filter, ScaleScore
from glmcore.ui.components.escaping import tag
from glmcore.ui.components.widgets import column_key, typed_text
from glmcore.ui.data.columns import MOST_LEVELS_TO_EDIT
from glmcore.ui.data.steps import add_step
from glmcore.ui.session.table_cache import Source
from glmcore.ui.session.workspace import Workspace

TYPED, THRESHOLD = "An expression", "Above a threshold (1 or 0)"
COMPARISONS = {">=": "at least", ">": "above", "<=": "at most", "<": "below", "==": "equal to", "!=": "not equal to"}
DATE_COMPARISONS = {">=": "on or after", "<": "before"}
SYNTAX = "As in R. Put a column name that has spaces between backticks, and a level between quotes."


def _indicator_above(column: Node, threshold: Node) -> Node:
    return call("as.numeric", call(">", column, threshold))


# By title: the ending of the new column's name, and its expression from a column and a threshold.
RECIPES: dict[str, tuple[str, Callable[[Node, Node], Node]]] = {
    "Logarithm": ("log", lambda x, _: call("log", x)),
    "Centred on its mean": ("centred", lambda x, _: call("+", x, call("-", call("mean", x)))),
    "Centred and scaled": ("scaled", lambda x, _: call("scale", x)),
    THRESHOLD: ("high", _indicator_above),
    "Above its mean (1 or 0)": ("high", lambda x, _: _indicator_above(x, call("mean", x))),
    "Above its median (1 or 0)": ("high", lambda x, _: _indicator_above(x, call("median", x))),
    "Presence, from a count (1 or 0)": ("present", lambda x, _: _indicator_above(x, Constant(0.0))),
}


def expressions_tab(work: Workspace, source: Source) -> None:
    left, right = st.columns(2, gap="medium", border=True)
    with left:
        st.html(tag("h2", "Derive a column"))
        preview_and_add_step(work, source, _derive_form(source), "Add the column")
    with right:
        st.html(tag("h2", "Filter the rows"))
        preview_and_add_step(work, source, _filter_form(source), "Keep these rows")


def _derive_form(source: Source) -> Derive | None:
    numeric = source.numeric_names
    titles, recipes = {TYPED: f"{TYPED}, such as a ratio"}, [*(RECIPES if numeric else []), TYPED]
    recipe = st.selectbox("As", recipes, key="recipe", format_func=lambda title: titles.get(title, title))
    if recipe == TYPED:
        expression = typed_text("Expression", f"derive-expression-{source.key}", "weight / height^2", help=SYNTAX)
        proposed = "derived"
    else:
        ending, build = RECIPES[recipe]
        with st.container(horizontal=True):
            column = st.selectbox("Of", numeric, None, key=f"derive-column-{source.key}", placeholder="Choose a column")
            threshold = _number_box(source, str(column), "Threshold") if recipe == THRESHOLD and column else 0.0
        expression = unparse(build(Name(str(column)), Constant(threshold))) if column else ""
        proposed = f"{column}_{ending}" if column else ""
    name = typed_text("Name", f"derive-name-{source.key}", proposed) or proposed
    return Derive(name, expression.strip()) if expression.strip() else None


def _number_box(source: Source, name: str, label: str) -> float:
    """Draw a number box that starts at the column's typical value, and return what it holds."""
    column = source.columns[name]
    start, step = (float(column.typical), column.unit) if column.known else (0.0, 1.0)
    return st.number_input(label, value=start, step=step, format="%.10g", key=column_key(label, name))


def _filter_form(source: Source) -> Filter | None:
    if st.selectbox("By", ["The values of one column", TYPED], key="filter-by") == TYPED:
        text = typed_text("Condition", f"filter-expression-{source.key}", 'age >= 18 & site != "north"', help=SYNTAX)
        return Filter(text) if text else None
    key = f"filter-column-{source.key}"
    if (name := st.selectbox("Column", source.columns.names, None, key=key, placeholder="Choose a column")) is None:
        return None
    column = source.columns[name]
    with st.container(horizontal=True):
        if column.calendar and column.known:
            return _date_filter(column, column.calendar)
        if not column.is_text:
            comparison = st.selectbox("Is", list(COMPARISONS), format_func=COMPARISONS.__getitem__, key="comparison")
            return Filter(unparse(call(comparison, Name(name), Constant(_number_box(source, name, "Value")))))
        keep = st.selectbox("Is", ["one of", "none of"], key="membership") == "one of"
        offered, key = column.levels[:MOST_LEVELS_TO_EDIT], column_key("filter-levels", name)
        is_cut_short = len(offered) < len(column.levels)
        levels = st.multiselect("Levels", offered, key=key, placeholder="Choose", accept_new_options=is_cut_short)
    tests = [call("==" if keep else "!=", Name(name), Constant(level)) for level in levels]
    if len(tests) < 2:
        return Filter(unparse(tests[0])) if tests else None
    among = call("%in%", Name(name), call("c", *map(Constant, levels)))
    known = call("!", call("is.na", Name(name)))  # a missing value is not known to be none of them
    others = call("!", call("(", among))
    return Filter(unparse(among if keep else others if column.known == len(source.table) else call("&", others, known)))


def _date_filter(column: Column, calendar: Calendar) -> Filter | None:
    comparison = st.selectbox("Is", list(DATE_COMPARISONS), format_func=DATE_COMPARISONS.__getitem__, key="when")
    first, usual, last = calendar.column([column.low, column.typical, column.high]).dt.date
    day = st.date_input("Date", usual, first, last, key=column_key("date", column.name), format="YYYY-MM-DD")
    return Filter(unparse(call(comparison, Name(column.name), Constant(str(day))))) if day else None


def preview_and_add_step(work: Workspace, source: Source, step: Derive | Filter | None, action: str) -> None:
    """Show what the step would give, and draw the button that adds it."""
    changed, outcome = None, tag("p.small.outcome")
    if step is None and source.steps[-1:] == (st.session_state.get(f"added-{action}"),):
        outcome = tag("p.small.outcome", f"✓ Done: {source.steps[-1].sentence()}.", role="status")
    if step is not None:
        try:
            changed = work.table_after(source.base, (*source.steps, step))
            outcome = tag(
                "p.small.outcome",
                "The score" if isinstance(step, ScaleScore) else tag("code", step.expression),
                " ",
                _step_outcome(source, changed, step),
            )
        except InputError as error:
            outcome = tag("p.small.outcome.refused", error)
    st.html(outcome)
    # Not a callback, which would act on the form as it stood before its last edit.
    if st.button(action, type="primary" if changed else "secondary", key=f"offer-{action}") and changed and step:
        add_step(work, step)
        st.session_state[f"added-{action}"] = step
        st.rerun()


def _step_outcome(before: Source, after: Source, step: Derive | Filter) -> str:
    """The end of a sentence on what the step gives, such as how many rows a filter keeps."""
    if isinstance(step, Filter):
        return f"keeps {len(after.table):,} of {counted(len(before.table), 'row')}."
    column = after.columns[step.name]
    if column.levels == ("0", "1"):
        gives = f"is 1 in {after.table[step.name].astype(float).sum():,.0f} of {counted(column.known, 'row')}."
    elif column.is_text:
        gives = f"gives {listing(column.levels)}."
    else:
        gives = (
            f"gives {format_value(column.low, column.calendar, 4)} to {format_value(column.high, column.calendar, 4)}."
        )
    if isinstance(step, ScaleScore) and (lacking := len(after.table) - column.known):
        gives += f" It is missing in {counted(lacking, 'row')} with too few answers."
    return gives + (f" It replaces the present {step.name}." if step.name in before.columns.names else "")
