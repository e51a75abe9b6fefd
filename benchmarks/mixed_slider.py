"""A range slider's repaint with groups, against the same page without them.

Run: python -m benchmarks.mixed_slider
"""

import shutil
import tempfile
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

from benchmarks.slider import HERE, measure
from glmcore.datasets import load_example
from tests.driving import LAUNCHER

# The example, the column on the slider, the family, the fixed terms and the random one.
CASES = [
    ("sleepstudy", "Days", "gaussian", "Reaction ~ Days", "(Days | Subject)"),
    ("wheeze", "age", "binomial", "wheeze ~ age + smoke", "(1 | child)"),
]

if __name__ == "__main__":
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for name, column, family, fixed, random in CASES:
            data = load_example(name)
            # Whole numbers would give the slider too few stops for every move to be a new fit.
            data[column] = data[column] + np.random.default_rng(0).uniform(-0.5, 0.5, len(data)).round(2)
            data.to_csv(file := Path(folder) / "table.csv", index=False)
            commands = (
                [*LAUNCHER, str(file), "--formula", f, "--family", family] for f in (fixed, f"{fixed} + {random}")
            )
            plain, grouped = (measure(browser, command, "--port", HERE.parent)[0] for command in commands)
            print(f"{name}: {grouped:.0f} ms with groups and {plain:.0f} ms without, or {grouped / plain:.2f} times")
