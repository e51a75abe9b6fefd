"""The app as a visitor meets it, in Chromium."""

import sys
from urllib.parse import urlencode

import numpy as np
import pandas as pd
import pytest
from driving import ROOT, serve, slow, some

from glmcore.ui.app.page import model_pages

TABLE = "table.coefficients"
AWKWARD = "![](x) *a*"


def counts_file(seed=0, name="x"):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 4, 80).round(2)
    return pd.DataFrame({name: x, "y": rng.poisson(np.exp(0.5 + 0.4 * x))}).to_csv(index=False).encode()


@pytest.mark.parametrize("page", some(model_pages(), 8))
def test_a_slider_changes_the_table_and_the_charts(visit, page):
    visitor = visit(page)
    charts = ["curve", "against_fitted", "quantile_quantile", "scale_location", "leverage"]
    numbers, pictures = visitor.text(TABLE), [visitor.picture(key) for key in charts]
    for key in ("sliders", "curve", "leverage"):
        box = visitor.page.locator(f".st-key-{key}").bounding_box()
        assert box["y"] + box["height"] <= 900
    visitor.drag("sliders", 0.3)
    visitor.until(lambda: visitor.text(TABLE) != numbers)
    visitor.until(lambda: all(visitor.picture(key) != before for key, before in zip(charts, pictures, strict=True)))


@slow
def test_a_what_if_moves_the_prediction_and_not_the_fit(visit):
    visitor = visit("logistic")
    numbers, prediction, picture = visitor.text(TABLE), visitor.text(".prediction"), visitor.picture("distribution")
    track = visitor.page.locator(".live-slider input").bounding_box()
    visitor.page.mouse.move(track["x"] + track["width"] / 2, track["y"] + track["height"] / 2)
    visitor.page.mouse.down()
    visitor.page.mouse.move(track["x"] + track["width"] - 2, track["y"] + track["height"] / 2, steps=12)
    visitor.shows("Extrapolation: dose is above")  # with the button still held down
    assert visitor.text(".prediction") != prediction
    visitor.until(lambda: visitor.picture("distribution") != picture)
    assert visitor.text(TABLE) == numbers


def test_a_cold_link_reload_and_back_restore_the_model(visit):
    link = {
        "v": 1,
        "data": "beetles",
        "formula": "cbind(died, total - died) ~ dose",
        "family": "binomial",
        "link": "cloglog",
    }
    visitor = visit(f"logistic?{urlencode(link)}")
    visitor.shows("3.446 left of 284.2")  # the deviances in Dobson's table
    visitor.shows("Hazard ratio", TABLE)
    visitor.drag("range-", 0.3)
    visitor.shows("out of range")
    restricted = visitor.text(TABLE)
    assert "range=dose" in visitor.page.url
    visitor.page.go_back()
    visitor.shows("3.446 left of 284.2")
    visitor.page.go_forward()
    visitor.shows("out of range")
    visitor.page.reload()
    visitor.until(lambda: visitor.text(TABLE) == restricted)


@slow
def test_back_returns_to_the_model_of_the_page_before(visit):
    visitor = visit("poisson")
    visitor.type_formula("killed ~ year")
    visitor.go("Counts", "Negative binomial")
    assert visitor.formula() == "killed ~ year"
    visitor.type_formula("killed ~ law")
    for _ in range(3):
        if visitor.text("h1") != "Poisson":
            visitor.page.go_back()
            visitor.settle()
    assert (visitor.text("h1"), visitor.formula()) == ("Poisson", "killed ~ year")


def test_an_upload_fits_shows_its_names_as_typed_and_stays_out_of_the_url(visit):
    visitor = visit("poisson?data=vans")
    visitor.upload("mine.csv", counts_file(name=AWKWARD))
    visitor.shows(AWKWARD, TABLE)
    assert f"Range of {AWKWARD}" in visitor.text(".st-key-sliders")
    assert AWKWARD in visitor.text(".st-key-what-if")
    assert not visitor.page.locator("img[src$='x'], .stMain em").count()
    visitor.drag("range-", 0.3)
    visitor.shows("out of range")
    assert "?" not in visitor.page.url
    visitor.go("Counts", "Quasi-Poisson")
    assert visitor.formula() == f"y ~ `{AWKWARD}`"


def test_two_visitors_with_files_of_one_name_and_shape_see_only_their_own(visit):
    visitors = [visit("poisson"), visit("poisson")]
    for seed, visitor in enumerate(visitors):
        visitor.upload("same.csv", counts_file(seed))
        visitor.until(lambda visitor=visitor: visitor.formula() == "y ~ x")
    assert visitors[0].text(TABLE) != visitors[1].text(TABLE)
    assert "same.csv" not in visit("poisson").page.content()


def test_code_in_a_formula_is_refused_and_can_be_undone(visit, tmp_path):
    visitor = visit("linear")
    before = visitor.text(TABLE)
    visitor.type_formula('prestige ~ __import__("os")')
    visitor.shows("__import__() is not a function that a formula may use")
    assert not visitor.page.locator(TABLE).count()
    visitor.page.get_by_role("button", name="Undo").click()
    visitor.until(lambda: visitor.text(TABLE) == before)


