"""Any chart with larger type and marks, for the back of a lecture hall."""

from typing import Any

import numpy as np

from glmcore.charts.base import Chart

_LENGTHS = ("fontsize", "strokewidth", "minextent", "titlelimit", "labellimit")


def enlarged(chart: Chart, factor: float) -> Chart:
    def scaled(node: Any, key: str = "") -> Any:
        if isinstance(node, dict):
            return {name: scaled(value, name.lower()) for name, value in node.items()}
        if isinstance(node, list):
            return [scaled(item) for item in node]
        if isinstance(node, int | float) and (key == "size" or key.endswith(_LENGTHS)):
            return node * factor ** (1 + (key == "size"))
        return node

    tables = {
        name: columns | ({"size": np.asarray(columns["size"]) * factor**2} if "size" in columns else {})
        for name, columns in chart.tables.items()
    }
    return Chart(scaled(chart.layout), tables, chart.description)
