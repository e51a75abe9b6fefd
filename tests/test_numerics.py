"""Designs and responses that cost digits, against R."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from recorded import R, close

from glmcore import checks, coefficients, fit, observations
from glmcore.datasets import load_example
from glmcore.fitting.basis import FRAGILE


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
