"""What the views of effects share: a table of estimates beside their plot, and the choices for a paper."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from glmcore.charts.base import Chart
from glmcore.charts.comparison import interval_plot, interval_plot_height
from glmcore.errors import listing
from glmcore.explain.labels import mean_title
from glmcore.explain.numbers import fixed, format_value, number, ratio
from glmcore.explain.tables import STYLES, TableStyle
from glmcore.models.model import Model
from glmcore.ui.components.exhibit_log import show_table
from glmcore.ui.components.widgets import choice, draw_chart
from glmcore.ui.session.table_cache import Result
from glmcore.ui.session.workspace import Workspace


def with_category(labels: list[str], table: pd.DataFrame, model: Model) -> list[str]:
    """The labels, each with its row's category of the response if the table has categories."""
    if "category" not in table:
        return labels
    pairs = zip(labels, map(model.category_title, table["category"]), strict=True)
    return [f"{label}, for {model.response_title} = {category}" for label, category in pairs]


def estimate_rows(
    work: Workspace, labels: list[str], table: pd.DataFrame, write: Callable[[float], str] = number
) -> list[list[str]]:
    """A row of text for each estimate: its label, value, interval and any p-value."""
    style = table_style(work)
    tests = [[style.p(p)] for p in table["p_value"]] if "p_value" in table else [[]] * len(table)
    figures = table[["estimate", "conf_low", "conf_high"]].to_numpy()
    return [
        [label, write(value), style.limits(low, high, write), *test]
        for label, (value, low, high), test in zip(labels, figures, tests, strict=True)
    ]


def table_and_plot(
    work: Workspace,
    result: Result,
    labels: list[str],
    table: pd.DataFrame,
    titles: tuple[str, str, str],
    null: float | None = 0,
    notes: Sequence[str] = (),
    chart: Chart | None = None,
) -> None:
    """Draw a table of estimates beside a plot of their intervals. With a `null` of 1, its ratios are shown."""
    labels, shown = with_category(labels, table, result.model), table
    if null == 1:
        shown = table.assign(estimate=table["ratio"], conf_low=table["ratio_low"], conf_high=table["ratio_high"])
    left, right = st.columns(2, gap="large")
    measure = "Probability" if titles[2] == "probability" else titles[2]
    header = ["", measure, table_style(work).limits_title(work.view.level), *(["p"] if "p_value" in table else [])]
    with left:
        rows = estimate_rows(work, labels, shown, ratio if null == 1 else number)
        for name, title, write in (("letters", "Letters", str), ("cohens_d", "Cohen's d", partial(fixed, decimals=2))):
            if name in table:
                header.append(title)
                rows = [[*row, write(value)] for row, value in zip(rows, table[name], strict=True)]
        if not result.model.errors:
            header, rows = header[:2], [row[:2] for row in rows]
        show_table(titles[0], header, rows, table.drop(columns="label", errors="ignore"), notes=notes)
    with right:
        height = 300 if chart else interval_plot_height(len(labels))
        draw_chart(chart or interval_plot(labels, shown, titles, null), height)


def response_unit(result: Result, exposures: Mapping[str, float | str] | None = None) -> str:
    return "probability" if result.model.categories else mean_title(result.model, exposures=exposures)


def held_values_text(held: Mapping[str, float | str], result: Result) -> str:
    values = (format_value(value, result.columns[name].calendar, 4) for name, value in held.items())
    return listing(map(result.columns.labels.setting, held, values), 12)


def theta_note(model: Model) -> str:
    """A note for a negative binomial whose contrasts allow for estimating θ, as its coefficients do not; or ""."""
    if "theta" not in model.shape or model.errors.for_contrasts is model.errors.inference:
        return ""
    return "These allow for estimating θ from few rows. For R's figures, choose large-sample errors in the sidebar."


def change_paper(work: Workspace, **changes: Any) -> None:
    work.change_view(paper=replace(work.view.paper, **changes))


def style_control(work: Workspace) -> None:
    style = work.view.paper.style
    choice("Style", "paper-style", style, list(STYLES), lambda name: change_paper(work, style=name), STYLES, width=180)


def table_style(work: Workspace) -> TableStyle:
    return TableStyle.named(work.view.paper.style)
