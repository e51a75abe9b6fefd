"""The verdict: quiet when healthy, the cause first, and a remedy that works."""

from dataclasses import replace
from itertools import islice

import numpy as np
import pandas as pd
import pytest
from driving import some

import glmcore
from benchmarks.diagnosis_rates import outcome
from benchmarks.diagnosis_scenarios import SCENARIOS
from glmcore.datasets import load_example
from glmcore.diagnosis import clean_verdict, findings

FAULTY = [name for name, scenario in SCENARIOS.items() if scenario.fault]
ADMITTED = "cbind(Admitted, Applied - Admitted)"
HEALTHY = [scenario for scenario in SCENARIOS.values() if not scenario.fault]


def faults(formula, data, family="gaussian", **options):
    data = load_example(data) if isinstance(data, str) else data
    return [finding for finding in findings(glmcore.fit(formula, data, family, **options)) if finding.status != "ok"]


def faults_in(name, rows=600):
    table, arguments = replace(SCENARIOS[name], sizes=(rows,)).study(1)
    return faults(data=table, **arguments)


def test_the_battery_holds_five_per_cent_false_alarms():
    alarms = [outcome(scenario, 100 * i + seed)[0] != "ok" for i, scenario in enumerate(HEALTHY) for seed in range(6)]
    assert np.mean(alarms) <= 0.05 + 2 * np.sqrt(0.05 * 0.95 / len(alarms))


@pytest.mark.parametrize(
    "name",
    ["ordinal, very few rows", "ordinal, rare first grade", "multinomial, rare baseline", "quasi-Poisson, sparse"],
)
def test_sparse_outcomes_are_no_fault(name):
    # At 5%, more than 9 alarms in 100 has a chance of 3%.
    assert sum(outcome(SCENARIOS[name], seed)[0] not in ("ok", "separation") for seed in range(100)) <= 9


def test_another_link_is_tried_on_a_sample_although_a_category_is_rare():
    rng = np.random.default_rng(0)
    x = rng.normal(size=30_000)
    grade = np.digitize(1.5 * x - rng.gumbel(size=len(x)), [-1, 0, 1])
    grade[x.argmax()] = 4
    first = faults("y ~ x", pd.DataFrame({"x": x, "y": grade}), "ordinal")[0]
    assert (first.check, first.remedies[0].spec.link) == ("link", "cloglog")


@pytest.mark.parametrize("name", some(FAULTY, 2))
def test_a_planted_fault_stands_first_and_its_first_remedy_clears_it(name):
    results = (outcome(SCENARIOS[name], seed) for seed in range(5))
    # With several categories the only way to finite estimates is to give up the predictor that matters most.
    is_curable = name not in ("ordinal, separation", "multinomial, separation")
    is_curable &= SCENARIOS[name].fault != "overfitting"  # which predictors to give up is the user's choice
    assert len(list(islice(filter((SCENARIOS[name].fault, is_curable).__eq__, results), 3))) == 3


@pytest.mark.parametrize(
    ("data", "formula", "family", "check", "columns", "label"),
    [
        ("quine", "Days ~ Eth + Sex + Age + Lrn", "poisson", "dispersion", ("Days",), "negative binomial"),
        ("endometrial", "HG ~ NV + PI + EH", "binomial", "separation", ("NV",), "Firth"),
        ("admissions", f"{ADMITTED} ~ Gender + Dept", "binomial", "interaction", ("Gender", "Dept"), "×"),
        ("airquality_filled", "ozone ~ wind", "gaussian", "linearity", ("wind",), "log"),
        ("beetles", "cbind(died, total - died) ~ dose", "binomial", "link", (), "log-log"),
        ("epilepsy", "y ~ log(base) + age + trt", "poisson", "dependence", ("subject",), "random intercept"),
        ("hair_and_eyes", "Freq ~ Hair + Eye + Sex", "poisson", "interaction", ("Hair", "Eye"), "×"),
        ("admissions_table", "Freq ~ Admit * Dept + Gender * Dept", "poisson", "dispersion", ("Freq",), "3-way"),
    ],
)  # fmt: skip
def test_the_classic_faults(data, formula, family, check, columns, label):
    first = faults(formula, data, family)[0]
    assert (first.check, first.columns) == (check, columns)
    assert label in first.remedies[0].label


