"""The fitted curve, and beside it the what-if that moves along it. Neither refits."""

import math
from dataclasses import replace
from functools import lru_cache, partial
from itertools import accumulate

import streamlit as st

from glmcore.charts.curve import CurveView, fitted_curve_plot, shows_means
from glmcore.charts.distribution import distribution_plot
from glmcore.charts.surface import surface_map
from glmcore.effects.scenario import ModelInputs, Scenario
from glmcore.errors import InputError, upper_first
from glmcore.explain.labels import mean_noun, mean_title, reference_note
from glmcore.explain.numbers import number, percent
from glmcore.families import Kind
from glmcore.preparation.columns import Column
from glmcore.saving.choices import View
from glmcore.tables.predictions import predict
from glmcore.ui.app.error_boundary import guarded
from glmcore.ui.components.escaping import escape_markdown, tag
from glmcore.ui.components.widgets import choice, column_key, control, draw_chart, fold, level_choice, live_slider
from glmcore.ui.controls.history import undo_buttons_are_stale
from glmcore.ui.controls.prediction_group import model_for_group, prediction_group_control
from glmcore.ui.controls.sliders import MOST_DATES, log_stops, rounded_ends
from glmcore.ui.panels.survival import curves_by_control, draw_median, draw_survival_curves, shows_survival_curves
from glmcore.ui.server.rerun_scheduler import scheduled_rerun
from glmcore.ui.session.table_cache import Result
from glmcore.ui.session.workspace import Workspace

SLIDER_HEIGHT, LEVEL_HEIGHT, CONTROLS_HEIGHT = 46, 64, 140
MOST_CONTROLS = 40
_heading_row = partial(st.container, horizontal=True, vertical_alignment="center", horizontal_alignment="distribute")


@st.fragment
@scheduled_rerun()
@guarded
def curve_and_what_if(work: Workspace, height: int, preview: Result | None = None) -> None:
    """Draw the fitted curve beside the what-if controls, of the `preview` fit while a slider is dragged."""
    if (result := preview or work.result) is None or undo_buttons_are_stale(work) or _marks_are_stale(work):
        st.rerun()
    inputs, view = result.inputs, work.view
    if not inputs.predictors:
        if result.model.is_time_to_event:
            draw_survival_curves(work, result, inputs.scenario(view.what_if), height)
            return
        st.html(tag("p.empty", "Add a predictor to see its fitted curve and to ask what-if questions."))
        return
    scenario = inputs.scenario(view.what_if)
    shown = curve_view(work, result)
    left, right = st.columns([1.62, 1], gap="medium")
    with left:
        if work.model_page.picture is not None:
            work.model_page.picture(height)
        elif shows_survival_curves(work, result):
            is_open = _heading_with_switch("Kaplan–Meier", tag("span.quiet", " and the what-if"))
            draw_survival_curves(work, result, scenario, height - 28)
            if is_open:
                _along_control(work, result, None)
                curves_by_control(work, result)
        elif surfaces := [s for s in result.model.smooths if len(s.coordinates) > 1 and shown.column in s.coordinates]:
            is_open = _heading_with_switch("Fitted surface")
            draw_chart(surface_map(surfaces[0], view.level), height - 28, "curve")
            if is_open:
                _along_control(work, result, shown.column)
        else:
            _fitted_curve(work, result, scenario, shown, height)
    with right, st.container(gap=None, key="what-if"):
        _what_if_panel(work, result, scenario, curve_view(work, result, follows_hand=False).column, height)


def _marks_are_stale(work: Workspace) -> bool:
    """Whether a click on the curve has marked rows that the other plots do not show yet."""
    return work.drawn.get("marked", work.view.marked) != work.view.marked


def _heading_with_switch(*words: object) -> bool:
    """Draw the curve's heading, and return whether its controls are wanted. They go below, so as not to cover it."""
    with _heading_row(key="curve-head"):
        st.html(tag("h2", *words), width="content")
        return st.toggle("Change", key="fold-curve")


def _fitted_curve(work: Workspace, result: Result, scenario: Scenario, shown: CurveView, height: int) -> None:
    inputs = result.inputs
    is_open = _heading_with_switch(
        "Fitted curve", tag("span.quiet", " and binned means" * shows_means(result.model, shown))
    )
    earlier = work.previous_fit if result is work.shown else work.shown
    previous = None if earlier is None else (model_for_group(earlier, work.view.whose), earlier.inputs)
    try:
        model = model_for_group(result, work.view.whose)
        chart = fitted_curve_plot(model, inputs, scenario, replace(shown, marked=work.view.marked), previous)
        draw_chart(chart, height - 28, "curve", pick="row" in chart.tables["points"])
    except InputError as error:
        st.info(escape_markdown(error))
    if is_open:
        _curve_controls(work, result, shown)


def _what_if_panel(work: Workspace, result: Result, scenario: Scenario, first: str, height: int) -> None:
    """Draw a control for each predictor's value, and the prediction at those values."""
    inputs = result.inputs
    names = sorted(
        scenario, key=lambda name: (name != first, name not in work.study.effects, bool(inputs.levels(name)))
    )[:MOST_CONTROLS]
    sizes = [LEVEL_HEIGHT if inputs.levels(name) else SLIDER_HEIGHT for name in names]
    controls = [partial(_what_if_control, work, inputs, name, scenario[name]) for name in names]
    if result.model.is_mixed:
        sizes.insert(1, LEVEL_HEIGHT)
        controls.insert(1, partial(prediction_group_control, work, result))
    heights = list(accumulate(sizes))
    in_sight = sum(total <= CONTROLS_HEIGHT for total in heights)
    used = heights[in_sight - 1]
    with _heading_row(key="what-if-head"):
        st.html(tag("h2", "What if"), width="content")
        if len(controls) > in_sight:
            fold(st.popover, f"{len(controls) - in_sight} more", "what-if", *controls[in_sight:])
    for draw_control in controls[:in_sight]:
        draw_control()
    if result.model.is_time_to_event:
        draw_median(work, result, scenario, height - 92 - used)
    else:
        _draw_prediction(result, scenario, work.view, height - 92 - used)


