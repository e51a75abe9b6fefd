"""Inference that allows for few rows or groups, against the exact theory of the normal linear model."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import glmcore
from glmcore.datasets import load_example
from glmcore.design.matrix import Matrix
from glmcore.fitting.mixed.design_arrays import build_pattern
from glmcore.fitting.mixed.sparsity_pattern import Grouping
from glmcore.fitting.restricted_likelihood import GroupSpread, RowSpread, WorkingModel, reml_step


def trial(seed=0, groups=9, size=8, sd=1.0):
    """Three arms, each given to whole groups."""
    random = np.random.default_rng(seed)
    unit = np.repeat(np.arange(groups), size)
    x = np.tile(np.linspace(-1, 1, size), groups)
    eta = 1 + 0.3 * x + random.normal(0, sd, groups)[unit]
    table = pd.DataFrame({"unit": unit, "arm": np.array(list("abc"))[unit % 3], "x": x, "y": random.normal(eta)})
    return table.assign(count=random.poisson(np.exp(eta)), over=random.negative_binomial(2, 2 / (2 + np.exp(1 + x))))


@pytest.mark.parametrize("seed", range(3))
def test_a_constant_spread_by_maximum_likelihood_gives_the_exact_t_and_f(seed):
    table = trial(seed, 6, 3)
    ours, exact = glmcore.fit("y ~ x + arm", table, dispersion="~ 1"), glmcore.fit("y ~ x + arm", table)
    wanted = glmcore.coefficients(exact)
    np.testing.assert_allclose(glmcore.coefficients(ours).loc[wanted.index, wanted.columns], wanted, rtol=1e-3)
    np.testing.assert_allclose(glmcore.coefficients(ours)["df"][:4], 14)
    for call in (glmcore.term_tests, lambda model: glmcore.contrasts(model, "arm")):
        np.testing.assert_allclose(call(ours)[["statistic", "p_value"]], call(exact)[["statistic", "p_value"]], 1e-5)
    np.testing.assert_allclose(glmcore.predict(ours, table[:3]), glmcore.predict(exact, table[:3]), 1e-6)
    np.testing.assert_allclose(glmcore.drop_one(ours)["p_value"][1:], glmcore.term_tests(exact)["p_value"], 1e-5)


def test_a_spread_for_each_arm_gives_welchs_test():
    table = trial(1, 6, 3).query("arm != 'c'").iloc[1:]
    found = glmcore.coefficients(glmcore.fit("y ~ arm", table, dispersion="~ arm")).loc["armb"]
    welch = stats.ttest_ind(*(table["y"][table["arm"] == arm] for arm in "ba"), equal_var=False)
    assert found["statistic"] == pytest.approx(welch.statistic)
    assert found["df"] == pytest.approx(welch.df, rel=0.02)


@pytest.mark.parametrize("seed", range(3))
def test_balanced_groups_give_the_analysis_of_their_means(seed):
    table = trial(seed)
    ours = glmcore.fit("y ~ x + arm + (1 | unit)", table, dispersion="~ 1")
    exact = glmcore.fit("y ~ arm", table.groupby(["unit", "arm"], as_index=False)["y"].mean())
    wanted = glmcore.coefficients(exact)
    np.testing.assert_allclose(glmcore.coefficients(ours).loc[wanted.index, wanted.columns], wanted, rtol=1e-3)
    np.testing.assert_allclose(glmcore.coefficients(ours)["df"][:4], [6, 72 - 9 - 1, 6, 6], rtol=1e-3)
    tests = [glmcore.term_tests(model).loc["arm", ["statistic", "p_value"]].astype(float) for model in (ours, exact)]
    np.testing.assert_allclose(*tests, rtol=1e-3)


def test_a_variance_that_maximum_likelihood_puts_at_zero_still_widens_the_interval():
    for seed in range(100):
        table = trial(seed, 6, sd=0.3)
        ours = glmcore.fit("y ~ arm + (1 | unit)", table, dispersion="~ 1")
        by_reml = glmcore.fit("y ~ arm + (1 | unit)", table)
        if (ours.random_effects.effects.ranks, by_reml.random_effects.effects.ranks) == ([0], [1]):
            break
    else:
        pytest.fail("no such study")
    found, wanted = (glmcore.coefficients(model).loc["armb"] for model in (ours, by_reml))
    np.testing.assert_allclose(found, wanted, rtol=2e-3)


@pytest.mark.parametrize("seed", range(4))
def test_the_scoring_step_is_that_of_the_dense_formulas(seed):
    """Crossed groups with a slope, uneven weights, and two parameters of the spread."""
    random, n = np.random.default_rng(seed), 60
    x, weights, spread = np.vstack([np.ones(n), random.normal(size=(2, n))]), random.uniform(0.5, 2, n), np.ones((2, n))
    spread[1] = random.normal(size=n)
    terms = [Grouping(np.arange(n) % 10, 10, x[:2]), Grouping(np.arange(n) // 15, 4, x[:1])]
    scales = build_pattern(terms)
    scale = scales.at(np.array([1.0, 0.2, 0.7, 0.8]))
    z = scales.structure.design.times(scale.times(np.eye(scales.structure.size))).T
    moves = [z @ scales.structure.multiply(each, z).T for each in scales.basis] + [np.diag(d / weights) for d in spread]
    inverse = np.linalg.inv(np.diag(1 / weights) + z @ z.T)
    covariance = np.linalg.inv(x @ inverse @ x.T)
    reach = covariance @ x @ inverse
    residual = inverse - inverse @ x.T @ reach
    errors = np.linalg.inv([[np.trace(residual @ a @ residual @ b) / 2 for a in moves] for b in moves])
    slopes = np.array([reach @ move @ reach.T for move in moves])
    step = errors @ [np.trace((inverse - residual) @ move) / 2 for move in moves]
    added = np.einsum("jk,jkab->ab", errors, [[reach @ a @ residual @ b @ reach.T for b in moves] for a in moves])

    rows = RowSpread(Matrix.of(spread), np.ones(n), np.zeros(2, dtype=bool))
    groups = GroupSpread(scale, np.zeros(scales.structure.size))
    found = reml_step(WorkingModel(Matrix.of(x), weights, np.ones(n), rows, groups))
    np.testing.assert_allclose(found.root @ found.root.T, covariance)
    np.testing.assert_allclose(found.root @ found.growth @ found.root.T, np.tensordot(step, slopes, 1) + 2 * added)
    ours = (found.root @ found.covariance_errors @ found.root.T).reshape(6, -1)
    np.testing.assert_allclose(ours.T @ ours, slopes.reshape(6, -1).T @ errors @ slopes.reshape(6, -1), atol=1e-12)


def test_a_treatment_of_six_groups_of_counts_is_covered():
    found = []
    for seed in range(150):
        model = glmcore.fit("count ~ x + arm + (1 | unit)", trial(seed, 6, 20, 0.6), "poisson")
        found.append([glmcore.coefficients(model, how).loc["armb", "p_value"] > 0.05 for how in ("profile", "wald")])
    ours, large_sample = np.mean(found, axis=0)
    assert 0.9 < ours < 0.99 and large_sample < 0.85


def test_it_fades_in_a_large_sample():
    model = glmcore.fit("count ~ x + arm + (1 | unit)", trial(0, 1500, 4), "poisson")
    ours, plain = glmcore.coefficients(model), glmcore.coefficients(model, "wald")
    np.testing.assert_allclose(ours["conf_high"] - ours["conf_low"], plain["conf_high"] - plain["conf_low"], 4e-3)


def test_the_large_sample_option_gives_z_and_chi_squared_throughout():
    table, formula = trial(), "count ~ x + arm + (1 | unit)"
    usual, plain = (glmcore.fit(formula, table, "poisson", inference=how) for how in (None, "large_sample"))
    pd.testing.assert_frame_equal(glmcore.coefficients(plain), glmcore.coefficients(usual, "wald"))
    rise = 2 * (plain.fit.log_likelihood - plain.refit(formula="count ~ x + (1 | unit)").fit.log_likelihood)
    assert glmcore.term_tests(plain).loc["arm", "p_value"] == pytest.approx(stats.chi2.sf(rise, 2), rel=1e-4)
    with pytest.raises(glmcore.InputError, match="large_sample"):
        usual.refit(inference="small")


def test_the_negative_binomial_keeps_rs_errors_and_widens_its_contrasts():
    table = trial(0, 6, 4)
    usual = glmcore.fit("over ~ x + arm", table, "negative_binomial")
    plain = usual.refit(inference="large_sample")
    for call in (glmcore.coefficients, lambda model: glmcore.predict(model, table)):
        pd.testing.assert_frame_equal(call(usual), call(plain))
    ours, theirs = (glmcore.contrasts(model, "arm", "none") for model in (usual, plain))
    np.testing.assert_allclose(ours["std_error"], theirs["std_error"])
    assert all((ours["conf_high"] - ours["estimate"]) / ours["std_error"] > stats.t.ppf(0.975, 20))


def test_groups_that_the_predictors_use_up_give_no_interval():
    model = glmcore.fit("count ~ x + arm + (1 | unit)", trial(groups=3), "poisson")
    table = glmcore.coefficients(model)
    assert table.loc["armb", ["p_value", "conf_low"]].isna().all() and table.loc["x"].notna().all()
    assert any("groups are too few" in note for note in model.notes)
    assert np.isnan(glmcore.term_tests(model).loc["arm", "p_value"])


def test_frequency_weights_are_repeated_rows():
    table = trial().assign(times=lambda t: 1 + t.index % 3)
    formula, options = "over ~ x + arm + (1 | unit)", {"family": "negative_binomial"}
    weighted = glmcore.fit(formula, table, weights="times", weighting="frequency", **options)
    repeated = glmcore.fit(formula, table.loc[table.index.repeat(table["times"])], **options)
    np.testing.assert_allclose(glmcore.coefficients(weighted), glmcore.coefficients(repeated), rtol=1e-3)


def test_a_zero_truncated_mixed_model_has_intervals_for_its_means():
    table = trial().query("count > 0")
    model = glmcore.fit("count ~ x + arm + (1 | unit)", table, "truncated_poisson")
    for found in (glmcore.marginal_means(model, "arm"), glmcore.predict(model, table[:3], groups="new")):
        assert all(found["conf_low"] > 1) and all(found["conf_low"] < found["estimate"])
        assert all(found["estimate"] < found["conf_high"])


@pytest.mark.parametrize("origin", [0, 2010])
def test_a_mixed_models_terms_are_of_type_two(origin):
    """In a balanced design, the arms are compared at the mean of x, which is the analysis of the groups' means."""
    table = trial().assign(year=lambda t: t["x"] + origin + 1)
    ours = glmcore.term_tests(glmcore.fit("y ~ arm * year + (1 | unit)", table)).loc["arm"]
    means = table.groupby(["arm", "unit"])["y"].mean()
    exact = stats.f_oneway(*(means[arm] for arm in "abc"))
    assert [ours["statistic"], ours["p_value"], ours["df_denominator"]] == pytest.approx([*exact, 6], rel=1e-4)


