"""The Poisson and negative binomial likelihoods by row, in log μ and log θ, with their zeros or without."""

import numpy as np
from scipy import special

from glmcore.families.distributions import ScipyDistribution
from glmcore.families.row_likelihood import Curvature, RowLikelihood, collapse_if_constant
from glmcore.families.stirling import log_rising_factorial
from glmcore.families.traits import Auxiliary
from glmcore.support.arrays import Floats
from glmcore.support.roots import increasing_root

THETA = Auxiliary(
    "theta",
    "θ",
    -1,
    at_infinity="θ ran to infinity: the counts vary no more than Poisson counts do, so this is the Poisson fit.",
    at_zero="θ ran to zero: the counts above zero have a longer tail than any negative binomial's. Their "
    "intercept is then not finite, but the ratios and the predictions hold.",
    undetermined="The counts are too few or too alike to estimate θ. Use the Poisson version of this model.",
    share=lambda mean, theta, trials: mean / (mean + theta),
)


def count_likelihood(y: Floats | None, eta: Floats, log_theta: Floats | None = None) -> RowLikelihood:
    """Each row's negative binomial log-likelihood, or without θ the Poisson's. A `y` of None means all zeros."""
    mu = np.exp(np.clip(eta, -300, 300))
    if log_theta is None:
        if y is None:
            return RowLikelihood(-mu, [-mu], lambda: [(0, 0, mu)])
        counts, places = _lookup_counts(y)
        return RowLikelihood(y * eta - mu - special.gammaln(counts + 1)[places], [y - mu], lambda: [(0, 0, mu)])
    theta = np.exp(np.clip(collapse_if_constant(log_theta), -200, 200))
    ratio = mu / theta
    log1p, share = np.log1p(ratio), ratio / (1 + ratio)
    size = theta if y is None else theta + y
    expected, values = size * share, -size * log1p
    scores, rising_d2 = [-expected, expected - theta * log1p], np.zeros(1)
    if y is not None:
        counts, places = _lookup_counts(y) if theta.shape[-1] == 1 else (y, slice(None))
        rising, rising_d1, rising_d2 = (table[..., places] for table in log_rising_factorial(counts, theta))
        values, scores = values + y * eta + rising, [scores[0] + y, scores[1] + rising_d1]

    def curvature() -> Curvature:
        in_eta = expected / (1 + ratio)
        return (0, 0, in_eta), (0, 1, theta * share - in_eta), (1, 1, theta * (log1p - 2 * share) + in_eta - rising_d2)

    return RowLikelihood(values, scores, curvature)


def _lookup_counts(y: Floats) -> tuple[Floats, Floats | slice]:
    """The counts at which to tabulate a special function, and each row's index into that table."""
    top = y.max(initial=0)
    return (np.arange(top + 1), y.astype(np.intp)) if top < len(y) else (y, slice(None))


def chance_above_zero(eta: Floats, *log_theta: Floats) -> tuple[Floats, list[Floats]]:
    """The chance of a count above zero, and the derivatives of minus its log."""
    zero = count_likelihood(None, eta, *log_theta)
    above = -np.expm1(zero.values)
    return above, [score * (1 - above) / above for score in zero.scores]


def truncated_likelihood(y: Floats, eta: Floats, *log_theta: Floats) -> RowLikelihood:
    """Each row's log-likelihood of its count, given that the count is above zero."""
    count, zero = count_likelihood(y, eta, *log_theta), count_likelihood(None, eta, *log_theta)
    above = -np.expm1(zero.values)
    odds = (1 - above) / above
    corrections = [odds * score for score in zero.scores]

    def curvature() -> Curvature:
        for (i, j, of_count), (_, _, of_zero) in zip(count.curvature(), zero.curvature(), strict=True):
            yield i, j, of_count + odds * of_zero - corrections[i] * zero.scores[j] / above

    scores = [score + correction for score, correction in zip(count.scores, corrections, strict=True)]
    return RowLikelihood(count.values - np.log(above), scores, curvature)


def truncated_saturated(y: Floats, *log_theta: Floats) -> Floats:
    """Each row's highest zero-truncated log-likelihood, at the μ whose truncated mean is the count."""
    shape = [collapse_if_constant(eta) for eta in log_theta]
    counts, places = np.unique(y, return_inverse=True) if np.size(shape) <= 1 else (y, slice(None))
    high = np.log(counts + 1)

    def excess(eta: Floats) -> tuple[Floats, float]:
        return np.exp(eta) / chance_above_zero(eta, *shape)[0] - counts, 0

    eta = increasing_root(excess, high - 1, np.min(shape, initial=0) - 30, high, 1e-6)
    return np.where(counts > 1, truncated_likelihood(counts, eta, *shape).values, 0)[places]


def count_distribution(eta: Floats, *log_theta: Floats) -> tuple[ScipyDistribution, list[Floats]]:
    """The Poisson or negative binomial distribution, and its log parameters as clipped to keep SciPy accurate."""
    if not log_theta or np.all(~(log_theta[0] <= 18)):
        eta = np.maximum(eta, -20)
        return ScipyDistribution("poisson", np.exp(eta)), [eta]
    lift = np.maximum(-18 - log_theta[0], 0)
    shape = np.minimum(log_theta[0] + lift, 18)
    eta = np.maximum(eta + lift, shape - 23 - np.clip(shape - 5, 0, 7))
    return ScipyDistribution("nbinom", np.exp(shape), special.expit(shape - eta)), [eta, shape]


def zero_modified_variance(mean: Floats, eta: Floats, *log_theta: Floats) -> Floats:
    """The variance of counts whose zeros have been added to or taken from, so that their mean is `mean`."""
    return mean * (1 + np.exp(eta) + (np.exp(eta - log_theta[0]) if log_theta else 0)) - mean**2