def curve_view(work: Workspace, result: Result, follows_hand: bool = True) -> CurveView:
    """The settings of the fitted curve: its predictor, grouping, scale and level.

    It turns to the predictor whose slider or words were last at hand, which is no edit.
    """
    view, wanted = work.view, (follows_hand and work.drawn.get("at hand"), work.view.column, *work.study.effects)
    column = next((name for name in wanted if name in result.inputs.predictors), None)
    return CurveView.of(result.model, result.inputs, column, view.group, view.scale, view.level)


def _along_control(work: Workspace, result: Result, column: str | None) -> None:
    over_time = "Time" if result.model.is_time_to_event else None
    names, title = result.inputs.predictors, result.model.labels.title

    def choose(name: str | None) -> None:
        work.drawn.pop("at hand", None)
        work.change_view(column=name)

    choice("Along", "curve-column", column, names, choose, title, over_time)


def _curve_controls(work: Workspace, result: Result, shown: CurveView) -> None:
    names, change = result.inputs.predictors, work.change_view
    _along_control(work, result, shown.column)
    if not result.model.categories:
        label, others = "One curve for each", [name for name in names if name != shown.column]
        title = result.model.labels.title
        choice(label, "curve-group", shown.group, others, lambda name: change(group=name or ""), title, "No grouping")
    if len(result.model.parts) == 1:
        options = {"options": ["response", "link"], "format_func": str.capitalize, "required": True}
        control(st.segmented_control, "Scale", "curve-scale", shown.scale, lambda scale: change(scale=scale), **options)
    st.caption("Other predictors stand at their what-if values. The dashed line is the previous fit.")


def _what_if_control(work: Workspace, inputs: ModelInputs, name: str, value: float | str) -> None:
    def remember(chosen: float | str) -> None:
        if not isinstance(chosen, str):  # another level of a factor moves the whole curve, which is worth seeing
            work.drawn["at hand"] = name
        work.set_view(work.view.with_what_if(name, chosen), gesture=f"what if {name}")

    column, label = inputs.columns[name], inputs.columns.labels.with_unit(name)
    if levels := inputs.levels(name):
        level_choice(label, column_key("if-level", name), str(value), name, levels, remember)
    elif column.varies:
        live_slider(label, column_key("if", name), float(value), _slider_stops(column), remember, column.calendar)


@lru_cache(64)
def _slider_stops(column: Column) -> list[float]:
    """A what-if slider's values: a little beyond the data, to try extrapolation, but never across zero."""
    if column.needs_log_scale:
        return log_stops(column.low / 2, column.high * 2)
    beyond = (column.high - column.low) / 5
    if column.calendar:
        return column.calendar.stops(column.low - beyond, column.high + beyond, MOST_DATES)
    tick = column.slider_step
    least = max(column.low - beyond, column.low / 2 if column.low >= 0 else -math.inf)
    low, high = rounded_ends(least, column.high + beyond, tick)
    stops = [float(f"{(round(low / tick) + i) * tick:.14g}") for i in range(round((high - low) / tick) + 1)]
    return [stop for stop in stops if stop > 0 or column.low <= 0]


def _draw_prediction(result: Result, scenario: Scenario, view: View, height: int) -> None:
    model, row, level = model_for_group(result, view.whose), result.inputs.rows(scenario), view.level
    try:
        predicted = predict(model, row, level, back_transform=True)
    except InputError as error:
        st.html(tag("p.quiet.small", error))
        return
    best = predicted.iloc[int(predicted["estimate"].fillna(0).argmax())]
    if model.categories:
        title = f"Likeliest: {model.category_title(best['category'])}"
    elif model.family.kind is Kind.TIME or model.stratified:
        title = upper_first(mean_title(model))
    else:
        title = ("" if model.is_share else f"{mean_noun(model)} ") + mean_title(model)
    span = f"{percent(level)} interval {number(best.conf_low)} to {number(best.conf_high)}"
    if math.isnan(best.conf_low):
        span = "The model gives no valid mean here" if math.isnan(best.estimate) else "No interval here"
        span = "A penalised model has no interval" if model.penalty and math.isfinite(best.estimate) else span
    outside = result.inputs.extrapolation(scenario)
    value = tag("div.line", tag("span.name", title, title=title), tag("b", number(best.estimate)))
    caution = tag("div.outside.small", f"Extrapolation: {outside}" if outside else "", title=outside)
    st.html(tag("div.prediction", value, tag("div.quiet.small", span), caution))
    if (chart := distribution_plot(model, row, best.estimate)) is not None:
        draw_chart(chart, height, "distribution")
    elif model.stratified:
        st.html(tag("p.quiet.small", reference_note(model)))
    elif not model.family.has_likelihood:
        st.html(tag("p.quiet.small", "A quasi model has a mean and a variance, but no distribution to draw."))
