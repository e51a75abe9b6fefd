"""Rendering of a chart as SVG, PDF or PNG, in a style for paper."""

import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from typing import Any

from glmcore.charts.base import Chart
from glmcore.export import picture_worker
from glmcore.support.memory import MB, claim, counting_child

CHART_FORMATS = {"svg": "SVG", "pdf": "PDF", "png": "PNG"}
WORKER_BYTES = 170 * MB
_draw: ContextVar[Callable[[dict[str, Any], str, int | None], bytes]] = ContextVar(
    "draw", default=picture_worker.render
)
_PADDING = dict.fromkeys(("left", "right", "top", "bottom"), 6)
_AXES = {"gridColor": "#ECEEF1", "domainColor": "#B8BEC7", "tickColor": "#B8BEC7", "titleFontWeight": "normal"}


@dataclass(frozen=True)
class Picture:
    """A chart of which only the PNG is left, as in a reopened analysis."""

    png: bytes
    description: str


def paper_spec(chart: Chart, width: int, height: int, is_exact: bool = False) -> dict[str, Any]:
    """The chart on white, sized in CSS pixels with its titles. One with a height of its own keeps it, unless exact."""
    spec = chart.to_dict()
    config = spec["config"] | {"background": "white", "font": "Liberation Sans, Arial, Helvetica, sans-serif"}
    config["axis"] = config.get("axis", {}) | _AXES | ({"titleLimit": 0} if is_exact else {})
    spec = spec | {"height": height} if is_exact else spec
    fitted = {"type": "fit-x" if "height" in spec and not is_exact else "fit", "contains": "padding"}
    return {"height": height} | spec | {"width": width, "autosize": fitted, "config": config, "padding": _PADDING}


def render_chart(chart: Chart, kind: str, width: int, height: int, dpi: int | None = None) -> bytes:
    """The chart as an image file. With `dpi`, it is just that size in print."""
    claim(4 * round(width * height * ((dpi or 0) / 96) ** 2) * (kind == "png"))
    return _draw.get()(paper_spec(chart, width, height, is_exact=bool(dpi)), kind, dpi)


@contextmanager
def rendering_in_subprocess() -> Iterator[None]:
    """Render charts in a process that ends with this block, as the JavaScript engine never frees its memory."""

    @cache
    def worker() -> "subprocess.Popen[bytes]":
        claim(WORKER_BYTES)
        command = [sys.executable, "-P", picture_worker.__file__]
        process = cleanup.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        cleanup.callback(process.kill)
        cleanup.enter_context(counting_child(process.pid))
        return process

    def draw(spec: dict[str, Any], kind: str, dpi: int | None) -> bytes:
        requests, answers = worker().stdin, worker().stdout
        assert requests is not None and answers is not None
        pickle.dump((spec, kind, dpi), requests)
        requests.flush()
        return pickle.load(answers)

    with ExitStack() as cleanup:
        cleanup.callback(_draw.reset, _draw.set(draw))
        yield
