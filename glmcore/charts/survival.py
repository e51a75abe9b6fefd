"""Charts of a time to an event: survival curves with the numbers at risk, and a hazard ratio over time."""

from dataclasses import replace
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from glmcore.charts.base import BLUE, GREY, RED, Chart, Table, cached_layout, stacked_tables, table, text_column
from glmcore.charts.elements import band, group_colour, heading, x_axis, y_axis
from glmcore.charts.points import local_linear_trend, point_layer, thinned_scatter, trend_line
from glmcore.explain.effects import variable_title
from glmcore.explain.labels import time_title
from glmcore.explain.numbers import short
from glmcore.formula.terms import Term
from glmcore.models.model import Model
from glmcore.support.arrays import Floats, thinned
from glmcore.tables.survival import ChangingEffects, curve_groups, kaplan_meier, survival_curve

MOST_CURVES, MOST_STEPS = 6, 300
_JOINS: dict[bool, Any] = {True: "step-after", False: "linear"}
ROW = 0.085  # the height of a row of numbers at risk, where the curves' is 1


@cached_layout
def _survival_layout(
    time: str, by: str | None, levels: tuple[str, ...], ticks: tuple[float, ...], end: float, is_stepped: bool
) -> Any:
    x = x_axis(f"{time}, with the numbers at risk", domain=[0, end], padding=14).axis(values=list(ticks))
    scale: dict[str, Any] = {"domain": [-ROW * (len(levels) + 0.6), 1], "padding": 2}
    y = y_axis("Share without the event", **scale).axis(values=[0, 0.25, 0.5, 0.75, 1], format=".0%")
    colour, join = group_colour(by, levels), _JOINS[is_stepped]
    low = y_axis("Share without the event", "low", **scale)
    return alt.layer(
        table("observed").mark_area(opacity=0.1, interpolate="step-after").encode(x, low, y2="high:Q", color=colour),
        table("fitted").mark_area(opacity=0.14, color=RED, interpolate=join).encode(x, low, y2="high:Q"),
        table("observed").mark_line(interpolate="step-after", strokeWidth=1.8).encode(x, y, color=colour),
        table("fitted").mark_line(color=RED, strokeWidth=2.2, strokeDash=[5, 3], interpolate=join).encode(x, y),
        table("at_risk").mark_text(fontSize=10.5).encode(x, y, text="text:N", color=colour),
    )


def _ticks(end: float) -> tuple[float, ...]:
    decade = 10 ** np.floor(np.log10(end / 4))
    step = next(size * decade for size in (1, 2, 2.5, 5, 10) if end / (size * decade) < 6)
    return tuple(float(f"{tick:.12g}") for tick in np.arange(0, end * (1 + 1e-9), step))


def _curve_table(curve: pd.DataFrame) -> Table:
    """A curve's columns under the names that the layouts read, thinned if it has very many steps."""
    kept = np.union1d(thinned(np.arange(len(curve)), MOST_STEPS), np.arange(len(curve))[-2:])
    names = {"x": "time", "y": "estimate", "low": "conf_low", "high": "conf_high"}
    return {key: curve[name].to_numpy(float)[kept] for key, name in names.items()}


def survival_plot(model: Model, by: str | None, level: float, fitted: pd.DataFrame | None = None) -> Chart:
    """Kaplan–Meier curves by the levels of `by`, over the numbers at risk. A `fitted` curve replaces their bands."""
    groups, curves, response = curve_groups(model, by), survival_curve(model, by, level), model.response
    levels, end = groups.levels[:MOST_CURVES], float(response.y.max()) or 1.0
    ticks, pieces, counts, titles = _ticks(end), [], [], model.labels.levels(by or "", levels)
    start = np.full(model.n, -np.inf) if response.start is None else np.where(response.start > 0, response.start, -1)
    for code, name in enumerate(levels):
        own, rows = _curve_table(curves[curves["level"] == name]), groups.codes == code
        own = {key: np.append(key != "x", values) for key, values in own.items()}
        own = {
            key: np.append(values, response.y[rows].max() if key == "x" else values[-1]) for key, values in own.items()
        }
        pieces.append(own | {"group": np.full(len(own["x"]), titles[code], dtype=object)})
        counts += [response.counts[rows] @ ((start[rows] < tick) & (response.y[rows] >= tick)) for tick in ticks]
    observed = stacked_tables(pieces)
    if fitted is not None:
        observed["low"] = observed["high"] = observed["y"]
    at_risk = {"x": np.tile(ticks, len(levels)), "y": np.repeat(-ROW * (1 + np.arange(len(levels))), len(ticks))}
    texts = {
        "text": text_column([short(round(count), 9) for count in counts]),
        "group": text_column(np.repeat(titles, len(ticks))),
    }
    tables = {
        "observed": observed,
        "at_risk": at_risk | texts,
        "fitted": _curve_table(curves[:0] if fitted is None else fitted),
    }
    some = f" Only {len(levels)} of its {len(groups.levels):,} levels are drawn." * (len(groups.levels) > len(levels))
    legend = by and model.labels.with_unit(by)
    description = f"Kaplan–Meier curves of {model.response_title}{f' by {legend}' if by else ''}.{some}"
    layout = _survival_layout(time_title(model), legend, titles, ticks, end, bool(model.stratified))
    return Chart(layout, tables, description)


