"""Figures and sentences say what the mathematics says."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import glmcore
from glmcore.datasets import load_example
from glmcore.effects.scenario import ModelInputs
from glmcore.explain import numbers
from glmcore.explain.effects import measure_name, readable_effects
from glmcore.explain.equation import equations
from glmcore.explain.headline import headline_figures
from glmcore.explain.sentences import effect_sentences
from glmcore.explain.summary import summary
from glmcore.models.spec import Range
from glmcore.preparation.columns import Columns
from glmcore.tables.classification import Ranking
from glmcore.ui.components.escaping import escape_markdown, tag


def read(example, formula, *options):
    data = load_example(example)
    model = glmcore.fit(formula, data, *options)
    found = readable_effects(model, glmcore.coefficients(model), Columns(data), {})
    return (
        model,
        {e.name: e for e in found},
        " ".join(line for _, lines in effect_sentences(model, found, 0.95) for line in lines),
    )


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (1e-5, "1.00×10⁻⁵"),
        (7.649e14, "7.65×10¹⁴"),
        (0.00123, "0.00123"),
        (-2.5, "−2.50"),
        (12345.6, "12,346"),
        (9.999, "10.0"),
        (0, "0"),
        (math.inf, "∞"),
        (math.nan, "–"),
    ],
)
def test_numbers(value, text):
    assert numbers.number(value) == text


def test_a_ratio_near_one_keeps_the_digit_that_tells_it_from_one():
    assert [numbers.ratio(value) for value in (1.00052, 0.99948, 1.52)] == ["1.0005", "0.9995", "1.52"]


@pytest.mark.parametrize(
    ("family", "link", "name"),
    [
        ("binomial", "logit", "Odds ratio"),
        ("binomial", "log", "Risk ratio"),
        ("binomial", "cloglog", "Hazard ratio"),
        ("binomial", "probit", "Shift"),
        ("poisson", "log", "Risk ratio"),  # of a 0/1 response
        ("poisson", "sqrt", "Shift"),
        ("gaussian", "log", "Ratio of means"),
        ("gaussian", "identity", "Difference"),
    ],
)
def test_effects_are_named_for_the_link(family, link, name):
    model, _, _ = read("birthwt", "low ~ smoke", family, link)
    assert measure_name(model, model.parts[0]) == name


def test_a_log_link_gives_a_halving_distance():
    _, found, text = read("airquality_filled", "ozone ~ wind", "gamma", "log")
    assert found["wind"].value == pytest.approx(math.exp(-0.0934), abs=1e-4)  # as published
    assert "It halves with every 7.42 of wind" in text
    assert math.isnan(found["(Intercept)"].value)


@pytest.mark.parametrize("logarithm", ["log", "log2", "log10"])
def test_a_logged_predictor_is_read_per_doubling_whatever_the_base(logarithm):
    model, found, text = read("prestige", f"prestige ~ {logarithm}(income)")
    low, high = glmcore.predict(model, pd.DataFrame({"income": [5000, 10000]}))["estimate"]
    assert found[f"{logarithm}(income)"].value == pytest.approx(high - low)
    assert "Each doubling of income" in text


@pytest.mark.parametrize("side", ["ns(education, df = 3)", "education + I(education^2)", "poly(education, 2)"])
def test_a_term_in_a_curve_gets_no_one_number(side):
    assert "goes with" not in read("prestige", f"prestige ~ {side}")[2]


def test_headline_and_summary_give_rs_figures():
    model, _, _ = read("airquality_filled", "I(ozone > 42.13) ~ wind + solar_r + temp", "binomial")
    figures = {figure.label: figure for figure in headline_figures(model, {})}
    assert figures["Deviance explained"].value == "44.1%"
    assert figures["Overall test"].note == "χ² = 81.02 on 3 df"
    text = summary(model)
    assert "on 149 degrees of freedom" in text
    assert "Iterations: 6" in text


def test_users_text_stays_text():
    name = r"\href{x}{$y$} <b>"
    data = pd.DataFrame({"y": [1.0, 3, 2, 5], name: [1, 2, 3, 4]})
    model = glmcore.fit("y ~ .", data)
    assert (
        r"\text{\textbackslash{}href\{x\}\{\textdollar{}y\textdollar{}\} <b>}"
        in equations(model, glmcore.coefficients(model))[0]
    )
    assert tag("p", "<b>", title='"') == '<p title="&quot;">&lt;b&gt;</p>'
    assert escape_markdown("![](x) *a*") == r"\!\[\]\(x\) \*a\*"


def test_an_unseen_combination_is_extrapolation_even_within_each_range():
    data = load_example("trees")
    inputs = ModelInputs(glmcore.fit("Height ~ Girth + Volume", data), Columns(data))
    assert inputs.extrapolation(inputs.scenario({})) is None
    assert "combination" in inputs.extrapolation({"Girth": 9.0, "Volume": 70.0})
    assert "Girth is above" in inputs.extrapolation({"Girth": 30.0, "Volume": 70.0})


def test_the_area_under_the_roc_curve_is_mann_whitneys_statistic():
    data = load_example("birthwt")
    model = glmcore.fit("low ~ lwt + smoke", data, "binomial")
    events, others = model.fit.fitted.round(12)[data.low == 1], model.fit.fitted.round(12)[data.low == 0]
    ranking = Ranking.of(model)
    assert ranking.area == pytest.approx(stats.mannwhitneyu(events, others).statistic / (len(events) * len(others)))
    np.testing.assert_array_equal(
        ranking.confusion(0.4), [[sum(events >= 0.4), sum(others >= 0.4)], [sum(events < 0.4), sum(others < 0.4)]]
    )


@pytest.mark.parametrize("family", ["gaussian", "negative_binomial", "tweedie", "student_t", "zero_inflated_poisson"])
def test_a_printed_model_is_ascii_as_in_r(family):
    rng = np.random.default_rng(0)
    x = rng.normal(size=400)
    data = pd.DataFrame({"y": rng.poisson(np.exp(1 + x)), "x": x * 1e9, "w": rng.normal(size=400)})
    model = glmcore.fit("y ~ x + w", data, family, ranges=(Range("w", -1.5, 2e8),))
    assert str(model).isascii() and "<2e-16" in str(model) and "e-" in str(model).replace("<2e-16", "")


def test_a_summary_has_the_exponents_of_r_in_its_table_and_none_in_its_words():
    data = pd.DataFrame({"x": np.tile([0.0, 1.0], 500_002), "noise": np.tile([1, 1, -1, -1], 250_001)})
    data["y"] = 2.4e-5 * data["x"] + data["noise"]
    text = summary(glmcore.fit("y ~ x", data, ranges=(Range("x", -2.4e-5, 2e8),)))
    assert "2.4000e-05" in text and "from -0.000024 to 200000000" in text
    assert "on 1000002 degrees of freedom" in text
