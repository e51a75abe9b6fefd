"""Filling gaps, and pooling over the filled sets."""

import pickle

import numpy as np
import pandas as pd
import pytest
from driving import some
from scipy import stats
from scipy.special import expit

import glmcore
from glmcore import InputError
from glmcore.imputation.convergence import Trace
from glmcore.inference.base import Inference
from glmcore.inference.pooled import PooledInference


def filled(formula, table, **options):
    return glmcore.fit(formula, table, missing="impute", **options)


def hide(random, values, reason, share=0.4):
    """The values, of which more are missing where `reason` is high."""
    chance = expit(stats.logistic.ppf(share) + 1.5 * stats.zscore(reason))
    return pd.Series(values).mask(random.random(len(reason)) < chance)


def study(n=300, seed=0):
    random = np.random.default_rng(seed)
    z, arm = random.normal(size=n), random.choice(list("abc"), n)
    x = random.normal(0.5 * z).round(2)
    y = random.normal(x + 0.5 * z + (arm == "b"))
    return pd.DataFrame({"y": y, "x": hide(random, x, y), "z": z, "arm": hide(random, arm, z, 0.1), "true_x": x})


@pytest.fixture(scope="module")
def model():
    return filled("y ~ x + z + arm", study())


def test_pooling_agrees_with_mice_and_mitml():
    """From mice::pool.scalar and mitml::testConstraints, with 44 degrees of freedom in each of six sets."""
    estimates = np.array(
        [
            [1.10, 1.32, 0.95, 1.21, 1.02, 1.27],
            [-0.40, -0.22, -0.51, -0.35, -0.18, -0.44],
            [0.05, 0.11, 0.02, -0.04, 0.09, 0.16],
        ]
    ).T
    within = np.array([[0.04, 0.01, 0], [0.01, 0.03, -0.005], [0, -0.005, 0.02]])
    roots = [np.linalg.cholesky((1 + i / 20) * within) for i in range(1, 7)]
    pooled = PooledInference.of_sets(estimates, roots, Inference(roots[0], 44), 44)
    assert pooled.of(np.eye(3)).errors == pytest.approx([0.2678961241, 0.2332023442, 0.1712357050])
    assert pooled.of(np.eye(3)).df == pytest.approx([16.6479335209, 16.2925556868, 26.6653450188])
    assert pooled.missing_information(np.eye(3)) == pytest.approx([0.4117770346, 0.4190179451, 0.2525779655])
    test = pooled.test(np.eye(3)[1:], estimates.mean(axis=0)[1:])
    assert (test.statistic, test.df_denominator, test.p_value) == pytest.approx((1.21676565, 20.15864548, 0.31703447))


@pytest.mark.parametrize(
    "figures",
    [glmcore.coefficients, lambda m: glmcore.contrasts(m, "arm")],
    ids=["coefficients", "contrasts"],
)
def test_a_table_is_rubins_rules_applied_to_the_sets_tables(model, figures):
    sets = [
        figures(glmcore.fit("y ~ x + z + arm", model.imputation.filled_table(i))) for i in range(len(model.imputation))
    ]
    estimates, errors = (np.array([each[name] for each in sets]) for name in ("estimate", "std_error"))
    total = np.mean(errors**2, axis=0) + (1 + 1 / len(sets)) * estimates.var(axis=0, ddof=1)
    assert figures(model)["estimate"].to_numpy() == pytest.approx(estimates.mean(axis=0))
    assert figures(model)["std_error"].to_numpy() == pytest.approx(np.sqrt(total))


def test_one_gap_is_filled_from_its_exact_distribution():
    """With x, the error and so y normal, x given y = 3 has mean 1.5 and variance 0.5."""
    random = np.random.default_rng(1)
    x = random.normal(size=4000)
    table = pd.DataFrame({"x": np.append(x, [np.nan] * 60), "y": np.append(random.normal(x), [3.0] * 60)})
    values = filled("y ~ x", table).imputation.filled_values("x")
    assert (values.mean(), values.var()) == pytest.approx((1.5, 0.5), abs=0.08)


