"""The picture of a step. Nearly all are the workbench's own charts and panels."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
import streamlit as st

from glmcore.charts import residuals as plots
from glmcore.charts.base import Chart
from glmcore.charts.binary import binned_residuals, calibration_plot
from glmcore.charts.comparison import interval_plot
from glmcore.charts.counts import hanging_rootogram
from glmcore.charts.curve import CurveView, fitted_curve_plot, off_scale_note
from glmcore.charts.dates import with_date_axis
from glmcore.charts.distribution import distribution_plot
from glmcore.charts.enlarging import enlarged
from glmcore.charts.groups import GroupEffect, caterpillar_plot, shrinkage_plot, varying_group_effects
from glmcore.charts.lesson_curves import overlay_curves, trim_curves_to_data, with_fixed_x_range, with_log_y_axis
from glmcore.charts.scatterplot_matrix import scatter_matrix
from glmcore.charts.spread import variance_against_mean
from glmcore.charts.survival import survival_plot
from glmcore.diagnosis import rootogram
from glmcore.errors import InputError
from glmcore.explain.effects import ratio_name
from glmcore.explain.labels import mean_title, outcome_title
from glmcore.explain.numbers import percent
from glmcore.formula.syntax import names_in, parse
from glmcore.lessons.labs import start_positions
from glmcore.lessons.lesson import GLIMPSE, at_line
from glmcore.lessons.simulation import evaluate_column
from glmcore.tables.classification import Ranking
from glmcore.tables.predictions import predict
from glmcore.ui.components.widgets import draw_chart
from glmcore.ui.panels.residuals import cached_residuals
from glmcore.ui.session.table_cache import Result
from glmcore.ui.session.workspace import View
from glmcore.ui.teaching.labs import draw_lab
from glmcore.ui.teaching.open_lesson import Slide
from glmcore.ui.teaching.page_frame import is_presenting
from glmcore.ui.teaching.text_pictures import TEXT_PICTURES

ChartMaker = Callable[[Slide, Result], Chart | None]
MOST_IN_MATRIX = 6
TABLE_HEIGHT, NOTES_HEIGHT = 215, 70


def draw_picture(slide: Slide, name: str, height: int) -> None:
    with at_line(slide.step.line_of("show")):
        if name == GLIMPSE or name.startswith("lab "):
            view = slide.step.labs[0] if name == GLIMPSE else name.removeprefix("lab ")
            start = start_positions(slide.step.labs, slide.step.lab)[view] if slide.step.lab else None
            draw_lab(view, f"-{slide.key}", start, name == GLIMPSE)
        elif name in TEXT_PICTURES:
            with st.container(key="text-picture"):
                TEXT_PICTURES[name](slide, height)
            if slide.step.under and [name] == slide.step.show[:1]:
                draw_picture(slide, slide.step.under, height - TABLE_HEIGHT - NOTES_HEIGHT * (name == "coefficients"))
        elif name == "diagnostics":
            residuals = cached_residuals(_converged_fit(slide), View())
            with st.container(key="four-plots"):
                for plot in (
                    plots.residuals_against_fitted,
                    plots.residual_qq_plot,
                    plots.scale_location_plot,
                    plots.leverage_plot,
                ):
                    draw_chart(enlarged(plot(residuals), 1.5 if is_presenting() else 1), height // 2 - 4, plot.__name__)
        elif (chart := CHARTS[name](slide, _converged_fit(slide))) is None:
            raise InputError(f"This model has no {name} picture.")
        else:
            draw_chart(enlarged(chart, 1.6 if is_presenting() else 1.1), height, "step-chart")


def _converged_fit(slide: Slide) -> Result:
    if not (result := slide.fit(slide.model)).model.converged:
        raise InputError("The fit did not converge, so there is nothing to draw.")
    return result


def _curve_view(slide: Slide, result: Result, scale: str = "response") -> CurveView:
    step, names = slide.step, result.inputs.predictors
    if not names:
        raise InputError("A curve needs a model with a predictor.")
    return CurveView.of(result.model, result.inputs, step.along, step.by, scale, step.level)


def _curve_chart(slide: Slide, result: Result, scale: str = "response") -> Chart:
    chart = fitted_curve_plot(
        result.model, result.inputs, slide.values.scenario(result), _curve_view(slide, result, scale), None
    )
    return chart if slide.step.slide else chart.without("what_if")


def _scatter_chart(slide: Slide, result: Result) -> Chart:
    chart = _curve_chart(slide, result).without("fit", "what_if")
    return replace(chart, description=f"{mean_title(result.model)} against {_curve_view(slide, result).column}.")


def _overlaid_curves_chart(slide: Slide, result: Result) -> Chart:
    result = result if result.inputs.predictors else slide.fit(slide.step.models[0])
    step, column = slide.step, _curve_view(slide, result).column
    if result.inputs.levels(column) or result.model.categories:
        raise InputError("curves needs a numeric predictor and response. Use curve for a factor.")
    slid = [end for d in step.slide if d.name == column for end in (d.low, d.high) if end is not None]
    ends = [*result.inputs.span(column), *slid]
    grid, curves = np.linspace(min(ends), max(ends), 120), {}
    for name in step.models:
        each = slide.fit(name)
        scenario = slide.values.scenario(each) | ({column: grid} if column in each.inputs.values else {})
        predicted = predict(each.model, each.inputs.rows(scenario, len(grid)), step.level)
        curves[slide.label(name)] = predicted[["estimate", "conf_low", "conf_high"]].to_numpy()[: len(grid)].T
    if step.truth:
        with at_line(step.setting_lines["truth"]):
            curves["Truth"] = evaluate_column(parse(step.truth), pd.DataFrame({column: grid}))[None]
    titles = column, mean_title(result.model)
    chart = overlay_curves(_curve_chart(slide, result), titles, grid, curves, step.lines, bool(step.slide))
    return with_date_axis(chart, calendar(grid)) if (calendar := result.columns[column].calendar) else chart


def _distribution_chart(slide: Slide, result: Result) -> Chart | None:
    row = result.inputs.rows(slide.values.scenario(result))
    chart = distribution_plot(result.model, row, predict(result.model, row)["estimate"].iloc[0])
    return chart and with_fixed_x_range(chart, result.model.fit.outcomes.min(), result.model.fit.outcomes.max())


def _survival_chart(slide: Slide, result: Result) -> Chart | None:
    return survival_plot(result.model, slide.step.by, slide.step.level) if result.model.is_time_to_event else None


def _intervals_chart(slide: Slide, result: Result) -> Chart:
    """Plot the interval of the first model's last coefficient in each model that has it, as a ratio if all agree."""
    level, fits = slide.step.level, {slide.label(name): slide.fit(name) for name in slide.step.models}
    term = next(iter(fits.values())).coefficients(level).index[-1]
    fits = {label: each for label, each in fits.items() if term in each.coefficients(level).index}
    columns = ["estimate", "conf_low", "conf_high"]
    rows = pd.DataFrame([each.coefficients(level).loc[term, columns] for each in fits.values()])
    names = {
        ratio_name(m, m.parts[0]) if len(m.parts) == 1 and not (m.categories or m.back_transform) else None
        for m in (each.model for each in fits.values())
    }
    name = names.pop() if len(names) == 1 and term != "(Intercept)" else None
    titles = f"{percent(level)} intervals for {term}", "", name.capitalize() if name else "Coefficient"
    return interval_plot(list(fits), pd.DataFrame(np.exp(rows)) if name else rows, titles, 1 if name else 0)


