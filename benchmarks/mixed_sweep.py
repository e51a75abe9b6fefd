"""Hold random mixed models, small and unbalanced ones among them, against lme4 and glmmTMB.

    python benchmarks/mixed_sweep.py [--models 500] [--seed 0] [--folder DIR]

It fails if our likelihood is ever the worse, or if a difference has no explanation. A folder keeps R's answers for the
next run.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import glmcore

RANDOM = ["(1 | a)"] * 3 + ["(x | a)", "(x | a)", "(x || a)", "(x + z | a)", "(1 | a) + (1 | b)", "(1 | top / a)"]
RANDOM += ["(x | a) + (1 | b)"]
FAMILIES = [("gaussian", "identity")] * 7 + [("binomial", "logit")] * 3 + [("poisson", "log")] * 2
FAMILIES += [("binomial", "probit"), ("binomial", "cloglog"), ("negative_binomial", "log"), ("gamma", "log")]
FAMILIES += [("zero_inflated_poisson", "logit"), ("hurdle_negative_binomial", "logit")]
FAMILIES += [("beta", "logit"), ("beta_binomial", "logit")]
SAME = 1e-3  # in log-likelihood


def study(seed):
    rng = np.random.default_rng(seed)
    (family, link), random = FAMILIES[rng.integers(len(FAMILIES))], str(rng.choice(RANDOM))
    groups, size = rng.choice([6, 10, 20, 50]), rng.choice([3, 6, 12]) + 3 * random.count("x") + 2 * random.count("z")
    a = np.repeat(np.arange(groups), 1 + rng.poisson(size * rng.gamma(shape := rng.choice([1, 20]), 1 / shape, groups)))
    n, (x, z), b = len(a), rng.normal(size=(2, len(a))), rng.integers(rng.choice([4, 9]), size=len(a))
    sizes = rng.choice([0, 0.2, 0.6, 1.2], 5) * [
        1,
        0.6 * ("x" in random),
        0.5 * ("z" in random),
        "b" in random,
        "top" in random,
    ]
    own = rng.normal(size=(5, 50))
    own[1] = (tie := rng.choice([-0.9, 0, 0.5, 1])) * own[0] + np.sqrt(1 - tie**2) * own[1]
    eta = (
        0.4 * x - 0.2 * z + 0.3 * (a % 2) + sizes @ [own[0, a], own[1, a] * x, own[2, a] * z, own[3, b], own[4, a // 2]]
    )
    trials = np.full(n, 1) if family == "binomial" and rng.random() < 0.6 else rng.integers(2, 12, n)
    weights = rng.integers(1, 4, n) if family == "gaussian" and rng.random() < 0.3 else np.ones(n)
    mean, chance = np.exp(0.8 + eta), expit(eta)
    y = {
        "gaussian": lambda: rng.normal(eta, weights**-0.5) * 10.0 ** rng.integers(-2, 4),
        "binomial": lambda: rng.binomial(trials, chance),
        "poisson": lambda: rng.poisson(mean),
        "negative_binomial": lambda: rng.negative_binomial(2, 2 / (2 + mean)),
        "gamma": lambda: rng.gamma(4, mean / 4),
        "zero_inflated_poisson": lambda: rng.poisson(mean) * (rng.random(n) < 0.7),
        "hurdle_negative_binomial": lambda: rng.negative_binomial(3, 3 / (3 + mean)) * (rng.random(n) < 0.8),
        "beta": lambda: rng.beta(12 * chance, 12 * (1 - chance)).clip(1e-6, 1 - 1e-6),
        "beta_binomial": lambda: rng.binomial(trials, rng.beta(6 * chance, 6 * (1 - chance))),
    }[family]()
    labels = {name: [f"{name}{code}" for code in codes] for name, codes in (("a", a), ("b", b), ("top", a // 2))}
    data = pd.DataFrame({"y": y, "n": trials, "w": weights, "x": x, "z": z, "arm": a % 2} | labels)
    response = "cbind(y, n - y)" if family in ("binomial", "beta_binomial") else "y"
    exact = family in ("binomial", "poisson") and random == "(1 | a)" and rng.random() < 0.7
    model = {"seed": seed, "formula": f"{response} ~ x + z + arm + {random}", "family": family, "link": link}
    return data, model | {"method": str(rng.choice(["reml", "ml"])), "nodes": 25 if exact else 1}


def ours(data, model):
    options = (
        {"weights": "w", "method": "ml" if model["method"] == "ml" else None} if model["family"] == "gaussian" else {}
    )
    zero = " | 1" * (model["family"].startswith(("zero", "hurdle")))
    nodes = 1 if model["nodes"] == 1 else None
    return glmcore.fit(model["formula"] + zero, data, model["family"], model["link"], quadrature=nodes, **options)


def verdict(data, model, theirs):
    """Why the two differ. An unexplained difference starts with a capital."""
    try:
        fitted = ours(data, model)
    except glmcore.InputError:
        return "both refuse" if np.isnan(theirs.estimate) else "We refuse"
    if np.isnan(theirs.log_likelihood) or (fitted.family.discrete and theirs.log_likelihood > 0):
        return "R fails"
    if not fitted.converged:
        return "neither converges" if theirs.said else "We do not converge"
    if (gain := fitted.fit.log_likelihood - theirs.log_likelihood) < -SAME:
        return "Our likelihood is the worse"
    if gain > SAME:
        return f"ours is higher, and R {'warns' if theirs.said else 'stopped short or on another peak'}"
    row = glmcore.coefficients(fitted).iloc[1]
    gaps = (row.estimate - theirs.estimate) / row.std_error, row.std_error / theirs.std_error - 1
    if np.max(np.abs([*gaps, np.nan_to_num(row.get("df", 1) / theirs.df - 1) / 3])) < 0.01:
        return "agree"
    if theirs.said or np.isnan(theirs.std_error):
        return "same likelihood, but R warns of its errors"
    return (
        "same likelihood, on a boundary where errors are unsure"
        if fitted.notes or fitted.fit.infinite.any()
        else "Differ"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--folder", type=Path)
    options = parser.parse_args()
    studies = [study(seed) for seed in range(options.seed, options.seed + options.models)]
    with tempfile.TemporaryDirectory() as scratch:
        (folder := options.folder or Path(scratch)).mkdir(exist_ok=True)
        if not (folder / "answers.csv").exists():
            for data, model in studies:
                data.to_csv(folder / f"{model['seed']}.csv", index=False)
            pd.DataFrame(model for _, model in studies).to_csv(folder / "models.csv", index=False)
            subprocess.run(["Rscript", Path(__file__).with_suffix(".R"), folder], check=True)
        answers = pd.read_csv(folder / "answers.csv", index_col="seed").fillna({"said": ""})
    found = pd.Series({model["seed"]: verdict(data, model, answers.loc[model["seed"]]) for data, model in studies})
    for name, seeds in sorted(found.groupby(found).groups.items(), key=lambda item: -len(item[1])):
        print(f"{len(seeds):4} {name}", *([] if name == "agree" else seeds[:12]))
    return int(any(name[0].isupper() and not name.startswith("R ") for name in found))


if __name__ == "__main__":
    sys.exit(main())
