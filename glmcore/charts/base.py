"""What every chart shares."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import altair as alt
import numpy as np
import pyarrow as pa

# Okabe and Ito's colour-blind safe hues, adjusted to read on both a light and a dark page.
BLUE, ORANGE, GREEN, PINK, GREY = "#2F86C9", "#E08A00", "#0FA37F", "#CC79A7", "#8A93A0"
RED = "#D55E00"
PALETTE = [BLUE, ORANGE, GREEN, PINK, RED, "#6CC0F0", "#B5A800", GREY]
FIGURE = ",.4~r"

Table = dict[str, Any]
Layers = alt.LayerChart | alt.FacetChart


@dataclass(frozen=True)
class Chart:
    """Tables have fixed column names, so that a user's column name is never read as a Vega field."""

    layout: dict[str, Any]
    tables: dict[str, Table]
    description: str

    @property
    def title(self) -> str:
        heading = self.layout.get("title")
        return heading["text"].strip() if isinstance(heading, dict) else self.description.partition(". ")[0].rstrip(".")

    def without(self, *names: str) -> "Chart":
        emptied = {name: {column: values[:0] for column, values in self.tables[name].items()} for name in names}
        return replace(self, tables=self.tables | emptied)

    def arrow_tables(self) -> dict[str, pa.Table]:
        return {name: pa.table(table) for name, table in self.tables.items()}

    def to_dict(self) -> dict[str, Any]:
        """A complete Vega-Lite specification."""
        datasets = {name: table.to_pylist() for name, table in self.arrow_tables().items()}
        return self.layout | {"datasets": self.layout.get("datasets", {}) | datasets, "description": self.description}

    def _repr_mimebundle_(self, include: Any = None, exclude: Any = None) -> Any:
        render = alt.renderers.get()
        return render and render({"width": 480, "height": 280} | self.to_dict())


def layout(build: Callable[..., Any]) -> Callable[..., dict[str, Any]]:
    """Building an Altair chart takes longer than a fit, so each layout is built once for its titles."""

    @lru_cache(maxsize=64)
    def built(*arguments: Any) -> dict[str, Any]:
        chart = _with_plain_titles(build(*arguments).to_dict(validate=False))
        chart["config"], chart["padding"] = _CONFIG, {"left": 2, "right": 8, "top": 4, "bottom": 2}
        chart["usermeta"] = {"embedOptions": {"renderer": "canvas"}}
        return chart

    return built


def _with_plain_titles(node: Any) -> Any:
    """Vega reads a title such as `if` or `constructor` as code, even in quotes. A closing space keeps it text."""
    if isinstance(node, list):
        return [_with_plain_titles(each) for each in node]
    if not isinstance(node, dict):
        return node
    return {
        key: f"{value} "
        if key in ("title", "text") and isinstance(value, str) and value.isidentifier()
        else _with_plain_titles(value)
        for key, value in node.items()
    }


_TIGHT: dict[str, Any] = {"zero": False, "nice": False, "padding": 7}
# Four digits go without a separator, so that years read as years.
_YEARS = "abs(datum.value) < 10000 ? replace(datum.label, ',', '') : datum.label"
_CONFIG = {
    "background": "transparent",
    "aria": False,
    # Streamlit would give every mark a tooltip of its raw fields.
    "mark": {"tooltip": None},
    "view": {"stroke": None},
    "title": {"anchor": "start", "frame": "bounds", "fontSize": 13, "fontWeight": 600, "offset": 6}
    | {"subtitleFontSize": 11.5, "subtitleColor": GREY, "subtitlePadding": 2},
    # A fixed extent keeps the plot from shifting sideways as its labels change.
    "axisY": {"minExtent": 26, "tickCount": 4},
    "axisX": {"tickCount": 5, "grid": False, "labelOverlap": True, "labelSeparation": 4, "labelExpr": _YEARS},
    "axis": {"labelFontSize": 11, "titleFontSize": 11.5, "titlePadding": 4, "labelPadding": 4, "titleLimit": 260},
    "legend": {"orient": "top", "labelFontSize": 11, "titleFontSize": 11, "titleOrient": "left", "labelLimit": 110}
    | {"offset": 2, "padding": 0, "columnPadding": 8, "symbolOpacity": 1, "titleLimit": 90},
}


def table(name: str) -> alt.Chart:
    return alt.Chart(alt.NamedData(name))


def x_axis(title: str | None, field: str = "x", **scale: Any) -> alt.X:
    return alt.X(f"{field}:Q", title=title, scale=_TIGHT | scale)


def y_axis(title: str | None, field: str = "y", **scale: Any) -> alt.Y:
    return alt.Y(f"{field}:Q", title=title, scale=_TIGHT | scale)


def level_axis(title: str | None, levels: tuple[str, ...]) -> tuple[alt.X, alt.Parameter]:
    """Levels at 0, 1, 2 and so on. Their names travel as a parameter's value, never inside an expression."""
    axis = alt.Axis(
        values=list(range(len(levels))), tickCount=len(levels), labelExpr="levels[datum.value]", labelLimit=80
    )
    return x_axis(title, domain=[-0.5, len(levels) - 0.5], padding=0).axis(axis), alt.param("levels", list(levels))


def heading(title: str, hint: str) -> alt.Title:
    return alt.Title(title, subtitle=hint)


def group_colour(title: str | None, levels: tuple[str, ...], **legend: Any) -> alt.Color:
    scale = (
        alt.Scale(domain=list(levels), range=PALETTE)
        if len(levels) <= len(PALETTE)
        else alt.Scale(domain=list(levels), scheme="viridis")
    )
    # The legend has to fit a chart of about 300 pixels, so long names take fewer columns and their title goes above.
    longest = max(map(len, levels), default=0)
    crowded = min(len(levels), 4) * (longest + 4) + min(len(title or ""), 15) > 44
    columns = min(max(44 // (longest + 4), 2), 4)
    options: dict[str, Any] = {"columns": columns, "labelLimit": 125} | (
        {"titleOrient": "top", "titleLimit": 260} if crowded else {}
    )
    return alt.Color(
        "group:N", title=title, scale=scale, legend=alt.Legend(**options | legend) if len(levels) > 1 else None
    )


def band(x: alt.X, y: alt.Y, name: str = "band") -> alt.Chart:
    """Where a correct model would stay. Its table has x, y and y2."""
    return table(name).mark_area(color=GREY, opacity=0.2).encode(x, y, y2="y2:Q")


def text_column(values: Any) -> pa.Array:
    return pa.array(np.asarray(values, dtype=object), pa.string())
