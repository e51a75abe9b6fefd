"""Overdispersed trials, against glmmTMB and SciPy."""

import numpy as np
import pandas as pd
import pytest
from recorded import R, close
from scipy import stats

import glmcore
from glmcore import InputError, fit, statistics
from glmcore.datasets import load_example
from glmcore.diagnosis import findings
from glmcore.families.beta_binomial import BetaBinomialDistribution

HERDS = "cbind(incidence, size - incidence) ~ period"


def test_the_beta_binomial_is_tested_against_the_binomial_on_its_boundary():
    models = [fit(HERDS, load_example("cbpp"), family) for family in ("binomial", "beta_binomial")]
    close(statistics(models[1])["precision"], R["beta_binomial_precision"], 1e-4)
    ratio = 2 * (models[1].fit.log_likelihood - models[0].fit.log_likelihood)
    close(glmcore.compare(*models)["p_value"].iloc[1], stats.chi2.sf(ratio, 1) / 2)


@pytest.mark.parametrize(("trials", "precision"), [(1, 2.0), (17, 0.3), (300, 40.0), (5000, 12.0), (5000, 1e5)])
def test_the_beta_binomial_distribution_agrees_with_scipy(trials, precision):
    ours = BetaBinomialDistribution(np.array([float(trials)]), np.array([0.3]), np.array([precision]))
    theirs, y = stats.betabinom(trials, 0.3 * precision, 0.7 * precision), np.rint(np.linspace(-1, trials, 41))
    close(ours.pmf(y), theirs.pmf(y), 1e-7)
    np.testing.assert_allclose(
        [ours.cdf(y), ours.sf(y)], [theirs.cdf(y), theirs.sf(y)], atol=1e-9 if trials < 800 else 1e-3
    )
    assert abs(ours.ppf(0.6)[0] - theirs.ppf(0.6)) <= trials // 1000


def test_counts_that_vary_too_little_give_the_binomial_fit():
    data = pd.DataFrame({"x": (x := np.linspace(0, 1, 40)), "k": np.rint(8 + 4 * x + np.resize([-1, 1, 0], 40))})
    model, plain = (fit("cbind(k, 20 - k) ~ x", data, family) for family in ("beta_binomial", "binomial"))
    assert statistics(model)["precision"] == np.inf and "infinity" in model.notes[0]
    close([*model.fit.estimates, model.fit.log_likelihood], [*plain.fit.estimates, plain.fit.log_likelihood])


def test_it_is_offered_for_overdispersed_trials():
    found = findings(fit(HERDS, load_example("cbpp"), "binomial"))
    assert "beta_binomial" in [remedy.spec.family for finding in found for remedy in finding.remedies]


def test_rows_of_one_trial_are_refused():
    with pytest.raises(InputError, match="one each"):
        fit("low ~ lwt", load_example("birthwt"), "beta_binomial")
