"""The tables of a paper that come before and beside the model's own: Table 1, and crude and adjusted effects."""

import streamlit as st

from glmcore.comparison.crude import crude_coefficients
from glmcore.explain.effect_table import crude_and_adjusted_table
from glmcore.explain.table_one import TableOne, rows_kept_table
from glmcore.ui.components.escaping import tag
from glmcore.ui.components.exhibit_log import record_call, show_worded
from glmcore.ui.components.progress import showing_progress
from glmcore.ui.components.widgets import column_choice, columns_choice
from glmcore.ui.panels.coefficients import cached_effects
from glmcore.ui.panels.estimates import change_paper, style_control, table_style
from glmcore.ui.session.table_cache import Result
from glmcore.ui.session.workspace import Workspace


def table_one_panel(work: Workspace, result: Result) -> None:
    choices, key = work.view.paper, (work.view.paper, work.study)
    table = result.kept(("table one", key), lambda: TableOne(result.model, result.columns, work.study, choices))
    offered = list(dict.fromkeys([*table.names, *result.columns.first_names]))
    with st.container(horizontal=True):
        groups = list(filter(table.can_group, offered))
        column_choice(
            "Groups",
            "table-by",
            table.by,
            groups,
            lambda name: change_paper(work, table_by=name or ""),
            none="No groups",
            width=220,
        )
        shown = [
            name
            for name in offered
            if name in table.names or (table.can_show(name) and not result.columns[name].is_identifier)
        ]
        columns_choice(
            "Describe",
            "table-columns",
            table.names,
            shown,
            lambda names: change_paper(work, table_columns=tuple(names)),
        )
        style_control(work)
    if table.names:
        show_worded(result.kept(("table one, worded", key), table.worded))
        record_call("describe", **table.arguments)
    else:
        st.html(tag("p.quiet", "Choose the columns to describe."))
    with st.container(width=620):
        show_worded(result.kept("rows kept", lambda: rows_kept_table(result.model)))
        record_call("statistics")  # the scripts print the rows kept as they go


def crude_panel(work: Workspace, result: Result) -> None:
    model, view = result.model, work.view
    style_control(work)
    with showing_progress("crude"):
        crude = result.kept(("crude", view.level), lambda: crude_coefficients(model, view.level))
    given = cached_effects(result, view), result.columns, view.steps, work.study, view.level
    show_worded(crude_and_adjusted_table(model, *given, table_style(work), crude))
    record_call("crude_and_adjusted", level=view.level)