@cached_layout
def _fitted_layout(time: str, is_stepped: bool) -> Any:
    x, join = x_axis(time, zero=True, padding=2).axis(tickCount=3), _JOINS[is_stepped]
    y, low = (
        y_axis(None, field, domain=[0, 1], padding=1).axis(values=[0, 0.5, 1], format=".0%") for field in ("y", "low")
    )
    curve = table("fitted")
    return alt.layer(
        curve.mark_area(opacity=0.18, color=RED, interpolate=join).encode(x, low, y2="high:Q"),
        curve.mark_line(color=RED, strokeWidth=2, interpolate=join).encode(x, y),
    )


def fitted_survival_plot(model: Model, fitted: pd.DataFrame) -> Chart:
    """The table of `fitted_survival`, small and alone."""
    layout = _fitted_layout(time_title(model), bool(model.stratified))
    return Chart(layout, {"fitted": _curve_table(fitted)}, "The fitted chance of outlasting each time.")


@cached_layout
def _over_time_layout(title: str, y_title: str) -> Any:
    x, y = x_axis("Share of the rows that have ended").axis(format=".0%"), y_axis(y_title)
    held = table("held").mark_rule(color=GREY, strokeDash=[4, 3]).encode(y)
    dots = point_layer(x, y)
    return alt.layer(band(x, y), held, dots, trend_line(x), title=heading(title, "The line should stay in the band"))


@np.errstate(all="ignore")
def effect_over_time_plot(model: Model, term: Term | None = None) -> Chart:
    """A term's scaled Schoenfeld residuals against time. By default the term is the one that changes most clearly."""
    name, y_title, x, y, rows = "Effect", "Log hazard ratio", np.empty(0), np.empty(0), np.empty(0, dtype=np.intp)
    if model.fit.finite.any():
        effects = ChangingEffects(model)
        masks = effects.by_term()
        term = term or min(masks, key=lambda each: np.nan_to_num(effects.test(masks[each])[2], nan=1))
        own, rows = masks[term][effects.estimated], effects.sets.events
        x, y = effects.elapsed[effects.sets.event_times], _as_one_effect(model, effects, own)
        name, y_title = (
            " × ".join(variable_title(variable, model.labels) for variable in term),
            y_title if own.sum() == 1 else "Share of the effect",
        )
    centre = float(np.average(y, weights=model.response.weights[rows])) if len(y) else 0.0
    tables = {"points": thinned_scatter(x, y, model.frame.index[rows]), "band": local_linear_trend(x, y, centre)}
    layout = _over_time_layout(f"{name} over time", y_title)
    return Chart(layout, tables | {"held": {"y": np.array([centre])}}, f"The effect of {name} at each event.")


def _as_one_effect(model: Model, effects: ChangingEffects, own: np.ndarray) -> Floats:
    """A lone coefficient at each event, or for several their multiple of the fitted ones, as in R's `cox.zph`."""
    values, estimates = effects.coefficients_at_events()[own], model.fit.estimates[effects.estimated][own]
    if len(values) == 1:
        return values[0]
    root = model.fit.coefficient_root[effects.estimated][own]
    weights = np.linalg.lstsq(root @ root.T, estimates)[0]
    return weights @ values / (weights @ estimates)


@cached_layout
def _baseline_layout() -> Any:
    x, y = x_axis("Share that the model expects to have ended", domain=[0, 1]), y_axis("Share that have", domain=[0, 1])
    curve, step = table("curve"), _JOINS[True]
    return alt.layer(
        curve.mark_area(color=GREY, opacity=0.2, interpolate=step).encode(
            x, y_axis("Share that have", "low"), y2="high:Q"
        ),
        table("diagonal").mark_line(color=GREY, strokeDash=[4, 3], strokeWidth=1).encode(x, y),
        curve.mark_line(color=BLUE, interpolate=step).encode(x, y),
        title=heading("The shape of the baseline", "The dashed line should stay in the band"),
    )


def baseline_plot(model: Model) -> Chart:
    """The Kaplan–Meier curve of each row's fitted chance of having ended by its own time, which should be uniform."""
    curve = kaplan_meier(replace(model.response, y=model.distribution().cdf(model.response.y)))
    high, low = 1 - np.nan_to_num(curve.limits(0.99), nan=0)
    kept = thinned(np.arange(curve.sets.count), MOST_STEPS)
    columns = {"x": curve.sets.times, "y": 1 - curve.survival, "low": low, "high": high}
    tables = {
        "curve": {key: values[kept] for key, values in columns.items()},
        "diagonal": dict.fromkeys("xy", np.arange(2.0)),
    }
    return Chart(_baseline_layout(), tables, "The share of rows that have ended, against the share expected.")
