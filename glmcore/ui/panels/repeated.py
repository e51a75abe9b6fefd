"""The tab of a model with correlated residuals: its correlation, and the numbers at each visit."""

import numpy as np
import streamlit as st

from glmcore.explain.correlation import correlation_sentence
from glmcore.explain.numbers import fixed, number
from glmcore.models.model import Model
from glmcore.tables.repeated import arm_columns, correlation_by_visit, numbers_by_visit
from glmcore.ui.components.escaping import tag
from glmcore.ui.components.exhibit_log import record_call, show_table
from glmcore.ui.components.widgets import select_titled
from glmcore.ui.session.table_cache import Result
from glmcore.ui.session.workspace import Workspace

MOST_VISITS = 30


def visits_panel(work: Workspace, result: Result) -> None:
    model, related = result.model, result.model.correlation
    st.html(tag("p", correlation_sentence(model)))
    left, right = st.columns(2, gap="large")
    if related.term.group and len(np.unique(related.series.times)) <= MOST_VISITS:
        with left:
            arms = result.kept("arms", lambda: arm_columns(model))
            by = next(iter(arms), None)
            by = select_titled("By", "visits-by", arms, arms[0], model.labels.title) if len(arms) > 1 else by
            _numbers_table(model, by)
    if related.unstructured:
        with right:
            _covariance_table(model)


def _numbers_table(model: Model, by: str | None) -> None:
    table, labels, time = numbers_by_visit(model, by), model.labels, model.correlation.time_name
    levels, visits = table["level"].unique().tolist(), numbers_by_visit(model)["visit"].tolist()
    cells = {(row.level, row.visit): f"{row.n:,} ({number(row.mean)})" for row in table.itertuples()}
    rows = [[labels.level(time, visit), *(cells.get((level, visit), "0") for level in levels)] for visit in visits]
    note = (
        f"Rows used, with the mean of {model.response_title}. "
        "The model takes those who miss a visit to be like others with the same values at the other visits."
    )
    arms = (f"{labels.title(by)}: {labels.level(by, level)}" if by else "Rows" for level in levels)
    title = f"Numbers by {' and '.join(map(labels.of_term, filter(None, [by, time])))}"
    show_table(title, [labels.with_unit(time), *arms], rows, table, notes=[note], headed=True)
    record_call("numbers_by_visit", by=by)


def _covariance_table(model: Model) -> None:
    related, figures = model.correlation, correlation_by_visit(model)
    visits = model.labels.levels(related.time_name, related.visits)
    rows = [
        [visit, number(sd), *(fixed(value, 2) if j < i else "" for j, value in enumerate(figures.iloc[i, 1:-1]))]
        for i, (visit, sd) in enumerate(zip(visits, figures.iloc[:, 0], strict=True))
    ]
    header = [model.labels.with_unit(related.time_name), "SD", *visits[:-1]]
    show_table("SDs and correlations", header, rows, figures, headed=True)
    record_call("correlation_by_visit")
