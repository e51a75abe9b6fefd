"""Groups in the app."""

import pytest
from driving import app, go, text_of, widget


def formula(test):
    return test.text_input(key="formula").value


def typed(test, text):
    return test.text_input(key="formula").set_value(text).run()


def press(test, label):
    return next(button for button in test.button if button.label.replace("\\", "") == label).click().run()


def test_the_mixed_page_opens_with_lme4s_figures():
    text = text_of(app("mixed"))
    for figures in ("10.5 7.21 to 13.7", "24.7 14.4 to 37.7", "5.92 3.80 to 8.75", "0.07 −0.48 to 0.69"):
        assert figures in text


def test_the_controls_and_the_formula_say_the_same():
    test = app("linear", data="sleepstudy")
    test.multiselect(key="groups").set_value(["Subject"]).run()
    test.multiselect(key="slopes-0").set_value(["time in the study"]).run()
    assert formula(test) == "Reaction ~ Days + (Days | Subject)"
    widget(test, "toggle", "A group's effects are correlated").set_value(False).run()
    assert formula(test) == "Reaction ~ Days + (Days || Subject)"
    test.multiselect(key="predictors").set_value([]).run()
    assert formula(test) == "Reaction ~ 1 + (1 | Subject)"
    assert typed(test, "Reaction ~ Days").multiselect(key="groups").value == []


def test_only_a_column_that_varies_within_groups_is_offered_a_slope():
    assert app("mixed", data="wheeze").multiselect(key="slopes-0").options == ["age"]


def test_a_what_if_is_for_a_typical_a_known_or_a_new_group():
    """By lme4, Subject 309 has 211.006 + 1.848 Days, and the typical one 251.405 + 10.467 Days."""
    test = app("mixed")
    assert "Mean reaction time (ms) 293 95% interval 275 to 311" in text_of(test)
    assert "Mean reaction time (ms) 218 " in text_of(test.selectbox(key="whose").set_value("Subject 309").run())
    assert "Mean reaction time (ms) 293 95% interval 21" in text_of(test.selectbox(key="whose").set_value("new").run())


def test_an_odds_ratio_is_within_a_group_and_the_populations_is_given_too():
    """geepack's estimates for ohio, under exchangeable correlation, are −0.113 for age and 0.265 for smoke."""
    text = text_of(app("mixed", data="wheeze"))
    assert "0.839 times the odds of wheeze, within the same child" in text
    assert "averaged over the whole population, the odds ratio is 0.89" in text


def test_a_variance_of_zero_has_a_button_for_the_simpler_model():
    test = typed(app("logistic", data="birthwt"), "low ~ lwt + smoke + (1 | age)")
    assert "differ no more than chance" in text_of(test)
    assert formula(press(test, "Leave out (1 | age)")) == "low ~ lwt + smoke"


@pytest.mark.parametrize(
    ("button", "fitted"),
    [("Use the negative binomial family", "mixed model"), ("Cluster the errors by patient", "clustered by subject")],
)
def test_a_family_without_groups_offers_what_can_take_them(button, fitted):
    test = typed(app("quasi_poisson", data="epilepsy"), "y ~ trt + (1 | subject)")
    assert "takes no random terms" in test.error[0].value
    assert fitted in text_of(press(test, button))


def test_groups_follow_to_another_page_as_far_as_it_allows():
    test = typed(app("poisson", data="epilepsy"), "y ~ trt + (1 | subject)")
    assert formula(go(test, "negative_binomial")) == "y ~ trt + (1 | subject)"
    assert "clustered by subject" in text_of(go(test, "quasi_poisson"))


def test_groups_take_the_place_of_clustered_errors():
    test = app("poisson", data="epilepsy")
    widget(test, "selectbox", "Clustered by").set_value("subject").run()
    test.multiselect(key="groups").set_value(["subject"]).run()
    assert not test.error
    assert test.session_state["workspace"].spec.cluster is None


def test_the_mixed_page_finds_the_groups_of_a_model_that_had_none():
    test = typed(app("poisson", data="epilepsy"), "y ~ period")
    assert formula(go(test, "mixed")) == "y ~ period + (1 | subject)"
