"""The tables and charts of an analysis by title, each made only when it is asked for."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

import glmcore
from glmcore.charts import plots
from glmcore.charts.base import Chart
from glmcore.charts.forest import forest_plot
from glmcore.charts.groups import caterpillar_plot, varying_group_effects
from glmcore.charts.mosaic import mosaic_plot
from glmcore.charts.residuals import ResidualPlotData, available_residual_kinds, standard_plots
from glmcore.effects.scenario import leading_predictors
from glmcore.explain.effects import coefficient_titles, ratio_name, term_title
from glmcore.explain.log_linear import as_log_linear, table_factors
from glmcore.export.analysis import FittedAnalysis
from glmcore.export.design_contents import design_table_makers, surface_makers, survival_makers
from glmcore.export.missing_values import missing_chart_makers, missing_table_makers
from glmcore.export.penalty_report import penalty_chart_makers, penalty_table_makers
from glmcore.models.model import Model

MOST_CURVES = 30
OBSERVATIONS = "Observations"
_STATISTIC_TITLES = {
    "n": "Observations",
    "df_residual": "Residual degrees of freedom",
    "df_null": "Null degrees of freedom",
    "log_likelihood": "Log-likelihood",
    "aic": "AIC",
    "bic": "BIC",
    "theta_std_error": "Std. error of theta",
    "power": "Variance power",
    "phi": "Correlation one unit apart (φ)",
    "icc": "ICC",
    "r2_marginal": "Marginal R²",
    "r2_conditional": "Conditional R²",
}


def table_makers(analysis: FittedAnalysis) -> dict[str, Callable[[], pd.DataFrame]]:
    """A function that makes each table of the analysis, by the table's title."""
    model = analysis.model
    found: dict[str, Callable[[], pd.DataFrame]] = {"Coefficients": partial(coefficient_table, analysis)}
    found["Fit statistics"] = partial(statistics_table, model)
    if model.design.formula.all_terms and not model.penalty:
        found["Term tests"] = lambda: _with_labels(glmcore.term_tests(model), partial(term_title, model))
        found["Marginal effects"] = lambda: analysis.average_effects.drop(columns=[] if model.labels else "label")
    if model.is_mixed:
        found["Variance components"] = partial(glmcore.variance_components, model, analysis.level)
        found["Group effects"] = partial(glmcore.group_effects, model)
    found |= design_table_makers(analysis) | missing_table_makers(analysis) | penalty_table_makers(model)
    found["Checks"] = partial(glmcore.checks, model)
    found[OBSERVATIONS + " of one filled set" * bool(model.imputation)] = lambda: glmcore.observations(
        model
    ).rename_axis("row")
    return found


def coefficient_table(analysis: FittedAnalysis) -> pd.DataFrame:
    """The coefficients with the page's ratios, each for the step in `ratio_for`, and without any smooth's basis."""
    model = analysis.model
    table = analysis.coefficients.loc[[not coefficient.in_smooth for coefficient in model.coefficients]]
    blank = np.nan, np.nan, np.nan, ""
    ratios = [(e.value, e.low, e.high, e.detail) if ratio_name(model, e.part) else blank for e in analysis.effects]
    extra = pd.DataFrame(ratios, table.index, ["ratio", "ratio_low", "ratio_high", "ratio_for"])
    table = pd.concat([table, extra], axis=1) if extra["ratio"].notna().any() else table
    return _with_labels(table, coefficient_titles(model).__getitem__)


def _with_labels(table: pd.DataFrame, title: Callable[[str], str]) -> pd.DataFrame:
    """A table by term, with a first column of the terms' labels if any has one. Its index keeps R's names."""
    titles = list(map(title, table.index))
    return table if titles == table.index.tolist() else table.assign(label=titles)[["label", *table.columns]]


def statistics_table(model: Model) -> pd.DataFrame:
    figures = glmcore.statistics(model)
    if model.is_binary or model.categories:  # the mean fixes the variance, so the ratio tells nothing
        figures["dispersion_ratio"] = np.nan
    if model.is_mixed:
        del figures["null_deviance"], figures["df_null"]
    shown = {name: value for name, value in figures.items() if "theta" not in name or "theta" in model.shape}
    events = "Cases" if model.is_matched else "Events" if model.is_time_to_event else "Uncensored"
    titles = [(_STATISTIC_TITLES | {"events": events}).get(name, name.replace("_", " ").capitalize()) for name in shown]
    return pd.DataFrame({"figure": titles, "value": np.array(list(shown.values()), dtype=float)})


def forest_plots(analysis: FittedAnalysis) -> dict[str, Chart]:
    model = analysis.model
    return {
        f"Effects: {part.title}" if len(model.parts) > 1 else "Effects": chart
        for part in model.parts
        if not model.penalty and (chart := forest_plot(model, analysis.effects, part, analysis.level))
    }


def curve_makers(analysis: FittedAnalysis) -> dict[str, Callable[[], Chart]]:
    model = analysis.model
    names = analysis.study.effects_first(name for name in leading_predictors(model) if name in model.frame.data)
    draw = partial(plots.plot_curve, model, level=analysis.level)
    return {f"Fit against {model.labels.title(name)}": partial(draw, name) for name in names[:MOST_CURVES]}


def caterpillar_makers(analysis: FittedAnalysis) -> dict[str, Callable[[], Chart]]:
    found = varying_group_effects(model) if (model := analysis.model).is_mixed else {}
    return {
        f"Group effects, {title}": partial(caterpillar_plot, effect, analysis.level) for title, effect in found.items()
    }


def diagnostic_plots(model: Model) -> list[Chart]:
    return standard_plots(ResidualPlotData(model, available_residual_kinds(model)[0]))


def _diagnostic_makers(model: Model) -> dict[str, Callable[[], Chart]]:
    is_cox = model.stratified and model.is_censored
    third = "Effect over time" if is_cox else "Correlation by lag" if model.correlation else "Scale–location"
    titles = "Residuals against fitted", "Q–Q", third, "Leverage"
    return {title: partial(lambda place: diagnostic_plots(model)[place], i) for i, title in enumerate(titles)}


def chart_makers(analysis: FittedAnalysis) -> dict[str, Callable[[], Chart]]:
    """A function that makes each chart of the analysis, by the chart's title."""
    drawn, model = forest_plots(analysis), analysis.model
    found: dict[str, Callable[[], Chart]] = {title: partial(drawn.__getitem__, title) for title in drawn}
    if as_log_linear(model):
        found["Mosaic"] = lambda: mosaic_plot(model, table_factors(model))
    found |= survival_makers(analysis) | curve_makers(analysis) | surface_makers(analysis)
    found |= missing_chart_makers(analysis) | penalty_chart_makers(analysis)
    return found | caterpillar_makers(analysis) | _diagnostic_makers(model)
