"""A transformed response in its own units. The figures are from R's `predict` and emmeans."""

import numpy as np
import pytest
from driving import app, said, widget
from test_sentences import words

import glmcore
from glmcore.datasets import load_example

TREES, SPRAYS = load_example("trees"), load_example("sprays")
BAND = ["estimate", "conf_low", "conf_high"]


def test_predictions_come_back_only_when_asked():
    model, tree = glmcore.fit("log(Volume) ~ log(Girth) + Height", TREES), TREES[:1].assign(Girth=12, Height=70)
    wanted = [20.887532, 20.026079, 21.786041]
    assert glmcore.predict(model, tree)[BAND].iloc[0].tolist() == pytest.approx(np.log(wanted))
    assert glmcore.predict(model, tree, back_transform=True)[BAND].iloc[0].tolist() == pytest.approx(wanted)
    limits = glmcore.prediction_intervals(model, tree, back_transform=True).iloc[0, -2:]
    assert limits.tolist() == pytest.approx([17.579952, 24.817416])


@pytest.mark.parametrize(
    ("example", "formula", "by", "first"),
    [
        ("sprays", "sqrt(count) ~ spray", "spray", [14.1427020, 11.54998052, 16.9977319]),
        ("quine", "log10(Days + 1) ~ Eth", "Eth", [14.6963512, 11.3796160, 18.9017029]),
    ],
)
def test_means_are_those_of_emmeans(example, formula, by, first):
    means = glmcore.marginal_means(glmcore.fit(formula, load_example(example)), by, back_transform=True)
    assert means[BAND].iloc[0].tolist() == pytest.approx(first)


def test_contrasts_of_a_log_in_any_base_are_ratios():
    model = glmcore.fit("log10(income) ~ type + education", load_example("prestige"))
    pair = glmcore.contrasts(model, "type", back_transform=True).loc["bc - wc"]
    assert pair[["ratio", "ratio_low", "ratio_high"]].tolist() == pytest.approx([1.4670123, 1.05788986, 2.0343566])


@pytest.mark.parametrize(
    "response",
    [
        "log(Y)",
        "log(Y, 3)",
        "log1p(Y)",
        "log(2 * Y - 5)",
        "I(1 / Y)",
        "I(-Y^-0.5)",
        "qlogis(Y / 100)",
        "asin(sqrt(Y / 80))",
    ],
)
def test_a_saturated_fit_comes_back_as_the_data_with_its_limits_in_order(response):
    twice = TREES.loc[[0, 0, 15, 15, 30, 30]].assign(tree=list("aabbcc")).reset_index(drop=True)
    twice["Volume"] *= np.resize([1 - 1e-7, 1 + 1e-7], 6)
    model = glmcore.fit(f"{response.replace('Y', 'Volume')} ~ tree", twice)
    found = glmcore.predict(model, twice, back_transform=True)
    np.testing.assert_allclose(found["estimate"], twice["Volume"], rtol=1e-6)
    assert ((found["conf_low"] < found["estimate"]) & (found["estimate"] < found["conf_high"])).all()


@pytest.mark.parametrize("response", ["Volume", "I(Volume / 10)", "I((Volume - 30)^2)", "floor(Volume)"])
def test_a_response_that_is_straight_or_has_no_inverse_stays_as_it_is(response):
    assert glmcore.fit(f"{response} ~ Girth", TREES).back_transform is None


def test_sentences_are_in_the_units_of_the_response():
    told = words("trees", "log(Volume) ~ log(Girth) + Height")
    assert f"doubling of Girth goes with {2**1.983227:.2f} times the geometric mean of Volume" in told
    assert "log(Volume)" not in told
    assert f"change of −{14.1427 - 1.5497:.1f} in the typical count" in words("sprays", "sqrt(count) ~ spray")


def test_a_log_link_takes_the_place_of_a_logged_response():
    test = app("linear", data="trees", formula="log(Volume) ~ Girth")
    widget(test, "selectbox", "Link").set_value("log").run()
    assert test.text_input(key="formula").value == "Volume ~ Girth"
    assert "would transform log(Volume) again" in said(test)
