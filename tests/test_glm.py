"""The classical families, against statsmodels, closed forms, and what must not change a fit."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import optimize, special, stats

import glmcore
from glmcore.datasets import load_example
from glmcore.limits import HOSTED
from glmcore.models.model import ModelSpec
from glmcore.models.spec import Range
from glmcore.tables.statistics import overall_test

links = sm.families.links
MODELS = {
    "gaussian": ("amount", "identity", sm.families.Gaussian()),
    "binomial": ("event", "probit", sm.families.Binomial(links.Probit())),
    "quasibinomial": ("event", "logit", sm.families.Binomial()),
    "poisson": ("count", "log", sm.families.Poisson()),
    "quasipoisson": ("count", "log", sm.families.Poisson()),
    "negative_binomial": ("count", "log", None),
    "gamma": ("amount", "log", sm.families.Gamma(links.Log())),
    "inverse_gaussian": ("amount", "log", sm.families.InverseGaussian(links.Log())),
}


def study(rows=300, levels=3, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(
        {"x": rng.normal(size=rows), "g": [f"g{i % levels:03}" for i in range(rows)], "h": rng.choice(list("ab"), rows)}
    )
    eta = 0.4 * data.x + 0.3 * (data.h == "b")
    return data.assign(
        amount=rng.gamma(4, np.exp(eta) / 4),
        event=rng.binomial(1, special.expit(eta)),
        count=rng.negative_binomial(3, 3 / (3 + np.exp(1 + eta))),
    )


def fit(family, data, side="x + g", **options):
    response, link, _ = MODELS[family]
    return glmcore.fit(f"{response} ~ {side}", data, family=family, link=link, **options)


@pytest.mark.parametrize("family", MODELS)
@pytest.mark.parametrize(("rows", "levels"), [(300, 3), (24_000, 12)], ids=["plain columns", "indexed and sampled"])
def test_statsmodels_agrees(family, rows, levels):
    data = study(rows, levels)
    model = fit(family, data, "x + g + h")
    response, _, theirs = MODELS[family]
    theirs = theirs or sm.families.NegativeBinomial(alpha=1 / glmcore.statistics(model)["theta"])
    result = smf.glm(f"{response} ~ g + h + x", data, family=theirs).fit(
        scale="X2" if "quasi" in family else None, tol=1e-11
    )
    ours = glmcore.coefficients(model, interval="wald").loc[["x", "hb"]]
    np.testing.assert_allclose(ours["estimate"], result.params[["x", "h[T.b]"]], rtol=1e-5)
    np.testing.assert_allclose(ours["std_error"], result.bse[["x", "h[T.b]"]], rtol=1e-5)


def test_theta_is_statsmodels_maximum_likelihood_estimate():
    data = study()
    alpha = smf.negativebinomial("count ~ x + g", data).fit(disp=0, method="newton").params["alpha"]
    assert glmcore.statistics(fit("negative_binomial", data))["theta"] == pytest.approx(1 / alpha, rel=1e-5)


@pytest.mark.parametrize("family", MODELS)
def test_row_order_changes_nothing(family):
    data = study()
    model, shuffled = fit(family, data), fit(family, data.sample(frac=1, random_state=1))
    pd.testing.assert_frame_equal(glmcore.coefficients(model), glmcore.coefficients(shuffled), rtol=1e-5)
    pd.testing.assert_frame_equal(
        glmcore.observations(model), glmcore.observations(shuffled).sort_index(), rtol=1e-5, check_index_type=False
    )


@pytest.mark.parametrize("family", MODELS)
@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e9, 0), (1, 1e6)])
def test_rescaling_a_predictor_rescales_its_coefficient(family, scale, shift):
    data = study()
    plain, moved = (
        glmcore.coefficients(fit(family, d)).loc["x"] for d in (data, data.assign(x=data.x * scale + shift))
    )
    np.testing.assert_allclose(moved * [scale, scale, 1, 1, scale, scale], plain, rtol=1e-4)


def test_grouping_binary_rows_changes_no_coefficient():
    data = study()
    grouped = data.groupby(["g", "h"], as_index=False).agg(
        yes=("event", "sum"), trials=("event", "size"), share=("event", "mean")
    )
    rows = glmcore.coefficients(glmcore.fit("event ~ g + h", data, "binomial"))
    for formula, weights in (("cbind(yes, trials - yes) ~ g + h", None), ("share ~ g + h", "trials")):
        pd.testing.assert_frame_equal(
            glmcore.coefficients(glmcore.fit(formula, grouped, "binomial", weights=weights)), rows, rtol=1e-5
        )


def test_many_levels_give_the_log_of_each_mean():
    data = study(30_000, 400)
    estimates = glmcore.coefficients(glmcore.fit("count ~ 0 + g", data, "poisson"), interval="wald")["estimate"]
    np.testing.assert_allclose(estimates, np.log(data.groupby("g")["count"].mean()), rtol=1e-8)


def test_a_cubic_in_calendar_years_fits_as_well_as_an_orthogonal_one():
    data = study().assign(year=lambda d: 2000 + np.rint(8 * d.x))
    raw, orthogonal = (fit("poisson", data, side) for side in ("year + I(year^2) + I(year^3)", "poly(year, 3)"))
    pd.testing.assert_frame_equal(glmcore.predict(raw, data), glmcore.predict(orthogonal, data), rtol=1e-6)


def test_firth_adds_a_half_to_each_cell_of_a_two_by_two_table():
    data = pd.DataFrame({"g": ["a", "b"], "yes": [3, 8], "no": [7, 0]})
    table = glmcore.coefficients(glmcore.fit("cbind(yes, no) ~ g", data, "binomial", method="firth"))
    assert table.loc["gb", "estimate"] == pytest.approx(np.log((8.5 / 0.5) / (3.5 / 7.5)), rel=1e-6)

    def penalised(slope):
        def loss(intercept):
            p = special.expit([intercept, intercept + slope])
            return -np.sum((data.yes + 0.5) * np.log(p) + (data.no + 0.5) * np.log1p(-p))

        return optimize.minimize_scalar(loss, bracket=(-3, 0)).fun

    for limit in table.loc["gb", ["conf_low", "conf_high"]]:
        assert 2 * (penalised(limit) - penalised(table.loc["gb", "estimate"])) == pytest.approx(
            stats.chi2.ppf(0.95, 1), rel=1e-4
        )


def test_a_separated_level_has_no_test_and_leaves_the_others_their_limit():
    data = study().assign(count=lambda d: d["count"] * (d.g != "g002"))
    model = fit("quasipoisson", data)
    table = glmcore.coefficients(model)
    assert table.loc["gg002", "estimate"] == -np.inf
    assert table.loc["gg002"].iloc[1:].isna().all()
    rest = fit("quasipoisson", data[data.g != "g002"])
    assert table.loc["x", "estimate"] == pytest.approx(glmcore.coefficients(rest).loc["x", "estimate"])
    assert model.fit.dispersion * model.fit.df_residual == pytest.approx(rest.fit.dispersion * rest.fit.df_residual)
    assert glmcore.predict(model, pd.DataFrame({"x": [0], "g": ["g002"]}))["estimate"].item() == 0


def test_a_steep_curve_with_overlap_is_not_separation():
    data = pd.DataFrame({"x": [-500, -2, -1, 0, 1, 2, 500], "y": [0, 0, 1, 0, 1, 1, 1]})
    assert glmcore.checks(glmcore.fit("y ~ x", data, "binomial")).loc["separation", "status"] == "ok"


def test_a_maximum_on_the_edge_gives_no_numbers():
    data = pd.DataFrame({"x": range(8), "y": [0, 0, 1, 0, 1, 1, 1, 1]})
    model = glmcore.fit("y ~ x", data, "binomial", "log")
    assert glmcore.checks(model).loc["convergence", "status"] != "ok"
    assert glmcore.coefficients(model).isna().all(axis=None)


def test_a_cell_that_was_never_observed_has_no_prediction():
    data = study().query("not (g == 'g002' and h == 'b')")
    predicted = glmcore.predict(fit("poisson", data, "g * h"), pd.DataFrame({"g": ["g002", "g002"], "h": ["a", "b"]}))[
        "estimate"
    ]
    assert predicted[0] == pytest.approx(data.query("g == 'g002'")["count"].mean())
    assert np.isnan(predicted[1])


def test_quasi_families_have_no_likelihood():
    model = fit("quasipoisson", study())
    assert np.isnan([glmcore.statistics(model)[name] for name in ("aic", "bic", "log_likelihood")]).all()
    assert glmcore.observations(model)["quantile_residual"].isna().all()


@pytest.mark.parametrize("family", ["binomial", "negative_binomial", "gamma"])
def test_quantile_residuals_of_a_true_model_are_normal(family):
    model = glmcore.fit(f"{MODELS[family][0]} ~ x + h", study(3000), family, "logit" if family == "binomial" else "log")
    assert stats.kstest(glmcore.observations(model)["quantile_residual"], "norm").pvalue > 0.01


def test_overall_tests():
    data = study()
    assert overall_test(fit("gaussian", data)).statistic == pytest.approx(smf.ols("amount ~ x + g", data).fit().fvalue)
    theirs = [smf.negativebinomial(f"count ~ {side}", data).fit(disp=0, method="newton").llf for side in ("x + g", "1")]
    assert overall_test(fit("negative_binomial", data).refit(inference="large_sample")).statistic == pytest.approx(
        2 * (theirs[0] - theirs[1]), rel=1e-6
    )


def test_a_range_restricts_the_rows_and_missing_rows_are_accounted_for():
    data = study()
    data.loc[:4, "x"] = np.nan
    model = ModelSpec("count ~ x", "poisson", ranges=(Range("x", -1, 1),), without=("7",)).fit(data)
    assert list(model.frame.index) == list(data[data.x.between(-1, 1)].drop(7, errors="ignore").index)
    assert model.frame.dropped == {"missing x": 5}


@pytest.mark.parametrize(
    ("formula", "options", "mentions"),
    [
        ("count ~ x", {"family": "binomial"}, "give the trials"),
        ("g ~ x", {"family": "binomial"}, "3 levels"),
        ("I(amount / 100) ~ x", {"family": "binomial"}, "quasi-binomial"),
        ("cbind(count, 2 - count) ~ x", {"family": "binomial"}, "more than the trials"),
        ("x ~ g", {"family": "poisson"}, "cannot be negative"),
        ("count ~ g", {"weights": "x"}, "weight cannot be negative"),
        ("count ~ I(x > 99)", {}, "only one level"),
        ("count ~ typed", {}, "'n.d.' in row 3"),
        ("count ~ x", {"family": "poisson", "link": "logit"}, "no logit link"),
        ("count ~ x", {"method": "firth"}, "Firth"),
        ("count ~ factor(x)", {"limits": HOSTED}, "the limit is 500"),
    ],
)
def test_refusals_name_the_cause(formula, options, mentions):
    data = study(600).assign(typed=lambda d: d.x.astype(str).where(d.index != 3, "n.d."))
    with pytest.raises(glmcore.InputError, match=mentions):
        glmcore.fit(formula, data, **options)


def test_a_profile_limit_can_lie_on_the_edge_of_the_link():
    data = pd.DataFrame({"x": [0, 0, 1, 1, 2, 2], "y": [0, 0, 3, 4, 2, 1]})
    model = glmcore.fit("y ~ x", data, "poisson", "sqrt")
    limits = glmcore.coefficients(model).loc["x", ["conf_low", "conf_high"]]

    def deviance(slope):
        def loss(lowest):
            mu = (lowest + slope * data.x - min(0, 2 * slope)) ** 2
            return 2 * np.sum(special.xlogy(data.y, data.y / mu) - data.y + mu)

        return optimize.minimize_scalar(loss, bounds=(1e-12, 5), options={"xatol": 1e-11}).fun

    for limit in limits:
        assert deviance(limit) - model.fit.deviance == pytest.approx(stats.chi2.ppf(0.95, 1), rel=1e-4)
    assert glmcore.coefficients(model).loc["(Intercept)", "conf_low"] >= 0


@pytest.mark.parametrize("family", ["poisson", "gamma"])
def test_profile_limits_of_a_large_table_are_where_the_deviance_has_risen_enough(family):
    data = study(200_000)
    model = fit(family, data, "x + h")
    for limit in glmcore.coefficients(model).loc["x", ["conf_low", "conf_high"]]:
        held = fit(family, data.assign(held=limit * data.x), "h + offset(held)")
        assert (held.fit.deviance - model.fit.deviance) / model.fit.dispersion == pytest.approx(
            stats.chi2.ppf(0.95, 1), rel=5e-5
        )


@pytest.mark.parametrize(
    ("formula", "family"),
    [("low ~ poly(age, 2) + ns(lwt, 3)", "binomial"), ("bwt ~ s(age)", "gamma"), ("ftv ~ age", "hurdle_poisson")],
)
def test_a_model_can_be_pickled(formula, family):
    births = load_example("birthwt")
    model = glmcore.fit(formula, births, family, cluster="ptl", without=("3",))
    again = pickle.loads(pickle.dumps(model))
    assert again.spec == model.spec and glmcore.predict(again, births).equals(glmcore.predict(model, births))
