"""A contingency table as tiles whose areas are its counts, shaded by their residuals."""

import altair as alt
import numpy as np

from glmcore.charts.base import BLUE, GREY, RED, Chart, Layers, cached_layout, table, text_column
from glmcore.charts.elements import LONGEST_Y_TITLE, number_tooltips, title_lines
from glmcore.formula.values import Factor
from glmcore.models.model import Model
from glmcore.support.arrays import Integers

MOST_TILES = 2_000
GAPS = (0.025, 0.025, 0.008, 0.008)  # between the levels of each factor in turn


@cached_layout
def _mosaic_layout(across: str, down: str) -> Layers:
    def axis(title: str) -> alt.Axis:
        return alt.Axis(
            title=title_lines(title, LONGEST_Y_TITLE), labels=False, ticks=False, grid=False, domain=False, minExtent=0
        )

    x = alt.X("x:Q", scale=alt.Scale(domain=[-0.07, 1], nice=False), axis=axis(across))
    y = alt.Y("y:Q", scale=alt.Scale(domain=[-0.07, 1.07], nice=False, reverse=True), axis=axis(down))
    shades = alt.Scale(domain=[-4, -1, 1, 4], range=[RED, "#B9BFC7", "#B9BFC7", BLUE], clamp=True, interpolate="rgb")
    legend = alt.Legend(
        title="Pearson residual", gradientLength=110, gradientThickness=8, values=[-4, 0, 4], titleLimit=120
    )
    numbers = number_tooltips(observed="Observed", expected="Expected", residual="Residual")
    tips = [alt.Tooltip("cell:N", title="Cell"), *numbers]
    labels = [
        table(name)
        .mark_text(color=GREY, fontSize=11, limit=alt.ExprRef(f"datum.room * {side}"), angle=angle, ellipsis="\u200b")
        .encode(x, y, text="text:N")
        for name, side, angle in (("across", "width", 0), ("down", "height", 270))
    ]
    colour = alt.Color("residual:Q", scale=shades, legend=legend)
    return alt.layer(table("tiles").mark_rect().encode(x, y, x2="x2:Q", y2="y2:Q", color=colour, tooltip=tips), *labels)


def mosaic_plot(model: Model, factors: dict[str, Factor]) -> Chart:
    """A mosaic shaded by residuals (Friendly, 1994). Factors 1 and 3 divide the width, and 2 and 4 the height."""
    counts, names = model.response.y, list(factors)[:4]
    columns = [Factor(factors[name].codes, model.labels.levels(name, factors[name].levels)) for name in names]
    tiles: list[tuple] = []
    labels: list[list[tuple]] = [[], []]

    def split_into_tiles(
        rows: Integers, start: list[float], size: list[float], path: tuple[str, ...], first: bool
    ) -> None:
        if (depth := len(path)) == len(columns):
            observed, expected = counts[rows].sum(), model.fit.fitted[rows].sum()
            residual = (observed - expected) / np.sqrt(expected) if expected > 0 else 0.0
            far_corner = start[0] + size[0], start[1] + size[1]
            tiles.append((*start, *far_corner, observed, expected, residual, ", ".join(path)))
            return
        factor, side = columns[depth], depth % 2
        totals = np.bincount(factor.codes[rows], counts[rows], len(factor.levels)) + 1e-9
        gap = min(GAPS[depth], size[side] / len(totals) / 4)
        position = start[side]
        for code, length in enumerate(totals / totals.sum() * (size[side] - gap * (len(totals) - 1))):
            inner_start, inner_size = list(start), list(size)
            inner_start[side], inner_size[side] = position, length
            if depth == 0 or (depth == 1 and first) or (depth == 2 and start[1] + size[1] > 0.999):
                edge = 1.04 if depth == 2 else -0.035
                centre = (edge, position + length / 2) if side else (position + length / 2, edge)
                labels[side].append((*centre, length + gap, factor.levels[code]))
            if len(tiles) < MOST_TILES:
                inner_rows = rows[factor.codes[rows] == code]
                split_into_tiles(inner_rows, inner_start, inner_size, (*path, factor.levels[code]), first and code == 0)
            position += length + gap

    split_into_tiles(np.arange(model.n), [0.0, 0.0], [1.0, 1.0], (), True)

    def as_table(rows: list[tuple], *names: str) -> dict:
        numbers = {name: np.array([row[i] for row in rows], dtype=float) for i, name in enumerate(names[:-1])}
        return numbers | {names[-1]: text_column([row[-1] for row in rows])}

    tables = {
        "tiles": as_table(tiles, "x", "y", "x2", "y2", "observed", "expected", "residual", "cell"),
        "across": as_table(labels[0], "x", "y", "room", "text"),
        "down": as_table(labels[1], "x", "y", "room", "text"),
    }
    titles = model.labels.titles(names)
    spec = _mosaic_layout(", then ".join(titles[::2]), ", then ".join(titles[1::2]))
    return Chart(spec, tables, "A mosaic of the table, shaded by residuals.")
