"""Plots for yes-or-no responses, whose single residuals say little."""

import altair as alt
import numpy as np

from glmcore.charts.base import BLUE, GREY, Chart, Layers, cached_layout, table
from glmcore.charts.elements import band, heading, number_tooltips, red_diamond, x_axis, y_axis
from glmcore.tables.classification import Ranking


@cached_layout
def _binned_layout(title: str, hint: str, y_title: str) -> Layers:
    x, y = x_axis("Fitted probability"), y_axis(y_title)
    ideal = table("band").mark_line(color=GREY, strokeDash=[3, 3], strokeWidth=1).encode(x, y="ideal:Q")
    tips = number_tooltips(x="Fitted", y=y_title)
    bins = table("bins").mark_circle(color=BLUE, size=50, opacity=0.9).encode(x, y, tooltip=tips)
    return alt.layer(band(x, y), ideal, bins, title=heading(title, hint))


def _binned_chart(ranking: Ranking, count: int, dispersion: float, titles: tuple[str, ...], centred: bool) -> Chart:
    """Observed against expected shares in `count` bins, with a band of two standard errors."""
    expected, observed, error = ranking.bins(count)
    half, origin = 2 * error * np.sqrt(dispersion), expected if centred else 0
    limits = {"y": np.maximum(expected - half, 0), "y2": np.minimum(expected + half, 1), "ideal": expected}
    tables = {
        "bins": {"x": expected, "y": observed - origin},
        "band": {"x": expected} | {name: values - origin for name, values in limits.items()},
    }
    return Chart(_binned_layout(*titles), tables, f"{titles[0]}. {titles[1]}.")


def binned_residuals(ranking: Ranking, dispersion: float = 1) -> Chart:
    """The plot of mean residuals in bins of fitted probability (Gelman and Hill, 2007)."""
    count = int(np.clip(np.sqrt(ranking.events.sum() + ranking.others.sum()), 3, 60))
    titles = "Binned residuals", "19 in 20 should fall in the band, with no pattern", "Mean residual"
    return _binned_chart(ranking, count, dispersion, titles, centred=True)


def calibration_plot(ranking: Ranking, dispersion: float = 1) -> Chart:
    titles = "Calibration", "Each tenth of the rows should lie in the band", "Observed share"
    return _binned_chart(ranking, 10, dispersion, titles, centred=False)


@cached_layout
def _roc_layout() -> Layers:
    x, y = x_axis("False positive rate", domain=[0, 1]), y_axis("True positive rate", domain=[0, 1])
    chance = alt.Chart(alt.InlineData([{"x": 0, "y": 0}, {"x": 1, "y": 1}])).mark_line(color=GREY, strokeDash=[3, 3])
    return alt.layer(
        chance.encode(x, y),
        table("curve").mark_line(color=BLUE, strokeWidth=2).encode(x, y, order="step:Q"),
        red_diamond("cut").encode(x, y),
        title=heading("ROC curve", "Nearer the top left is better; the dashed line is guessing"),
    )


def roc_plot(ranking: Ranking, threshold: float) -> Chart:
    false, true = ranking.roc
    shown = np.unique(np.searchsorted(false + true, np.linspace(0, 2, 300)).clip(0, len(false) - 1))
    cut = [int(np.sum(ranking.probabilities >= threshold))]
    tables = {
        "curve": {"x": false[shown], "y": true[shown], "step": shown.astype(float)},
        "cut": {"x": false[cut], "y": true[cut]},
    }
    return Chart(_roc_layout(), tables, "The ROC curve, with the threshold marked.")
