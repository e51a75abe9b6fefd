"""Designs and responses that cost digits, against R."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from recorded import R, close
from scipy import stats

from glmcore import checks, coefficients, fit, observations
from glmcore.datasets import load_example
from glmcore.fitting.basis import FRAGILE
from glmcore.fitting.optimise.batched import maximise_each
from glmcore.support.roots import increasing_root, quantiles


def test_products_of_polynomials_that_are_singular_only_together():
    model = fit("prestige ~ poly(income, 7) * poly(education, 7)", load_example("prestige"))
    close([model.fit.deviance, model.fit.rank], R["polynomial_products"])
    model = fit("art ~ poly(phd, 10) * poly(ment, 10)", load_example("articles"), "poisson")
    close([model.fit.deviance, model.fit.rank], R["polynomial_products_counts"])


def test_products_of_polynomials_in_two_parts():
    articles = load_example("articles")
    model = fit("art ~ poly(phd, 4) * poly(ment, 4)", articles, "hurdle_poisson")
    close(model.fit.log_likelihood, R["polynomial_products_hurdle"])
    # R's own fit of the wider one is singular, so all that is asked is a plain verdict.
    wide = fit("art ~ poly(phd, 10) * poly(ment, 10) | ment", articles, "hurdle_poisson")
    assert checks(wide).index[0] in ("convergence", "separation")


def test_a_raw_polynomial_is_as_close_as_rounding_allows_and_says_so():
    data = load_example("motorcycle")
    model = fit("accel ~ poly(times, 20, raw = TRUE)", data)
    close([model.fit.deviance, model.fit.rank], R["raw_polynomial"], 1e-3)
    assert model.notes == (FRAGILE,)
    assert fit("accel ~ poly(times, 8, raw = TRUE)", data).notes == ()


@pytest.mark.parametrize("family", ["ordinal", "multinomial"])
def test_leverage_of_a_predictor_in_unix_seconds(family):
    data = load_example("birthwt").assign(lwt=lambda d: d.lwt + 1.7e9)
    close(fit("low ~ lwt + smoke", data, family).residuals.leverage[:8], R["logistic_leverage"])


@pytest.mark.parametrize("family", ["hurdle_poisson", "zero_inflated_negative_binomial", "ordinal", "multinomial"])
def test_a_predictor_far_from_zero_changes_no_influence_and_no_verdict(family):
    near = load_example("articles").assign(art=lambda d: np.minimum(d.art, 3 if "al" in family[-2:] else 99))
    # Nearer zero, the linearity check would also try a log, which does depend on the origin.
    first, second = (fit("art ~ fem + ment", near.assign(ment=near.ment + shift), family) for shift in (100, 1.7e9))
    close(observations(second), observations(first), 1e-3)
    assert checks(second).status.to_dict() == checks(first).status.to_dict()


def test_a_profile_with_a_second_peak_reaches_past_it():
    data = pd.read_csv(Path(__file__).parent / "files" / "one_huge_count.csv")
    table = coefficients(fit("y ~ x", data, "negative_binomial", "sqrt"))
    close(table[["estimate", "conf_low", "conf_high"]].iloc[0], R["huge_count"])


@pytest.mark.parametrize("family", ["poisson", "zero_inflated_poisson", "ordinal"])
def test_a_long_table_gives_what_its_frequencies_give(family):
    """Long tables start from a sample, are added up in pieces, and take their limits from a series."""
    rng, n = np.random.default_rng(0), 160_000
    long = pd.DataFrame({"x": rng.integers(-3, 4, n), "rare": 1 * (rng.random(n) < 0.003)})
    long["y"] = np.minimum(rng.poisson(np.exp(0.2 * long.x + long.rare)) * (rng.random(n) < 0.7), 6)
    short = long.value_counts().reset_index()
    ours, exact = (
        coefficients(model)
        for model in (
            fit("y ~ x + rare", long, family),
            fit("y ~ x + rare", short, family, weights="count", weighting="frequency"),
        )
    )
    gaps = (ours - exact)[["estimate", "std_error", "conf_low", "conf_high"]].div(exact.std_error, axis=0)
    assert gaps.abs().max(axis=None, skipna=False) < 1e-3


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("has_slope", [True, False])
def test_roots_are_found_together_from_any_start(seed, has_slope):
    random = np.random.default_rng(seed)
    roots, steepness = random.normal(0, 30, 50), random.lognormal(0, 3, 50)

    def function(x):
        return np.arctan(steepness * (x - roots)), has_slope * steepness / (1 + (steepness * (x - roots)) ** 2)

    found = increasing_root(function, random.normal(size=50), -40, np.inf, 1e-9, stride=1)
    np.testing.assert_allclose(found, np.maximum(roots, -40), atol=1e-6)


def test_quantiles_by_bisection_are_scipys():
    q = np.random.default_rng(0).random(200)
    assert (quantiles(stats.poisson(3).cdf, q, 0, 99, 0, is_discrete=True) == stats.poisson(3).ppf(q)).all()
    np.testing.assert_allclose(quantiles(stats.t(2).cdf, q, -1e4, 1e4, 1e-9, False), stats.t(2).ppf(q), atol=1e-7)


def test_a_batch_of_maxima_is_reached_where_plain_newton_steps_diverge():
    """Minus the log of cosh has its top at the centre, and Newton's steps overshoot from further than 1.09 away."""
    centres = np.array([[0.5], [2.0], [-3.0], [np.nan]])

    def newton(at, active):
        gap = centres[active] - at
        return np.tanh(gap), np.sinh(2 * gap) / 2, np.abs(gap[:, 0]) < 1e-5

    found, converged = maximise_each(newton, np.zeros((4, 1)), 50)
    assert converged.tolist() == [True, True, True, False]
    np.testing.assert_allclose(found[:3], centres[:3])
