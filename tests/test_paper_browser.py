"""From a fit to a paper: validate it, compare it, and take the results away."""

import io

import pandas as pd
import pytest
from driving import app, go, slow, text_of
from test_export_files import words

import glmcore
from glmcore.datasets import load_example
from glmcore.ui.app.page import model_pages

BIRTHS = load_example("birthwt")
OVERFITTED = "low ~ (age + lwt + smoke + ftv)^2 + ui"


def saved(visitor, label):
    with visitor.page.expect_download(timeout=60_000) as started:
        visitor.page.get_by_role("button", name=label, exact=True).last.click()
    return started.value.path().read_bytes()


def tab(visitor, name):
    visitor.page.keyboard.press("Escape")
    visitor.page.get_by_role("tab", name=name).click()
    visitor.settle()


@slow
def test_a_validation_and_means_reach_the_report_under_the_model_that_made_them(visit):
    visitor, fitted, new = visit("logistic"), BIRTHS[::2], BIRTHS[1::2]
    visitor.upload("first.csv", fitted.to_csv(index=False).encode())
    visitor.shows("95 rows")
    visitor.type_formula(OVERFITTED)
    tab(visitor, "Prediction")
    visitor.page.get_by_text("Validation", exact=True).click()
    visitor.shows("On new rows, the AUC falls from")
    visitor.page.get_by_text("A second file").click()
    file = {"name": "second.csv", "mimeType": "text/csv", "buffer": new.to_csv(index=False).encode()}
    visitor.page.locator("[class*=st-key-new-rows] input[type=file]").set_input_files(file)
    wanted = glmcore.validate(glmcore.fit(OVERFITTED, fitted, "binomial"), new)
    told = f"On the new rows, the AUC falls from {wanted.apparent['auc']:.2f} to {wanted.estimate['auc']:.2f}"
    visitor.shows(told)
    benefit = visitor.picture("benefit")
    visitor.drag("threshold", 0.2)
    visitor.until(lambda: visitor.picture("benefit") != benefit)
    visitor.page.locator(".st-key-fold-save summary").click()
    pd.testing.assert_frame_equal(pd.read_csv(io.BytesIO(saved(visitor, "CSV")), index_col=0), wanted)
    visitor.press("Add all 5")
    visitor.shows("5 items added", "body")

    tab(visitor, "Effects")
    visitor.type_formula("low ~ smoke * ui")
    visitor.page.get_by_text("Means and contrasts").click()
    visitor.shows("smoke: 1 / 0, at ui = 1")
    visitor.press("Add to the report")
    tab(visitor, "Paper")
    visitor.shows("Chart: ROC curve · from another model")
    own, _, others = words(saved(visitor, "Word report")).partition("From another model")
    assert "Marginal means by ui and smoke" in own and told not in own
    assert others.lstrip().startswith(OVERFITTED) and told in others


def on_tab(test, name, **choices):
    for key, value in ({"tab": name} | choices).items():
        test.session_state[key] = value
    assert not test.run().exception
    return text_of(test)


def test_every_model_page_validates_its_example():
    test = app("linear")
    for page in model_pages():
        shown = on_tab(
            go(test, page),
            "Prediction",
            **{"prediction-view": "Validation", "validate-by-cross-validation": "hold-out"},
        )
        assert test.info or ("Apparent Validated" in shown and "nan" not in shown.split()), page


def test_contrasts_of_an_ordinal_model_name_both_variables():
    shown = on_tab(app("ordinal", data="housing"), "Effects", **{"effects-view": "Means and contrasts"})
    assert "influence: Medium − Low, for satisfaction = Low" in shown


def test_the_mosaic_is_among_the_charts_to_save():
    on_tab(test := app("log_linear"), "Paper")
    assert test.selectbox(key="export-chart").value == "Mosaic"


def compared(test, name):
    test.session_state["compare-tab"] = name
    assert not test.run().exception
    return text_of(test)


def test_compare_marks_the_best_and_concludes():
    test = app("linear", data="trees", formula="Volume ~ Girth")
    test.button(key="pin").click().run().text_input(key="formula").set_value("log(Volume) ~ log(Girth)").run()
    shown = compared(go(test.button(key="pin").click().run(), "compare"), "Pinned models")
    assert "B (best) 31 3 " in shown and "The evidence strongly prefers B" in shown and "scale of Volume" in shown


@pytest.mark.parametrize(
    ("page", "query", "told"),
    [
        ("tweedie", {"data": "claims", "formula": "cost ~ age"}, "Tweedie: Its AIC cannot be compared"),
        ("multinomial", {}, "There is no telling"),
    ],
)
def test_the_models_behind_a_conclusion_are_counted_and_blanks_explained(page, query, told):
    test = app(page, **query).button(key="pin").click().run()
    assert told in compared(go(test, "compare"), "Does my conclusion depend on the model?")


@slow
def test_stepwise_waits_to_be_asked():
    test = go(app("logistic", data="birthwt", formula=OVERFITTED).button(key="pin").click().run(), "compare")
    assert "ignore the search" not in compared(test, "Add and drop terms")
    test.button(key="search").click()
    assert "ignore the search" in compared(test, "Add and drop terms")
