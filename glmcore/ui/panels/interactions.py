"""How one effect depends on other columns: at their levels, along a number, and within subgroups."""

from functools import partial

import numpy as np
import pandas as pd
import streamlit as st

import glmcore
from glmcore.charts.comparison import interval_plot, interval_plot_height
from glmcore.charts.curve import CurveView, fitted_curve_plot
from glmcore.charts.dates import with_date_axis
from glmcore.charts.interactions import johnson_neyman_plot
from glmcore.effects.counterfactuals import Counterfactuals
from glmcore.effects.moderation import ModeratedEffect, interacting_pairs
from glmcore.effects.subgroups import MOST_LEVELS
from glmcore.errors import InputError
from glmcore.explain.averages import scale_to_steps, step_for_column
from glmcore.explain.moderation import LinkEffect, subgroups_table, where_it_is_clear
from glmcore.explain.numbers import short
from glmcore.formula.syntax import names_in
from glmcore.ui.components.escaping import tag
from glmcore.ui.components.exhibit_log import record_call, show_table, show_worded
from glmcore.ui.components.progress import showing_progress
from glmcore.ui.components.widgets import column_key, draw_chart, select_one, select_titled
from glmcore.ui.panels.estimates import estimate_rows, response_unit, style_control, table_style, with_category
from glmcore.ui.session.table_cache import Result
from glmcore.ui.session.workspace import Workspace

PLACES = ["Its mean, and ±1 SD", "Its quartiles"]
USUAL_SUBGROUPS = 4


def slopes_view(work: Workspace, result: Result) -> None:
    """Draw one predictor's effect at each level of another."""
    model, inputs, level = result.model, result.inputs, work.view.level
    title = model.labels.title
    with st.container(horizontal=True):
        names = work.study.effects_first(inputs.predictors)
        pairs = [way for pair in interacting_pairs(model) for way in (pair, pair[::-1])]
        asked_then_numbers = sorted(names, key=lambda name: (name not in work.study.effects, bool(inputs.levels(name))))
        usual = next((name for name in asked_then_numbers if name in dict(pairs)), names[0])
        of = select_titled("The effect of", f"slope-of{usual * bool(pairs)}", names, usual, title)
        others = [name for name in inputs.predictors if name != of]
        partner = next((other for name, other in pairs if name == of), "")
        by, at = select_titled("At each level of", f"slope-by{partner}", others, partner or others[-1], title), None
        column = result.columns[by]
        is_number = column.is_scale and not (column.calendar or inputs.levels(by))
        if is_number and select_one("Held at", "slope-at", PLACES, PLACES[0]) == PLACES[0]:
            values = np.asarray(model.column(by))
            spread = np.nanmean(values) + np.array([-1, 0, 1]) * np.nanstd(values, ddof=1)
            at = np.clip(spread, np.nanmin(values), np.nanmax(values))
    notes = ["A value beyond the data is moved to their end."] * bool(at is not None and np.any(at != spread))
    notes += ["The model has no interaction of these two."] * ((of, by) not in pairs)
    per_one = glmcore.slopes(model, of, by, at, level=level, back_transform=True)
    table = scale_to_steps(per_one, result.columns, dict(work.view.steps))
    places = (short(float(at), 4) if is_number else at for at in table["at"])
    labels = [
        f"{label}, at {model.labels.setting(by, place)}" for label, place in zip(table["label"], places, strict=True)
    ]
    left, right = st.columns(2, gap="large")
    with left:
        header = ["", f"Change in {response_unit(result)}", table_style(work).limits_title(level), "p"]
        rows = estimate_rows(work, with_category(labels, table, model), table)
        show_table(f"The effect of {title(of)} by {title(by)}", header, rows, table.drop(columns="label"), notes=notes)
        record_call("slopes", of=of, by=by, at=None if at is None else at.tolist(), level=level, back_transform=True)
    with right:
        view = CurveView(
            of,
            None if model.categories else by,
            level=level,
            held=tuple(map(float, table["at"].unique())) if is_number else (),
        )
        draw_chart(
            fitted_curve_plot(model, inputs, inputs.scenario(work.view.what_if), view, None).without("what_if"), 280
        )
    _johnson_neyman(work, result, of, by)


