"""Charts of influence by row, variance inflation by term, and autocorrelation by lag."""

import altair as alt
import numpy as np
import pandas as pd

from glmcore.charts.base import BLUE, GREY, Chart, Layers, cached_layout, table, text_column
from glmcore.charts.elements import band, heading, number_tooltips, x_axis, y_axis
from glmcore.charts.points import clickable, point_layer, thinned_scatter
from glmcore.charts.residuals import ResidualPlotData
from glmcore.support.arrays import Floats

MOST_BARS = 20


@cached_layout
def _index_plot_layout(title: str, hint: str, y_title: str) -> Layers:
    x, y = x_axis("Position in the table"), y_axis(y_title)
    sweepable = clickable(point_layer(x, y)).add_params(alt.selection_interval("sweep"))
    return alt.layer(band(x, y), sweepable, title=heading(title, hint))


def _index_plot(
    residuals: ResidualPlotData, values: Floats, usual: tuple[float, float], titles: tuple[str, ...]
) -> Chart:
    """One value for each row against its position in the table, with a band over the `usual` range."""
    n = len(values)
    tables = {
        "points": thinned_scatter(np.arange(1.0, n + 1), values, residuals.model.frame.index, residuals.marked_rows),
        "band": {"x": np.array([1.0, n]), "y": np.full(2, float(usual[0])), "y2": np.full(2, float(usual[1]))},
    }
    return Chart(_index_plot_layout(*titles), tables, f"{titles[0]} for each row. {titles[1]}.")


def cooks_distance_plot(residuals: ResidualPlotData) -> Chart:
    titles = "Cook's distance", "Most rows should stay in the band; drag to select", "Cook's distance"
    return _index_plot(residuals, residuals.model.residuals.cooks_distance, (0, 4 / residuals.model.n), titles)


def dfbetas_plot(residuals: ResidualPlotData, shifts: Floats, name: str) -> Chart:
    """One coefficient's DFBETAS by row, with the cutoff of 2/√n (Belsley, Kuh and Welsch, 1980)."""
    usual = 2 / np.sqrt(len(shifts))
    titles = f"DFBETAS for {name}", "How far each row pulls the estimate; drag to select", "Standard errors"
    return _index_plot(residuals, shifts, (-usual, usual), titles)


@cached_layout
def _inflation_layout() -> Layers:
    x = x_axis("Times wider than with unrelated predictors", domainMin=1, padding=0)
    tips = number_tooltips(x="Widening", gvif="GVIF")
    y = alt.Y("term:N", title=None, sort=None, axis=alt.Axis(labelLimit=200, labelFlush=False))
    bars = table("terms").mark_bar(color=BLUE, height=alt.RelativeBandSize(0.5))
    return alt.layer(
        table("band").mark_rect(color=GREY, opacity=0.2).encode(x, x2="x2:Q"),
        bars.encode(x, y, x2=alt.datum(1), tooltip=tips),
        title=heading("Variance inflation", "Past the band, a VIF of 5, predictors overlap heavily"),
    )


def variance_inflation_plot(by_term: pd.DataFrame) -> Chart | None:
    """The table of `variance_inflation(model)` as a bar for each term. None if no term has a finite GVIF."""
    if (shown := by_term[np.isfinite(by_term["gvif"])].nlargest(MOST_BARS, "widening")).empty:
        return None
    terms = {"term": text_column(shown.index), "x": shown["widening"].to_numpy(), "gvif": shown["gvif"].to_numpy()}
    tables = {"terms": terms, "band": {"x": np.ones(1), "x2": np.sqrt([5.0])}}
    return Chart(_inflation_layout(), tables, "How much collinearity widens each term's intervals.")


@cached_layout
def _correlogram_layout() -> Layers:
    x, y = x_axis("Rows apart").axis(tickMinStep=1), y_axis("Correlation")
    spikes = table("band").mark_rule(color=BLUE, strokeWidth=4).encode(x, y="correlation:Q", y2=alt.datum(0))
    return alt.layer(band(x, y), spikes, title=heading("Autocorrelation", "19 spikes in 20 should stay in the band"))


def correlogram(by_lag: pd.DataFrame) -> Chart | None:
    """The table of `autocorrelation(model)` as a spike for each lag. None if it has fewer than two."""
    if len(by_lag) < 2:
        return None
    columns = {"x": by_lag.index, "y": by_lag["low"], "y2": by_lag["high"], "correlation": by_lag["correlation"]}
    tables = {"band": {name: np.asarray(values, dtype=float) for name, values in columns.items()}}
    return Chart(_correlogram_layout(), tables, "The correlation between residuals that are so many rows apart.")