def curve(random, x, z):
    return "y ~ x + I(x^2)", {}, "I(x^2)", {"y": random.normal(0.5 * x**2)}


def interaction(random, x, z):
    return "y ~ x * z", {}, "x:z", {"y": random.normal(x + 0.5 * x * z)}


def counts(random, x, z):
    return "y ~ x + z", {"family": "poisson"}, "x", {"y": random.poisson(np.exp(0.5 + 0.5 * x))}


def groups(random, x, z):
    site = np.arange(len(x)) // 10
    return (
        "y ~ x + (1 | site)",
        {},
        "x",
        {"y": random.normal(random.normal(0, 2, len(x))[site] + 0.5 * x), "site": site},
    )


def censored(random, x, z):
    event, end = random.exponential(np.exp(-0.5 * x)), random.exponential(2, len(x))
    return "Surv(y, ended) ~ x", {"family": "cox"}, "x", {"y": np.minimum(event, end), "ended": event < end}


@pytest.mark.parametrize("design", [curve, interaction, counts, groups, censored])
def test_filling_recovers_a_slope_of_a_half(design):
    random = np.random.default_rng(2)
    x, z = random.normal(size=(2, 3000))
    formula, options, term, columns = design(random, x, z)
    table = pd.DataFrame(columns | {"x": hide(random, x, stats.rankdata(columns["y"])), "z": z})
    pooled = glmcore.coefficients(filled(formula, table, **options)).loc[term]
    assert abs(pooled["estimate"] - 0.5) < 3 * pooled["std_error"] < 0.12


@pytest.mark.parametrize("seed", some(range(6), 3))
def test_only_values_that_could_occur_are_filled_and_none_that_was_seen_changes(seed):
    random, n = np.random.default_rng(seed), 200
    full = pd.DataFrame(
        {
            "count": random.poisson(4, n) * 1.0,
            "income": random.lognormal(3, 1, n).round(2) + 0.01,
            "share": random.beta(0.7, 0.7, n).round(3),
            "dose": random.choice([0, 2.5, 10, 50], n),
            "grade": random.choice(["low", "medium", "high"], n),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 900, n), "D"),
        }
    )
    table = full.mask(random.random(full.shape) < 0.2).assign(y=random.normal(full["share"]))
    before, sets = table.copy(), filled("y ~ count + log(income) + share + dose + grade + day", table).imputation
    for found in map(sets.filled_table, range(len(sets))):
        assert found.astype(object).where(table.notna()).equals(table.astype(object).where(table.notna()))
        assert (found["count"] % 1 == 0).all() and found["count"].min() >= 0 and found["income"].min() > 0
        assert found["share"].between(0, 1).all() and found["dose"].isin(full["dose"]).all()
        assert found["grade"].isin(full["grade"]).all() and found["day"].dt.normalize().equals(found["day"])
    assert table.equals(before)


def test_a_value_of_a_whole_group_is_filled_once_and_taken_from_the_group_where_it_is_known():
    random, site = np.random.default_rng(3), np.repeat(np.arange(40), 5)
    size = random.normal(size=40).round(2)[site]
    table = pd.DataFrame({"y": random.normal(size), "size": np.where(site < 8, np.nan, size), "site": site})
    table.loc[100, "size"] = np.nan
    found = filled("y ~ size + (1 | site)", table).imputation.filled_table(0)
    assert found.groupby("site")["size"].nunique().eq(1).all() and found.loc[100, "size"] == size[100]


def test_an_auxiliary_column_gives_back_what_the_gaps_cost(model):
    table = study().assign(proxy=lambda t: t["true_x"] + np.random.default_rng(4).normal(0, 0.1, len(t)))
    helped = glmcore.coefficients(filled("y ~ x + z + arm", table, auxiliary=["proxy"]))
    assert helped.index.equals(glmcore.coefficients(model).index)
    assert helped.loc["x", "missing_information"] < 0.1 < glmcore.coefficients(model).loc["x", "missing_information"]


