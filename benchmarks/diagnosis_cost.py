"""What all the checks together cost, in plain fits of the same model, and beside DHARMa's tests.

OPENBLAS_NUM_THREADS=1 python -m benchmarks.diagnosis_cost [--rows 200 10000 100000] [--match REGEX]

Set DHARMA_RSCRIPT to an Rscript that has DHARMa to time it on the same tables.
"""

import argparse
import os
import re
import statistics
import subprocess
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import glmcore
from benchmarks.diagnosis_scenarios import SCENARIOS, USUAL

NAMES = [
    "gaussian", "binary", "poisson, exposure", "negative binomial", "gamma", "gaussian, many predictors",
    "overdispersed, strongly", "zeros, half", "curve, hinge", "link, log in gaussian", "variance, with the mean",
    "skewed, lognormal", "clusters", "ordinal", "multinomial", "hurdle", "zero-inflated", "Tweedie", "smooth",
]  # fmt: skip
R_FAMILIES = {"gaussian": "gaussian", "binomial": "binomial", "poisson": "poisson", "gamma": 'Gamma("log")'}
# DHARMa's default simulation and its usual tests, without plots. The first of two runs warms it up.
DHARMA = """
suppressMessages(library(DHARMa))
model <- glm({formula}, {family}, read.csv(commandArgs(TRUE)[1]))
battery <- function() {{
  residuals <- simulateResiduals(model)
  for (test in c(testUniformity, testDispersion, testOutliers, testQuantiles{more})) test(residuals, plot = FALSE)
}}
invisible(suppressMessages(battery()))
cat(sum(system.time(suppressMessages(battery()))[1:2]))
"""


def seconds(table: pd.DataFrame, arguments: dict) -> tuple[float, float]:
    """The median CPU time of a fit, and of the checks on a model that has cached nothing yet."""
    fits, checks = [], []
    for _ in range(15 if len(table) <= 10_000 else 3):
        start = time.process_time()
        model = glmcore.fit(data=table, **arguments)
        fits.append((fitted := time.process_time()) - start)
        glmcore.checks(model)
        checks.append(time.process_time() - fitted)
    return statistics.median(fits), statistics.median(checks)


def dharma_seconds(rscript: str, table: pd.DataFrame, arguments: dict) -> float:
    family = arguments["family"]
    more = ", testZeroInflation" * (family == "poisson")
    with tempfile.TemporaryDirectory() as folder:
        script, data = Path(folder, "time.R"), Path(folder, "table.csv")
        script.write_text(DHARMA.format(formula=arguments["formula"], family=R_FAMILIES[family], more=more))
        table.to_csv(data)
        return float(subprocess.run([rscript, script, data], capture_output=True, check=True).stdout.split()[-1])


def with_unused(table: pd.DataFrame, kind: str) -> pd.DataFrame:
    """Two hundred more columns, each of which must be searched for groups."""
    rng, rows = np.random.default_rng(0), len(table)
    makers = [
        lambda: np.char.add("g", rng.integers(50, size=rows).astype(str)),
        lambda: rng.integers(50, size=rows),
        lambda: rng.normal(size=rows),
    ]
    unused = {f"unused{i}": makers[i % 3 if kind == "mixed" else 0]() for i in range(200)}
    return pd.concat([table, pd.DataFrame(unused)], axis=1)


def cases(rows: int) -> list[tuple[str, pd.DataFrame, dict]]:
    found = [(name, *replace(SCENARIOS[name], sizes=(rows,)).study(0)) for name in NAMES]
    if rows >= 10_000:
        rng, (_, table, arguments) = np.random.default_rng(0), found[0]
        wide = pd.DataFrame(rng.normal(size=(rows, 200))).add_prefix("x").assign(y=table["y"])
        levels = table.assign(site=rng.integers(500, size=rows).astype(str))
        found += [("200 predictors", wide, arguments | {"formula": "y ~ ."})]
        found += [("500 levels", levels, arguments | {"formula": USUAL + " + site"})]
        found += [(f"200 unused, {kind}", with_unused(table, kind), arguments) for kind in ("mixed", "text")]
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[200, 10_000, 100_000])
    parser.add_argument("--match", default="", help="on the case's name")
    options = parser.parse_args()
    rscript = os.environ.get("DHARMA_RSCRIPT")
    print(f"{'rows':>9} {'case':28} {'fit, ms':>9} {'checks, ms':>11} {'in fits':>8}")
    for rows in options.rows:
        for name, table, arguments in cases(rows):
            if not re.search(options.match, name):
                continue
            fit, checks = seconds(table, arguments)
            line = f"{rows:9,} {name:28} {1000 * fit:9.1f} {1000 * checks:11.1f} {checks / fit:8.1f}"
            if rscript and name in NAMES[:5] and arguments["family"] in R_FAMILIES and rows <= 10_000:
                theirs = dharma_seconds(rscript, table, arguments)
                line += f"   DHARMa {1000 * theirs:,.0f} ms, {theirs / checks:,.0f}x"
            print(line, flush=True)


if __name__ == "__main__":
    main()
