"""Multiple imputation on simulated studies whose gaps depend on the response, and its time beside R's mice.

python -m benchmarks.imputation [--studies 200] [--seed 0] [--only TEXT]
python -m benchmarks.imputation --speed
"""

import argparse
import subprocess
import tempfile

import numpy as np
import pandas as pd
from scipy import stats
from scipy.signal import lfilter
from scipy.special import expit

import glmcore
from benchmarks.mixed_scale import seconds
from benchmarks.workload import study

ROWS, GROUP, SLOPE, SHARE = 400, 5, 0.5, 0.3
PREDICTORS = {
    "normal": lambda random, z: random.normal(0.5 * z, 0.87),
    "skewed": lambda random, z: random.gamma(1.5, np.exp(0.3 * z)).round(2),
    "count": lambda random, z: random.poisson(np.exp(0.5 + 0.4 * z)) * 1.0,
    "share": lambda random, z: random.beta(2 * expit(z), 2 * expit(-z)).round(3),
    "uniform": lambda random, z: random.integers(18, 81, len(z)) / 20,
    "pile at zero": lambda random, z: ((random.random(len(z)) < expit(z)) * random.lognormal(0, 0.6, len(z))).round(2),
    "binary": lambda random, z: (random.random(len(z)) < expit(z)) * 1.0,
}


def _by_group(random):
    return np.repeat(random.normal(size=ROWS // GROUP), GROUP)


def _series(random):
    return lfilter([0.6], [1, -0.8], random.normal(size=(ROWS // GROUP, 10 * GROUP)))[:, -GROUP:].ravel()


# The formula, the options, the term whose coefficient is SLOPE, and the response given x and the rest of the mean.
MODELS = {
    "linear": ("y ~ x + z", {}, "x", lambda r, x, z: r.normal(SLOPE * x + z)),
    "curve": ("y ~ x + I(x^2) + z", {}, "I(x^2)", lambda r, x, z: r.normal(SLOPE * x**2 + z)),
    "interaction": ("y ~ x * z", {}, "x:z", lambda r, x, z: r.normal(x + 2 * SLOPE * x * z + z)),
    "logistic": ("y ~ x + z", {"family": "binomial"}, "x", lambda r, x, z: 1 * (r.logistic(SLOPE * x + z) > 0)),
    "negative binomial": (
        "y ~ x + z",
        {"family": "negative_binomial"},
        "x",
        lambda r, x, z: r.poisson(r.gamma(2, np.exp(SLOPE * x + z))),
    ),
    "ordinal": (
        "y ~ x + z",
        {"family": "ordinal"},
        "x",
        lambda r, x, z: np.digitize(r.logistic(SLOPE * x + z), [-1, 0, 1]),
    ),
    "Cox": ("Surv(y, ended) ~ x + z", {"family": "cox"}, "x", lambda r, x, z: r.exponential(np.exp(-SLOPE * x - z))),
    "mixed": ("y ~ x + z + (1 | id)", {}, "x", lambda r, x, z: r.normal(SLOPE * x + z + _by_group(r))),
    "AR(1)": ("y ~ x + z", {"correlation": "ar1(visit | id)"}, "x", lambda r, x, z: SLOPE * x + z + _series(r)),
}
CASES = [(model, "normal") for model in MODELS] + [("linear", name) for name in PREDICTORS if name != "normal"]


def one_study(random, model, predictor):
    """The estimate, whether its interval covers, and the interval's width, filled and from the complete rows."""
    formula, options, term, respond = MODELS[model]
    z = random.normal(size=ROWS)
    x = PREDICTORS[predictor](random, z)
    table = pd.DataFrame({"y": respond(random, x, z / 2), "z": z, "id": np.arange(ROWS) // GROUP})
    table["visit"] = np.arange(ROWS) % GROUP
    if model == "Cox":
        ends = random.exponential(2, ROWS)
        table = table.assign(ended=table["y"] < ends, y=np.minimum(table["y"], ends))
    chances = expit(stats.logistic.ppf(SHARE) + stats.zscore(stats.rankdata(table["y"])))
    table["x"] = np.where(random.random(ROWS) < chances, np.nan, x)
    for missing in ("impute", None):
        row = glmcore.coefficients(glmcore.fit(formula, table, missing=missing, **options), interval="wald").loc[term]
        yield row["estimate"], row["conf_low"] < SLOPE < row["conf_high"], row["conf_high"] - row["conf_low"]


def accuracy(studies, seed, only):
    rows = {}
    for case in (case for case in CASES if only in ", ".join(case)):
        random = np.random.default_rng([seed, *"".join(case).encode()])
        estimates, covers, widths = np.array([list(one_study(random, *case)) for _ in range(studies)]).T
        biases = (estimates.mean(axis=1) - SLOPE) / estimates.std(axis=1)
        rows[", ".join(case)] = *biases, *covers.mean(axis=1), widths[0].mean() / widths[1].mean()
    table = pd.DataFrame(rows, ["bias", "of complete rows", "coverage", "of complete rows", "width"]).T
    table.loc["mean size"] = table.abs().mean()
    print(table.round(3).to_string())


def speed():
    for rows, response, family in ((500, "event", "binomial"), (500, "count", "poisson"), (5_000, "event", "binomial")):
        table, side = study(rows, numbers=5, levels=(3,))
        formula, names = f"{response} ~ {side}", side.split(" + ")
        table = table[names].mask(np.random.default_rng(0).random((rows, len(names))) < 0.1).join(table[response])

        def fit(formula=formula, table=table, family=family):
            glmcore.coefficients(glmcore.fit(formula, table, family, missing="impute", imputations=20))

        with tempfile.NamedTemporaryFile(suffix=".csv") as file:
            table.to_csv(file.name, index=False)
            code = (
                f'library(mice); d <- read.csv("{file.name}", stringsAsFactors = TRUE, na.strings = ""); '
                f"cat(system.time(pool(with(mice(d, 20, printFlag = FALSE), glm({formula}, {family}))))[[3]])"
            )
            theirs = float(subprocess.run(["Rscript", "-e", code], capture_output=True, check=True).stdout)
        ours = min(seconds(fit) for _ in range(3))
        print(f"{family}, {rows:,} rows: {ours:.2f} s, {theirs / ours:.1f}x mice")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="")
    parser.add_argument("--speed", action="store_true")
    given = parser.parse_args()
    speed() if given.speed else accuracy(given.studies, given.seed, given.only)
