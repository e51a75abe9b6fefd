"""Random GLMs, across families, links, weights and offsets, beside R's glm and glm.nb. It lists any that differ.

Run: python -m benchmarks.against_r [MODELS [SEED]]
"""

import json
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

import glmcore
from glmcore.families import FAMILIES, Family
from glmcore.families.links import LINKS

GLMS = [name for name, family in FAMILIES.items() if isinstance(family, Family) and name != "tweedie"]
SIDES = ["x", "x + g", "x * g", "x + z + g", "poly(x, 2) + g", "log(t) + x:z", "0 + g + x", "x + z + I(x + z)", "g * h"]
TOLERANCE = 1e-4  # of a standard error for an estimate, and relative for the rest


def simulate(rng):
    family = str(rng.choice(GLMS))
    link, n = str(rng.choice(FAMILIES[family].links)), int(rng.choice([25, 60, 200, 1500]))
    rows = pd.DataFrame({"x": rng.normal(size=n), "z": rng.uniform(-1, 1, n), "t": rng.uniform(1, 9, n)})
    rows = rows.assign(g=rng.choice(list("abc"), n), h=rng.choice(list("uv"), n), w=rng.integers(1, 5, n))
    is_share = FAMILIES[family].mean_range == (0, 1)
    low, high = LINKS[link].to_eta(np.array([0.15, 0.7] if is_share else [2.0, 9.0]))
    rows["o"] = rng.normal(0, abs(high - low) / 40, n)
    pattern = np.clip(0.5 + 0.15 * rows["x"] + 0.1 * rows["z"] + 0.1 * rows["g"].eq("b"), 0, 1).to_numpy()
    mu, response = LINKS[link].mean(low + (high - low) * pattern), "y"
    if is_share:
        trials = rng.integers(1, 15, n) if rng.random() < 0.5 else 1
        rows["y"] = rng.binomial(trials, mu)
        rows["failures"], response = trials - rows["y"], "cbind(y, failures)" if np.ndim(trials) else "y"
    elif FAMILIES[family].discrete:
        rows["y"] = rng.poisson(mu * (1 if family == "poisson" else rng.gamma(3, 1 / 3, n)))
    else:
        rows["y"] = mu * rng.gamma(12, 1 / 12, n)
    formula = f"{response} ~ {rng.choice(SIDES)}{' + offset(o)' * (rng.random() < 0.3)}"
    return rows, {"formula": formula, "family": family, "link": link, "weighted": bool(rng.random() < 0.4)}


def fit(rows, case):
    return glmcore.fit(case["formula"], rows, case["family"], case["link"], "w" if case["weighted"] else None)


def verdict(model, theirs):
    settled = "estimate" in theirs
    if not model.converged:
        if model.fit.outcome == "on_edge":
            return "the best fit is on the edge of the range, so we give no estimates"
        return "DIFFERS: only R converges" if settled else "neither converges"
    if model.fit.infinite.any() or model.shape.get("theta") == np.inf:
        return "an estimate is infinite, where R stops at a large one"
    if not settled:
        return "only we converge"
    table, figures = glmcore.coefficients(model, interval="wald")[~model.fit.aliased], glmcore.statistics(model)
    gaps = {"estimate": (table["estimate"] - theirs["estimate"]) / theirs["std_error"]}
    gaps["std_error"] = table["std_error"] / theirs["std_error"] - 1
    gaps |= {name: figures[name] / theirs[name] - 1 for name in ("deviance", "null_deviance", "aic") if theirs[name]}
    if not (wrong := [name for name, gap in gaps.items() if not np.max(np.abs(gap)) < TOLERANCE]):
        return "agree, once R has our start" if "helped" in theirs else "agree"
    if figures["deviance"] < theirs["deviance"] * (1 - 1e-9) and "estimate" in wrong and not model.shape:
        return "R stops at a higher deviance"
    if wrong == ["null_deviance"] and np.isnan(figures["null_deviance"]) and not model.design.formula.intercept:
        return "agree, but the null model has impossible means, so we give it no deviance"
    return f"DIFFERS: {', '.join(wrong)}"


if __name__ == "__main__":
    count, seed = [*map(int, sys.argv[1:]), *[1000, 0][len(sys.argv) - 1 :]]
    studies = [simulate(np.random.default_rng([seed, i])) for i in range(count)]
    models = [fit(*study) for study in studies]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for i, (rows, case) in enumerate(studies):
            case |= {"file": f"{i}.csv", "start": models[i].fit.estimate.coefficients.tolist()}
            rows.to_csv(folder / case["file"], index=False)
        (folder / "cases.json").write_text(json.dumps([case for _, case in studies]))
        subprocess.run(["Rscript", Path(__file__).with_suffix(".R").resolve()], cwd=folder, check=True)
        answers = json.loads((folder / "answers.json").read_text())
    verdicts = [verdict(model, theirs) for model, theirs in zip(models, answers, strict=True)]
    for (rows, case), said in zip(studies, verdicts, strict=True):
        if said.startswith("DIFFERS"):
            print(said, len(rows), case)
    for said, number in Counter(verdicts).most_common():
        print(f"{number:5} {said}")
    sys.exit(any(said.startswith("DIFFERS") for said in verdicts))
