"""Input that leaves before the answer to the last has come, in Chromium with a slow network and processor."""

import random
import re

from driving import slow

FIT = "dl.headline dd.value"


def click_twice(visitor, control, pause):
    control.click()
    visitor.page.wait_for_timeout(pause)
    visitor.page.mouse.down()
    visitor.page.mouse.up()


@slow
def test_a_walk_of_quick_input_keeps_the_formula_with_its_results(visit):
    visitor, rng = visit("poisson?data=quine"), random.Random(0)
    page, fits = visitor.page, {}
    for formula, label in {"Days ~ Eth": "ethnicity", "Days ~ Sex": "sex", "Days ~ Lrn": "learner"}.items():
        visitor.type_formula(formula)
        visitor.shows(label, "table.coefficients")
        fits[formula] = visitor.text(FIT)

    def reaches(formula):
        visitor.until(lambda: (visitor.text("h1"), visitor.text(FIT)) == ("Poisson", fits[formula]))
        assert (visitor.formula(), visitor.text(FIT)) == (formula, fits[formula])

    undo = page.locator(".st-key-undo button")
    place = undo.bounding_box()
    visitor.go("Counts", "Quasi-Poisson")
    visitor.slow_down(500, cpu=2)
    click_twice(visitor, undo, 300)  # the second click comes from a page that has been left
    reaches("Days ~ Eth")
    assert "Undo: " in visitor.text(".st-key-notice") and undo.bounding_box() == place

    box, fold = page.locator(".st-key-formula input"), page.get_by_text("Family and link")
    for formula in ("Days ~ Lrn", "Days ~ Sex"):
        box.fill(formula)
        box.press("Enter")
        page.wait_for_timeout(rng.choice([30, 300]))
        fold.click()  # which sends the old address, and the old predictors
        reaches(formula)


@slow
def test_arrow_keys_and_handles_that_meet(visit):
    visitor = visit("linear?data=stopping&formula=dist+~+poly(speed,+1)&range=speed:25:25")
    handle = visitor.page.get_by_test_id("stSliderThumbValue").first.locator("..").bounding_box()
    visitor.drag("range", -0.9)
    visitor.shows("Coefficients")
    assert visitor.page.get_by_test_id("stSliderThumbValue").first.bounding_box()["x"] < handle["x"] - 100
    visitor.slow_down(300, cpu=2)
    visitor.page.locator("[class*=st-key-size-] input").focus()
    for pause in (20, 150, 400, 0):
        visitor.page.keyboard.press("ArrowRight")
        visitor.page.wait_for_timeout(pause)
    visitor.until(lambda: visitor.page.locator("table.coefficients tbody tr").count() == 6)
    assert visitor.formula() == "dist ~ poly(speed, 5)"


def test_a_label_that_changes_is_not_sent_back(visit):
    visitor = visit("poisson?data=quine")
    visitor.page.get_by_text("Weights and errors").click()
    visitor.settle()
    visitor.pick("Clustered by", "Age: form")
    visitor.page.get_by_role("tab", name="Effects").click()
    visitor.settle()
    assert visitor.page.get_by_role("combobox", name=re.compile("Standard errors")).input_value() == "Clustered, CR2"
    assert "covariance" not in visitor.page.url and visitor.text(FIT)
