"""A forest plot of one part's effects."""

import math
from typing import Any

import altair as alt
import numpy as np

from glmcore.charts.base import BLUE, GREY, Chart, cached_layout, table, text_column
from glmcore.charts.elements import x_axis
from glmcore.design.coding import Part
from glmcore.explain.effects import Effect, measure_name, ratio_name
from glmcore.explain.numbers import percent
from glmcore.explain.phrases import effect_subject
from glmcore.models.model import Model

MOST_EFFECTS = 40
ROW_HEIGHT = 24


@cached_layout
def _forest_layout(title: str, labels: tuple[str, ...], is_ratio: bool) -> Any:
    x = x_axis(title, type="log" if is_ratio else "linear", padding=12).axis(format=",.6~r")
    # The labels travel as a parameter's value, never inside an expression.
    names = alt.Axis(values=list(range(len(labels))), labelExpr="labels[datum.value]", labelLimit=260, ticks=False)
    names.tickCount, names.labelOverlap = len(labels) * 2, False
    y = alt.Y("y:Q", title=None, axis=names, scale=alt.Scale(domain=[len(labels) - 0.5, -0.5], nice=False))
    return alt.layer(
        table("null").mark_rule(color=GREY, strokeDash=[3, 3]).encode(x),
        table("bars").mark_rule(color=BLUE, strokeWidth=2).encode(x, y, x2="x2:Q"),
        table("dots").mark_point(stroke=BLUE, size=60, opacity=1).encode(x, y, fill=alt.Fill("fill:N", scale=None)),
        height=ROW_HEIGHT * len(labels) + 10,
    ).add_params(alt.param("labels", list(labels)))


def forest_plot(model: Model, effects: list[Effect], part: Part, level: float) -> Chart | None:
    """One part's ratios or differences with intervals, hollow in an interaction. None if none can be read alone."""
    is_ratio = ratio_name(model, part) is not None
    floor = 0 if is_ratio else -math.inf
    shown = [effect for effect in effects if effect.part is part and floor < effect.value < math.inf]
    if not shown:
        return None
    cut, shown = f", for the first {MOST_EFFECTS} of {len(shown):,}" * (len(shown) > MOST_EFFECTS), shown[:MOST_EFFECTS]
    null, rows = float(is_ratio), np.arange(len(shown), dtype=float)
    values = np.array([(effect.value, effect.low, effect.high) for effect in shown])
    # An open interval runs to the edge of the plot.
    known = np.append(values[(values > floor) & np.isfinite(values)], null)
    value, low, high = np.clip(values, known.min(), known.max()).T
    fills = text_column([BLUE if effect.role == "single" else "white" for effect in shown])
    tables = {
        "null": {"x": np.array([null])},
        "bars": {"x": low, "x2": high, "y": rows},
        "dots": {"x": value, "y": rows, "fill": fills},
    }
    labels = tuple(f"{effect.label} ({effect.detail})" if effect.detail else effect.label for effect in shown)
    title = f"{measure_name(model, part)} with {percent(level)} interval{cut}"
    has_hollow = any(effect.role == "interaction" for effect in shown)
    hollow = " A hollow mark is in an interaction, and is not an overall effect." * has_hollow
    description = f"{title}, for {effect_subject(model, part)}.{hollow}"
    return Chart(_forest_layout(title, labels, is_ratio), tables, description)
