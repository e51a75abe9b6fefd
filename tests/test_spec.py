"""Every way of giving an option reads it alike."""

import pickle

import numpy as np
import pandas as pd
import pytest

import glmcore
from glmcore import InputError, ModelSpec, fit
from glmcore.diagnosis import findings
from glmcore.fitting import smoothness_search
from glmcore.models.spec import Range

RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame({"x": RANDOM.normal(size=200), "g": np.arange(200) % 4, "unit": np.arange(200) % 20})
TABLE = TABLE.assign(y=RANDOM.poisson(np.exp(1 + np.sin(2 * TABLE.x))) + 1, w=RANDOM.uniform(0.5, 2, 200))


@pytest.mark.parametrize("family", ["poisson", "gamma", "ordinal"])
def test_a_refit_chooses_its_defaults_anew(family):
    first = pickle.loads(pickle.dumps(fit("y ~ x", TABLE).with_errors("HC0")))
    assert first.refit(family=family).spec == fit("y ~ x", TABLE, family, covariance="HC0").spec
    assert fit("y ~ x", TABLE, link="log").refit(family="gamma").link.name == "log"


def test_a_refit_forgets_what_the_weights_were_taken_for():
    weighted = fit("I(y > 3) ~ x", TABLE, "binomial", weights="w")
    assert weighted.spec.weighting == "sampling" and weighted.refit(weights=None).spec.weighting is None


@pytest.mark.parametrize("without", ["12", 12, [12], ("12",), pd.Index([12]), np.int64(12)])
def test_one_label_is_one_row(without):
    for model in (fit("y ~ x", TABLE, without=without), fit("y ~ x", TABLE).refit(without=without)):
        assert np.flatnonzero(~model.used).tolist() == [12]


def test_ranges_may_be_a_mapping():
    assert ModelSpec("y ~ x", ranges={"x": (0, 1)}) == ModelSpec("y ~ x", ranges=[Range("x", 0, 1)])


@pytest.mark.parametrize("option", [{"ranges": "x"}, {"power": "1.5"}, {"quadrature": 2.5}, {"cluster": ["g"]}])
def test_an_option_of_the_wrong_type_is_named(option):
    with pytest.raises(InputError, match=next(iter(option))):
        ModelSpec("y ~ x", **option)


def test_stepwise_first_drops_the_last_dummy_of_a_full_set():
    table = pd.get_dummies(TABLE, columns=["g"], dtype=int)
    path = glmcore.stepwise(fit("y ~ g_0 + g_1 + g_2 + g_3 + x", table), criterion="bic")
    assert path["term"][1] == "g_3" and path["deviance"][1] == pytest.approx(path["deviance"][0])
    assert path["formula"].iloc[-1] == "y ~ x"


@pytest.mark.parametrize(
    ("formula", "family"),
    [("y ~ s(x)", "poisson"), ("y ~ s(x)", "truncated_poisson"), ("y ~ s(x) + (1 | unit)", "gaussian")],
)
def test_a_search_for_smoothness_that_runs_out_has_not_converged(formula, family, monkeypatch):
    assert fit(formula, TABLE, family).converged
    monkeypatch.setattr(smoothness_search, "MOST_ROUNDS", 1)
    model = fit(formula, TABLE, family)
    assert not model.converged and glmcore.coefficients(model).isna().all(axis=None)
    first = findings(model)[0]
    assert "smoothness did not settle" in first.message and first.remedies[0].spec.fit(TABLE).converged


@pytest.mark.parametrize(
    ("formula", "options", "held"),
    [
        ("I(y - 1) ~ s(x) + w", {"family": "hurdle_poisson"}, {"count_s(x)": -2, "zero_s(x)": -2}),
        ("y ~ x + w", {"dispersion": "~ s(x)"}, {"dispersion_s(x)": -2}),
    ],
)
def test_a_smooth_of_any_part_keeps_its_smoothness_when_another_term_leaves(formula, options, held):
    model = fit(formula, TABLE, smoothness=held, **options)
    smaller = model.refit(formula=formula.removesuffix(" + w"))
    assert model.spec.with_formula(smaller.design.formula).smoothness == model.spec.smoothness


def test_a_smooth_that_leaves_one_part_takes_only_that_parts_smoothness():
    spec = ModelSpec("y ~ s(x)", "hurdle_poisson", smoothness={"count_s(x)": 1, "zero_s(x)": 2})
    assert spec.with_formula(ModelSpec("y ~ s(x) | x").parsed(TABLE)).smoothness == (("count_s(x)", 1),)


def test_two_names_for_one_grouping_are_refused_with_another_between_them():
    table = TABLE.assign(other=np.arange(200) // 10, copy=TABLE.unit + 100)
    with pytest.raises(InputError, match="unit and copy put the rows into the same groups"):
        fit("y ~ x + (1 | unit) + (1 | other) + (1 | copy)", table)
