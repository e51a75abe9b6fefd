"""A scatterplot matrix: points below the diagonal, a histogram on it, and correlations above it."""

from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from glmcore.charts.base import BLUE, GREY, ORANGE, Chart, Table, cached_layout, stacked_tables, table, text_column
from glmcore.charts.points import bin_indices, thin_points
from glmcore.explain.numbers import fixed, short
from glmcore.formula.values import from_column
from glmcore.labels import NO_LABELS, Labels
from glmcore.support.arrays import TOO_LARGE, Floats, Integers

MARGIN, BARS = 0.07, 14


def correlation(x: Floats, y: Floats) -> float:
    """Pearson's correlation, on the rows that have both values."""
    known = np.isfinite(x + y)
    x, y = (x, y) if known.all() else (x[known], y[known])
    if len(x) < 3 or not np.ptp(x) or not np.ptp(y):
        return np.nan
    x, y = x - x.mean(), y - y.mean()
    return float(x @ y / np.sqrt((x @ x) * (y @ y)))


def histogram(values: Floats, most: int) -> tuple[Integers, float]:
    """The counts of at most `most` bins, and the bins' width, which is whole if the values are whole numbers."""
    low, span = values.min(), float(np.ptp(values))
    if span < 1e6 and np.all(values == np.rint(values)):
        width = span // most + 1
        return np.bincount(((values - low) / width).astype(np.intp)), width
    return np.bincount(bin_indices(values, most)), span / most


def scatter_matrix(data: pd.DataFrame, names: list[str], labels: Labels = NO_LABELS) -> Chart:
    """A scatterplot matrix of numeric columns, as one plot of unit squares so that it stretches with the page."""
    raw = [np.asarray(from_column(data[name])) for name in names]
    raw = [np.where(np.abs(values) < TOO_LARGE, values, np.nan) for values in raw]
    ends = [(np.nanmin(values), np.nanmax(values)) for values in raw]
    units = [(values - low) / (high - low or 1) for values, (low, high) in zip(raw, ends, strict=True)]
    points, bars, figures = [], [], []
    for i, (y, (low, high)) in enumerate(zip(units, ends, strict=True)):
        counts, _ = histogram(raw[i][~np.isnan(y)], BARS)
        edges = np.linspace(0, 1, len(counts) + 1)
        bars.append(
            {"x": _in_square(i, edges[:-1]), "x2": _in_square(i, edges[1:] - 0.008)}
            | {"y": _in_square(i, 1 - 0.75 * counts / counts.max()), "y2": _in_square(i, np.ones(len(counts)))}
        )
        figures.append(_text_row(i + 0.5, i + 0.13, f"{short(low, 3)} to {short(high, 3)}", 10.5, GREY))
        for j, x in enumerate(units[:i]):
            rows, rows_per_dot = thin_points(x, y)
            most = rows_per_dot.max(initial=1)
            weight = 0.55 if most == 1 else 0.15 + 0.75 * np.log(rows_per_dot) / np.log(most)
            dots = {"x": _in_square(j, x[rows]), "y": _in_square(i, 1 - y[rows])}
            points.append(dots | {"weight": np.full(len(rows), weight)})
            r = correlation(x, y)
            size, colour = 12 + 10 * abs(np.nan_to_num(r)), BLUE if r >= 0.3 else ORANGE if r <= -0.3 else GREY
            figures.append(_text_row(i + 0.5, j + 0.5, fixed(round(r, 2) + 0, 2), size, colour))
    parts = {"points": points, "bars": bars, "figures": figures}
    tables = {name: stacked_tables(pieces) for name, pieces in parts.items()}
    down, across = np.divmod(np.arange(len(names) ** 2), len(names))
    tables["squares"] = {"x": across + 0.015, "x2": across + 0.985, "y": down + 0.02, "y2": down + 0.98}
    middles = np.arange(len(names)) + 0.5
    tables["names"] = {"x": middles, "y": middles, "text": text_column([*map(labels.with_unit, names)])}
    return Chart(_matrix_layout(len(names)), tables, "Scatterplots, histograms and correlations of the chosen columns")


def _in_square(square: int, shares: Floats) -> Floats:
    """Positions from 0 to 1 placed inside the margins of this row or column of the matrix."""
    return square + MARGIN + (1 - 2 * MARGIN) * shares


def _text_row(x: float, y: float, text: str, size: float, colour: str) -> Table:
    return {"x": [x], "y": [y], "text": [text], "size": [float(size)], "colour": [colour]}


@cached_layout
def _matrix_layout(count: int) -> Any:
    x = alt.X("x:Q", axis=None, scale=alt.Scale(domain=[0, count], nice=False))
    y = alt.Y("y:Q", axis=None, scale=alt.Scale(domain=[0, count], nice=False, reverse=True))
    wide, high = ({"expr": f"{side} / {count} - 4"} for side in ("width", "height"))
    name: dict[str, Any] = {"color": GREY, "fontSize": 12.5, "fontWeight": 600, "dy": -8}
    return alt.layer(
        table("squares").mark_rect(color=GREY, opacity=0.09, cornerRadius=3).encode(x, y, x2="x2:Q", y2="y2:Q"),
        table("bars").mark_rect(color=BLUE, opacity=0.6).encode(x, y, x2="x2:Q", y2="y2:Q"),
        table("points").mark_circle(color=BLUE, size=14).encode(x, y, opacity=alt.Opacity("weight:Q", scale=None)),
        table("figures")
        .mark_text(limit=wide)
        .encode(x, y, text="text:N", size=alt.Size("size:Q", scale=None), color=alt.Color("colour:N", scale=None)),
        table("names").mark_text(limit=wide, **name).encode(x, y=alt.value(0), text="text:N"),
        table("names").mark_text(limit=high, angle=270, **name).encode(y, x=alt.value(0), text="text:N"),
    )