def _residual_chart_maker(plot: Callable[[plots.ResidualPlotData], Chart], kind: str | None = None) -> ChartMaker:
    return lambda _, result: plot(cached_residuals(result, View(residual=kind)))


def _scatter_matrix_chart(slide: Slide, result: Result) -> Chart:
    names = names_in(*result.model.design.formula.variables, result.model.design.formula.response)
    numeric = [column.name for column in result.columns.among(names) if not column.is_text and column.varies]
    if len(numeric) < 2:
        raise InputError("A scatterplot matrix needs a model with at least two numeric columns.")
    chart = scatter_matrix(result.columns.table, numeric[-MOST_IN_MATRIX:])
    return chart.without("figures") if slide.is_answer_hidden else chart


def _rootogram_chart(slide: Slide, result: Result) -> Chart | None:
    bars = rootogram(result.model)
    return None if bars is None else hanging_rootogram(bars, outcome_title(result.model))


def _binomial_chart_maker(plot: Callable[[Ranking, float], Chart]) -> ChartMaker:
    return lambda _, r: plot(Ranking.of(r.model), r.model.fit.dispersion) if r.model.is_share else None


def _last_group_effect(slide: Slide) -> GroupEffect:
    """The last random effect of the chosen model if it has groups, and else of the first model that has."""
    models = [slide.fit(name).model for name in (slide.model, *slide.step.models)]
    if not (effects := varying_group_effects(max(models, key=lambda model: model.is_mixed))):
        raise InputError("The groups differ no more than chance would make them, so every effect is zero.")
    return [*effects.values()][-1]


CHARTS: dict[str, ChartMaker] = {
    "scatter": _scatter_chart,
    "curve": _curve_chart,
    "link curve": lambda slide, result: _curve_chart(slide, result, "link"),
    "log curve": lambda s, r: with_log_y_axis(_curve_chart(s, r), off_scale_note(r.model, r.model.response.y <= 0)),
    "group curves": lambda slide, result: trim_curves_to_data(_curve_chart(slide, result)),
    "curves": _overlaid_curves_chart,
    "distribution": _distribution_chart,
    "survival": _survival_chart,
    "residuals": _residual_chart_maker(plots.residuals_against_fitted),
    "response residuals": _residual_chart_maker(plots.residuals_against_fitted, "response_residual"),
    "pearson residuals": _residual_chart_maker(plots.residuals_against_fitted, "pearson_residual"),
    "deviance residuals": _residual_chart_maker(plots.residuals_against_fitted, "deviance_residual"),
    "rootogram": _rootogram_chart,
    "intervals": _intervals_chart,
    "caterpillar": lambda slide, _: caterpillar_plot(_last_group_effect(slide), slide.step.level),
    "shrinkage": lambda slide, _: shrinkage_plot(_last_group_effect(slide)),
    "matrix": _scatter_matrix_chart,
    "variance": lambda _, result: None if result.model.categories else variance_against_mean(result.model),
    "calibration": _binomial_chart_maker(calibration_plot),
    "binned residuals": _binomial_chart_maker(binned_residuals),
    "order": _residual_chart_maker(plots.residuals_against_order),
    "qq": _residual_chart_maker(plots.residual_qq_plot),
}
