"""A second file, a corrected file, the report's additions and what Undo says, as a visitor meets them."""

import io
import zipfile

import numpy as np
import pandas as pd
import pytest
from driving import ROOT, app, go, said, text_of, upload, widget, work_of

import glmcore
from glmcore.charts import plots
from glmcore.datasets import load_example
from glmcore.errors import InputError
from glmcore.export.document import Document
from glmcore.export.exhibits import Exhibit, further_results
from glmcore.export.html_document import html_file
from glmcore.export.word_document import word_file
from glmcore.models.model import ModelSpec
from glmcore.preparation.new_rows import prepare_new_rows
from glmcore.preparation.recipe import Recipe
from glmcore.preparation.reshaping import lengthening
from glmcore.preparation.steps import Convert, Derive, Filter, Order, SetMissing
from glmcore.reading import ReadOptions
from glmcore.saving.analyses import open_analysis
from glmcore.saving.choices import PageModel
from glmcore.ui.components.save_button import add_to_report
from glmcore.ui.controls.files import saved_analysis_bytes
from glmcore.ui.panels.trail import trail_steps
from glmcore.ui.session.change_data import set_steps
from glmcore.ui.session.file_opening import open_file, read_again
from glmcore.ui.session.workspace import Workspace

PRESTIGE = load_example("prestige").reset_index(drop=True)[["prestige", "income", "education"]]


@pytest.fixture(autouse=True)
def local(monkeypatch):
    monkeypatch.setenv("GLM_EXPLORER_LOCAL", "1")


def csv(table, **options):
    return table.to_csv(index=False, **options).encode()


def opened(name, content, *steps, formula=None, **options):
    work = Workspace()
    work.show_page("data", None)
    open_file(work, name, content)
    if steps:
        set_steps(work, steps)
    if formula:
        work.set_model(PageModel("linear", ModelSpec(formula, **options)))
    return work


def on_predict(test):
    test.session_state["tab"] = "Prediction"
    return test.run()


def with_second_file(test, table):
    box = next(box for box in on_predict(test).file_uploader if box.key.startswith("new-rows"))
    box.set_value(("new.csv", csv(table), "text/csv"))
    return on_predict(test)


def test_predict_prepares_the_file_keeps_its_id_and_says_which_filters_apply():
    test = upload(app("data"), "jobs.csv", PRESTIGE)
    set_steps(work_of(test), (Derive("income", "income / 1000"), Filter("education > 7"), Filter("prestige < 85")))
    work_of(test).set_model(PageModel("linear", ModelSpec("prestige ~ income")))
    new = pd.DataFrame({"job": ["cook", "judge", "child"], "income": [4000, 9000, 500], "education": [9, 15, 3]})
    text = text_of(with_second_file(go(test, "linear"), new))
    wanted = glmcore.predict(glmcore.fit("prestige ~ income", PRESTIGE.query("education > 7 and prestige < 85")), new)
    assert f"judge 9 {wanted.estimate[1]:.3g}" in text and "child" not in text
    assert "education > 7 leaves out 1 of the new rows" in text and "prestige < 85 is not applied" in text


def test_predict_follows_the_what_ifs_group_and_names_a_group_that_it_never_saw():
    test, sleep = app("mixed", data="sleepstudy"), load_example("sleepstudy")
    work = work_of(test)
    work.set_view(work.view.with_what_if("Days", 9.0))
    work.change_view(whose="Subject 309")
    own = glmcore.predict(work.spec.fit(sleep), pd.DataFrame({"Days": [9], "Subject": [309]})).estimate[0]
    assert f"9 {own:.3g}" in (text := text_of(on_predict(test))) and "row, for person 309" in text
    text = text_of(with_second_file(test, pd.DataFrame({"Days": [9, 9], "Subject": [309, 3099]})))
    assert f"309 9 {own:.3g}" in text and "never saw Subject = 3099" in text


