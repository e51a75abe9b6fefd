"""Missing values as a user meets them: the check, the page, links, the report and the scripts."""

import os
import shutil

import numpy as np
import pandas as pd
import pytest
from driving import app, text_of, upload, widget, work_of
from scripts import disagreement, run_scripts
from studies import read
from test_imputation import filled, hide, study

import glmcore
from glmcore import ModelSpec
from glmcore.diagnosis.verdict import findings
from glmcore.export.analysis import FittedAnalysis
from glmcore.export.methods import methods_paragraph


def finding_of(model):
    return next(each for each in findings(model) if each.check == "missing")


def test_rows_lost_by_their_response_are_the_first_fault_and_filling_mends_it():
    table = study(600)
    first = findings(glmcore.fit("y ~ x + z", table))[0]
    assert (first.check, first.status) == ("missing", "serious")
    assert f"{table['x'].isna().sum()} of 600 rows" in first.message
    assert finding_of(first.remedies[0].spec.fit(table)).status == "ok"


def test_rows_lost_by_a_predictor_do_no_harm_however_much_their_response_differs():
    table = study(600)
    table["x"] = hide(np.random.default_rng(1), table["true_x"], table["z"])
    model = glmcore.fit("y ~ x + z", table)
    differences = glmcore.missing_differences(model).set_index("column")
    assert differences.loc["y", "difference"] > 0.4 and finding_of(model).status == "ok"
    assert differences.loc["z", "incomplete"] == pytest.approx(table["z"][table["x"].isna()].mean())


def test_the_pattern_counts_each_set_of_gaps():
    table = study()
    found = glmcore.missing_pattern(glmcore.fit("y ~ x + arm", table))
    counts = table[["x", "arm"]].isna().value_counts()
    wanted = {tuple(np.array(["x", "arm"])[list(gaps)]): count for gaps, count in counts.items()}
    assert dict(zip(found["missing"], found["rows"], strict=True)) == wanted
    assert found["used"].tolist() == [wanted[()], 0, 0, 0]


def test_dropout_after_a_high_response_is_sent_to_a_mixed_model():
    random = np.random.default_rng(2)
    y = random.normal(random.normal(size=(150, 1)), 0.6, (150, 5))
    y[:, 1:][np.cumsum((y[:, :-1] > 0.7) & (random.random((150, 4)) < 0.6), axis=1) > 0] = np.nan
    table = pd.DataFrame({"y": y.ravel(), "id": np.repeat(np.arange(150), 5), "week": np.tile(np.arange(5), 150)})
    found = finding_of(glmcore.fit("y ~ week", table, cluster="id"))
    assert found.title == "Dropout" and f"{np.isnan(y[:, -1]).sum()} of the 150" in found.message
    assert finding_of(found.remedies[0].spec.fit(table)).status == "ok"


def test_a_curve_is_found_in_filled_data_and_its_remedy_fills_afresh():
    table = study(500).assign(y=lambda t: t["y"] + 0.6 * t["z"] ** 2)
    first = findings(filled("y ~ x + z + arm", table))[0]
    assert first.columns == ("z",) and first.remedies[0].spec.missing == "impute"


def test_the_page_fills_the_gaps_and_shifts_them():
    test = upload(app("linear"), "t.csv", study(150).drop(columns="true_x"))
    test.text_input(key="formula").set_value("y ~ x + z").run()
    widget(test, "button", "Fill the gaps").click().run()
    assert work_of(test).spec.missing == "impute"
    test.session_state["tab"], test.session_state["checks-view"] = "Checks", "Missing values"
    assert "Complete rows" in text_of(test.run())
    test.session_state["tab"], test.session_state["checks-view"] = "Checks", "Missing values"
    test.pills(key="missing-view").set_value("What if the missing ones differ?").run()
    test.session_state["tab"], test.session_state["checks-view"] = "Checks", "Missing values"
    before = text_of(test)
    assert text_of(test.slider(key="shift").set_value(1.0).run()) != before and work_of(test)


def test_the_filled_values_are_offered_beside_a_copy_of_the_data(monkeypatch):
    monkeypatch.setattr("glmcore.ui.panels.export.MOST_BYTES_TO_TRY", 0)
    test = upload(app("linear"), "t.csv", study(150).drop(columns="true_x"))
    work_of(test).change(formula="y ~ x + z", missing="impute")
    test.session_state["tab"] = "Paper"
    assert work_of(test.run())
    assert {"Filled values, for R", "Data file"} <= {each.label for each in test.get("download_button")}


CASES = {
    "linear": ("y ~ x * arm", {"ranges": {"z": (-1.5, 2)}}),
    "logistic": ("high ~ x + z", {"family": "binomial", "auxiliary": ("arm",)}),
    "cox": ("Surv(exp(y), high) ~ x + arm", {"family": "cox"}),
}


def analysis_of(formula, options):
    table = study(120).assign(high=lambda t: 1 * (t["y"] + np.sin(t.index) * 2 > 0))
    data = read("t.csv", table.to_csv(index=False).encode())
    return FittedAnalysis.fit(data, ModelSpec(formula, missing="impute", imputations=5, **options))


def test_the_scripts_print_the_pooled_figures(tmp_path):
    if not shutil.which("Rscript"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("There is no Rscript on PATH.")
    analyses = {name: analysis_of(*case) for name, case in CASES.items()}
    for (name, ending), (script, *output) in run_scripts(analyses, tmp_path).items():
        assert not disagreement(analyses[name], script, *output), (name, ending)


def test_the_methods_say_how_the_gaps_were_filled():
    told = methods_paragraph(analysis_of(*CASES["logistic"]))
    assert "Rubin" in told and "missing at random" in told and "arm" in told and "AIC" not in told


def test_a_predictor_that_is_also_the_weight_is_compared_once():
    table = study().assign(w=lambda rows: 1 + np.arange(len(rows)) % 5)
    found = glmcore.missing_differences(glmcore.fit("y ~ x + w", table, weights="w"))
    assert found["column"].tolist().count("w") == 1
