"""Several models' curves over one scatter, and the fitted curve stripped or rescaled to make a point."""

from copy import deepcopy
from dataclasses import replace
from typing import Any

import altair as alt
import numpy as np
import pandas as pd
import pyarrow as pa

from glmcore.charts.base import GREEN, GREY, ORANGE, PINK, Chart, Table, layout, table, text_column, x_axis, y_axis
from glmcore.charts.curve import footnote
from glmcore.charts.points import points
from glmcore.support.arrays import Floats, Mask

COLOURS = ["#D55E00", GREEN, PINK, ORANGE, "#6CC0F0", "#B5A800", GREY]
DASHES = [[1, 0], [8, 4], [4, 2], [14, 4], [1, 0], [8, 4], [4, 2]]


@layout
def _layout(x_title: str, y_title: str, names: tuple[str, ...]) -> Any:
    x, y = x_axis(x_title), y_axis(y_title)
    legend = alt.Legend(columns=2, labelLimit=200, symbolType="stroke", symbolSize=500) if len(names) > 1 else None
    colour = alt.Color("group:N", title=None, legend=legend, scale=alt.Scale(domain=list(names), range=COLOURS))
    dash = alt.StrokeDash("group:N", title=None, legend=legend, scale=alt.Scale(domain=list(names), range=DASHES))
    return alt.layer(
        table("levels").mark_rule(color=GREY, strokeWidth=1.5).encode(y),
        table("band").mark_area(color=COLOURS[0], opacity=0.13).encode(x, y, y2="y2:Q"),
        points(x, y),
        table("fit").mark_line(strokeWidth=2.5).encode(x, y, color=colour, strokeDash=dash),
        table("what_if").mark_point(shape="diamond", size=130, filled=True, opacity=1, color=COLOURS[0]).encode(x, y),
    ).resolve_scale(color="independent", strokeDash="independent")


def overlay(
    base: Chart,
    titles: tuple[str, str],
    grid: Floats,
    curves: dict[str, Floats],
    levels: tuple[float, ...],
    marked: bool,
) -> Chart:
    """`base` is the first model's own `curve`, which lends its points and its what-if.

    A curve's rows are its heights, and perhaps its lower and upper limits. Only a lone curve shows those.
    """
    fit = {
        "x": np.tile(grid, len(curves)),
        "y": np.concatenate([curve[0] for curve in curves.values()]),
        "group": text_column(np.repeat(list(curves), len(grid))),
    }
    tables = {"points": base.tables["points"], "fit": fit, "levels": {"y": np.array(levels, dtype=float)}}
    tables["what_if"] = {name: values[: int(marked)] for name, values in base.tables["what_if"].items()}
    first, shown = next(iter(curves.values())), slice(None if len(curves) == 1 else 0)
    tables["band"] = {"x": grid[shown], "y": first[1, shown], "y2": first[2, shown]}
    description = f"{titles[1]} against {titles[0]}, with a curve for each of: {', '.join(curves)}."
    return Chart(_layout(*titles, tuple(curves)), tables, description)


def on_log_axis(chart: Chart, note: str) -> Chart:
    """Zeros have no place on it, and are left out. `note` says so."""
    spec, tables = deepcopy(chart.layout), {}
    if note:
        spec["title"] = footnote(f"{spec.get('title', {}).get('text', '')} {note}".strip()).to_dict()
    for layer in spec["layer"]:
        layer["encoding"]["y"]["scale"] = {"type": "log", "nice": False, "padding": 6}
    for name, columns in chart.tables.items():
        tables[name] = _kept(columns, np.asarray(columns.get("low", columns["y"])) > 0)
    return Chart(spec, tables, f"{chart.description} The vertical axis is logarithmic. {note}".strip())


def within_groups(chart: Chart) -> Chart:
    """Each group's curve stops where its own points do."""
    dots, fit = chart.tables["points"], chart.tables["fit"]
    spans = (
        pd.Series(dots["x"]).groupby(np.asarray(dots["group"])).agg(["min", "max"]).reindex(np.asarray(fit["group"]))
    )
    keep = (fit["x"] >= spans["min"].to_numpy()) & (fit["x"] <= spans["max"].to_numpy())
    return replace(chart, tables=chart.tables | {"fit": _kept(fit, keep)})


def _kept(columns: Table, keep: Mask) -> Table:
    return {key: v.filter(pa.array(keep)) if isinstance(v, pa.Array) else v[keep] for key, v in columns.items()}


def spanning(chart: Chart, low: float, high: float) -> Chart:
    """With a horizontal axis that holds still, so that it is the picture that moves with a slider."""
    spec = deepcopy(chart.layout)
    drawn = np.concatenate([[low, high], *(np.asarray(columns["x"]) for columns in chart.tables.values())])
    for layer in spec["layer"]:
        layer["encoding"]["x"]["scale"].setdefault("domain", [float(drawn.min()), float(drawn.max())])
    return replace(chart, layout=spec)
