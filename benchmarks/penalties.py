"""A tuned lasso on simulated studies: how near its validated AUC is to the truth, and its time beside glmnet.

python -m benchmarks.penalties [--studies 60] [--seed 0]
python -m benchmarks.penalties --speed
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

# rows, columns, how many have an effect, its size, and the intercept
DESIGNS = {
    "few effects": (400, 60, 5, 0.6, 0),
    "many small effects": (600, 60, 40, 0.2, -1),
    "rare events": (800, 40, 6, 0.5, -2.8),
    "wide": (200, 400, 4, 1.0, 0),
    "no effects": (200, 50, 0, 0, 0),
}
IN_R = """d <- read.csv(commandArgs(TRUE)[1]); X <- as.matrix(d[startsWith(names(d), "x")])
ignored <- loadNamespace("glmnet")
cat(min(replicate(3, system.time(glmnet::cv.glmnet(X, d$y, family = commandArgs(TRUE)[2], foldid = d$fold))[[3]])))"""


def study(random, rows, columns, effects, size, intercept):
    x = lfilter([0.95], [1, -0.3], random.normal(size=(rows, columns)))
    eta = intercept + x[:, :effects] @ (size * np.resize([1, 1, -1], effects))
    return pd.DataFrame(x).add_prefix("x").assign(y=1 * (random.random(rows) < expit(eta)))


def auc(y, scores):
    return stats.mannwhitneyu(scores[y == 1], scores[y == 0]).statistic / (y.sum() * (1 - y).sum())


def accuracy(studies, seed):
    for name, design in DESIGNS.items():
        random, found = np.random.default_rng(seed), []
        new = study(random, 10_000, *design[1:])
        for _ in range(studies):
            model = glmcore.fit("y ~ .", study(random, *design), "binomial", penalty="lasso")
            truth = auc(new["y"].to_numpy(), glmcore.predict(model, new)["estimate"].to_numpy())
            apparent, validated, low, high = glmcore.validate(model).loc["auc"]
            found.append((truth, apparent - truth, validated - truth, low <= truth <= high))
        truth, apparent, validated, covered = np.mean(found, axis=0)
        error = np.std(found, axis=0)[2] / np.sqrt(studies)
        validation = f"validated {validated:+.3f} ± {error:.3f}, covered {covered:.0%}"
        print(f"{name:20} true {truth:.3f}, apparent {apparent:+.3f}, {validation}")


def speed():
    for rows, columns in ((500, 60), (20_000, 200), (200, 2_000)):
        table = study(np.random.default_rng(0), rows, columns, 5, 0.6, 0).assign(fold=np.arange(rows) % 10 + 1)
        for family in ("gaussian", "binomial"):
            with tempfile.NamedTemporaryFile(suffix=".csv") as file:
                table.to_csv(file.name, index=False)
                theirs = float(subprocess.check_output(["Rscript", "-e", IN_R, file.name, family]))
            options = {"family": family, "penalty": "lasso", "folds": "fold"}
            ours = seconds(lambda table=table, options=options: glmcore.fit("y ~ . - fold", table, **options))
            print(f"{family:9} {rows:6} by {columns:4}: {ours:.3f} s, {theirs / ours:.1f}x glmnet")


if __name__ == "__main__":
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--studies", type=int, default=60)
    options.add_argument("--seed", type=int, default=0)
    options.add_argument("--speed", action="store_true")
    given = options.parse_args()
    speed() if given.speed else accuracy(given.studies, given.seed)