def _link_effect(work: Workspace, result: Result, name: str) -> LinkEffect:
    is_change = result.inputs.levels(name) or result.columns[name].is_binary
    step = 1 if is_change else step_for_column(name, result.columns, dict(work.view.steps))
    return LinkEffect(result.model, name, step, result.columns)


def _johnson_neyman(work: Workspace, result: Result, of: str, by: str) -> None:
    """Draw the effect along a number that it is a straight line in. Anything else draws nothing."""
    try:
        effect = result.kept(("moderated", of, by), lambda: ModeratedEffect.of(result.model, of, by))
    except InputError:
        return
    level, labels, shown = work.view.level, result.model.labels, _link_effect(work, result, of)
    bounds = effect.bounds(level)
    inner = bounds[(effect.low < bounds) & (bounds < effect.high)]
    band = shown.shown(effect.band(np.linspace(effect.low, effect.high, 60), level))
    label = shown.label(["", *Counterfactuals(result.model)[of].contrast_levels][-1])
    chart = johnson_neyman_plot(band, inner, (label, labels.with_unit(by), shown.measure), shown.is_ratio)
    sentence = where_it_is_clear(effect, inner, f"{label}," if ", " in label else label, by, result.columns, level)
    left, right = st.columns(2, gap="large")
    left.html(tag("div", tag("h2", "Where the effect is clear"), tag("p", sentence)))
    with right:
        draw_chart(with_date_axis(chart, result.inputs.values[by]), 260, lead=sentence)
        record_call("johnson_neyman", of=of, by=by, level=level)


def subgroups_view(work: Workspace, result: Result) -> None:
    """Draw a forest of one effect within the levels of other columns."""
    model, columns, level = result.model, result.columns, work.view.level
    with st.container(horizontal=True):
        names = work.study.effects_first(result.inputs.predictors)
        of = select_titled("The effect of", "subgroups-of", names, names[0], model.labels.title)
        taken = {of, *names_in(model.design.formula.response)}
        others = columns.among([name for name in dict.fromkeys([*names, *columns.first_names]) if name not in taken])
        offered = [
            each.name for each in others if each.varies and not each.is_identifier and len(each.levels) <= MOST_LEVELS
        ]
        usual = [name for name in offered if name in names][:USUAL_SUBGROUPS]
        key = column_key(f"subgroups-{abs(hash(tuple(offered))):x}", of)
        by = st.multiselect("Within the levels of", offered, usual, model.labels.with_name, key, wrap=True)
        style_control(work)
    tables = []
    with showing_progress("subgroups"):
        for name in by:
            try:
                tables.append(
                    result.kept(("subgroups", of, name, level), partial(glmcore.subgroups, model, of, name, level))
                )
            except InputError as error:
                st.html(tag("p.quiet.small", error))
    if not tables:
        st.html(tag("p.quiet", "Choose the columns that make the subgroups." * (not by)))
        return
    effect = _link_effect(work, result, of)
    for _, figures in pd.concat(tables).groupby("contrast", sort=False):
        table = subgroups_table(effect, figures, level, table_style(work))
        left, right = st.columns(2, gap="large")
        with left:
            show_worded(table)
            for name in figures["column"].unique():
                record_call("subgroups", of=of, by=name, level=level)
        with right:
            pairs = figures[["column", "level"]].to_numpy()
            labels = [f"{model.labels.title(name)}: {model.labels.level(name, at)}" for name, at in pairs]
            titles = table.title, "A number is split at its median", effect.measure
            chart = interval_plot(labels, effect.shown(figures), titles, int(effect.is_ratio))
            draw_chart(chart, interval_plot_height(len(labels)))
