"""Mixed models through the public functions. R's own answers are in reference/mixed.json."""

import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from grouped import MODELS, fitted, visits
from scipy import special, stats

import glmcore
from glmcore import InputError
from glmcore.datasets import load_example
from glmcore.effects.groups import population_coefficients, unshrunken_effects
from glmcore.limits import HOSTED
from glmcore.models.mixed.notes import singular_terms

DATA = visits()
SLEEP = load_example("sleepstudy")


@pytest.mark.parametrize("name", MODELS)
def test_every_table_is_finite_and_survives_pickling(name):
    model = fitted(name)
    tables = [glmcore.coefficients, glmcore.observations, glmcore.term_tests, glmcore.marginal_effects]
    tables += [glmcore.variance_components, glmcore.group_effects, glmcore.drop_one]
    for table in tables:
        numbers = (
            table(model)
            .drop(columns=["df_denominator", *["df"] * (table is glmcore.coefficients)], errors="ignore")
            .select_dtypes("number")
            .iloc[int(table is glmcore.drop_one) :]
        )
        assert np.isfinite(numbers.to_numpy()).all(), table.__name__
    again = pickle.loads(pickle.dumps(model))
    pd.testing.assert_frame_equal(glmcore.predict(again, DATA), glmcore.predict(model, DATA))


