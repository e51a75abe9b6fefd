"""From letting go of a range slider to the last repaint, and from the command to the first painted model.

Both are timed in Chromium, beside peer_app.py and, where R has Shiny, peer_app.R.
Run: python -m benchmarks.slider [ROWS ...]
"""

import compileall
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

from benchmarks.workload import study
from tests.driving import LAUNCHER, STREAMLIT, serve

HERE = Path(__file__).parent
MOST_ROWS_FOR_THE_PEERS = 10_000
MOVES, PIXELS = 15, 9
RECORDER = """
const painted = () => requestAnimationFrame(() => setTimeout(() => (window.lastPaint = performance.now())));
const edits = { subtree: true, childList: true, characterData: true, attributeFilter: ["d", "transform", "src"] };
new MutationObserver(painted).observe(document, edits);
const clear = CanvasRenderingContext2D.prototype.clearRect;
CanvasRenderingContext2D.prototype.clearRect = function (...area) { painted(); clear.apply(this, area); };
addEventListener("pointerup", () => (window.lastPaint = window.release = performance.now()), true);
"""
AT_REST = """performance.now() - window.lastPaint > 1200
  && !document.querySelector("[data-test-script-state=running], .shiny-busy")"""
HANDLE = "div:has(> [data-testid=stSliderThumbValue]), .irs-handle.from"
LAST_PLOT = ":nth-match(.stVegaLiteChart :is(canvas, svg.marks), 4), #plots img"


def measure(browser, command, port_option, folder):
    """Milliseconds for a move, and seconds for the start."""
    page = browser.new_page(viewport={"width": 1440, "height": 900})
    page.set_default_timeout(120_000)
    page.add_init_script(RECORDER)
    started = time.perf_counter()
    with serve(command, port_option, folder) as address:
        page.goto(address)
        page.locator(LAST_PLOT).wait_for()
        opening, answers = time.perf_counter() - started, []
        page.wait_for_function(AT_REST, polling=200)
        for _ in range(MOVES + 1):
            handle = page.locator(HANDLE).first.bounding_box()
            x, y = handle["x"] + handle["width"] / 2, handle["y"] + handle["height"] / 2
            page.mouse.move(x, y)
            page.mouse.down()
            page.mouse.move(x + PIXELS, y)
            page.mouse.up()
            page.wait_for_function(AT_REST, polling=200)
            answers.append(page.evaluate("window.lastPaint - window.release"))
    page.close()
    return statistics.median(answers[1:]), opening


def peers():
    yield "Streamlit", [*STREAMLIT, "--browser.gatherUsageStats=false"], "--server.port"
    if shutil.which("Rscript") and not subprocess.run(["Rscript", "-e", "library(shiny)"]).returncode:
        yield "Shiny", ["Rscript", str(HERE / "peer_app.R")], "--port"


if __name__ == "__main__":
    compileall.compile_dir(HERE.parent / "glmcore", quiet=1)  # as pip does, and has done for the peers
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder:
        flags = ["--disable-background-networking"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        shutil.copy(HERE / "peer_app.py", Path(folder) / "app.py")
        theirs = {}
        for rows in [int(word) for word in sys.argv[1:]] or [200, 10_000, 1_000_000]:
            data, side = study(rows, 3, (4,))
            data.to_csv(file := Path(folder) / "table.csv", index=False)
            if rows <= MOST_ROWS_FOR_THE_PEERS:
                theirs = {f"{name} at {rows:,}": measure(browser, *how, folder) for name, *how in peers()}
            command = [*LAUNCHER, str(file), "--formula", f"count ~ {side}", "--family", "poisson"]
            noise = np.random.default_rng(0).gamma(2, 0.5, rows)
            for kind, counts in {"healthy": data["count"], "overdispersed": (data["count"] * noise).round()}.items():
                data.assign(count=counts).to_csv(file, index=False)
                answer, opening = measure(browser, command, "--port", HERE.parent)
                print(f"{rows:,} rows, {kind}: slider {answer:.0f} ms, start {opening:.1f} s")
                for name, (their_answer, their_opening) in theirs.items():
                    print(
                        f"  against {name}: slider {their_answer / answer:.2f}x, start {their_opening / opening:.2f}x"
                    )
