"""Formula to coefficient table beside glum and statsmodels, and profile intervals beside R's confint.

Run: python -m benchmarks.fit
"""

import shutil
import subprocess
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import statsmodels.api as sm
import statsmodels.formula.api as smf
from glum import GeneralizedLinearRegressor

import glmcore
from benchmarks.workload import study

FAMILIES = {
    "binomial": ("event", "logit", sm.families.Binomial()),
    "poisson": ("count", "log", sm.families.Poisson()),
    "gamma": ("amount", "log", sm.families.Gamma(sm.families.links.Log())),
}
USUAL = 10, (4, 8, 12)
SHAPES = [
    (200, *USUAL),
    (10_000, *USUAL),
    (100_000, *USUAL),
    (1_000_000, *USUAL),
    (20_000, 150, ()),
    (100_000, 3, (300,)),
]


def seconds(work):
    time.sleep(0.2)  # for the last library's threads to stop spinning
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def times(family, data, side, with_statsmodels):
    response, link, theirs = FAMILIES[family]
    formula = f"{response} ~ {side}"
    peer = GeneralizedLinearRegressor(family=family, link=link, alpha=0, formula=formula, drop_first=True, robust=False)
    return (
        seconds(lambda: glmcore.coefficients(glmcore.fit(formula, data, family, link), interval="wald")),
        seconds(lambda: peer.fit(data, store_covariance_matrix=True)),
        seconds(lambda: smf.glm(formula, data, family=theirs).fit().bse) if with_statsmodels else np.nan,
    )


def profile_ratio(rows):
    data, side = study(rows, 3, (4,))
    model = glmcore.fit(f"count ~ {side}", data, "poisson")
    ours = np.median([seconds(lambda: glmcore.coefficients(model)) for _ in range(3)])
    with tempfile.TemporaryDirectory() as folder:
        data.to_csv(Path(folder) / "d.csv")
        code = f"library(MASS); m <- glm(count ~ {side}, poisson, read.csv('d.csv')); cat(system.time(confint(m))[3])"
        return float(subprocess.run(["Rscript", "-e", code], cwd=folder, capture_output=True, check=True).stdout) / ours


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for rows, numbers, levels in SHAPES:
        for family in FAMILIES:
            # Each run gets a new table, so that no cache helps.
            runs = [
                times(family, *study(rows, numbers, levels, seed), seed == 1)
                for seed in range(7 if rows <= 10_000 else 3)
            ]
            ours, glum, statsmodels = np.nanmedian(runs, axis=0)
            shape = f"{rows:>9,} rows, {numbers:3} numbers, levels {levels!s:11}"
            print(f"{shape} {family:9} {glum / ours:5.1f}x glum {statsmodels / ours:6.1f}x statsmodels", flush=True)
    for rows in (200, 10_000, 100_000) if shutil.which("Rscript") else ():
        print(f"{rows:>9,} rows: profile intervals {profile_ratio(rows):.0f}x R's confint", flush=True)
