"""The figures behind the checks and their plots, against R, SciPy and the mathematics."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import glmcore
from benchmarks.diagnosis_scenarios import SCENARIOS
from glmcore import diagnosis
from glmcore.datasets import load_example
from glmcore.diagnosis.checks.distribution import _kurtosis_z, _skewness_z
from glmcore.diagnosis.inputs import inputs_of
from glmcore.diagnosis.score_tests import AddedColumns

PRESTIGE = glmcore.fit("prestige ~ education + log(income) + type", load_example("prestige"))
QUINE = glmcore.fit("Days ~ Eth + Sex + Age + Lrn", load_example("quine"), "poisson")


def test_generalised_vif_is_cars():
    assert_allclose(diagnosis.variance_inflation(PRESTIGE)["gvif"], [6.15374647, 1.76613368, 6.22774916], rtol=1e-6)
    table = diagnosis.variance_inflation(QUINE)
    assert_allclose(table["gvif"], [1.00314671, 1.08666482, 1.64961257, 1.61311169], rtol=1e-6)
    assert table["df"].tolist() == [1, 1, 3, 1]


def test_dfbetas_are_rs():
    assert_allclose(
        diagnosis.dfbetas(PRESTIGE).iloc[1],
        [0.141858201, 0.150406078, -0.185726749, -0.122448927, -0.109932134],
        rtol=1e-6,
    )


@pytest.mark.parametrize("name", ["binary", "ordinal", "multinomial", "hurdle"])
def test_dfbetas_are_near_a_refit(name):
    table, arguments = SCENARIOS[name].study(2)
    model = glmcore.fit(data=table, **arguments)
    moved = model.fit.estimates - glmcore.fit(data=table.drop(index=5), **arguments).fit.estimates
    errors = np.linalg.norm(model.errors.covariance_root, axis=1)
    assert_allclose(diagnosis.dfbetas(model, np.array([5])).iloc[0], moved / errors, rtol=0.05, atol=1e-3)


def test_partial_residuals_and_autocorrelation_are_rs():
    assert_allclose(
        diagnosis.partial_residuals(PRESTIGE, "income")["residual"][:3],
        [8.91597797, 12.00779089, 4.63270314],
        rtol=1e-6,
    )
    assert_allclose(
        diagnosis.autocorrelation(PRESTIGE)["correlation"][:3], [0.00946568497, 0.14116029772, 0.12017118580], rtol=1e-6
    )


@pytest.mark.parametrize("rows", [500, 9000])
def test_the_rootogram_sums_each_rows_probabilities(rows):
    table, arguments = replace(SCENARIOS["poisson, exposure"], sizes=(rows,)).study(0)
    model = glmcore.fit(data=table, **arguments)
    bars = diagnosis.rootogram(model)
    assert_allclose(
        bars["expected"][:5], stats.poisson.pmf(np.arange(5)[:, None], model.fit.fitted).sum(axis=1), rtol=2e-3
    )
    assert_allclose(bars[["observed", "expected"]].sum(), rows)
    assert bars["observed"][0] == (table["y"] == 0).sum()
    assert bars["observed"].between(bars["low"], bars["high"]).mean() > 0.8


def test_slopes_by_cut_are_rs_binary_fits():
    model = glmcore.fit("Sat ~ Cont", load_example("housing"), "ordinal", weights="Freq")
    first = diagnosis.slopes_by_cut(model).iloc[0]
    assert first["cut"] == "Low|Medium"
    assert_allclose(
        [abs(first["estimate"]), (first["conf_high"] - first["estimate"]) / 1.959964],
        [0.233340378, 0.1040243863],
        rtol=1e-5,
    )
    assert np.sign(first["estimate"]) == np.sign(first["common"])


def test_the_score_statistic_is_raos():
    table = load_example("beetles")
    study = inputs_of(glmcore.fit("cbind(died, total - died) ~ dose", table, "binomial"))
    assert AddedColumns(study, table["dose"].to_numpy()[None] ** 2, [0]).score_test([0]).statistic == pytest.approx(
        7.61655504, rel=1e-5
    )


@pytest.mark.parametrize("name", ["ordinal", "multinomial", "hurdle, negative binomial", "zero-inflated"])
def test_the_score_statistic_is_near_the_likelihood_ratio(name):
    table, arguments = replace(SCENARIOS[name], sizes=(4000,), formula="y ~ a + b + c + g + h").study(0)
    model = glmcore.fit(data=table, **arguments)
    larger = glmcore.fit(data=table, **arguments | {"formula": "y ~ a + b + c + g + h + v0"})
    study = inputs_of(model)
    blocks = [block for side in study.sides for block in side.blocks]
    statistic = AddedColumns(study, table["v0"].to_numpy()[None], blocks).score_test([0]).statistic
    assert statistic == pytest.approx(2 * (larger.fit.log_likelihood - model.fit.log_likelihood), rel=0.1)


def test_the_shape_tests_are_scipys():
    values = np.random.default_rng(0).gamma(5, size=60)
    assert _skewness_z(stats.skew(values), 60) == pytest.approx(stats.skewtest(values).statistic)
    assert _kurtosis_z(stats.kurtosis(values, fisher=False), 60) == pytest.approx(stats.kurtosistest(values).statistic)


def test_the_chance_range_of_large_counts_is_chi_squared():
    table = pd.DataFrame({"y": np.random.default_rng(0).poisson(1e6, 30)})
    assert_allclose(
        diagnosis.chance_range(glmcore.fit("y ~ 1", table, "poisson")),
        stats.chi2.ppf([0.025, 0.975], 29) / 29,
        rtol=1e-4,
    )
    assert diagnosis.chance_range(PRESTIGE) is None
    assert diagnosis.chance_range(glmcore.fit("low ~ age", load_example("birthwt"), "binomial")) is None


@pytest.mark.parametrize(("rows", "intercept", "slope"), [(200, -2, 0.5), (60, 0, 3), (200, -1, 2)])
def test_the_chance_range_covers_sparse_counts(rows, intercept, slope):
    rng, outside = np.random.default_rng(0), []
    for _ in range(400):
        x = rng.normal(size=rows)
        model = glmcore.fit("y ~ x", pd.DataFrame({"x": x, "y": rng.poisson(np.exp(intercept + slope * x))}), "poisson")
        low, high = diagnosis.chance_range(model, 0.9)
        outside.append(not low <= model.residuals.dispersion_ratio <= high)
    assert 0.04 < np.mean(outside) < 0.15
