"""The tabs that only some models have: their smooths, or the profile of Tweedie's power."""

import math

import numpy as np
import streamlit as st
from scipy import special

from glmcore.charts.dates import with_date_axis
from glmcore.charts.surface import surface_map
from glmcore.charts.term_shapes import smooth_plot, tweedie_power_plot
from glmcore.comparison.groups import by_maximum_likelihood
from glmcore.explain.numbers import fixed, number
from glmcore.formula import editing
from glmcore.formula.syntax import Name
from glmcore.formula.terms import Formula
from glmcore.models.model import Model
from glmcore.models.smooths import Smooth
from glmcore.tables.power import power_profile
from glmcore.tables.statistics import statistics
from glmcore.ui.components.escaping import tag
from glmcore.ui.components.widgets import draw_chart
from glmcore.ui.session.table_cache import Result
from glmcore.ui.session.workspace import Workspace


def _with_smooths_as_lines(part: Formula) -> Formula:
    """The formula with a straight line for each smooth. A curve for each level becomes a slope for each."""
    lines = {node: [(x, s.by) if s.by else (x,) for x in s.coordinates] for node, s in part.smooths.items()}
    return editing.with_terms(part, (line for term in part.terms for line in lines.get(term[0], [term])))


def _linear_slope(straight: Model, smooth: Smooth) -> float:
    """The slope of the line in a smooth's place. NaN where no one coefficient gives it."""
    term, part = smooth.fit.design.formula.all_smooths[smooth.node], straight.parts[smooth.part]
    pairs = zip(straight.coefficients[part.columns], straight.fit.estimates[part.columns], strict=True)
    slopes = [(c, estimate) for c, estimate in pairs if term.x in c.term]
    is_plain = isinstance(term.x, Name) and all(set(c.term) == {term.x, term.by} - {None} for c, _ in slopes)
    own = (estimate for c, estimate in slopes if "".join(c.suffixes) == smooth.level)
    return next(own, np.nan) if is_plain and (term.by is None or smooth.level) else np.nan


def smooths_panel(work: Workspace, result: Result) -> None:
    model, lines = result.model, result.model.design.formula.with_each_part(_with_smooths_as_lines)
    spread = editing.write_dispersion(lines.dispersion)
    straight = result.kept(
        "straight",
        lambda: by_maximum_likelihood(
            model.refit(formula=editing.write_formula(lines), dispersion=spread, smoothness=())
        ),
    )
    name, title = ("aic", "AIC") if model.family.has_likelihood else ("deviance", "Deviance")
    ours, theirs = (statistics(each)[name] for each in (model, straight))
    if math.isfinite(ours - theirs):
        better = "the smooths are worth their extra freedom" if theirs - ours > 2 else "straight lines would do"
        verdict = f": {better}." if name == "aic" else "."
        st.html(tag("p", f"{title} {fixed(ours)} with smooths, and {fixed(theirs)} with straight lines{verdict}"))
    with st.container(horizontal=True, key="plot-grid"):
        for i, smooth in enumerate(model.smooths):
            if len(smooth.coordinates) > 1:
                draw_chart(surface_map(smooth, work.view.level), 340, f"smooth-{i}")
                continue
            slope = _linear_slope(straight, smooth)
            centre = float(np.mean(np.asarray(values := model.frame.column(smooth.column))))
            draw_chart(with_date_axis(smooth_plot(smooth, work.view.level, slope, centre), values), 260, f"smooth-{i}")
    if result.spec.smoothness:
        st.button("Let the data choose the smoothness again", on_click=lambda: work.change(smoothness=()))


def power_panel(work: Workspace, result: Result) -> None:
    model, level = result.model, work.view.level
    profile = result.kept(("power", level), lambda: power_profile(model, level=level))
    power = model.shape["power"]
    left, right = st.columns([1.4, 1], gap="large")
    with left:
        draw_chart(tweedie_power_plot(profile, power, special.chdtri(1, 1 - level) / 2), 260, "power-profile")
    with right:
        how = "estimated by maximum likelihood" if result.spec.power is None else "set by the slider"
        meaning = "The variance grows as the mean to this power: near 1 is like a Poisson, near 2 like a Gamma."
        st.html(tag("div.prose", tag("p", f"The power is {number(power)}, {how}."), tag("p.quiet", meaning)))
        if result.spec.power is not None:
            st.button("Estimate the power again", on_click=lambda: work.change(power=None))
