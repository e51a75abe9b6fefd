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
    return x_axis("Strength", type="log", padding=4).axis(labelExpr=labels, values=[10.0**k for k in range(-12, 13)])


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


def _count_to_show(model: Model) -> int:
    """How many strengths to draw. The weakest may give such large figures that they would flatten the rest."""
    path = model.penalty.path
    least, error = path.deviances[path.best], path.errors[path.best]
    is_wild = ~(path.deviances[path.best :] <= least + max(1.5 * np.nan_to_num(path.deviances[0] - least), 4 * error))
    useful = path.best + int(np.argmax(np.append(is_wild, True)))
    return min(max(useful, int(np.sum(path.strengths >= model.penalty.strength)) + 1), len(path.strengths))


@cached_layout
def _path_layout() -> Layers:
    x, y = _strength_axis(), y_axis("Coefficient × SD")
    colour = alt.Color("kept:N", scale=alt.Scale(domain=[True, False], range=[BLUE, GREY]), legend=None)
    tips: list[Any] = [alt.Tooltip("name:N", title="Term")]
    lines = table("lines").mark_line(strokeWidth=1.3, opacity=0.6).encode(x, y, colour, detail="line:Q", tooltip=tips)
    dots = table("kept").mark_circle(color=BLUE, size=28, opacity=1).encode(x, y, tooltip=tips)
    names = table("named").mark_text(align="left", dy=-6, dx=5, fontSize=11, fontWeight=600, color=RED)
    title = heading("Path of the coefficients", "Grey ones have left")
    return alt.layer(lines, *_marks(x, False), dots, names.encode(x, y, text="name:N"), title=title)


def coefficient_path_plot(model: Model, titles: Sequence[str]) -> Chart:
    """The largest coefficients along the path. `titles` has one for each of the model's."""
    penalty, path = model.penalty, model.penalty.path
    values, now = np.nan_to_num(path.coefficients[: (count := _count_to_show(model))]), penalty.standardised
    # The earliest to enter, which the strength does not change.
    order = np.argsort(-(np.abs(values) * path.strengths[:count, None]).sum(axis=0), kind="stable")
    shown = order[[bool(model.coefficients[j].term) for j in order]][:MOST_LINES]
    names, places = np.array(titles, dtype=object)[shown], np.unique([*range(0, count, 2), count - 1])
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
        "named": _names_that_fit(lines["y"], penalty.strength, now[shown][kept], names[kept]),
    }
    return Chart(
        _path_layout(), tables | _mark_tables(model), "Each coefficient, times its column's SD, against the strength."
    )


def _names_that_fit(heights: Any, x: float, ends: Any, names: Any) -> Table:
    """The names of the largest coefficients, but for any that would cover another."""
    room, chosen = 0.07 * (np.nanmax(heights) - np.nanmin(heights)), list[int]()
    for place in np.argsort(-np.abs(ends))[: 2 * MOST_NAMED].tolist():
        is_clear = all(abs(ends[place] - ends[other]) > room for other in chosen)
        chosen += [place] * (len(chosen) < MOST_NAMED and is_clear)
    cut = [name if len(name) <= LONGEST_NAME else f"{name[: LONGEST_NAME - 1]}…" for name in names[chosen]]
    return {"x": np.full(len(chosen), x), "y": ends[chosen], "name": text_column(cut)}


@cached_layout
def _deviance_layout() -> Layers:
    x, y = _strength_axis(), y_axis("Deviance for a row")
    line = table("curve").mark_line(color=BLUE, strokeWidth=2.5).encode(x, y)
    title = heading("Held-out deviance", "Lower is better; the band is ±1 SE")
    return alt.layer(band(x, y), line, *_marks(x, True), red_diamond("now").encode(x, y), title=title)


def held_out_deviance_plot(model: Model) -> Chart:
    path, shown = model.penalty.path, slice(_count_to_show(model))
    x, y, errors = path.strengths[shown], path.deviances[shown], path.errors[shown]
    tables = _mark_tables(model) | {"curve": {"x": x, "y": y}, "band": {"x": x, "y": y - errors, "y2": y + errors}}
    return Chart(_deviance_layout(), tables, "The cross-validated deviance against the strength.")
