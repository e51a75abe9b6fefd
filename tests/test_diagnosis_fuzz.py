"""Whatever `fit` returns, the checks and the plots' data answer without raising."""

import re

import numpy as np
import pandas as pd
import pytest
from driving import some

import glmcore
from glmcore import diagnosis
from glmcore.families import FAMILIES

SIDES = [
    "1", "x", "x + g", "0 + x", "0 + g", "x * g", "x + z + twin", "g * h", "x + copy + g", "poly(x, 2) + z", "id",
    "x + I(x^2) + h", "log(t) + few", "x + offset(log(t))", "ns(x, df = 3) + g", "s(x) + g", "s(x, k = 4) + z",
    "x + z | g", "x + g | 1", "x + flat", "g:x", "I(x * z) + h", "g + h", "x + z + g + h + few", "`a b` + wide",
    "x + (1 | g)", "x + h + (1 | w)", "z + (x | few)",
    "g + s(x, by = g, k = 4)",
]  # fmt: skip
PLOTS = {"qq", "residuals", "residuals_by", "partial", "interaction", "variance", "rootogram", "order", "vif"}
PLOTS |= {"influence", "binned", "scale", "proportional_odds", "groups", "over_time", "lags", "missing", None}


def awkward_response(rng, family, x, g):
    n, kind = len(x), rng.integers(8)
    eta = [0 * x, x, 6 * x, x * x, 30.0 * (g == "a") - 15, x - 4, x + 9, 2 * np.sin(np.arange(n) / 5)][kind]
    mean = np.exp(np.clip(eta, -12, 12))
    if family in ("ordinal", "multinomial"):
        return np.digitize(eta + rng.logistic(size=n) * rng.choice([0, 1, 1]), [-1, 0, 1.5])
    if family == "beta":
        return np.clip(rng.beta(mean + 1e-3, 1), 1e-9, 1 - 1e-9)
    if "binomial" in family and "negative" not in family:
        return rng.binomial(1, mean / (1 + mean))
    if FAMILIES[family].discrete or family == "tweedie":
        y = rng.poisson(mean * rng.gamma(1, size=n) ** rng.integers(2)) * (rng.random(n) > rng.choice([0, 0.3]))
        y += family.startswith("truncated")
    else:
        y = (eta if FAMILIES[family].base_family == "gaussian" else mean) * rng.gamma(2, size=n) ** rng.choice(
            [0, 1, 1, 1, 4]
        )
        y = y * rng.choice([1, 1, 1e-9, 1e9])
    y[0] *= rng.choice([1, 1, 1000])
    return y


def awkward_case(seed):
    rng = np.random.default_rng(seed)
    n, family = rng.choice([1, 2, 3, 5, 8, 12, 20, 40, 40, 120, 120, 400]), rng.choice(list(FAMILIES))
    x, g = rng.normal(size=n), rng.choice(list("abc"), n)
    table = pd.DataFrame({"x": x, "z": rng.normal(size=n), "g": g, "h": rng.choice(["u", "v"], n), "flat": 2.0})
    table = table.assign(
        copy=2 * x, twin=x + 1e-4 * rng.normal(size=n), few=rng.integers(3, size=n), id=np.arange(n).astype(str)
    )
    table = table.assign(t=rng.uniform(0.1, 9, n), w=rng.integers(0, 5, n), wide=rng.lognormal(0, 4, n))
    table["a b"], table["y"] = rng.lognormal(size=n), awkward_response(rng, family, x, g)
    table.loc[rng.random(n) < rng.choice([0, 0.1]), "z"] = np.nan
    response = "cbind(y * w, 6 - w)" if FAMILIES[family].base_family == "binomial" and rng.random() < 0.5 else "y"
    arguments = {
        "formula": f"{response} ~ {rng.choice(SIDES)}",
        "family": str(family),
        "link": str(rng.choice(FAMILIES[family].links)) if rng.random() < 0.4 else None,
        "weights": rng.choice([None, None, None, "w", "t"]),
        "method": "firth" if family in ("binomial", "poisson") and rng.random() < 0.2 else None,
    }
    if FAMILIES[family].takes_dispersion_formula and rng.random() < 0.4:
        arguments["dispersion"] = f"~ {rng.choice(SIDES)}"
    covariance = rng.choice([None, None, None, "HC3", "HAC"])
    if n >= 40 and not covariance and rng.random() < 0.3:
        table["unit"], table["visit"] = np.divmod(np.arange(n), 5)
        arguments["formula"] += " + (1 | unit)"
    if FAMILIES[family].takes_censoring and rng.random() < 0.7:
        arguments["formula"] = arguments["formula"].replace("y", "Surv(y, few > 0)", 1)
    return table, arguments, covariance


def examine(seed):
    table, arguments, covariance = awkward_case(seed)
    try:
        model = glmcore.fit(data=table, **arguments).with_errors(covariance)
    except glmcore.InputError:
        return 0
    found = diagnosis.findings(model)
    assert list(glmcore.checks(model).index) == [finding.check for finding in found]
    assert not found[0].symptom
    for finding in found:
        assert not re.search(r"\b(nan|inf)\b|\de[-+]\d|\d{16}|(,\d{3}){6}", finding.message), finding.message
        assert finding.plot in PLOTS and 2 <= len(finding.title.split()) <= 4
        assert set(finding.columns) <= set(table.columns), finding
        assert not finding.p_value < 0 and not finding.p_value > 1 and not np.isnan(finding.evidence), finding
        assert finding.status == "ok" or found[0].status != "ok"
        for remedy in finding.remedies:
            assert remedy.spec.fit(table).converged
    assert diagnosis.clean_verdict(model, found).endswith(".")
    diagnosis.chance_range(model)
    diagnosis.variance_inflation(model)
    diagnosis.autocorrelation(model)
    diagnosis.rootogram(model)
    diagnosis.partial_residuals(model, "x")
    assert diagnosis.dfbetas(model).shape == (model.n, len(model.coefficients))
    diagnosis.group_residuals(model, "w")
    diagnosis.effects_by_model([model])
    if model.family.name == "ordinal" and not model.is_mixed:
        diagnosis.slopes_by_cut(model)
    return 1


@pytest.mark.parametrize("start", some(range(0, 300, 100), 3))
def test_nothing_raises_and_every_remedy_fits(start):
    assert sum(examine(seed) for seed in range(start, start + 100)) > 30
