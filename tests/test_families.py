"""Two-part, categorical, Tweedie and smooth models, against R and against the mathematics."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from recorded import R, close
from scipy import integrate, special, stats

import glmcore
from glmcore import InputError, ModelSpec, coefficients, fit, observations, predict, statistics
from glmcore.datasets import examples, load_example
from glmcore.families import FAMILIES
from glmcore.families.compound_poisson import CompoundPoisson
from glmcore.families.counts import count_likelihood
from glmcore.families.distributions import ScipyDistribution
from glmcore.formula import editing
from glmcore.formula.terms import parse_formula
from glmcore.inference.base import wald_quantile

TWO_PART = [name for name, family in FAMILIES.items() if family.two_part]
JOINT = [*TWO_PART, "ordinal", "multinomial"]
ARTICLES = "art ~ fem + kid5 + ment | ment"


def study(family, n=400, seed=0):
    """Data for which the family is the true model."""
    random = np.random.default_rng(seed)
    data = pd.DataFrame({"x": random.normal(size=n), "g": random.choice(list("abc"), n)})
    eta = 0.5 * data.x.to_numpy() + 0.4 * (data.g == "b").to_numpy()
    if family == "ordinal":
        return data.assign(y=np.digitize(eta + random.logistic(size=n), [-1, 0.3, 1.5]))
    if family == "multinomial":
        return data.assign(y=np.argmax(np.outer(eta, [0, 1, -1]) + random.gumbel(size=(n, 3)), axis=1))
    if family == "tweedie":
        return data.assign(y=random.gamma(random.poisson(np.exp(eta / 2))) * np.exp(eta / 2))
    mu = np.exp(1.2 + eta)
    counts = stats.nbinom(2, 2 / (2 + mu)) if "negative" in family else stats.poisson(mu)
    y = counts.ppf(random.uniform(counts.cdf(0) if "hurdle" in family else 0, 1, n))
    return data.assign(y=y * (random.random(n) < special.expit(0.8 - eta)))


def test_two_part_models_agree_with_pscl():
    articles = load_example("articles")
    hurdle = fit(ARTICLES, articles, "hurdle_negative_binomial")
    inflated = fit(ARTICLES, articles, "zero_inflated_poisson", "probit")
    close(hurdle.distribution(articles[:1]).pmf(np.arange(5)), R["hurdle_counts"])
    close(inflated.distribution(articles[:1]).pmf(np.arange(5)), R["inflated_counts"])
    close(inflated.fit.estimates, R["inflated_probit"], 1e-4)
    close(
        fit("claims ~ age + offset(log(years))", load_example("claims"), "hurdle_poisson").fit.estimates,
        R["hurdle_exposure"],
        1e-4,
    )


def test_ordinal_intervals_agree_with_clm():
    wine = load_example("wine")
    model = fit("rating ~ temp + contact", wine, "ordinal")
    close(coefficients(model)[["conf_low", "conf_high"]][:2], R["ordinal_profile"], 1e-3)
    close(predict(model, wine[:1]).query("category == 'slight'").iloc[:, 1:], R["ordinal_band"])


@pytest.mark.parametrize(("family", "link"), [(name, link) for name in JOINT for link in FAMILIES[name].links])
def test_derivatives_are_exact(family, link):
    model = fit("y ~ x + g", study(family, 150), family, link)
    likelihood, position = model.fit.likelihood, model.fit.estimate.parameters * 1.1
    point, steps = likelihood.at(position), 1e-5 * np.eye(len(position))
    above, below = likelihood.at(position + steps), likelihood.at(position - steps)
    np.testing.assert_allclose(point.score, (below.objective - above.objective) / 4e-5, atol=1e-5)
    np.testing.assert_allclose(point.information, (below.score - above.score) / 2e-5, atol=1e-5)


@pytest.mark.parametrize("theta", [0.05, 3, 500])
def test_negative_binomial_rows_agree_with_scipy(theta):
    y = np.array([0.0, 1, 7, 4000])
    values = count_likelihood(y, np.log([5.0] * 4), np.log([theta] * 4)).values
    close(values, stats.nbinom(theta, theta / (theta + 5)).logpmf(y), 1e-10)


@pytest.mark.parametrize("family", [*JOINT, "tweedie"])
def test_a_true_model_has_normal_residuals_and_a_coherent_distribution(family):
    data = study(family, 1500)
    model = fit("y ~ x + g", data, family)
    table, distribution = observations(model), model.distribution()
    assert np.isfinite(table).all(axis=None)
    assert stats.kstest(table.quantile_residual, "norm").pvalue > 0.01
    density = distribution.logpmf if model.family.discrete else distribution.logpdf
    close(density(model.fit.outcomes).sum(), model.fit.log_likelihood)
    close(distribution.cdf(1) + distribution.sf(1), 1)
    assert np.all(distribution.cdf(upper := distribution.ppf(0.9)) >= 0.9 - 1e-6)
    assert np.all((distribution.cdf(upper - 0.01) < 0.9) | (upper == 0))
    close(distribution.rvs((20, model.n), 1).mean(), distribution.mean().mean(), 0.03)
    gaps = model.distribution(data[:3].assign(x=[0, np.nan, 1])).cdf(1)
    assert np.isnan(gaps).tolist() == [False, True, False]


@pytest.mark.parametrize("family", JOINT)
def test_a_profile_limit_raises_the_deviance_by_chi_squared(family):
    from glmcore.fitting.glm.fisher_scoring import minimise

    model = fit("y ~ x + g", study(family), family, inference="large_sample")
    place = next(i for i, c in enumerate(model.coefficients) if c.name.endswith("x"))
    best, held = model.fit.estimate.point, np.eye(model.fit.likelihood.width)[1:2]
    moved = best.coefficients + held[0] * (coefficients(model).conf_high.iloc[place] - model.fit.estimates[place])
    close(minimise(best.likelihood.at(moved), held).point.objective - best.objective, 3.841459, 1e-3)


@pytest.mark.parametrize("family", JOINT)
def test_awkward_columns_change_nothing(family):
    data = study(family).assign(year=lambda d: 2000 + d.x)
    plain = fit("y ~ x + I(x^2)", data, family)
    awkward = fit("y ~ year + I(year^2) + I(2 * year)", data, family)
    assert awkward.fit.aliased.sum() == len(plain.family.sides(plain.response)) and not awkward.fit.infinite.any()
    close(predict(awkward, data[:5]).iloc[:, -3:], predict(plain, data[:5]).iloc[:, -3:], 1e-5)


@pytest.mark.parametrize("family", ["ordinal", "multinomial"])
def test_frequencies_are_repeated_rows(family):
    table = load_example("housing")
    weighted = fit("Sat ~ Infl + Cont", table, family, weights="Freq")
    repeated = fit("Sat ~ Infl + Cont", table.loc[table.index.repeat(table.Freq)], family)
    for covariance in (None, "HC3"):
        close(coefficients(weighted, covariance=covariance), coefficients(repeated, covariance=covariance), 1e-4)
    close(glmcore.marginal_effects(weighted).std_error, glmcore.marginal_effects(repeated).std_error)
    close(statistics(weighted)["bic"], statistics(repeated)["bic"])


@pytest.mark.parametrize("family", ["ordinal", "multinomial"])
def test_two_categories_are_a_logistic_regression(family):
    data = load_example("birthwt")
    model, logistic = fit("low ~ lwt + smoke", data, family), fit("low ~ lwt + smoke", data, "binomial")
    columns = ["pearson_residual", "leverage", "cooks_distance"]
    close(observations(model)[columns].abs(), observations(logistic)[columns].abs())


def test_many_ordinal_categories():
    data = study("tweedie").assign(y=lambda d: np.minimum(np.rint(4 * d.y), 14))
    model = fit("y ~ 1", data, "ordinal")
    close(model.fit.estimates, special.logit(data.y.value_counts(normalize=True).sort_index().cumsum()[:-1]))


@pytest.mark.parametrize(
    ("family", "infinite"),
    [("hurdle_poisson", {"zero_gc"}), ("ordinal", {"gc"}), ("multinomial", {"1:gc", "2:gc"}), ("tweedie", {"gc"})],
)
def test_separation_leaves_the_other_coefficients_as_they_would_be(family, infinite):
    data = study(family).assign(y=lambda d: d.y * (d.g != "c"))
    options = {"power": 1.5} if family == "tweedie" else {}
    model, rest = fit("y ~ x + g", data, family, **options), fit("y ~ x + g", data[data.g != "c"], family, **options)
    table, expected = coefficients(model), coefficients(rest)
    assert set(table.index[table.estimate == -np.inf]) == infinite
    assert table.loc[list(infinite)].iloc[:, 1:].isna().all(axis=None)
    columns = ["estimate"] if family == "tweedie" else table.columns
    close(table.loc[expected.index, columns], expected[columns], 1e-3)


def test_limits_of_the_count_families_are_named():
    data = pd.DataFrame({"y": np.repeat([0, 1, 2, 3, 4], [5, 25, 40, 25, 5])})
    model = fit("y ~ 1", data, "zero_inflated_negative_binomial", inference="large_sample")
    assert statistics(model)["theta"] == np.inf and model.fit.estimates[1] == -np.inf
    assert "θ ran to infinity" in model.notes[0] and "not identified" in model.notes[1]
    close(coefficients(model).iloc[0], coefficients(fit("y ~ 1", data, "poisson")).iloc[0], 1e-4)


def test_zero_inflated_fits_are_not_beaten_from_random_starts():
    from glmcore.fitting.glm.fisher_scoring import minimise

    for seed in range(6):
        random = np.random.default_rng(seed)
        x = random.normal(size=300)
        y = random.poisson(np.exp(x)) * (random.random(300) > special.expit(2 * x - 1))
        best = fit("y ~ x", pd.DataFrame({"x": x, "y": y}), "zero_inflated_poisson").fit.estimate.point
        with np.errstate(all="ignore"):
            found = [minimise(best.likelihood.at(start)).point.objective for start in random.normal(0, 2, (8, 4))]
        assert best.objective <= min(found) + 1e-6


def test_an_empty_category_is_left_out_and_the_order_can_be_chosen():
    wine = load_example("wine")
    model = fit("rating ~ temp", wine[wine.rating != "some"], "ordinal")
    assert model.categories == ("none", "slight", "much", "intense") and "rating = some" in model.notes[0]
    backwards = editing.with_outcome(model.design.formula, editing.Outcome("rating", order=model.categories[::-1]))
    close(fit(editing.write_formula(backwards), wine, "ordinal").fit.estimates[0], -model.fit.estimates[0])
    rebased = editing.with_outcome(model.design.formula, outcome := editing.Outcome("rating", baseline="some"))
    assert fit(editing.write_formula(rebased), wine, "multinomial").categories[0] == "some"
    assert editing.outcome_of(parse_formula(editing.write_formula(rebased), [])) == outcome


def test_a_second_part_survives_editing():
    formula = parse_formula("y ~ x + g | x", [])
    assert editing.write_formula(editing.without_columns(formula, ["x"])) == "y ~ g | 1"
    logged = editing.with_variable(formula, "x", editing.shaped_variable("x", editing.Shape("log")))
    assert editing.write_formula(logged) == "y ~ log(x) + g | log(x)"


@pytest.mark.parametrize(
    ("formula", "family", "options", "words"),
    [
        ("I(y + 1) ~ x", "hurdle_poisson", {}, "no zeros"),
        ("I(0 * y) ~ x", "zero_inflated_poisson", {}, "0 in every row"),
        ("y ~ x | g", "poisson", {}, "no zero part"),
        ("y ~ s(x)", "ordinal", {"smoothing": "gcv"}, "REML"),
        ("y ~ s(x):g", "poisson", {}, "term of its own"),
        ("y ~ s(g)", "poisson", {}, "needs numbers"),
        ("x ~ s(y, k = 50)", "gaussian", {}, "Lower k"),
        ("x ~ g", "multinomial", {}, "400 categories"),
        ("y ~ x", "tweedie", {"power": 2}, "Gamma"),
        ("y ~ x", "poisson", {"power": 1.5}, "Only the Tweedie"),
    ],
)
def test_refusals(formula, family, options, words):
    with pytest.raises(InputError, match=words):
        fit(formula, study("hurdle_poisson"), family, **options)


def test_tweedie_likelihood_agrees_with_mgcv():
    model = fit("cost ~ age + area + offset(log(years))", load_example("claims"), "tweedie")
    close(statistics(model)["power"], R["tweedie_power"], 1e-4)
    close(glmcore.power_profile(model, [1.2, 1.5, 1.8]).log_likelihood, R["tweedie_profile"], 1e-6)
    for power, expected in zip((1.1, 1.5, 1.9), np.transpose(R["tweedie_density"]), strict=True):
        close(CompoundPoisson(np.array([2.0]), np.array([0.7]), power).logpdf([0, 0.3, 2, 40]), expected, 1e-7)


@pytest.mark.parametrize(("power", "dispersion"), [(1.1, 1), (1.5, 0.002), (1.6, 2)])
def test_tweedie_tails_are_the_density_integrated(power, dispersion):
    tweedie = CompoundPoisson(np.array([2.0]), np.array([dispersion]), power)
    for y in (2.1, 2 + 12 * tweedie.std()[0]):
        area = integrate.quad(lambda v: tweedie.pdf(v)[0], y, y + 40 * tweedie.std()[0], epsabs=0, epsrel=1e-7)[0]
        np.testing.assert_allclose(tweedie.sf(y), area, rtol=1e-5)


@pytest.mark.parametrize(
    ("name", "spec"),
    [
        ("smooth_reml", ModelSpec("prestige ~ s(income) + s(women) + education")),
        ("smooth_gcv", ModelSpec("income ~ s(education) + s(women)", "gamma", "log", smoothing="gcv")),
    ],
)
def test_smooths_agree_with_mgcv(name, spec):
    data = load_example("prestige")
    model, expected = spec.fit(data), R[name]
    curve = model.smooths[0].curve(data[model.smooths[0].column][:5])
    close([smooth.edf for smooth in model.smooths], expected["edf"], 2e-3)
    close(model.fit.dispersion, expected["scale"], 1e-3)
    close(curve.estimate, expected["curve"], 1e-3)
    close((curve.conf_high - curve.estimate) / wald_quantile(0.95, model.errors.inference.df), expected["se"], 1e-3)
    np.testing.assert_allclose([smooth.test()[1] for smooth in model.smooths], expected["p"], atol=0.02)


def test_smooth_theta_and_aic_agree_with_mgcv():
    close(
        fit("art ~ s(ment) + fem", load_example("articles"), "negative_binomial").family.theta, R["smooth_theta"], 1e-3
    )
    assert abs(statistics(fit("accel ~ s(times, k = 20)", load_example("motorcycle")))["aic"] - R["smooth_aic"]) < 0.2


def test_smoothness_can_be_held_anywhere_from_unpenalised_to_straight():
    data, spec = load_example("motorcycle"), ModelSpec("accel ~ s(times)")
    chosen = spec.fit(data)
    (low, high), value = chosen.smooths[0].smoothness_range, chosen.smooths[0].smoothness
    rough, same, stiff, straight = (
        replace(spec, smoothness=(("s(times)", v),)).fit(data) for v in (low, value, high, 15)
    )
    assert rough.smooths[0].edf > 8.9 and stiff.smooths[0].edf < 1.05
    close(same.fit.fitted, chosen.fit.fitted)
    close(straight.fit.fitted, fit("accel ~ times", data).fit.fitted)


def test_a_separated_level_beside_a_smooth():
    data = study("hurdle_poisson").assign(y=lambda d: d.y * (d.g != "c"))
    model = fit("y ~ s(x) + g", data, "poisson")
    assert [c.name for c, lost in zip(model.coefficients, model.fit.infinite, strict=True) if lost] == ["gc"]
    close(model.fit.fitted.sum(), data.y.sum())


def test_log_linear_models_agree_with_loglin():
    counted = load_example("hair_and_eyes")
    factors = ["Hair", "Eye", "Sex"]
    table = glmcore.cross_tabulate(counted.loc[counted.index.repeat(counted.Freq)], factors)
    assert table.equals(glmcore.cross_tabulate(counted, factors, "Freq"))
    assert glmcore.cross_tabulate(counted[1:], factors, "Freq").Freq.tolist().count(0) == 1
    models = {model.label: model for model in glmcore.log_linear_models(factors)}
    labels = [
        "[Hair] [Eye] [Sex]",
        "[Sex] [Hair, Eye]",
        "[Hair, Eye] [Hair, Sex]",
        "[Hair, Eye] [Hair, Sex] [Eye, Sex]",
    ]
    close([fit(models[label].formula, table, "poisson").fit.deviance for label in labels], R["log_linear"])
    assert models[labels[2]].sentence.startswith("Eye and Sex are independent given Hair")
    assert [len(glmcore.log_linear_models("abcd"[:count])) for count in (2, 3, 4)] == [2, 9, 114]


PAGE_FAMILIES = {"ordinal": "ordinal", "multinomial": "multinomial", "tweedie": "tweedie", "log_linear": "poisson"}


@pytest.mark.parametrize("page", [*PAGE_FAMILIES, "hurdle", "zero_inflated", "smooth"])
def test_each_page_has_examples_that_fit_cleanly(page):
    entries = {name: example.models[page] for name, example in examples().items() if page in example.models}
    assert len(entries) >= 2
    for name, entry in entries.items():
        model = fit(data=load_example(name), **{"family": PAGE_FAMILIES.get(page)} | entry)
        assert model.fit.finite.all() and not model.notes, name


@pytest.mark.parametrize(
    "law", [("poisson", [0.01, 3, 55, 900]), ("nbinom", [0.3, 2, 40, 5], 0.2), ("binom", 70, [0, 0.02, 0.8, 1])]
)
def test_summed_probabilities_are_scipys(law):
    name, *parameters = law
    parameters = [np.resize(values, 4000) for values in parameters]
    frozen = getattr(stats, name)(*parameters)
    y = frozen.rvs(random_state=0).astype(float)
    y[:8] = 0, 0, 0, 0, 59, 60, 61, 70
    np.testing.assert_allclose(
        ScipyDistribution(name, *parameters).cdf_and_pmf(y), [frozen.cdf(y), frozen.pmf(y)], rtol=1e-10
    )