def test_the_curve_in_ozone_is_found_without_filled_gaps_too():
    assert ("linearity", ("Wind",)) in [(f.check, f.columns) for f in faults("Ozone ~ Wind", "airquality")]


@pytest.mark.parametrize(
    ("data", "formula", "family"),
    [
        ("birthwt", "low ~ age + lwt + smoke", "binomial"),
        ("birthwt", "bwt ~ age + lwt + smoke", "gaussian"),
        ("articles", "art ~ ment + kid5", "negative_binomial"),
        ("quine", "Days ~ Eth + Sex + Age + Lrn", "negative_binomial"),
        ("endometrial", "HG ~ PI + EH", "binomial"),
    ],
)
def test_a_sorted_table_is_not_dependence(data, formula, family):
    assert "dependence" not in [finding.check for finding in faults(formula, data, family)]


def test_dispersion_is_a_symptom_of_a_curve_and_of_extra_zeros():
    for name in ("curve, wave in counts", "zeros, half", "outliers, counts"):
        first, *rest = faults_in(name)
        assert first.check == SCENARIOS[name].fault
        assert [finding.symptom for finding in rest if finding.check == "dispersion"] == [True]


def test_extra_zeros_offer_both_two_part_models():
    assert [remedy.spec.family for remedy in faults_in("zeros, half")[0].remedies] == [
        "zero_inflated_poisson",
        "hurdle_poisson",
    ]


def test_a_curve_in_the_zero_part_is_mended_there_only():
    formula = faults_in("hurdle, curve in zeros")[0].remedies[0].spec.formula
    assert formula == "y ~ a + b + c + g + h | poly(a, 2) + b + c + g + h"


def test_a_zero_part_that_lacks_a_predictor():
    rng = np.random.default_rng(0)
    x = rng.normal(size=500)
    table = pd.DataFrame({"x": x, "y": rng.poisson(np.exp(1.5 + 0.3 * x)) * (rng.logistic(size=500) < 1 + 1.5 * x)})
    first = faults("y ~ x | 1", table, "zero_inflated_poisson")[0]
    assert (first.check, first.remedies[0].spec.formula) == ("zeros", "y ~ x | x")


def test_a_significant_but_tiny_fault_is_a_remark():
    rng = np.random.default_rng(0)
    x = rng.normal(size=100_000)
    table = pd.DataFrame(
        {"x": x, "y": rng.normal(x + 0.02 * x * x), "count": rng.poisson(rng.gamma(100, 0.05, len(x)))}
    )
    for found, check in (
        (faults("y ~ x", table), ("linearity", "link")),
        (faults("count ~ x", table, "poisson"), ("dispersion",)),
    ):
        assert found[0].check in check and found[0].p_value < 1e-6
        assert {finding.status for finding in found} == {"remark"}


def test_the_message_gives_the_factor_by_which_intervals_are_wrong():
    # R gives quine's quasi-Poisson dispersion as 13.17, whose root is 3.63.
    message = faults("Days ~ Eth + Sex + Age + Lrn", "quine", "poisson")[0].message
    assert "13 times as much" in message and "3.6 times too narrow" in message


def test_an_outlier_is_named_by_its_label():
    rng = np.random.default_rng(2)
    table = pd.DataFrame({"x": rng.normal(size=50), "y": rng.normal(size=50)}, [f"plot {i}" for i in range(50)])
    table.loc["plot 3", "x"], table.loc["plot 7", "y"] = np.nan, 30
    first = faults("y ~ x", table)[0]
    assert first.rows == first.remedies[-1].spec.without == ("plot 7",)
    assert first.remedies[0].spec.family == "student_t"
    assert "plot 7" in first.message


