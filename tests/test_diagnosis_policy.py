"""Each rule of the verdict's policy, on made-up findings, so that no other rule can stand in for it."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import glmcore
from glmcore.diagnosis import Finding, Remedy, findings
from glmcore.diagnosis.finding import PendingTest
from glmcore.diagnosis.policy.advice import with_advice
from glmcore.diagnosis.policy.ranking import rank_findings
from glmcore.diagnosis.refitting import aic_saving


def pending(check, p_value, evidence=10, status="warning"):
    fault = Finding(check, status, "", evidence=evidence)
    return PendingTest(p_value, Finding(check, "ok", ""), lambda: fault, check)


def ranked(*tests):
    """Among ten tests in all, so that each has a level of 0.005."""
    others = [pending(f"other {i}", 0.5) for i in range(10 - len(tests))]
    return [(fault.check, fault.symptom) for fault in rank_findings([*tests, *others])[0]]


def test_a_near_miss_is_reported_only_beside_a_failure():
    assert ranked(pending("zeros", 0.01)) == []
    assert ranked(pending("zeros", 0.01), pending("linearity", 0.001, 4)) == [("linearity", False), ("zeros", False)]
    assert ranked(pending("zeros", 0.02), pending("linearity", 0.001)) == [("linearity", False)]


@pytest.mark.parametrize(("p_value", "leader"), [(1e-5, "linearity"), (1e-3, "variance")])
def test_a_decisive_fault_of_the_mean_leads_a_stronger_one_of_the_spread(p_value, leader):
    assert ranked(pending("variance", 1e-20, 90), pending("linearity", p_value, 20))[0][0] == leader


@pytest.mark.parametrize(("evidence", "is_symptom"), [(50, True), (40, False)])
def test_a_cause_must_gain_half_of_what_its_symptom_would(evidence, is_symptom):
    found = ranked(pending("variance", 1e-20, 90), pending("linearity", 1e-9, evidence))
    assert found == [("linearity", False), ("variance", is_symptom)]


@pytest.mark.parametrize(("evidence", "leader"), [(95, "linearity"), (80, "interaction")])
def test_a_curve_leads_an_interaction_that_is_hardly_better(evidence, leader):
    assert ranked(pending("interaction", 1e-9, 100), pending("linearity", 1e-9, evidence))[0][0] == leader


def table(n=200):
    rng = np.random.default_rng(1)
    found = pd.DataFrame(rng.normal(size=(n, 10)), columns=["x", "z", *"abcdefgh"])
    return found.assign(y=found.x + found.x**2 + 0.4 * found.z + rng.normal(size=n), twice=2 * found.z)


def is_offered(model, formula, check="linearity", evidence=1.0, **details):
    remedy = Remedy("", replace(model.spec, formula=formula))
    fault = Finding(check, "warning", "", remedies=(remedy,), evidence=evidence, **details)
    return bool(with_advice(model, None, [fault], brief=False)[0].remedies)


def test_a_remedy_must_lower_the_aic_even_where_its_fault_is_gone():
    model = glmcore.fit("y ~ poly(x, 2) + z", table())
    assert aic_saving(model, model.refit(formula="y ~ poly(x, 5) + z")) < 0
    assert not is_offered(model, "y ~ poly(x, 5) + z")


def test_a_remedy_must_ease_its_own_fault():
    model = glmcore.fit("y ~ x", table())
    curve = {"evidence": 200, "columns": ("x",), "p_value": 1e-30}
    assert aic_saving(model, model.refit(formula="y ~ x + z")) > 0
    assert not is_offered(model, "y ~ x + z", **curve)
    assert is_offered(model, "y ~ poly(x, 2)", **curve)


def test_a_remedy_adds_no_aliased_column():
    model = glmcore.fit("y ~ x + z", table())
    assert is_offered(model, "y ~ poly(x, 2) + z")
    assert not is_offered(model, "y ~ poly(x, 2) + z + twice")


def test_a_remedy_does_not_overfit():
    model, richer = glmcore.fit("y ~ x", table(30)), "y ~ poly(x, 2) + z + a + b + c + d + e + f"
    assert aic_saving(model, model.refit(formula=richer)) > 0
    assert not is_offered(model, richer)


def test_rows_are_not_offered_for_deletion_a_second_time():
    data = table(40).assign(y=lambda d: d.x + 0.3 * d.a)
    data.loc[data.x.idxmax(), "y"] = -20
    once, again = (findings(glmcore.fit("y ~ x", data, without=labels))[0] for labels in ((), "0"))
    assert once.check == again.check == "outliers"
    assert any(remedy.spec.without for remedy in once.remedies)
    assert all(remedy.spec.without == ("0",) for remedy in again.remedies)
