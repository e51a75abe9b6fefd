"""Start the app and use it, through AppTest or in a browser."""

import os
import re
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager, suppress
from html import unescape
from pathlib import Path

import pytest
from streamlit.testing.v1 import AppTest

ALL_CASES = bool(os.environ.get("GLM_EXPLORER_ALL_CASES"))
slow = pytest.mark.skipif(not ALL_CASES, reason="It is slow. Set GLM_EXPLORER_ALL_CASES=1 to run it.")
ROOT = Path(__file__).parent.parent
STREAMLIT = [sys.executable, "-m", "streamlit", "run", "app.py", "--server.headless=true", "--server.address=127.0.0.1"]
LAUNCHER = [sys.executable, "-c", "from glmcore.cli import main; main()", "--no-browser"]
DEFINED = re.compile(r'<span class="defined"[^>]*>([^<]*)</span>')
SLOW_SOCKET = """delay => {
  const send = WebSocket.prototype.send
  WebSocket.prototype.send = function (message) { setTimeout(send.bind(this, message.slice()), delay) }
}"""


def some(cases, step, start=0):
    """Every `step`th of many slow cases of one kind, or all of them if GLM_EXPLORER_ALL_CASES is set."""
    return list(cases) if ALL_CASES else list(cases)[start % step :: step]


def app(page=None, **query):
    """The app after its first run, on this page and with these URL parameters."""
    test = AppTest.from_file(str(ROOT / "app.py"), default_timeout=60)
    if page:
        test.switch_page(f"pages/{page}.py")
    test.query_params.update(query)
    return test.run()


def go(test, page):
    """As the navigation does, which leaves the URL's parameters behind."""
    test.query_params.clear()
    return test.switch_page(f"pages/{page}.py").run()


def unfold(test):
    """Open every expander and popover of a model page, at the next run."""
    for name in ("shapes", "family", "rows", "view", "sliders", "curve", "what-if", "steps", "limits", "study"):
        test.session_state[f"fold-{name}"] = True
    return test


def text_of(test):
    """The words of every block of HTML."""
    bodies = (element.proto.body for element in test.get("html") if not element.proto.body.startswith("<style"))
    return " ".join(unescape(re.sub(r"<[^>]+>", " ", DEFINED.sub(r"\1", " ".join(bodies)))).split())


def said(test):
    """The words of every notice."""
    boxes = (*test.warning, *test.info, *test.toast)
    return " ".join(box.value for box in boxes).replace("\\", "").replace("\u2060", "")


def work_of(test):
    assert not test.exception, (test.exception[0].message, test.exception[0].stack_trace[-3:])
    return test.session_state["workspace"]


def upload(test, name, content):
    """Bytes, or a table as CSV."""
    content = content if isinstance(content, bytes) else content.to_csv(index=False).encode()
    box = next(box for box in test.file_uploader if box.key.startswith("upload"))
    return box.set_value((name, content, "application/octet-stream")).run()


def widget(test, kind, label):
    def find():
        return next((each for each in test.get(kind) if each.label.replace("\\", "") == label), None)

    if find() is None:
        unfold(unfold(test).run())
    return find()


@contextmanager
def serve(command=STREAMLIT, port_option="--server.port", cwd=ROOT, port=None):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = port or probe.getsockname()[1]
    process = subprocess.Popen([*command, port_option, str(port)], cwd=cwd, stdout=subprocess.DEVNULL)
    address = f"http://127.0.0.1:{port}"
    try:
        for _ in range(1200):
            with suppress(OSError), urllib.request.urlopen(address, timeout=2):
                break
            assert process.poll() is None, "The server stopped."
            time.sleep(0.05)
        yield address
    finally:
        process.kill()
        process.wait()


class Visitor:
    def __init__(self, browser, url, **context):
        self.page = browser.new_context(**({"viewport": {"width": 1440, "height": 900}} | context)).new_page()
        self.page.set_default_timeout(30_000)
        self.errors, self.delay = [], 0
        self.page.on("console", lambda message: message.type == "error" and self._note(message.text, message.location))
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.page.goto(url)
        self.page.locator("h1").first.wait_for()
        self.settle()

    def _note(self, text, location):
        # On a deep link Streamlit asks under the page's path first, and then at the root.
        if not ("404" in text and "/_stcore/" in location.get("url", "")):
            self.errors.append(text)

    def slow_down(self, delay, cpu=1):
        """Hold each message to the server for `delay` milliseconds, and make the processor `cpu` times slower."""
        self.delay = delay
        self.page.evaluate(SLOW_SOCKET, delay)
        self.page.context.new_cdp_session(self.page).send("Emulation.setCPUThrottlingRate", {"rate": cpu})

    def settle(self):
        for pause in (200 + self.delay, 200):
            self.page.wait_for_timeout(pause)
            self.page.locator("[data-test-script-state=notRunning]").wait_for(state="attached")
        assert not self.page.get_by_test_id("stException").count(), self.text()

    def until(self, condition):
        for _ in range(200):
            if condition():
                return self.settle()
            self.page.wait_for_timeout(100)
        raise AssertionError(f"The page never got there. It shows: {self.text()[:1500]}")

    def text(self, selector=".stApp"):
        return " ".join(" ".join(self.page.locator(selector).all_inner_texts()).split())

    def shows(self, words, selector=".stApp"):
        self.until(lambda: words in self.text(selector))

    def picture(self, key):
        """The pixels of the chart with this key."""
        return self.page.locator(f".st-key-{key} canvas").first.evaluate("canvas => canvas.toDataURL()")

    def drag(self, key_start, share):
        """Drag the first handle of the slider whose key starts so, by a share of its track."""
        slider = self.page.locator(f"[class*='st-key-{key_start}'] .stSlider").first
        slider.scroll_into_view_if_needed()
        handle = slider.get_by_test_id("stSliderThumbValue").first.locator("..").bounding_box()
        x, y = handle["x"] + handle["width"] / 2, handle["y"] + handle["height"] / 2
        self.page.mouse.move(x, y)
        self.page.mouse.down()
        self.page.mouse.move(x + share * slider.bounding_box()["width"], y, steps=3)
        self.page.mouse.up()

    def type_formula(self, formula):
        box = self.page.locator(".st-key-formula input:visible")
        box.fill(formula)
        box.press("Enter")
        self.settle()

    def formula(self):
        return self.page.locator(".st-key-formula input:visible").input_value()

    def upload(self, name, content):
        file = {"name": name, "mimeType": "application/octet-stream", "buffer": content}
        self.page.locator("input[type=file]").first.set_input_files(file)

    def press(self, name):
        self.page.get_by_role("button", name=name).first.click()
        self.settle()

    def pick(self, label, option):
        box = self.page.get_by_role("combobox", name=re.compile(rf"(^|\. ){label}$"))
        wanted = self.page.get_by_role("option", name=option, exact=True)
        for _ in range(5):  # a scroll closes the list, and a fold that is still opening scrolls
            box.scroll_into_view_if_needed()
            box.click()
            self.page.wait_for_timeout(300)
            if self.page.get_by_role("option").count():
                break
        wanted.click()
        self.settle()

    def open(self, title):
        """A page that is in no group."""
        self.page.get_by_role("link", name=re.compile(f"{title}$")).first.click()
        self.shows(title, "h1")

    def go(self, group, title):
        self.page.get_by_test_id("stTopNavSection").filter(has_text=group).first.click()
        self.page.get_by_role("menuitem", name=title, exact=True).click()
        self.shows(title, "h1")
