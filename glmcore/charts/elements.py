"""The axes, titles, legends, tooltips and marks that several charts share."""

import textwrap
from typing import Any

import altair as alt

from glmcore.charts.base import BLUE, GREY, PALETTE, RED, table

_TIGHT_SCALE: dict[str, Any] = {"zero": False, "nice": False, "padding": 7}
# The letters that fit along the axes of a small chart, and in a legend's title beside its entries.
LONGEST_X_TITLE, LONGEST_Y_TITLE, LONGEST_SIDE_TITLE = 46, 36, 15
LONGEST_LEVEL, MOST_WRAPPED_LEVELS = 14, 5


def title_lines(title: str | None, longest: int) -> Any:
    """A long title as several lines, since Vega would cut it short, and its unit would go first."""
    return textwrap.wrap(title, longest) if title and len(title) > longest else title


def x_axis(title: str | None, field: str = "x", **scale: Any) -> alt.X:
    return alt.X(f"{field}:Q", title=title_lines(title, LONGEST_X_TITLE), scale=_TIGHT_SCALE | scale)


def y_axis(title: str | None, field: str = "y", **scale: Any) -> alt.Y:
    return alt.Y(f"{field}:Q", title=title_lines(title, LONGEST_Y_TITLE), scale=_TIGHT_SCALE | scale)


def level_axis(title: str | None, levels: tuple[str, ...]) -> tuple[alt.X, alt.Parameter]:
    """An x axis with a factor's levels at 0, 1, 2 and so on, and a parameter that keeps their names out of code."""
    count = len(levels)
    names: list[Any] = list(levels)
    axis = alt.Axis(values=list(range(count)), tickCount=count, labelExpr="levels[datum.value]", labelLimit=80)
    if count <= MOST_WRAPPED_LEVELS and any(len(level) > LONGEST_LEVEL for level in levels):
        # Each keeps to its share of a small chart, as Vega drops those that overlap.
        letters = LONGEST_X_TITLE // count
        names = [
            textwrap.wrap(level, letters, break_long_words=False, max_lines=3, placeholder="…") for level in levels
        ]
        axis.labelLimit, axis.labelOverlap = 230 // count, False
    return x_axis(title, domain=[-0.5, count - 0.5], padding=0).axis(axis), alt.param("levels", names)


def heading(title: str, hint: str) -> alt.Title:
    return alt.Title(title, subtitle=hint)


def footnote(text: str) -> alt.Title:
    return alt.Title(text, fontSize=11, fontWeight="normal", color=GREY, orient="bottom")


def number_tooltips(**title_by_field: str) -> list[alt.Tooltip]:
    return [alt.Tooltip(f"{field}:Q", title=title, format=",.4~r") for field, title in title_by_field.items()]


def group_colour(title: str | None, levels: tuple[str, ...]) -> alt.Color:
    """The colour encoding of a table's `group` column, with a legend if there are several levels."""
    colours: dict[str, Any] = {"range": PALETTE} if len(levels) <= len(PALETTE) else {"scheme": "viridis"}
    # The legend has to fit a chart of about 300 pixels, so long names take fewer columns and their title goes above.
    longest = max(map(len, levels), default=0)
    options: dict[str, Any] = {"columns": min(max(44 // (longest + 4), 2), 4), "labelLimit": 125}
    if longest > 18:  # too long for two abreast
        options |= {"columns": 1, "labelLimit": 200, "rowPadding": 0} if len(levels) <= 4 else {"labelLimit": 95}
    if len(title or "") > LONGEST_SIDE_TITLE or min(len(levels), 4) * (longest + 4) + len(title or "") > 44:
        options |= {"titleOrient": "top", "titleLimit": 260}
    legend = alt.Legend(**options) if len(levels) > 1 else None
    return alt.Color("group:N", title=title, scale=alt.Scale(domain=list(levels), **colours), legend=legend)


def band(x: alt.X, y: alt.Y) -> alt.Chart:
    """A grey area, from y to y2 of the table "band", that shows where a correct model would stay."""
    return table("band").mark_area(color=GREY, opacity=0.2).encode(x, y, y2="y2:Q")


def effect_band(x_title: str, measure: str, is_ratio: bool) -> tuple[alt.X, alt.Y, list[alt.Chart]]:
    """The axes and layers of an effect's "curve" with its band, its "null" value, and the "bounds" where they meet."""
    kind = "log" if is_ratio else "linear"
    x, y = x_axis(x_title, padding=0), y_axis(measure, type=kind).axis(format=",.6~r")
    layers = [
        table("curve").mark_area(color=BLUE, opacity=0.18).encode(x, y_axis(measure, "low", type=kind), y2="high:Q"),
        table("null").mark_rule(color=GREY, strokeDash=[3, 3]).encode(y),
        table("bounds").mark_rule(color=RED, strokeDash=[5, 3]).encode(x),
        table("curve").mark_line(color=BLUE, strokeWidth=2.5).encode(x, y),
    ]
    return x, y, layers


def red_diamond(table_name: str, **style: Any) -> alt.Chart:
    return table(table_name).mark_point(shape="diamond", size=130, filled=True, opacity=1, color=RED, **style)
