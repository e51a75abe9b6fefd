"""The peak memory of a hosted server under the heaviest things that visitors can do, each on a fresh server.

The server is started here, on loopback, and driven from Chromium. Its memory includes its child processes.
Run: python -m benchmarks.budget [--only WORD] [--walks 3] [--steps 40]
"""

import argparse
import json
import random
import shutil
import sys
import tempfile
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from threading import Event, Thread
from urllib.parse import urlencode

import numpy as np
import pandas as pd
import psutil
from playwright.sync_api import TimeoutError as Timeout
from playwright.sync_api import sync_playwright

from glmcore.limits import DEFAULT_BUDGET_MB, MEMORY_SETTING
from tests.driving import Visitor, serve

FOLDER = tempfile.TemporaryDirectory()
MILLION = 1_000_000
CONCLUSION = "Does my conclusion depend on the model?"


@cache
def file(kind, rows=MILLION):
    rng = np.random.default_rng(0)
    x, group = rng.normal(size=rows).round(4), rng.integers(0, 2000, rows)
    y = rng.poisson(np.exp(0.3 * x + rng.normal(0, 0.5, 2000)[group]))
    numbers = pd.Series(rng.permutation(rows)).astype(str)
    table = pd.DataFrame(
        {
            "counts": lambda: {"y": y, "x": x, "z": rng.normal(size=rows).round(4)},
            "groups": lambda: {"y": y, "x": x, "g": "g" + pd.Series(group).astype(str)},
            "accents": lambda: {"y": y, "a": "Zoë-Müller-" + numbers, "b": "José-Núñez-" + numbers},
            "labels": lambda: {"y": y, "x": x, "a": "patient-" + numbers},
            "times": lambda: {"y": y, "x": x, "at": pd.date_range("2020", periods=rows, freq="min")},
            "wide": lambda: {f"c{i}": rng.integers(0, 9, rows) for i in range(24)},
            "gaps": lambda: {
                "y": y,
                "x": np.where(rng.random(rows) < 0.2, np.nan, x),
                "z": rng.normal(size=rows).round(4),
            },
            "spells": lambda: {"time": rng.exponential(np.exp(x)).round(5) + 1e-5, "status": np.minimum(y, 1), "x": x},
            "visits": lambda: {"y": x + group / 1000, "visit": np.arange(rows) % 5, "id": np.arange(rows) // 5},
            "sheet": lambda: {"y": y, "x": x, "z": group},
        }[kind]()
    )
    path = Path(FOLDER.name) / f"{kind}{rows}.{'xlsx' if kind == 'sheet' else 'csv'}"
    (table.to_excel if kind == "sheet" else table.to_csv)(path, index=False)
    return path


def greedy_link():
    step = json.dumps({"step": "tabulate", "factors": ["art", "phd", "ment"]})
    terms = " + ".join(f"poly(as.numeric(factor(phd)) + {i}, 50)" for i in range(60))
    return "poisson?" + urlencode({"data": "articles", "step": step, "formula": f"Freq ~ {terms}"})


def long_link(tab=0):
    """An example made long again and again, so that a link alone gives a large table."""
    steps = [{"step": "derive", "name": "v", "expression": f"art + {tab}"}]
    for stage in range(4):
        names = [f"{'a long name ' * 8}{stage}_{i}" for i in range(4)]
        steps += [{"step": "derive", "name": name, "expression": "v + 1"} for name in names]
        steps.append({"step": "drop", "columns": ["v"]})
        steps.append({"step": "lengthen", "measures": [["v", names]], "name": f"t{stage}", "occasions": names})
    return "poisson?" + urlencode(
        {"data": "articles", "step": list(map(json.dumps, steps)), "formula": "v ~ ment"}, True
    )


def greedy_lesson():
    rng = np.random.default_rng(0)
    rows = "\n".join(",".join(map(str, row)) for row in rng.integers(0, 999, (5000, 5)))
    side = " + ".join(f"ns({name}, df = 50)" for name in "abcd")
    models = "\n".join(f"model m{i}: y ~ {side} + I(a * b + {i}); data = t" for i in range(52))
    words = " ".join(f"{{m{i}.coef (Intercept)}}" for i in range(52))
    path = Path(FOLDER.name) / "lesson.md"
    path.write_text(f"# Wide\n\n```table t\ny,a,b,c,d\n{rows}\n```\n\n{models}\n\n## All\nuse: m0\n\n{words}\n")
    return path


class Guest(Visitor):
    """With patience, and a memory of whether anything was refused."""

    refused = False

    def settle(self):
        self.page.set_default_timeout(300_000)
        super().settle()
        self.page.set_default_timeout(60_000)
        text = self.text("body")
        assert "fault is ours" not in text, text[:1500]
        self.refused |= MEMORY_SETTING in text

    def send(self, path):
        with self.page.expect_response(lambda response: "upload_file" in response.url):
            self.page.locator("input[type=file]").first.set_input_files(path)
        self.page.wait_for_timeout(500)
        self.settle()
        return self

    def tab(self, name):
        if (tab := self.page.get_by_role("tab", name=name)).count():
            tab.first.click()
            self.settle()

    def unfold(self, key):
        self.page.locator(f".st-key-fold-{key} summary").click()
        self.settle()

    def try_to_press(self, name):
        if (button := self.page.get_by_role("button", name=name, disabled=False)).count():
            button.first.click()
            self.settle()

    def slide(self, share):
        if self.page.locator("[class*='st-key-range'] .stSlider").count():
            self.drag("range", share)
            self.settle()

    def save(self, name):
        if not (button := self.page.get_by_role("button", name=name, exact=True, disabled=False)).count():
            return
        files, before = [], self.text("body").count(MEMORY_SETTING)
        self.page.once("download", lambda download: files.append(download))
        button.first.click()
        for _ in range(1500):
            if files or self.text("body").count(MEMORY_SETTING) > before:
                break
            assert "Failed to generate" not in self.text("body")
            self.page.wait_for_timeout(200)
        self.settle()

    def every_tab(self):
        for name in self.page.get_by_role("tab").all_inner_texts():
            self.tab(name)


def fitted(visit, formula=None, kind="counts", rows=MILLION, page="poisson"):
    guest = visit(page).send(file(kind, rows))
    if formula:
        guest.type_formula(formula)
    return guest


def conclusion(visit, rows):
    (guest := fitted(visit, rows=rows)).open("Compare")
    guest.tab(CONCLUSION)


def slides(visit):
    guest = fitted(visit)
    for _ in range(25):
        guest.slide(0.01)


def pins(visit):
    guest = fitted(visit)
    for side in ("x", "z", "x + z", "x * z"):
        guest.type_formula(f"y ~ {side}")
        guest.try_to_press("Pin")
    guest.open("Compare")


def tries(visit):
    guest = visit("data")
    for _ in range(15):
        guest.send(file("wide"))


def exports(visit, rows):
    (guest := fitted(visit, rows=rows)).tab("Paper")
    for name in ("HTML report", "Word report", "R script", "Python script", "Data file", "PNG"):
        guest.save(name)
    guest.try_to_press("Cross-check")
    guest.page.locator(".st-key-export-table [role=combobox]").click()
    guest.page.get_by_role("option", name="Observations").click()
    guest.settle()
    for name in ("CSV", "Excel"):
        guest.save(name)


def remedies(visit):
    guest = fitted(visit, "y ~ x", "groups")
    for _ in range(3):
        if (buttons := guest.page.locator(".st-key-verdict-place button")).count():
            buttons.first.click()
            guest.settle()


def clustered(visit):
    guest = fitted(visit, "y ~ x", "groups", 500_000)
    guest.unfold("rows")
    guest.pick("Clustered by", "g")
    guest.every_tab()


def lasso(visit):
    guest = fitted(visit, "c0 ~ .", "wide", 100_000)
    guest.unfold("penalty")
    guest.pick("Penalty", "Lasso")
    guest.every_tab()


def imputation(visit):
    guest = fitted(visit, "y ~ x + z", "gaps", 240_000)
    guest.unfold("missing")
    guest.pick("Rows with gaps", "Fill the gaps")
    guest.every_tab()


def correlated(visit):
    guest = fitted(visit, "y ~ visit + (1 | id)", "visits", 300_000, "mixed")
    guest.pick("Repeated over", "visit")
    guest.every_tab()


def cox(visit):
    fitted(visit, "Surv(time, status) ~ x", "spells", page="time_to_event").every_tab()


def crowd(visit):
    guests = [visit("poisson") for _ in range(6)]
    for guest in guests:
        guest.page.locator("input[type=file]").first.set_input_files(file("counts"))
    for guest in guests:
        guest.page.wait_for_timeout(2000)
        guest.settle()


def validation(visit):
    (guest := fitted(visit, rows=300_000)).tab("Prediction")
    guest.page.get_by_text("Validation", exact=True).click()
    guest.page.get_by_text("Refit and validate").click()
    guest.settle()


CASES = {
    "One example": lambda visit: visit("poisson"),
    "A link with sixty poly(…, 50) terms": lambda visit: visit(greedy_link()),
    "Fourteen tabs, each with an example made long": lambda visit: [visit(long_link(tab)) for tab in range(14)],
    "A lesson with 52 wide models in one step": lambda visit: visit("walkthroughs").send(greedy_lesson()),
    "A Poisson model, and every tab": lambda visit: fitted(visit).every_tab(),
    "Every defensible model, a million rows": lambda visit: conclusion(visit, MILLION),
    "Every defensible model, 300,000 rows": lambda visit: conclusion(visit, 300_000),
    "y ~ poly(x, 50)": lambda visit: fitted(visit, "y ~ poly(x, 50)"),
    "25 slider moves": slides,
    "The Zero-inflated page": lambda visit: fitted(visit, page="zero_inflated"),
    "Four pins, compared": pins,
    "Two columns of accented identifiers": lambda visit: fitted(visit, kind="accents"),
    "A column of plain identifiers": lambda visit: fitted(visit, kind="labels"),
    "A column of distinct times": lambda visit: fitted(visit, kind="times"),
    "A workbook of 150,000 rows": lambda visit: fitted(visit, kind="sheet", rows=150_000),
    "Fifteen tries of a refused 48 MB file": tries,
    "Every export, a million rows": lambda visit: exports(visit, MILLION),
    "Every export, 100,000 rows": lambda visit: exports(visit, 100_000),
    "A mixed model of 300,000 rows": lambda visit: fitted(visit, "y ~ x + (x | g)", "groups", 300_000).every_tab(),
    "Three remedies": remedies,
    "CR2 errors, 500,000 rows": clustered,
    "Validation, 300,000 rows": validation,
    "A lasso of 100,000 rows by 24": lasso,
    "Gaps filled in 240,000 rows": imputation,
    "AR(1) errors, 300,000 rows": correlated,
    "A Cox model": cox,
    "Six visitors upload at once": crowd,
}
FORMULAS = ["y ~ x", "y ~ s(x)", "y ~ poly(x, 4)", "y ~ ns(x, df = 40)", "y ~ x + (1 | g)", "y ~ factor(x)", "y ~ ."]
UPLOADS = [("counts", MILLION), ("groups", 300_000), ("groups", 50_000), ("accents", 200_000), ("wide", MILLION)]


def walk(visit, seed, steps):
    """Visitors do not wait for each other, so one's action is often still running when the next begins."""
    rng = random.Random(seed)
    pages = ["poisson", "negative_binomial", "zero_inflated", "linear"]
    guests = [visit(rng.choice(pages)) for _ in range(4)]
    for _ in range(steps):
        (guest := rng.choice(guests)).settle()
        action = rng.choice(["upload", "upload", "formula", "formula", "slide", "tab", "save", "pin", "undo", "leave"])
        if action == "upload":
            with suppress(Timeout):  # another panel has the place of the box
                guest.page.locator("input[type=file]").first.set_input_files(file(*rng.choice(UPLOADS)), timeout=2000)
        elif action == "formula":
            (box := guest.page.locator(".st-key-formula input")).fill(rng.choice(FORMULAS))
            box.press("Enter")
        elif action == "slide":
            guest.slide(0.05)
        elif action == "tab":
            guest.tab(rng.choice(["Checks", "Effects", "Results", "Prediction"]))
        elif action == "save":
            guest.tab("Paper")
            guest.save("HTML report")
        elif action in ("pin", "undo"):
            guest.try_to_press(action.title())
        else:
            guest.page.goto("about:blank")
            guests[guests.index(guest)] = visit(rng.choice([greedy_link(), *pages]))
    for guest in guests:
        guest.settle()


@contextmanager
def watching(server):
    """Gives a list whose one item is the peak so far. Children are sampled, and the server's own peak is exact."""
    peak, done = [0], Event()

    def watch():
        while not done.wait(0.02):
            with suppress(psutil.Error):
                # A child that has yet to start its own program shows the server's pages as its own.
                children = [child for child in server.children() if child.cmdline() != server.cmdline()]
                peak[0] = max(peak[0], sum(each.memory_info().rss for each in (server, *children)))

    Thread(target=watch, daemon=True).start()
    try:
        yield peak
    finally:
        done.set()
    own = Path(f"/proc/{server.pid}/status").read_text().partition("VmHWM:")[2].split()[0]
    peak[0] = max(peak[0], 1024 * int(own))


def measure(browser, case):
    """The peak in megabytes, and whether anything was refused. Afterwards an example must still open."""
    guests = []

    def visit(path):
        guests.append(Guest(browser, f"{address}/{path}"))
        return guests[-1]

    with serve() as address:
        server = next(child for child in psutil.Process().children() if "streamlit" in child.cmdline())
        try:
            with watching(server) as peak:
                case(visit)
                refused = any(guest.refused for guest in guests)
                visit("gamma").shows("Coefficients")
                assert not guests[-1].refused
        finally:
            for guest in guests:
                guest.page.context.close()
    return peak[0] / 1e6, refused


if __name__ == "__main__":
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--only", nargs="+", default=[""], metavar="WORD", help="the cases whose names hold one")
    options.add_argument("--walks", type=int, default=3)
    options.add_argument("--steps", type=int, default=40)
    given = options.parse_args()
    walks = {f"Walk {seed}": partial(walk, seed=seed, steps=given.steps) for seed in range(given.walks)}
    peaks = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        for name, case in (CASES | walks).items():
            if any(word in name for word in given.only):
                peak, refused = measure(browser, case)
                peaks.append(peak)
                print(f"| {name} | {peak:.0f} MB | {'some refused' if refused else 'served'} |", flush=True)
    sys.exit(max(peaks) > DEFAULT_BUDGET_MB)
