"""Every page on every example, and the controls, through AppTest."""

import pytest
from driving import app, go, some, text_of, widget
from scipy import stats

from glmcore.datasets import examples
from glmcore.explain.numbers import number
from glmcore.ui.app.page import model_pages


def formula(test):
    return test.text_input(key="formula").value


def test_start_leads_to_every_model_page():
    test = app()
    assert not test.exception
    assert {link.proto.page for link in test.get("page_link")} >= set(model_pages())


@pytest.mark.parametrize("page", model_pages())
def test_every_page_takes_its_own_examples_and_others(page):
    test = app(page)
    assert model_pages()[page].example == test.selectbox(key="data").value
    assert sum(page in example.models for example in examples().values()) >= 2
    others = some(examples(), 5, list(model_pages()).index(page))
    for name, example in examples().items():
        if page not in example.models and name not in others:
            continue
        test.selectbox(key="data").set_value(name).run()
        assert not test.exception, (name, test.exception)
        if page in example.models:
            assert not test.error, (name, test.error[0].value)
            assert formula(test) == example.models[page]["formula"]
            assert "Coefficients" in text_of(test)
        else:
            assert any(words in text_of(test) for words in ("Rows used", "In what order")) or test.error or test.info


def test_raw_rows_are_counted_into_a_table_and_come_back_as_rows():
    test = app("log_linear", data="hair_and_eyes")
    test.selectbox(key="data").set_value("quine").run()
    test.multiselect(key="factors").set_value(["Eth", "Sex"]).run()
    assert formula(test) == "Freq ~ Eth + Sex"
    expected = stats.chi2_contingency([[38, 31], [42, 35]], correction=False, lambda_="log-likelihood").statistic
    assert f"G² = {number(expected)} on 1 df" in text_of(test)
    widget(test, "slider", "From independence to saturated").set_value(2).run()
    assert "Saturated" in text_of(test)
    assert "Rows used 146" in text_of(go(test, "poisson"))


def test_a_remedy_shows_before_and_after_and_can_be_undone():
    test = app("linear", data="airquality", formula="Ozone ~ Wind", range="Wind:2:20")
    test.session_state["tab"] = "Checks"
    test.run().button(key="cure-linearity-0").click().run()
    assert formula(test) != "Ozone ~ Wind"
    assert "AIC" in text_of(test) and "→" in text_of(test)
    assert widget(test, "slider", "Range of wind speed (mph)").value == (2, 20)
    widget(test, "button", "Undo this").click().run()
    assert formula(test) == "Ozone ~ Wind"
    assert "→" in text_of(test.button(key="remedy-0").click().run())
    assert "→" not in text_of(go(test, "poisson"))


def test_compare_gives_pscls_aics():
    test = app("poisson", data="articles", formula="art ~ .")
    test.button(key="pin").click().run()
    go(test, "negative_binomial").button(key="pin").click().run()
    go(test, "compare")
    assert "3,314.1" in text_of(test) and "3,135.9" in text_of(test) and "boundary" in text_of(test)
    for tab, words in (
        ("Does my conclusion depend on the model?", "Hurdle Poisson"),
        ("Add and drop terms", "Drop one"),
    ):
        test.session_state["compare-tab"] = tab
        assert words in text_of(test.run())


def test_an_upload_keeps_its_model_while_an_example_is_open():
    test = app("poisson")
    test.file_uploader[0].set_value(("mine.csv", b"a,b,y\n1,5,0\n2,3,2\n4,4,3\n6,9,7\n", "text/csv")).run()
    test.text_input(key="formula").set_value("y ~ log(a)").run()
    mine = test.selectbox(key="data").value
    test.selectbox(key="data").set_value("sprays").run()
    assert formula(test.selectbox(key="data").set_value(mine).run()) == "y ~ log(a)"


def test_the_smooth_page_keeps_the_family_and_bends_the_predictors():
    test = go(app("logistic", data="birthwt", formula="low ~ lwt + smoke"), "smooth")
    assert (formula(test), widget(test, "selectbox", "Family").value) == ("low ~ s(lwt) + smoke", "binomial")


def test_the_beetles_odds_ratio_is_given_for_a_readable_step():
    test = app("logistic")
    assert "dose per 0.01 log₁₀ mg/l 1.41" in text_of(test)
    widget(test, "number_input", "Step of dose (log₁₀ mg/l)").set_value(1.0).run()
    assert "dose per 1 log₁₀ mg/l 7.65×10¹⁴" in text_of(test)


def test_controls_write_the_formula():
    test = app("poisson")
    test.multiselect(key="predictors").set_value(["year", "law"]).run()
    widget(test, "selectbox", "year").set_value("polynomial").run()
    widget(test, "slider", "Degree for year").set_value(3).run()
    widget(test, "selectbox", "Reference level of seat belt law").set_value("in force").run()
    widget(test, "selectbox", "Exposure").set_value("distance").run()
    assert formula(test) == 'killed ~ poly(year, 3) + relevel(factor(law), ref = "in force") + offset(log(distance))'
    assert "law: before vs in force" in text_of(test)


