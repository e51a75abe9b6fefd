"""Every check's finding with its remedies, beside the plots that show it."""

from collections.abc import Callable

import streamlit as st

from glmcore.charts import binary, influence, residuals, spread
from glmcore.charts.base import Chart
from glmcore.charts.comparison import interval_plot, interval_plot_height
from glmcore.charts.correlation import correlation_by_lag_plot
from glmcore.charts.counts import hanging_rootogram
from glmcore.charts.curve import CurveView, fitted_curve_plot
from glmcore.charts.dates import with_date_axis
from glmcore.charts.groups import evenly_spaced_indices
from glmcore.charts.survival import baseline_plot, effect_over_time_plot
from glmcore.charts.term_shapes import partial_residual_plot
from glmcore.design.series import Series
from glmcore.diagnosis import (
    Finding,
    autocorrelation,
    dfbetas,
    group_residuals,
    not_checked,
    partial_residuals,
    rootogram,
    slopes_by_cut,
    variance_inflation,
)
from glmcore.diagnosis.checks.serial_in_groups import series_within_groups
from glmcore.errors import upper_first
from glmcore.explain.labels import outcome_title
from glmcore.explain.numbers import number, p_value, short
from glmcore.families import Kind
from glmcore.formula.syntax import names_in
from glmcore.tables.classification import Ranking
from glmcore.tables.missing import has_gaps
from glmcore.tables.survival import ChangingEffects, proportional_hazards
from glmcore.ui.components.escaping import tag
from glmcore.ui.components.exhibit_log import record_call, show_table
from glmcore.ui.components.widgets import draw_chart, pick_one, select_one
from glmcore.ui.panels.missing import draw_gap_pattern
from glmcore.ui.panels.residuals import ONE_SET, cached_residuals
from glmcore.ui.panels.verdict import failed_checks, remedy_buttons
from glmcore.ui.session.table_cache import Result
from glmcore.ui.session.workspace import Workspace

HEIGHT = 250
MOST_GROUPS = 16
Plots = Callable[[Workspace, Result, Finding | None], None]


def checks_panel(work: Workspace, result: Result) -> None:
    with_every_remedy = result.findings(work.study, brief=False)
    faults = [finding for finding in with_every_remedy if finding.status != "ok"]
    offered = _available_plots(work, result)
    left, right = st.columns([1, 1.9 if offered else 0.6], gap="large")
    with left:
        for finding in faults:
            kind = "Likely a symptom" if finding.symptom else finding.status.capitalize()
            heading = tag("p", tag("b", finding.title), " ", tag("span.quiet.small", kind))
            st.html(tag(f"div.finding.{finding.status}", heading, tag("p", finding.message, " ", finding.advice)))
            if finding.remedies:
                with st.container(horizontal=True, key=f"cures-{finding.check}"):
                    remedy_buttons(work, result, finding.remedies, f"cure-{finding.check}")
        passed = [tag("li", finding.message) for finding in with_every_remedy if finding.has_passed]
        st.html(tag("div.finding.ok", tag("b", "Passed"), tag("ul", *passed)))
        unseen = [tag("li", upper_first(subject)) for subject in not_checked(with_every_remedy)]
        st.html(tag("div.finding.unseen", tag("b", "Not checked"), tag("ul", *unseen)))
    if not offered:
        return
    with right:
        first = next(iter(faults), None)
        showing_fault = (name for name in offered if first and first.plot in FINDING_PLOTS.get(name, ()))
        usual = next(showing_fault, next(iter(offered)))
        chosen = pick_one("Plots", f"plots-{usual}", list(offered), usual, st.pills)
        offered[chosen](work, result, first)
        if result.model.imputation and chosen != "Gaps":
            st.html(tag("p.quiet.small", ONE_SET))


