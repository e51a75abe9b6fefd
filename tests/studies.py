"""One made-up study with awkward names, for the tests of exports."""

import numpy as np
import pandas as pd

from glmcore.export.analysis import SourceData
from glmcore.formula.syntax import Name, unparse
from glmcore.preparation.steps import starting_table
from glmcore.reading import Origin, ReadOptions, read_bytes

DOSE, SITE = "dose (µg/l)", 'site`"); stop("x") #{0}\\'
LEVELS = ["=1+1", 'b "<i>" {x}', "Été\\ & $5_%"]


def study(n=260):
    random = np.random.default_rng(6)
    dose, age, site = random.uniform(1, 9, n).round(3), random.integers(18, 70, n), random.integers(0, 3, n)
    eta = -0.7 + 0.6 * np.log(dose) + 0.3 * (site == 1) + 0.008 * age
    mean, chance, trials = np.exp(eta), 1 / (1 + np.exp(0.6 - eta)), random.integers(4, 12, n)
    hits, spread = random.binomial(trials, chance), random.negative_binomial(2, 2 / (2 + 2 * mean))
    table = {
        DOSE: dose,
        "age": np.where(np.arange(n) % 37 == 5, np.nan, age),
        SITE: np.array(LEVELS)[site],
        "if": random.random(n) < 0.5,
        "clinic": random.integers(1, 25, n),
        "years": random.uniform(0.5, 2, n).round(2),
        "w": random.integers(0, 4, n),
        "height": (eta + random.normal(0, 0.5, n) + np.sin(dose)).round(4),
        "2nd cost": random.gamma(6, mean / 6).round(4),
        "claim": (random.gamma(np.maximum(events := random.poisson(mean / 2), 1e-9) * 2) * (events > 0)).round(4),
        "cured?": np.where(random.random(n) < chance, "yes", "no"),
        "hits": hits,
        "trials": trials,
        "share": hits / trials,
        "count": spread,
        "visits": spread * (random.random(n) < 0.7),
        "grade": np.array(["low", "mid", "high"])[np.digitize(eta + random.logistic(size=n), [0, 1.3])],
    }
    return pd.DataFrame(table)


def read(name, content, **options):
    reading = read_bytes(content, name, ReadOptions(**options), first_row=1)
    return SourceData(name, starting_table(reading.table), Origin(name, reading.used), content)


def written(formula):
    """DOSE and SITE as a formula writes them."""
    return formula.replace("DOSE", unparse(Name(DOSE))).replace("SITE", unparse(Name(SITE)))
