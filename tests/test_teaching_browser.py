"""The Learn pages in Chromium."""

import io

import pytest
import zxingcpp
from driving import slow, some
from PIL import Image

from glmcore.lessons.glossary import LESSON_FOLDER, meaning
from glmcore.lessons.labs import VIEWS
from glmcore.lessons.parser import bundled_lessons

PROJECTOR = {"viewport": {"width": 1280, "height": 720}}
PHONE = {"viewport": {"width": 390, "height": 664}, "has_touch": True}
# The smallest type in an element, in pixels.
SMALLEST = """root => Math.min(...[...root.querySelectorAll("*")]
    .filter(e => e.checkVisibility() && [...e.childNodes].some(n => n.nodeType == 3 && n.data.trim()))
    .map(e => parseFloat(getComputedStyle(e).fontSize)))"""
OVERFLOW = "main => Math.max(main.scrollHeight - main.clientHeight, main.scrollWidth - main.clientWidth)"
PICTURE = ".st-key-step-picture :is(svg.marks, .lab svg, table, pre)"


def at_rest(page):
    page.locator("[data-test-script-state=notRunning]").wait_for(state="attached")
    assert not page.locator("[data-testid=stException], .stAlert").count(), page.locator(".stApp").inner_text()


@pytest.mark.parametrize("name", some(bundled_lessons("walkthroughs"), 8, 1))
def test_a_clicker_walks_every_step_with_nothing_to_scroll(visit, name):
    page = visit(f"walkthroughs?lesson={name}&present=1", **PROJECTOR).page
    steps = bundled_lessons("walkthroughs")[name].steps
    for number, step in enumerate(steps, 1):
        page.get_by_text(f"{number} of {len(steps)}", exact=True).wait_for()
        at_rest(page)
        assert page.locator("h1").inner_text() == step.title
        if step.answer:
            assert not page.locator(".answer").count()
            page.keyboard.press("PageDown")
            page.locator(".answer").wait_for()
            at_rest(page)
        page.locator(PICTURE).first.wait_for()
        assert page.get_by_test_id("stMain").evaluate(OVERFLOW) <= 0, step.title
        for picture in page.locator(".lab, .st-key-text-picture").all():
            assert picture.evaluate(SMALLEST) >= 17, step.title
        page.keyboard.press("ArrowRight")
    assert f"step={len(steps)}" in page.url


def test_a_step_has_a_link_a_live_number_a_glossary_and_a_way_to_the_workbench(visit):
    visitor = visit("walkthroughs?lesson=ozone&step=5")
    page, picture = visitor.page, visitor.page.locator(PICTURE).inner_html
    before = picture()
    assert "probability is 0.157" in visitor.text()
    page.locator(".defined").first.focus()
    assert meaning("odds") in page.locator(".defined").first.evaluate("e => getComputedStyle(e, '::after').content")
    page.get_by_role("slider", name="temp").press("ArrowRight")
    visitor.until(lambda: "probability is 0.157" not in visitor.text() and picture() != before)
    page.keyboard.press("PageUp")
    visitor.shows("4 of 15")
    page.go_back()
    visitor.shows("5 of 15")
    page.get_by_role("button", name="QR code").click()
    visitor.shows("glm-explorer --share", "[role=dialog]")
    page.keyboard.press("Escape")
    page.get_by_role("link", name="Open in the workbench").click()
    visitor.shows("Logistic", "h1")
    visitor.until(lambda: visitor.formula() == "I(ozone > 42.13) ~ wind + solar_r + temp")
    page.go_back()
    visitor.shows("5 of 15")


def test_a_chart_fits_its_place_on_a_larger_screen(visit):
    page = visit("walkthroughs?lesson=ozone&step=5&present=1", viewport={"width": 1920, "height": 1080}).page
    chart, place = (page.locator(selector).bounding_box() for selector in (PICTURE, ".st-key-step-chart"))
    assert chart == pytest.approx(place, abs=12) and place["width"] > 1000
    assert page.get_by_test_id("stMain").evaluate(OVERFLOW) <= 0


