"""Any chart with larger type and marks, for the back of a lecture hall."""

from typing import Any

import numpy as np

from glmcore.charts.base import Chart

_LENGTHS = ("fontsize", "strokewidth", "minextent", "titlelimit", "labellimit")


def enlarged(chart: Chart, factor: float) -> Chart:
    """The chart with its text, lines and marks scaled up by `factor`."""

    def scaled(node: Any, key: str = "") -> Any:
        if isinstance(node, dict):
            return {name: scaled(value, name.lower()) for name, value in node.items()}
        if isinstance(node, list):
            return [scaled(item) for item in node]
        if isinstance(node, int | float) and (key == "size" or key.endswith(_LENGTHS)):
            return node * factor ** (1 + (key == "size"))
        return node

    tables = dict(chart.tables)
    if {"size", "weight"} <= (dots := tables.get("points", {})).keys():
        tables["points"] = dots | {"size": dots["size"] * factor**2, "weight": np.minimum(dots["weight"] * factor, 1)}
    for name, columns in tables.items():
        if {"size", "text"} <= columns.keys():
            tables[name] = columns | {"size": columns["size"] * factor}
    # A slide may be zoomed to fill the screen, which would blur a canvas.
    drawing = {"usermeta": {"embedOptions": {"renderer": "svg"}}}
    return Chart(scaled(chart.layout) | drawing, tables, chart.description)
