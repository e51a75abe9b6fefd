"""One data set gets one verdict in any of its forms, and the banner says one thing."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import glmcore
from glmcore.datasets import load_example
from glmcore.diagnosis import findings


def visits(seed, count, slope_sd):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"id": np.repeat(np.arange(60), count), "time": np.tile(np.linspace(-1, 1, count), 60)})
    eta = rng.normal(0, 0.7, 60)[table["id"]] + (0.2 + rng.normal(0, slope_sd, 60)[table["id"]]) * table["time"]
    return table.assign(y=rng.normal(eta, 0.5), hits=rng.binomial(15, expit(eta)))


def slopes(model):
    return next(finding for finding in findings(model, brief=True) if finding.check == "random_slopes")


@pytest.mark.parametrize("count", [3, 4])
def test_the_test_of_slopes_is_the_f_test_of_a_line_for_each_subject(count):
    table = visits(0, count, 0.3)
    shared, own = (glmcore.fit(f"y ~ factor(id) {sign} time", table) for sign in "+*")
    wanted = glmcore.compare(shared, own)["p_value"].iloc[1]
    assert np.log(slopes(glmcore.fit("y ~ time + (1 | id)", table)).p_value) == pytest.approx(np.log(wanted), rel=0.25)


@pytest.mark.parametrize("seed", range(3))
def test_slopes_are_found_alike_under_cbind_and_in_rows_of_0_and_1(seed):
    table = visits(seed, 3, 0.7).drop(columns="y")
    rows = table.loc[table.index.repeat(15)].reset_index(drop=True)
    rows["hit"] = np.tile(np.arange(15), len(table)) < rows.pop("hits")
    tallied = glmcore.fit("cbind(hits, 15 - hits) ~ time + (1 | id)", table, "binomial")
    one, other = findings(tallied)[0], findings(glmcore.fit("hit ~ time + (1 | id)", rows, "binomial"))[0]
    assert one.check == other.check == "random_slopes" and one.message == other.message
    assert np.log(one.p_value) == pytest.approx(np.log(other.p_value), rel=0.01)


@pytest.mark.parametrize("seed", range(6))
def test_a_frequency_table_gets_the_verdict_of_its_cases(seed):
    rng = np.random.default_rng(seed)
    cases = pd.DataFrame({"x": rng.integers(6, size=500), "g": rng.choice(list("abc"), 500)})
    cases["y"] = rng.normal(cases["x"], np.exp(0.25 * cases["x"] * (seed % 2))).round()
    table = cases.value_counts().reset_index()
    weighted = glmcore.fit("y ~ x + g", table, weights="count", weighting="frequency")
    ours, theirs = findings(weighted)[0], findings(glmcore.fit("y ~ x + g", cases))[0]
    assert (ours.status, ours.harm and ours.message) == (theirs.status, theirs.harm and theirs.message)
    assert all(remedy.spec.fit(table).cases == 500 for remedy in ours.remedies)
    assert ours.check == "variance" or not seed % 2


def test_a_remark_never_heads_a_warning():
    rng = np.random.default_rng(0)
    x = rng.exponential(size=1500)
    table = pd.DataFrame({"x": x, "y": np.minimum(100, rng.normal(95 + 14 * x, 25))})
    found = findings(glmcore.fit("y ~ ns(x, df = 3)", table))
    assert {"distribution", "variance"} <= {finding.check for finding in found if finding.harm}
    assert found[0].harm > 1


def test_the_button_belongs_to_the_banners_title():
    ships = load_example("ships").query("service > 0")
    first = findings(glmcore.fit("incidents ~ type + factor(year) + factor(period)", ships, "poisson"))[0]
    assert first.title == "Overdispersed counts" and first.remedies[0].spec.family == "quasipoisson"
