"""What a lab hands to the browser: plots, controls and figures, worked out beforehand for every slider position.

The browser only picks and draws, so it answers within a frame and holds no statistics of its own.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from glmcore.explain.numbers import short

Json = dict[str, Any]


@dataclass(frozen=True)
class Control:
    """A slider or choice of a lab, with every value that it can take."""

    name: str
    label: str
    values: Sequence[Any]
    start: int = 0
    kind: str = "slider"  # or "choice", or "hidden" where only buttons and plots set it
    write: Callable[[Any], str] = lambda value: value if isinstance(value, str) else short(value, 4)
    sets: dict[str, int] | None = None  # other controls' positions, without which this one would do nothing


def slider(name: str, label: str, low: float, high: float, step: float, start: float, **options: Any) -> Control:
    values = np.round(np.arange(low, high + step / 2, step), 10).tolist()
    return Control(name, label, values, round((start - low) / step), **options)


def varying(compute: Callable[..., Any], *controls: Control) -> Json:
    """Compute a part of a scene at every combination of the controls' values, for the browser to pick from."""

    def nested(chosen: tuple[Any, ...]) -> Any:
        if len(chosen) == len(controls):
            return compute(*chosen)
        return [nested((*chosen, value)) for value in controls[len(chosen)].values]

    return {"by": [control.name for control in controls], "values": nested(())}


def mark(kind: str, colour: Any, x: Any = None, y: Any = None, **more: Any) -> Json:
    """One layer of a plot. A `label` puts it in the legend.

    Its `kind` is dots, rings, line, dashes, area, patch, bars, segments, level or upright.
    """
    return {"kind": kind, "colour": colour} | {k: v for k, v in ({"x": x, "y": y} | more).items() if v is not None}


def plot(title: Any, x: tuple, y: tuple, *marks: Json, **more: Any) -> Json:
    """One plot of a scene. An axis is its title and its two ends, and without a title it has no ticks."""
    return {"title": title, "x": x, "y": y, "marks": marks} | more


def padded_range(values: Any, margin: float = 0.06) -> tuple[float, float]:
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    padding = margin * (high - low) or 1
    return low - padding, high + padding


def scene(plots: Any, controls: Sequence[Control], figures: Json, note: Any, **more: Any) -> Json:
    """Assemble a lab as JSON. `buttons` maps a label to the positions that it sets, or adds to if they are text."""
    described = [
        {"name": c.name, "label": c.label, "kind": c.kind, "start": c.start, "labels": list(map(c.write, c.values))}
        | ({"sets": c.sets} if c.sets else {})
        for c in controls
    ]
    return _to_json({"plots": plots, "controls": described, "figures": list(figures.items()), "note": note} | more)


def glimpse(whole: Json) -> Json:
    """A scene cut down to its first plot: what the lab is about, without what it would give away."""
    plots = whole["plots"][:1] if isinstance(whole["plots"], list) else whole["plots"]
    controls = [control | {"kind": "hidden"} for control in whole["controls"]]
    return whole | {"plots": plots, "controls": controls, "figures": [], "note": "", "buttons": {}, "caption": ""}


def _to_json(node: Any) -> Any:
    """Convert arrays and tuples to lists, with no more digits than a screen can show."""
    if isinstance(node, dict):
        return {key: _to_json(value) for key, value in node.items()}
    if isinstance(node, list | tuple):
        return [_to_json(item) for item in node]
    if isinstance(node, np.ndarray | np.floating | float):
        return np.round(np.clip(np.nan_to_num(node, nan=1e6), -1e6, 1e6), 4).tolist()
    return node
