"""The `Chart` value, the cache of layouts, and the colours and settings that every chart shares."""

from collections.abc import Callable, Mapping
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

Table = dict[str, Any]
Layers = alt.LayerChart | alt.FacetChart


@dataclass(frozen=True)
class Chart:
    """A Vega-Lite layout and its tables, whose fixed column names keep a user's from being read as Vega fields."""

    layout: dict[str, Any]
    tables: dict[str, Table]
    description: str

    @property
    def title(self) -> str:
        heading = self.layout.get("title")
        is_heading = isinstance(heading, dict) and heading.get("orient") != "bottom"  # and not a footnote
        return self.layout["title"]["text"].strip() if is_heading else self.description.partition(". ")[0].rstrip(".")

    def without(self, *names: str) -> "Chart":
        """The same chart with the named tables emptied."""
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


def cached_layout(build: Callable[..., Any]) -> Callable[..., dict[str, Any]]:
    """Decorate a builder of Altair charts to return a cached Vega-Lite dict, as building takes longer than a fit."""

    @lru_cache(maxsize=64)
    def built(*arguments: Any) -> dict[str, Any]:
        chart = _escape_titles(build(*arguments).to_dict(validate=False))
        chart["config"], chart["padding"] = _CONFIG, {"left": 2, "right": 8, "top": 4, "bottom": 2}
        chart["usermeta"] = {"embedOptions": {"renderer": "canvas"}}
        return chart

    return built


def _escape_titles(node: Any) -> Any:
    """Add a space after each one-word title, as Vega reads one such as `if` as code, even in quotes."""
    if isinstance(node, list):
        return [_escape_titles(each) for each in node]
    if not isinstance(node, dict):
        return node
    titles = {key: node[key] for key in ("title", "text") if isinstance(node.get(key), str)}
    guarded = {key: f"{title} " for key, title in titles.items() if title.isidentifier()}
    return {key: _escape_titles(value) for key, value in node.items()} | guarded


# Four digits go without a separator, so that years read as years.
_LABEL_EXPRESSION = "abs(datum.value) < 10000 ? replace(datum.label, ',', '') : datum.label"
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
    "axisX": {
        "tickCount": 5,
        "grid": False,
        "labelOverlap": True,
        "labelSeparation": 4,
        "labelExpr": _LABEL_EXPRESSION,
    },
    "axis": {"labelFontSize": 11, "titleFontSize": 11.5, "titlePadding": 4, "labelPadding": 4, "titleLimit": 260},
    "legend": {"orient": "top", "labelFontSize": 11, "titleFontSize": 11, "titleOrient": "left", "labelLimit": 110}
    | {"offset": 2, "padding": 0, "columnPadding": 8, "symbolOpacity": 1, "titleLimit": 90},
}


def table(name: str) -> alt.Chart:
    """An Altair chart, still without a mark, that reads the `Chart`'s table of this name."""
    return alt.Chart(alt.NamedData(name))


def long_table(x: Any, curves: Mapping[str, Any], name_column: str = "group") -> Table:
    """Several named curves over the same `x`, stacked as one table."""
    names = text_column(np.repeat(list(curves), len(x)))
    return {"x": np.tile(x, len(curves)), "y": np.concatenate(list(curves.values())), name_column: names}


def stacked_tables(pieces: list[Table]) -> Table:
    """Tables with the same columns, one below another."""
    columns = {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}
    return {name: text_column(values) if values.dtype.kind in "UO" else values for name, values in columns.items()}


def text_column(values: Any) -> pa.Array:
    return pa.array(np.asarray(values, dtype=object), pa.string())
