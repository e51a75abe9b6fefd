"""Beta, truncated and long-tailed models, dispersion formulas, and smooths over any likelihood."""

import numpy as np
import pandas as pd
import pytest
from recorded import R, close
from scipy import special

import glmcore
from glmcore import InputError, coefficients, fit, predict, statistics
from glmcore.datasets import load_example
from glmcore.diagnosis import findings
from glmcore.families.stirling import stirling_error

FARMING = "farming ~ schooling + catholic"
SMOOTHS = {
    "by_level": ("prestige", "prestige ~ type + s(income, by = type, k = 5)", "gaussian", {}),
    "by_number": ("prestige", "prestige ~ s(women, by = education)", "gaussian", {}),
    "beta": ("prestige", "I(prestige / 100) ~ s(income) + s(education)", "beta", {}),
    "student": ("prestige", "prestige ~ s(income) + women", "student_t", {}),
    "ordinal": (
        "prestige",
        "I((prestige >= 30) + (prestige >= 45) + (prestige >= 60)) ~ s(income) + s(women)",
        "ordinal",
        {},
    ),
    "multinomial": ("articles", "pmin(art, 2) ~ s(ment)", "multinomial", {}),
    "hurdle": ("articles", "art ~ s(ment) + kid5", "hurdle_poisson", {"link": "cloglog"}),
    "spread": ("motorcycle", "accel ~ s(times, k = 20)", "gaussian", {"dispersion": "~ s(times)"}),
    "shape": ("airquality", "Ozone ~ s(Temp) + s(Wind)", "gamma", {"link": "log", "dispersion": "~ Temp"}),
}


@pytest.mark.parametrize("case", SMOOTHS)
def test_smooths_agree_with_mgcv(case):
    name, formula, family, options = SMOOTHS[case]
    model, theirs = fit(formula, load_example(name), family, **options), R[f"smooth_{case}"]
    # For a beta, t or ordinal model mgcv counts degrees of freedom by the expected information.
    close([smooth.edf for smooth in model.smooths], theirs["edf"], 0.02)
    eta = model.fit.fitted if family == "gaussian" else model.joint.point.etas[0]
    np.testing.assert_allclose(eta[:6] - (case == "ordinal"), theirs["eta"], 1e-3, 2e-3)  # its first cut is at −1
    if case != "multinomial":  # where mgcv's is short of a constant
        assert model.fit.log_likelihood == pytest.approx(theirs["log_likelihood"], abs=0.02)


def test_a_level_with_few_distinct_values_keeps_its_line_free_of_penalty():
    x = np.r_[np.linspace(0, 1, 40), np.repeat([0.1, 0.5, 0.9], 8)]
    data = pd.DataFrame({"x": x, "g": ["a"] * 40 + ["b"] * 24, "y": 3 * x + np.resize([-0.1, 0.1], 64)})
    model = fit("y ~ g + s(x, by = g)", data, smoothness={"s(x):ga": 12, "s(x):gb": 12})
    assert not model.fit.aliased.any()
    close(model.fit.fitted, fit("y ~ g * x", data).fit.fitted, 1e-4)


def test_beta_inference_agrees_with_glmmtmb():
    data = load_example("provinces")
    plain = fit(FARMING, data, "beta", inference="large_sample")
    model = plain.refit(dispersion="~ catholic")
    close(coefficients(model).loc["schooling", ["conf_low", "conf_high"]], R["beta_profile"], 2e-3)
    close(predict(model, data[:1]).iloc[0], R["beta_prediction"], 1e-4)
    close(glmcore.compare(plain, model)[["statistic", "p_value"]].iloc[1], R["beta_spread_test"], 1e-4)
    tests = glmcore.term_tests(model)
    close(tests["statistic"][:2], R["beta_terms"], 1e-4)
    close(tests.loc["dispersion_catholic", "p_value"], coefficients(model).loc["dispersion_catholic", "p_value"])


def test_a_truncated_model_predicts_the_mean_of_what_is_recorded():
    data = load_example("authors")
    model = fit("art ~ ment", data, "truncated_negative_binomial")
    close(predict(model, data.iloc[[0, 4, 639]])["estimate"], R["truncated_means"], 1e-4)
    assert predict(model, pd.DataFrame({"ment": [-500]}))["conf_low"].iloc[0] >= 1


