"""Scatterplots that stay small however many rows there are, and the smooth trend through them."""

from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from glmcore.charts.base import BLUE, ORANGE, Table, table, text_column
from glmcore.errors import counted
from glmcore.support.arrays import Floats, Integers, Mask, thinned

MOST_UNBINNED = 500
GRID = (30, 20)


def bin_indices(values: Floats, bins: int) -> Integers:
    low, span = values.min(), np.ptp(values)
    return ((values - low) * ((bins - 1e-6) / span if span > 1e-300 else 0)).astype(np.intp)


def thin_points(
    x: Floats, y: Floats, always: Mask | None = None, groups: Integers | None = None
) -> tuple[Integers, Integers]:
    """One real row for each occupied cell of a grid, and how many rows it stands for.

    A row that is far from the rest has a cell to itself, so it stays visible.
    """
    rows = np.flatnonzero(np.isfinite(x + y))
    if len(rows) <= MOST_UNBINNED:
        return rows, np.ones(len(rows), dtype=np.intp)
    if len(rows) < len(x):
        x, y = x[rows], y[rows]
    cells = bin_indices(x, GRID[0]) * GRID[1] + bin_indices(y, GRID[1])
    if groups is not None:
        cells = cells // (1 + groups.max() // 2) * (groups.max() + 1) + groups[rows]
    counts = np.bincount(cells)
    shown = np.zeros(len(counts), dtype=np.intp)
    shown[cells] = np.arange(len(cells))
    special = [x.argmin(), x.argmax(), y.argmin(), y.argmax()]
    if always is not None:
        special += np.flatnonzero(always[rows])[:MOST_UNBINNED].tolist()
    shown[cells[special]] = special
    return rows[shown[counts > 0]], counts[counts > 0]


def point_table(x: Floats, y: Floats, index: pd.Index, rows: Integers, counts: Integers, marked: Mask | None) -> Table:
    """The table of a scatter's points, where `x` and `y` are those of `rows`, and each stands for `counts` rows."""
    density = np.log(counts) / max(np.log(counts.max(initial=1)), 1)
    faint = 0.4 if counts.max(initial=1) > 1 else float(np.clip(6 / np.sqrt(len(rows) + 1), 0.4, 0.85))
    chosen = np.zeros(len(rows), dtype=bool) if marked is None else marked[rows]
    labels = list(map(str, index[rows].tolist()))
    # The browser would work out a tooltip of several fields for every point, at every move of a slider.
    pairs = zip(labels, counts.tolist(), strict=True)
    tips = [f"Row {label}, and {n - 1:,} more" if n > 1 else f"Row {label}" for label, n in pairs]
    return {
        "x": x,
        "y": y,
        "row": text_column(labels),
        "tip": text_column(tips),
        "weight": np.where(chosen, 1, faint + (0.9 - faint) * density),
        "size": np.where(chosen, 80, 55 if len(rows) < 40 else 30 if counts.max() > 1 else 24).astype(np.int32),
        "colour": text_column(np.where(chosen, ORANGE, BLUE)),
    }


def binned_means(x: Floats, y: Floats, weights: Floats, groups: Integers, is_factor: bool) -> tuple[Table, Integers]:
    """The mean of y at each level, or in bins of x that hold as many rows each; and the group of each mean."""
    known = np.flatnonzero(np.isfinite(x + y))
    x, y, weights, groups = (values.take(known) for values in (x, y, weights, groups))
    sample, count = np.sort(thinned(x, 5_000)), groups.max(initial=0) + 1
    bins = int(np.clip(np.count_nonzero(y) // (25 * count), 4, 24))
    edges = np.unique(x) if is_factor else np.unique(sample[np.arange(1, bins * bool(len(x))) * len(sample) // bins])
    cells = np.searchsorted(edges, x, "right") * count + groups
    used = np.flatnonzero(rows := np.bincount(cells))
    totals, x, y = (np.bincount(cells, values)[used] for values in (weights, x * weights, y * weights))
    tips = text_column([f"The mean of {counted(n, 'row')}" for n in rows[used].tolist()])
    style = {"weight": np.full(len(used), 0.6), "size": np.full(len(used), 45), "tip": tips}
    return {"x": x / totals, "y": y / totals} | style, used % count


def thinned_scatter(x: Floats, y: Floats, index: pd.Index, marked: Mask | None = None) -> Table:
    rows, counts = thin_points(x, y, marked)
    return point_table(x[rows], y[rows], index, rows, counts, marked)


def point_layer(x: alt.X, y: alt.Y, colour: Any = None) -> alt.Chart:
    colour = alt.Color("colour:N", scale=None) if colour is None else colour
    opacity, size = alt.Opacity("weight:Q", scale=None), alt.Size("size:Q", scale=None)
    return table("points").mark_circle().encode(x, y, color=colour, opacity=opacity, size=size, tooltip="tip:N")


def clickable(chart: alt.Chart) -> alt.Chart:
    """The chart with two selections of a row, click and shift-click, as only the page knows which rows are marked."""
    clicks = {"pick": "click[!event.shiftKey]", "toggle": "click[event.shiftKey]"}
    picks = (alt.selection_point(name, fields=["row"], on=on, toggle=False) for name, on in clicks.items())
    return chart.add_params(*picks)


def local_linear_trend(x: Floats, y: Floats, centre: float = 0, weights: Floats | None = None) -> Table:
    """A local linear smooth of binned values, and the band around `centre` that it would keep to by chance alone."""
    known = np.isfinite(x + y)
    if not known.all():
        x, y, weights = x[known], y[known], None if weights is None else weights[known]
    if len(x) < 12 or np.ptp(x) <= 1e-9 * np.abs(x).max():
        return {name: np.empty(0) for name in ("x", "y", "y2", "trend")}
    bins = bin_indices(x, 200)
    counts = np.bincount(bins, weights).astype(float)
    used = counts > 0
    at, means = (np.bincount(bins, v if weights is None else v * weights)[used] / counts[used] for v in (x, y))
    counts, noise = counts[used], y.std() if weights is None else np.sqrt(np.mean(weights * y**2))
    grid = at if len(at) <= 8 else np.linspace(at[0], at[-1], 40)
    gaps = (at - grid[:, None]) / np.ptp(at)
    # Each window reaches over half the rows, as lowess's would, so that it widens where they are sparse.
    order = np.argsort(np.abs(gaps), axis=1)
    reach = np.argmax(np.cumsum(counts[order], axis=1) >= counts.sum() / 2, axis=1)
    widths = np.abs(gaps)[np.arange(len(grid)), order[np.arange(len(grid)), reach]] * 1.2 + 0.05
    kernel = np.maximum(1 - np.abs(gaps / widths[:, None]) ** 3, 0) ** 3 * counts
    kernel /= kernel.sum(axis=1, keepdims=True)
    middle = np.sum(kernel * gaps, axis=1, keepdims=True)
    spread = np.sum(kernel * (gaps - middle) ** 2, axis=1, keepdims=True)
    smoother = kernel * (1 - middle * (gaps - middle) / (spread + 1e-4))
    # 2.6 standard errors allows for looking along the whole curve.
    half = 2.6 * noise * np.sqrt(np.sum(smoother**2 / counts, axis=1))
    half = np.minimum(half, np.ptp(y) / 2)
    return {"x": grid, "y": centre - half, "y2": centre + half, "trend": np.clip(smoother @ means, y.min(), y.max())}


def trend_line(x: alt.X) -> alt.Chart:
    return table("band").mark_line(color=ORANGE, strokeWidth=2, interpolate="monotone").encode(x, y="trend:Q")
