"""Time and peak memory of mixed models as the rows grow tenfold, and profile intervals beside lme4's `confint`.

python benchmarks/mixed_scale.py [--rows 1000000]
"""

import argparse
import subprocess
import time
import tracemalloc

import numpy as np
import pandas as pd
from scipy.special import expit

import glmcore
from glmcore.datasets import load_example

MODELS = {
    "linear, slopes": ("y ~ x + z + (x | group)", "gaussian"),
    "linear, nested": ("y ~ x + z + (1 | group) + (1 | region)", "gaussian"),
    "binary, quadrature": ("event ~ x + z + (1 | group)", "binomial"),
    "Poisson, slopes": ("count ~ x + z + (x | group)", "poisson"),
}
CONFINT = """suppressMessages(library(lme4)); m <- lmer(Reaction ~ Days + (Days | Subject), sleepstudy)
cat(system.time(suppressMessages(confint(m, "theta_")))[[3]])"""


def table(rows):
    rng = np.random.default_rng(0)
    group, (x, z), own = (
        rng.integers(rows // 10, size=rows),
        rng.normal(size=(2, rows)),
        rng.normal(size=(3, rows // 10)),
    )
    eta = 0.4 * x - 0.2 * z + 0.7 * own[0, group] + 0.3 * own[1, group] * x + 0.3 * own[2, group // 10]
    responses = {"y": rng.normal(eta), "event": rng.binomial(1, expit(eta)), "count": rng.poisson(np.exp(eta))}
    return pd.DataFrame({"group": group, "region": group // 10, "x": x, "z": z} | responses)


def seconds(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def fit(formula, data, family):
    glmcore.coefficients(glmcore.fit(formula, data, family))


def megabytes(*arguments):
    tracemalloc.start()
    fit(*arguments)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows = parser.parse_args().rows
    tables = table(rows // 10), table(rows)
    for name, (formula, family) in MODELS.items():
        memory = [megabytes(formula, data, family) for data in tables]
        times = [seconds(fit, formula, data, family) for data in tables]
        growth = f"{times[1] / times[0]:.1f}x the time and {memory[1] / memory[0]:.1f}x the memory of a tenth"
        print(f"{name:20} {times[1]:5.1f} s {memory[1]:5.0f} MB, {growth}", flush=True)
    sleep = glmcore.fit("Reaction ~ Days + (Days | Subject)", load_example("sleepstudy"))
    ours = min(seconds(glmcore.variance_components, sleep) for _ in range(5))
    theirs = float(subprocess.run(["Rscript", "-e", CONFINT], capture_output=True, text=True, check=True).stdout)
    print(f"sleepstudy's profile intervals: {theirs / ours:.0f}x lme4")


if __name__ == "__main__":
    main()
