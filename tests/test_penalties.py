"""The lasso, ridge and elastic net. `tests/reference` holds glmnet's own answers."""

import os
import runpy
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from driving import app, go, some, text_of, upload, work_of
from penalised_cases import random_case, worst_violation
from test_paper_browser import on_tab

import glmcore
from glmcore import InputError, ModelSpec, Study
from glmcore.diagnosis import findings
from glmcore.export.analysis import FittedAnalysis, SourceData
from glmcore.export.document import Grid, Paragraph
from glmcore.export.report import build_report
from glmcore.export.scripts.python import python_script
from glmcore.export.scripts.r import r_script
from glmcore.export.table_calls import report_calls
from glmcore.validation.cases import Cases
from glmcore.validation.refitting import Refitter


def many_predictors(n=150, p=20, seed=0):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(n, p)).round(3)).add_prefix("x")
    eta = 1.2 * table["x0"] - table["x1"]
    table = table.assign(g=random.choice(list("abcd"), n), y=random.normal(eta), ill=1 * (random.logistic(eta) > 0))
    return table.assign(fold=np.arange(n) % 5, site=np.arange(n) // 5)


TABLE, TERMS = many_predictors(), " + ".join([*(f"x{j}" for j in range(20)), "g"])


@pytest.mark.parametrize("seed", some(range(120), 7))
def test_the_estimates_meet_the_conditions_for_a_minimum(seed):
    formula, table, options = random_case(seed)
    tuned = glmcore.fit(formula, table, **options)
    assert max(worst_violation(tuned), worst_violation(tuned.refit(strength=tuned.penalty.strength / 3))) < 1e-4


def test_a_ridge_has_its_closed_form_and_degrees_of_freedom_in_a_wide_table():
    table = many_predictors(30, 70).drop(columns=["g", "ill", "fold", "site"])
    x, y = table.drop(columns="y").to_numpy(), table["y"].to_numpy()
    z = (x - x.mean(axis=0)) / x.std(axis=0)
    smoother = np.linalg.solve(z.T @ z + 30 * 0.7 / y.std() * np.eye(70), z.T)
    model = glmcore.fit("y ~ .", table, penalty="ridge", strength=0.7)
    assert model.fit.estimates[1:] == pytest.approx(smoother @ y / x.std(axis=0), abs=1e-8)
    assert model.fit.df_model == pytest.approx(1 + np.trace(z @ smoother), abs=1e-3)
    assert model.residuals.leverage == pytest.approx(1 / 30 + np.diag(z @ smoother), abs=1e-4)


def test_the_path_is_what_separate_fits_to_the_folds_give():
    model = glmcore.fit(f"ill ~ {TERMS}", TABLE, "binomial", penalty="lasso", folds="fold")
    path = glmcore.penalty_path(model)
    assert path["nonzero"][0] == 0 < path["nonzero"][1] and path["strength"][99] == pytest.approx(
        path["strength"][0] / 1e4
    )
    for strength, _, deviance, error in path.iloc[[10, 30]].to_numpy():
        means = []
        for _, held in TABLE.groupby("fold"):
            trained = model.refit(TABLE.drop(held.index), strength=strength, folds=None)
            means.append(-2 * np.log(abs(1 - held["ill"] - glmcore.predict(trained, held)["estimate"])).mean())
        assert (deviance, error) == pytest.approx((np.mean(means), np.std(means, ddof=1) / np.sqrt(5)), 2e-3)
    assert model.penalty.strength == path["strength"][path["deviance"].idxmin()]


def test_a_whole_factor_does_not_depend_on_its_reference_level():
    table = TABLE.assign(y=TABLE["y"] + 2 * (TABLE["g"] == "c"))
    formulas = ("y ~ x0 + g", 'y ~ x0 + relevel(factor(g), "c")')
    first, second = (glmcore.fit(each, table, penalty="lasso", strength=0.2, factors="whole") for each in formulas)
    assert first.fit.fitted == pytest.approx(second.fit.fitted) and first.fit.estimates.all()


def test_a_ridge_of_a_long_table_is_not_stopped_at_the_end_of_its_path():
    x = np.random.default_rng(0).normal(size=(3, 2_000))
    table = pd.DataFrame({"a": x[0], "b": x[1], "y": 3 * x[0] + x[1] + x[2] / 10})
    assert glmcore.fit("y ~ a + b", table, penalty="ridge").fit.estimates[1] == pytest.approx(3, abs=0.01)


def test_copies_of_a_row_and_rows_of_a_group_stay_in_one_fold():
    noise = TABLE.assign(y=np.random.default_rng(3).normal(size=len(TABLE)))
    copied = noise.loc[noise.index.repeat(4)].reset_index()
    leaky, whole = (glmcore.fit(f"y ~ {TERMS}", copied, penalty="lasso", cluster=by) for by in (None, "index"))
    assert leaky.fit.rank > 10 and whole.fit.rank < 5
    model = glmcore.fit(f"y ~ {TERMS}", noise, penalty="lasso")
    assert Refitter(model, Cases.of(model, None), False).refit_resample(np.full(len(noise), 4.0)).fit.rank < 5


def test_nothing_that_rests_on_an_error_is_given():
    model = glmcore.fit(f"y ~ {TERMS}", TABLE, penalty="lasso")
    assert glmcore.coefficients(model).drop(columns="estimate").isna().all(axis=None)
    assert glmcore.predict(model, TABLE)["conf_low"].isna().all() and np.isnan(glmcore.statistics(model)["aic"])
    for function in (glmcore.term_tests, glmcore.drop_one, glmcore.crude_and_adjusted):
        with pytest.raises(InputError, match="without a penalty"):
            function(model)
    shares = glmcore.kept_in_resamples(model)["share"]
    assert shares[["x0", "x1"]].eq(1).all() and shares.median() < 0.8


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x0 + (1 | site)", {}, "Cluster by the groups"),
        ("y ~ s(x0)", {}, "use ns"),
        ("g ~ x0", {"family": "multinomial"}, "takes no penalty"),
        ("y ~ x0", {"missing": "impute"}, "filled sets"),
        ("y ~ x0", {"strength": 0}, "above 0"),
        ("y ~ x0", {"unpenalised": "x0"}, "nothing to shrink"),
        ("y ~ x0", {"unpenalised": "x00"}, "x00"),
        ("y ~ x0", {"folds": "ill"}, "names 2 folds"),
        ("y ~ x0", {"covariance": "HC3"}, "Leave that out"),
        ("I(0 * y) ~ x0", {}, "bearing|vary"),
        ("y ~ x0", {"penalty": None, "strength": 1}, "Add penalty"),
    ],
)
def test_what_cannot_be_penalised_is_refused_with_its_cause(formula, options, message):
    with pytest.raises(InputError, match=message):
        glmcore.fit(formula, TABLE, **{"penalty": "lasso"} | options)


