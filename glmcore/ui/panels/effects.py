"""From coefficients to findings: average effects, tests of terms, means, slopes, risks and doses."""

from collections.abc import Callable, Mapping
from functools import partial

import pandas as pd
import streamlit as st

import glmcore
from glmcore.charts.comparison import MOST_ROWS, intervals, intervals_height
from glmcore.charts.curve import CurveView, curve
from glmcore.errors import listing
from glmcore.explain.averages import effect_label, held_at, step_of, stepped
from glmcore.explain.labels import mean_title
from glmcore.explain.numbers import interval, number, p_value, percent, ratio, short, value_of
from glmcore.formula.syntax import Node
from glmcore.ui.guard import guarded
from glmcore.ui.panels.new_rows import new_rows_panel
from glmcore.ui.source import Result
from glmcore.ui.state import Workspace
from glmcore.ui.text import plain_table, tag
from glmcore.ui.widgets import draw, pick_one

ADJUSTMENTS = {"tukey": "Tukey", "holm": "Holm", "none": "None"}
_select = partial(st.selectbox, width=220)


def effects_panel(work: Workspace, result: Result) -> None:
    model, inputs = result.model, result.inputs
    factors = [name for name in inputs.predictors if inputs.levels(name)]
    views: dict[str, tuple[Callable[[Workspace, Result], None], object]] = {
        "Average effects": (_average, inputs.predictors),
        "Tests of terms": (_terms, inputs.predictors),
        "Means and contrasts": (_means, factors),
        "Slopes by level": (_slopes, len(inputs.predictors) > 1),
        "Risks": (_risks, model.is_share and inputs.predictors),
        "Dose for a response": (_doses, model.is_share and len(factors) < len(inputs.predictors)),
        "Predict": (new_rows_panel, True),
    }
    offered = [name for name, (_, applies) in views.items() if applies]
    guarded(views[pick_one("Show", "effects-view", offered, offered[0], st.pills)][0])(work, result)


def average_effects(result: Result, level: float, steps: Mapping[Node, float]) -> pd.DataFrame:
    per_one = result.kept(("average", level), lambda: glmcore.marginal_effects(result.model, level=level))
    return stepped(per_one, result.columns, steps)


def with_category(labels: list[str], table: pd.DataFrame) -> list[str]:
    return (
        [f"{label} → {c}" for label, c in zip(labels, table["category"], strict=True)]
        if "category" in table
        else labels
    )


def _rows(labels: list[str], table: pd.DataFrame, write: Callable[[float], str] = number) -> list[list[str]]:
    tests = [[p_value(p)] for p in table["p_value"]] if "p_value" in table else [[]] * len(table)
    figures = table[["estimate", "conf_low", "conf_high"]].to_numpy()
    return [
        [label, write(value), interval(low, high, write), *test]
        for label, (value, low, high), test in zip(labels, figures, tests, strict=True)
    ][:500]


def _table_and_plot(
    work: Workspace, labels: list[str], table: pd.DataFrame, titles: tuple[str, str, str], null: float | None = 0
) -> None:
    labels = with_category(labels, table)
    left, right = st.columns(2, gap="large")
    header = ["", "Estimate", f"{percent(work.view.level)} interval", *(["p"] if "p_value" in table else [])]
    left.html(plain_table(header, _rows(labels, table)))
    with right:
        draw(intervals(labels, table, titles, null), intervals_height(len(labels)))


def _unit(result: Result, exposures: Mapping[str, float | str] | None = None) -> str:
    return "probability" if result.model.categories else mean_title(result.model, exposures=exposures)


def _values(held: Mapping[str, float | str], result: Result) -> str:
    return listing((f"{name} = {value_of(v, result.columns[name].calendar, 4)}" for name, v in held.items()), 12)


def _average(work: Workspace, result: Result) -> None:
    table = average_effects(result, work.view.level, dict(work.view.steps))
    titles = (
        "Average marginal effects",
        "Averaged over the rows, each at its own exposure"
        if result.inputs.exposures
        else "Averaged over the rows; a level is set against its reference",
        f"Change in {_unit(result)}",
    )
    _table_and_plot(work, table["label"].tolist(), table, titles)


def _terms(work: Workspace, result: Result) -> None:
    tests = result.kept("terms", lambda: glmcore.term_tests(result.model))
    rows = [
        [row.Index, short(row.df, 3), number(row.statistic, 4), p_value(row.p_value), row.test]
        for row in tests.itertuples()
    ]
    note = "Type II: each term is tested given all the others, except those that contain it."
    st.columns([1.5, 1])[0].html(
        tag(
            "div",
            plain_table(["Term", "df", "Statistic", "p", "Test"], rows, words={4}),
            tag("p.quiet.small.after", note),
        )
    )