def _available_plots(work: Workspace, result: Result) -> dict[str, Plots]:
    """The groups of diagnostic plots that apply to this model, each with the function that draws it."""
    model, has_predictors = result.model, bool(result.inputs.predictors)
    is_ordinal = model.family.kind is Kind.ORDERED
    candidates = (
        ("Proportional odds", _proportional_odds_plot, is_ordinal and has_predictors and not model.is_mixed),
        ("Over time", _over_time_plots, bool(model.stratified and model.is_censored and model.fit.finite.any())),
        ("Calibration", _calibration_plots, model.is_share),
        ("Baseline", _baseline_plot, model.is_time_to_event and not model.stratified),
        ("Distribution", _distribution_plots, not (model.categories or model.is_binary or model.is_censored)),
        ("Correlation", _lag_plot, _series_to_plot(result) is not None),
        ("Each predictor", _predictor_plots, has_predictors),
        ("Influence", _influence_plots, True),
        ("Groups", _group_residual_plot, _blamed_group_column(work, result) is not None),
        ("Row order", _row_order_plots, not (model.is_mixed or model.stratified or model.correlation)),
        ("Collinearity", _collinearity_plot, len(model.design.formula.terms) > 1),
        ("Gaps", _gap_plot, has_gaps(model)),
    )
    if model.penalty:  # the others rest on plain estimates
        return {"Gaps": _gap_plot} if has_gaps(model) else {}
    return {name: plots for name, plots, applies in candidates if applies}


FINDING_PLOTS = {
    "Proportional odds": ("proportional_odds",),
    "Over time": ("over_time",),
    "Baseline": ("qq",),
    "Correlation": ("lags",),
    "Calibration": ("binned", "residuals"),
    "Distribution": ("variance", "rootogram", "qq", "scale"),
    "Each predictor": ("partial", "residuals_by", "interaction"),
    "Influence": ("influence",),
    "Groups": ("groups",),
    "Row order": ("order",),
    "Collinearity": ("vif",),
    "Gaps": ("missing",),
}


def _chart_grid(charts: dict[str, Chart | None], pick: tuple[str, ...] = ()) -> None:
    with st.container(horizontal=True, key="plot-grid"):
        for key, chart in charts.items():
            if chart is not None:
                draw_chart(chart, HEIGHT, key, pick=key in pick)


def _distribution_plots(work: Workspace, result: Result, fault: Finding | None) -> None:
    model = result.model

    def charts() -> dict[str, Chart | None]:
        bars = rootogram(model)
        return {
            "variance": spread.variance_against_mean(model),
            "rootogram": None if bars is None else hanging_rootogram(bars, outcome_title(model)),
            "simulations": spread.predictive_check_plot(model),
        }

    _chart_grid(result.kept("distribution", charts))


def _predictor_plots(work: Workspace, result: Result, fault: Finding | None) -> None:
    model, inputs = result.model, result.inputs
    blamed = [name for name in (fault.columns if fault else ()) if name in inputs.predictors]
    usual = (blamed or inputs.predictors)[0]
    key = f"checked-predictor-{inputs.predictors.index(usual)}"
    name = select_one("Predictor", key, inputs.predictors, usual, width=260)
    charts: dict[str, Chart | None] = {
        "by-predictor": residuals.residuals_against_column(cached_residuals(result, work.view), name)
    }
    if not (inputs.levels(name) or model.is_mixed or model.correlation):
        part = 0 if name in names_in(*model.design.formula.variables) else 1
        plot = partial_residual_plot(partial_residuals(model, name, part), name)
        charts["partial"] = with_date_axis(plot, inputs.values[name])
    if fault and fault.plot == "interaction" and len(blamed) == 2 and name in blamed and not model.categories:
        view = CurveView(name, blamed[1 - blamed.index(name)], level=work.view.level)
        charts["by-group"] = fitted_curve_plot(model, inputs, inputs.scenario(work.view.what_if), view, None)
    _chart_grid(charts, pick=("by-predictor",))


def _influence_plots(work: Workspace, result: Result, fault: Finding | None) -> None:
    model, shown = result.model, cached_residuals(result, work.view)
    names = [c.name for c, finite in zip(model.coefficients, model.fit.finite, strict=True) if finite]
    charts: dict[str, Chart | None] = {"cook": influence.cooks_distance_plot(shown)}
    if names:
        name = select_one("Coefficient", "dfbetas-of", names, names[min(1, len(names) - 1)], width=260)
        shifts = result.kept(("dfbetas", name), lambda: dfbetas(model).loc[:, [name]].iloc[:, 0].to_numpy(copy=True))
        charts["dfbetas"] = influence.dfbetas_plot(shown, shifts, name)
    _chart_grid(charts, pick=("cook", "dfbetas"))


