"""How one effect depends on another column: grouped means, and a Johnson–Neyman band."""

from collections.abc import Sequence
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from glmcore.charts.base import Chart, cached_layout, table, text_column
from glmcore.charts.curve import dodge_offset
from glmcore.charts.elements import effect_band, group_colour, heading, level_axis, number_tooltips, y_axis
from glmcore.support.arrays import Floats


@cached_layout
def _means_layout(titles: tuple[str, ...], along: tuple[str, ...], colours: tuple[str, ...]) -> Any:
    title, hint, y_title, x_title, legend = titles
    (x, names), y = level_axis(x_title, along), y_axis(y_title)
    means = table("means").encode(x, color=group_colour(legend, colours))
    return alt.layer(
        means.mark_line(strokeWidth=1.5, opacity=0.5).encode(y),
        means.mark_rule(strokeWidth=2).encode(y_axis(y_title, "low"), y2="high:Q"),
        means.mark_circle(size=70, opacity=1).encode(y, tooltip=number_tooltips(y="Mean", low="From", high="To")),
        title=heading(title, hint),
    ).add_params(names)


def grouped_means_plot(
    means: pd.DataFrame, along: Sequence[str], colours: Sequence[str], titles: tuple[str, str, str, str, str]
) -> Chart:
    """Means by two factors, of which the second changes fastest and has a colour for each level.

    The `titles` are the chart's, a hint, the measure's, and the two factors'.
    """
    offsets = [dodge_offset(place, len(colours)) for place in range(len(colours))]
    columns = {"y": "estimate", "low": "conf_low", "high": "conf_high"}
    rows = {name: np.where(np.isfinite(means[own]), means[own], np.nan) for name, own in columns.items()}
    places = {"x": np.add.outer(np.arange(len(along)), offsets).ravel(), "group": text_column([*colours] * len(along))}
    layout = _means_layout(titles, tuple(along), tuple(colours))
    return Chart(layout, {"means": rows | places}, f"{titles[0]}, with intervals. {titles[1]}.")


@cached_layout
def _band_layout(title: str, x_title: str, measure: str, is_ratio: bool) -> Any:
    _, _, layers = effect_band(x_title, measure, is_ratio)
    return alt.layer(*layers, title=heading(title, "The effect is clear where the band leaves the grey line"))


def johnson_neyman_plot(band: pd.DataFrame, bounds: Floats, titles: tuple[str, str, str], is_ratio: bool) -> Chart:
    """An effect and its limits `at` each value of a moderator. The `titles` are the chart's and the two axes'."""
    columns = {"x": "at", "y": "estimate", "low": "conf_low", "high": "conf_high"}
    tables = {
        "curve": {name: band[own].to_numpy() for name, own in columns.items()},
        "null": {"y": np.array([float(is_ratio)])},
        "bounds": {"x": bounds},
    }
    return Chart(_band_layout(*titles, is_ratio), tables, f"{titles[0]}, with its Johnson–Neyman band.")