@pytest.mark.parametrize("page", ["poisson", "hurdle", "zero_inflated", "tweedie"])
def test_a_predictor_can_be_made_the_exposure(page):
    test = app(page, data="insurance", formula="Claims ~ Age + Holders")
    assert formula(test.selectbox(key="exposure").set_value("Holders").run()) == "Claims ~ Age + offset(log(Holders))"


def test_the_zero_part_has_the_exposure_that_suits_its_family_in_any_order_of_edits():
    def without_zero_predictors(test):
        return test.multiselect(key="zero-predictors").set_value([]).run()

    def with_exposure(test):
        return test.selectbox(key="exposure").set_value("Holders").run()

    def start():
        return app("hurdle", data="insurance", formula="Claims ~ Age")

    in_both = "Claims ~ Age + offset(log(Holders)) | 1 + offset(log(Holders))"
    assert formula(with_exposure(without_zero_predictors(start()))) == in_both
    test = without_zero_predictors(with_exposure(start()))
    assert formula(test) == in_both
    go(test, "zero_inflated")
    assert formula(test) == "Claims ~ Age + offset(log(Holders)) | 1"
    go(test, "hurdle")
    assert formula(test) == in_both


def test_the_formula_sets_the_controls():
    test = app("poisson")
    test.text_input(key="formula").set_value("killed ~ ns(petrol, df = 4) * law + offset(log(distance))").run()
    assert test.multiselect(key="predictors").value == ["petrol", "law"]
    assert widget(test, "multiselect", "Interactions").value == ["ns(petrol, df = 4):law"]
    assert widget(test, "slider", "Spline df for petrol price").value == 4
    assert widget(test, "selectbox", "Exposure").value == "distance"


def test_choosing_the_other_event_inverts_the_odds_ratio():
    test = app("logistic", data="rust")
    assert "0.0741" in text_of(test)  # (1/9) / (6/4)
    test.selectbox(key="event").set_value("no").run()
    assert "13.5" in text_of(test)


def test_dropped_rows_are_counted_with_their_reason():
    test = app("gamma")
    assert "Rows used 111 dropped 42 missing Ozone or Solar.R" in text_of(test)
    widget(test, "slider", "Range of temperature (°F)").set_value((70.0, 97.0)).run()
    assert "32 out of range" in text_of(test)


def test_figures_that_mean_nothing_are_not_shown():
    assert "AIC – needs a likelihood" in text_of(app("quasi_poisson"))
    separated = text_of(app("logistic", data="endometrial"))
    assert "Dispersion – for 0/1 rows" in separated
    assert "neovasculation no finite estimate –" in separated


def test_a_fit_that_fails_says_so_in_place_of_its_numbers():
    shown = text_of(app("logistic", data="pines", link="identity"))
    assert "No estimates are given" in shown
    assert "Coefficients" not in shown


def test_a_formula_that_cannot_be_read_stays_in_its_box():
    test = app("linear")
    test.text_input(key="formula").set_value("prestige ~ education +").run()
    assert "ends too soon" in test.error[0].value
    assert formula(test) == "prestige ~ education +"
    assert test.multiselect(key="predictors").value == ["education", "income", "type"]


@pytest.mark.parametrize(
    "query",
    [
        {"data": "../app"},
        {"data": "vans", "range": "year:a"},
        {"data": "vans", "v": "9"},
        {"data": "vans", "family": "x"},
    ],
)
def test_a_damaged_link_says_so(query):
    test = app("poisson", **query)
    assert "could not be opened" in test.warning[0].value
    assert "Coefficients" in text_of(test)


def test_a_smooth_of_completely_separated_rows_has_no_smoothness_to_set():
    test = app("smooth", data="trees", formula="I(Girth > 12) ~ s(Girth)", family="binomial")
    assert not test.exception
    assert "no finite estimate" in text_of(test)
    assert [slider.label for slider in test.slider] == [r"Range of diameter \(in\)"]


def test_alternatives_that_differ_only_in_the_link_of_a_zero_part_are_told_apart():
    test = go(app("hurdle", data="articles", formula="art ~ ment", family="hurdle_poisson", link="probit"), "compare")
    test.session_state["compare-tab"] = "Does my conclusion depend on the model?"
    assert {"Hurdle Poisson", "Hurdle Poisson, probit zero part"} <= {button.label for button in test.run().button}


def test_the_weights_control_asks_what_they_are_and_a_survey_has_no_aic():
    test = app("logistic", data="birthwt", formula="low ~ smoke", weights="lwt")
    assert "prior weights mother's weight" in text_of(test)
    widget(test, "selectbox", "What are these weights?").set_value("sampling").run()
    widget(test, "selectbox", "Strata").set_value("race").run()
    assert "survey errors (strata race)" in text_of(test) and "not with sampling weights" in text_of(test)
    widget(test, "selectbox", "Weights").select_index(0).run()
    assert not test.error and "the model's own errors" in text_of(test)
