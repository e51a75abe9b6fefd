"""Work is never lost and never stale, through AppTest."""

import io
import json
import zipfile
from dataclasses import replace

import pandas as pd
import pytest
from driving import ROOT, app, go, said, text_of, upload, widget, work_of

from glmcore.models.model import ModelSpec
from glmcore.models.spec import Range
from glmcore.preparation.steps import Derive, Drop, Filter, Recode, Tabulate, prepare
from glmcore.saving.analyses import open_analysis
from glmcore.saving.links import data_parameters
from glmcore.ui.controls.files import saved_analysis_bytes
from glmcore.ui.session.change_data import add_step

KEPT, DATA = ROOT / "tests/kept", ROOT / "tests/reference/data"
QUINE, HOUSING = (pd.read_csv(DATA / f"{name}.csv") for name in ("quine", "housing"))


def formula(test):
    return test.text_input(key="formula").value


def typed(test, text):
    return test.text_input(key="formula").set_value(text).run()


def press(test, label):
    return widget(test, "button", label).click().run()


def stepped(test, *steps):
    for step in steps:
        add_step(work_of(test), step)
    return go(test, "data")


def remove(test, place):
    return [button for button in test.button if button.label == "Remove"][place].click().run()


def own_model(text="Days ~ Eth * Age", *steps, page="poisson"):
    return typed(go(stepped(upload(app("data"), "a.csv", QUINE), *steps), page), text)


def test_looking_at_a_table_of_counts_leaves_the_pins_and_the_model_alone():
    test = press(app("logistic", data="birthwt", formula="low ~ smoke"), "Pin")
    press(typed(test, "low ~ smoke + lwt"), "Pin")
    before = text_of(go(test, "compare"))
    assert "233.8" in before and "230.3" in before  # R's AICs
    assert formula(go(test, "log_linear")).startswith("Freq ~")
    assert text_of(go(test, "compare")) == before
    assert formula(go(test, "logistic")) == "low ~ smoke + lwt"


@pytest.mark.parametrize(
    ("page", "link"),
    [
        ("poisson", {"data": "ships"}),
        ("poisson", {"data": "quine", "formula": "Days ~ Eth * Age", "family": "poisson", "link": "sqrt"}),
        ("logistic", {"data": "birthwt", "formula": "low ~ lwt", "method": "firth", "range": "lwt:90:200"}),
    ],
)
def test_a_trip_to_another_page_changes_nothing(page, link):
    test = app(page, **link)
    before = work_of(test).analysis
    for other in ("gamma", "multinomial", "data"):
        go(test, other)
    assert work_of(go(test, page)).analysis == before


def test_a_page_shows_what_was_left_on_it_and_offers_the_latest_model():
    test = typed(go(app("poisson", data="quine", formula="Days ~ Eth"), "negative_binomial"), "Days ~ Age")
    assert formula(go(test, "poisson")) == "Days ~ Eth"
    assert formula(press(test, "Use that one here")) == "Days ~ Age"


def test_an_edit_to_a_borrowed_example_leaves_the_work_in_the_data_box():
    test = typed(go(app("poisson", data="quine", formula="Days ~ Eth * Age"), "gamma"), "Ozone ~ Wind")
    assert "is in the Data box" in said(test)
    assert formula(go(test, "poisson").selectbox(key="data").set_value("quine").run()) == "Days ~ Eth * Age"


def test_a_pin_keeps_its_steps():
    test = press(own_model("Days ~ Eth"), "Pin")
    press(go(stepped(test, Filter("Days > 5")), "poisson"), "Pin")
    assert "pinned without “Keep the rows where Days > 5”" in text_of(go(test, "compare"))
    assert "Rows used 146" in text_of(test.button(key="open-A").click().run())
    assert len(work_of(press(test, "Undo")).analysis.steps) == 1


