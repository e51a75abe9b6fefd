"""The five tabs under a model, by what a user wants. Each offers only the views that apply."""

from collections.abc import Callable

import streamlit as st

from glmcore.effects.moderation import interacting_pairs
from glmcore.effects.scenario import leading_predictors
from glmcore.tables.missing import has_gaps
from glmcore.ui.app.error_boundary import guarded
from glmcore.ui.components.save_button import with_save_button
from glmcore.ui.components.widgets import pick_one
from glmcore.ui.panels import effects
from glmcore.ui.panels.checks import checks_panel
from glmcore.ui.panels.details import data_panel, summary_panel
from glmcore.ui.panels.export import export_panel
from glmcore.ui.panels.groups import group_effects_panel
from glmcore.ui.panels.hand_over import hand_over_panel
from glmcore.ui.panels.interactions import slopes_view, subgroups_view
from glmcore.ui.panels.means import marginal_means_view
from glmcore.ui.panels.missing import missing_panel
from glmcore.ui.panels.new_rows import new_rows_panel
from glmcore.ui.panels.paper import crude_panel, table_one_panel
from glmcore.ui.panels.penalty import fitted_curve_view, kept_terms_view
from glmcore.ui.panels.repeated import visits_panel
from glmcore.ui.panels.sentences import sentences_panel
from glmcore.ui.panels.shapes import power_panel, smooths_panel
from glmcore.ui.panels.trail import trail_panel, trail_steps
from glmcore.ui.panels.validation import validation_panel
from glmcore.ui.panels.verdict import draw_last_remedy
from glmcore.ui.session.table_cache import Result
from glmcore.ui.session.workspace import Workspace

# By title: what draws a view, and whether it applies. The first that does is shown unasked.
Views = dict[str, tuple[Callable[[Workspace, Result], None], object]]


def _results(work: Workspace, result: Result) -> Views:
    model = result.model
    return {
        "Smooths": (smooths_panel, model.smooths),
        "Power": (power_panel, "power" in model.shape and model.errors and not model.imputation),
        "Terms kept": (kept_terms_view, model.penalty and model.penalty.mixing),
        "In words": (sentences_panel, True),
        "Fitted curve": (fitted_curve_view, model.penalty and model.penalty.has_path),
        "Over time": (visits_panel, model.correlation),
        "Groups": (group_effects_panel, model.is_mixed),
        "Summary": (summary_panel, True),
        "Data": (data_panel, True),
    }


def _checks(work: Workspace, result: Result) -> Views:
    return {
        "Findings": (checks_panel, True),
        "Missing values": (missing_panel, has_gaps(result.model)),
        "Trail": (trail_panel, trail_steps(work)),
    }


def _effects(work: Workspace, result: Result) -> Views:
    model, names = result.model, result.inputs.predictors
    if model.penalty:  # the others are read by their intervals
        return {"Average effects": (effects.average_effects_view, leading_predictors(model, only_kept=True))}
    varies = len(names) > 1 and (interacting_pairs(model) or model.link.name != "identity" or model.smooths)
    return {
        "Average effects": (effects.average_effects_view, names),
        "Tests of terms": (effects.term_tests_view, names),
        "Means and contrasts": (marginal_means_view, any(map(result.inputs.levels, names))),
        "Slopes by level": (slopes_view, varies),
        "Subgroups": (subgroups_view, names and model.predictions.averaging_scale == "link"),
        "Risks": (effects.risks_view, (model.is_share or model.gives_risk_ratios) and names),
        "Dose for a response": (effects.effective_doses_view, effects.is_bioassay(result)),
    }


def _prediction(work: Workspace, result: Result) -> Views:
    return {
        "New rows": (new_rows_panel, True),
        "Validation": (validation_panel, True),
        "Hand over": (hand_over_panel, result.inputs.predictors),
    }


def _paper(work: Workspace, result: Result) -> Views:
    formula = result.model.design.formula
    return {
        "Report and files": (export_panel, True),
        "Table 1": (table_one_panel, True),
        "Crude and adjusted": (
            crude_panel,
            len(formula.all_terms) > max(len(formula.all_smooths), 1) and result.model.errors,
        ),
    }


TABS = {"Results": _results, "Checks": _checks, "Effects": _effects, "Prediction": _prediction, "Paper": _paper}


def result_tabs(work: Workspace, result: Result) -> None:
    for place, (name, views) in zip(st.tabs(list(TABS), key="tab", on_change="rerun"), TABS.items(), strict=True):
        if place.open:
            with place, with_save_button(work, result):
                _draw_view(work, result, name, views(work, result))


def keep_open_tab() -> None:
    """Streamlit forgets a widget that a rerun does not draw, unless its state is set by hand."""
    for key in st.session_state.keys() & {"tab", *(f"{name.lower()}-view" for name in TABS)}:
        st.session_state[key] = st.session_state[key]


def _draw_view(work: Workspace, result: Result, tab: str, views: Views) -> None:
    if not (offered := [name for name, (_, applies) in views.items() if applies]):
        st.caption("The model has no predictors.")
        return
    chosen = pick_one("Show", f"{tab.lower()}-view", offered, offered[0], st.pills) if offered[1:] else offered[0]
    if tab == "Checks" and chosen != "Trail":
        draw_last_remedy(work, result, "-in-checks")
    guarded(views[chosen][0])(work, result)
