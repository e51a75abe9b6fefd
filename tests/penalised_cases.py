"""Random penalised problems, and the conditions for their minimum, written from the objective alone."""

import numpy as np
import pandas as pd

FAMILIES = [
    ("gaussian", None), ("binomial", None), ("poisson", None), ("gamma", "log"), ("tweedie", None), ("cox", None),
    ("binomial", "cloglog"), ("gamma", "inverse"), ("negative_binomial", None), ("quasipoisson", None),
]  # fmt: skip


def random_case(seed):
    """A formula, a table and the options of a fit."""
    random = np.random.default_rng(seed)
    family, link = FAMILIES[seed % len(FAMILIES)]
    n, p = [(150, 6), (60, 25), (40, 90), (400, 12)][random.integers(4)]
    x = random.normal(size=(n, p)) + random.normal(size=(n, 1)) * random.choice([0, 1, 8])
    x /= x.std(axis=0)
    g, h = random.choice(list("abcde"), n, p=[0.4, 0.3, 0.2, 0.07, 0.03]), random.choice(list("uvw"), n)
    mu = np.exp(eta := 0.6 * x[:, 0] - 0.4 * x[:, 1] + 0.7 * (g == "b"))
    table = pd.DataFrame(x * 10.0 ** random.integers(-3, 4, p) + 5, columns=[f"x{j}" for j in range(p)])
    table = table.assign(g=g, h=h, twin=table["x0"], w=random.integers(1, 4, n), t=random.uniform(0.5, 2, n))
    table["y"] = {
        "gaussian": 100 + 7 * random.normal(eta),
        "binomial": 1 * (random.logistic(eta) > 0),
        "gamma": random.gamma(3, mu**0.5 / 3),
        "tweedie": random.gamma(random.poisson(mu) * 2.0, 50),
        "cox": np.ceil(20 * random.exponential(1 / mu)),
        "negative_binomial": random.poisson(random.gamma(2, mu)),
    }.get(family, random.poisson(mu))
    table["event"] = 1 * (random.random(n) < 0.8)
    terms = [*table.columns[:p], "g", "h", *["twin"] * (random.random() < 0.3), *["g:h"] * (random.random() < 0.2)]
    terms += ["offset(log(t))"] * (link != "inverse" and random.random() < 0.3)
    terms += ["0"] * (family in ("poisson", "binomial") and random.random() < 0.15)
    options = {
        "family": family,
        "link": link,
        "penalty": random.choice(["lasso", "lasso", "ridge", "elastic_net"]).item(),
    }
    for name, value in {"weights": "w", "factors": "whole", "unpenalised": ["x1", "h"]}.items():
        options |= {name: value} if random.random() < 0.3 and (name != "factors" or "0" not in terms) else {}
    return f"{'Surv(y, event)' if family == 'cox' else 'y'} ~ {' + '.join(terms)}", table, options


def cox_scores(response, eta):
    """Each row's weighted score under Efron's rule, by its definition."""
    w, risks, scores = (
        response.weights,
        response.weights * np.exp(eta - eta.max()),
        response.weights * response.observed,
    )
    for time in np.unique(response.y[response.observed]):
        tied = response.observed & (response.y == time)
        for gone in np.arange(tied.sum()) / tied.sum():
            left = risks * ((response.y >= time) - gone * tied)
            scores = scores - w[tied].mean() * left / left.sum()
    return scores


def worst_violation(model):
    """How far any term is from the conditions for a minimum, as a share of the strength."""
    spec, response, b = model.spec, model.response, np.nan_to_num(model.fit.estimates)
    matrix, offset, _ = model.design.for_rows(model.table[model.used])
    x, w = matrix.columns().T, response.weights / response.weights.sum()
    if model.stratified:
        scores = cox_scores(response, x @ b + offset) / response.weights.sum()
    else:
        mu = model.link.mean(eta := x @ b + offset)
        scores = w * (response.y - mu) * model.link.derivative(eta, mu) / model.family.variance(mu)
    alpha, strength, worst = spec.lasso_share, model.penalty.strength, 0
    c = np.sqrt(np.cov(response.y - offset, aweights=w, ddof=0)) if model.is_linear else 1
    for coded in model.design.terms:
        places = np.arange(len(b))[coded.columns]
        is_free = {node.name for node in coded.term} <= set(spec.unpenalised)
        for own in [places] if spec.factors and not is_free else places[:, None]:
            centred = x[:, own] - w @ x[:, own] * bool(coded.term)
            sizes, axes = np.linalg.eigh(centred.T * w @ centred)
            sizes, axes = sizes[sizes > 1e-12 * sizes.max()], axes[:, sizes > 1e-12 * sizes.max()]
            pull, z = scores @ x[:, own] @ axes / np.sqrt(sizes) / strength, b[own] @ axes * np.sqrt(sizes)
            bound = 0 if is_free else alpha * np.sqrt(len(z))
            pull -= 0 if is_free else (1 - alpha) * z / c
            gap = np.linalg.norm(pull - bound * z / np.linalg.norm(z)) if z.any() else np.linalg.norm(pull) - bound
            worst = max(worst, gap)
    return worst
