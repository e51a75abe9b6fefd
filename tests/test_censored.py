"""Times to an event, limits of measurement and matched sets, beside R's survival."""

import shutil
from dataclasses import replace

import designs
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import glmcore
from glmcore import InputError
from glmcore.datasets import load_example
from glmcore.formula.censoring import Censoring, read_censoring
from glmcore.formula.editing import write_formula
from glmcore.formula.terms import parse_formula
from glmcore.preparation.steps import ReadLimits

LUNG = pd.read_csv("tests/reference/data/lung.csv").rename(lambda label: label + 1)
WOMAN = pd.DataFrame({"age": [60], "sex": ["female"]})
COX = "Surv(time, status) ~ age + sex"


@pytest.mark.skipif(not shutil.which("Rscript"), reason="There is no R.")
def test_random_designs_agree_with_survival_and_nlme():
    answers = {seed: wanted for seed, wanted in designs.answers_of_r(range(5000, 5030)).items() if wanted}
    assert len(answers) > 20
    assert {seed: found for seed, wanted in answers.items() if (found := designs.differences(seed, wanted))} == {}


def test_a_cox_curve_and_its_median_are_survfits():
    """summary(survfit(coxph(...), woman), times = c(100, 365, 700))"""
    model = glmcore.fit(COX, LUNG, "cox")
    curve = glmcore.fitted_survival(model, WOMAN).set_index("time").asof([100, 365, 700])
    wanted = [[0.9052099, 0.8676421, 0.9444042], [0.5382048, 0.4475938, 0.6471592], [0.2565341, 0.1686143, 0.3902973]]
    assert_allclose(curve, wanted, rtol=1e-5)
    assert glmcore.median_survival(model, WOMAN) == (428, 348, 558)


def test_a_weibull_curve_is_a_half_at_the_median():
    """predict(survreg(...), woman, type = "quantile", p = 0.5)"""
    model = glmcore.fit(COX, LUNG, "weibull")
    assert glmcore.median_survival(model, WOMAN)[0] == pytest.approx(414.56608, rel=1e-6)
    curve = glmcore.fitted_survival(model, WOMAN)
    assert np.interp(414.56608, curve["time"], curve["estimate"]) == pytest.approx(0.5, abs=1e-3)
    assert (curve["conf_low"] < curve["estimate"]).all() and (curve["estimate"] < curve["conf_high"]).all()


@pytest.mark.parametrize("seed", range(4))
def test_cox_depends_only_on_the_order_of_the_times_and_not_on_where_spells_are_cut(seed):
    rng = np.random.default_rng(seed)
    table = LUNG.sample(80, random_state=seed).assign(start=0, ended=lambda rows: rows["status"] - 1)
    whole = glmcore.coefficients(glmcore.fit("Surv(sqrt(time), ended) ~ age + sex", table, "cox"))
    cuts = table["time"] * rng.uniform(0.1, 0.9, 80)
    spells = pd.concat([table.assign(time=cuts, ended=0), table.assign(start=cuts)], ignore_index=True)
    cut = glmcore.coefficients(glmcore.fit("Surv(start, time, ended) ~ age + sex", spells, "cox"))
    assert_allclose(cut, whole, rtol=1e-6)


def test_matched_pairs_give_the_ratio_of_discordant_pairs():
    exposures = [(1, 0)] * 21 + [(0, 1)] * 6 + [(1, 1)] * 9 + [(0, 0)] * 14
    pairs = pd.DataFrame({"x": np.ravel(exposures), "case": [1, 0] * 50, "pair": np.arange(100) // 2})
    found = glmcore.coefficients(glmcore.fit("case ~ x + strata(pair)", pairs, "binomial")).loc["x"]
    assert_allclose(found[["estimate", "std_error"]], [np.log(21 / 6), np.sqrt(1 / 21 + 1 / 6)])


def test_a_tobit_model_with_no_row_at_its_limit_is_least_squares():
    plain = glmcore.coefficients(glmcore.fit("time ~ age + sex", LUNG))
    limited = glmcore.coefficients(glmcore.fit('Surv(time, time > -1, type = "left") ~ age + sex', LUNG))
    assert_allclose(limited, plain.assign(df=len(LUNG) - 3)[limited.columns], rtol=1e-5)


@pytest.mark.parametrize("family", ["cox", "weibull", "lognormal"])
@pytest.mark.parametrize(
    ("column", "value", "message"),
    [("time", -3, "row 7.*cannot be negative"), ("status", 3, "row 7.*A status is 0 and 1")],
)
def test_a_bad_cell_is_named_by_its_row(family, column, value, message):
    table = LUNG.copy()
    table.loc[7, column] = value
    with pytest.raises(InputError, match=message):
        glmcore.fit(COX, table, family)


def test_times_that_never_end_and_spells_that_run_backwards_are_refused():
    with pytest.raises(InputError, match=r"No row ended.*row 1 "):
        glmcore.fit(COX, LUNG.assign(status=0), "cox")
    with pytest.raises(InputError, match=r"row 57.*stop later"):
        glmcore.fit("Surv(start, time, status) ~ age", LUNG.assign(start=5), "cox")


def test_a_set_without_a_case_is_named_and_changes_nothing():
    table, formula = load_example("infertility"), "case ~ induced + spontaneous + strata(set)"
    caseless = glmcore.fit(formula, table.assign(case=table["case"].where(table["set"] != 5, 0)), "binomial")
    without = glmcore.fit(formula, table[table["set"] != 5], "binomial")
    assert_allclose(caseless.fit.estimates, without.fit.estimates)
    assert any("row 4" in note for note in caseless.notes)


def test_a_level_in_which_nobody_ended_has_an_infinite_estimate():
    table = LUNG.assign(status=LUNG["status"].where(LUNG["sex"] == "female", 1))
    found = glmcore.coefficients(glmcore.fit(COX, table, "cox"))["estimate"]
    women = glmcore.fit("Surv(time, status) ~ age", table[table["sex"] == "female"], "cox")
    assert found["sexmale"] == -np.inf and found["age"] == pytest.approx(women.fit.estimates[0], rel=1e-5)


@pytest.mark.parametrize(
    "censoring",
    [
        Censoring("status"),
        Censoring("how it ended", 'said "no"', "from"),
        Censoring("code", -1.0),
        Censoring("done", True),
        Censoring(floor=-2.5),
        Censoring(ceiling=100.0),
        Censoring(floor=0.0, ceiling=1e6),
        Censoring(bounds="y_is"),
    ],
)
def test_the_controls_read_back_what_they_wrote(censoring):
    written = write_formula(replace(parse_formula("y ~ x", []), response=censoring.response("y")))
    assert read_censoring(parse_formula(written, []).response) == ("y", censoring)


def test_cells_with_a_sign_become_limits():
    table = ReadLimits("lead", ",").apply(pd.DataFrame({"lead": ["<0,5", "1,25", "≥ 10", None, "lost"]}))
    assert_allclose(table["lead"], [0.5, 1.25, 10, np.nan, np.nan])
    assert table["lead_is"].tolist()[:3] == ["below", "exact", "above"] and table["lead_is"].isna().sum() == 2
