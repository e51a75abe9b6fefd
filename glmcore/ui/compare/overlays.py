"""The pinned models' curves and rootograms on one pair of axes, as far as their columns mean the same."""

import streamlit as st

from glmcore.charts.comparison import overlaid_curves
from glmcore.charts.counts import overlaid_rootograms
from glmcore.charts.curve import CurveView
from glmcore.comparison.common_rows import differ_in_rows
from glmcore.comparison.lineage import column_history
from glmcore.diagnosis import rootogram
from glmcore.effects.scenario import Scenario
from glmcore.errors import listing
from glmcore.explain.labels import outcome_title
from glmcore.formula.syntax import names_in
from glmcore.labels import told_apart
from glmcore.models.model import Model
from glmcore.ui.components.escaping import tag
from glmcore.ui.components.widgets import draw_chart, select_titled
from glmcore.ui.session.table_cache import Result
from glmcore.ui.session.workspace import Workspace


def overlaid_charts(work: Workspace, results: dict[str, Result]) -> None:
    """Draw the fitted curves and rootograms of the pins that share the commonest response."""
    responses = {name: _response_identity(result.model) for name, result in results.items()}
    commonest = max(responses.values(), key=list(responses.values()).count)
    alike = {name: result for name, result in results.items() if responses[name] == commonest}
    if converged := {name: result for name, result in alike.items() if result.model.converged}:
        _draw_curves(work, converged)
        _draw_rootograms({name: result.model for name, result in converged.items()})
    first, result = next(iter(alike.items()))
    reason = f"Only the models of {result.model.original_title} as {first} has it are drawn"
    _say_left_out(reason, [name for name in results if name not in alike])


def _response_identity(model: Model) -> object:
    return model.original_name, model.categories, column_history(model.recipe, names_in(model.design.formula.response))


def _draw_curves(work: Workspace, results: dict[str, Result]) -> None:
    if not (names := list(dict.fromkeys(name for result in results.values() for name in result.inputs.predictors))):
        return
    titles = {name: each.columns.labels.title(name) for each in results.values() for name in each.inputs.predictors}
    model, category = next(iter(results.values())).model, None
    with st.container(horizontal=True):
        column = select_titled("Curves along", "compare-along", names, names[0], told_apart(titles).__getitem__)
        if categories := model.categories:
            category = select_titled("Category", "compare-category", categories, categories[-1], model.category_title)
    histories = {name: column_history(result.recipe, [column]) for name, result in results.items()}
    first = next(name for name, result in results.items() if column in result.inputs.predictors)
    others = [name for name in results if column in results[name].inputs.values and histories[name] != histories[first]]
    drawn = {name: result for name, result in results.items() if name not in others}
    # A model of numbers can be drawn at another's levels, but not the other way round.
    users = (name for name, result in drawn.items() if column in result.inputs.values)
    lead = max(users, key=lambda name: len(drawn[name].inputs.levels(column)))
    models = {name: (result.model, result.inputs) for name, result in drawn.items()}
    chart = overlaid_curves(models, lead, _scenarios(drawn), CurveView(column, level=work.view.level), category or None)
    draw_chart(chart, 290, "overlaid-curves")
    _say_left_out(f"The curves are along {titles[column]} as the steps of {first} make it", others)


def _scenarios(results: dict[str, Result]) -> dict[str, Scenario]:
    """Each model's typical values. All hold a column at one value, unless their steps make it differently."""
    held, scenarios = dict[object, float | str](), {}
    for name, result in results.items():
        typical = result.inputs.scenario({}).items()
        shared = {key: held.setdefault((key, column_history(result.recipe, [key])), value) for key, value in typical}
        scenarios[name] = result.inputs.scenario(shared)
    return scenarios


def _draw_rootograms(models: dict[str, Model]) -> None:
    if bars := {name: table for name, model in models.items() if (table := rootogram(model)) is not None}:
        first = next(iter(bars))
        others = [name for name in bars if differ_in_rows(models[first], models[name])]
        drawn = {name: table for name, table in bars.items() if name not in others}
        draw_chart(overlaid_rootograms(drawn, outcome_title(models[first])), 240, "overlaid-rootograms")
        _say_left_out(f"The counts are those of the rows that {first} was fitted to", others)


def _say_left_out(reason: str, names: list[str]) -> None:
    if names:
        st.html(tag("p.quiet.small", f"{reason}, which leaves out {listing(names, 8)}."))
