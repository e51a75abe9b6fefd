"""The sidebar: what is needed for every model in sight, and the rest folded away."""

from functools import partial

import streamlit as st

from glmcore.charts.residuals import KINDS
from glmcore.effects.scenario import predictors_of
from glmcore.explain.numbers import percent
from glmcore.families import Kind
from glmcore.formula import editing
from glmcore.formula.terms import Formula
from glmcore.models.penalised.build import takes_penalty
from glmcore.ui.components.escaping import tag
from glmcore.ui.components.widgets import choice, control, fold
from glmcore.ui.controls.censoring import limit_controls, start_control, strata_control
from glmcore.ui.controls.dispersion_formula import dispersion_control
from glmcore.ui.controls.files import data_chooser, data_uploader
from glmcore.ui.controls.groups import groups_control, mixed_model_options
from glmcore.ui.controls.missing import has_gaps_to_fill, missing_controls
from glmcore.ui.controls.penalty import penalty_controls
from glmcore.ui.controls.predictors import interaction_control, predictor_control, shape_controls
from glmcore.ui.controls.response import (
    exposure_control,
    family_options,
    is_count_model,
    response_control,
    weights_and_errors,
)
from glmcore.ui.controls.study import study_controls
from glmcore.ui.session.workspace import Workspace

LEVELS = [0.5, 0.8, 0.9, 0.95, 0.99, 0.999]


def sidebar(work: Workspace) -> None:
    assert work.source is not None
    columns, example = work.source.columns, work.source.example
    data_chooser(work)
    table = work.source.table
    st.html(tag("p.quiet.small", example.about if example else f"{len(table):,} rows and {table.shape[1]:,} columns."))
    with st.container(key="compact-upload"):
        data_uploader(work)
    if work.model_page.controls is not None:
        work.model_page.controls()
    else:
        response_control(work, columns)
    spec, formula = work.spec, work.formula
    if spec is None or formula is None:
        return
    if work.model_page.controls is None:
        predictor_control(work, formula, columns)
        groups_control(work, spec, formula, work.source)
        if formula.strata_terms or work.family.has_baselines or _can_be_matched(work, formula):
            strata_control(work, formula, columns)
        if is_count_model(spec):
            exposure_control(work, spec, formula, columns)
        fold(st.expander, "The study", "study", partial(study_controls, work, formula, work.source))
        if has_gaps_to_fill(spec, formula, columns):
            fold(st.expander, "Missing values", "missing", partial(missing_controls, work, spec, formula, columns))
        if predictors := columns.among(predictors_of(formula)):
            shapes = partial(shape_controls, work, formula, predictors), partial(interaction_control, work, formula)
            fold(st.expander, "Shapes and interactions", "shapes", *shapes)
        if takes_penalty(work.family) and (spec.penalty or len(predictors) > 1):
            fold(st.expander, "Penalty", "penalty", partial(penalty_controls, work, spec, formula, columns))
        options = [
            partial(family_options, work, spec, columns),
            partial(dispersion_control, work, spec, formula, columns),
            *[partial(mixed_model_options, work, spec, formula)] * bool(formula.random or spec.correlation),
        ]
        if work.model_page.family.kind is Kind.TIME:
            options.append(partial(start_control, work, formula, columns))
        elif spec.family in ("gaussian", "lognormal"):
            fold(st.expander, "Floor and ceiling", "limits", partial(limit_controls, work, formula, columns))
        # By the page's own family, since a fold shuts when its title changes.
        third = "method" if formula.random else "spread" if work.model_page.family.takes_dispersion_formula else ""
        fold(st.expander, f"Family, link and {third}" if third else "Family and link", "family", *options)
        title = (
            "Weights and errors"
            if is_count_model(spec) or work.model_page.family.kind is Kind.TIME
            else "Exposure, weights and errors"
        )
        fold(st.expander, title, "rows", partial(weights_and_errors, work, spec, formula, columns))
    fold(st.expander, "Intervals and residuals", "view", partial(_view_options, work))


def _can_be_matched(work: Workspace, formula: Formula) -> bool:
    """Whether this is the page for yes or no, with a row for each person and no groups."""
    is_plain = work.family.name == "binomial" and not (formula.random or editing.outcome_of(formula).trials)
    return is_plain and work.model_page.family.name == "binomial"


def _view_options(work: Workspace) -> None:
    view = work.view
    slider = partial(st.select_slider, options=sorted({*LEVELS, view.level}), format_func=percent)
    control(slider, "Confidence level", "level", view.level, lambda level: work.change_view(level=level))
    box = partial(choice, titles=KINDS, none="Best for the family")
    box("Residuals to plot", "residual", view.residual, list(KINDS), lambda kind: work.change_view(residual=kind))
