"""The correlation of a series' residuals at each lag, beside the one that the model assumes."""

from typing import Any

import altair as alt
import numpy as np

from glmcore.charts.base import BLUE, GREY, ORANGE, Chart, cached_layout, table
from glmcore.charts.elements import heading, number_tooltips, x_axis, y_axis
from glmcore.design.series import Series
from glmcore.models.model import Model
from glmcore.tables.repeated import correlation_by_lag


@cached_layout
def _lag_layout() -> Any:
    x, y = x_axis("Rows apart in a series").axis(tickMinStep=1, format="d"), y_axis("Correlation", zero=True)
    lags, tips = table("lags"), number_tooltips(x="Lag", y="Observed", fitted="Fitted", pairs="Pairs")
    size = alt.Size("pairs:Q", legend=None, scale=alt.Scale(range=[15, 90], zero=True))
    return alt.layer(
        table("zero").mark_rule(color=GREY, strokeDash=[3, 3]).encode(y),
        lags.mark_line(color=ORANGE, strokeWidth=2, point={"color": ORANGE, "size": 12}).encode(x, y="fitted:Q"),
        lags.mark_circle(color=BLUE, opacity=1).encode(x, y, size=size, tooltip=tips),
        title=heading("Correlation by lag", "Dots should follow the model's line"),
    )


def correlation_by_lag_plot(model: Model, series: Series | None = None) -> Chart:
    """The table of `correlation_by_lag`."""
    lags = correlation_by_lag(model, series)
    columns = {"x": lags.index, "y": lags["observed"], "fitted": lags["fitted"], "pairs": lags["pairs"]}
    tables = {"lags": {name: values.to_numpy(float) for name, values in columns.items()}, "zero": {"y": np.zeros(1)}}
    return Chart(_lag_layout(), tables, "The residuals' correlation at each lag, and the fitted one.")
