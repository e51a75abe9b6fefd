"""Charts of what held-out predictions are worth: their net benefit, their lift, and their calibration."""

import altair as alt
import numpy as np
import pandas as pd

from glmcore.charts.base import BLUE, GREY, Chart, Layers, cached_layout, long_table, table
from glmcore.charts.elements import group_colour, heading, number_tooltips, red_diamond, x_axis, y_axis
from glmcore.tables.classification import Ranking
from glmcore.validation.summaries import net_benefit

_POLICIES, _RATES = ("The model", "Treat all"), ("Predicted", "Observed")


@cached_layout
def _benefit_layout() -> Layers:
    x, y = x_axis("Threshold probability"), y_axis("Net benefit")
    return alt.layer(
        alt.Chart(alt.InlineData([{"y": 0}])).mark_rule(color=GREY, strokeDash=[3, 3]).encode(y),
        table("lines").mark_line(strokeWidth=2).encode(x, y, group_colour(None, _POLICIES)),
        red_diamond("cut").encode(x, y),
        title=heading("Net benefit", "The model helps where it is highest, and above zero"),
    )


def decision_curve(ranking: Ranking, threshold: float) -> Chart:
    """The net benefit of acting on the model at each threshold probability (Vickers and Elkin, 2006)."""
    top = min(max(ranking.probabilities[0], threshold) * 1.05, 0.99)
    figures, cut = net_benefit(ranking, np.linspace(0, top, 100)), net_benefit(ranking, np.array([threshold]))
    floor = -figures["everyone"].iloc[0] / 4
    curves = dict(zip(_POLICIES, figures.where(figures >= floor).to_numpy().T, strict=True))
    marked = {"x": np.array([threshold]), "y": cut["model"].where(cut["model"] >= floor).to_numpy()}
    tables = {"lines": long_table(figures.index.to_numpy(float), curves), "cut": marked}
    return Chart(_benefit_layout(), tables, "Net benefit of acting on the model, or on every case, by threshold.")


@cached_layout
def _lift_layout(y_title: str, unit: str) -> Layers:
    x = x_axis(f"Tenth of the {unit}, by prediction", domain=[1, 10]).axis(values=list(range(1, 11)), tickCount=10)
    rates = table("rates").encode(x, y_axis(y_title), group_colour(None, _RATES))
    tips = [alt.Tooltip("group:N", title="Line"), *number_tooltips(y="Value")]
    return alt.layer(
        rates.mark_line(strokeWidth=2),
        rates.mark_circle(size=45, opacity=1).encode(tooltip=tips),
        title=heading("Lift", "The lines should agree; the steeper, the better"),
    )


def lift_chart(figures: pd.DataFrame, y_title: str, unit: str) -> Chart:
    description = f"Predicted and observed {y_title}, by tenth of the {unit} in order of prediction."
    rates = long_table(figures.index.to_numpy(float), dict(zip(_RATES, figures.to_numpy().T, strict=True)))
    return Chart(_lift_layout(y_title, unit), {"rates": rates}, description)


@cached_layout
def _calibration_layout(title: str, x_title: str, y_title: str, scale: str) -> Layers:
    x, y = x_axis(x_title, type=scale), y_axis(y_title, type=scale)
    tips = number_tooltips(x="Predicted", y="Observed")
    return alt.layer(
        table("ideal").mark_line(color=GREY, strokeDash=[3, 3], strokeWidth=1).encode(x, y),
        table("limits").mark_rule(color=BLUE, opacity=0.6).encode(x, y, y2="y2:Q"),
        table("groups").mark_circle(color=BLUE, size=50, opacity=0.9).encode(x, y, tooltip=tips),
        title=heading(title, "Each group of rows should lie near the dashed line"),
    )


def calibration_chart(figures: pd.DataFrame, title: str, x_title: str, y_title: str, scale: str = "linear") -> Chart:
    """What was observed in groups of like forecasts, with any limits, against what was predicted."""
    predicted, observed, low, high = figures.to_numpy().T
    ends, has_limits = np.array([min(*predicted, *observed), max(*predicted, *observed)]), np.isfinite(low + high)
    tables = {
        "ideal": {"x": ends, "y": ends},
        "limits": {"x": predicted[has_limits], "y": low[has_limits], "y2": high[has_limits]},
        "groups": {"x": predicted, "y": observed},
    }
    description = f"{title}: what was observed against what was predicted, in groups of like predictions."
    return Chart(_calibration_layout(title, x_title, y_title, scale), tables, description)
