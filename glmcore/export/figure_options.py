"""A chart as a journal asks for it: with its own axis titles and limits, a log scale, a size, and no colour."""

import re
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from glmcore.charts.base import PALETTE, Chart, text_column
from glmcore.errors import InputError

MM_PER_PIXEL = 25.4 / 96
SIZES, RESOLUTIONS, MOST_PIXELS = (30, 400), (72, 1200), 40_000_000  # millimetres; dots per inch; in all
# The palette's colours are about equally dark, so their own greys would be alike.
GREYS = dict(
    zip(PALETTE, ["#1A1A1A", "#8C8C8C", "#525252", "#B5B5B5", "#363636", "#6F6F6F", "#A0A0A0", "#939393"], strict=True)
)
_COLOUR_KEYS = {"color", "stroke", "fill", "range", "value"}


@dataclass(frozen=True)
class AxisOptions:
    title: str | None = None  # None keeps the chart's own, as for each of these
    low: float | None = None
    high: float | None = None
    is_log: bool | None = None


@dataclass(frozen=True)
class FigureOptions:
    x: AxisOptions = field(default_factory=AxisOptions)
    y: AxisOptions = field(default_factory=AxisOptions)
    width: float = 164  # in millimetres, with the titles
    height: float = 90
    dpi: int = 300  # of a PNG
    is_grey: bool = False
    has_heading: bool = True

    @property
    def pixels(self) -> tuple[int, int]:
        """The size in CSS pixels. Raises InputError where it is out of bounds."""
        if not all(SIZES[0] <= side <= SIZES[1] for side in (self.width, self.height)):
            raise InputError(f"A figure's sides are from {SIZES[0]} to {SIZES[1]} mm.")
        is_too_large = self.width * self.height * (self.dpi / 25.4) ** 2 > MOST_PIXELS
        if is_too_large or not RESOLUTIONS[0] <= self.dpi <= RESOLUTIONS[1]:
            most = f"from {RESOLUTIONS[0]} to {RESOLUTIONS[1]:,} dpi, and at most {MOST_PIXELS:,} pixels"
            raise InputError(f"A figure may have {most}. Lower the dpi, or save it as PDF.")
        return round(self.width / MM_PER_PIXEL), round(self.height / MM_PER_PIXEL)

    def applied_to(self, chart: Chart) -> Chart:
        """The chart with these axes and colours. Raises InputError where an axis cannot be drawn so."""
        layout = deepcopy(chart.layout)
        for channel, options in (("x", self.x), ("y", self.y)):
            _change_axis(layout, chart, channel, options)
        if not self.has_heading and layout.get("title", {}).get("orient") != "bottom":  # a footnote stays
            layout.pop("title", None)
        return _in_grey(replace(chart, layout=layout)) if self.is_grey else replace(chart, layout=layout)


def _layers(node: dict[str, Any], data: str = "") -> Iterator[tuple[dict[str, Any], str]]:
    """Each layer that has a mark, with the name of its table."""
    data = node.get("data", {}).get("name", data)
    yield from [(node, data)] * ("mark" in node)
    for each in node.get("layer", ()):
        yield from _layers(each, data)


def _encodings(layout: dict[str, Any], channel: str) -> list[dict[str, Any]]:
    found = (layer.get("encoding", {}).get(channel, {}) for layer, _ in _layers(layout))
    return [each for each in found if "field" in each]


def present_axis(chart: Chart, channel: str) -> AxisOptions | None:
    """An axis as it stands, or None without one. `is_log` is None where it shows levels or dates, and has no limits."""
    if not (encodings := _encodings(chart.layout, channel)):
        return None
    title = next((each["title"] for each in encodings if each.get("title")), "")
    is_number = all(
        each["type"] == "quantitative"
        and "labelExpr" not in (each.get("axis") or {})
        and each.get("scale", {}) is not None
        for each in encodings
    )
    is_log = any(each.get("scale", {}).get("type") == "log" for each in encodings) if is_number else None
    return AxisOptions((" ".join(title) if isinstance(title, list) else title).strip(), is_log=is_log)


def _change_axis(layout: dict[str, Any], chart: Chart, channel: str, options: AxisOptions) -> None:
    if (present := present_axis(chart, channel)) is None:
        return
    if options.title is not None:
        for each in _encodings(layout, channel):
            each["title"] = f"{options.title} " if options.title.strip() else None  # or Vega reads `if` as code
    is_log = present.is_log if options.is_log is None else options.is_log
    if present.is_log is None or (is_log, options.low, options.high) == (present.is_log, None, None):
        return
    values = _values_along(chart, channel)
    low = values.min(initial=np.inf) if options.low is None else options.low
    high = values.max(initial=-np.inf) if options.high is None else options.high
    if not low < high:
        raise InputError(f"The {channel} axis must start below its end.")
    if is_log and not (low > 0 and values.min() > 0):
        raise InputError(f"The {channel} axis has values of zero or below, which a log scale cannot show.")
    for each in _encodings(layout, channel):
        each["scale"] = {"type": "log" if is_log else "linear", "domain": [float(low), float(high)], "nice": False}
        each["scale"]["padding"] = 7 * (options.low is None and options.high is None)
        each["axis"] = (each.get("axis") or {}) | ({"format": ",.6~r"} if is_log else {})
    for layer, _ in _layers(layout):
        layer["mark"] = _mark_of(layer) | {"clip": True}


def _mark_of(layer: dict[str, Any]) -> dict[str, Any]:
    return layer["mark"] if isinstance(layer["mark"], dict) else {"type": layer["mark"]}


def _values_along(chart: Chart, channel: str) -> Any:
    found = [np.empty(0)]
    for layer, name in _layers(chart.layout):
        for each in (layer.get("encoding", {}).get(key, {}) for key in (channel, f"{channel}2")):
            found.append(np.asarray(chart.tables.get(name, {}).get(each.get("field"), each.get("datum", [])), float))
    values = np.hstack(found)
    return values[np.isfinite(values)]


def _grey(colour: str) -> str:
    if colour in GREYS or not re.fullmatch("#[0-9A-Fa-f]{6}", colour):
        return GREYS.get(colour, colour)
    return "#" + f"{round(np.dot(list(bytes.fromhex(colour[1:])), [0.299, 0.587, 0.114])):02X}" * 3


def _with_greys(node: Any, key: str = "") -> Any:
    if isinstance(node, dict):
        return {name: "greys" if name == "scheme" else _with_greys(each, name) for name, each in node.items()}
    if isinstance(node, list):
        return [_with_greys(each, key) for each in node]
    return _grey(node) if isinstance(node, str) and key in _COLOUR_KEYS else node


def _in_grey(chart: Chart) -> Chart:
    """Groups that had a colour each get a dash or a shape too."""
    layout = _with_greys(chart.layout)
    for layer, _ in _layers(layout):
        colour, mark = layer.get("encoding", {}).get("color", {}), _mark_of(layer)
        if len(levels := (colour.get("scale") or {}).get("domain", ())) > 1 and colour.get("type") == "nominal":
            alike = colour | {"scale": {"domain": levels}}
            if mark["type"] == "line":
                layer["encoding"].setdefault("strokeDash", alike | {"legend": None})
            elif mark["type"] == "circle":
                layer["mark"], layer["encoding"]["shape"] = mark | {"type": "point", "filled": True}, alike
    tables = {
        name: own | {"colour": text_column([_grey(each) for each in pa.array(own["colour"]).to_pylist()])}
        for name, own in chart.tables.items()
        if "colour" in own
    }
    return replace(chart, layout=layout, tables=chart.tables | tables)
