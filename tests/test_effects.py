"""Effects, contrasts and robust errors, against emmeans, car, sandwich, MASS and the mathematics."""

import numpy as np
import pandas as pd
import pytest
from recorded import R, close
from scipy import stats

import glmcore
from glmcore import InputError, ModelSpec, coefficients, contrasts, fit, marginal_effects, marginal_means, term_tests
from glmcore.datasets import load_example
from glmcore.effects.multiplicity import StudentisedRange

CONTRAST = ["estimate", "std_error", "conf_low", "conf_high", "p_value"]
ARTICLES = "art ~ fem + kid5 + ment | ment"


@pytest.fixture(scope="module")
def linear():
    return fit("prestige ~ type * education + log(income)", load_example("prestige"))


@pytest.fixture(scope="module")
def logistic():
    return fit("low ~ lwt + factor(race) + smoke", load_example("birthwt"), "binomial")


def test_contrasts_agree_with_emmeans(linear):
    counts = fit("count ~ spray", load_example("sprays"), "poisson")
    close(contrasts(counts, "spray")[CONTRAST], R["tukey_poisson"], 1e-4)
    close(contrasts(counts, "spray", "holm")[CONTRAST], R["holm_poisson"], 1e-4)
    close(contrasts(linear, "type")[CONTRAST], R["tukey_linear"], 1e-4)


@pytest.mark.parametrize(("means", "df"), [(3, 1), (4, 5), (20, 200)])
def test_tukey_agrees_with_scipy(means, df):
    close(StudentisedRange(means).p_value(2.5, df), stats.studentized_range.sf(2.5 * np.sqrt(2), means, df))


def test_means_and_slopes_agree_with_emmeans(linear, logistic):
    close(glmcore.slopes(linear, "education", "type")[["estimate", "std_error"]], R["trends"])
    close(marginal_means(logistic, "race").estimate, R["two_valued_means"])
    close(
        marginal_means(fit(ARTICLES, load_example("articles"), "hurdle_negative_binomial"), "fem").estimate,
        R["hurdle_means"],
    )


def test_categorical_tests_and_means_agree_with_r():
    nominal = fit("partic ~ hincome * children", load_example("women_at_work"), "multinomial")
    close(term_tests(nominal).statistic, R["multinomial_terms"], 1e-4)
    close(marginal_means(nominal, "children").estimate, R["multinomial_means"], 1e-4)
    close(marginal_effects(nominal).groupby("term").estimate.sum(), 0)
    ordinal = fit("rating ~ temp + contact", load_example("wine"), "ordinal")
    close(term_tests(ordinal).statistic, R["ordinal_terms"])
    close(coefficients(ordinal, covariance="HC0", cluster="judge").std_error[:2], R["ordinal_cluster"], 1e-4)


def test_two_part_effects_and_errors_agree_with_r():
    articles = load_example("articles")
    inflated = fit(ARTICLES, articles, "zero_inflated_poisson", "probit")
    close(marginal_effects(inflated).estimate["ment"], R["inflated_ment_effect"], 1e-4)
    close(coefficients(fit(ARTICLES, articles, "hurdle_poisson"), covariance="HC0").std_error, R["hurdle_hc0"], 1e-3)


@pytest.mark.parametrize("family", ["hurdle_poisson", "hurdle_negative_binomial", "zero_inflated_negative_binomial"])
def test_a_two_part_mean_has_the_right_gradient(family):
    data = load_example("articles")
    model = fit(ARTICLES, data, family)
    (mean,), _ = model.predictions.means(data)
    at = [
        next(model.family.means(model.fit.likelihood.at(model.fit.estimate.parameters + h)))[0] for h in (1e-6, -1e-6)
    ]
    close(mean.gradients.total().sum(), np.sum(at[0] - at[1]) / 2e-6)


def test_errors_agree_with_sandwich(logistic):
    for covariance, expected in R["errors"].items():
        close(coefficients(logistic, covariance=covariance).std_error, expected)
    vans = ModelSpec("killed ~ petrol + law", "poisson", covariance="HAC").fit(load_example("vans"))
    close(coefficients(vans).std_error, R["newey_west"])
    spec = ModelSpec("y ~ trt + age", "quasipoisson", covariance="HC1", cluster="subject", without=("9999",))
    close(coefficients(spec.fit(load_example("epilepsy"))).std_error, R["cluster_hc1"])


def test_errors_carry_through_to_tests_and_intervals(linear, logistic):
    robust = linear.with_errors("HC3")
    close(term_tests(robust).statistic, R["robust_terms"])
    close(marginal_means(robust, "type").conf_low, R["robust_means"])
    assert coefficients(logistic.with_errors("HC0")).equals(coefficients(logistic, "wald", covariance="HC0"))
    assert ModelSpec.of(robust).covariance == "HC3" and robust.fit.estimate is linear.fit.estimate