def test_a_spread_for_each_of_many_hundred_levels_is_refused_with_a_way_on():
    table = trial(0, 400, 4)
    with pytest.raises(glmcore.InputError, match="choose large-sample errors"):
        glmcore.fit("y ~ factor(unit)", table, dispersion="~ factor(unit)")
    assert glmcore.fit("y ~ factor(unit)", table, dispersion="~ factor(unit)", inference="large_sample").converged


def test_a_variance_of_zero_in_few_groups_does_not_make_a_new_group_typical():
    """Six groups with one mean. The share of their variance that is sampling error is χ² on 5 df over 5, below 1."""
    table = pd.DataFrame({"unit": np.repeat(range(6), 4), "y": np.tile([-3.0, -1, 1, 3], 6)})
    model, noise = glmcore.fit("y ~ 1 + (1 | unit)", table), table.y.var() / 4
    between = noise / stats.chi2(5, scale=1 / 5).expect(ub=1, conditional=True) - noise
    reach = glmcore.predict(model, table[:1], groups="new")["conf_high"].iloc[0]
    assert stats.t.ppf(0.975, 23) < reach / np.sqrt(between + noise / 6) < stats.t.ppf(0.975, 5)


def test_a_joint_test_of_directions_with_unlike_degrees_of_freedom_agrees_with_lmertest():
    # R: anova(lmerTest::lmer(Reaction ~ poly(Days, 3) + (Days | Subject), d)). The line has about 10, the rest 100.
    sleep = load_example("sleepstudy").query("Subject <= 340 or Days <= 3")
    found = glmcore.term_tests(glmcore.fit("Reaction ~ poly(Days, 3) + (Days | Subject)", sleep)).iloc[0]
    assert [found.statistic, found.df_denominator] == pytest.approx([5.87961, 29.962021], rel=1e-4)


def test_the_error_of_a_spread_by_maximum_likelihood_includes_its_bias():
    # The coefficient is half the log of σ² χ²(20) / 30, whose mean and variance are known.
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 10)), columns=list("yabcdefghi"))
    model = glmcore.fit("y ~ .", table, dispersion="~ 1")
    bias, variance = (special.digamma(10) + np.log(2 / 30)) / 2, special.polygamma(1, 10) / 4
    assert glmcore.coefficients(model)["std_error"].iloc[-1] == pytest.approx(np.sqrt(bias**2 + variance), rel=0.15)
