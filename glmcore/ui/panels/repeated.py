"""The tab of a model with correlated residuals: its correlation, and the numbers at each visit."""

import numpy as np
import pandas as pd
import streamlit as st

from glmcore.explain.correlation import correlation_sentence
from glmcore.explain.numbers import fixed, number
from glmcore.models.model import Model
from glmcore.tables.repeated import arm_columns, numbers_by_visit
from glmcore.ui.components.escaping import tag
from glmcore.ui.components.exhibit_log import show_table
from glmcore.ui.components.widgets import select_one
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
            by = select_one("By", "visits-by", arms, arms[0], width=260) if len(arms) > 1 else next(iter(arms), None)
            _numbers_table(model, by)
    if related.unstructured:
        with right:
            _covariance_table(model)


def _numbers_table(model: Model, by: str | None) -> None:
    table, time = numbers_by_visit(model, by), model.correlation.time_name
    levels, visits = table["level"].unique().tolist(), numbers_by_visit(model)["visit"].tolist()
    cells = {(row.level, row.visit): f"{row.n:,} ({number(row.mean)})" for row in table.itertuples()}
    rows = [[visit, *(cells.get((level, visit), "0") for level in levels)] for visit in visits]
    note = (
        f"Rows used, with the mean of {model.response_name}. "
        "The model takes those who miss a visit to be like others with the same values at the other visits."
    )
    header = [time, *(f"{by}: {level}" if by else "Rows" for level in levels)]
    show_table(f"Numbers by {f'{by} and ' if by else ''}{time}", header, rows, table, notes=[note], headed=True)


def _covariance_table(model: Model) -> None:
    related = model.correlation
    assert related.unstructured
    covariance = related.unstructured.covariance * model.shape["sigma"] ** 2
    sds = np.sqrt(covariance.diagonal())
    figures = pd.DataFrame(covariance / np.outer(sds, sds), list(related.visits), list(related.visits))
    rows = [
        [visit, number(sd), *(fixed(value, 2) if j < i else "" for j, value in enumerate(figures.iloc[i, :-1]))]
        for i, (visit, sd) in enumerate(zip(related.visits, sds, strict=True))
    ]
    header = [related.time_name, "SD", *related.visits[:-1]]
    figures.insert(0, "sd", sds, allow_duplicates=True)
    show_table("SDs and correlations", header, rows, figures, headed=True)