@pytest.mark.parametrize(("steps", "response"), [((), 'y == "yes"'), ((Derive("event", 'y == "yes"'),), "event")])
def test_a_misspelt_outcome_is_no_non_event(steps, response):
    table = pd.DataFrame({"x": np.arange(40) % 7, "y": ["yes", "no", "unsure", "yes", "no"] * 8})
    model = ModelSpec(f"{response} ~ x", "binomial").fit(Recipe.of(table).with_steps(steps))
    misspelt = pd.concat([table, pd.DataFrame({"x": [6] * 5, "y": "Yes"})], ignore_index=True)
    names = model.design.formula.names
    clean, flawed = (prepare_new_rows(model.recipe, rows, names, names[:1]).table for rows in (table, misspelt))
    np.testing.assert_allclose(glmcore.validate(model, flawed), glmcore.validate(model, clean))
    assert "5 rows" in " ".join(glmcore.validate(model, flawed).attrs["notes"])


def test_new_rows_need_only_what_the_model_reads_and_may_bring_it_ready_made():
    steps = (SetMissing("education", ("-9",)), Derive("k", "log(income)"), Convert("education", "count"))
    recipe = Recipe.of(PRESTIGE.round()).with_steps(steps)
    assert prepare_new_rows(recipe, pd.DataFrame({"k": [8.0]}), ["k"]).table.k[0] == 8
    assert prepare_new_rows(recipe, pd.DataFrame({"income": [1, 0]}), ["k"]).table.k.fillna(-1).tolist() == [0, -1]
    with pytest.raises(InputError, match=r"Derive k as log\(income\).*lack income"):
        prepare_new_rows(recipe, pd.DataFrame({"education": [8]}), ["k"])


def test_new_subjects_are_not_taken_for_the_old_ones_of_the_same_number():
    wide = pd.DataFrame({"age": [30, 40, 50], "bp_0": [1, 2, 3], "bp_4": [2, 3, 5]})
    recipe = Recipe.of(wide).with_steps((lengthening(wide, ["bp_0", "bp_4"]),))
    assert set(prepare_new_rows(recipe, wide).table.subject).isdisjoint(recipe.table.subject)


def workbook(**sheets):
    with pd.ExcelWriter(file := io.BytesIO()) as writer:
        for name, table in sheets.items():
            table.to_excel(writer, sheet_name=name, index=False)
    return file.getvalue()


LINE = pd.DataFrame({"x": [1.125, 2.25, 3.375, 4.5, 5.625], "y": [1, 3, 2, 5, 4]})
READINGS = {
    "decimal": ("csv", lambda t: csv(t, sep=";", decimal=",", float_format="%.3f"), ReadOptions(decimal=",")),
    "sheet": ("xlsx", lambda t: workbook(a=pd.concat([t * 2] * 2), b=t), ReadOptions(sheet="b")),
    "missing": ("csv", lambda t: csv(t) + b"-9,1\n", ReadOptions(missing=("-9",))),
}


@pytest.mark.parametrize("reading", READINGS)
@pytest.mark.parametrize("name", ["line", "line (final)"])
@pytest.mark.parametrize("is_reopened", [False, True])
def test_a_corrected_file_is_read_as_the_first_was(reading, name, is_reopened):
    ending, write, options = READINGS[reading]
    work = opened(f"line.{ending}", write(LINE))
    read_again(work, work.waiting.file if work.waiting else work.analysis.base.file, options)
    work.set_model(PageModel("linear", ModelSpec("y ~ x")))
    work = opened("kept.glmx", saved_analysis_bytes(work)) if is_reopened else work
    open_file(work, f"{name}.{ending}", write(corrected := LINE.assign(y=[1, 3, 4, 5, 4])))
    assert work.source.fit(work.spec).model.fit.estimates[1] == pytest.approx(
        np.polyfit(corrected.x, corrected.y, 1)[0]
    )


def test_a_copy_that_was_saved_in_another_way_is_read_in_that_way():
    table = pd.DataFrame({"x": [1.5, 2.25, 3.0], "town": ["Köln", "Lübeck", "Köln"], "y": [1, 2, 4]})
    work = opened(
        "a.csv", b"Title\n\n" + table.to_csv(index=False, sep=";", decimal=",").encode("cp1252"), formula="y ~ x"
    )
    open_file(work, "a.csv", csv(table))
    assert work.source.table.astype({"town": str}).to_numpy().tolist() == table.to_numpy().tolist()


