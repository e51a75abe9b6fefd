"""A seeded study of visits within clinics, with a response for each family."""

from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit

import glmcore


def visits(seed=0, clinics=24, size=9, spread=0.7):
    rng = np.random.default_rng(seed)
    clinic = rng.permutation(np.repeat(np.arange(clinics), rng.integers(max(size - 3, 1), size + 4, clinics)))
    n = len(clinic)
    x, rater, trials = rng.uniform(-1.5, 1.5, n).round(3), rng.integers(7, size=n), rng.integers(3, 12, n)
    eta = 0.5 * x + 0.3 * (clinic % 2) + spread * rng.normal(size=clinics)[clinic]
    mean, counts = np.exp(0.7 + eta), rng.negative_binomial(3, 3 / (3 + np.exp(0.7 + eta)))
    sloped = eta + 0.5 * rng.normal(size=clinics)[clinic] * x + 0.6 * rng.normal(size=7)[rater]
    columns = {"clinic": [f"c{c}" for c in clinic], "region": clinic // 4, "rater": rater + 1, "x": x}
    columns |= {"arm": np.where(clinic % 2, "drug", "placebo"), "w": rng.integers(1, 4, n), "trials": trials}
    columns |= {"score": rng.normal(eta).round(4), "sloped": rng.normal(sloped, 0.7).round(4)}
    columns |= {"cured": np.where(rng.random(n) < expit(eta), "yes", "no"), "hits": rng.binomial(trials, expit(eta))}
    columns |= {"events": rng.poisson(mean), "count": counts, "sparse": counts * (rng.random(n) < 0.75)}
    columns |= {"cost": rng.gamma(5, mean / 5).round(4), "share": rng.beta(9 * expit(eta), 9 * expit(-eta)).round(5)}
    columns |= {"grade": np.array(["low", "medium", "high"])[np.digitize(eta + rng.logistic(size=n), [-0.6, 0.9])]}
    return pd.DataFrame(columns)


RIGHT = "x + arm + (1 | clinic)"
MODELS = {
    "linear": (f"score ~ {RIGHT}", {}),
    "slopes": ("sloped ~ x * arm + (x | clinic) + (1 | rater)", {"weights": "w"}),
    "nested": ("sloped ~ x + (x || clinic) + (1 | region)", {"method": "ml"}),
    "repeated": (f"score ~ {RIGHT}", {"weights": "w", "weighting": "frequency"}),
    "binary": (f"cured ~ {RIGHT}", {"family": "binomial"}),
    "trials": (f"cbind(hits, trials - hits) ~ {RIGHT}", {"family": "binomial", "link": "probit", "quadrature": 1}),
    "poisson": (f"events ~ {RIGHT} + offset(log(w))", {"family": "poisson"}),
    "negative binomial": (f"count ~ {RIGHT}", {"family": "negative_binomial", "quadrature": 1}),
    "gamma": (f"cost ~ {RIGHT}", {"family": "gamma", "link": "log", "quadrature": 1}),
    "ordinal": (f"grade ~ {RIGHT}", {"family": "ordinal"}),
    "hurdle": (f"sparse ~ {RIGHT} + offset(log(w))", {"family": "hurdle_negative_binomial", "quadrature": 1}),
    "smooth": ("I(score + abs(x)) ~ s(x) + arm + (1 | clinic)", {}),
    "smooth counts": ("I(events * (1 + (abs(x) < 0.6))) ~ s(x) + arm + (1 | clinic)", {"family": "poisson"}),
    "beta": (f"share ~ {RIGHT}", {"family": "beta", "dispersion": "~ x"}),
    "beta-binomial": (f"cbind(hits, trials - hits) ~ {RIGHT}", {"family": "beta_binomial"}),
    "student": (f"I(score^3) ~ {RIGHT}", {"family": "student_t"}),
    "truncated": (f"I(events + (events == 0)) ~ {RIGHT}", {"family": "truncated_poisson"}),
    "uneven": (f"score ~ {RIGHT}", {"dispersion": "~ arm"}),
    "inflated": (f"sparse ~ {RIGHT} | x", {"family": "zero_inflated_poisson", "quadrature": 1}),
}


@cache
def fitted(name):
    formula, options = MODELS[name]
    return glmcore.fit(formula, visits(), **options)
