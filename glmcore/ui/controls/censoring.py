"""Which rows ended, what limits a measurement has, and within which strata or matched sets rows are compared."""

from dataclasses import replace
from functools import partial

import streamlit as st

from glmcore.formula import editing
from glmcore.formula.censoring import Censoring
from glmcore.formula.syntax import names_in
from glmcore.formula.terms import Formula
from glmcore.formula.values import LOGICAL, level_name
from glmcore.preparation.columns import Column, Columns
from glmcore.ui.components.widgets import choice, column_choice, columns_choice, control, level_choice
from glmcore.ui.session.censoring_guess import ended_by, marked_bounds
from glmcore.ui.session.workspace import Workspace

ABOUT_STATUS = "A row that had not ended when it was last seen is censored: its true time is longer than the one given."
ABOUT_START = "For rows that came under observation late, or that are spells between changes in a predictor."
ABOUT_LIMITS = (
    "A value at a limit stands for any beyond it, as a score does at the end of its scale. This is Tobit's model."
)
ABOUT_STRATA = "Each level has a baseline hazard of its own, and no coefficient."
ABOUT_SETS = "The column that says which controls belong to which case. Rows are then compared only within their set."


def _set_censoring(work: Workspace, column: str, censoring: Censoring | None) -> None:
    outcome = editing.Outcome(column, censoring=None if censoring == Censoring() else censoring)
    work.revise_formula(partial(editing.with_outcome, outcome=outcome))


def status_controls(work: Workspace, columns: Columns, time: Column, censoring: Censoring) -> None:
    """Draw the boxes for the column that says which rows ended, and for its value in those."""

    def set_status(name: str | None) -> None:
        _set_censoring(work, time.name, ended_by(columns[name], censoring.start) if name else None)

    names = [column.name for column in columns.among() if 1 < len(column.levels) <= 12 and column is not time]
    column_choice(
        "Which rows ended", "status", censoring.status, names, set_status, none="All of them", help=ABOUT_STATUS
    )
    if censoring.status not in columns.names:
        return
    status = columns[str(censoring.status)]

    def set_event(level: str) -> None:
        event = level == LOGICAL[1] if status.levels == LOGICAL else level if status.is_text else float(level)
        _set_censoring(work, time.name, replace(censoring, event=event))

    usual = status.levels[-1] if status.is_binary else None
    shown = usual if censoring.event is None else level_name(censoring.event)
    label = f"Ended where {columns.labels.title(status.name)} is"
    level_choice(label, "ended", shown, status.name, status.levels, set_event, placeholder="Choose a value")


def start_control(work: Workspace, formula: Formula, columns: Columns) -> None:
    outcome = editing.outcome_of(formula)
    if outcome.column is None or (censoring := outcome.censoring) is None or censoring.status is None:
        return

    def choose(name: str | None) -> None:
        _set_censoring(work, str(outcome.column), replace(censoring, start=name))

    if work.family.has_baselines or censoring.start:
        names = [c.name for c in columns.among() if not c.is_text and c.name not in names_in(formula.response)]
        column_choice("At risk from", "start", censoring.start, names, choose, none="Time zero", help=ABOUT_START)


def limit_controls(work: Workspace, formula: Formula, columns: Columns) -> None:
    """Draw the boxes for a measurement's floor and ceiling, or the switch for the limits that a step has read."""
    outcome = editing.outcome_of(formula)
    censoring = outcome.censoring or Censoring()
    if outcome.column not in columns.names or censoring.status or work.source is None:
        return
    column = columns[str(outcome.column)]
    if marked := marked_bounds(work.source, column.name):
        label, is_on = "Cells such as <0.5 are limits", censoring == marked
        control(st.toggle, label, "bounds", is_on, lambda on: _set_censoring(work, column.name, marked if on else None))
        return
    for name, end, where in (("floor", column.low, "lowest"), ("ceiling", column.high, "highest")):

        def choose(limit: float | None, name: str = name) -> None:
            _set_censoring(work, column.name, replace(censoring, **{name: limit}))  # type: ignore[arg-type]

        titles = {end: f"At {level_name(end)}, its {where} value"}
        choice(name.title(), name, getattr(censoring, name), [end], choose, titles, none="None", help=ABOUT_LIMITS)


def strata_control(work: Workspace, formula: Formula, columns: Columns) -> None:
    """Draw the box for a Cox model's strata, or for a logistic model's matched sets."""

    def choose(names: list[str]) -> None:
        work.revise_formula(partial(editing.with_strata, columns=names))

    chosen, is_timed = names_in(*formula.strata_terms), work.family.takes_censoring
    others = (column for column in columns.among() if column.name not in names_in(formula.response))
    offered = list(dict.fromkeys([*(c.name for c in others if c.is_text or c.is_whole or c.levels), *chosen]))
    label, about = ("Strata", ABOUT_STRATA) if is_timed else ("Matched sets", ABOUT_SETS)
    columns_choice(label, "sets", chosen, offered, choose, placeholder="None", help=about)
