"""How often the coefficient table changes while a range slider is held and moved. The target is five times a second.

Run: python -m benchmarks.drag [ROWS ...]
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.slider import AT_REST, HANDLE, HERE, LAST_PLOT, RECORDER
from benchmarks.workload import study
from tests.driving import LAUNCHER, serve

PIXELS, STRIDE, PAUSE = 220, 3, 0.02
COUNTER = """
window.tables = new Set();
(function note() { tables.add(document.querySelector(".coefficients").textContent); requestAnimationFrame(note); })();
"""


def updates_a_second(page, address):
    page.add_init_script(RECORDER)
    page.goto(address)
    page.locator(LAST_PLOT).wait_for()
    page.wait_for_function(AT_REST, polling=200)
    handle = page.locator(HANDLE).first.bounding_box()
    x, y = handle["x"] + handle["width"] / 2, handle["y"] + handle["height"] / 2
    page.mouse.move(x, y)
    page.evaluate(COUNTER)
    page.mouse.down()
    started = time.perf_counter()
    for moved in range(1, PIXELS, STRIDE):
        page.mouse.move(x + moved, y)
        time.sleep(PAUSE)
    return (page.evaluate("tables.size") - 1) / (time.perf_counter() - started)


if __name__ == "__main__":
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder:
        flags = ["--disable-background-networking"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        for rows in [int(word) for word in sys.argv[1:]] or [200, 10_000]:
            data, side = study(rows, 3, (4,))
            data.to_csv(file := Path(folder) / "table.csv", index=False)
            command = [*LAUNCHER, str(file), "--formula", f"count ~ {side}", "--family", "poisson"]
            with serve(command, "--port", HERE.parent) as address, browser.new_page() as page:
                print(f"{rows:,} rows: {updates_a_second(page, address):.1f} updates a second")