def test_remedies_keep_an_awkward_name_as_text():
    rng = np.random.default_rng(0)
    x = rng.normal(size=200)
    table = pd.DataFrame({"a + `b`": x, "y": rng.normal(x * x)})
    model = faults(r"y ~ `a + \`b\``", table)[0].remedies[0].spec.fit(table)
    assert model.fit.rank == 3


def test_a_frequency_table_gets_the_verdict_of_its_cases():
    table = load_example("housing")
    cases = table.loc[table.index.repeat(table["Freq"])].sample(frac=1, random_state=0).reset_index(drop=True)
    tabulated = glmcore.checks(glmcore.fit("Sat ~ Infl + Type + Cont", table, "ordinal", weights="Freq"))
    listed = glmcore.checks(glmcore.fit("Sat ~ Infl + Type + Cont", cases, "ordinal"))
    shared = ["interaction", "proportional_odds", "link"]
    np.testing.assert_allclose(tabulated.loc[shared, "p_value"], listed.loc[shared, "p_value"], rtol=0.01)


def test_the_verdict_ignores_units():
    table, arguments = SCENARIOS["curve, hinge"].study(0)
    rescaled = table.assign(a=1e6 + 1e3 * table["a"], y=1e-6 * table["y"])
    before, after = (glmcore.checks(glmcore.fit(data=data, **arguments)) for data in (table, rescaled))
    np.testing.assert_allclose(after.loc[before.index, "p_value"], before["p_value"], rtol=1e-4)


def test_powers_and_products_are_not_collinearity():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"year": rng.uniform(1990, 2020, 200), "x": rng.normal(50, 1, 200), "z": rng.normal(size=200)})
    table["y"] = rng.normal(size=200)
    assert glmcore.checks(glmcore.fit("y ~ year * x + I(year^2) + z", table)).loc["collinearity", "status"] == "ok"
    first = faults("y ~ x + z + twice", table.assign(twice=2 * table["x"]))[0]
    assert (first.columns, first.remedies[0].spec.formula) == (("twice", "x"), "y ~ x + z")


def test_a_clean_verdict_owns_up_to_a_dispersion_ratio_that_is_marked():
    # R gives a Pearson statistic of 99.5 on 66 df, where 97.5% of the χ² lies below 90.3.
    model = glmcore.fit("count ~ spray", load_example("sprays"), "poisson")
    assert "ratio is borderline" in clean_verdict(model, findings(model))


def test_a_clean_verdict_admits_few_rows():
    few = glmcore.fit("stack.loss ~ Air.Flow + Water.Temp", load_example("stackloss"))
    many = glmcore.fit("bwt ~ lwt + smoke", load_example("birthwt"))
    assert "only 21 rows" in clean_verdict(few, findings(few))
    assert "rows" not in clean_verdict(many, findings(many))


def test_a_missed_curve_in_a_rare_rate_is_no_mere_remark():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"age": rng.integers(18, 90, 60_000)})
    data["claims"] = rng.poisson(0.04 * np.exp(np.exp((18 - data["age"]) / 7)))
    first = findings(glmcore.fit("claims ~ age", data, "poisson"))[0]
    assert first.check in ("linearity", "link") and first.status == "warning"


@pytest.mark.parametrize("family", ["gaussian", "gamma", "poisson"])
def test_overlapping_predictors_are_named_in_a_fit_with_no_rows_to_spare(family):
    data = pd.DataFrame({"a": [1, 2, 3.0], "b": [1, 2.01, 3.0], "y": [3, 5, 4]})
    assert glmcore.checks(glmcore.fit("y ~ a + b", data, family)).loc["collinearity", "status"] != "ok"
