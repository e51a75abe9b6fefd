"""Time a large CSV in the browser, from the end of its upload to its coefficient table, beside pandas.read_csv.

Run: python -m benchmarks.opening [--rows 1000000] [--repeats 5]

Each repeat starts a new server with the Poisson page open on its example, so the file itself is read cold.
"""

import argparse
import shutil
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from playwright.sync_api import Browser, sync_playwright

from tests.driving import LAUNCHER, Visitor, serve


def write_table(path: Path, rows: int) -> None:
    random = np.random.default_rng(1)
    table = pd.DataFrame({f"x{i}": random.normal(size=rows).round(6) for i in range(8)})
    table["site"] = random.choice(["north", "south", "east", "west", "centre"], rows)
    table["y"] = random.poisson(np.exp(0.5 + 0.2 * table["x0"] - 0.1 * table["x1"]))
    table.to_csv(path, index=False)


def in_pandas(path: Path) -> float:
    """From version 3.1, pandas reads a large file on every core."""
    start = time.perf_counter()
    pd.read_csv(path)
    return time.perf_counter() - start


def in_browser(browser: Browser, path: Path) -> float:
    with serve(LAUNCHER, "--port") as address:
        page = Visitor(browser, f"{address}/poisson").page
        page.set_default_timeout(300_000)
        with page.expect_response(lambda response: "upload_file" in response.url):
            page.locator("input[type=file]").first.set_input_files(path)
        start = time.perf_counter()
        page.wait_for_function("document.querySelector('table.coefficients')?.innerText.includes('x2')")
        seconds = time.perf_counter() - start
        page.context.close()
    return seconds


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    options.add_argument("--rows", type=int, default=1_000_000)
    options.add_argument("--repeats", type=int, default=5)
    given = options.parse_args()
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        write_table(path := Path(folder, "large.csv"), given.rows)
        write_table(small := Path(folder, "small.csv"), 200)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        runs = [(in_pandas(path), in_browser(browser, path), in_browser(browser, small)) for _ in range(given.repeats)]
    pandas, ours, floor = map(statistics.median, zip(*runs, strict=True))
    print(f"{given.rows:,} rows by 10 columns: {ours / pandas:.1f} times pandas ({ours:.2f} s against {pandas:.2f} s)")
    print(f"A file of 200 rows takes {floor:.2f} s, so the rows add {(ours - floor) / pandas:.1f} times pandas")


if __name__ == "__main__":
    main()