def test_too_few_clusters_give_no_joint_test(logistic):
    assert np.isnan(term_tests(logistic.with_errors("HC0", "ui")).p_value["factor(race)"])


def test_risks():
    births = load_example("birthwt")
    table = glmcore.risks(fit("low ~ factor(race)", births, "binomial"))
    close(table.query("measure == 'ratio'")[["estimate", "conf_low", "conf_high"]], R["risk_ratios"])
    shares = births.groupby("race").low.mean()
    close(table.query("measure == 'difference'").estimate, shares.iloc[1:] - shares.iloc[0])


def test_effective_dose_agrees_with_mass_and_fieller():
    beetles = load_example("beetles").assign(amount=lambda d: 10**d.dose)
    model = fit("cbind(died, total - died) ~ dose", beetles, "binomial")
    table = glmcore.effective_dose(model, "dose", [0.5, 0.9])
    close(table[["estimate", "std_error"]], R["dose"])
    squares = (
        np.outer(model.fit.estimates, model.fit.estimates)
        - 3.8414588 * model.errors.covariance_root @ model.errors.covariance_root.T
    )
    close(table.iloc[0, 2:4], np.sort(np.roots([squares[1, 1], 2 * squares[0, 1], squares[0, 0]])))
    logged = fit("cbind(died, total - died) ~ log(amount)", beetles, "binomial")
    close(glmcore.effective_dose(logged, "amount").iloc[0, [0, 2, 3]], 10 ** table.iloc[0, [0, 2, 3]].astype(float))


def test_a_flat_curve_has_no_limits_to_its_dose():
    table = glmcore.effective_dose(fit("low ~ ftv", load_example("birthwt"), "binomial"), "ftv")
    assert table.conf_low.iloc[0] == -np.inf and table.extrapolated.all()


def test_prediction_intervals_agree_with_lm(linear):
    close(glmcore.prediction_intervals(linear, load_example("prestige")[:3]), R["prediction"])


@pytest.mark.parametrize("family", ["gamma", "poisson", "tweedie", "zero_inflated_poisson"])
def test_prediction_intervals_cover_new_rows(family):
    random = np.random.default_rng(0)
    mu = np.exp(4 + 0.5 * (x := random.normal(size=1000)))
    y = {
        "gamma": random.gamma(3, mu / 3),
        "poisson": random.poisson(mu),
        "tweedie": random.gamma(random.poisson(np.sqrt(mu) / 2)) * np.sqrt(mu) * 2,
        "zero_inflated_poisson": random.poisson(mu) * (random.random(1000) > 0.04),
    }[family]
    data = pd.DataFrame({"x": x, "y": y})
    table = glmcore.prediction_intervals(fit("y ~ x", data[:600], family), data[600:], 0.8)
    assert 0.74 < data.y[600:].between(table.pred_low, table.pred_high).mean() < 0.88


def test_slopes_follow_the_formula():
    data = load_example("trees")
    model = fit("Volume ~ log(Girth) + Height + I(Height > 76)", data)
    _, girth, height, _ = model.fit.estimates
    close(marginal_effects(model).estimate, [girth * np.mean(1 / data.Girth), height])


def test_a_separated_level_has_an_effect_but_no_test():
    data = pd.DataFrame({"g": list("aaaabbbb"), "y": [0, 1, 0, 1, 0, 0, 0, 0]})
    row = marginal_effects(fit("y ~ g", data, "binomial")).iloc[0]
    assert row.estimate == pytest.approx(-0.5) and np.isnan(row.p_value)


def test_refusals(linear, logistic):
    for call, words in [
        (lambda: marginal_means(linear, "women"), "not one of the model's predictors"),
        (lambda: marginal_means(linear, "education", {"type": "none"}), "no level none"),
        (lambda: contrasts(linear, "type", "sidak"), "no adjustment"),
        (lambda: glmcore.risks(linear), "binomial"),
        (lambda: glmcore.prediction_intervals(logistic, load_example("birthwt")), "category"),
        (lambda: linear.with_errors("HC9"), "no covariance"),
        (lambda: linear.with_errors("HC3", "type"), "cannot also"),
    ]:
        with pytest.raises(InputError, match=words):
            call()


def test_means_say_when_they_average_over_an_interaction():
    model = glmcore.fit("Days ~ Eth * Age + Sex", load_example("quine"), "poisson")
    assert "average over Age" in glmcore.marginal_means(model, "Eth").attrs["notes"][0]
    for by, at in [("Sex", None), (["Age", "Eth"], None), ("Eth", {"Age": "F1"})]:
        assert glmcore.marginal_means(model, by, at).attrs["notes"] == []
