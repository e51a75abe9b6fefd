"""Rootograms, which compare observed and expected counts on a square-root scale."""

import altair as alt
import numpy as np
import pandas as pd

from glmcore.charts.base import BLUE, GREY, ORANGE, RED, Chart, Layers, cached_layout, table, text_column
from glmcore.charts.elements import group_colour, heading, number_tooltips, x_axis, y_axis
from glmcore.explain.numbers import number


def _bar_edges(bars: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Each bar's left and right edges. The last bar is open, and is drawn as wide as the one before it."""
    first = bars["first"].to_numpy()
    return first - 0.5, np.append(first[1:], 2 * first[-1] - first[-2] if len(first) > 1 else first[-1] + 1) - 0.5


@cached_layout
def _rootogram_layout(title: str) -> Layers:
    x, y = x_axis(title).axis(tickMinStep=1), y_axis("√rows")
    tips = [alt.Tooltip("observed:Q", title="Observed"), *number_tooltips(expected="Expected")]
    bars = table("bars")
    return alt.layer(
        bars.mark_rect(opacity=0.7).encode(
            x_axis(title, "left"), y, x2="right:Q", y2="foot:Q", color=alt.Color("colour:N", scale=None), tooltip=tips
        ),
        bars.mark_rect(color=GREY, opacity=0.35).encode(
            x_axis(title, "start"), y_axis("√rows", "low"), x2="stop:Q", y2="high:Q"
        ),
        bars.mark_line(color=ORANGE, strokeWidth=2).encode(x, y),
        table("zeros")
        .mark_text(align="right", baseline="top", x="width", y=0, color=GREY, fontSize=11.5)
        .encode(text="text:N"),
        title=heading("Hanging rootogram", "Bars hang from the expected line, and should end in the band"),
    )


def hanging_rootogram(bars: pd.DataFrame, title: str) -> Chart:
    """The table of `rootogram(model)`, as bars that hang from the expected counts (Kleiber and Zeileis, 2016)."""
    start, stop = _bar_edges(bars)
    observed, expected, low, high = (bars[name].to_numpy() for name in ("observed", "expected", "low", "high"))
    top, gap = np.sqrt(expected), 0.08 * (stop - start)
    shown = {"x": (start + stop) / 2, "start": start, "stop": stop, "left": start + gap, "right": stop - gap}
    shown |= {"y": top, "foot": top - np.sqrt(observed), "low": top - np.sqrt(high), "high": top - np.sqrt(low)}
    colours = np.where((observed < low) | (observed > high), RED, BLUE)
    shown |= {"observed": observed, "expected": expected, "colour": text_column(colours)}
    expected_zeros = number(expected[0]) if expected[0] > 0.01 else "none"
    zeros = [f"Zeros: {observed[0]:,.0f} seen, {expected_zeros} expected"] if bars["first"].iloc[0] == 0 else []
    tables = {"bars": shown, "zeros": {"text": text_column(zeros)}}
    return Chart(_rootogram_layout(title), tables, "Observed against expected counts.")


@cached_layout
def _overlay_layout(title: str, names: tuple[str, ...]) -> Layers:
    x, y = x_axis(title).axis(tickMinStep=1), y_axis("√rows", zero=True)
    return alt.layer(
        table("bars").mark_rect(color=GREY, opacity=0.35).encode(x, y, x2="x2:Q", y2=alt.datum(0)),
        table("lines").mark_line(strokeWidth=2).encode(x, y, color=group_colour(None, names)),
        title=heading("Rootograms", "Each model's expected counts, over the observed ones"),
    )


def overlaid_rootograms(by_model: dict[str, pd.DataFrame], title: str) -> Chart:
    """Each model's expected frequencies over the observed ones, per unit of count, as their bins may differ."""

    def edges_and_heights(bars: pd.DataFrame, name: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        start, stop = _bar_edges(bars)
        return start[:-1], stop[:-1], np.sqrt(bars[name].to_numpy() / (stop - start))[:-1]

    start, stop, observed = edges_and_heights(next(iter(by_model.values())), "observed")
    lines = [(name, *edges_and_heights(bars, "expected")) for name, bars in by_model.items()]
    tables = {
        "bars": {"x": start + 0.06, "x2": stop - 0.06, "y": observed},
        "lines": {
            "x": np.concatenate([(a + b) / 2 for _, a, b, _ in lines]),
            "y": np.concatenate([y for *_, y in lines]),
            "group": text_column([name for name, *_, y in lines for _ in y]),
        },
    }
    description = "Each model's expected counts over the observed ones."
    return Chart(_overlay_layout(title, tuple(by_model)), tables, description)
