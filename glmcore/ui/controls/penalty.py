"""The choice of a penalty, and the slider of its strength."""

from dataclasses import replace
from functools import partial
from typing import Any

import streamlit as st

from glmcore.effects.scenario import predictors_of
from glmcore.errors import upper_first
from glmcore.explain.penalty import TITLES, strength_text
from glmcore.formula.terms import Formula
from glmcore.models.model import Model, ModelSpec
from glmcore.models.penalised.build import why_no_penalty
from glmcore.models.spec import PENALTY_FIELDS
from glmcore.preparation.columns import Columns
from glmcore.ui.components import drag_preview
from glmcore.ui.components.escaping import tag
from glmcore.ui.components.widgets import choice, column_choice, columns_choice, control
from glmcore.ui.session.table_cache import MOST_OFFERED
from glmcore.ui.session.workspace import Workspace

ABOUT = (
    "A penalty shrinks the coefficients, so that a model with many predicts new rows better. The lasso also drops "
    "some, the ridge keeps all, and the elastic net lies between. The model then has no intervals or p-values."
)


def set_penalty(work: Workspace, kind: str | None) -> None:
    """Change the penalty. A first one spares the effects in question and the confounders."""
    assert work.spec is not None and work.formula is not None
    if kind is None:
        spec = work.spec.without_penalty
    elif work.spec.penalty:
        spec = replace(work.spec, penalty=kind, strength=None, mixing=None)
    else:
        spec = replace(work.spec, penalty=kind, unpenalised=work.study.spared(predictors_of(work.formula)))
    work.change(**{name: getattr(spec, name) for name in PENALTY_FIELDS})


def offer_lasso(work: Workspace) -> None:
    """Draw a button that penalises a model which has too many coefficients, if it can be."""
    if work.spec and work.formula and not (work.spec.penalty or why_no_penalty(work.spec, work.formula, work.family)):
        st.button("Use the lasso", key="use-lasso", on_click=partial(set_penalty, work, "lasso"), type="primary")


def penalty_controls(work: Workspace, spec: ModelSpec, formula: Formula, columns: Columns) -> None:
    if not spec.penalty and (why := why_no_penalty(spec, formula, work.family)):
        st.html(tag("p.quiet.small", why))
        return
    titles = {name: upper_first(title) for name, title in TITLES.items()}
    choice("Penalty", "penalty", spec.penalty, list(TITLES), partial(set_penalty, work), titles, "None", help=ABOUT)
    if not spec.penalty:
        return
    if spec.penalty == "elastic_net":
        slider = partial(st.slider, min_value=0.0, max_value=1.0, step=0.05, help="0 is the ridge, and 1 the lasso.")
        control(
            slider,
            "Mixing",
            "mixing",
            spec.lasso_share,
            lambda share: work.change(mixing=round(share, 2), strength=None),
        )
    if spec.penalty != "ridge":
        hint = "All of a factor's levels, or of a curve's parts, stay or leave together. glmnet takes each alone."
        whole = partial(st.toggle, help=hint)
        control(
            whole,
            "Keep or drop each term whole",
            "whole-terms",
            bool(spec.factors),
            lambda on: work.change(factors="whole" if on else None, strength=None),
        )
    offered = list(dict.fromkeys([*spec.unpenalised, *predictors_of(formula)[:MOST_OFFERED]]))
    columns_choice(
        "Not penalised",
        "unpenalised",
        list(spec.unpenalised),
        offered,
        lambda names: work.change(unpenalised=tuple(names)),
        placeholder="None",
    )
    hint = "Rows that belong together are held out together. Otherwise the model would seem to predict too well."
    column_choice(
        "Groups to keep whole",
        "whole-groups",
        spec.cluster,
        columns.names,
        work.setter("cluster"),
        none="None",
        help=hint,
    )
    if spec.folds:
        column_choice("Folds", "folds", spec.folds, columns.names, work.setter("folds"), none="Ten, at random")


def strength_slider(work: Workspace, model: Model) -> None:
    path = model.penalty.path
    best, now = float(path.strengths[path.best]), model.penalty.strength
    # The browser tells stops apart by their labels.
    by_label = {strength_text(each): each for each in (*path.strengths.tolist(), now)}
    stops = sorted(by_label.values())
    names = {float(path.strengths[path.one_error]): " (1 SE)", best: " (best)"}

    def changes(strength: float) -> dict[str, Any]:
        return {"strength": None if strength == best else strength}

    drag_preview.register_slider("strength", lambda place: changes(stops[int(place)]))
    slider = partial(
        st.select_slider, options=stops, format_func=lambda each: strength_text(each) + names.get(each, "")
    )
    control(slider, "Strength of the penalty", "strength", now, lambda strength: work.change(**changes(strength)))
