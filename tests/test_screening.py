"""A stepwise search that skips hopeless moves takes the path of one that tries them all."""

import numpy as np
import pandas as pd
import pytest

import glmcore
from glmcore.comparison import selection


def study(seed, rows, width):
    rng = np.random.default_rng(seed)
    shared = rng.normal(size=(rows, 1))
    data = pd.DataFrame(rng.normal(size=(rows, width)) + shared * rng.uniform(0, 2, width)).add_prefix("x")
    data["rare"], data["g"] = 1.0 * (rng.random(rows) < 0.06), rng.choice(list("abc"), rows)
    eta = 0.4 * data.x0 - 0.3 * data.x1 + 0.8 * data.rare + 0.3 * (data.g == "b")
    responses = {"gaussian": rng.normal(eta), "binomial": rng.random(rows) < 1 / (1 + np.exp(-eta))}
    responses |= {"poisson": rng.poisson(np.exp(eta)), "gamma": rng.gamma(1.5, np.exp(eta))}
    return data, responses | {"negative_binomial": rng.negative_binomial(2, 2 / (2 + np.exp(eta)))}


@pytest.mark.parametrize("seed", range(20))
def test_screening_changes_no_step(seed, monkeypatch):
    data, responses = study(seed, [60, 300][seed % 2], 5)
    family, y = list(responses.items())[seed % 5]
    start = ". + g:x0" if seed % 3 else "x2"
    model = glmcore.fit(f"y ~ {start}", data.assign(y=y), family, "log" if family == "gamma" else None)
    search = {"scope": [*data.columns, "g:x1"], "criterion": "bic" if seed % 4 == 0 else "aic"}
    screened = glmcore.stepwise(model, **search)
    monkeypatch.setattr(selection, "can_screen", lambda model: False)
    assert screened.formula.tolist() == glmcore.stepwise(model, **search).formula.tolist()


def test_sixty_terms_take_few_fits(monkeypatch):
    data, responses = study(0, 2000, 58)
    model, fits, fit = glmcore.fit("y ~ .", data.assign(y=responses["poisson"]), "poisson"), [], glmcore.ModelSpec.fit
    monkeypatch.setattr(glmcore.ModelSpec, "fit", lambda *given: fits.append(1) or fit(*given))
    steps = len(glmcore.stepwise(model)) - 1
    assert 30 < steps <= len(fits) < 200