def test_a_new_level_takes_its_place_on_a_scale_or_is_asked_about():
    table = pd.DataFrame({"pain": ["low", "high", "high", "low"], "x": [1, 2, 4, 3]})
    work = opened("a.csv", csv(table), Order("pain", ("low", "high")))
    open_file(work, "a.csv", csv(table.assign(pain=["low", "medium", "high", "low"])))
    assert work.source.columns["pain"].levels == ("low", "medium", "high")
    open_file(work, "a.csv", csv(table.assign(pain=["low", "bearable", "high", "low"])))
    assert not work.source.columns["pain"].is_ordered and "“bearable” too, whose rank is not known" in work.notice.text


def test_a_range_does_not_outlast_its_columns_units():
    work = opened("a.csv", csv(PRESTIGE), formula="prestige ~ income", ranges={"income": (3, 9000)})
    set_steps(work, (Derive("income", "income / 1000"),))
    assert not work.spec.ranges and "lost its range of income" in work.notice.text


def add(work, content):
    result = work.source.fit(work.spec)
    add_to_report(work, result, [Exhibit.of_table("Means", content) if isinstance(content, pd.DataFrame) else content])
    return result.stored_identity()


def test_additions_to_the_report_are_saved_and_know_their_model_and_data():
    work = opened("a.csv", csv(PRESTIGE), formula="prestige ~ income")
    for figure in (1.5, 2.5, 2.5):
        model = add(work, pd.DataFrame({"mean": [figure]}))
    add(work, Exhibit("Residuals", plots.plot_qq(work.source.fit(work.spec).model)))
    work = opened("kept.glmx", saved_analysis_bytes(work))

    def report(write=html_file):
        return write(Document("", "", list(further_results(work.analysis.exhibits, model))))

    assert [report().count(text) for text in (b">1.5", b">2.5", b"image/png", b"From a")] == [1, 1, 1, 0]
    assert any(name.endswith(".png") for name in zipfile.ZipFile(io.BytesIO(report(word_file))).namelist())
    open_file(work, "a.csv", csv(PRESTIGE.assign(prestige=PRESTIGE.prestige[::-1].to_numpy())))
    assert b"From an earlier copy of the data" in report()
    work.undo()
    assert b"From a" not in report()


@pytest.mark.parametrize(
    "damage", [(b'"png": "', b'"png": "AAAA'), (b'"key_columns": 1', b'"key_columns": 9'), (b"[", b"")]
)
def test_a_damaged_report_is_refused(damage):
    old, new = zipfile.ZipFile(ROOT / "tests/kept/version3.glmx"), io.BytesIO()
    with zipfile.ZipFile(new, "w") as archive:
        for name in old.namelist():
            archive.writestr(name, old.read(name).replace(*damage) if name == "report.json" else old.read(name))
    with pytest.raises(InputError, match="damaged"):
        open_analysis(new.getvalue(), "a.glmx")


def test_a_file_of_version_3_opens_with_its_trail_and_its_report():
    work = opened("kept.glmx", (ROOT / "tests/kept/version3.glmx").read_bytes())
    assert [stop.spec.family for stop in trail_steps(work)] == ["poisson", "negative_binomial"]
    model = work.source.fit(work.spec).stored_identity()
    assert [each.foreign_origin(model) for each in work.analysis.exhibits] == ["another model", ""]


def test_the_trail_outlasts_a_step_but_other_rows_did_not_choose_the_model():
    work = opened("a.csv", csv(PRESTIGE[:50]), formula="prestige ~ income + education")
    work.change("Use log(income)", formula="prestige ~ log(income) + education")
    set_steps(work, (Filter("income > 1000"),))
    assert [stop.label for stop in trail_steps(work)][1:] == ["Use log(income)"]
    open_file(work, "b.csv", csv(PRESTIGE[50:]))
    assert "log(income)" in work.spec.formula and not trail_steps(work)


def test_undo_and_back_name_what_they_take_back():
    test = upload(go(upload(app("data"), "a.csv", PRESTIGE), "linear"), "a.csv", PRESTIGE[1:])
    work = work_of(test)
    bookmark = work.history.bookmark_present()
    widget(test, "button", "Pin").click().run()
    upload(test, "a.csv", PRESTIGE[2:])
    work.return_to(bookmark)
    assert work.notice.text == "Back: a.csv is the earlier copy again; pin A is removed."
    assert said(widget(test.run(), "button", "Redo").click().run()) == "Redo: pin A is back."
    work.change(ranges={"income": (0, 9000)})
    assert "the range of rows" in said(widget(test.run(), "button", "Undo").click().run())