def test_more_sets_are_made_where_more_information_is_missing():
    table = study().assign(
        x=lambda t: t["true_x"].where(t.index % 5 == 0), y=lambda t: t["y"].sample(frac=1, random_state=0).to_numpy()
    )
    assert len(filled("y ~ z + arm", table).imputation) == 20 < len(filled("y ~ x", table).imputation)
    assert len(filled("y ~ x", table, imputations=5).imputation) == 5


def test_chains_that_drift_have_not_settled():
    random = np.random.default_rng(5)
    steady, drifting = Trace(np.zeros((20, 1))), Trace(np.zeros((20, 1)))
    for sweep in range(12):
        steady.add(random.normal(size=(20, 1)))
        drifting.add(random.normal(sweep, size=(20, 1)))
    assert steady.has_settled and not drifting.has_settled


def test_the_same_call_gives_the_same_numbers_as_does_a_pickled_model(model):
    for other in (filled("y ~ x + z + arm", study()), pickle.loads(pickle.dumps(model))):
        assert glmcore.coefficients(other).equals(glmcore.coefficients(model))


def test_a_table_without_gaps_gives_the_plain_fit():
    table = study().dropna()
    found, plain = glmcore.coefficients(filled("y ~ x", table)), glmcore.coefficients(glmcore.fit("y ~ x", table))
    assert found[plain.columns].equals(plain) and not found["missing_information"].any()


def test_rows_without_a_response_stay_out_and_a_range_holds_for_filled_values():
    table = study().assign(y=lambda t: t["y"].mask(t.index < 10))
    assert filled("y ~ x", table).n == 290
    for each in filled("y ~ x", table, ranges={"x": (-1, 1)}).imputation:
        assert each.frame.column("x").max() <= 1 and each.n > table.dropna(subset="y")["x"].between(-1, 1).sum()


def test_a_shift_moves_the_filled_values_by_so_many_sds(model):
    table = glmcore.shifted_coefficients(model, "x", [-0.5, 0, 0.5])
    assert table.loc[0, "estimate"].to_numpy() == pytest.approx(glmcore.coefficients(model)["estimate"])
    moved = np.diff(table.xs("x", level="term")["filled"]) / study()["true_x"].std()
    assert moved == pytest.approx([0.5, 0.5], abs=0.1)
    shares = glmcore.shifted_coefficients(model, "arm", [-1, 0, 1], towards="a").xs("x", level="term")["filled"]
    assert shares.is_monotonic_increasing and shares.iloc[-1] > 0.55


def test_the_tipping_point_is_where_the_nearer_limit_crosses_zero():
    index = pd.MultiIndex.from_product([[-1, 0, 1, 2], ["x"]], names=["shift", "term"])
    table = pd.DataFrame({"conf_low": [0.5, 0.3, 0.1, -0.3], "conf_high": 2.0}, index)
    assert glmcore.tipping_points(table, "x") == pytest.approx((np.nan, 1.25), nan_ok=True)


@pytest.mark.parametrize("tool", [glmcore.drop_one, glmcore.stepwise, glmcore.validate])
def test_what_cannot_be_pooled_says_so(model, tool):
    with pytest.raises(InputError, match=r"imputed|filled"):
        tool(model)
    assert np.isnan(glmcore.statistics(model).get("aic", np.nan))


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        ({"x": lambda t: t["x"] * 0}, {}, "x has only one value"),
        ({"x": lambda t: (t.index % 90).astype(str).where(t["x"].notna()) + "a"}, {}, "levels"),
        ({"n": 3}, {"weights": "n", "weighting": "frequency"}, "stands for several"),
        ({}, {"imputations": 1}, "imputations"),
        ({}, {"auxiliary": ["height"]}, "height"),
    ],
)
def test_gaps_that_cannot_be_filled_are_refused_with_the_cause(change, options, cause):
    with pytest.raises(InputError, match=cause):
        filled("y ~ x", study().assign(**change), **options)
