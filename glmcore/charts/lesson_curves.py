"""Several models' curves over one scatter, and the fitted curve stripped or rescaled to make a point."""

from copy import deepcopy
from dataclasses import replace
from typing import Any

import altair as alt
import numpy as np
import pandas as pd
import pyarrow as pa

from glmcore.charts.base import GREEN, GREY, ORANGE, PALETTE, PINK, RED, Chart, Table, cached_layout, long_table, table
from glmcore.charts.elements import footnote, red_diamond, x_axis, y_axis
from glmcore.charts.points import point_layer
from glmcore.support.arrays import Floats, Mask

COLOURS = [RED, GREEN, PINK, ORANGE, *PALETTE[5:]]
DASHES = [[1, 0], [8, 4], [4, 2], [14, 4], [1, 0], [8, 4], [4, 2]]


@cached_layout
def _overlay_layout(x_title: str, y_title: str, names: tuple[str, ...]) -> Any:
    x, y = x_axis(x_title), y_axis(y_title)
    legend = alt.Legend(columns=2, labelLimit=200, symbolType="stroke", symbolSize=500) if len(names) > 1 else None
    colour = alt.Color("group:N", title=None, legend=legend, scale=alt.Scale(domain=list(names), range=COLOURS))
    dash = alt.StrokeDash("group:N", title=None, legend=legend, scale=alt.Scale(domain=list(names), range=DASHES))
    return alt.layer(
        table("levels").mark_rule(color=GREY, strokeWidth=1.5).encode(y),
        table("band").mark_area(color=COLOURS[0], opacity=0.13).encode(x, y, y2="y2:Q"),
        point_layer(x, y),
        table("fit").mark_line(strokeWidth=2.5).encode(x, y, color=colour, strokeDash=dash),
        red_diamond("what_if").encode(x, y),
    ).resolve_scale(color="independent", strokeDash="independent")


def overlay_curves(
    base: Chart,
    titles: tuple[str, str],
    grid: Floats,
    curves: dict[str, Floats],
    levels: tuple[float, ...],
    marked: bool,
) -> Chart:
    """Several curves over the points and the what-if of `base`, which is the first model's plot of its fitted curve.

    A curve's rows are its heights, and perhaps its lower and upper limits. Only a lone curve shows those.
    """
    fit = long_table(grid, {name: curve[0] for name, curve in curves.items()})
    tables = {"points": base.tables["points"], "fit": fit, "levels": {"y": np.array(levels, dtype=float)}}
    tables["what_if"] = {name: values[: int(marked)] for name, values in base.tables["what_if"].items()}
    first, shown = next(iter(curves.values())), slice(None if len(curves) == 1 else 0)
    tables["band"] = {"x": grid[shown], "y": first[1, shown], "y2": first[2, shown]}
    description = f"{titles[1]} against {titles[0]}, with a curve for each of: {', '.join(curves)}."
    return Chart(_overlay_layout(*titles, tuple(curves)), tables, description)


def with_log_y_axis(chart: Chart, note: str) -> Chart:
    """The chart on a logarithmic y axis. Zeros have no place on it and are left out, as the footnote `note` says."""
    spec, tables = deepcopy(chart.layout), {}
    if note:
        spec["title"] = footnote(f"{spec.get('title', {}).get('text', '')} {note}".strip()).to_dict()
    for layer in spec["layer"]:
        layer["encoding"]["y"]["scale"] = {"type": "log", "nice": False, "padding": 6}
    for name, columns in chart.tables.items():
        tables[name] = _filter_rows(columns, np.asarray(columns.get("low", columns["y"])) > 0)
    return Chart(spec, tables, f"{chart.description} The vertical axis is logarithmic. {note}".strip())


def trim_curves_to_data(chart: Chart) -> Chart:
    """The chart with each group's curve cut to the range of that group's own points."""
    dots, fit = chart.tables["points"], chart.tables["fit"]
    spans = pd.Series(dots["x"]).groupby(np.asarray(dots["group"])).agg(["min", "max"])
    spans = spans.reindex(np.asarray(fit["group"]))
    keep = (fit["x"] >= spans["min"].to_numpy()) & (fit["x"] <= spans["max"].to_numpy())
    return replace(chart, tables=chart.tables | {"fit": _filter_rows(fit, keep)})


def _filter_rows(columns: Table, keep: Mask) -> Table:
    return {key: v.filter(pa.array(keep)) if isinstance(v, pa.Array) else v[keep] for key, v in columns.items()}


def with_fixed_x_range(chart: Chart, low: float, high: float) -> Chart:
    """The chart with an x axis that covers `low` to `high`, so that it holds still while a slider moves the picture."""
    spec = deepcopy(chart.layout)
    drawn = np.concatenate([[low, high], *(np.asarray(columns["x"]) for columns in chart.tables.values())])
    for layer in spec["layer"]:
        layer["encoding"]["x"]["scale"].setdefault("domain", [float(drawn.min()), float(drawn.max())])
    return replace(chart, layout=spec)