def test_one_history_holds_uploads_steps_models_and_views():
    test, seen = app("data"), []
    for act in (
        lambda: upload(test, "a.csv", QUINE),
        lambda: typed(go(test, "poisson"), "Days ~ Eth"),
        lambda: widget(test, "select_slider", "Confidence level").set_value(0.8).run(),
        lambda: stepped(test, Drop(("Eth",))),
        lambda: remove(test, 0),
        lambda: upload(test, "b.csv", HOUSING),
    ):
        seen.append(work_of(test).settled)
        act()
    last = work_of(test).settled
    assert seen[5] == seen[3]
    assert [work_of(press(test, "Undo")).settled for _ in seen] == seen[::-1]
    assert [work_of(press(test, "Redo")).settled for _ in seen] == [*seen[1:], last]


def test_a_corrected_file_replays_the_work_and_names_what_no_longer_fits():
    flawed = QUINE.assign(Eth=["n", *QUINE["Eth"][1:]])
    test = stepped(upload(app("data"), "a.csv", flawed), Recode("Eth", (("n", "A"),)), Filter("Days < 60"))
    work = work_of(typed(go(test, "poisson"), "Days ~ Eth + Lrn"))
    work.change(without=("1", "2"))
    upload(press(test.run(), "Pin"), "a.csv", QUINE.drop(columns="Lrn"))
    assert (work.analysis.steps, formula(test), work.spec.without) == ((Filter("Days < 60"),), "Days ~ Eth", ("2",))
    for words in ("count “n” as “A”” was removed", "has lost Lrn", "Row 1 has changed", "Pin A no longer fits"):
        assert words in said(test)
    assert formula(upload(test, "a.csv", QUINE)) == "Days ~ Eth + Lrn"
    assert len(work.analysis.pins) == 1 and list(work.open_analyses) == ["a.csv"]


def test_a_file_of_another_name_takes_over_the_work_and_can_start_afresh():
    test = upload(press(own_model("Days ~ Lrn", Filter("Days < 60")), "Pin"), "b.csv", QUINE.iloc[10:])
    work = work_of(test)
    assert (formula(test), len(work.analysis.steps), work.analysis.pins) == ("Days ~ Lrn", 1, ())
    assert work_of(press(test, "Start afresh")).analysis.steps == ()
    assert len(work_of(test.selectbox(key="data").set_value("a.csv").run()).analysis.pins) == 1


def read_as(test, label, value):
    test.session_state["data-tab"] = "How it was read"
    control = widget(test.run(), "selectbox", label).set_value(value)
    test.session_state["data-tab"] = "How it was read"
    return control.run()


def test_another_sheet_or_encoding_can_be_tried_without_loss():
    book = io.BytesIO()
    with pd.ExcelWriter(book) as writer:
        QUINE.to_excel(writer, sheet_name="first", index=False)
        HOUSING.to_excel(writer, sheet_name="second", index=False)
    accented = QUINE.rename(columns={"Days": "Durée"}).to_csv(index=False).encode()
    for name, content, response, label, ways in (
        ("a.xlsx", book.getvalue(), "Days", "Sheet", ("second", "first")),
        ("a.csv", accented, "Durée", "Encoding", ("cp1251", "mac-roman", "utf-8")),
    ):
        test = stepped(upload(app("data"), name, content), Filter(f"{response} < 60"))
        before = work_of(go(typed(go(test, "poisson"), f"{response} ~ Lrn"), "data")).analysis
        assert work_of(read_as(test, label, ways[0])).spec is None
        for way in ways[1:]:
            read_as(test, label, way)
        assert replace(work_of(test).analysis, base=before.base) == before


@pytest.mark.parametrize("typo", ["Ozone ~ Wnid + Temp", "Ozone ~ Wind + + (", "Ozon ~ Temp"])
def test_a_typo_keeps_the_ranges(typo):
    test = typed(app("linear", data="airquality", formula="Ozone ~ Wind + Temp", range="Wind:2:15"), typo)
    assert test.error
    assert work_of(typed(test, "Ozone ~ Wind")).spec.ranges == (Range("Wind", 2, 15),)
    assert work_of(typed(typed(test, typo), "Ozone ~ Temp")).spec.ranges == ()


