"""The optimism-corrected bootstrap beside rms::validate, and beside the truth in simulated studies.

Run: python -m benchmarks.validation [STUDIES]. It needs R's rms package.
"""

import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

import numpy as np
import pandas as pd

import glmcore

RESAMPLES, TARGET = 200, 20
SIZES = [(200, 5), (200, 25), (1_000, 10), (10_000, 10)]
SIMULATED = [(100, 8), (200, 5), (200, 12), (400, 25), (1_000, 10)]
RMS = """
suppressMessages(library(rms)); set.seed(0); arguments <- commandArgs(TRUE)
model <- lrm(y ~ ., read.csv(arguments[1]), x = TRUE, y = TRUE); invisible(validate(model, B = 5))
seconds <- system.time(found <- validate(model, B = as.integer(arguments[2]))[, "index.corrected"])[["elapsed"]]
cat(seconds, (found[["Dxy"]] + 1) / 2, found[["B"]], found[["Slope"]])
"""
COMPARED = ["auc", "brier", "calibration_slope"]


def study(rng, rows, predictors):
    """Three of the predictors matter."""
    table = pd.DataFrame(rng.normal(size=(rows, predictors))).add_prefix("x")
    risk = 1 / (1 + np.exp(0.8 - table.iloc[:, :3] @ [0.9, -0.6, 0.4]))
    return table.assign(y=rng.binomial(1, risk))


def beside_rms(rows, predictors):
    table = study(np.random.default_rng(0), rows, predictors)
    model = glmcore.fit("y ~ .", table, "binomial")
    ours = glmcore.validate(model, resamples=RESAMPLES)["estimate"][COMPARED]
    seconds = min(timeit.repeat(lambda: glmcore.validate(model, resamples=RESAMPLES), number=1, repeat=3))
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(path := Path(folder) / "study.csv", index=False)
        printed = subprocess.check_output(["Rscript", "-e", RMS.replace("\n", " ; ").strip(" ;"), path, str(RESAMPLES)])
    their_seconds, *theirs = map(float, printed.split())
    figures = ", ".join(f"{name} {a:.3f} ({b:.3f})" for name, a, b in zip(COMPARED, ours, theirs, strict=True))
    print(f"{rows:>6,} rows, {predictors:>2} predictors: {their_seconds / seconds:5.1f}x rms. {figures}")
    return their_seconds / seconds >= TARGET


def beside_truth(rows, predictors, studies):
    """The truth is each fitted model's AUC on 20,000 further rows."""
    rng = np.random.default_rng(1)
    population, errors, covered = study(rng, 20_000, predictors), [], []
    for _ in range(studies):
        model = glmcore.fit("y ~ .", study(rng, rows, predictors), "binomial")
        truth = glmcore.validate(model, population)["estimate"]["auc"]
        found, folded = (glmcore.validate(model, method=m).loc["auc"] for m in ("bootstrap", "cross-validation"))
        errors.append([found["apparent"] - truth, found["estimate"] - truth, folded["estimate"] - truth])
        covered.append(found["conf_low"] <= truth <= found["conf_high"])
    apparent, corrected, folded = np.mean(errors, axis=0)
    print(
        f"{rows:>6,} rows, {predictors:>2} predictors: apparent {apparent:+.3f}, bootstrap {corrected:+.3f}, "
        f"cross-validation {folded:+.3f}. The interval holds the truth in {np.mean(covered):.0%}."
    )
    return abs(corrected) < 0.02


def numeric_study(rng, rows, family):
    table = pd.DataFrame(rng.uniform(-1.7, 1.7, size=(rows, 6))).add_prefix("x")
    eta = 1 + table.iloc[:, :3] @ [0.4, -0.3, 0.2]
    draws = {"gaussian": rng.normal(eta, 0.6), "poisson": rng.poisson(np.exp(eta)), "gamma": rng.gamma(4, np.exp(eta))}
    return table.assign(y=draws[family])


def losses_beside_truth(family, rows, studies):
    rng, measures = np.random.default_rng(2), ["rmse", "mae", "r_squared"]
    population, covered = numeric_study(rng, 20_000, family), []
    for _ in range(studies):
        model = glmcore.fit("y ~ .", numeric_study(rng, rows, family), family, "log" if family == "gamma" else None)
        truth, found = glmcore.validate(model, population)["estimate"][measures], glmcore.validate(model).loc[measures]
        covered.append(truth.between(found["conf_low"], found["conf_high"]))
    shares = pd.DataFrame(covered).mean()
    print(f"{rows:>6,} rows, {family}: " + ", ".join(f"{name} {share:.0%}" for name, share in shares.items()))
    return shares.min() > 0.9


if __name__ == "__main__":
    studies = int(sys.argv[1]) if sys.argv[1:] else 200
    print("Corrected figures, with those of rms in brackets")
    passed = [beside_rms(*size) for size in SIZES]
    print("Mean error in the AUC")
    passed += [beside_truth(*size, studies) for size in SIMULATED]
    print("With under three events for each coefficient, the bootstrap corrects too little")
    beside_truth(200, 25, studies)
    print("How often cross-validation's interval holds the truth")
    passed += [losses_beside_truth(f, rows, studies) for f in ("gaussian", "poisson", "gamma") for rows in (40, 100)]
    sys.exit(not all(passed))
