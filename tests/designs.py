"""Random censored, matched and correlated models, small and tied ones among them, and R's answers to them."""

import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import glmcore

KINDS = ["cox", "cox", "start", "weibull", "lognormal", "tobit", "matched", "ar1", "ar1_groups", "unstructured"]
ORACLE = Path(__file__).parent / "reference" / "designs_oracle.R"


def predictors(rng, n):
    table = pd.DataFrame({"x": rng.normal(size=n).round(2), "year": 2000 + rng.integers(0, 15, n)})
    table["f"], table["g"] = rng.permutation(np.resize(list("abc"), n)), rng.integers(0, rng.choice([2, 4]), n)
    right = rng.choice(["x", "x + f", "x + year", "x * f", "x + I(x^2) + year"][: 3 if n < 60 else 5])
    return table, right, 0.5 * table.x + 0.4 * (table.f == "b")


def censored(rng, kind):
    table, right, eta = predictors(rng, n := rng.choice([25, 40, 100, 400]))
    end, left = 10 * (rng.exponential(size=n) / np.exp(eta)) ** rng.uniform(0.5, 1.5), rng.uniform(1, 40, n)
    grain = rng.choice([1e-6, 1, 4])
    table["t"], table["d"] = np.ceil(np.minimum(end, left) / grain) * grain, (end <= left) * 1
    table["w"], options = rng.integers(1, 4, n), {"family": "cox" if kind == "start" else kind}
    options |= {"weights": "w", "weighting": "frequency"} if rng.random() < 0.25 else {}
    if kind == "tobit":
        y = eta + rng.normal(size=n)
        low, high = np.quantile(y, [0.3, 0.85]).round(1)
        table["t"], both = y.clip(low, high), f"t, t, ifelse(t <= {low}, 2, ifelse(t >= {high}, 0, 1))"
        inside = rng.choice([f't, t > {low}, type = "left"', f"t, t < {high}", f'{both}, type = "interval"'])
        return f"Surv({inside}) ~ {right}", table, options | {"family": "gaussian"}
    if options["family"] != "cox":
        return (
            f"Surv({rng.choice(['t, d', 't, d + 1', 't, d, type = ' + json.dumps('left')])}) ~ {right}",
            table,
            options,
        )
    table["s"] = np.floor(table.t * rng.random(n) * (rng.random(n) < 0.5) / grain) * grain
    extra = rng.choice(["", "", " + strata(g)", " + offset(g / 4)"])
    return f"Surv({'s, ' * (kind == 'start')}t, d) ~ {right}{extra}", table, options


def matched(rng):
    sizes = rng.integers(2, rng.choice([3, 6, 40]), rng.choice([25, 60]))
    table, right, eta = predictors(rng, sizes.sum())
    table["set"] = np.repeat(np.arange(len(sizes)), sizes)
    table["y"] = (rng.random(len(table)) < 1 / (1 + np.exp(rng.normal(size=len(sizes))[table.set] - eta))) * 1
    return f"y ~ {right} + strata(set)", table.sample(frac=1, random_state=0), {"family": "binomial"}


def correlated(rng, kind):
    is_single = kind == "ar1" and rng.random() < 0.3
    subjects, visits = (1, rng.choice([25, 120])) if is_single else (rng.choice([15, 30, 60]), rng.integers(3, 6))
    visits += 3 * (kind == "ar1_groups")
    table, right, eta = predictors(rng, subjects * visits)
    table["id"], table["t"] = np.divmod(np.arange(len(table)), visits)
    phi, errors = rng.uniform(-0.3, 0.85), rng.normal(size=(subjects, visits))
    for visit in range(1, visits):
        errors[:, visit] = phi * errors[:, visit - 1] + np.sqrt(1 - phi**2) * errors[:, visit]
    table["y"] = eta + errors.ravel() + rng.normal(size=subjects)[table.id] * (kind != "ar1")
    table["t"] += 1
    if kind != "unstructured" and phi > 0.3 and rng.random() < 0.4:
        table["t"] += rng.uniform(0, 0.5, len(table)).round(2)
    term = "ar1(t)" if is_single else f"{kind.removesuffix('_groups')}(t | id)"
    options = {"correlation": term} | ({"method": "ml"} if rng.random() < 0.3 else {})
    table = table[rng.random(len(table)) > rng.choice([0, 0.1])].sample(frac=1, random_state=0)
    return f"y ~ {right}" + " + (1 | id)" * (kind == "ar1_groups"), table, options


def random_model(seed):
    rng, kind = np.random.default_rng(seed), KINDS[seed % len(KINDS)]
    return matched(rng) if kind == "matched" else (correlated if kind in KINDS[7:] else censored)(rng, kind)


def answers_of_r(seeds):
    """By seed, what survival or nlme gives, or None where it fails or warns."""
    with tempfile.TemporaryDirectory() as folder:
        jobs = []
        for seed in seeds:
            formula, table, options = random_model(seed)
            table.to_csv(path := f"{folder}/{seed}.csv", index=False)
            jobs.append({"path": path, "formula": formula, **options})
        done = subprocess.run(["Rscript", ORACLE], input=json.dumps(jobs), capture_output=True, text=True, check=True)
    return dict(zip(seeds, json.loads(done.stdout), strict=True))


def differences(seed, wanted):
    """The figures in which the model departs from R's. A higher likelihood than nlme's is no departure."""
    formula, table, options = random_model(seed)
    model = glmcore.fit(formula, table, **options)
    found = glmcore.coefficients(model, interval="wald")[["estimate", "std_error"]].to_dict("list")
    found |= glmcore.statistics(model)
    if "correlation" in options and found["log_likelihood"] > wanted["log_likelihood"] + 1e-4:
        return []
    if "hazards" in wanted:
        found["hazards"] = glmcore.proportional_hazards(model)["statistic"]
        found["robust"] = glmcore.coefficients(model, covariance="HC0", cluster="year")["std_error"]
    tolerance = 5e-3 if "correlation" in options else 1e-5
    scales = {"estimate": np.array(wanted["std_error"]), "log_likelihood": 0.01, "phi": 1, "hazards": 1}
    return [
        f"{name} is {found[name]}, and in R {value}"
        for name, value in wanted.items()
        if not np.all(np.abs(np.subtract(found[name], value)) <= tolerance * scales.get(name, np.abs(value)))
    ]
