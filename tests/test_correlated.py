"""Rows that are correlated over time, beside the dense formulas of generalized least squares."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import glmcore
from glmcore import InputError


def visits(seed, subjects=14, times=4):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(np.transpose(np.divmod(np.arange(subjects * times), times)), columns=["id", "t"])
    walks = rng.normal(size=(subjects, times)).cumsum(axis=1).ravel()
    return table.assign(x=rng.normal(size=len(table)), arm=np.array(["a", "b"])[table["id"] % 2], y=walks)


@pytest.mark.parametrize("seed", range(4))
def test_ar1_is_generalized_least_squares_whatever_the_order_and_the_gaps(seed):
    table = visits(seed).sample(frac=0.85, random_state=seed)
    model = glmcore.fit("y ~ x", table, correlation="ar1(t | id)", method="ml")
    found, t, ids = glmcore.statistics(model), table["t"].to_numpy(), table["id"].to_numpy()
    covariance = found["sigma"] ** 2 * found["phi"] ** np.abs(t[:, None] - t) * (ids[:, None] == ids)
    design = np.column_stack([np.ones(len(t)), table["x"]])
    weighted = np.linalg.solve(covariance, design).T
    estimates = np.linalg.solve(weighted @ design, weighted @ table["y"])
    assert_allclose(model.fit.estimates, estimates, atol=1e-8)
    density = stats.multivariate_normal(design @ estimates, covariance).logpdf(table["y"])
    assert found["log_likelihood"] == pytest.approx(density)


def test_an_unstructured_model_of_complete_visits_gives_the_t_test_of_each():
    table = visits(1)
    model = glmcore.fit("y ~ 0 + factor(t) + factor(t):arm", table, correlation="unstructured(t | id)")
    last = table[table["t"] == 3]
    test = stats.ttest_ind(last["y"][last["arm"] == "b"], last["y"][last["arm"] == "a"])
    assert_allclose(glmcore.coefficients(model).iloc[-1][["statistic", "p_value", "df"]], [*test, 12], rtol=1e-5)


def test_the_numbers_by_visit_count_those_who_are_left():
    table = visits(2).query("not (t == 3 and id in (0, 2, 3))")
    model = glmcore.fit("y ~ arm", table, correlation="unstructured(t | id)")
    assert glmcore.numbers_by_visit(model, "arm")["n"].tolist() == [7, 7, 7, 5, 7, 7, 7, 6]


def test_an_ar1_models_correlation_falls_geometrically_with_the_lag():
    model = glmcore.fit("y ~ x", visits(3), correlation="ar1(t | id)")
    lags = glmcore.correlation_by_lag(model)
    assert_allclose(lags["fitted"], glmcore.statistics(model)["phi"] ** np.arange(1, 4))
    assert lags["pairs"].tolist() == [42, 28, 14]


@pytest.mark.parametrize("kind", ["ar1", "unstructured"])
def test_a_visit_that_occurs_twice_is_named_by_its_rows(kind):
    table = visits(0)
    table.loc[6, "t"] = 1
    with pytest.raises(InputError, match=r"\b5\b.*\b6\b"):
        glmcore.fit("y ~ x", table, correlation=f"{kind}(t | id)")


@pytest.mark.parametrize(
    "options",
    [{"family": "student_t"}, {"dispersion": "~ x"}, {"covariance": "HC3"}, {"formula": "y ~ s(x)"}],
)
def test_what_cannot_stand_beside_a_correlation_is_refused_and_not_ignored(options):
    with pytest.raises(InputError, match="correlat"):
        glmcore.fit(**{"formula": "y ~ x", "data": visits(0), "correlation": "ar1(t | id)"} | options)
