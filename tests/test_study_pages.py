"""The study in the app: from a raw file to its answer, and through Undo, steps, links, files, lessons and reports."""

import pytest
from driving import ROOT, app, go, said, text_of, upload, widget, work_of
from reading_lessons import opened
from test_study import BIRTHS, villages

from glmcore import InputError, Study
from glmcore.cli import main
from glmcore.datasets import example_study
from glmcore.preparation.steps import Drop
from glmcore.study import Fact
from glmcore.ui.controls.files import saved_analysis_bytes
from glmcore.ui.panels.trail import trail_steps
from glmcore.ui.session.change_data import set_steps

TRIAL = villages().assign(age=lambda table: table.index * 37 % 50 + 20.5)
MIXED = "y ~ treated + (1 | village)"


def press(test, label):
    return widget(test, "button", label).click().run()


def asked(table=TRIAL, effect="treated"):
    test = upload(app("data"), "trial.csv", table)
    test.selectbox(key="data-response").set_value("y").run()
    return press(test.selectbox(key="data-effect").set_value(effect).run(), "Fit this model")


def test_a_reply_changes_the_study_and_the_model_in_one_edit_which_every_page_and_file_keeps():
    work = work_of(test := go(asked(), "linear"))
    assert work.spec.formula == "y ~ treated" and "No fault found" not in text_of(test) and ", so far." in text_of(test)
    assert "takes as given that rows with the same village belong together" in text_of(press(test, "Yes"))
    assert work.spec.formula == MIXED and "after allowing for grouping by village" in text_of(test)
    assert not trail_steps(work)[-1].suggested
    assert "the statement “rows with the same village belong together” is removed" in said(press(test, "Undo"))
    assert (work.spec.formula, work.study.groups) == ("y ~ treated", ())
    study = work_of(press(test, "Redo")).study
    assert work_of(upload(app("data"), "a.glmx", saved_analysis_bytes(work))).study == study
    assert "model and study" in said(upload(test, "trial.csv", TRIAL[1:])) and work.study == study
    set_steps(work, (Drop(("village",)),))
    assert not work.study.groups and "the study no longer says" in work.notice.text
    set_steps(work, ())
    assert (work.study, work.spec.formula) == (study, MIXED)


def test_what_is_not_known_shows_both_ways_and_can_be_asked_again():
    test = press(go(asked(), "linear"), "I don't know")
    assert "Not known. If rows with the same village belong together, treated" in text_of(test)
    press(test, "These are no groups")
    assert work_of(test).study.denied == (Fact("groups", "village"),) and "Not known" not in text_of(test)
    test.session_state["fold-study"] = True
    next(button for button in test.run().button if (button.key or "").startswith("forget")).click().run()
    assert "Do its rows belong together?" in text_of(test)


def test_a_model_page_asks_for_the_aim_until_it_is_given_or_skipped():
    test = upload(app("linear"), "trial.csv", TRIAL[["age", "treated", "village", "y"]])
    assert "What do you want to know?" not in text_of(press(test, "Skip"))
    press(test, "Undo").selectbox(key="data-effect").set_value("treated").run()
    assert work_of(test).spec.formula == "y ~ treated" and "What do you want to know?" not in text_of(test)
    test.text_input(key="formula").set_value("y ~ age").run()
    assert "The model leaves out treated" in text_of(test)
    assert work_of(press(test, "Add treated")).spec.formula == "y ~ age + treated"


def test_a_code_is_mended_by_a_step():
    test = go(asked(TRIAL.drop(columns="village").assign(age=TRIAL["age"].mask(TRIAL.index < 9, 999)), "age"), "linear")
    work = work_of(press(test, "Read 999 as missing"))
    assert (len(work.analysis.steps), work.shown.model.n, work.spec.ranges) == (1, 151, ())


def test_an_example_asks_nothing_and_its_effect_leads_and_a_link_keeps_a_change():
    test = app("logistic", data="birthwt")
    text = text_of(test)
    assert "study" not in test.query_params and not [b for b in test.button if (b.key or "").startswith("reply")]
    assert "A clear effect. Smoking (smoker vs non-smoker) is associated with 2.87 times" in text
    assert text.index("smoking smoker vs non-smoker") < text.index("Intercept")
    widget(test, "selectbox", "Add a fact").set_value("confounders")
    widget(test, "selectbox", "Column").set_value("ht")
    test.session_state["fold-study"] = True
    widget(test.run(), "button", "Add, and allow for it").click()
    test.session_state["fold-study"] = True
    work = work_of(test.run())
    again = work_of(app("logistic", **test.query_params))
    assert work.spec.formula.endswith("+ ht") and again.study == work.study != example_study("birthwt")
    assert "could not be opened" in said(app("logistic", data="birthwt", study='{"groups": 3}'))


def test_saved_files_of_every_version_have_their_study():
    def study(version):
        content = (ROOT / f"tests/kept/version{version}.glmx").read_bytes()
        return work_of(upload(app("data"), "kept.glmx", content)).analysis.study

    said_of_it = study(4)
    assert (said_of_it.effects, said_of_it.groups, said_of_it.unsure) == (
        ("treated",),
        ("village",),
        (Fact("confounders", "age"),),
    )
    assert study(3) in (Study(), example_study("quine"))


def test_a_lesson_gives_the_study_of_its_table():
    deck = opened((ROOT / "tests/kept/version3.md").read_text("utf-8"))
    assert deck.study("pooled") == Study(("Days",), ("Subject",), is_complete=True)
    with pytest.raises(InputError, match="Line 3: The study names Dayz"):
        opened("# T\nversion: 3\nstudy sleepstudy: effects = Dayz\n## S\nmodel m: Reaction ~ Days; data = sleepstudy")
    assert opened("# T\nversion: 2\nstudy design: blocks\n## S\nText.").lesson.about == "study design: blocks"


def test_the_report_command_allows_for_the_study_and_leads_with_its_answer(tmp_path, capsys):
    TRIAL.to_csv(file := tmp_path / "trial.csv", index=False)
    arguments = ["report", str(file), "--formula", "y ~ age + treated", "-o", str(report := tmp_path / "r.html")]
    main([*arguments, "--study", "effects = treated; groups = village"])
    text = report.read_text("utf-8")
    assert "y ~ age + treated + (1 | village)" in capsys.readouterr().out
    assert text.index("after adjusting for age, and allowing for grouping by village") < text.index("trial.csv has")
    assert "The aim was to measure the effect of treated. We took it as given that rows with the same village" in text
    assert "no test of the residuals chose them" in text
    with pytest.raises(SystemExit):
        main([*arguments, "--study", "groups = town"])
    assert "names town" in capsys.readouterr().err


def test_a_beginner_goes_from_a_file_to_the_answer_without_scrolling(visit):
    visitor = visit(viewport={"width": 1280, "height": 800})
    visitor.upload("births.csv", BIRTHS.to_csv(index=False).encode())
    visitor.shows("What do you want to know?")
    visitor.pick("Column to explain", "What affects low")
    visitor.pick("Effect in question", "The effect of smoke")
    visitor.press("Fit this model")
    visitor.shows("2.02 times the odds of low (95% interval 1.082 to 3.80", ".effect-answer")  # as R's confint gives
    box = visitor.page.locator(".effect-answer").bounding_box()
    term = visitor.page.locator(".effect-answer .defined", has_text="odds")
    term.focus()
    assert box["y"] + box["height"] < 800 and "probability" in term.evaluate(
        "e => getComputedStyle(e, '::after').content"
    )
