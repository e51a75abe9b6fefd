"""What a model page shows can be read and pressed, on a laptop and on a phone."""

import pandas as pd
import pytest

from glmcore.datasets import load_example

LAPTOP = {"viewport": {"width": 1280, "height": 800}}
PHONE = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}
BIRTHS = "logistic?data=birthwt&formula=low~age%2Blwt%2Bfactor(race)%2Bsmoke%2Bht%2Bui%2Bptl%2Bftv"


def test_an_ordinal_curve_along_a_factor_follows_a_refit(visit):
    visitor = visit("ordinal?data=housing&formula=Sat~Infl&weights=Freq")
    before = visitor.picture("curve")
    visitor.type_formula("Sat ~ Infl + Type")
    visitor.until(lambda: visitor.picture("curve") != before)


@pytest.mark.parametrize("screen", [LAPTOP, PHONE])
def test_a_real_click_on_change_opens_it(visit, screen):
    visitor = visit(BIRTHS, **screen)
    visitor.page.locator(".st-key-curve").hover()
    box = visitor.page.get_by_role("button", name="Change", exact=False).first.bounding_box()
    visitor.page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    visitor.shows("Along", "body")


def test_a_laptop_shows_the_estimates_and_whole_rows(visit):
    visitor = visit(f"{BIRTHS}&link=probit&covariance=HC3", **LAPTOP)
    visitor.shows("Binomial, probit link, HC3 robust errors", ".coefficient-panel")
    table = visitor.page.locator(".coefficient-panel .scroll")
    assert table.evaluate("box => box.scrollHeight <= box.clientHeight + 1 && box.scrollWidth <= box.clientWidth + 1")
    assert "Estimate per 1" in visitor.text(".coefficients") and "ftv" not in visitor.text(".coefficients")
    visitor.page.locator(".coefficient-panel summary").click()
    assert "ftv per 1" in visitor.text(".coefficients")


def test_a_phone_shows_every_button_of_the_checks(visit):
    visitor = visit(BIRTHS, **PHONE)
    visitor.page.get_by_role("tab", name="Checks").click()
    visitor.shows("Classification")
    boxes = [button.bounding_box() for button in visitor.page.get_by_role("tabpanel").locator("button:visible").all()]
    assert max(box["x"] + box["width"] for box in boxes) <= 390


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
