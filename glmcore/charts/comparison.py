"""Several estimates, or several models' curves, on one scale."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from glmcore.charts.base import (
    BLUE,
    FIGURE,
    GREY,
    Chart,
    Layers,
    Table,
    group_colour,
    heading,
    layout,
    level_axis,
    table,
    text_column,
    x_axis,
    y_axis,
)
from glmcore.charts.curve import CurveView, data_points, dodge, keep_in_view, predicted
from glmcore.charts.dates import along
from glmcore.charts.points import points
from glmcore.effects.scenario import Inputs, Scenario
from glmcore.errors import listing
from glmcore.explain.labels import mean_title
from glmcore.models.model import Model

MOST_ROWS = 66  # the pairs of twelve levels


@layout
def _intervals_layout(title: str, hint: str, x_title: str, is_ratio: bool) -> Layers:
    axis = partial(x_axis, x_title, type="log" if is_ratio else "linear")
    x, names = (
        axis().axis(format="~g") if is_ratio else axis(),
        alt.Axis(labelLimit=240, labelOverlap=False, labelFlush=False),
    )
    y = alt.Y("label:N", title=None, sort=None, axis=names)
    tips = [
        alt.Tooltip(f"{field}:Q", title=name, format=FIGURE)
        for field, name in (("x", "Estimate"), ("low", "From"), ("high", "To"))
    ]
    rows = table("rows")
    return alt.layer(
        table("null").mark_rule(color=GREY).encode(x),
        # The first layer sets the order of the rows, and some may have no interval.
        rows.mark_circle(color=BLUE, size=70, opacity=1).encode(x, y, tooltip=tips),
        rows.mark_rule(color=BLUE, strokeWidth=2).encode(axis("low"), y, x2="high:Q"),
        rows.mark_tick(color=GREY, thickness=2, size=22).encode(axis("mark"), y),
        title=heading(title, hint),
    )


def intervals(
    labels: Sequence[str],
    estimates: pd.DataFrame,
    titles: tuple[str, str, str],
    null: float | None = 0,
    marks: Any = np.nan,
) -> Chart:
    """`estimates` has estimate, conf_low and conf_high. `marks` are drawn as a grey tick in each row.

    A `null` of 1 stands for ratios, which get a log axis.
    """
    columns = {
        "x": estimates["estimate"],
        "low": estimates["conf_low"],
        "high": estimates["conf_high"],
        "mark": np.broadcast_to(marks, len(labels)),
    }
    floor, (title, hint, x_title) = 0 if null == 1 else -np.inf, titles
    if len(labels) > MOST_ROWS:
        hint = f"The first {MOST_ROWS} of {len(labels):,}. {hint}"
    rows = {
        name: np.where((values > floor) & (values < np.inf), values, np.nan)[:MOST_ROWS]
        for name, values in columns.items()
    }
    tables = {
        "rows": rows | {"label": text_column(labels[:MOST_ROWS])},
        "null": {"x": np.array([] if null is None else [float(null)])},
    }
    return Chart(_intervals_layout(title, hint, x_title, null == 1), tables, f"{title}, with intervals. {hint}.")


def intervals_height(count: int) -> int:
    return 85 + 26 * min(count, MOST_ROWS)


@layout
def _curves_layout(column: str, y_title: str, levels: tuple[str, ...], names: tuple[str, ...]) -> Any:
    x, parameter = level_axis(column, levels) if levels else (x_axis(column), None)
    y, fits = y_axis(y_title), table("fits").encode(x, color=group_colour(None, names))
    spread = y_axis(y_title, "low"), alt.Y2("high:Q")
    marks = [fits.mark_rule(strokeWidth=2).encode(*spread), fits.mark_circle(size=70, opacity=1).encode(y)]
    if not levels:
        marks = [fits.mark_area(opacity=0.1).encode(*spread), fits.mark_line(strokeWidth=2).encode(y)]
    chart = alt.layer(
        points(x, y, alt.value(GREY)),
        *marks,
        title=heading("Fitted curves", "Other predictors are at typical values"),
    )
    return chart if parameter is None else chart.add_params(parameter)


def overlaid_curves(
    models: dict[str, tuple[Model, Inputs]], lead: str, scenario: Scenario, view: CurveView, category: str | None = None
) -> Chart:
    """The models share a response, and the one named `lead` has `view.column` among its predictors."""
    model, inputs = models[lead]
    levels, pieces = inputs.levels(view.column), []
    for i, (name, (each, own)) in enumerate(models.items()):
        fit = predicted(
            each, inputs, scenario | own.scenario(scenario), view, levels, [""], each.categories or (name,), stack=False
        )
        chosen = fit["group"] == (category or name)
        x = np.rint(fit["x"]) + dodge(i, len(models)) if levels else fit["x"]
        pieces.append(
            {
                key: values[chosen]
                for key, values in (fit | {"x": x, "group": np.full(len(x), name, dtype=object)}).items()
            }
        )
    fits: Table = {key: np.concatenate([piece[key] for piece in pieces]) for key in pieces[0]}
    data = data_points(model, inputs, scenario, view, levels, ("",))
    keep_in_view([fits], np.concatenate([data["y"], fits["y"]]))
    title = mean_title(model) if category is None else f"P({category})"
    tables = {"points": data, "fits": fits | {"group": text_column(fits["group"])}}
    chart = Chart(
        _curves_layout(view.column, title, levels, tuple(models)),
        tables,
        f"{title} against {view.column}, under {listing(models, 8)}.",
    )
    return along(chart, inputs.values[view.column])