@slow
def test_one_click_mends_overdispersion_on_another_page(visit):
    visitor = visit("poisson?data=quine")
    visitor.page.get_by_role("button", name="Use the negative binomial model").click()
    visitor.shows("Negative binomial", "h1")
    visitor.shows("AIC 1,190.0 lower")  # R gives 2,299.18 and 1,109.15
    visitor.page.get_by_role("button", name="Undo this").click()
    visitor.until(lambda: visitor.text("h1") == "Poisson")


def test_swept_rows_are_marked_listed_and_left_out_on_request(visit):
    visitor = visit("linear?data=stackloss", viewport={"width": 1440, "height": 1500})
    before = visitor.picture("against_fitted")
    visitor.page.get_by_role("tab", name="Checks").click()
    visitor.page.get_by_text("Influence", exact=True).click()
    visitor.page.locator(".st-key-cook canvas").wait_for()
    visitor.settle()
    plot = visitor.page.locator(".st-key-cook canvas").bounding_box()
    visitor.page.mouse.move(plot["x"] + plot["width"] / 2, plot["y"] + plot["height"] / 2)
    visitor.page.mouse.down()
    visitor.page.mouse.move(plot["x"] + plot["width"], plot["y"], steps=5)
    visitor.page.mouse.up()
    visitor.shows("1 row marked")
    visitor.until(lambda: visitor.picture("against_fitted") != before)
    visitor.page.get_by_role("button", name="Refit without it").click()
    visitor.shows("Fitted without row 21")
    visitor.shows("0.8891", TABLE)  # Air.Flow without day 21, from R


@slow
def test_hovering_names_the_row_as_typed(visit):
    visitor = visit("linear")
    visitor.upload("named.csv", b",x,y\n<b>a</b>,0,1\nb,1,2\nc,2,1\nd,3,4\n")
    visitor.until(lambda: visitor.formula() == "y ~ x")
    plot = visitor.page.locator(".st-key-curve canvas").bounding_box()
    spots = [(plot["x"] + x, plot["y"] + y) for x in (46, 52, 58) for y in range(40, int(plot["height"]), 5)]
    assert any(
        visitor.page.mouse.move(*spot) or visitor.text("#vg-tooltip-element") == "Row <b>a</b>" for spot in spots
    )


SLOW_SERVER = """
import time
from glmcore.cli import main
from glmcore.support.interruption import checkpoint
from glmcore.models.model import ModelSpec

def fit(spec, *arguments, fit=ModelSpec.fit):
    while [limit.column for limit in spec.ranges] == ["Temp"]:  # never ends, unless it is abandoned
        checkpoint()
        time.sleep(0.01)
    return fit(spec, *arguments)

ModelSpec.fit = fit
main()
"""


@slow
def test_an_endless_fit_holds_up_nobody_and_gives_way_to_the_next_slider(visit):
    with serve([sys.executable, "-c", SLOW_SERVER, "--no-browser"], "--port") as address:
        link = f"linear?{urlencode({'data': 'airquality', 'formula': 'Ozone ~ Temp + Wind'})}"
        stuck = visit(link, address)
        stuck.drag("range-", 0.3)
        stuck.page.get_by_text("Fitting…").wait_for()
        assert "temperature" in visit(link, address).text(TABLE)
        stuck.page.locator(".st-key-sliders [role=slider], .st-key-sliders input").nth(2).press("ArrowRight")
        stuck.shows("out of range")
        assert "range=Temp" in stuck.page.url and "range=Wind" in stuck.page.url


@slow
def test_folded_controls_open_and_stay_open(visit):
    visitor = visit("logistic")
    visitor.page.get_by_text("Family and link").click()
    visitor.shows("Firth")
    visitor.page.locator(".st-key-link input").click()
    visitor.page.get_by_role("option", name="log-log").click()
    visitor.shows("Hazard ratio", TABLE)
    assert visitor.page.locator(".st-key-link").is_visible()
    visitor.page.get_by_role("button", name="Change the steps").click()
    step = visitor.page.get_by_role("spinbutton", name="Step of dose")
    step.fill("0.1")
    step.press("Enter")
    visitor.shows("per 0.1 ", TABLE)


def test_nothing_overflows_a_phone(visit):
    visitor = visit("gamma", viewport={"width": 390, "height": 844})
    assert visitor.page.locator(".stMain").evaluate("main => main.scrollWidth") <= 390
    assert visitor.page.locator(".coefficient-panel .scroll").evaluate("box => box.scrollWidth <= box.clientWidth")


def test_the_command_opens_a_file_on_a_model(visit, tmp_path):
    options = ["--formula", "count ~ spray", "--family", "quasipoisson", "--no-browser"]
    start = f"import sys; sys.path.insert(0, {str(ROOT)!r}); from glmcore.cli import main; main()"
    with serve(
        [sys.executable, "-c", start, str(ROOT / "data" / "sprays.csv"), *options], "--port", tmp_path
    ) as address:
        visitor = visit(address=address)
        visitor.shows("Quasi-Poisson", "h1")
        visitor.shows("1.51")  # the dispersion, from R