def _means(work: Workspace, result: Result) -> None:
    model, level = result.model, work.view.level
    factors = [name for name in result.inputs.predictors if result.inputs.levels(name)]
    with st.container(horizontal=True):
        by = pick_one("For each level of", "means-by", factors, factors[0], _select)
        adjust = pick_one(
            "Adjust for many pairs", "adjust", list(ADJUSTMENTS), "tukey", partial(_select, format_func=ADJUSTMENTS.get)
        )
    means = glmcore.marginal_means(model, by, level=level)
    exposures = held_at(means)
    titles = (
        "Marginal means",
        "Other factors' levels weigh equally; numbers are at their means",
        _unit(result, exposures),
    )
    _table_and_plot(work, list(map(str, means.index)), means, titles, null=None)
    if exposures:
        st.html(
            tag(
                "p.quiet.small",
                f"The means, and any differences, are at the mean exposure: {_values(exposures, result)}.",
            )
        )
    if len(result.inputs.levels(by)) > MOST_ROWS:
        st.caption(f"Pairs are listed for factors of up to {MOST_ROWS} levels.")
        return
    pairs = glmcore.contrasts(model, by, adjust, level=level)
    is_ratio = "ratio" in pairs
    if is_ratio:
        pairs = pairs.assign(estimate=pairs["ratio"], conf_low=pairs["ratio_low"], conf_high=pairs["ratio_high"])
    labels = [f"{a} {'/' if is_ratio else '−'} {b}" for a, b in zip(pairs["first"], pairs["second"], strict=True)]
    measure = ("Odds ratio" if model.link.name == "logit" and model.is_share else "Ratio") if is_ratio else "Difference"
    scale = (
        ""
        if is_ratio or model.categories or len(model.parts) > 1 or model.link.name == "identity"
        else " on the link scale"
    )
    hint = (
        "Intervals and p-values allow for the number of pairs"
        if adjust != "none"
        else "Not adjusted for the number of pairs"
    )
    _table_and_plot(work, labels, pairs, ("Pairwise contrasts", hint, measure + scale), null=int(is_ratio))


def _slopes(work: Workspace, result: Result) -> None:
    model, inputs, level = result.model, result.inputs, work.view.level
    with st.container(horizontal=True):
        of = pick_one("The effect of", "slope-of", inputs.predictors, inputs.predictors[0], _select)
        others = [name for name in inputs.predictors if name != of]
        by = pick_one("At each level of", "slope-by", others, others[-1], _select)
    table = stepped(glmcore.slopes(model, of, by, level=level), result.columns, dict(work.view.steps))
    labels = [
        f"{label}, at {by} = {at if isinstance(at, str) else short(at, 4)}"
        for label, at in zip(table["label"], table["at"], strict=True)
    ]
    left, right = st.columns(2, gap="large")
    left.html(
        plain_table(
            ["", f"Change in {_unit(result)}", f"{percent(level)} interval", "p"],
            _rows(with_category(labels, table), table),
        )
    )
    with right:
        view = CurveView(of, None if model.categories else by, level=level)
        draw(curve(model, inputs, inputs.scenario(work.view.what_if), view, None), 280)


def _risks(work: Workspace, result: Result) -> None:
    level, rows = work.view.level, []
    for name in result.inputs.predictors[:MOST_ROWS]:
        step = step_of(name, result.columns, dict(work.view.steps))
        table = result.kept(("risks", name, step, level), partial(glmcore.risks, result.model, [name], step, level))
        differences, ratios = (table[table["measure"] == measure] for measure in ("difference", "ratio"))
        labels = [effect_label(name, each, step, result.columns) for each in differences["level"]]
        rows += [a[:3] + b[1:3] for a, b in zip(_rows(labels, differences), _rows(labels, ratios, ratio), strict=True)]
    span = f"{percent(level)} interval"
    note = "Every row's risk is predicted both ways, and averaged. Not valid for a case-control sample."
    st.html(
        tag(
            "div",
            plain_table(["", "Risk difference", span, "Risk ratio", span], rows),
            tag("p.quiet.small.after", note),
        )
    )


def _doses(work: Workspace, result: Result) -> None:
    scales = [name for name in result.inputs.predictors if not result.inputs.levels(name)]
    with st.container(horizontal=True, gap="large"):
        name = pick_one("Dose", "dose-of", scales, scales[0], _select)
        chosen = st.slider("Probability of the event", 0.01, 0.99, 0.5, 0.01, key="dose-probability", width=300)
    others = {other: value for other, value in result.inputs.scenario(work.view.what_if).items() if other != name}
    table = glmcore.effective_dose(result.model, name, sorted({0.1, 0.5, 0.9, chosen}), others, work.view.level)
    calendar = result.columns[name].calendar
    rows = _rows([percent(p) for p in table.index], table, calendar.text if calendar else partial(number, digits=4))
    rows = [
        [*row, "outside the data" if outside else ""] for row, outside in zip(rows, table["extrapolated"], strict=True)
    ]
    note = "The 50% dose is the LD50. Intervals are Fieller's."
    note += f" The doses are at {_values(held_at(table), result)}, which What if can change." * bool(others)
    header = ["Probability", name, f"{percent(work.view.level)} interval", ""]
    st.columns([1.5, 1])[0].html(tag("div", plain_table(header, rows), tag("p.quiet.small.after", note)))
