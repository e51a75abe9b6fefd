"""What held-out forecasts are worth: their net benefit, and their lift."""

import altair as alt
import numpy as np
import pandas as pd

from glmcore.charts.base import (
    FIGURE,
    GREY,
    RED,
    Chart,
    Layers,
    Table,
    group_colour,
    heading,
    layout,
    table,
    text_column,
    x_axis,
    y_axis,
)
from glmcore.tables.classification import Ranking
from glmcore.validation.summaries import net_benefit

_POLICIES, _RATES = ("The model", "Treat all"), ("Predicted", "Observed")


def _series(figures: pd.DataFrame, names: tuple[str, ...]) -> Table:
    x = np.tile(figures.index.to_numpy(float), len(names))
    return {"x": x, "y": figures.to_numpy().T.ravel(), "group": text_column(np.repeat(names, len(figures)))}


@layout
def _benefit_layout() -> Layers:
    x, y = x_axis("Threshold probability"), y_axis("Net benefit")
    return alt.layer(
        alt.Chart(alt.InlineData([{"y": 0}])).mark_rule(color=GREY, strokeDash=[3, 3]).encode(y),
        table("lines").mark_line(strokeWidth=2).encode(x, y, group_colour(None, _POLICIES)),
        table("cut").mark_point(shape="diamond", size=130, filled=True, opacity=1, color=RED).encode(x, y),
        title=heading("Net benefit", "The model helps where it is highest, and above zero"),
    )


def benefit_curve(ranking: Ranking, threshold: float) -> Chart:
    top = min(max(ranking.probabilities[0], threshold) * 1.05, 0.99)
    figures, cut = net_benefit(ranking, np.linspace(0, top, 100)), net_benefit(ranking, np.array([threshold]))
    floor = -figures["everyone"].iloc[0] / 4
    tables = {
        "lines": _series(figures.where(figures >= floor), _POLICIES),
        "cut": {"x": np.array([threshold]), "y": cut["model"].where(cut["model"] >= floor).to_numpy()},
    }
    return Chart(_benefit_layout(), tables, "Net benefit of acting on the model, or on every case, by threshold.")


@layout
def _lift_layout(y_title: str, unit: str) -> Layers:
    x = x_axis(f"Tenth of the {unit}, by prediction", domain=[1, 10]).axis(values=list(range(1, 11)), tickCount=10)
    rates = table("rates").encode(x, y_axis(y_title), group_colour(None, _RATES))
    tips = [alt.Tooltip("group:N", title="Line"), alt.Tooltip("y:Q", title="Value", format=FIGURE)]
    return alt.layer(
        rates.mark_line(strokeWidth=2),
        rates.mark_circle(size=45, opacity=1).encode(tooltip=tips),
        title=heading("Lift", "The lines should agree; the steeper, the better"),
    )


def lift_chart(figures: pd.DataFrame, y_title: str, unit: str) -> Chart:
    told = f"Predicted and observed {y_title}, by tenth of the {unit} in order of prediction."
    return Chart(_lift_layout(y_title, unit), {"rates": _series(figures, _RATES)}, told)
