"""Censoring, matched sets and repeated measures in the app."""

import pandas as pd
from driving import app, go, text_of, upload, widget, work_of

from glmcore.ui.components.widgets import NOTHING


def formula(test):
    return test.text_input(key="formula").value


def test_the_time_to_event_page_asks_which_rows_ended():
    test = app("time_to_event")
    assert formula(test) == 'Surv(days, status == "dead") ~ sex + ecog + age'
    test.selectbox(key="status").set_value(NOTHING).run()
    assert formula(test) == "days ~ sex + ecog + age"
    test.selectbox(key="status").set_value("status").run()
    assert formula(test) == 'Surv(days, status == "dead") ~ sex + ecog + age'


def test_an_uploaded_study_opens_with_its_status():
    test = upload(app("time_to_event"), "lung.csv", pd.read_csv("tests/reference/data/lung.csv"))
    assert formula(test).startswith("Surv(time, status")
    assert "hazard" in text_of(test)


def test_a_censored_time_is_never_carried_to_a_page_that_would_take_the_living_for_dead():
    test = app("time_to_event")
    test.multiselect(key="predictors").set_value(["sex"]).run()
    assert not formula(go(test, "gamma")).startswith("days ~")


def test_a_floor_is_chosen_on_the_linear_page():
    test = app("linear", data="affairs")
    widget(test, "selectbox", "Floor").set_value(NOTHING).run()
    assert formula(test).startswith("affairs ~")
    widget(test, "selectbox", "Floor").set_value(0.0).run()
    assert formula(test).startswith('Surv(affairs, affairs > 0, type = "left") ~')


def test_matched_sets_change_the_odds_ratio():
    """For infert, clogit gives 7.29 for each spontaneous abortion, and glm 3.31."""
    test = app("logistic", data="infertility")
    assert "7.29" in text_of(test) and "76 of 83 matched sets" in text_of(test)
    assert "3.31" in text_of(widget(test, "multiselect", "Matched sets").set_value([]).run())


def test_groups_become_repeated_measures_and_back():
    test = app("mixed", data="milk")
    widget(test, "selectbox", "Repeated over").set_value("week").run()
    assert work_of(test).spec.correlation == "ar1(week | cow)" and "(1 | cow)" in formula(test)
    widget(test, "selectbox", "Correlation").set_value("ar1").run()
    assert "(1 | cow)" not in formula(test)
    widget(test, "selectbox", "Repeated over").set_value(NOTHING).run()
    assert work_of(test).spec.correlation is None and formula(test).endswith("(1 | cow)")
