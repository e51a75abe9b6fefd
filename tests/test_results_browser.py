"""What a model page shows can be read and pressed, on a laptop and on a phone."""

import pandas as pd
import pytest
from driving import slow, some

from glmcore.datasets import load_example

LAPTOP = {"viewport": {"width": 1280, "height": 800}}
PHONE = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}
BIRTHS = "logistic?data=birthwt&formula=low~age%2Blwt%2Bfactor(race)%2Bsmoke%2Bht%2Bui%2Bptl%2Bftv"


@slow
def test_an_ordinal_curve_along_a_factor_follows_a_refit(visit):
    visitor = visit("ordinal?data=housing&formula=Sat~Infl&weights=Freq")
    before = visitor.picture("curve")
    visitor.type_formula("Sat ~ Infl + Type")
    visitor.until(lambda: visitor.picture("curve") != before)


@pytest.mark.parametrize("screen", some([LAPTOP, PHONE], 2, 1))
def test_a_real_click_on_change_opens_it(visit, screen):
    visitor = visit(BIRTHS, **screen)
    visitor.page.locator(".st-key-curve").hover()
    box = visitor.page.get_by_text("Change", exact=True).bounding_box()
    visitor.page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    visitor.shows("Along", "body")


def test_a_laptop_shows_the_estimates_and_whole_rows(visit):
    visitor = visit(f"{BIRTHS}&link=probit&covariance=HC3", **LAPTOP)
    visitor.shows("Binomial, probit link, HC3 robust errors", ".coefficient-panel")
    table = visitor.page.locator(".coefficient-panel .scroll")
    assert table.evaluate("box => box.scrollHeight <= box.clientHeight + 1 && box.scrollWidth <= box.clientWidth + 1")
    assert "Estimate per 1" in visitor.text(".coefficients") and "visits to a doctor" not in visitor.text(
        ".coefficients"
    )
    visitor.page.locator(".coefficient-panel summary").click()
    assert "visits to a doctor per 1" in visitor.text(".coefficients")


def test_a_phone_shows_every_button_of_the_checks(visit):
    visitor = visit(BIRTHS, **PHONE)
    visitor.page.get_by_role("tab", name="Checks").click()
    visitor.shows("Not checked")
    boxes = [button.bounding_box() for button in visitor.page.get_by_role("tabpanel").locator("button:visible").all()]
    assert max(box["x"] + box["width"] for box in boxes) <= 390


@slow
def test_the_ordinal_page_asks_for_an_order_that_the_names_do_not_show(visit):
    visitor = visit("ordinal")
    table = load_example("wine")[["temp", "rating"]].astype(str)
    table["rating"] = pd.Series(table["rating"]).map({"none": "mu", "slight": "mu", "some": "alpha"}).fillna("zeta")
    visitor.upload("wine.csv", table.to_csv(index=False).encode())
    visitor.shows("In what order do the levels of rating run?")
    assert not visitor.page.locator(".coefficient-panel").count()
    for level in ("mu", "alpha"):
        visitor.page.locator(".st-key-asked-order input").click()
        visitor.page.get_by_role("option", name=level).click()
        visitor.page.keyboard.press("Escape")
        visitor.settle()
    visitor.page.get_by_role("button", name="Use this order").click()
    visitor.shows("mu | alpha", ".coefficient-panel")


def hold_and_move(visitor, shares):
    slider = visitor.page.locator("[class*='st-key-range-'] .stSlider").first
    handle = slider.get_by_test_id("stSliderThumbValue").first.locator("..").bounding_box()
    x, y, width = handle["x"] + handle["width"] / 2, handle["y"] + handle["height"] / 2, slider.bounding_box()["width"]
    visitor.page.mouse.move(x, y)
    visitor.page.mouse.down()
    for share in shares:
        before = visitor.text(".coefficients"), visitor.picture("curve")
        visitor.page.mouse.move(x + share * width, y, steps=3)
        visitor.until(lambda was=before: visitor.text(".coefficients") != was[0] and visitor.picture("curve") != was[1])


def test_the_table_and_the_curve_follow_a_drag_which_is_one_edit(visit):
    visitor = visit("gamma?data=airquality")
    start, address = visitor.text(".coefficients"), visitor.page.url
    hold_and_move(visitor, [0.2, 0.4])
    held = visitor.text(".coefficients")
    assert visitor.page.url == address
    visitor.page.mouse.up()
    visitor.shows("out of range", ".headline")
    assert visitor.text(".coefficients") == held
    visitor.page.locator(".st-key-undo button").click()
    visitor.until(lambda: visitor.text(".coefficients") == start)


def test_a_drag_that_ends_where_it_began_leaves_no_preview(visit):
    visitor = visit("gamma?data=airquality")
    start = visitor.text(".coefficients")
    hold_and_move(visitor, [0.4])
    visitor.page.mouse.move(0, 300, steps=1)
    visitor.page.mouse.up()
    visitor.until(lambda: visitor.text(".coefficients") == start)
