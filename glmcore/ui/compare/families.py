"""One effect under every family and link that could be defended."""

from functools import partial

import streamlit as st

from glmcore.charts.comparison import intervals, intervals_height
from glmcore.comparison.alternatives import alternatives, effect_by_model
from glmcore.explain.averages import stepped
from glmcore.explain.labels import mean_title, model_title
from glmcore.explain.numbers import fixed, interval, number, percent
from glmcore.ui.compare.common import current, download, open_in_workbench
from glmcore.ui.panels.effects import with_category
from glmcore.ui.panels.verdict import faults_of, verdict_title
from glmcore.ui.source import Result, limits
from glmcore.ui.state import Workspace
from glmcore.ui.text import plain_table, tag
from glmcore.ui.widgets import draw, pick_one

_select = partial(st.selectbox, width=260)


def families_panel(work: Workspace) -> None:
    result, level = current(work), work.view.level
    if not (names := result.inputs.predictors):
        st.html(tag("p.empty", "The model has no predictors, so it has no effect to compare."))
        return
    # In the workspace and not in the result, which visitors share: these are many whole models.
    if work.fits.get("alternatives", [None])[0] is not result:
        fits = alternatives(result.spec, result.columns.table, limits())
        work.fits["alternatives"] = result, [Result(spec, model, result.columns) for spec, model in fits.items()]
    results: list[Result] = work.fits["alternatives"][1]
    with st.container(horizontal=True):
        column = pick_one("The effect of", "sensitive-column", names, names[0], _select)
        table = stepped(effect_by_model([each.model for each in results], column, level), result.columns, {})
        table["label"] = with_category(table["label"].tolist(), table)
        options = list(dict.fromkeys(table["label"]))
        label = pick_one("Which", "sensitive-effect", options, options[0], _select) if len(options) > 1 else options[0]
    table = table[table["label"] == label]
    shown = [results[i] for i in table["model"]]
    titles = [model_title(each.spec) for each in shown]
    healthy = [not any(f.status in ("warning", "serious") for f in faults_of(each)) for each in shown]
    st.html(tag("p", tag("b", _conclusion(table["conf_low"].tolist(), table["conf_high"].tolist(), healthy))))
    left, right = st.columns([1.15, 1], gap="large")
    rows = [
        [title, number(row.estimate), interval(row.conf_low, row.conf_high), fixed(row.aic), verdict_title(each)]
        for title, row, each in zip(titles, table.itertuples(), shown, strict=True)
    ]
    left.html(plain_table(["Model", "Effect", f"{percent(level)} interval", "AIC", "Verdict"], rows, words={4}))
    unit = "probability" if result.model.categories else mean_title(result.model)
    with right:
        heading = label, "The average marginal effect, which every model has in the same units", f"Change in {unit}"
        draw(intervals(titles, table, heading), intervals_height(len(titles)), "by-family")
    with left, st.container(horizontal=True):
        with st.popover("Open one", type="tertiary"):
            for title, each in zip(titles, shown, strict=True):
                st.button(title, on_click=open_in_workbench, args=(work, each.spec), type="tertiary")
        download(table.drop(columns="model").set_index("family"), "Effects")


def _conclusion(lows: list[float], highs: list[float], healthy: list[bool]) -> str:
    signs = [(low > 0) - (high < 0) if low <= high else None for low, high in zip(lows, highs, strict=True)]
    said = {1: "the effect is positive", -1: "the effect is negative", 0: "the interval includes zero"}
    if len(found := set(signs) - {None}) == 1:
        return f"No. Under every model that fits, {said[found.pop() or 0]}."
    trusted = {sign for sign, passes in zip(signs, healthy, strict=True) if passes} - {None}
    if len(trusted) == 1:
        return f"Yes, but the models that pass their checks agree: {said[trusted.pop() or 0]}."
    return "Yes. The models disagree on whether the interval includes zero." if found else "No model gives an interval."
