"""Models drawn at random over family, link, weights, errors and groups together, and their scripts' verdicts."""

from itertools import count, islice

import numpy as np
import pandas as pd
from scipy import signal
from scripts import disagreement, run_scripts
from studies import read

from glmcore import InputError, ModelSpec
from glmcore.export.adapters.r import r_adapter
from glmcore.export.analysis import FittedAnalysis
from glmcore.families import FAMILIES
from glmcore.families.traits import Kind, Trait

RESPONSES = {
    Kind.CONTINUOUS: ["height"],
    Kind.POSITIVE: ["cost"],
    Kind.AMOUNT: ["claim"],
    Kind.TRIALS: ["cured", "cbind(hits, trials - hits)"],
    Kind.PROPORTION: ["cover"],
    Kind.ORDERED: ["grade"],
    Kind.NOMINAL: ["choice"],
    Kind.TIME: ["Surv(cost, ended)", "Surv(ceiling(3 * cost), ended + 1)", "Surv(cost / 4, cost, ended)", "cost"],
}
SURFACE = "s(x, years, k = 8) + arm"
WEIGHTS = [(None, None), ("w", None), ("w", "frequency"), ("v", "precision"), ("v", "sampling")]
ERRORS = [{}, *({"covariance": kind} for kind in ("HC0", "HC1", "HC2", "HC3", "HAC"))]
LIMITED = ['Surv(pmax(height, 6), height > 6, type = "left")', "Surv(pmin(height, 6.5), height < 6.5)"]
LIMITED += [
    'Surv(pmin(pmax(height, 6), 7), height, ifelse(height < 6, 2, ifelse(height > 7, 0, 1)), type = "interval")'
]
CORRELATIONS = ["ar1(week | site)", "ar1(day | site)", "ar1(visit | person)", "unstructured(visit | person)"]
ERRORS += [{"cluster": "site"}, {"cluster": "site", "covariance": "HC1"}, {"cluster": "site", "strata": "arm"}]


def table(n=300):
    rng = np.random.default_rng(11)
    x, site, arm = rng.normal(size=n).round(3), np.arange(n) % 20, rng.choice(["p", "q"], n)
    eta = 0.35 * x + 0.3 * (arm == "q") + rng.normal(0, 0.5, 20)[site] + rng.normal(0, 0.25, 20)[site] * x
    mean, trials = np.exp(0.8 + eta), rng.integers(4, 12, n)
    counts, events = rng.negative_binomial(2.5, 2.5 / (2.5 + 1.5 * mean)), rng.poisson(mean / 2)
    columns = {
        "height": 6 + eta + rng.standard_t(4, n) * 0.4,
        "cost": rng.gamma(6, mean / 6),
        "claim": rng.gamma(2 * events + 1e-9) * (events > 0),
        "cured": np.where(eta + rng.logistic(size=n) > 0.5, "yes", "no"),
        "hits": rng.binomial(trials, rng.beta(3 * np.exp(eta), 4)),
        "cover": rng.beta(4 * np.exp(eta), 6),
        "grade": np.digitize(eta + rng.logistic(size=n), [-0.5, 1]),
        "choice": np.array(list("abc"))[(rng.gumbel(size=(n, 3)) + eta[:, None] * [0, 1, -1]).argmax(axis=1)],
        "count": counts,
        "visits": counts * (rng.random(n) < 0.7),
        "stays": np.maximum(counts, 1),
        "w": rng.integers(0, 4, n),
        "v": rng.uniform(0.5, 2, n),
        "years": rng.uniform(0.8, 1.25, n),
    }
    gaps = np.where(np.arange(n) % 41 == 7, np.nan, x)
    awkward = {"income": np.round(60_000 + 15_000 * x), "year": rng.integers(2005, 2021, n)}
    visit, ends = np.arange(n) // 20, eta + rng.logistic(size=n)
    columns |= {
        "ended": (rng.random(n) < 0.7) * 1,
        "share": np.select([ends < -2, ends > 2.5], [0, 1], columns["cover"]),
        "level": 6 + eta + signal.lfilter([1], [1, -0.5], rng.normal(size=(n // 20, 20)), axis=0).ravel(),
        "week": visit,
        "day": 7 * visit + rng.uniform(0, 4, n),
        "person": site + 20 * (visit // 3),
    }
    named = {"visit": np.array(["week 2", "week 4", "week 12"])[visit % 3], "arm": arm}
    return pd.DataFrame(columns).round(4).assign(x=gaps, site=site, trials=trials, **named, **awkward)


def drawn(rng, families):
    def one_of(options):
        return options[rng.integers(len(options))]

    family = FAMILIES[one_of(families)]
    counted = "stays" if Trait.TRUNCATED in family.traits else "visits" if family.two_part else "count"
    response, (weights, weighting) = one_of(RESPONSES.get(family.kind, [counted])), one_of(WEIGHTS)
    link = one_of([family.safe_link, one_of(family.links)])
    right = one_of(["x + arm", "x * arm", "s(x, k = 4) + arm", "income + arm", "x + year * arm", SURFACE])
    right += " + offset(log(years))" * (family.kind is Kind.COUNT and link == family.safe_link and rng.random() < 0.5)
    options = dict(one_of(ERRORS))
    if rng.random() < 0.3:
        right += f" + {one_of(['(1 | site)', '(1 | site)', '(x || site)', '(income | site)'])}"
        options = one_of([{}, {}, {"cluster": "site"}])
    if family.name == "ordered_beta":
        response = one_of(["share", "share", "pmin(share, 0.99)"])
    elif family.name == "gaussian" and rng.random() < 0.3:
        response, link = one_of(LIMITED), None
    elif family.name == "gaussian" and rng.random() < 0.5:
        response, link, options = "level", None, {"correlation": one_of(CORRELATIONS)}
    elif family.name in ("cox", "binomial") and rng.random() < 0.4:
        right += " + strata(site)"
    if family.takes_dispersion_formula and rng.random() < 0.25:
        options["dispersion"] = one_of(["~ arm", "~ income"])
    method = "firth" if link in family.firth_links and rng.random() < 0.15 else None
    method = one_of([None, "ml"]) if "correlation" in options else method
    return ModelSpec(f"{response} ~ {right}", family.name, link, weights, method, weighting=weighting, **options)


def sample(size, seed, families=tuple(FAMILIES)):
    """Of those that fit with finite estimates and have an R script; the rest are refused in words."""
    data = read("study.csv", table().to_csv(index=False).encode())

    def usable():
        for i in count():
            try:
                model = (analysis := FittedAnalysis.fit(data, drawn(np.random.default_rng([seed, i]), families))).model
                r_adapter(model)
            except InputError:
                continue
            if model.converged and not model.fit.infinite.any():
                yield analysis

    return {analysis.spec: analysis for analysis in islice(usable(), size)}


def faults(analyses, folder):
    """By spec and ending, how each script that departs from the page does so."""
    ran = run_scripts(analyses, folder)
    found = {(spec, ending): disagreement(analyses[spec], *output) for (spec, ending), output in ran.items()}
    return {key: fault for key, fault in found.items() if fault}
