"""Charts of missing values: their pattern, the filled values against the observed, and what a shift in them does."""

from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from glmcore.charts.base import BLUE, GREY, ORANGE, Chart, cached_layout, table, text_column
from glmcore.charts.dates import with_date_axis
from glmcore.charts.elements import effect_band, heading, level_axis, red_diamond, x_axis, y_axis
from glmcore.errors import counted
from glmcore.formula.values import as_factor
from glmcore.models.model import Model
from glmcore.support.arrays import Floats
from glmcore.tables.missing import missing_pattern

MOST_PATTERNS, MOST_COLUMNS, ROW_HEIGHT = 8, 10, 22
BINS = 18
SOURCES = "Observed", "Filled"


@cached_layout
def _pattern_layout(columns: tuple[str, ...], counts: tuple[str, ...], hint: str) -> Any:
    names = alt.Axis(values=list(range(len(columns))), labelExpr="columns[datum.value]", labelLimit=130, ticks=False)
    names.tickCount, names.labelOverlap, names.grid, names.domain = 2 * len(columns), False, False, False
    y = alt.Y("low:Q", title=None, axis=names, scale=alt.Scale(domain=[len(columns) - 0.5, -0.5], nice=False))
    x, parameter = level_axis("Rows with that pattern", counts)
    cells = table("cells").mark_rect(cornerRadius=2).encode(x, y, x2="x2:Q", y2="high:Q")
    cells = cells.encode(color=alt.Color("colour:N", scale=None), opacity=alt.Opacity("opacity:Q", scale=None))
    return cells.properties(title=heading("Pattern of gaps", hint)).add_params(
        parameter, alt.param("columns", list(columns))
    )


def pattern_plot(model: Model) -> Chart:
    """A column of tiles for each common pattern, with an orange tile for each of the model's columns that it lacks."""
    patterns = (found := missing_pattern(model)[lambda table: table["rows"] > 0]).iloc[:MOST_PATTERNS]
    names = list(dict.fromkeys(name for missing in patterns["missing"] for name in missing))[:MOST_COLUMNS]
    x, y = (each.ravel() for each in np.indices((len(patterns), len(names))))
    is_gap = np.array([name in missing for missing in patterns["missing"] for name in names], dtype=bool)
    cells = {"x": x - 0.46, "x2": x + 0.46, "low": y - 0.44, "high": y + 0.44, "opacity": np.where(is_gap, 1, 0.25)}
    rest = found["rows"].iloc[MOST_PATTERNS:].sum()
    hint = "Orange is missing" + f". {counted(rest, 'row')} of rarer patterns not drawn" * bool(rest)
    layout = _pattern_layout(tuple(model.labels.titles(names)), tuple(f"{n:,}" for n in patterns["rows"]), hint)
    tables = {"cells": cells | {"colour": text_column(np.where(is_gap, ORANGE, GREY))}}
    return Chart(layout, tables, f"Pattern of gaps. {hint}.")


def pattern_plot_height(chart: Chart) -> int:
    return 100 + ROW_HEIGHT * max(len(np.unique(chart.tables["cells"]["low"])), 2)


@cached_layout
def _filled_layout(title: str, levels: tuple[str, ...], is_log: bool) -> Any:
    x, names = level_axis(title, levels) if levels else (x_axis(title, type="log" if is_log else "linear"), None)
    colour = alt.Color("source:N", title=None, scale=alt.Scale(domain=list(SOURCES), range=[BLUE, ORANGE]))
    y = y_axis("Share", zero=True, nice=True, padding=0).axis(format=".0%")
    bars = (
        table("bars").mark_rect(opacity=0.9 if levels else 0.55).encode(x, y, x2="x2:Q", y2=alt.datum(0), color=colour)
    )
    bars = bars.properties(title=heading("Filled against observed", "They may differ, as their rows do"))
    return bars if names is None else bars.add_params(names)


def filled_values_plot(model: Model, name: str) -> Chart:
    """The distribution of a column's filled values over all sets, beside that of its observed ones."""
    column, title = model.imputation.column(name), model.labels.with_unit(name)
    both, is_log = (column.column.variable(column.column.observed), model.imputation.filled_values(name)), False
    if levels := column.levels:
        counts = [as_factor(values).recoded(levels).counts() for values in both]
        left = np.concatenate([np.arange(len(levels)) - 0.36, np.arange(len(levels)) + 0.01])
        right = left + 0.35
    else:
        assert column.margin
        numbers = [np.asarray(values) for values in both]
        is_log = column.margin.scale.power == 0 and min(map(np.min, numbers)) > column.margin.possible.step
        edges = _bin_edges(np.concatenate(numbers), column.margin.possible.step, is_log)
        counts = [np.histogram(values, edges)[0] for values in numbers]
        left, right = np.tile(edges[:-1], 2), np.tile(edges[1:], 2)
    shares = np.concatenate([each / each.sum() for each in counts])
    bars = {"x": left, "x2": right, "y": shares, "source": text_column(np.repeat(SOURCES, len(shares) // 2))}
    layout = _filled_layout(title, model.labels.levels(name, levels), is_log)
    chart = Chart(layout, {"bars": bars}, f"The filled values of {title}, against the observed ones.")
    return chart if levels else with_date_axis(chart, both[0])


def _bin_edges(values: Floats, step: float, is_log: bool) -> Floats:
    """Edges that fall between the values that can occur, or some bins would hold more of them than others."""
    if is_log:
        return np.geomspace(values.min() - step / 2, values.max() + step / 2, BINS + 1)
    width = np.ceil(np.ptp(values) / step / BINS) * step
    return values.min() - step / 2 + width * np.arange(np.ceil((np.ptp(values) + step) / width) + 1)


@cached_layout
def _tipping_layout(title: str, x_title: str, measure: str, is_ratio: bool) -> Any:
    x, y, layers = effect_band(x_title, measure, is_ratio)
    chosen = red_diamond("chosen", stroke="white").encode(x, y)
    return alt.layer(*layers, chosen, title=heading(title, "It tips where the band meets the grey line"))


def tipping_plot(
    curve: pd.DataFrame,
    tips: tuple[float, float],
    chosen: tuple[float, float] | None,
    titles: tuple[str, str, str],
    is_ratio: bool,
) -> Chart:
    """An effect's `value`, `low` and `high` by shift. The `titles` are the effect's, the shift's and the measure's."""
    lines = {"x": curve.index.to_numpy(), "y": curve["value"].to_numpy()}
    tables = {
        "curve": lines | {name: curve[name].to_numpy() for name in ("low", "high")},
        "null": {"y": np.array([float(is_ratio)])},
        "bounds": {"x": np.array([tip for tip in tips if np.isfinite(tip)], dtype=float)},
        "chosen": {name: np.array(chosen[i : i + 1] if chosen else [], dtype=float) for i, name in enumerate("xy")},
    }
    return Chart(_tipping_layout(*titles, is_ratio), tables, f"{titles[0]}, by the {titles[1].lower()}.")
