"""Whether one model is a special case of another, and the test between them."""

import numpy as np
from scipy import special

from glmcore.comparison.groups import adds_a_variance, contains_correlation, contains_random_terms
from glmcore.design.predictors import LinearPredictor
from glmcore.fitting.basis import find_basis
from glmcore.fitting.cholesky import inverse_root, solve
from glmcore.inference.base import JointTest
from glmcore.models.model import Model
from glmcore.tables.statistics import deviance_test, wald_test


def is_nested(small: Model, large: Model) -> bool:
    """Whether `small` is a special case of `large`, judged by their columns, so that x is found inside s(x)."""
    same_family = small.family.name == large.family.name or small.family.is_limit_of(large.family)
    same_family &= len(small.parts) <= len(large.parts)
    same_power = large.spec.power in (None, small.spec.power)
    if not (same_family and same_power and (small.link, small.categories) == (large.link, large.categories)):
        return False
    if not (contains_random_terms(large, small) and contains_correlation(large, small)):
        return False
    return all(map(_spans_columns, _linear_predictors(large), _linear_predictors(small)))


def _linear_predictors(model: Model) -> list[LinearPredictor]:
    if model.stratified:  # centred within the strata, which take the place of an intercept
        return model.stratified.estimate.point.likelihood.predictors
    return model.fit.scores.predictors


def _spans_columns(outer: LinearPredictor, inner: LinearPredictor) -> bool:
    """Whether the inner columns lie in the span of the outer ones: a random mix does only if every one does."""
    ones = np.ones(outer.matrix.height)
    wide, narrow = find_basis(outer.matrix, ones), find_basis(inner.matrix, ones)
    mix = inverse_root(np.linalg.cholesky(narrow.gram)) @ np.random.default_rng(0).normal(size=len(narrow.gram))
    offsets = [0 * ones if predictor.offset is None else predictor.offset for predictor in (inner, outer)]
    factor = np.linalg.cholesky(wide.gram)
    return all(
        np.linalg.norm(v - wide.matrix.times(solve(factor, wide.matrix.cross(v)))) <= 1e-6 * np.linalg.norm(v)
        for v in (narrow.matrix.times(mix), offsets[0] - offsets[1])
    )


@np.errstate(all="ignore")
def nested_test(small: Model, large: Model) -> JointTest:
    """The likelihood-ratio, F or Wald test of nested models. On a boundary it mixes two χ² (Self and Liang, 1987)."""
    df = large.fit.parameter_count - small.fit.parameter_count
    kept = {coefficient.name for coefficient in small.coefficients}
    added = np.array([coefficient.name not in kept for coefficient in large.coefficients], bool)
    adds_coefficients = np.sum(added & ~large.fit.aliased) == df and not large.smooths
    if large.errors.is_robust or "firth" in (large.spec.method, small.spec.method):
        # The likelihood ratio assumes what robust errors doubt, and Firth's penalty differs between the two.
        return wald_test(large, added) if adds_coefficients else JointTest("Wald", np.nan, df, np.nan)
    statistic = float(np.maximum(2 * (large.fit.log_likelihood - small.fit.log_likelihood), 0))
    if small.family.is_limit_of(large.family) or adds_a_variance(small, large):
        # A variance of zero lies on the edge, as the Poisson does of the negative binomial, and half the time the
        # estimate lands there.
        tails = special.chdtrc(df, statistic), special.chdtrc(df - 1, statistic) if df > 1 else statistic < 1e-6
        return JointTest("likelihood ratio, on a boundary", statistic, df, float(np.mean(tails)))
    if df < 0.01:
        return JointTest("likelihood ratio", np.nan, df, np.nan)
    if large.correlation or (large.is_censored and not large.is_mixed):
        return JointTest.of("likelihood ratio", statistic, df, np.inf)
    if large.family.fixed_dispersion or (large.family.takes_power and large.spec.power is None):
        contrasts = large.fit.reported[added & large.fit.finite & adds_coefficients & large.errors.is_small_sample]
        return large.errors.inference.likelihood_ratio_test("likelihood ratio", statistic, df, contrasts)
    return deviance_test(large, "F", small.fit.deviance - large.fit.deviance, df, added)
