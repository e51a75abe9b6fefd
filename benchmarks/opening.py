"""Time a large CSV from the launcher's first page request to its coefficient table, beside pandas.read_csv.

    python benchmarks/opening.py [--rows 1000000] [--repeats 3]

Each repeat starts a new server and warms it and the browser on an example, so the file itself is read cold.
The same page request for a file of 200 rows shows how much of the time is the browser starting the app.
"""

import argparse
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from playwright.sync_api import Browser, sync_playwright

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from driving import Visitor, serve

FORMULA = "y ~ x0 + x1 + x2 + x3 + x4 + x5 + x6 + x7 + site"


def write_table(path: Path, rows: int) -> None:
    random = np.random.default_rng(1)
    table = pd.DataFrame({f"x{i}": random.normal(size=rows).round(6) for i in range(8)})
    table["site"] = random.choice(["north", "south", "east", "west", "centre"], rows)
    table["y"] = random.poisson(np.exp(0.5 + 0.2 * table["x0"] - 0.1 * table["x1"]))
    table.to_csv(path, index=False)


def in_pandas(path: Path) -> float:
    start = time.perf_counter()
    pd.read_csv(path)
    return time.perf_counter() - start


def in_browser(browser: Browser, path: Path) -> float:
    launcher = [sys.executable, "-c", "from glmcore.cli import main; main()"]
    with serve(
        [*launcher, str(path), "--formula", FORMULA, "--family", "poisson", "--no-browser"], "--port"
    ) as address:
        page = Visitor(browser, f"{address}/poisson?data=vans").page
        page.set_default_timeout(300_000)
        page.goto("about:blank")
        start = time.perf_counter()
        page.goto(address, wait_until="commit")
        page.wait_for_function("document.querySelector('table.coefficients')?.innerText.includes('x7')")
        seconds = time.perf_counter() - start
        page.context.close()
    return seconds


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    options.add_argument("--rows", type=int, default=1_000_000)
    options.add_argument("--repeats", type=int, default=3)
    given = options.parse_args()
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        large, small = Path(folder, "large.csv"), Path(folder, "small.csv")
        write_table(large, given.rows)
        write_table(small, 200)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        runs = [
            (in_pandas(large), in_browser(browser, large), in_browser(browser, small)) for _ in range(given.repeats)
        ]
        pandas, whole, start_up = map(statistics.median, zip(*runs, strict=True))
        print(f"{given.rows:,} rows by 10 columns, {large.stat().st_size / 1e6:.0f} MB; medians of {given.repeats}")
    print(f"pandas.read_csv               {pandas:5.2f} s")
    print(f"page request to coefficients  {whole:5.2f} s  {whole / pandas:.1f} times pandas")
    print(f"the same with 200 rows        {start_up:5.2f} s")
    print(f"what the rows add             {whole - start_up:5.2f} s  {(whole - start_up) / pandas:.1f} times pandas")


if __name__ == "__main__":
    main()
