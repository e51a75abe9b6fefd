"""One effect under every family and link that could be defended."""

from collections.abc import Iterator
from functools import partial

import pandas as pd
import streamlit as st

from glmcore.charts.comparison import interval_plot, interval_plot_height
from glmcore.comparison.alternatives import alternative_specs, comparable_aics, fit_alternative
from glmcore.effects.average import quartile_effects
from glmcore.effects.counterfactuals import Counterfactuals
from glmcore.errors import listing
from glmcore.explain.averages import quartile_effect_labels
from glmcore.explain.comparison import sensitivity_sentence
from glmcore.explain.labels import effect_title, model_title
from glmcore.explain.numbers import fixed, interval, number, percent
from glmcore.models.model import ModelSpec
from glmcore.ui.compare.common import open_chosen_model, show_current_model
from glmcore.ui.components.escaping import html_table, tag
from glmcore.ui.components.exhibit_log import record_call, show_table
from glmcore.ui.components.widgets import draw_chart, select_titled
from glmcore.ui.panels.estimates import with_category
from glmcore.ui.panels.verdict import failed_checks, verdict_title
from glmcore.ui.session.table_cache import Result
from glmcore.ui.session.workspace import Workspace


def families_panel(work: Workspace) -> None:
    """Draw one predictor's average effect under each defensible family and link, with their AICs and verdicts."""
    result, level = show_current_model(work), work.view.level
    model = result.model
    if not (names := work.study.effects_first(Counterfactuals(model).mean_predictors)):
        st.html(tag("p.empty", "The model's mean has no predictors, so it has no effect to compare."))
        return
    with st.container(horizontal=True):
        column = select_titled("The effect of", "sensitive-column", names, names[0], model.labels.title)
        options = _effects_by_label(result, column, level).index.tolist()
        usual = options[max(len(model.categories) - 1, 0)]  # the highest category rises with the response
        label = select_titled("Which", "sensitive-effect", options, usual, str) if len(options) > 1 else usual
    answer, (left, right) = st.empty(), st.columns([1.15, 1], gap="large")
    place, header = left.empty(), ["Model", "Effect", f"{percent(level)} interval", "AIC", "Verdict"]
    shown, effects, rows, lacking = [], [], [], []
    for each in _alternative_fits(work, result):
        if column not in each.inputs.predictors:
            lacking.append(model_title(each.spec))
            continue
        shown.append(each)
        effects.append(effect := _effects_by_label(each, column, level).loc[label])
        span = interval(effect["conf_low"], effect["conf_high"])
        rows.append([model_title(each.spec), number(effect["estimate"]), span, "", verdict_title(work, each)])
        place.html(html_table(header, rows, words={4}))
    titles, reasons = [row[0] for row in rows], dict[str, list[str]]()
    aics, obstacles = zip(*comparable_aics([each.model for each in shown]), strict=True)
    for row, aic, obstacle in zip(rows, aics, obstacles, strict=True):
        row[3] = fixed(aic)
        reasons.setdefault(obstacle, []).append(row[0])
    table = pd.DataFrame(effects, pd.Index(titles, name="model")).assign(aic=aics, note=obstacles)
    healthy = [not any(f.status in ("warning", "serious") for f in failed_checks(work, each)) for each in shown]
    category = f"{model.response_title} = {model.category_title(table['category'].iloc[0])}" if model.categories else ""
    conclusion = sensitivity_sentence(table["conf_low"].tolist(), table["conf_high"].tolist(), healthy, category)
    answer.html(tag("p.conclusion", conclusion))
    with place:
        notes = [f"{'; '.join(some)}: {reason}" for reason, some in reasons.items() if reason]
        name = model.labels.title(column)
        if lacking:
            notes.append(f"Left out, as they have no zero part and so no effect of {name}: {listing(lacking, 9)}.")
        lead = f"Does the effect of {name} in {result.spec.formula} depend on the model? {conclusion}"
        show_table(f"{label}, under each model", header, rows, table, {4}, notes, lead)
        identities = [each.stored_identity() for each in shown]
        record_call("effects_by_model", models=identities, level=level, columns=[column])
        record_call("compare", models=identities)
    unit = "probability" if model.categories else effect_title(model)
    with right:
        heading = label, "The average change, which every model has in the same units", f"Change in {unit}"
        draw_chart(interval_plot(titles, table, heading), interval_plot_height(len(titles)), "by-family")
    if len(shown) > 1:
        with left, st.popover("Open one", type="tertiary"):
            for title, each in zip(titles, shown, strict=True):
                chosen = work, each.spec, f"Choose {title} among the families", each.model.cases
                st.button(title, on_click=open_chosen_model, args=chosen, type="tertiary")


def _effects_by_label(result: Result, column: str, level: float) -> pd.DataFrame:
    """The column's average effects on the response, indexed by their labels."""
    table = result.kept(("effect of", column, level), partial(quartile_effects, result.model, [column], level))
    return table.set_axis(with_category(quartile_effect_labels(table, result.columns), table, result.model))


def _alternative_fits(work: Workspace, result: Result) -> Iterator[Result]:
    """Yield this fit, then its rivals under other families. Being whole models, they are kept with the visitor."""
    fits = work.kept("alternatives", result, dict[ModelSpec, Result | None])
    yield result
    for spec in alternative_specs(result.spec, result.model):
        if spec not in fits:
            model = fit_alternative(spec, result.model)
            fits[spec] = Result(spec, model, result.columns) if model else None
        if (fit := fits[spec]) is not None:
            yield fit
