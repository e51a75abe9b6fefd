"""Marginal means by one factor or two, with their letters and contrasts."""

from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd
import streamlit as st

import glmcore
from glmcore.charts.base import PALETTE
from glmcore.charts.interactions import grouped_means_plot
from glmcore.effects.counterfactuals import Counterfactuals
from glmcore.effects.moderation import interacting_pairs
from glmcore.errors import InputError, listing
from glmcore.explain.averages import held_values
from glmcore.explain.labels import reference_note, transformation_note
from glmcore.ui.components.exhibit_log import record_call
from glmcore.ui.components.widgets import NOTHING, column_key, select_one, select_titled
from glmcore.ui.panels.estimates import held_values_text, response_unit, table_and_plot, theta_note
from glmcore.ui.session.table_cache import Result
from glmcore.ui.session.workspace import Workspace

ADJUSTMENTS = {"tukey": "Tukey", "dunnett": "Dunnett", "holm": "Holm", "none": "None"}
MOST_TO_PAIR, MOST_LEVELS = 200, 40


def marginal_means_view(work: Workspace, result: Result) -> None:
    model, level, inputs = result.model, work.view.level, result.inputs
    factors = work.study.effects_first(name for name in inputs.predictors if inputs.levels(name))
    title = model.labels.title
    pairs = [way for pair in interacting_pairs(model) if set(pair) <= set(factors) for way in (pair, pair[::-1])]
    usual = next((name for name in factors if name in work.study.effects), pairs[0][0] if pairs else factors[0])
    with st.container(horizontal=True):
        by, within = select_titled("For each level of", "means-by", factors, usual, title), NOTHING
        if others := [name for name in factors if name != by]:
            partner = next((other for name, other in pairs if name == by), NOTHING)
            select = partial(select_titled, title=lambda name: "Nothing else" if name == NOTHING else title(name))
            within = select(
                "And each level of", f"means-within{partner * (partner != NOTHING)}", [NOTHING, *others], partner
            )
        against, adjust = _comparison_controls(result, by)
    names = [by] if within == NOTHING else [within, by]
    means = glmcore.marginal_means(model, names, level=level, back_transform=True)
    can_pair = len(inputs.levels(by)) <= MOST_LEVELS and len(means) <= MOST_TO_PAIR
    if can_pair and adjust == "tukey" and not model.categories:
        with suppress(InputError):
            means["letters"] = _letters(result, by, None if within == NOTHING else within, level)
    exposures, notes = (
        held_values(means),
        [*means.attrs["notes"], transformation_note(model), reference_note(model), theta_note(model)],
    )
    if exposures:
        held = held_values_text(exposures, result)
        notes.append(f"The means, and any differences, are at the mean exposure: {held}.")
    labels = [", ".join(map(model.labels.setting, names, map(str, np.atleast_1d(cell)))) for cell in means.index]
    hint = "Other factors' levels weigh equally; numbers are at their means"
    titles = f"Marginal means by {listing(map(title, names))}", hint, response_unit(result, exposures)
    if "letters" in means:
        scope = "Means" if within == NOTHING else f"Within a level of {title(within)}, means"
        notes.append(f"{scope} that share a letter do not differ clearly by Tukey's test.")
    chart = None
    if within != NOTHING and not model.categories and len(inputs.levels(by)) <= len(PALETTE):
        along, colours = (model.labels.levels(name, means.index.unique(name)) for name in names)
        chart = grouped_means_plot(means, along, colours, (*titles, title(within), title(by)))
    table_and_plot(work, result, labels, means, titles, None, notes, chart)
    record_call(
        "marginal_means", by=names, level=level, back_transform=True, letters="letters" in means and within == NOTHING
    )
    if can_pair:
        _pairwise_contrasts(work, result, by, None if within == NOTHING else within, adjust, against)
    else:
        st.caption(f"Pairs are listed for up to {MOST_TO_PAIR} means, of a factor with up to {MOST_LEVELS} levels.")


def _comparison_controls(result: Result, by: str) -> tuple[str | None, str]:
    """Draw the choice of a control level and of the adjustment, and return them. Two levels need neither."""
    if len(levels := result.inputs.levels(by)) < 3:
        return None, "none"

    def title(level: str) -> str:
        return "Every pair" if level == NOTHING else f"Each with {result.model.labels.level(by, level)}"

    against = select_titled("Compare", column_key("against", by), [NOTHING, *levels[:MOST_LEVELS]], NOTHING, title)
    offered = ["tukey" if against == NOTHING else "dunnett", "holm", "none"]
    adjust = select_one("Adjust for many pairs", "adjust", offered, offered[0], 170, format_func=ADJUSTMENTS.get)
    return None if against == NOTHING else against, adjust


def _letters(result: Result, by: str, within: str | None, level: float) -> list[str]:
    """Each level of `within` has its own, as it has its own contrasts."""
    places = [{}] if within is None else [{within: at} for at in Counterfactuals(result.model).settings(within)]
    tables = (glmcore.marginal_means(result.model, by, at, level, letters=True) for at in places)
    return [letters for table in tables for letters in table["letters"]]


def _pairwise_contrasts(
    work: Workspace, result: Result, by: str, within: str | None, adjust: str, against: str | None
) -> None:
    """Draw the contrasts between a factor's levels. As in emmeans, each level of `within` is adjusted on its own."""
    model, level, name = result.model, work.view.level, result.model.labels.title
    contrasts = partial(
        glmcore.contrasts, model, by, adjust, level=level, back_transform=True, against=against, reverse=True
    )
    if within is None:
        pairs = contrasts()
        places = [""] * len(pairs)
    else:
        each = {at: contrasts({within: at}) for at in result.inputs.levels(within)}
        pairs = pd.concat(each, names=[within])
        places = [f", at {model.labels.setting(within, at)}" for at in pairs.index.get_level_values(0)]
    is_ratio = "ratio" in pairs
    sign = "/" if is_ratio else "−"
    firsts, seconds = (model.labels.levels(by, pairs[side]) for side in ("first", "second"))
    labels = [f"{name(by)}: {a} {sign} {b}{at}" for a, b, at in zip(firsts, seconds, places, strict=True)]
    measure = ("Odds ratio" if model.link.name == "logit" else "Ratio") if is_ratio else "Difference"
    on_link = not is_ratio and model.predictions.averaging_scale == "link" and model.link.name != "identity"
    measure += " on the link scale" if on_link else " in probability" if model.categories else ""
    measure += f" in {model.response_title}" * bool(model.back_transform and not is_ratio and not on_link)
    hint = "Not adjusted for the number of pairs" if len(pairs) > 1 else "The later level against the earlier"
    if adjust != "none":
        hint = f"{ADJUSTMENTS[adjust]}'s intervals and p-values allow for the number of pairs"
    title = f"Contrasts of {name(by)}" + (f" within {name(within)}" if within else "")
    scope = f" within each level of {name(within)}" if within and adjust != "none" else ""
    notes = [f"{hint}{scope}.", theta_note(model)]
    table_and_plot(work, result, labels, pairs, (title, hint, measure), int(is_ratio), notes)
    for held in [{within: at} for at in result.inputs.levels(within)] if within else [None]:
        record_call("contrasts", by=by, adjust=adjust, at=held, **contrasts.keywords)
