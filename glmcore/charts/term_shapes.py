"""Charts of a term's shape: partial residuals, smooths, and the profile likelihood of Tweedie's power."""

import altair as alt
import numpy as np
import pandas as pd

from glmcore.charts.base import BLUE, GREY, ORANGE, Chart, Layers, cached_layout, table
from glmcore.charts.elements import band, heading, red_diamond, x_axis, y_axis
from glmcore.charts.points import local_linear_trend, point_layer, thinned_scatter, trend_line
from glmcore.models.smooths import Smooth
from glmcore.support.arrays import Floats, thinned


@cached_layout
def _partial_residual_layout(column: str) -> Layers:
    x, y = x_axis(column), y_axis("Partial residual")
    fitted = table("band").mark_line(color=GREY, strokeDash=[4, 3]).encode(x, y="fitted:Q")
    title = heading(f"Partial residuals for {column}", "The smooth should stay in the band round the fitted shape")
    return alt.layer(band(x, y), fitted, point_layer(x, y), trend_line(x), title=title)


def partial_residual_plot(partial: pd.DataFrame, column: str) -> Chart:
    """The table of `partial_residuals(model, column)`, with the fitted term and a smooth through the points."""
    x, component, residual, weight = (partial[key].to_numpy(float) for key in ("x", "component", "residual", "weight"))
    smooth = local_linear_trend(x, residual - component, weights=weight)
    along, heights = thinned(x, 5_000), thinned(component, 5_000)
    order = np.argsort(along)
    fitted = np.interp(smooth["x"], along[order], heights[order]) if len(x) else x
    shifted = {name: smooth[name] + fitted for name in ("y", "y2", "trend")}
    tables = {"points": thinned_scatter(x, residual, partial.index), "band": smooth | shifted | {"fitted": fitted}}
    return Chart(_partial_residual_layout(column), tables, f"Partial residuals against {column}.")


@cached_layout
def _smooth_layout(label: str, column: str) -> Layers:
    x, y = x_axis(column), y_axis("Effect on the link scale")
    curve = table("curve")
    return alt.layer(
        curve.mark_area(color=BLUE, opacity=0.2).encode(x, y_axis("Effect on the link scale", "low"), y2="high:Q"),
        curve.mark_line(color=ORANGE, strokeDash=[6, 3], strokeWidth=2).encode(x, y="line:Q"),
        curve.mark_line(color=BLUE, strokeWidth=2.5).encode(x, y),
        title=heading(label, "The smooth with its band; dashed, a straight line"),
    )


def smooth_plot(smooth: Smooth, level: float, slope: float, centre: float) -> Chart:
    """A smooth with its band, beside the straight line of `slope` fitted in its place. Both are zero at `centre`."""
    x, y, low, high = smooth.curve(level=level).to_numpy().T
    tables = {"curve": {"x": x, "y": y, "low": low, "high": high, "line": slope * (x - centre)}}
    along = smooth.fit.labels.with_unit(smooth.column)
    return Chart(_smooth_layout(smooth.heading, along), tables, f"The smooth of {along} and a straight line.")


@cached_layout
def _tweedie_power_layout() -> Layers:
    x, y = x_axis("Variance power", domain=[1, 2]), y_axis("Log-likelihood below the best")
    return alt.layer(
        band(x, y),
        table("profile").mark_line(color=BLUE, strokeWidth=2.5, interpolate="monotone").encode(x, y),
        red_diamond("chosen").encode(x, y),
        title=heading("Profile likelihood of the power", "Powers whose likelihood is in the band are plausible"),
    )


def tweedie_power_plot(profile: pd.DataFrame, power: float, allowance: float) -> Chart:
    """The table of `power_profile(model)`, with a band down to the fall in log-likelihood `allowance`."""
    x, heights = profile.index.to_numpy(float), profile["log_likelihood"].to_numpy()
    y: Floats = heights - np.nanmax(heights)
    own = y[x == power]
    tables = {
        "profile": {"x": x, "y": np.where(y > min(-60, 1.5 * own.min(initial=0)), y, np.nan)},
        "chosen": {"x": x[x == power], "y": own},
        "band": {"x": np.array([1.0, 2.0]), "y": np.full(2, -allowance), "y2": np.zeros(2)},
    }
    return Chart(_tweedie_power_layout(), tables, "The profile log-likelihood of the Tweedie power.")
