"""The map of a smooth surface."""

from typing import Any

import altair as alt
import numpy as np
from scipy import spatial

from glmcore.charts.base import BLUE, RED, Chart, cached_layout, table
from glmcore.charts.elements import heading, number_tooltips, x_axis, y_axis
from glmcore.models.smooths import Smooth
from glmcore.support.arrays import thinned

SIZE, MOST_PLACES = 40, 600
TOO_FAR = 0.1  # of the map's side, from the nearest row, as in mgcv


@cached_layout
def _map_layout(label: str, across: str, up: str) -> Any:
    x, y = x_axis(across, padding=0), y_axis(up, padding=0)
    scale = alt.Scale(range=[BLUE, "#F2F2F2", RED], domainMid=0, interpolate="rgb")
    legend = alt.Legend(orient="right", title=None, gradientLength=120, gradientThickness=10)
    colour = alt.Color("effect:Q", scale=scale, legend=legend)
    tips = number_tooltips(effect="Effect", low="Lower limit", high="Upper limit")
    cells = table("cells").mark_rect(strokeWidth=0.6).encode(x, y, x2="x2:Q", y2="y2:Q", color=colour, tooltip=tips)
    places = table("places").mark_circle(size=7, color="#333333", opacity=0.55).encode(x, y)
    outline = alt.Stroke("effect:Q", scale=scale, legend=None)  # or hairlines show between the cells
    return alt.layer(
        cells.encode(stroke=outline), places, title=heading(label, "The effect on the link scale; dots are rows")
    )


def surface_map(smooth: Smooth, level: float = 0.95) -> Chart:
    """The surface wherever a row lies near, with the places of the rows."""
    grid, (across, up) = smooth.surface(SIZE, level), smooth.coordinates
    places = np.array([thinned(np.asarray(smooth.fit.frame.column(name)), 20_000) for name in (across, up)])
    centres = grid[["x", "y"]].to_numpy()
    sides = np.ptp(centres, axis=0)
    is_near = spatial.KDTree(places.T / sides).query_ball_point(centres / sides, TOO_FAR, return_length=True) > 0
    (x, y), (x2, y2) = ((centres[is_near] + way * sides / (SIZE - 1) / 2).T for way in (-1, 1))
    names = {"effect": "estimate", "low": "conf_low", "high": "conf_high"}
    cells = {"x": x, "y": y, "x2": x2, "y2": y2} | {key: grid[name].to_numpy()[is_near] for key, name in names.items()}
    tables = {"cells": cells, "places": {"x": thinned(places[0], MOST_PLACES), "y": thinned(places[1], MOST_PLACES)}}
    across, up = map(smooth.fit.labels.with_unit, smooth.coordinates)
    return Chart(_map_layout(smooth.heading, across, up), tables, f"A map of the smooth of {across} and {up}.")
