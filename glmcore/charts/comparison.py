"""Charts that set several estimates, or several models' curves, on one scale."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from glmcore.charts.base import BLUE, GREY, Chart, Layers, Table, cached_layout, stacked_tables, table, text_column
from glmcore.charts.curve import CurveView, clip_to_view, dodge_offset, observation_table, prediction_table
from glmcore.charts.dates import with_date_axis
from glmcore.charts.elements import group_colour, heading, level_axis, number_tooltips, x_axis, y_axis
from glmcore.charts.points import point_layer
from glmcore.effects.scenario import ModelInputs, Scenario
from glmcore.errors import listing
from glmcore.explain.labels import mean_title
from glmcore.models.model import Model
from glmcore.tables.predictions import predict

MOST_ROWS = 66  # the pairs of twelve levels


@cached_layout
def _intervals_layout(title: str, hint: str, x_title: str, is_ratio: bool) -> Layers:
    axis = partial(x_axis, x_title, type="log" if is_ratio else "linear")
    x = axis().axis(format=",.6~r") if is_ratio else axis()
    y = alt.Y("label:N", title=None, sort=None, axis=alt.Axis(labelLimit=240, labelOverlap=False, labelFlush=False))
    tips = number_tooltips(x="Estimate", low="From", high="To")
    rows = table("rows")
    return alt.layer(
        table("null").mark_rule(color=GREY).encode(x),
        # The first layer sets the order of the rows, and some may have no interval.
        rows.mark_circle(color=BLUE, size=70, opacity=1).encode(x, y, tooltip=tips),
        rows.mark_rule(color=BLUE, strokeWidth=2).encode(axis("low"), y, x2="high:Q"),
        rows.mark_tick(color=GREY, thickness=2, size=22).encode(axis("mark"), y),
        title=heading(title, hint),
    )


def interval_plot(
    labels: Sequence[str],
    estimates: pd.DataFrame,
    titles: tuple[str, str, str],
    null: float | None = 0,
    marks: Any = np.nan,
) -> Chart:
    """A dot and an interval for each row of `estimates`, which has estimate, conf_low and conf_high.

    `marks` are drawn as a grey tick in each row. A `null` of 1 stands for ratios, which get a log axis.
    """
    columns = {"x": estimates["estimate"], "low": estimates["conf_low"], "high": estimates["conf_high"]}
    columns["mark"] = np.broadcast_to(marks, len(labels))
    floor, (title, hint, x_title) = 0 if null == 1 else -np.inf, titles
    if len(labels) > MOST_ROWS:
        hint = f"The first {MOST_ROWS} of {len(labels):,}. {hint}"
    rows = {name: np.where((v > floor) & (v < np.inf), v, np.nan)[:MOST_ROWS] for name, v in columns.items()}
    with_intervals = ", with intervals" * bool(np.isfinite(rows["low"]).any())
    null_line = {"x": np.array([] if null is None else [float(null)])}
    tables = {"rows": rows | {"label": text_column(labels[:MOST_ROWS])}, "null": null_line}
    return Chart(_intervals_layout(title, hint, x_title, null == 1), tables, f"{title}{with_intervals}. {hint}.")


def interval_plot_height(count: int) -> int:
    return 85 + 26 * min(count, MOST_ROWS)


@cached_layout
def _curves_layout(column: str, y_title: str, levels: tuple[str, ...], names: tuple[str, ...]) -> Any:
    x, parameter = level_axis(column, levels) if levels else (x_axis(column), None)
    y, fits = y_axis(y_title), table("fits").encode(x, color=group_colour(None, names))
    spread = y_axis(y_title, "low"), alt.Y2("high:Q")
    if levels:
        marks = [fits.mark_rule(strokeWidth=2).encode(*spread), fits.mark_circle(size=70, opacity=1).encode(y)]
    else:
        marks = [fits.mark_area(opacity=0.1).encode(*spread), fits.mark_line(strokeWidth=2).encode(y)]
    title = heading("Fitted curves", "Other predictors are at typical values")
    chart = alt.layer(point_layer(x, y, alt.value(GREY)), *marks, title=title)
    return chart if parameter is None else chart.add_params(parameter)


def overlaid_curves(
    models: dict[str, tuple[Model, ModelInputs]],
    lead: str,
    scenarios: dict[str, Scenario],
    view: CurveView,
    category: str | None = None,
) -> Chart:
    """The fitted curves of several models of one response, over the data of `lead`, which must use `view.column`.

    Each is predicted from its own table's columns, at its own scenario.
    """
    model, inputs = models[lead]
    levels, pieces = inputs.levels(view.column), []
    for i, (name, (each, own)) in enumerate(models.items()):
        fit = _curve_table(each, own, scenarios[name], view, inputs, each.categories or (name,))
        chosen = fit["group"] == (category or name)
        x = fit["x"] + dodge_offset(i, len(models)) if levels else fit["x"]
        fit |= {"x": x, "group": np.full(len(x), name, dtype=object)}
        pieces.append({key: values[chosen] for key, values in fit.items()})
    fits = stacked_tables(pieces)
    data = observation_table(model, inputs, scenarios[lead], view, levels, ("",))
    clip_to_view([fits], np.concatenate([data["y"], fits["y"]]))
    title = mean_title(model) if category is None else f"P({model.category_title(category)})"
    tables = {"points": data, "fits": fits}
    along, levels = model.labels.with_unit(view.column), model.labels.levels(view.column, levels)
    description = f"{title} against {along}, under {listing(models, 8)}."
    chart = Chart(_curves_layout(along, title, levels, tuple(models)), tables, description)
    return with_date_axis(chart, inputs.values[view.column])


def _curve_table(
    model: Model, own: ModelInputs, scenario: Scenario, view: CurveView, axis: ModelInputs, groups: tuple[str, ...]
) -> Table:
    """A model's curve and band on the axis of another's column. It is flat if the model does not use that column."""
    levels = axis.levels(view.column)
    if view.column in own.values:
        known = tuple(level for level in levels if level in (own.levels(view.column) or levels))
        fit = prediction_table(model, own, scenario, view, known, [""], groups, stack=False)
        places = np.array([levels.index(level) for level in known], dtype=float)
        return fit | {"x": places.repeat(len(groups))} if levels else fit
    x = np.arange(len(levels), dtype=float) if levels else np.array(axis.span(view.column))
    band = predict(model, own.rows(scenario, len(x)), view.level, back_transform=True)
    columns = {"y": "estimate", "low": "conf_low", "high": "conf_high"}
    fit = {key: band[name].to_numpy() for key, name in columns.items()}
    return fit | {"x": x.repeat(len(groups)), "group": np.tile(np.array(groups, dtype=object), len(x))}