@slow
def test_a_steps_qr_code_opens_that_step_on_a_phone(visit, server):
    # Chromium itself sends every name under .localhost to this computer.
    address = server.replace("127.0.0.1", "hall.localhost")
    hall = visit("walkthroughs?lesson=ozone&step=5&present=1", address, **PROJECTOR)
    hall.page.get_by_role("button", name="QR code").click()
    hall.shows(address, ".qr")
    (code,) = zxingcpp.read_barcodes(Image.open(io.BytesIO(hall.page.screenshot())))
    assert code.text == f"{address}/walkthroughs?lesson=ozone&step=5"
    phone = visit(code.text.removeprefix(f"{address}/"), address, **PHONE)
    assert phone.text("h1") == hall.text("h1") and "probability is 0.157" in phone.text()


@slow
def test_every_lab_redraws_while_its_slider_is_still_held(visit):
    visitor = visit("labs?lab=odds&present=1", **PROJECTOR)
    page, elsewhere = visitor.page, []
    page.on("request", lambda request: elsewhere.append(request.url) if "127.0.0.1" not in request.url else None)
    for view in VIEWS:
        page.evaluate(
            "url => { history.pushState({}, '', url); dispatchEvent(new PopStateEvent('popstate')) }",
            f"labs?lab={view}&present=1",
        )
        lab = page.locator(f".st-key-lab-{view} .lab")
        lab.locator("svg").first.wait_for()
        at_rest(page)
        marks = lab.locator(".lab-plots").inner_html
        before, track = marks(), lab.locator("input").first.bounding_box()
        page.mouse.move(track["x"] + track["width"] / 2, track["y"] + track["height"] / 2)
        page.mouse.down()
        page.mouse.move(track["x"] + track["width"] - 2, track["y"] + track["height"] / 2, steps=3)
        if view == "truth":
            visitor.until(lambda lab=lab: lab.locator("circle").count() > 700)
        assert marks() != before and "NaN" not in marks(), view
        page.mouse.up()
        assert page.get_by_test_id("stMain").evaluate(OVERFLOW) <= 0 and lab.evaluate(SMALLEST) >= 18, view
    assert [url for url in elsewhere if url.startswith("http")] == []


@slow
def test_a_lecturer_opens_a_file_and_a_student_answers_it(visit):
    visitor = visit("walkthroughs")
    page, template = visitor.page, (LESSON_FOLDER / "template.md").read_bytes()
    visitor.upload("mine.md", template.replace(b"show: curves", b"show: curls"))
    visitor.shows("Line 32: There is no picture called 'curls'")
    visitor.upload("again.md", template.replace(b"expect: {predict}", b"expect: {coef fertilizer}"))
    visitor.shows("Line 53: There is no coefficient called 'fertilizer'")
    visitor.upload("mended.md", template)
    visitor.shows("Each step has one idea", "h1")
    for _ in range(3):
        page.keyboard.press("ArrowRight")
        visitor.settle()
    page.get_by_role("button", name="It adds that number").click()
    visitor.shows("Not quite. Under a log link")
    page.get_by_role("button", name="Next").click()
    visitor.shows("fresh numbers", "h1")
    asked = visitor.text(".lesson-text")
    units = int(asked.split()[-2])
    # R's glm gives these means.
    page.get_by_label("Your answer").fill(str([None, 3.40, 5.10, 7.64, 11.4, 17.1][units]))
    page.keyboard.press("Enter")
    visitor.shows("1 of 2 right")
    page.get_by_role("button", name="New numbers").click()
    visitor.until(lambda: visitor.text(".lesson-text") != asked and "Right." not in visitor.text())
    page.get_by_role("button", name="Open in the workbench").click()
    visitor.shows("Poisson", "h1")
    visitor.until(lambda: visitor.formula() == "weeds ~ fertiliser")
    page.go_back()
    visitor.shows("fresh numbers", "h1")


@slow
def test_back_from_a_lessons_own_table_returns_to_the_step(visit):
    visitor = visit("walkthroughs?lesson=counts&step=4&present=1")
    for _ in range(2):
        visitor.page.get_by_role("button", name="Open in the workbench").click()
        visitor.shows("Poisson", "h1")
        visitor.until(lambda: visitor.formula() == "count ~ x")
        visitor.page.go_back()
        visitor.shows("4 of 15")
        assert visitor.page.url.endswith("lesson=counts&step=4&present=1")


