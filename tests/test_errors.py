"""Clustered errors, survey designs and kinds of weights, against clubSandwich, survey and the mathematics."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from recorded import close

import glmcore
from glmcore import InputError, ModelSpec, coefficients, fit, predict, statistics, term_tests
from glmcore.datasets import load_example
from glmcore.diagnosis import findings
from glmcore.inference.bell_mccaffrey import cr2_adjustment
from glmcore.models.spec import Range
from glmcore.saving.links import from_parameters, to_parameters

R = json.loads((Path(__file__).parent / "recorded" / "errors.json").read_text())
BIRTHS = load_example("birthwt").assign(unit=lambda d: d.age % 4)
DESIGN = {"weights": "lwt", "weighting": "sampling", "strata": "race", "cluster": "unit"}


@pytest.mark.parametrize("case", R["clustered"], ids=lambda case: f"{case['formula']} by {case['cluster']}")
def test_clustered_errors_agree_with_clubsandwich(case):
    data = load_example(case["data"]).dropna()
    model = fit(case["formula"], data, case["family"], case["link"], case["weights"], cluster=case["cluster"])
    table = coefficients(model)
    # A level that is one cluster has no variance to show. clubSandwich prints a number for it all the same.
    own = [not c.term or case["cluster"] in c.name for c in model.coefficients]
    supported = ~np.array(own) if case["cluster"] in case["formula"] else np.ones(len(table), dtype=bool)
    assert table.loc[~supported, ["std_error", "p_value", "conf_low", "df"]].iloc[:4].isna().all(axis=None)
    # There its degrees of freedom also follow an eigenvalue that is only rounding error.
    for name in ("std_error", "df") if supported.all() else ("std_error",):
        close(table[name][supported], np.array(case[name])[supported], 1e-4)
    if supported.all():
        close(term_tests(model).loc[case["term"], ["statistic", "p_value"]], [case["statistic"], case["p_value"]], 1e-3)
        # Few rows and many take different ways to their degrees of freedom.
        for rows in (data.iloc[:7], data):
            close(predict(model, rows, scale="link").iloc[6, 1:], case["row_7"], 1e-4)


def test_degrees_of_freedom_beside_a_coefficient_for_each_cluster_follow_their_definition():
    data = load_example("quine")
    model = fit("Days ~ Age + Sex", data, "poisson", cluster="Age")
    x, root = model.fit.likelihood.matrix.columns().T, np.sqrt(model.fit.fitted)[:, None]
    bread = np.linalg.inv((z := x * root).T @ z)
    residual_maker, weights = np.eye(len(x)) - z @ bread @ z.T, []
    for rows in data.groupby("Age").indices.values():
        t = np.diag(model.fit.fitted[rows])
        sizes, axes = np.linalg.eigh(t @ residual_maker[np.ix_(rows, rows)] @ t)
        inverse_root = axes[:, 1:] / np.sqrt(sizes[1:]) @ axes[:, 1:].T
        weights.append(residual_maker[:, rows] @ t @ inverse_root @ z[rows] @ bread[-1])
    form = np.array(weights) @ np.array(weights).T
    close(coefficients(model).df["SexM"], form.trace() ** 2 / np.sum(form**2))


@pytest.mark.parametrize("size", [5, 200])
def test_the_adjustment_leaves_the_variance_unbiased(size):
    rng = np.random.default_rng(size)
    design = np.linalg.qr(rng.normal(size=(4 * size, 3)))[0].reshape(4, size, 3)[:1]
    weights, _ = cr2_adjustment(design, np.exp(rng.uniform(-9, 0, (1, size))))
    z, b = design[0], weights[0]
    np.testing.assert_allclose(b.T @ (np.eye(size) - z @ z.T) @ b, z.T @ z, atol=1e-6)


@pytest.mark.parametrize("family", ["gaussian", "poisson", "ordinal"])
def test_six_clusters_find_few_effects_that_are_not_there(family):
    rng, groups, found = np.random.default_rng(1), np.arange(120) // 20, []
    for _ in range(200):
        latent = rng.normal(size=6)[groups] * 0.6 + rng.normal(size=120)
        y = latent if family == "gaussian" else np.digitize(latent, [-0.5, 0.5])
        data = pd.DataFrame({"y": y, "x": rng.normal(size=6)[groups], "g": groups})
        found.append(coefficients(fit("y ~ x", data, family), cluster="g").p_value["x"] < 0.05)
    assert np.mean(found) < 0.09  # 5%, and 2.6 of its standard errors


@pytest.mark.parametrize("covariance", [None, "HC0"])
def test_two_clusters_cannot_test_the_difference_between_them(covariance):
    model = fit("bwt ~ smoke", BIRTHS, cluster="smoke", covariance=covariance)
    assert coefficients(model).p_value.isna().all() and term_tests(model).p_value.isna().all()
    assert glmcore.marginal_effects(model).conf_low.isna().all() and predict(model, BIRTHS).conf_low.isna().all()
    assert "too few" in model.notes[0]


def test_plain_clustered_errors_take_t_on_the_clusters_less_one():
    assert set(coefficients(fit("low ~ lwt", BIRTHS, "binomial"), covariance="HC0", cluster="unit").df) == {3}


def test_survey_errors_agree_with_svyglm():
    subgroup = ModelSpec("bwt ~ smoke", ranges=(Range("age", 27, 99),), **DESIGN).fit(BIRTHS)
    whole = fit("ftv ~ smoke + factor(ptl > 0) * ui", BIRTHS, "poisson", **DESIGN)
    ordinal = fit("pmin(ftv, 2) ~ smoke + age", BIRTHS, "ordinal", **DESIGN)
    for model, name in ((whole, "survey"), (subgroup, "survey_subgroup"), (ordinal, "survey_ordinal")):
        for column, expected in R[name].items():
            close(coefficients(model)[column], expected, 2e-3 if model is ordinal else 1e-5)
    close(term_tests(fit("bwt ~ smoke + poly(age, 2)", BIRTHS, **DESIGN)).p_value.iloc[1], R["survey_term"])


@pytest.mark.parametrize(("formula", "family"), [("low ~ smoke", "binomial"), ("race ~ smoke", "multinomial")])
def test_fractional_weights_on_single_outcomes_are_sampling_weights(formula, family):
    small, large = (fit(formula, BIRTHS.assign(w=BIRTHS.lwt * k), family, weights="w") for k in (0.013, 137.13))
    assert large.spec.weighting == "sampling" and np.isnan(statistics(large)["aic"]) and statistics(large)["n"] == 189
    close(coefficients(large), coefficients(small).to_numpy())
    assert glmcore.checks(large).status.equals(glmcore.checks(small).status)
    assert "Sampling weights" in glmcore.compare(large).note[0]


def test_a_design_that_cannot_be_used_names_its_fault():
    with pytest.raises(InputError, match="stratum ptl = 3 has only one row"):
        fit("bwt ~ smoke", BIRTHS, weights="lwt", weighting="sampling", strata="ptl")
    with pytest.raises(InputError, match="need sampling weights"):
        coefficients(fit("bwt ~ smoke", BIRTHS), strata="race")
    with pytest.raises(InputError, match="no weighting called survey"):
        fit("bwt ~ smoke", BIRTHS, weights="lwt", weighting="survey")


@pytest.mark.parametrize(
    ("formula", "family"),
    [
        *(("bwt ~ age + smoke", family) for family in ("gaussian", "gamma", "inverse_gaussian")),
        *(("ftv ~ age + smoke", f) for f in ("poisson", "quasipoisson", "negative_binomial", "hurdle_poisson")),
        ("I(ftv * bwt / 3000) ~ age + smoke", "tweedie"),
        ("low ~ age + smoke", "binomial"),
        ("cbind(ftv, 6 - ftv) ~ age + smoke", "binomial"),
        ("race ~ age + smoke", "ordinal"),
    ],
)
def test_frequencies_give_what_repeated_rows_give(formula, family):
    table = BIRTHS.assign(w=np.arange(189) % 4)
    short = fit(formula, table, family, weights="w", weighting="frequency")
    long = fit(formula, table.loc[table.index.repeat(table.w)], family)
    for name in statistics(long).keys() - {"iterations"}:
        close(statistics(short)[name], statistics(long)[name], 1e-4)
    for errors in ({}, {"covariance": "HC1"}, {"covariance": "HC3"}, {"cluster": "unit"}):
        close(coefficients(short, **errors), coefficients(long, **errors).to_numpy(), 1e-3)
    close(glmcore.marginal_effects(short).estimate, glmcore.marginal_effects(long).estimate, 1e-4)
    columns = ["pearson_residual", "leverage", "cooks_distance"]
    close(glmcore.observations(short)[columns], glmcore.observations(long)[columns].groupby(level=0).first(), 1e-3)


def test_a_tiny_share_of_many_trials_is_no_single_outcome():
    data = pd.DataFrame({"k": [3, 5, 9, 14, 20, 41], "n": 1.4e9, "x": range(6)}).assign(share=lambda d: d.k / d.n)
    # So rare an event is a Poisson count.
    counts = fit("k ~ x", data, "poisson")
    for model in (fit("share ~ x", data, "binomial", weights="n"), fit("cbind(k, n - k) ~ x", data, "binomial")):
        assert not model.is_binary
        close(model.fit.deviance, counts.fit.deviance, 1e-4)
        close(coefficients(model).p_value["x"], coefficients(counts).p_value["x"], 1e-3)


def test_a_remedy_keeps_the_rows_out_that_the_spec_left_out():
    data = load_example("quine").assign(order=np.arange(146.0))
    model = ModelSpec("Days ~ Eth", "poisson", ranges=(Range("order", 10, 120),), without=("15",)).fit(data)
    remedies = [remedy for finding in findings(model) for remedy in finding.remedies]
    assert remedies and all(remedy.spec.fit(data).frame.index.isin(model.frame.index).all() for remedy in remedies)
    assert ModelSpec.of(model).fit(data).n == model.n == 110
    assert coefficients(model, cluster="Age").std_error.notna().all()


def test_a_misspelt_option_is_refused():
    with pytest.raises(InputError, match=r"s\(Age\).*It has s\(age\)"):
        fit("bwt ~ s(age)", BIRTHS, smoothness={"s(Age)": 1})
    with pytest.raises(InputError, match="no option called clusters"):
        fit("bwt ~ age", BIRTHS, clusters="unit")


def test_a_version_1_link_keeps_its_clustered_errors():
    old = {"v": ["1"], "formula": ["bwt ~ age"], "cluster": ["unit"]}
    assert from_parameters(old, ModelSpec("")).covariance == "HC0"
    new = ModelSpec("bwt ~ age", **DESIGN)
    assert from_parameters(to_parameters(new), ModelSpec("")) == new
