"""A penalised model's coefficients, and its deviance on held-out rows, against the strength."""

from collections.abc import Sequence
from typing import Any

import altair as alt
import numpy as np

from glmcore.charts.base import BLUE, GREY, RED, Chart, Layers, Table, cached_layout, table, text_column
from glmcore.charts.elements import band, heading, red_diamond, x_axis, y_axis
from glmcore.models.model import Model

MOST_LINES, MOST_NAMED, LONGEST_NAME = 40, 4, 16


def _strength_axis() -> alt.X:
    # Powers of ten in full, since Vega would write 1e-5.
    decimals = "max(ceil(-log(datum.value) / LN10 - 1e-9), 0)"
    labels = f"format(datum.value, ',.' + {decimals} + 'f')"
    return x_axis("Strength", type="log", padding=4).axis(labelExpr=labels, tickCount=3)


def _marks(x: alt.X, is_named: bool) -> list[alt.Chart]:
    """Dashed rules at the two usual choices, and a solid one at the present strength."""
    rules = [table("choices").mark_rule(color=GREY, strokeDash=[3, 3]).encode(x)]
    for side, shift in (("right", -3), ("left", 3)) if is_named else ():
        text = table("choices").mark_text(align=side, dx=shift, y=2, baseline="top", color=GREY, fontSize=11)  # type: ignore[arg-type]
        rules.append(text.encode(x, text=f"{side}:N"))
    return [*rules, table("now").mark_rule(color=RED, strokeWidth=1.5).encode(x)]


def _mark_tables(model: Model) -> dict[str, Table]:
    path, strength = model.penalty.path, model.penalty.strength
    names = {"right": text_column(["best", ""]), "left": text_column(["", "1 SE"])}
    now = {"x": np.array([strength]), "y": np.array([path.deviance_at(strength)])}
    return {"choices": {"x": path.strengths[[path.best, path.one_error]], **names}, "now": now}


@cached_layout
def _path_layout() -> Layers:
    x, y = _strength_axis(), y_axis("Coefficient × SD")
    colour = alt.Color("kept:N", scale=alt.Scale(domain=[True, False], range=[BLUE, GREY]), legend=None)
    tips: list[Any] = [alt.Tooltip("name:N", title="Term")]
    lines = table("lines").mark_line(strokeWidth=1.3, opacity=0.6).encode(x, y, colour, detail="line:Q", tooltip=tips)
    dots = table("kept").mark_circle(color=BLUE, size=28, opacity=1).encode(x, y, tooltip=tips)
    names = table("named").mark_text(align="left", dy=-7, dx=2, fontSize=11, color=BLUE).encode(x, y, text="name:N")
    title = heading("Path of the coefficients", "Grey ones have left")
    return alt.layer(lines, *_marks(x, False), dots, names, title=title)


def coefficient_path_plot(model: Model, titles: Sequence[str]) -> Chart:
    """The largest coefficients along the path. `titles` has one for each of the model's."""
    penalty, path = model.penalty, model.penalty.path
    values, now = np.nan_to_num(path.coefficients), penalty.standardised
    # The earliest to enter, which the strength does not change.
    order = np.argsort(-(np.abs(values) * path.strengths[:, None]).sum(axis=0), kind="stable")
    shown = order[[bool(model.coefficients[j].term) for j in order]][:MOST_LINES]
    names, places = np.array(titles, dtype=object)[shown], np.unique([*range(0, len(values), 3), len(values) - 1])
    lines = {
        "x": np.tile(path.strengths[places], len(shown)),
        "y": path.coefficients[places][:, shown].T.ravel(),
        "line": np.repeat(shown, len(places)),
        "kept": np.repeat(now[shown] != 0, len(places)),
        "name": text_column(np.repeat(names, len(places))),
    }
    kept = now[shown] != 0
    dots = {"x": np.full(kept.sum(), penalty.strength), "y": now[shown][kept], "name": text_column(names[kept])}
    tables = {
        "lines": lines,
        "kept": dots,
        "named": _names_that_fit(lines["y"], path.strengths[-1], values[-1, shown], names),
    }
    return Chart(
        _path_layout(), tables | _mark_tables(model), "Each coefficient, times its column's SD, against the strength."
    )


def _names_that_fit(heights: Any, x: float, ends: Any, names: Any) -> Table:
    """The names of the leading lines, at their weak ends, but for any that would cover another."""
    room, chosen = 0.09 * (np.nanmax(heights) - np.nanmin(heights)), list[int]()
    for place in range(min(len(ends), 2 * MOST_NAMED)):
        chosen += [place] * (
            len(chosen) < MOST_NAMED and all(abs(ends[place] - ends[other]) > room for other in chosen)
        )
    cut = [name if len(name) <= LONGEST_NAME else f"{name[: LONGEST_NAME - 1]}…" for name in names[chosen]]
    return {"x": np.full(len(chosen), x), "y": ends[chosen], "name": text_column(cut)}


@cached_layout
def _deviance_layout() -> Layers:
    x, y = _strength_axis(), y_axis("Deviance for a row")
    line = table("curve").mark_line(color=BLUE, strokeWidth=2.5).encode(x, y)
    title = heading("Held-out deviance", "Lower is better; the band is ±1 SE")
    return alt.layer(band(x, y), line, *_marks(x, True), red_diamond("now").encode(x, y), title=title)


def held_out_deviance_plot(model: Model) -> Chart:
    path = model.penalty.path
    least, error = path.deviances[path.best], path.errors[path.best]
    # A weak penalty's deviance can be so large that it would flatten the rest.
    top = least + 3 * max(np.nan_to_num(path.deviances[0] - least), 2 * error)
    y = np.where(path.deviances <= top, path.deviances, np.nan)
    tables = _mark_tables(model) | {"curve": {"x": path.strengths, "y": y}}
    tables["band"] = {"x": path.strengths, "y": y - path.errors, "y2": y + path.errors}
    tables["now"]["y"] = np.minimum(tables["now"]["y"], top)
    return Chart(_deviance_layout(), tables, "The cross-validated deviance against the strength.")
