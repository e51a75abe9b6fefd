"""A chart of the response's fitted distribution at one set of predictor values."""

from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from glmcore.charts.base import BLUE, RED, Chart, cached_layout, table
from glmcore.charts.elements import level_axis, x_axis
from glmcore.explain.labels import measured_column, outcome_levels, outcome_title
from glmcore.families import Trait
from glmcore.models.model import Model

MOST_BARS, LONGEST_TITLE = 60, 30


@cached_layout
def _distribution_layout(title: str, levels: tuple[str, ...], is_discrete: bool) -> Any:
    x, names = level_axis(title, levels) if levels else (x_axis(title, padding=2), None)
    if is_discrete and not levels:
        x = x.axis(tickMinStep=1, format=",d")
    y = alt.Y("y:Q", axis=None)
    tips = [alt.Tooltip("y:Q", title="Probability", format=".1%")]
    bars = table("bars").mark_rect(color=BLUE, opacity=0.75).encode(x, y, x2="x2:Q", y2=alt.datum(0), tooltip=tips)
    area = table("density").mark_area(color=BLUE, opacity=0.4, line={"color": BLUE}).encode(x, y)
    mean = table("mean").mark_rule(color=RED, strokeWidth=2).encode(x)
    chart = alt.layer(bars, area, mean)
    return chart if names is None else chart.add_params(names)


@np.errstate(all="ignore")
def distribution_plot(model: Model, row: pd.DataFrame, mean: float) -> Chart | None:
    """The response's fitted distribution at `row`, in its own units, as `mean` is. None where the model has none."""
    if not (model.categories or np.isfinite(mean)) or (fitted := model.distribution(row)) is None:
        return None
    levels = outcome_levels(model)
    ends = (0.02, 0.98) if Trait.LONG_TAILED in model.family.traits else (0.002, 0.995)
    low, high = (0, len(levels) - 1) if levels else (float(np.ravel(fitted.ppf(q))[0]) for q in ends)
    if not np.isfinite(low + high):
        return None
    nothing = np.empty(0)
    bars, density = {"x": nothing, "x2": nothing, "y": nothing}, {"x": nothing, "y": nothing}
    if model.family.discrete:
        low, high = (low, high) if levels else (max(low - 1, 0), high + 1)
        width = np.ceil((high - low + 1) / MOST_BARS)
        starts = np.arange(low, high + 1, width)
        edges = np.ravel(fitted.cdf(np.append(starts, starts[-1] + width) - 1))
        bars = {"x": starts - 0.5 + 0.08 * width, "x2": starts - 0.5 + 0.92 * width, "y": np.diff(edges)}
    else:
        grid = np.linspace(max(low, high / 200) if model.family.mean_range[0] == 0 else low, high, 70)
        density = {"x": grid, "y": np.ravel(fitted.pdf(grid))}
        if back := model.back_transform:
            heights = density["y"] / np.abs(back.derivative(grid))
            shown = np.isfinite(heights + back(grid))
            density = {"x": back(grid)[shown], "y": heights[shown]}
        if model.family.has_point_mass and model.family.mean_range[1] == 1:
            grid = np.linspace(0.01, 0.99, 70)
            masses, heights = np.ravel([fitted.pmf(0), fitted.pmf(1)]), np.ravel(fitted.pdf(grid))
            density = {"x": grid, "y": heights / max(heights.max(), 1e-300) * (1 - masses.sum())}
            bars = {"x": np.array([-1 / 30, 1]), "x2": np.array([0, 1 + 1 / 30]), "y": masses}
        elif model.family.has_point_mass and (zeros := float(np.ravel(fitted.cdf(0))[0])) > 0.002:
            # Scaled so that the bar's height, against the whole plot, is the chance of a zero.
            density["y"] = density["y"] / max(density["y"].max(), 1e-300) * (1 - zeros)
            bars = {"x": np.array([-high / 30]), "x2": np.zeros(1), "y": np.array([zeros])}
    trials = 1 if model.response.trials is None else np.rint(np.median(model.response.trials))
    tables = {"bars": bars, "density": density, "mean": {"x": nothing if levels else np.array([mean * trials])}}
    title = outcome_title(model)
    description = f"The distribution of {title} at the what-if values."
    # A title that is wider than this narrow chart would squeeze it to nothing. The line above it names the response.
    title = title if len(title) <= LONGEST_TITLE else model.labels.unit(measured_column(model))
    return Chart(_distribution_layout(title, levels, model.family.discrete), tables, description)
