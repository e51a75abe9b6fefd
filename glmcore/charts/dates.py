"""Dates along a chart's horizontal axis. Its tables hold days from 1970, and only the labels are dates."""

import json
from dataclasses import replace
from typing import Any

import numpy as np

from glmcore.charts.base import Chart
from glmcore.formula.dates import PERIODS, calendar_of

MOST_TICKS = 6


def with_date_axis(chart: Chart, values: Any) -> Chart:
    """The chart with dates as the labels of its x axis, if these values on that axis are dates."""
    if (calendar := calendar_of(values)) is None or np.isnan(values).all():
        return chart
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    ticks = calendar.stops(low, high, MOST_TICKS) or [low]
    gap = min(np.diff(ticks), default=0)
    patterns = {360: "%Y", 28: "%b %Y", 0.9: "%d %b %Y" if high - low > PERIODS["year"] / 2 else "%d %b"}
    pattern = next((each for least, each in patterns.items() if gap >= least), "%d %b %H:%M" if gap else "%d %b %Y")
    labels = [moment.strftime(pattern).removeprefix("0") for moment in calendar.column(ticks)]
    if "%Y" not in pattern and gap >= 0.9:
        labels[0] = calendar.text(ticks[0])
    expression = f"{json.dumps(labels)}[indexof({json.dumps(ticks)}, datum.value)]"
    axis = {"values": ticks, "tickCount": len(ticks), "labelExpr": expression}
    return replace(chart, layout=_with_x_axis(chart.layout, axis))


def _with_x_axis(layout: dict[str, Any], axis: dict[str, Any]) -> dict[str, Any]:
    changed = dict(layout)
    if "layer" in layout:
        changed["layer"] = [_with_x_axis(layer, axis) for layer in layout["layer"]]
    if "x" in (encoding := layout.get("encoding", {})):
        changed["encoding"] = encoding | {"x": encoding["x"] | {"axis": axis}}
    return changed
