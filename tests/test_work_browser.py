"""Work through reloads, restarts, Back, double clicks and plots, in Chromium."""

import re
from urllib.parse import parse_qs, urlsplit

from driving import LAUNCHER, ROOT, STREAMLIT, serve, slow

TABLE = "table.coefficients"
QUINE = (ROOT / "tests/reference/data/quine.csv").read_bytes()
PINS = ".st-key-pins"


def with_own_model(visit, **options):
    visitor = visit("poisson", **options)
    visitor.upload("absence.csv", QUINE)
    visitor.until(lambda: visitor.formula().startswith("Days ~"))
    visitor.type_formula("Days ~ Eth")
    return visitor


def entries(visitor):
    return visitor.page.evaluate("history.length")


@slow
def test_a_reload_finds_the_file_its_steps_and_its_pins(visit):
    visitor = with_own_model(visit)
    visitor.press("Pin")
    visitor.open("Data")
    visitor.pick("Change a column", "Lrn")
    visitor.press("Drop this column")
    visitor.open("Compare")
    pins = visitor.text(PINS)
    assert "Days ~ Eth" in pins
    visitor.page.reload()
    visitor.until(lambda: visitor.text(PINS) == pins)
    assert "demonstration" not in visitor.text()

    visitor.page.context.clear_cookies()  # as behind a proxy that passes none on
    visitor.page.reload()
    visitor.until(lambda: visitor.text(PINS) == pins)
    visitor.press("Undo")
    visitor.shows("146 rows, 5 columns")

    token = visitor.page.evaluate("JSON.parse(sessionStorage['glm-explorer']).token")
    assert token not in visitor.page.url + str(visitor.page.context.cookies())
    other_tab = visitor.page.context.new_page()
    other_tab.goto(visitor.page.url.replace("/data", "/compare"))
    other_tab.get_by_text("These three pins are a demonstration").wait_for()
    assert "absence" not in other_tab.content()


@slow
def test_a_duplicated_tab_starts_from_the_work_and_goes_its_own_way(visit):
    visitor = with_own_model(visit)
    with visitor.page.expect_popup() as opened:
        visitor.page.evaluate("open(location.href)")
    first, visitor.page = visitor.page, opened.value
    visitor.shows("Eth", TABLE)
    visitor.type_formula("Days ~ Sex")
    for page, formula in ((opened.value, "Days ~ Sex"), (first, "Days ~ Eth")):
        visitor.page = page
        page.reload()
        visitor.until(lambda formula=formula: visitor.formula() == formula)


SOCKETS = "window.WebSocket = class extends WebSocket { constructor(...a) { super(...a); window.socket = this } }"


@slow
def test_work_outlasts_its_session_and_a_restart_is_admitted(visit):
    def rerun_it_all():  # after which Streamlit does not ask for another when it reconnects
        visitor.page.get_by_text("Family and link").click()
        visitor.settle()

    with serve([*STREAMLIT, "--server.disconnectedSessionTTL=0"]) as address:
        visitor = with_own_model(visit, address=address)
        visitor.page.add_init_script(SOCKETS)
        visitor.page.reload()
        visitor.shows("Eth", TABLE)
        rerun_it_all()
        visitor.page.evaluate("(window.dropped = socket).close()")
        visitor.until(lambda: visitor.page.evaluate("socket !== dropped && socket.readyState === 1"))
        visitor.type_formula("Days ~ Eth + Lrn")
        visitor.shows("Lrn", TABLE)
        rerun_it_all()
    with serve(port=urlsplit(address).port):
        visitor.shows("Your earlier work in this tab is gone")
        visitor.type_formula("killed ~ law")
        visitor.until(lambda: "law" in visitor.text(TABLE) and "Eth" not in visitor.text(TABLE))
        visitor.page.close()
    visitor.errors.clear()  # of the refused connections


@slow
def test_a_saved_file_and_the_data_box_leave_the_navigation_free(visit):
    visitor = visit("linear")
    visitor.upload("kept.glmx", (ROOT / "tests/kept/version1.glmx").read_bytes())
    visitor.shows("−0.653", TABLE)  # from R
    visitor.open("Data")
    visitor.go("Measurements", "Linear")
    visitor.pick("Data", "Prestige of occupations")
    visitor.pick("Data", "absence.csv")
    visitor.open("Compare")
    assert visitor.text("h1") == "Compare"


def test_back_and_forward_take_one_action_at_a_time(visit):
    visitor = visit("poisson?data=quine")

    def state():
        return visitor.text("h1"), visitor.formula(), visitor.text(TABLE), parse_qs(urlsplit(visitor.page.url).query)

    visitor.page.get_by_text("Family and link").click()
    visitor.shows("Link")
    start, seen = entries(visitor), []
    for act in (
        lambda: visitor.pick("Link", "Square root"),
        lambda: visitor.press("Use the negative binomial model"),
        lambda: visitor.go("Counts", "Quasi-Poisson"),
        lambda: visitor.upload("absence.csv", QUINE),
        lambda: visitor.type_formula("Days ~ Sex"),
    ):
        seen.append(state())
        act()
        visitor.until(lambda: state()[2] not in ("", seen[-1][2]))
    assert entries(visitor) == start + len(seen)
    last = state()
    for expected in reversed(seen[1:]):
        visitor.page.go_back()
        visitor.until(lambda expected=expected: state() == expected)
    assert state()[3]["link"] == ["sqrt"]
    for _ in seen[1:]:
        visitor.page.go_forward()
    visitor.until(lambda: state() == last)
    assert entries(visitor) == start + len(seen)
    visitor.page.evaluate("history.go(-4)")
    visitor.until(lambda: state() == seen[1])
    visitor.press("Undo")
    visitor.until(lambda: state()[:3] == seen[0][:3])


