"""How the model would do on rows that it has not seen."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from glmcore.charts import binary
from glmcore.charts.validation import calibration_chart, decision_curve, lift_chart
from glmcore.errors import upper_first
from glmcore.explain.labels import mean_title, outcome_levels
from glmcore.explain.numbers import fixed, interval, percent, short
from glmcore.explain.validation import (
    MEASURES,
    by_horizon,
    format_measure,
    measure_title,
    method_sentence,
    reading_sentences,
    verdict_sentence,
)
from glmcore.formula.syntax import names_in
from glmcore.models.model import Model
from glmcore.preparation.new_rows import NewRows
from glmcore.tables.classification import Ranking
from glmcore.ui.components.escaping import escape_markdown, tag
from glmcore.ui.components.exhibit_log import record_call, show_table
from glmcore.ui.components.second_file import second_file
from glmcore.ui.components.widgets import NOTHING, draw_chart, fold, pick_one
from glmcore.ui.server.rerun_scheduler import flush_messages
from glmcore.ui.session.table_cache import Result, Source
from glmcore.ui.session.workspace import Workspace
from glmcore.validation import confusion, summaries
from glmcore.validation.horizon import horizon_range
from glmcore.validation.inseparable import is_split_by_time
from glmcore.validation.schemes import Validation, run_validation, why_no_bootstrap
from glmcore.validation.settings import BOOTSTRAP, CROSS_VALIDATION, HOLD_OUT, Scheme

HEIGHT = 250
MOST_ROWS_UNASKED = 20_000
SECOND_FILE = "second file"
WAYS = {
    BOOTSTRAP: "Bootstrap",
    CROSS_VALIDATION: "Cross-validation",
    HOLD_OUT: "Hold-out",
    SECOND_FILE: "A second file",
}
SHARES = {"10%": 0.1, "20%": 0.2, "25%": 0.25, "33%": 1 / 3, "50%": 0.5}


def validation_panel(work: Workspace, result: Result) -> None:
    model, second = result.model, None
    usual = Scheme().for_model(model)
    ways = [way for way in WAYS if way != BOOTSTRAP or not why_no_bootstrap(model)]
    with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
        pills = partial(st.pills, format_func=WAYS.__getitem__, required=True, label_visibility="collapsed")
        way = pick_one("Score it by", f"validate-by-{usual.method}", ways, str(usual.method), pills)
        scheme = _choose_scheme(work, result, way, usual)
    if way == SECOND_FILE:
        with st.columns([1.2, 1])[0]:
            used = (*model.design.formula.names, model.spec.weights)
            needed = [name for name in used if name and name in model.table]
            if (second := second_file(work, result, needed)) is None:
                return
    elif model.n > MOST_ROWS_UNASKED and not st.toggle("Refit and validate, which takes a while", key="validate-large"):
        return
    found, summary = _run_validation(work, result, second, scheme)
    st.html(tag("p.conclusion", verdict_sentence(found)))
    left, right = st.columns([1.25, 1], gap="large")
    with left:
        _measures_table(found)
        _record(found, "validate", level=found.level)
    if "auc" in found.table.index:
        _classification_results(result, found, summary, right)
    elif found.ranked:
        with right:
            _calibration_plot(model, found, summary)
    elif model.categories:
        with right:
            _category_confusion(found, outcome_levels(model))
    else:
        is_rate = found.forecasts.exposures is not None
        title = mean_title(model) + " per unit of exposure" * is_rate
        with right:
            chart = lift_chart(summaries.lift(found.forecasts), title, "exposure" if is_rate else "rows")
            draw_chart(chart, HEIGHT + 30, "lift")


def _choose_scheme(work: Workspace, result: Result, way: str, usual: Scheme) -> Scheme:
    """Draw the options of validation, and return the scheme. They stay in `work`, as a closed fold forgets them."""
    columns = result.columns.among(result.columns.first_names)
    response = names_in(result.model.design.formula.response)
    groups = [c.name for c in columns if c.varies and (c.is_text or c.is_whole) and c.name not in response]
    periods = [c.name for c in columns if c.varies and (c.is_ordered or not c.is_text)]
    chosen, is_series = work.validation_scheme, is_split_by_time(result.model)
    first, last = horizon_range(result.model) if usual.horizon is not None else (np.nan, np.nan)
    scheme = replace(
        chosen,
        method=None if way == SECOND_FILE else way,
        groups=chosen.groups if chosen.groups in groups and not is_series else None,
        horizon=chosen.horizon if chosen.horizon is not None and first <= chosen.horizon <= last else None,
        period=chosen.period if way == HOLD_OUT and chosen.period in periods else None,
    )

    def option(label: str, field: str, values: dict[str, object]) -> None:
        names, key = list(values), f"validate-{field}"
        present = next(name for name, value in values.items() if value == getattr(scheme, field))

        def apply() -> None:
            work.validation_scheme = replace(work.validation_scheme, **{field: values[st.session_state[key]]})  # type: ignore[arg-type]

        st.session_state[key] = present
        titles = {name: result.columns.labels.title(name).removeprefix(NOTHING) for name in names}
        st.selectbox(label, names, key=key, on_change=apply, format_func=titles.__getitem__, width=280)

    def apply_horizon() -> None:
        work.validation_scheme = replace(work.validation_scheme, horizon=st.session_state["validate-horizon"])

    def options() -> None:
        if usual.horizon is not None:
            st.session_state["validate-horizon"] = usual.horizon if scheme.horizon is None else scheme.horizon
            label, step = "Judge the risk by time", 10 ** np.floor(np.log10(last / 10))
            st.number_input(
                label,
                first,
                last,
                step=float(step),
                format="%g",
                key="validate-horizon",
                on_change=apply_horizon,
                width=280,
            )
        if way == HOLD_OUT:
            option("Share to hold out", "share", dict(SHARES))
            default = f"The model's own: {usual.groups}" if is_series else "Nothing: at random"
            option("The latest by", "period", {NOTHING + default: None} | {name: name for name in periods})
        if is_series:
            return
        own = f"The model's own: {usual.groups}" if usual.groups else "Nothing"
        option("Keep together the rows of each", "groups", {NOTHING + own: None} | {name: name for name in groups})
        if way != SECOND_FILE and scheme.period is None:
            option("Seed", "seed", {str(seed): seed for seed in range(5)})

    if way == HOLD_OUT or not is_series:
        fold(st.popover, "Options", "validation", options)
    return scheme


def _run_validation(
    work: Workspace, result: Result, second: tuple[Source, NewRows] | None, scheme: Scheme
) -> tuple[Validation, Any]:
    """The validation and its `_summary`, worked out under a progress bar and kept with the visitor."""
    file, new = second or (None, None)
    key = result.identity, file and file.key, scheme, work.view.level
    place, last_shown = st.empty(), [0.0]

    def progress(share: float) -> None:
        if share - last_shown[0] >= 0.05:
            last_shown[0] = share
            place.progress(share, "Refitting…")

    def validate() -> tuple[Validation, Any]:
        if result.model.n > MOST_ROWS_UNASKED:
            flush_messages()
        found = run_validation(result.model, new and new.table, scheme, work.view.level, progress)
        found = replace(found, notes=(*(new.notes if new else ()), *found.notes))
        place.empty()
        return found, _summary(result.model, found)

    return work.kept("validation", key, validate)


def _summary(model: Model, found: Validation) -> Ranking | pd.DataFrame | None:
    """What the plots are drawn from, where that takes a while to work out."""
    if found.horizon is not None:
        return summaries.risk_calibration(found.forecasts, found.horizon, found.level)
    if found.ranked == "sets":
        return summaries.chance_calibration(found.forecasts)
    if found.ranked and not model.stratified:
        return summaries.median_calibration(model, found.forecasts, found.level)
    return summaries.rank_forecasts(found.forecasts) if "auc" in found.table.index else None


def _calibration_plot(model: Model, found: Validation, figures: pd.DataFrame | None) -> None:
    if figures is None or figures.empty:
        return
    if found.horizon is not None:
        titles = f"Calibration {by_horizon(found)}", "Predicted risk", "Kaplan–Meier risk", "linear"
    elif found.ranked == "sets":
        titles = "Calibration within sets", "Predicted chance of being a case", "Observed share", "linear"
    else:
        scale = "log" if model.link.name == "log" else "linear"
        titles = "Calibration", f"Predicted median of {model.response_title}", "Median fitted to the outcomes", scale
    draw_chart(calibration_chart(figures, *titles), HEIGHT + 30, "calibration")


def _measures_table(found: Validation) -> None:
    rows = []
    for name, (apparent, estimate, low, high) in found.table.iterrows():
        title, write = measure_title(found, str(name)), partial(format_measure, str(name))
        reading = MEASURES[str(name)][1].format(level=percent(found.level))
        rows.append([title, write(apparent), write(estimate), interval(low, high, write), reading])
    header = ["Measure", "Apparent", "Validated", f"{percent(found.level)} interval", ""]
    notes = [" ".join([method_sentence(found), *reading_sentences(found), *found.notes])]
    show_table("Validation", header, rows, found.table, {4}, notes, verdict_sentence(found))


def _classification_results(result: Result, found: Validation, ranking: Ranking, beside: DeltaGenerator) -> None:
    """Draw a binary model's threshold slider and confusion table, and its calibration, ROC and net benefit curves."""
    rate = ranking.events.sum() / (ranking.events.sum() + ranking.others.sum())
    step, top = (0.01, 0.99) if ranking.probabilities[0] > 0.2 else (0.001, 0.2)
    with beside:
        usual = float(np.clip(round(rate / step) * step, step, top))
        label = escape_markdown(f"Act when P({result.model.response_title}) is at least")
        threshold = st.slider(label, step, top, usual, step, f"%.{2 + (step < 0.01)}f", key=f"threshold-{step}")
        cells = (table := confusion.of_events(ranking, threshold)).to_numpy()
        rates = [
            f"{name} {fixed(100 * cells[i, i] / total)}%"
            for i, name in enumerate(("Sensitivity", "specificity"))
            if (total := cells[:, i].sum())
        ]
        model, everyone = 100 * summaries.net_benefit(ranking, np.array([threshold])).iloc[0]
        worth = (
            f"Net benefit is {fixed(model)} true positives for each 100 cases, against {fixed(everyone)} "
            "for treating all and 0 for treating none."
        )
        _confusion_table(f"Classification at {short(threshold)}", table, [f"{upper_first(', '.join(rates))}. {worth}"])
        _record(found, "confusion_table", threshold=threshold)
    with st.container(horizontal=True, key="plot-grid"):
        draw_chart(binary.calibration_plot(ranking), HEIGHT, "calibration")
        if ranking.events.any() and ranking.others.any():
            draw_chart(binary.roc_plot(ranking, threshold), HEIGHT, "roc")
            draw_chart(decision_curve(ranking, threshold), HEIGHT, "benefit")


def _category_confusion(found: Validation, categories: tuple[str, ...]) -> None:
    table = confusion.of_categories(found.forecasts, categories)
    commonest = table.sum() / table.to_numpy().sum()
    baseline = f"Always saying {commonest.idxmax()} would be right for {format_measure('accuracy', commonest.max())}."
    _confusion_table("Likeliest category against the observed one", table, [baseline])
    _record(found, "confusion_table")


def _record(found: Validation, function: str, **arguments: float) -> None:
    """Note the call that gives the last table, unless it scores a second file."""
    if found.scheme is not None:
        record_call(function, **arguments, **{name: v for name, v in vars(found.scheme).items() if v is not None})


def _confusion_table(title: str, table: pd.DataFrame, notes: list[str]) -> None:
    rows = [[f"Predicted {name}", *(fixed(count, 0) for count in counts)] for name, *counts in table.itertuples()]
    show_table(title, ["", *(f"Was {name}" for name in table.columns)], rows, table, notes=notes)