def test_the_lasso_is_the_first_remedy_only_where_the_aim_is_to_predict():
    model = glmcore.fit(f"ill ~ {TERMS}", TABLE, "binomial")
    first = findings(model, study=Study(predicts=True, confounders=["x5"]))[0].remedies[0].spec
    assert (first.penalty, first.unpenalised) == ("lasso", ("x5",))
    assert not any(remedy.spec.penalty for each in findings(model) for remedy in each.remedies)
    weak = findings(replace(first, strength=1e-4).fit(TABLE))[0]
    assert weak.title == "Too weak a penalty" and weak.remedies[0].spec.strength is None
    assert findings(first.fit(TABLE), study=Study(groups=["site"]))[0].remedies[0].spec.cluster == "site"


def test_a_missed_curve_is_mended_under_the_penalty_and_no_term_is_lost():
    table = many_predictors(120, 150)
    table = table.assign(y=table["y"] + 2 * table["x0"] + table["x0"] ** 2).drop(columns=["ill", "fold", "site"])
    fault = findings(model := glmcore.fit("y ~ .", table, penalty="lasso"))[0]
    mended = fault.remedies[0].spec.fit(table)
    assert fault.columns == ("x0",) and set(mended.design.formula.names) == set(model.design.formula.names)
    assert glmcore.penalty_path(mended)["deviance"].min() < 0.6 * glmcore.penalty_path(model)["deviance"].min()