def _blamed_group_column(work: Workspace, result: Result) -> str | None:
    """The column, if any, whose groups a check has found in the residuals."""
    return next((finding.columns[0] for finding in failed_checks(work, result) if finding.plot == "groups"), None)


def _group_residual_plot(work: Workspace, result: Result, fault: Finding | None) -> None:
    name, level = _blamed_group_column(work, result) or "", work.view.level
    table = result.kept(("group residuals", name, level), lambda: group_residuals(result.model, name, level))
    shown = table.iloc[evenly_spaced_indices(len(table), MOST_GROUPS)]
    some = f"{len(shown)} of {len(table):,} groups, from the lowest to the highest. " * (len(shown) < len(table))
    titles = f"Mean residual by {name}", f"{some}Most intervals should cover zero", "Standard deviations"
    draw_chart(interval_plot(shown.index.tolist(), shown, titles), interval_plot_height(len(shown)), "group-residuals")


def _row_order_plots(work: Workspace, result: Result, fault: Finding | None) -> None:
    in_order = residuals.residuals_against_order(cached_residuals(result, work.view))
    lags = influence.correlogram(autocorrelation(result.model))
    _chart_grid({"in-order": in_order, "lags": lags}, pick=("in-order",))


def _over_time_plots(work: Workspace, result: Result, fault: Finding | None) -> None:
    model = result.model
    tests = result.kept("hazards", lambda: proportional_hazards(model))
    terms = dict(zip(tests.index, ChangingEffects(model).by_term(), strict=False))
    usual = tests["p_value"].iloc[:-1].fillna(1).idxmin()
    name = select_one("Term", f"timed-term-{list(terms).index(usual)}", list(terms), usual, width=260)
    _chart_grid({"over-time": effect_over_time_plot(model, terms[name])})
    labels = [*terms, "All together"]
    rows = [
        [label, short(df), number(chi, 3), p_value(p)]
        for label, (chi, df, p) in zip(labels, tests.to_numpy(), strict=True)
    ]
    show_table("Tests of proportional hazards", ["Term", "df", "χ²", "p"], rows, tests)
    record_call("proportional_hazards")


def _baseline_plot(work: Workspace, result: Result, fault: Finding | None) -> None:
    _chart_grid({"baseline": result.kept("baseline", lambda: baseline_plot(result.model))})


def _series_to_plot(result: Result) -> Series | None:
    """The series of a linear model: its correlation's, or those that the check of its groups found."""
    model = result.model
    if model.correlation:
        return model.correlation.series
    can_plot = model.is_mixed and model.is_linear
    found = result.kept("series", lambda: series_within_groups(model)) if can_plot else None
    return found[1] if found else None


def _lag_plot(work: Workspace, result: Result, fault: Finding | None) -> None:
    _chart_grid({"by-lag": correlation_by_lag_plot(result.model, _series_to_plot(result))})


def _gap_plot(work: Workspace, result: Result, fault: Finding | None) -> None:
    draw_gap_pattern(result)


def _collinearity_plot(work: Workspace, result: Result, fault: Finding | None) -> None:
    _chart_grid({"vif": influence.variance_inflation_plot(variance_inflation(result.model))})


def _proportional_odds_plot(work: Workspace, result: Result, fault: Finding | None) -> None:
    slopes = result.kept(("cuts", work.view.level), lambda: slopes_by_cut(result.model, work.view.level))
    slopes = slopes.sort_values("term", kind="stable", key=lambda terms: terms.factorize()[0])
    titles = "Each slope, at each cut", "Every interval should cover the grey tick, the model's one slope", "Slope"
    labels = [f"{term} at {cut}" for term, cut in zip(slopes["term"], slopes["cut"], strict=True)]
    draw_chart(
        interval_plot(labels, slopes, titles, marks=slopes["common"]), interval_plot_height(len(labels)), "by-cut"
    )


def _calibration_plots(work: Workspace, result: Result, fault: Finding | None) -> None:
    ranking, dispersion = result.kept("ranking", lambda: Ranking.of(result.model)), result.model.fit.dispersion
    binned = binary.binned_residuals(ranking, dispersion)
    _chart_grid({"binned": binned, "calibration": binary.calibration_plot(ranking, dispersion)})
