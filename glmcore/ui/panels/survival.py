"""A time to an event in the what-if: Kaplan–Meier curves, and the fitted curve and median at the chosen values."""

import math
from functools import partial

import pandas as pd
import streamlit as st

from glmcore.charts.survival import fitted_survival_plot, survival_plot
from glmcore.effects.scenario import Scenario
from glmcore.effects.survival import fitted_survival, median_survival
from glmcore.errors import InputError
from glmcore.explain.labels import time_title
from glmcore.explain.numbers import number, percent
from glmcore.formula.syntax import names_in
from glmcore.ui.components.escaping import tag
from glmcore.ui.components.widgets import choice, draw_chart
from glmcore.ui.controls.prediction_group import model_for_group
from glmcore.ui.session.table_cache import Result
from glmcore.ui.session.workspace import Workspace

NO_GROUPS = ""  # as the view holds it


def shows_survival_curves(work: Workspace, result: Result) -> bool:
    """Whether the page draws curves over time, as it does until a predictor is chosen to draw along."""
    return result.model.is_time_to_event and work.view.column not in result.inputs.predictors


def curves_by(work: Workspace, result: Result) -> str | None:
    """The column whose levels get a curve each: the chosen one, or else the effect in question or a factor."""
    inputs, chosen = result.inputs, work.view.group
    names = [*inputs.predictors, *inputs.strata]
    if chosen in (NO_GROUPS, *names):
        return chosen or None
    return min(names, key=lambda name: (name not in work.study.effects, not inputs.levels(name)), default=None)


def curves_by_control(work: Workspace, result: Result) -> None:
    names, choose = [*result.inputs.predictors, *result.inputs.strata], partial(_set_group, work)
    title = result.model.labels.title
    choice("One curve for each", "curve-group", curves_by(work, result), names, choose, title, "No grouping")
    st.caption("Solid curves are Kaplan–Meier's, with no adjustment. The dashed one is the model's, at the what-if.")


def _set_group(work: Workspace, name: str | None) -> None:
    work.change_view(group=name or NO_GROUPS)


def _fitted_at(work: Workspace, result: Result, scenario: Scenario) -> pd.DataFrame | None:
    try:
        return fitted_survival(model_for_group(result, work.view.whose), result.inputs.rows(scenario), work.view.level)
    except InputError:
        return None


def draw_survival_curves(work: Workspace, result: Result, scenario: Scenario, height: int) -> None:
    has_what_if = names_in(*result.model.design.formula.all_variables) or not result.model.stratified
    fitted = _fitted_at(work, result, scenario) if has_what_if else None
    draw_chart(survival_plot(result.model, curves_by(work, result), work.view.level, fitted), height, "curve")


def draw_median(work: Workspace, result: Result, scenario: Scenario, height: int) -> None:
    """Draw the median time at the what-if's values, with its interval."""
    model, level = model_for_group(result, work.view.whose), work.view.level
    try:
        figures = median_survival(model, result.inputs.rows(scenario), level)
    except InputError as error:
        st.html(tag("p.quiet.small", error))
        return
    median, low, high = ("not reached" if value == math.inf else number(value) for value in figures)
    span = f"{percent(level)} interval {low} to {high}"
    if not math.isfinite(figures[1]):
        span = "Over half outlast the follow-up" if figures[1] == math.inf else "No interval here"
    outside = result.inputs.extrapolation(scenario)
    if not model.stratified and figures[0] > model.response.y.max():
        outside = outside or "the median lies beyond the follow-up"
    title = f"Median {time_title(model)}"
    value = tag("div.line", tag("span.name", title, title=title), tag("b", median))
    caution = tag("div.outside.small", f"Extrapolation: {outside}" if outside else "", title=outside)
    st.html(tag("div.prediction", value, tag("div.quiet.small", span), caution))
    if (fitted := _fitted_at(work, result, scenario)) is not None:
        draw_chart(fitted_survival_plot(model, fitted), height, "distribution")