@slow
def test_a_double_click_acts_once_but_on_undo(visit):
    visitor = visit("data")
    visitor.upload("absence.csv", QUINE)
    for left in (4, 3, 2):
        visitor.press("Drop this column")
        visitor.shows(f"146 rows, {left} columns")
    remove = visitor.page.get_by_role("button", name="Remove").first.bounding_box()
    visitor.page.mouse.move(remove["x"] + 8, remove["y"] + 8)
    for count in (1, 2):  # the page has been redrawn by the second
        visitor.page.mouse.down(click_count=count)
        visitor.page.mouse.up(click_count=count)
        visitor.shows("146 rows, 3 columns")
    visitor.page.get_by_role("button", name="Undo").dblclick(delay=250)
    visitor.until(lambda: "3 columns" in visitor.text() and "Drop Eth" in visitor.text())
    visitor.pick("Column to explain", "What affects Days")
    visitor.press("Fit this model")
    visitor.shows("Coefficients")
    formula, remedy = visitor.formula(), visitor.page.locator(".st-key-verdict button, .st-key-pin button").last
    remedy.hover()
    visitor.page.mouse.down(click_count=2)
    visitor.page.mouse.up(click_count=2)
    visitor.settle()
    assert visitor.formula() == formula and not re.search("Undo this|Pinned", visitor.text())


def test_the_cause_of_an_oversize_upload_is_in_sight(visit, tmp_path):
    with (path := tmp_path / "large.csv").open("wb") as file:
        file.truncate(60_000_000)
    visitor = visit("data?data=quine")
    visitor.page.locator("input[type=file]").first.set_input_files(path)
    cause = visitor.page.get_by_text("or smaller")
    cause.wait_for()
    assert cause.bounding_box()["width"] > 100 and "146 rows" in visitor.text()


def click_row(visitor, key, row, *modifiers):
    """Finds the point by its tooltip."""
    spot = visitor.page.locator(f".st-key-{key} canvas").evaluate(
        """async (canvas, row) => {
          const box = canvas.getBoundingClientRect()
          for (let x = 30; x < box.width; x += 4) for (let y = 30; y < box.height - 25; y += 4) {
            canvas.dispatchEvent(new PointerEvent('pointermove', {clientX: box.x + x, clientY: box.y + y}))
            const tip = document.querySelector('#vg-tooltip-element.visible')
            if (tip?.textContent === `Row ${row}`) return [box.x + x, box.y + y]
          }
        }""",
        row,
    )
    for modifier in modifiers:
        visitor.page.keyboard.down(modifier)
    visitor.page.mouse.click(spot[0] + 1, spot[1] + 1)
    for modifier in modifiers:
        visitor.page.keyboard.up(modifier)


@slow
def test_marks_are_shared_by_the_plots_and_none_is_hidden(visit):
    visitor = visit("linear?data=stackloss", viewport={"width": 1440, "height": 1500})

    def marks(*rows):
        visitor.until(lambda: visitor.text(".st-key-marked td:first-child").split() == list(map(str, rows)))

    hint = visitor.page.locator(".st-key-diagnostics").evaluate("e => getComputedStyle(e, '::after').content")
    assert "Click a point" in hint
    click_row(visitor, "against_fitted", 21)
    marks(21)
    visitor.press("Clear")
    click_row(visitor, "against_fitted", 21)
    marks(21)
    click_row(visitor, "leverage", 4, "Shift")
    marks(4, 21)
    click_row(visitor, "leverage", 21, "Shift")
    marks(4)
    visitor.press("Clear")
    click_row(visitor, "against_fitted", 3, "Shift")
    marks(3)


@slow
def test_the_launcher_follows_its_file(visit, tmp_path):
    (path := tmp_path / "line.csv").write_text("x,z,y\n1,3,1\n2,1,3\n3,2,2\n4,7,6\n")
    with serve([*LAUNCHER, str(path), "--formula", "y ~ x + z"], "--port") as address:
        visitor = visit(address=address)
        visitor.shows("Linear", "h1")
        path.write_text("x,y\n1,1\n2,3\n3,2\n4,16\n")
        visitor.page.evaluate("dispatchEvent(new Event('focus'))")
        visitor.shows("line.csv has changed on disk")
        visitor.shows("4.4", TABLE)  # 22 / 5
        assert "The model has lost z" in visitor.text()
        visitor.page.reload()
        visitor.until(lambda: visitor.formula() == "y ~ x")
        visitor.press("Undo")
        visitor.until(lambda: visitor.formula() == "y ~ x + z")
        visitor.page.close()
