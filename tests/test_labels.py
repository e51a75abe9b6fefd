"""Labels and units: where they come from, what they outlast, and that they stay text."""

import ast
import io
import json
import pickle

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from driving import app, go, text_of, widget, work_of

import glmcore
from glmcore.charts.plots import plot_curve
from glmcore.datasets import examples, load_example
from glmcore.explain.sentences import effect_sentences
from glmcore.export import contents
from glmcore.export.analysis import FittedAnalysis, SourceData
from glmcore.export.document import Bullets
from glmcore.export.files import table_file
from glmcore.export.report import build_report
from glmcore.export.scripts.python import python_script
from glmcore.export.scripts.r import r_script
from glmcore.formula.values import as_factor, from_column
from glmcore.labels import ColumnLabel, Labels
from glmcore.models.model import ModelSpec
from glmcore.preparation import steps as s
from glmcore.preparation.recipe import Recipe
from glmcore.preparation.reshaping import Lengthen
from glmcore.saving.choices import PageModel
from glmcore.ui.controls.files import saved_analysis_bytes
from glmcore.ui.session.change_data import add_step
from glmcore.ui.session.file_opening import open_file
from glmcore.ui.session.workspace import Workspace

RANDOM = np.random.default_rng(0)
TRIAL = pd.DataFrame({"w1": RANDOM.normal(70, 9, 30), "w2": RANDOM.normal(68, 9, 30), "pain": np.arange(30) % 3})
STORED = ["Weight at week 1 (kg)", "Weight at week 2 (kg)", "Pain (recoded)"]


def births(formula, *steps, family="binomial"):
    data = SourceData.of_example("birthwt", s.starting_table(load_example("birthwt")))
    return FittedAnalysis.fit(data, ModelSpec(formula, family), steps)


def sentences(analysis):
    return [line for _, lines in effect_sentences(analysis.model, analysis.effects, 0.95) for line in lines]


def stored_file(folder, ending="sav"):
    write, path = getattr(pyreadstat, f"write_{ending}"), folder / f"trial.{ending}"
    write(TRIAL, path, column_labels=STORED, variable_value_labels={"pain": {0: "none", 2: "worst"}})
    return path


def test_the_examples_label_only_columns_and_levels_that_they_have():
    for name, example in examples().items():
        table = load_example(name)
        for label in Labels.from_dict(example.labels).columns:
            levels = as_factor(from_column(table[label.column])).levels
            assert set(dict(label.levels)) <= set(levels), (name, label)


@pytest.mark.parametrize("ending", ["sav", "dta"])
def test_a_file_gives_its_labels_and_only_a_known_unit_is_split_off(tmp_path, ending):
    labels = glmcore.read_labels(stored_file(tmp_path, ending))
    assert labels.given("w1") == ColumnLabel("w1", "Weight at week 1", "kg")
    assert labels.given("pain") == ColumnLabel("pain", "Pain (recoded)", "", (("0", "none"), ("2", "worst")))


def test_long_labels_are_cut_and_none_is_shown_like_another():
    stem = "How far do you agree with this statement on "
    given = {"q1": stem + "work?", "q2": stem + "pay?", "a": "b", "g": {"levels": {1: "2", 3: "x", 4: "x"}}}
    labels = Labels.from_dict(given).for_table(pd.DataFrame(columns=[*given, "b"]))
    assert labels.titles(["q1", "a", "b"]) == ["“How far do you agree with this…” [q1]", "b [a]", "b"]
    assert labels.levels("g", [1, 2, 3, 4]) == ("2 [1]", "2", "x [3]", "x [4]")
    assert labels.key(["q2", "b"]) == [f"q2: {stem}pay?"]


def test_sentences_have_labels_and_units_and_tables_keep_rs_names():
    analysis = births("bwt ~ lwt + smoke + factor(race)", family="gaussian")
    weight, smoking, race, _ = sentences(analysis)
    assert weight.startswith("Each rise of 10 lb in mother's weight goes with a change of +39.4 g in the mean of birth")
    assert smoking.startswith("Having smoking = smoker, rather than non-smoker,")
    assert race.startswith("Having race = black, rather than white,")
    assert "label" not in glmcore.coefficients(analysis.model)
    titles = {"lwt": "mother's weight (lb)", "smoke": "smoking", "factor(race)2": "race: black"}
    assert contents.coefficient_table(analysis)["label"][list(titles)].to_dict() == titles
    assert pickle.loads(pickle.dumps(analysis.model)).labels == analysis.model.labels


