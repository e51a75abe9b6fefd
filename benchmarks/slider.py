"""From letting go of a range slider to the last repaint, and from the command to the first painted model.

Both are timed in Chromium, beside peer_app.py. Run: python benchmarks/slider.py [ROWS ...]
"""

import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright
from workload import study

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent / "tests"))
from driving import STREAMLIT, serve  # noqa: E402

MOST_ROWS_FOR_THE_PEER = 10_000
RECORDER = """
const painted = () => requestAnimationFrame(() => setTimeout(() => (window.lastPaint = performance.now())));
const edits = { subtree: true, childList: true, characterData: true, attributeFilter: ["d", "transform"] };
new MutationObserver(painted).observe(document, edits);
const clear = CanvasRenderingContext2D.prototype.clearRect;
CanvasRenderingContext2D.prototype.clearRect = function (...area) { painted(); clear.apply(this, area); };
addEventListener("pointerup", () => (window.lastPaint = window.release = performance.now()), true);
"""
AT_REST = "performance.now() - window.lastPaint > 1500 && document.querySelector('[data-test-script-state=notRunning]')"


def measure(browser, command, port_option, folder):
    page = browser.new_page(viewport={"width": 1440, "height": 900})
    page.set_default_timeout(120_000)
    page.add_init_script(RECORDER)
    started = time.perf_counter()
    with serve(command, port_option, folder) as address:
        page.goto(address)
        page.locator(".stVegaLiteChart :is(canvas, svg)").nth(3).wait_for()
        opening, answers = time.perf_counter() - started, []
        for _ in range(10):
            page.wait_for_function(AT_REST, polling=200)
            answers.append(page.evaluate("window.lastPaint - window.release"))
            handle = page.get_by_test_id("stSliderThumbValue").first.locator("..").bounding_box()
            x, y = handle["x"] + handle["width"] / 2, handle["y"] + handle["height"] / 2
            page.mouse.move(x, y)
            page.mouse.down()
            page.mouse.move(x + 9, y)
            page.mouse.up()
    page.close()
    return statistics.median(answers[2:]), opening


if __name__ == "__main__":
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        shutil.copy(HERE / "peer_app.py", Path(folder) / "app.py")
        for rows in [int(word) for word in sys.argv[1:]] or [200, 10_000, 1_000_000]:
            data, side = study(rows, 3, (4,))
            data.to_csv(file := Path(folder) / "table.csv", index=False)
            if rows <= MOST_ROWS_FOR_THE_PEER:
                plain = [*STREAMLIT, "--browser.gatherUsageStats=false"]
                peer, peer_rows = measure(browser, plain, "--server.port", folder), rows
            ours = [
                "from glmcore.cli import main; main()",
                str(file),
                "--formula",
                f"count ~ {side}",
                "--family",
                "poisson",
            ]
            answer, opening = measure(browser, [sys.executable, "-c", *ours, "--no-browser"], "--port", HERE.parent)
            ratios = f"slider {peer[0] / answer:.2f}x, start {peer[1] / opening:.2f}x"
            print(f"{rows:>9,} rows, against the peer at {peer_rows:,}: {ratios}", flush=True)
