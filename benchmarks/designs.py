"""Censored, matched and correlated fits beside R's survival and nlme, and their growth up to a million rows.

python -m benchmarks.designs [--rows 1000000]
"""

import argparse
import subprocess
import tempfile

import numpy as np
import pandas as pd

import glmcore
from benchmarks.mixed_scale import seconds

X, VISITS = "a + b + c + d + e", 5
AR1 = "gls(f, d, corAR1(form = ~ visit | id))"
UNSTRUCTURED = "gls(f, d, corSymm(form = ~ visit | id), varIdent(form = ~ 1 | visit))"
# The formula, our options, R's call, and the most rows that R is given.
MODELS = {
    "Cox": (f"Surv(time, ended) ~ {X}", {"family": "cox"}, "coxph(f, d)", 100_000),
    "Weibull": (f"Surv(time, ended) ~ {X}", {"family": "weibull"}, "survreg(f, d)", 100_000),
    "Matched sets": (f"case ~ {X} + strata(id)", {"family": "binomial"}, "clogit(f, d)", 100_000),
    "AR(1)": (f"y ~ {X}", {"correlation": "ar1(visit | id)"}, AR1, 10_000),
    "Unstructured": (f"y ~ {X}", {"correlation": "unstructured(visit | id)"}, UNSTRUCTURED, 2_000),
}


def table(rows):
    random = np.random.default_rng(rows)
    data = pd.DataFrame(random.normal(size=(rows, 5)), columns=list("abcde"))
    eta = 0.4 * data["a"] - 0.2 * data["b"]
    times, limits = random.weibull(1.4, rows) * np.exp(-eta), random.uniform(0, 3, rows)
    utilities, steps = random.gumbel(eta).reshape(-1, VISITS), random.normal(size=(rows // VISITS, VISITS))
    data = data.assign(time=np.minimum(times, limits), ended=(times < limits) * 1, y=eta + steps.cumsum(axis=1).ravel())
    data["case"] = (utilities == utilities.max(axis=1, keepdims=True)).ravel() * 1
    return data.assign(id=np.arange(rows) // VISITS, visit=np.arange(rows) % VISITS + 1)


def ours(formula, data, options, runs=5):
    def fit():
        glmcore.coefficients(glmcore.fit(formula, data, **options), interval="wald")

    return min(seconds(fit) for _ in range(runs))


def in_r(formula, data, call):
    runs = 1 if call == UNSTRUCTURED else 5
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        data.to_csv(file.name, index=False)
        code = f"""library(survival); library(nlme); d <- read.csv("{file.name}"); f <- {formula}
        cat(min(replicate({runs}, {{ start <- Sys.time(); vcov({call}); as.numeric(Sys.time() - start, "secs") }})))"""
        return float(subprocess.run(["Rscript", "-e", code], capture_output=True, check=True).stdout)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    most = parser.parse_args().rows
    for name, (formula, options, call, rows) in MODELS.items():
        tables = {size: table(size) for size in (500, rows)}
        ratios = [
            f"{in_r(formula, d, call) / ours(formula, d, options):.1f}x R at {n:,} rows" for n, d in tables.items()
        ]
        tenth, whole = (ours(formula, table(size), options, 1) for size in (most // 10, most))
        print(f"{name}: {', '.join(ratios)}; {most:,} rows take {whole:.1f} s, {whole / tenth:.0f} times a tenth")


if __name__ == "__main__":
    main()