def test_a_model_follows_its_levels_through_a_renaming_and_a_merge():
    test = own_model('I(Lrn == "AL") ~ relevel(factor(Age), ref = "F1")', page="logistic")
    before = work_of(test).shown.model.fit.estimates
    stepped(test, Recode("Lrn", (("AL", "average"),)), Recode("Age", (("F1", "second"),)))
    assert formula(go(test, "logistic")) == 'I(Lrn == "average") ~ relevel(factor(Age), ref = "second")'
    assert work_of(test).shown.model.fit.estimates == pytest.approx(before)
    typed(go(stepped(test, Recode("Age", (("F2", "late"), ("F3", "late")))), "logistic"), 'I(Age == "late") ~ Lrn')
    assert work_of(remove(go(test, "data"), 2)).spec.formula == 'I(Age %in% c("F2", "F3")) ~ Lrn'


def test_a_step_stays_while_a_later_one_names_its_level():
    steps = Recode("Age", (("F0", "early"), ("F1", "early"))), Filter('Age != "early"')
    test = remove(app("data", **data_parameters("quine", steps)), 0)
    assert work_of(test).analysis.steps == steps
    assert "Step 2 needs this one" in said(test) and "“early”" in said(test)


def test_a_model_that_goes_with_its_response_is_named_and_comes_back():
    test = remove(go(own_model("long ~ Eth", Derive("long", "Days > 9"), page="logistic"), "data"), 0)
    assert "The model long ~ Eth was removed" in said(test)
    assert work_of(press(test, "Undo")).spec.formula == "long ~ Eth"


def test_a_saved_file_holds_the_view_and_every_pages_model():
    test = typed(go(press(own_model(), "Pin"), "negative_binomial"), "Days ~ Sex")
    widget(test, "select_slider", "Confidence level").set_value(0.8).run()
    again = upload(app("data"), "a.glmx", saved_analysis_bytes(work_of(test)))
    assert "80% interval" in text_of(again) and formula(again) == "Days ~ Sex"
    assert formula(go(again, "poisson")) == "Days ~ Eth * Age"


def test_one_paste_never_has_the_pins_of_another():
    test = app("data")
    for rows in (QUINE.iloc[:70], QUINE.iloc[70:]):
        go(test, "data").text_area[0].set_value(rows.to_csv(sep="\t", index=False))
        assert work_of(press(test, "Read the cells")).analysis.pins == ()
        press(go(test, "poisson"), "Pin")
    assert [len(each.pins) for each in work_of(test).open_analyses.values()] == [1, 1]


def test_a_refused_file_or_an_empty_paste_hides_nothing():
    test = stepped(upload(app("data"), "a.csv", QUINE), Filter("Days < 60"))
    for act, cause in (
        (lambda: press(test, "Read the cells"), "nothing in the box"),
        (lambda: upload(test, "b.xlsx", b"PK\x03\x04 broken"), "b.xlsx"),
    ):
        assert cause in said(act())
        assert "of 146 rows" in text_of(test) and "Keep the rows where" in text_of(test)
        assert test.get("download_button")


def test_new_rows_stay_through_other_views_and_pages():
    def predictions():
        test.session_state["tab"] = "Prediction"
        return test

    test = app("poisson", data="quine", formula="Days ~ Eth")
    box = next(box for box in predictions().run().file_uploader if "new rows" in box.label)
    box.set_value(("new.csv", b"Eth\nN\nA\n", "text/csv"))
    predictions().run()
    go(go(test, "data"), "poisson")
    assert "not Aboriginal 12.2" in text_of(predictions().run()) and "Aboriginal 21.2" in text_of(
        test
    )  # the groups' means


def test_a_row_that_the_table_lacks_is_not_said_to_be_left_out():
    test = app("linear", data="stackloss", without=["21", "999"])
    assert "Fitted without row 21." in text_of(test) and "999" not in text_of(test)
    assert "row 999, which the table does not have" in said(test)


def test_a_baseline_is_no_order_and_an_order_is_no_baseline():
    test = app("multinomial", data="housing").selectbox(key="baseline").set_value("High").run()
    order = go(test, "ordinal").multiselect(key="order").value
    assert order == list(work_of(test).shown.model.categories) == ["Low", "Medium", "High"]
    assert "3.63" in text_of(test)  # polr's odds ratio for high influence
    test = go(app("ordinal", data="housing").multiselect(key="order").set_value(order[::-1]).run(), "multinomial")
    assert test.selectbox(key="baseline").value == work_of(test).shown.model.categories[0]


