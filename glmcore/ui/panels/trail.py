"""The models that remedies led through, and each effect under every one of them."""

from collections.abc import Sequence
from itertools import chain

import pandas as pd
import streamlit as st

from glmcore.charts.comparison import interval_plot, interval_plot_height
from glmcore.diagnosis.trail import FIRST, TrailStep, followed_columns, followed_effects
from glmcore.explain.numbers import percent
from glmcore.explain.trail import Trail
from glmcore.formula.syntax import names_in
from glmcore.models.model import Model, ModelSpec
from glmcore.saving.choices import PageModel
from glmcore.study import Study
from glmcore.ui.components.escaping import tag
from glmcore.ui.components.exhibit_log import record_call, show_table
from glmcore.ui.components.widgets import draw_chart, select_one
from glmcore.ui.session.table_cache import Result
from glmcore.ui.session.workspace import Workspace

MOST_REMEMBERED = 16
BY_HAND = "Your own changes"


def trail_steps(work: Workspace) -> list[TrailStep]:
    """The models from before the first remedy to the present one. Empty if no remedy led here."""
    stops: list[TrailStep] = []
    if work.analysis is None or not _is_of_present_response(work, work.model):
        return []
    for remedy in work.analysis.remedies:
        if _is_of_present_response(work, remedy.before) and _is_of_present_response(work, remedy.after):
            stops += _step_to_reach(stops, remedy.before.spec)
            only_fills = remedy.after.spec.on_complete_rows == remedy.before.spec  # which chooses no term
            stops.append(TrailStep(remedy.label, remedy.after.spec, suggested=not (remedy.is_declared or only_fills)))
    return stops + _step_to_reach(stops, work.spec) if stops and work.spec else []


def _step_to_reach(stops: list[TrailStep], spec: ModelSpec) -> list[TrailStep]:
    """The step that takes the trail to a spec that no remedy made, or none if it is there already."""
    return [] if stops and stops[-1].spec == spec else [TrailStep(BY_HAND if stops else FIRST, spec, suggested=False)]


def _is_of_present_response(work: Workspace, model: PageModel | None) -> bool:
    source, formula = work.source, work.formula
    if not (model and work.model and source and formula) or model.tabulation != work.model.tabulation:
        return False
    earlier = source.read(model.spec.formula)
    return earlier is not None and names_in(earlier.response) == names_in(formula.response)


def build_trail(work: Workspace, result: Result, stops: Sequence[TrailStep]) -> Trail:
    """The trail of effects under each model. Only the small tables are cached, so that it holds no fits in memory."""
    source, level, study = work.source, work.view.level, work.study
    assert source is not None

    def model_of(spec: ModelSpec) -> Model:
        at_hand = (each for each in (result, work.previous_fit) if each and each.columns is source.columns)
        return (next((each for each in at_hand if each.spec == spec), None) or source.fit(spec)).model

    known: dict[object, pd.DataFrame] = work.fits.get("trail", {})
    effects = {}
    for spec in dict.fromkeys(stop.spec for stop in stops):
        if (key := (source.key, spec, level, study.effects)) not in known:
            known = known | {key: followed_effects(model_of, spec, level, study)}
        effects[spec] = known[key]
    work.fits["trail"] = dict(list(known.items())[-MOST_REMEMBERED:])
    return Trail.of(
        stops, [effects[stop.spec] for stop in stops], result.columns, followed_columns(result.model, study)[1]
    )


def trail_panel(work: Workspace, result: Result) -> None:
    trail = build_trail(work, result, trail_steps(work))
    left, right = st.columns([1, 1.3], gap="large")
    with left:
        steps = (tag("li", stop.label) for stop in trail.stops)
        outcome = [tag("p", tag("b", "From first to last, "), f"{text}.") for text in [trail.conclusions()] if text]
        st.html(tag("div.prose", tag("ol", *steps), *outcome, tag("p.quiet.small", trail.caution())))
    if not trail.by_effect:
        return
    with right:
        _effect_along_trail(trail, work.view.level, work.study)
    title = f"Average effects under each model, with {percent(work.view.level)} intervals"
    show_table(title, trail.header(), trail.rows(), trail.table, words={1}, notes=trail.notes(), headed=True)
    models, columns = (
        [result.stored_identity(s.spec) for s in trail.stops],
        followed_columns(result.model, work.study)[0],
    )
    record_call("effects_by_model", models=models, level=work.view.level, columns=columns)


def _effect_along_trail(trail: Trail, level: float, study: Study) -> None:
    labels = list(trail.by_effect)
    changed = (label for label in labels if trail.fates[label] not in ("holds", "never clear"))
    asked = (label for label in labels if trail.by_effect[label]["column"].isin(study.effects).any())
    usual = next(chain(asked, changed, labels))
    label = select_one("Effect", f"trail-effect-{labels.index(usual)}", labels, usual, width=300)
    rows = trail.by_effect[label].dropna(subset="response")
    response = rows["response"].iloc[-1]
    shown = rows[rows["response"] == response]
    names = [f"{i}. {trail.stops[i - 1].label}" for i in shown.index]
    hint = f"{percent(level)} intervals" + ". Models on another scale are in the table" * (len(shown) < len(rows))
    chart = interval_plot(
        names, shown, (f"{label}, under each model", hint, f"Average change in {trail.labels.of_term(response)}")
    )
    draw_chart(chart, interval_plot_height(len(names)), "trail")