@pytest.mark.parametrize(
    ("formula", "options", "cause"),
    [
        ("score ~ x + (1 | same)", {}, "same has only one level.*too few groups"),
        ("score ~ x + (1 | row)", {}, "row has one row for each group"),
        ("cured ~ x + (1 | row)", {"family": "binomial"}, "one row for each group"),
        ("score ~ arm + (arm | clinic)", {}, "arm never varies within a level of clinic"),
        ("score ~ x + (x + w | pair)", {}, "330 random effects .* only 219 rows"),
        ("score ~ clinic + (1 | clinic)", {}, "both a predictor and the groups"),
        ("region ~ x + (1 | clinic)", {}, "region never varies within a level of clinic"),
        ("score ~ x + (1 | clinic) + (1 | arm:clinic)", {}, "the same groups"),
        ("score ~ x + (x + I(2 * x) | clinic)", {}, "only repeats"),
        ("I(2 * x) ~ x + (1 | clinic)", {}, "exactly"),
        ("I(x + region) ~ x + (1 | clinic)", {}, "exactly"),
        ("score ~ x + (1 | clinik)", {}, "Did you mean clinic"),
        ("count ~ x + (1 | clinic)", {"family": "quasipoisson"}, "negative binomial family, or cluster"),
        ("grade ~ x + (1 | clinic)", {"family": "multinomial"}, "Cluster the errors"),
        ("sparse ~ x | x + (1 | clinic)", {"family": "hurdle_poisson"}, "count part"),
        ("cured ~ x + (1 | clinic)", {"family": "binomial", "method": "firth"}, "Firth"),
        ("score ~ x + (1 | clinic)", {"covariance": "HC3"}, "cluster"),
        ("score ~ x + (1 | clinic)", {"weights": "w", "weighting": "sampling"}, "Sampling weights"),
        ("count ~ x + (x | clinic)", {"family": "poisson", "quadrature": 9}, "a single effect"),
        ("count ~ x + (1 | clinic)", {"family": "poisson", "quadrature": 0}, "whole number"),
        ("score ~ x + (1 | clinic)", {"limits": replace(HOSTED, groups=20)}, "24 groups, and the limit is 20"),
        ("score ~ (1 | clinic) + (1 | rater)", {"limits": replace(HOSTED, crossed_effects=5)}, "cross in too many"),
    ],
)
def test_a_refusal_names_its_cause(formula, options, cause):
    data = DATA.assign(same="a", row=np.arange(len(DATA)), pair=np.arange(len(DATA)) // 2)
    with pytest.raises(InputError, match=cause):
        glmcore.fit(formula, data, **options)


def test_groups_do_not_count_as_levels_and_missing_ones_are_dropped():
    data = visits(clinics=900, size=2)
    data.loc[:4, "clinic"] = None
    model = glmcore.fit("score ~ x + (1 | clinic)", data, limits=HOSTED)
    assert model.random_effects.groupings[0].count > HOSTED.levels
    assert model.frame.dropped == {"missing clinic": 5}


def test_a_count_may_have_an_effect_for_each_row():
    model = glmcore.fit("count ~ x + (1 | row)", DATA.assign(row=np.arange(len(DATA))), "poisson")
    assert glmcore.compare(model.refit(formula="count ~ x"), model).p_value[1] < 1e-6


def test_a_variance_of_zero_is_a_result_and_the_simpler_model_is_the_same():
    model = fitted("nested")
    (boundary,) = singular_terms(model.random_effects.terms, model.random_effects.effects)
    assert model.notes == (boundary.sentence,)
    assert glmcore.variance_components(model).loc["sd_(Intercept)|region", ["estimate", "conf_low"]].tolist() == [0, 0]
    simpler = model.spec.with_formula(boundary.simplified(model.design.formula))
    assert simpler.formula == "sloped ~ x + (x || clinic)"
    assert simpler.fit(DATA).fit.log_likelihood == pytest.approx(model.fit.log_likelihood)


def test_a_correlation_of_one_is_a_result():
    shifts = DATA.groupby("clinic").score.transform("mean")
    model = glmcore.fit("y ~ x + (x | clinic)", DATA.assign(y=DATA.score + 2 * shifts * (1 + DATA.x)))
    assert glmcore.variance_components(model).estimate.iloc[1] == pytest.approx(1)
    assert "correlation of +1" in model.notes[0]


def test_a_level_without_events_has_no_finite_estimate_and_spoils_no_other():
    data = DATA.assign(cured=DATA.cured.where(DATA.rater != 7, "no"))
    model = glmcore.fit("cured ~ x + factor(rater) + (1 | clinic)", data, "binomial")
    rest = glmcore.coefficients(model.refit(data[data.rater != 7]))
    assert model.fit.estimates[-1] == -np.inf
    pd.testing.assert_frame_equal(glmcore.coefficients(model).iloc[:-1], rest, rtol=1e-3)


def test_an_unseen_group_is_a_new_one_and_an_unnamed_group_a_typical_one():
    model, rows = fitted("poisson"), DATA.head(4)
    for changed, groups in ((rows.assign(clinic="elsewhere"), "new"), (rows.drop(columns="clinic"), "typical")):
        pd.testing.assert_frame_equal(glmcore.predict(model, changed), glmcore.predict(model, rows, groups=groups))
    np.testing.assert_allclose(glmcore.predict(model, DATA).estimate, model.fit.fitted)


def test_the_average_over_groups_has_its_closed_form_and_its_error():
    model, rows = fitted("poisson").refit(inference="large_sample"), DATA.head(4)
    *beta, theta = model.fit.estimate.parameters
    x = np.column_stack([np.ones(4), rows.x, rows.arm == "placebo"])
    log_mean = x @ beta + np.log(rows.w) + theta**2 / 2
    errors = np.linalg.norm(np.column_stack([x, np.full(4, theta)]) @ model.errors.inference.root, axis=1)
    expected = np.exp([log_mean + z * errors for z in stats.norm.ppf([0.5, 0.025, 0.975])])
    np.testing.assert_allclose(glmcore.predict(model, rows, groups="average").T, expected, rtol=1e-5)


def test_a_probit_is_flattened_over_the_population_by_its_known_factor():
    model = fitted("trials")
    flattening = np.hypot(1, model.random_effects.effects.factors[0][0, 0])
    np.testing.assert_allclose(population_coefficients(model).estimate, model.fit.estimates / flattening, rtol=1e-4)
    typical = special.ndtri(glmcore.predict(model, DATA, groups="typical").estimate)
    average = glmcore.predict(model, DATA, groups="average").estimate
    np.testing.assert_allclose(average, special.ndtr(typical / flattening), rtol=1e-4)


def test_a_groups_own_estimate_is_its_own_regression():
    model = glmcore.fit("Reaction ~ Days + (Days | Subject)", SLEEP)
    lines = [np.polyfit(rows.Days, rows.Reaction, 1)[::-1] for _, rows in SLEEP.groupby("Subject")]
    np.testing.assert_allclose(
        unshrunken_effects(model, 0, model.random_effects.groupings[0].order).T + model.fit.estimates, lines
    )


def test_sleepstudy_has_the_shares_of_variance_that_its_components_give():
    """From lme4's variances, 1378.18 between subjects and 960.46 within, and its slope of 10.4673."""
    figures = glmcore.statistics(glmcore.fit("Reaction ~ Days + (1 | Subject)", SLEEP))
    fixed, between, within = 10.4673**2 * SLEEP.Days.var(), 1378.18, 960.46
    expected = between / (between + within), fixed / (fixed + between + within), 1 - within / (fixed + between + within)
    assert [figures[name] for name in ("icc", "r2_marginal", "r2_conditional")] == pytest.approx(expected, rel=1e-4)


def shares(model):
    return [glmcore.statistics(model)[name] for name in ("icc", "r2_marginal", "r2_conditional")]


def test_a_tally_has_the_shares_of_variance_of_its_cases():
    """lme4's herds: a variance of 0.4123 by Laplace's approximation, beside the logistic's π²/3."""
    herds = pd.read_csv(Path(__file__).parent / "reference/data/cbpp.csv").astype({"period": str})
    cases = herds.loc[herds.index.repeat(herds["size"])]
    cases = cases.assign(ill=(cases.groupby(level=0).cumcount() < cases.incidence) * 1).reset_index(drop=True)
    tally, rows = (
        shares(glmcore.fit(f"{response} ~ period + (1 | herd)", table, "binomial", quadrature=1))
        for response, table in (("cbind(incidence, size - incidence)", herds), ("ill", cases))
    )
    assert tally == pytest.approx(rows, rel=1e-5)
    assert tally[0] == pytest.approx(0.4123 / (0.4123 + np.pi**2 / 3), abs=2e-4)


def test_the_unit_of_precision_weights_does_not_change_the_shares_of_variance():
    table = SLEEP.assign(w=1 + SLEEP.Days % 3, tenfold=10 + 10 * (SLEEP.Days % 3))
    one, ten = (shares(glmcore.fit("Reaction ~ Days + (1 | Subject)", table, weights=w)) for w in ("w", "tenfold"))
    assert one == pytest.approx(ten, rel=1e-6)


@pytest.mark.parametrize("name", ["linear", "binary", "negative binomial", "gamma"])
def test_residuals_are_standard_normal_and_level_even_in_pairs(name):
    model = fitted(name).refit(visits(1, clinics=1500, size=1, spread=1))
    residuals = glmcore.observations(model).quantile_residual
    assert stats.kstest(residuals, "norm").pvalue > 0.01
    assert abs(stats.spearmanr(residuals, model.residuals.position[1])[0]) < 3 / np.sqrt(model.n)


@pytest.mark.parametrize("name", ["linear", "gamma"])
@pytest.mark.parametrize("is_known", [True, False])
def test_prediction_intervals_cover(name, is_known):
    data, response = visits(2, clinics=160), MODELS[name][0].split()[0]
    tested = data.sample(400, random_state=0) if is_known else data[data.region >= 20]
    limits = glmcore.prediction_intervals(fitted(name).refit(data.drop(tested.index)), tested, 0.8)
    assert tested[response].between(limits.pred_low, limits.pred_high).mean() == pytest.approx(0.8, abs=0.06)


def test_a_variance_is_tested_on_its_boundary():
    small, large = (glmcore.fit(f"Reaction ~ Days + ({term} Subject)", SLEEP) for term in ("1 |", "Days |"))
    row = glmcore.compare(small, large).iloc[1]
    assert row.statistic == pytest.approx(42.837, abs=1e-3)  # lme4's anova(refit = FALSE)
    assert row.p_value == pytest.approx(stats.chi2.sf(row.statistic, [1, 2]).mean())
    apart = glmcore.compare(large.refit(formula="Reaction ~ Days + (Days || Subject)"), large).iloc[1]
    assert apart.p_value == pytest.approx(stats.chi2.sf(apart.statistic, 1))


def test_models_are_compared_under_one_approximation():
    exact = fitted("binary")
    sloped = exact.refit(formula="cured ~ x + arm + (x | clinic)")
    table = glmcore.compare(exact, sloped)
    assert table.log_likelihood[0] == pytest.approx(exact.refit(quadrature=1).fit.log_likelihood)
    assert "Laplace" in table.note[0]


def test_a_rare_grade_in_a_mixed_ordinal_model_is_judged_and_raises_nothing():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=600), "g": np.arange(600) // 20})
    table["y"] = np.digitize(3 * table["x"] + rng.normal(size=30)[table["g"]] + rng.logistic(size=600), [-1, 1])
    table.loc[0, ["x", "y"]] = 7, 0
    found = glmcore.checks(glmcore.fit("y ~ x + (1 | g)", table, "ordinal"))
    assert found.loc["outliers", "status"] != "ok"