def test_stirlings_error_agrees_with_scipy():
    x = np.geomspace(1e-3, 300, 60)
    close(
        stirling_error(x)[1:],
        [special.digamma(x) - np.log(x) + 0.5 / x, special.polygamma(1, x) - 1 / x - 0.5 / x**2],
        1e-8,
    )


def test_short_tails_give_the_gaussian_fit():
    data = pd.DataFrame({"x": (x := np.linspace(0, 1, 40)), "y": 4 * x + np.resize([-1, 1, 0], 40)})
    model, plain = fit("y ~ x", data, "student_t"), fit("y ~ x", data)
    assert statistics(model)["tail_df"] == np.inf and "infinity" in model.notes[0]
    close([*model.fit.estimates, model.fit.log_likelihood], [*plain.fit.estimates, plain.fit.log_likelihood])


@pytest.mark.parametrize(
    ("family", "link"), [("student_t", "identity"), ("gaussian", "identity"), ("gamma", "inverse")]
)
@pytest.mark.parametrize("unit", [1e-8, 1e9])
def test_the_units_of_the_response_change_nothing(family, link, unit):
    data = load_example("stopping")
    models = [
        fit("dist ~ s(speed, k = 5)", d, family, link, dispersion="~ speed")
        for d in (data, data.assign(dist=data.dist * unit))
    ]
    close(models[1].fit.fitted / unit, models[0].fit.fitted, 1e-3)
    close(coefficients(models[1])["p_value"].iloc[-1], coefficients(models[0])["p_value"].iloc[-1], 1e-2)


def test_influence_under_one_spread_is_the_linear_models():
    data = load_example("stopping")
    model, linear = (fit("dist ~ speed", data, dispersion=spread) for spread in ("~ 1", None))
    close(model.residuals.leverage, linear.residuals.leverage)
    close(
        model.residuals.cooks_distance, linear.residuals.cooks_distance * 50 / 48
    )  # its variance is by maximum likelihood


def test_weights_mean_the_same_with_a_dispersion_formula():
    data = load_example("stopping").assign(w=np.resize([1, 2, 5], 50))
    close(*(fit("dist ~ speed", data, weights="w", dispersion=d).fit.log_likelihood for d in ("~ 1", None)))
    counted = fit("dist ~ speed", data, "student_t", weights="w", weighting="frequency", dispersion="~ speed")
    listed = fit("dist ~ speed", data.loc[data.index.repeat(data.w)], "student_t", dispersion="~ speed")
    close(coefficients(counted), coefficients(listed), 1e-3)


def test_a_row_without_its_predictor_of_the_spread_is_dropped():
    data = load_example("airquality")
    spec = glmcore.ModelSpec("Ozone ~ Temp", dispersion="~ Solar.R", without=("0",))
    assert spec.fit(data).n == data[1:].dropna().shape[0]


@pytest.mark.parametrize(
    ("name", "formula", "family", "field", "value"),
    [
        ("authors", "art ~ ment + kid5", "negative_binomial", "family", "truncated_negative_binomial"),
        ("hills", "time ~ dist + climb", "gaussian", "family", "student_t"),
        ("sprays", "count ~ spray", "gaussian", "dispersion", "~ spray"),
    ],
)
def test_a_remedy_leads_to_the_model_that_cures_the_fault(name, formula, family, field, value):
    found = findings(fit(formula, load_example(name), family))
    assert value in [getattr(remedy.spec, field) for finding in found for remedy in finding.remedies]


@pytest.mark.parametrize(
    ("formula", "family", "dispersion", "words"),
    [
        ("I(pmin(art, 4) / 4) ~ ment", "beta", None, "exact 0 or 1.*ordered beta"),
        ("I(art + 0.5) ~ ment", "beta", None, "Divide a percentage"),
        ("art ~ ment", "truncated_poisson", None, "art is 0 in row 0.*cannot be zero"),
        ("art ~ ment", "poisson", "~ ment", "takes no dispersion formula.*negative binomial"),
        ("art ~ ment", "gaussian", "art ~ ment", 'as in "~ x'),
        ("art ~ ment", "gaussian", "~ art", "is the response"),
        ("art ~ ment", "gaussian", "~ mnet", "Did you mean ment"),
    ],
)
def test_refusals(formula, family, dispersion, words):
    with pytest.raises(InputError, match=words):
        fit(formula, load_example("articles"), family, dispersion=dispersion)
