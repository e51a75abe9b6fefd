"""The sliders that refit: the range of rows, and the flexibility of each curve."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import streamlit as st

from glmcore.effects.scenario import predictors_of
from glmcore.explain.numbers import short
from glmcore.formula.editing import Shape, factor_columns
from glmcore.formula.terms import Formula
from glmcore.models.model import Model, ModelSpec
from glmcore.models.smooths import Smooth
from glmcore.models.spec import Range
from glmcore.preparation.columns import Column
from glmcore.ui.components import drag_preview
from glmcore.ui.components.widgets import column_key, control, fold, open_labels
from glmcore.ui.controls.penalty import strength_slider
from glmcore.ui.controls.predictors import predictor_shape, set_shape
from glmcore.ui.session.workspace import Workspace

IN_SIGHT = 4
MOST_SLIDERS, MOST_DATES = 40, 400
SIZE_NAMES = {"polynomial": "Degree", "spline": "Spline df"}


def refit_sliders(work: Workspace, spec: ModelSpec, formula: Formula, model: Model | None) -> None:
    """Draw the sliders that refit the model: each predictor's range, each curve's flexibility, and Tweedie's power."""
    assert work.source is not None
    columns = work.source.columns
    factors = factor_columns(formula)
    names = [name for name in predictors_of(formula)[:MOST_SLIDERS] if name not in factors]
    scales = [column for column in columns.among(names) if column.is_scale]
    restricted = [c for c in columns.among([limit.column for limit in spec.ranges]) if c not in scales and c.is_scale]
    ranges: list[Callable[[], None]] = [partial(_range_slider, work, spec, column) for column in scales + restricted]
    shapes: list[Callable[[], None]] = [
        partial(_curve_size_slider, work, column, shape)
        for column in scales
        if (shape := predictor_shape(formula, column)).kind in SIZE_NAMES
    ]
    if model is not None:
        # Complete separation leaves no row to smooth.
        smooths = [(i, smooth) for i, smooth in enumerate(model.smooths) if math.isfinite(smooth.smoothness)]
        shapes += [partial(_smoothness_slider, work, i, smooth) for i, smooth in smooths]
        shapes += [partial(_tweedie_power_slider, work, model.shape["power"])] if "power" in model.shape else []
    shapes += [work.model_page.slider] if work.model_page.slider else []
    range_slots = max(IN_SIGHT - len(shapes), 1)
    sliders = ranges[:range_slots] + shapes + ranges[range_slots:]
    if model is not None and model.penalty and model.penalty.has_path:
        sliders.insert(0, partial(strength_slider, work, model))
    if not sliders:
        return
    with st.container(horizontal=True, gap="medium", vertical_alignment="center", key="sliders"):
        for slider in sliders[:IN_SIGHT]:
            slider()
        if len(sliders) > IN_SIGHT:
            fold(st.popover, f"{len(sliders) - IN_SIGHT} more", "sliders", *sliders[IN_SIGHT:])


def rounded_ends(low: float, high: float, tick: float) -> tuple[float, float]:
    """`low` rounded down and `high` rounded up, to multiples of `tick`."""
    ends = math.floor(round(low / tick, 9)) * tick, math.ceil(round(high / tick, 9)) * tick
    return float(f"{ends[0]:.14g}"), float(f"{ends[1]:.14g}")


def log_stops(low: float, high: float) -> list[float]:
    """Round values, about evenly spaced on a log scale, from at most `low` to at least `high`."""
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    stops = [float(f"{m}e{k}") for k in powers for m in (1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8)]
    return stops[bisect_right(stops, low) - 1 : bisect_left(stops, high) + 1]


def _range_slider(work: Workspace, spec: ModelSpec, column: Column) -> None:
    stops = log_stops(column.low, column.high) if column.needs_log_scale else []
    if calendar := column.calendar:
        stops = sorted({column.low, *calendar.stops(column.low, column.high, MOST_DATES), column.high})
    low, high = (stops[0], stops[-1]) if stops else rounded_ends(column.low, column.high, column.slider_step)
    limit = next((limit for limit in spec.ranges if limit.column == column.name), Range(column.name, low, high))

    def ranges(*ends: float) -> tuple[Range, ...]:
        assert work.spec is not None
        work.drawn["at hand"] = column.name
        others = [other for other in work.spec.ranges if other.column != column.name]
        chosen = Range(column.name, *(end if calendar else float(f"{end:.14g}") for end in ends))
        return tuple(sorted(others + ([] if (chosen.low, chosen.high) == (low, high) else [chosen])))

    value = tuple(min(max(end, low), high) for end in (limit.low, limit.high))
    key = column_key("range", column.name)
    if stops:
        stops = sorted({*stops, *value})
        drag_preview.register_slider(key, lambda *places: {"ranges": ranges(*(stops[int(at)] for at in places))})
        labels = dict(zip(stops, calendar.texts(stops, exact=True) if calendar else map(short, stops), strict=True))
        widget: Callable[..., object] = partial(st.select_slider, options=stops, format_func=labels.get)
    else:
        drag_preview.register_slider(key, lambda *ends: {"ranges": ranges(*ends)})
        decimals = len(f"{column.slider_step:.12f}".rstrip("0").partition(".")[2])
        widget = partial(st.slider, min_value=low, max_value=high, step=column.slider_step, format=f"%.{decimals}f")
    label = f"Range of {open_labels().with_unit(column.name)}"
    control(widget, label, key, value, lambda ends: work.change(ranges=ranges(*ends)))


def _curve_size_slider(work: Workspace, column: Column, shape: Shape) -> None:
    """Draw the slider of a polynomial's degree, or of a spline's degrees of freedom."""
    most = max(min(len(column.levels) - 1 if column.levels else 10, 10), shape.size, 2)
    label, key = f"{SIZE_NAMES[shape.kind]} for {open_labels().title(column.name)}", column_key("size", column.name)
    slider = partial(st.slider, min_value=1, max_value=most)

    def resize(size: int) -> None:
        work.drawn["at hand"] = column.name
        set_shape(work, column, replace(shape, size=size))

    control(slider, label, key, shape.size, resize)


def _smoothness_slider(work: Workspace, position: int, smooth: Smooth) -> None:
    def hold(value: float) -> None:
        assert work.spec is not None
        work.drawn["at hand"] = next(iter(smooth.coordinates))
        work.change(smoothness=tuple(sorted((dict(work.spec.smoothness) | {smooth.label: round(value, 1)}).items())))

    low, high = rounded_ends(*smooth.smoothness_range, 1)
    value, label = min(max(round(smooth.smoothness, 1), low), high), f"Smoothness of {smooth.title}"
    slider = partial(st.slider, min_value=low, max_value=high, step=0.1, format="%.1f")
    control(slider, label, f"smoothness-{position}", value, hold)


def _tweedie_power_slider(work: Workspace, power: float) -> None:
    value = min(max(round(power, 2), 1.02), 1.98)
    slider = partial(st.slider, min_value=1.02, max_value=1.98, step=0.01)
    control(slider, "Variance power", "power", value, lambda value: work.change(power=round(value, 2)))