def test_a_chart_has_labels_and_each_row_keeps_its_colour():
    chart = plot_curve(births("bwt ~ lwt * smoke", family="gaussian").model, "lwt")
    for title in ("mother's weight (lb)", "birth weight (g)", "smoking ", "non-smoker"):
        assert f'"{title}"' in json.dumps(chart.layout)
    assert pd.Series(chart.tables["points"]["group"]).value_counts().to_dict() == {"non-smoker": 115, "smoker": 74}


def test_steps_pass_on_the_labels_that_still_hold(tmp_path):
    start = Recipe.of(s.starting_table(TRIAL), labels=glmcore.read_labels(stored_file(tmp_path)))

    def after(name, *steps):
        label = start.with_steps(steps).labels.given(name)
        return label.title, label.unit, dict(label.levels)

    assert after("w", Lengthen((("w", ("w1", "w2")),), "week", ("1", "2"))) == ("Weight", "kg", {})
    assert after("first", s.Derive("first", "w1"), s.Drop(("w1",))) == ("Weight at week 1", "kg", {})
    assert after("w1", s.Derive("w1", "w1 * 2.2")) == ("", "", {})
    merged = s.Convert("pain", "nominal"), s.Recode("pain", (("1", "2"),))
    assert after("pain", *merged) == ("Pain (recoded)", "", {"0": "none"})


def test_labels_outlast_undo_a_corrected_file_and_saving(tmp_path, monkeypatch):
    monkeypatch.setenv("GLM_EXPLORER_LOCAL", "1")
    work, reopened = Workspace(), Workspace()
    for each in (work, reopened):
        each.show_page("data", None)
    open_file(work, "trial.sav", stored_file(tmp_path).read_bytes())
    work.set_model(PageModel("linear", ModelSpec("w2 ~ w1")))
    work.pin()
    for title in ("start", "typo"):
        add_step(work, s.Label("w1", title, "lb"))
    assert work.analysis.steps == work.analysis.pins[0].steps == (s.Label("w1", "typo", "lb"),)
    work.undo()
    open_file(work, "corrected.csv", TRIAL[1:].to_csv(index=False).encode())
    open_file(reopened, "trial.glmx", saved_analysis_bytes(work))
    model = reopened.source.fit(reopened.spec).model
    assert (model.n, *map(model.labels.with_unit, ["w1", "w2"])) == (29, "start (lb)", "Weight at week 2 (kg)")


def test_a_label_stays_text_in_exports():
    label = "=1+1 \\x{$}\nstop()"
    analysis = births("low ~ lwt", s.Label("lwt", label))
    table = contents.coefficient_table(analysis)
    assert pd.read_csv(io.BytesIO(table_file(table, "csv")))["label"][1] == "'=1+1 \\x{$} stop()"
    assert rb"\textbackslash{}x" in table_file(table, "tex")
    for script in (r_script(analysis).text, python_script(analysis).text):
        assert [line for line in script.splitlines() if "stop()" in line] == ["# Column lwt: =1+1 \\x{$} stop()"]
    ast.parse(script)


def test_the_report_ties_a_files_names_to_their_labels(tmp_path):
    report = build_report(FittedAnalysis.fit(SourceData.of_file(stored_file(tmp_path)), ModelSpec("w2 ~ pain")))
    assert report.subtitle == "Linear model of Weight at week 2"
    assert Bullets(["w2: Weight at week 2 (kg)", "pain: Pain (recoded); 0 = none and 2 = worst"]) in report.blocks


def test_a_label_typed_on_the_data_page_reaches_the_controls_as_text():
    test = go(app("linear", data="stopping"), "data")
    test.selectbox(key="column").set_value("speed").run()
    widget(test, "text_input", "Label").set_value("*pace* <b>")
    next(button for button in test.button if button.label == "Set the labels").click().run()
    go(test, "linear")
    assert work_of(test).spec.formula == "dist ~ speed"
    assert test.multiselect(key="predictors").options == ["speed: *pace* <b>"]
    assert test.slider[0].label == r"Range of \*pace\* \<b\> \(mph\)"
    assert "mph in *pace* <b> goes with" in text_of(test)