@pytest.mark.parametrize("text", ['relevel(factor(Sat), ref = "High") ~ Infl', "factor(Sat) ~ Infl"])
def test_the_sidebars_order_is_the_one_fitted(text):
    test = typed(upload(app("ordinal"), "housing.csv", HOUSING), text)
    assert test.multiselect(key="order").value == list(work_of(test).shown.model.categories)


@pytest.mark.parametrize("page", ["ordinal", "multinomial", "logistic"])
def test_a_frequency_table_opens_with_its_counts_as_weights(page):
    for test in (upload(app(page), "h.csv", HOUSING), go(upload(app("poisson"), "h.csv", HOUSING), page)):
        spec = work_of(test).spec
        assert (spec.weights, spec.weighting, "Freq" in spec.formula) == ("Freq", "frequency", False)
        assert work_of(test).shown.model.cases == 1681


def test_counts_are_weights_only_while_they_are_not_the_response():
    test = upload(app("poisson"), "kicks.csv", b"deaths,Freq\n0,109\n1,65\n2,22\n3,3\n4,1\n")
    assert work_of(test).shown.model.fit.fitted == pytest.approx(0.61)  # von Bortkiewicz's mean
    assert work_of(typed(test, "Freq ~ deaths")).spec.weights is None
    for other in (b"dose,dead,n", b"area,height,count", b"volts,amps,frequency"):
        test = upload(app("linear"), "a.csv", other + b"\n1,0,10\n2,3,12\n3,8,11\n4,9,9\n")
        assert work_of(test).source.frequencies is None


def test_an_exposure_goes_only_where_the_link_gives_it_a_meaning():
    test = app("poisson", data="insurance", formula="Claims ~ Age + offset(log(Holders))")
    for page, follows in (("linear", False), ("quasi_poisson", True), ("hurdle", True), ("tweedie", True)):
        assert ("offset" in formula(go(test, page))) == follows
        assert ("The exposure, Holders, is left out" in said(test)) != follows
    widget(go(test, "poisson"), "selectbox", "Link").set_value("sqrt").run()
    assert formula(test) == "Claims ~ Age" and "is left out" in said(test)


def version_1(**changes):
    kept, file = zipfile.ZipFile(KEPT / "version1.glmx"), io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("analysis.json", json.dumps(json.loads(kept.read("analysis.json")) | changes))
        archive.writestr("table.parquet", kept.read("table.parquet"))
    return open_analysis(file.getvalue(), "old.glmx")[0]


def test_version_1_keeps_its_clustered_errors_and_its_table_of_counts():
    def model(page, **spec):
        return {"name": page, "page": page, "spec": spec}

    old = version_1(
        steps=[{"step": "tabulate", "factors": ["Eth", "Sex"]}],
        model=model("log_linear", formula="Freq ~ Eth", family="poisson"),
        pinned=[model("linear", formula="Days ~ Eth", cluster="Age")],
    )
    assert (old.steps, old.models[0].tabulation) == ((), Tabulate(("Eth", "Sex")))
    assert old.pins[0].model.tabulation is None
    assert old.pins[0].model.spec == ModelSpec("Days ~ Eth", cluster="Age", covariance="HC0")


def test_a_file_of_version_2_opens_whole():
    analysis, table = open_analysis((KEPT / "version2.glmx").read_bytes(), "kept.glmx")
    counts, latest = analysis.models
    assert (counts.tabulation, analysis.pins[0].steps) == (Tabulate(("Eth", "Sex")), ())
    assert (analysis.view.level, analysis.view.what_if, analysis.view.marked) == (0.9, {"Eth": "N"}, ("3",))
    means = QUINE[QUINE["Days"] < 60].groupby("Eth")["Days"].mean()
    assert latest.spec.fit(prepare(table, analysis.steps)).fit.estimates == pytest.approx(
        [means["A"], means.diff()["N"]]
    )
