"""Charts are valid Vega-Lite, stay small, and their bands hold what they claim to."""

import json

import altair as alt
import numpy as np
import pandas as pd
import pytest

import glmcore
from glmcore.charts import residuals as plots
from glmcore.charts.comparison import interval_plot
from glmcore.charts.curve import CurveView, fitted_curve_plot
from glmcore.charts.plots import plot_curve
from glmcore.datasets import load_example
from glmcore.effects.scenario import ModelInputs
from glmcore.preparation.columns import Columns

FOUR = [plots.residuals_against_fitted, plots.residual_qq_plot, plots.scale_location_plot, plots.leverage_plot]


def line(rows, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame({"x": (x := rng.normal(size=rows)), "y": rng.poisson(np.exp(1 + 0.3 * x))})


def residuals_of(data):
    return plots.ResidualPlotData(glmcore.fit("y ~ x", data, "poisson"), "quantile_residual")


@pytest.mark.parametrize("plot", FOUR)
def test_a_large_table_is_binned_and_keeps_its_outlier(plot):
    data = line(50_000)
    data.loc[31_337, "y"] = 40
    chart = plot(residuals_of(data))
    shown = chart.tables["points"]
    assert len(shown["x"]) < 900
    assert sum(
        1 + int("0" + tip.partition(" and ")[2][:-5].replace(",", "")) for tip in shown["tip"].to_pylist()
    ) == len(data)
    assert "31337" in shown["row"].to_pylist()
    alt.LayerChart.validate(chart.layout)


def test_a_correct_model_stays_in_the_bands_about_19_times_in_20():
    strays = np.zeros(2)
    for seed in range(200):
        residuals = residuals_of(line(50, seed))
        qq, trend = plots.residual_qq_plot(residuals).tables, plots.residuals_against_fitted(residuals).tables["band"]
        strays[0] += np.any((qq["points"]["y"] < qq["band"]["y"]) | (qq["points"]["y"] > qq["band"]["y2"]))
        strays[1] += np.any((trend["trend"] < trend["y"]) | (trend["trend"] > trend["y2"]))
    assert np.all(strays / 200 < 0.09)


def test_cooks_contour_passes_through_rows_of_that_distance():
    model = glmcore.fit("stack.loss ~ .", load_example("stackloss"))
    tables = plots.leverage_plot(plots.ResidualPlotData(model, "standardized_residual")).tables
    for name, expected in (
        ("points", model.residuals.cooks_distance),
        ("labels", [float(t) for t in tables["labels"]["text"].to_pylist()]),
    ):
        x, y = tables[name]["x"], tables[name]["y"]
        np.testing.assert_allclose(y**2 * x / (1 - x) / 4, expected)
    assert tables["points"]["y"][20] == pytest.approx(-2.638, abs=1e-3)  # R's rstandard


def test_the_curve_is_the_prediction_and_the_ghost_is_the_earlier_one():
    data = load_example("prestige")
    now, earlier = (
        glmcore.fit(formula, data) for formula in ("prestige ~ education * type", "prestige ~ education + women")
    )
    inputs = ModelInputs(now, Columns(data))
    chart = fitted_curve_plot(
        now, inputs, inputs.scenario({}), CurveView("education", "type"), (earlier, ModelInputs(earlier, Columns(data)))
    )
    fit, ghost = chart.tables["fit"], chart.tables["ghost"]
    rows = pd.DataFrame({"education": fit["x"], "type": fit["group"].to_pylist()})
    np.testing.assert_allclose(fit["y"], glmcore.predict(now, rows)["estimate"])
    np.testing.assert_allclose(np.diff(ghost["y"][:60]) / np.diff(ghost["x"][:60]), earlier.fit.estimates[1])
    alt.LayerChart.validate(chart.layout)


def test_rare_events_are_shown_as_rates():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"g": rng.choice(["a", "b"], 4000), "t": rng.choice([0.1, 1.0, 1.0], 4000)})
    data["y"] = rng.poisson(0.1 * data["t"])
    chart = plot_curve(glmcore.fit("y ~ g + offset(log(t))", data, "poisson"), "g")
    totals = data.groupby("g").sum()
    np.testing.assert_allclose(chart.tables["points"]["y"], totals["y"] / totals["t"])


@pytest.mark.parametrize(("count", "drawn"), [(42, 42), (100, 66)])
def test_a_chart_of_ratios_has_a_log_axis_and_says_what_it_cuts(count, drawn):
    ratios = pd.DataFrame({"estimate": np.full(count, 2.0), "conf_low": 1.0, "conf_high": 4.0})
    chart = interval_plot([f"pair {i}" for i in range(count)], ratios, ("Pairs", "Tukey's", "Ratio"), null=1)
    assert len(chart.tables["rows"]["x"]) == drawn
    assert (f"first {drawn} of {count}" in chart.description) == (drawn < count)
    assert '"type": "log"' in json.dumps(chart.layout)
