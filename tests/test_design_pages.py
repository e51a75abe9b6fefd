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


def test_a_status_with_three_values_is_still_no_predictor():
    table = pd.read_csv("tests/reference/data/lung.csv")
    table["status"] = table["status"].map({1: "alive", 2: "dead"}).mask(table.index < 9, "moved")
    assert formula(upload(app("time_to_event"), "t.csv", table)).startswith('Surv(time, status == "dead")')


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


def test_limits_lead_to_a_censored_model_and_no_other_passes():
    table = pd.read_csv("tests/reference/data/airquality.csv").dropna()[["Ozone", "Temp"]]
    table["Ozone"] = table["Ozone"].astype(str).mask(table["Ozone"] < 14, "<14")
    test = widget(upload(app("data"), "t.csv", table), "button", "Read as censored").click().run()
    widget(test.selectbox(key="data-response").set_value("Ozone").run(), "button", "Fit this model").click().run()
    assert work_of(test).spec.family == "lognormal" and work_of(test).spec.formula.startswith("Surv(Ozone, Ozone")
    go(test, "gamma").text_input(key="formula").set_value("Ozone ~ Temp").run()
    assert f"only a limit in {(table['Ozone'] == '<14').sum()} rows" in text_of(test)
    widget(test, "button", "Treat the limits as censored").click().run()
    assert work_of(test).spec.formula.startswith("Surv(Ozone, Ozone")


def test_the_data_page_sends_a_time_with_a_status_to_its_page():
    test = upload(app("data"), "t.csv", pd.read_csv("tests/reference/data/lung.csv"))
    assert "Time to event. It seems" in text_of(test.selectbox(key="data-response").set_value("time").run())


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