def test_compare_ranks_a_penalised_model_by_its_log_score():
    plain = glmcore.fit(f"ill ~ {TERMS}", TABLE, "binomial")
    table = glmcore.compare(plain, plain.refit(penalty="lasso"), folds=5, names=["A", "B"])
    assert table["best"].tolist() == [False, True] and np.isnan(table.loc["B", ["aic", "p_value"]].astype(float)).all()
    assert "B predicts held-out rows best" in glmcore.conclusion(table)


@pytest.mark.parametrize("seed", some([1, 15, 0, 2, 3, 4, 8, 25, 16, 30, 40, 12, 9], 7))
def test_both_scripts_give_the_estimates(seed, tmp_path, monkeypatch):
    if not shutil.which("Rscript") or subprocess.run(["Rscript", "-e", "loadNamespace('glmnet')"]).returncode:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("There is no Rscript with glmnet.")
    formula, table, options = random_case(seed)
    monkeypatch.chdir(tmp_path)
    table.to_csv("t.csv", index=False)
    analysis = FittedAnalysis.fit(SourceData.of_file("t.csv"), ModelSpec(formula, **options))
    model, calls = analysis.model, report_calls(analysis)
    (tmp_path / "s.py").write_text(python_script(analysis, calls).text, "utf-8")
    assert runpy.run_path("s.py")["results"]["estimate"].to_numpy() == pytest.approx(model.fit.estimates, 1e-5, 1e-9)
    (tmp_path / "s.R").write_text(r_script(analysis, calls).text + 'cat("ETA", X %*% tail(estimate, ncol(X)))', "utf-8")
    printed, _, in_r = subprocess.check_output(["Rscript", "s.R"], text=True, encoding="utf-8").partition("ETA")
    # Columns that repeat each other may share their coefficient in any way.
    difference = np.array(in_r.split(), dtype=float) - model.penalty.problem.matrix.times(model.fit.estimates)
    assert np.ptp(difference) < 2e-3 and "try-error" not in printed


def test_the_report_has_the_method_and_no_interval():
    data = SourceData("Mine", TABLE)
    blocks = build_report(FittedAnalysis.fit(data, ModelSpec(f"y ~ {TERMS}", penalty="lasso", cluster="site"))).blocks
    text = " ".join(block.text for block in blocks if isinstance(block, Paragraph))
    assert "10-fold cross-validation, with each site kept whole" in text and "95%" not in text
    assert not any("95%" in cell or cell == "p" for block in blocks if isinstance(block, Grid) for cell in block.header)


def test_a_wide_table_is_offered_the_lasso_and_its_slider_changes_the_terms():
    test = upload(app("linear"), "wide.csv", many_predictors(40, 60).drop(columns=["ill", "fold", "site"]))
    test.text_input(key="formula").set_value("y ~ .").run()
    test.button(key="use-lasso").click().run()
    assert "How often" not in text_of(test) and "Kept in" in text_of(test) and "Wald p" not in text_of(test)
    slider = test.select_slider(key="strength")
    slider.set_value(float(work_of(test).result.model.penalty.path.strengths[0])).run()
    assert "0 of 63" in text_of(test) and work_of(test).spec.strength
    for tab in ("Checks", "Effects", "Prediction", "Paper"):
        on_tab(test, tab)
    test.button(key="strength-0").click().run()
    assert work_of(test).spec.strength is None and work_of(go(go(test, "compare"), "linear")).spec.penalty == "lasso"


def test_a_penalty_follows_to_the_pages_that_take_one():
    table = many_predictors(120, 6).drop(columns=["ill", "fold"])
    test = upload(app("linear"), "counts.csv", table.assign(y=np.round(np.exp(table.y.clip(-2, 3)))))
    test.text_input(key="formula").set_value("y ~ . - site").run()
    work_of(test).change(penalty="lasso")
    test.run()
    takes_it = {"poisson": True, "hurdle": False, "negative_binomial": True, "mixed": False, "linear": True}
    for page, is_penalised in takes_it.items():
        assert not go(test, page).exception and not test.error
        assert bool(work_of(test).spec.penalty) == is_penalised, page
