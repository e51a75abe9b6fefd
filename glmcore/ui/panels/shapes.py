"""What only some models have to show: their smooths, or the profile of their power."""

import math
from dataclasses import replace

import numpy as np
import streamlit as st
from scipy import special

from glmcore.charts.dates import along
from glmcore.charts.shapes import power_plot, smooth_plot
from glmcore.explain.numbers import fixed, number
from glmcore.formula import editing
from glmcore.formula.syntax import Call, Name, Node, unparse
from glmcore.tables.coefficients import coefficients
from glmcore.tables.power import power_profile
from glmcore.tables.statistics import statistics
from glmcore.ui.source import Result, limits
from glmcore.ui.state import Workspace
from glmcore.ui.text import tag
from glmcore.ui.widgets import draw


def _inner(smooth: Node) -> Node:
    assert isinstance(smooth, Call)
    return smooth.arguments[0]


def smooths_panel(work: Workspace, result: Result) -> None:
    model, formula = result.model, result.model.design.formula
    lines = {smooth.node: _inner(smooth.node) for smooth in model.smooths}
    straightened = editing.with_terms(formula, (tuple(lines.get(v, v) for v in term) for term in formula.terms))
    spec = replace(result.spec, formula=editing.write(straightened), smoothness=())
    straight = result.kept("straight", lambda: spec.fit(result.columns.table, limits()))
    slopes = coefficients(straight, interval="wald")["estimate"]
    name, title = ("aic", "AIC") if model.family.has_likelihood else ("deviance", "Deviance")
    ours, theirs = (statistics(each)[name] for each in (model, straight))
    if math.isfinite(ours - theirs):
        better = "the smooths are worth their extra freedom" if theirs - ours > 2 else "straight lines would do"
        verdict = f": {better}." if name == "aic" else "."
        st.html(
            tag(
                "p",
                f"{title} {fixed(ours)} with smooths, and {fixed(theirs)} with straight lines{verdict}",
            )
        )
    with st.container(horizontal=True, key="plot-grid"):
        for i, smooth in enumerate(model.smooths):
            line = lines[smooth.node]
            slope = slopes.get(unparse(line), np.nan) if Name(smooth.column) == line else np.nan
            centre = float(np.mean(np.asarray(values := model.frame.column(smooth.column))))
            draw(along(smooth_plot(smooth, work.view.level, slope, centre), values), 260, f"smooth-{i}")
    if result.spec.smoothness:
        st.button("Let the data choose the smoothness again", on_click=lambda: work.change(smoothness=()))


def power_panel(work: Workspace, result: Result) -> None:
    model, level = result.model, work.view.level
    profile = result.kept(("power", level), lambda: power_profile(model, level=level))
    power = model.shape["power"]
    left, right = st.columns([1.4, 1], gap="large")
    with left:
        draw(power_plot(profile, power, special.chdtri(1, 1 - level) / 2), 260, "power-profile")
    with right:
        how = "estimated by maximum likelihood" if result.spec.power is None else "set by the slider"
        meaning = "The variance grows as the mean to this power: near 1 is like a Poisson, near 2 like a Gamma."
        st.html(tag("div.prose", tag("p", f"The power is {number(power)}, {how}."), tag("p.quiet", meaning)))
        if result.spec.power is not None:
            st.button("Estimate the power again", on_click=lambda: work.change(power=None))
