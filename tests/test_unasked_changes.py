"""What the app changes for the visitor is said, and comes back when the change is reversed."""

import numpy as np
import pandas as pd
import pytest
from driving import app, go, said, upload, widget, work_of

from glmcore.preparation.reshaping import lengthening
from glmcore.saving.analyses import open_analysis, save_analysis
from glmcore.ui.app.page import model_pages
from glmcore.ui.session.default_model import default_spec
from glmcore.ui.session.group_columns import group_candidates
from glmcore.ui.session.table_cache import Source

RATES = "events ~ factor(band) + age + offset(log(years))"


def cohort():
    rng = np.random.default_rng(5)
    table = pd.DataFrame({"band": [1, 2, 3] * 20, "age": rng.normal(size=60), "cost": rng.gamma(4, 2, 60)})
    table["site"], years = list("abcdefghij") * 6, rng.integers(1, 30, 60)
    return table.assign(events=rng.poisson(0.15 * years), years=years)


def typed(test, formula):
    return test.text_input(key="formula").set_value(formula).run()


def opened(formula=RATES, page="poisson", table=None):
    return typed(upload(app(page), "cohort.csv", cohort() if table is None else table), formula)


def pick(test, label, value, kind="selectbox"):
    return widget(test, kind, label).set_value(value).run()


def test_the_exposure_and_a_factor_come_back():
    test = pick(opened(), "Link", "sqrt")
    assert "The exposure, years, is left out" in said(test)
    pick(pick(test, "Link", "identity"), "Predictors", ["age"], "multiselect")
    work = work_of(test)
    saved = save_analysis(work.analysis.to_saved(), work.source.original)
    assert open_analysis(saved, "a.glmx")[0].models[-1].set_aside == work.model.set_aside
    assert "the exposure years" in said(pick(test, "Link", "log"))
    pick(test, "Predictors", ["age", "band"], "multiselect")
    assert work.spec.formula == "events ~ age + factor(band) + offset(log(years))"
    pick(pick(pick(test, "Exposure", "\u2060none"), "Link", "sqrt"), "Link", "log")
    assert "offset" not in work.spec.formula


def test_the_exposure_is_no_response_and_outlasts_other_pages():
    test = go(opened(), "gamma")
    assert work_of(test).spec.formula.startswith("cost ~") and "Its response is cost" in said(test)
    test.button(key="pin").click().run()
    assert work_of(go(test, "negative_binomial")).spec.formula == RATES and "from the Poisson page" in said(test)
    test.button(key="pin").click().run()
    go(test, "linear").button(key="pin").click().run()
    assert work_of(go(test, "quasi_poisson")).spec.formula == RATES
    pick(test, "Response", "years")
    assert "offset" not in work_of(test).spec.formula and "years is no longer the exposure" in said(test)


def test_options_and_a_logged_response_come_back():
    test = pick(opened("log(cost) ~ age", "linear"), "Clustered by", "site")
    pick(pick(test, "Link", "log"), "Link", "identity")
    assert work_of(test).spec.formula == "log(cost) ~ age"
    assert work_of(pick(test, "Groups", ["site"], "multiselect")).spec.cluster is None
    assert work_of(pick(test, "Groups", [], "multiselect")).spec.cluster == "site"
    pick(pick(test, "Standard errors", "HC1"), "Clustered by", "\u2060none")
    assert work_of(test).spec.options == [] and "the HC1 errors" in said(test)
    test.slider[0].set_value((-1.0, 1.0)).run()
    assert "the range of age" in said(typed(test, "log(cost) ~ band"))


def test_rows_of_zero_exposure_can_be_left_out():
    table = cohort()
    table.loc[[3, 8], "years"] = 0
    test = opened(table=table)
    work = work_of(test.button(key="leave-out").click().run())
    assert work.spec.without == ("4", "9") and work.result.model.n == 58


@pytest.mark.parametrize(
    ("name", "ids"), [("id", range(101, 121)), ("row", range(1, 21)), ("Subject", range(7, 47, 2)), ("who", "abcdefgh")]
)
def test_the_subject_of_a_lengthened_table_is_no_predictor(name, ids):
    rng = np.random.default_rng(1)
    wide = pd.DataFrame({name: list(ids), "age": rng.permutation(40)[: len(ids)] + 20})
    wide[["bp_0", "bp_4"]] = rng.normal(size=(len(ids), 2))
    long = Source("wide", wide).with_steps([lengthening(wide, ["bp_0", "bp_4"])])
    assert default_spec(long, model_pages()["linear"], long.columns["bp"], None).formula == "bp ~ age + occasion"
    assert name in group_candidates(long)