@pytest.mark.parametrize(
    ("place", "formula", "told"),
    [("scales&step=10", "y ~ log(base) + trt", "CR2"), ("groups&step=2", "weight ~ new_diet + (1 | tank)", "6.36")],
)
@slow
def test_the_workbench_opens_on_the_model_being_taught(visit, place, formula, told):
    visitor = visit(f"walkthroughs?lesson={place}")
    visitor.page.get_by_text("Open in the workbench").click()
    visitor.until(lambda: "walkthroughs" not in visitor.page.url and visitor.formula() == formula)
    visitor.shows(told)


def test_quick_presses_all_count_and_each_step_has_its_own_lab(visit):
    visitor = visit("walkthroughs?lesson=counts&present=1", **PROJECTOR)
    page = visitor.page
    assert "ariance" not in visitor.text(".lab")
    for key in ["PageDown"] * 9 + ["PageUp"] * 2:  # with the answers of steps 1, 3 and 5, as far as step 7
        page.keyboard.press(key)
    visitor.until(
        lambda: "5 of 15" in visitor.text() and page.locator(".answer").count() and "19.52" in visitor.text(".lab")
    )
    page.keyboard.press("PageDown")
    visitor.shows("10.43", ".lab")
    page.get_by_role("button", name="Saturated").click()
    assert "Deviance 0.00" in visitor.text(".lab")
    page.get_by_role("slider", name="Mean").press("ArrowRight")
    assert "Deviance 10.47" in visitor.text(".lab")


@slow
def test_a_student_keeps_what_they_typed_and_can_start_again(visit):
    visitor = visit("quizzes?lesson=counts&step=4")
    page, box = visitor.page, visitor.page.get_by_label("Your answer")
    box.fill("36.07%")
    page.get_by_role("button", name="Check").click()
    visitor.shows("not a percentage")
    assert box.input_value() == "36.07%"
    box.fill("36.07")
    page.get_by_role("button", name="Back").click()
    visitor.shows("3 of 11")
    page.get_by_role("button", name="Reveal").click()
    visitor.shows("Skipped.", ".answer.skipped")
    page.get_by_role("button", name="Next").click()
    visitor.shows("4 of 11")
    assert box.input_value() == "36.07"
    page.get_by_role("button", name="Reveal").click()
    visitor.shows("Your answer: 36.07 Right.")
    assert "1 of 2 right, 1 skipped" in visitor.text()
    page.get_by_role("button", name="Start again").click()
    visitor.until(lambda: visitor.text(".progress") == "1 of 11")


@slow
def test_a_phone_shows_what_has_changed(visit):
    visitor = visit("walkthroughs?lesson=ozone&step=12", **PHONE)

    def is_in_view(selector):
        box, bar = (visitor.page.locator(each).bounding_box() for each in (selector, ".st-key-hall-bottom"))
        return box["y"] >= 56 and box["y"] + box["height"] <= bar["y"]

    for button, changed in (("Reveal", ".answer"), ("Next", "h1")):
        visitor.page.get_by_test_id("stMain").evaluate("main => main.scrollTo(0, 9999)")
        visitor.page.get_by_role("button", name=button).tap()
        visitor.settle()
        visitor.until(lambda changed=changed: is_in_view(changed))
    assert "13 of 15" in visitor.text()


def test_a_reload_keeps_a_lesson_its_score_and_its_lab_and_reset_returns_to_the_step(visit):
    visitor = visit("quizzes")
    page, lesson = (
        visitor.page,
        b"# Mine\n## Q\nshow: lab poisson\nlab: mean = 6\n- [x] Heads\n- [ ] Tails\n\nAnswer: So.",
    )
    visitor.upload("mine.md", lesson)
    page.get_by_role("slider", name="Mean").press("ArrowRight")
    page.get_by_role("button", name="Heads").click()
    visitor.shows("1 of 1 right")
    page.reload()
    visitor.until(lambda: "1 of 1 right" in visitor.text() and "Variance 6.50" in visitor.text(".lab"))
    page.get_by_role("button", name="Reset").click()
    assert "Variance 6.00" in visitor.text(".lab")
