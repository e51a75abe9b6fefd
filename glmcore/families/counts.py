"""The Poisson and negative binomial likelihoods by row, in log μ and log θ, with their zeros or without."""

import numpy as np
from scipy import special

from glmcore.families.distributions import ScipyDistribution
from glmcore.families.rows import Curvature, RowLikelihood, collapsed
from glmcore.families.stirling import rising_factorial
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
    """Of a zero in every row where `y` is None. Without θ, the Poisson's."""
    mu = np.exp(np.clip(eta, -300, 300))
    if log_theta is None:
        if y is None:
            return RowLikelihood(-mu, [-mu], lambda: [(0, 0, mu)])
        counts, places = _distinct(y)
        return RowLikelihood(y * eta - mu - special.gammaln(counts + 1)[places], [y - mu], lambda: [(0, 0, mu)])
    theta = np.exp(np.clip(collapsed(log_theta), -200, 200))
    ratio = mu / theta
    growth, share = np.log1p(ratio), ratio / (1 + ratio)
    size = theta if y is None else theta + y
    expected, values = size * share, -size * growth
    scores, bend = [-expected, expected - theta * growth], np.zeros(1)
    if y is not None:
        counts, places = _distinct(y) if theta.shape[-1] == 1 else (y, slice(None))
        rising, slope, bend = (table[..., places] for table in rising_factorial(counts, theta))
        values, scores = values + y * eta + rising, [scores[0] + y, scores[1] + slope]

    def curvature() -> Curvature:
        own = expected / (1 + ratio)
        return (0, 0, own), (0, 1, theta * share - own), (1, 1, theta * (growth - 2 * share) + own - bend)

    return RowLikelihood(values, scores, curvature)


def _distinct(y: Floats) -> tuple[Floats, Floats | slice]:
    """Counts at which to work out a special function, and where each row finds its own."""
    top = y.max(initial=0)
    return (np.arange(top + 1), y.astype(np.intp)) if top < len(y) else (y, slice(None))


def above_zero(eta: Floats, *log_theta: Floats) -> tuple[Floats, list[Floats]]:
    """The chance of a count above zero, and the derivatives of minus its log."""
    zero = count_likelihood(None, eta, *log_theta)
    above = -np.expm1(zero.values)
    return above, [score * (1 - above) / above for score in zero.scores]


def truncated_likelihood(y: Floats, eta: Floats, *log_theta: Floats) -> RowLikelihood:
    """Of the count, given that it is above zero."""
    count, zero = count_likelihood(y, eta, *log_theta), count_likelihood(None, eta, *log_theta)
    above = -np.expm1(zero.values)
    odds = (1 - above) / above
    pulls = [odds * score for score in zero.scores]

    def curvature() -> Curvature:
        for (i, j, own), (_, _, of_zero) in zip(count.curvature(), zero.curvature(), strict=True):
            yield i, j, own + odds * of_zero - pulls[i] * zero.scores[j] / above

    scores = [score + pull for score, pull in zip(count.scores, pulls, strict=True)]
    return RowLikelihood(count.values - np.log(above), scores, curvature)


def truncated_saturated(y: Floats, *log_theta: Floats) -> Floats:
    """The highest that likelihood can be, by bisection for the μ whose truncated mean is the count."""
    shape = [collapsed(eta) for eta in log_theta]
    counts, places = np.unique(y, return_inverse=True) if np.size(shape) <= 1 else (y, slice(None))
    high = np.log(counts + 1)

    def excess(eta: Floats) -> tuple[Floats, float]:
        return np.exp(eta) / above_zero(eta, *shape)[0] - counts, 0

    eta = increasing_root(excess, high - 1, np.min(shape, initial=0) - 30, high, 1e-6)
    return np.where(counts > 1, truncated_likelihood(counts, eta, *shape).values, 0)[places]


def count_distribution(eta: Floats, *log_theta: Floats) -> tuple[ScipyDistribution, list[Floats]]:
    """Parameters that ran off to a limit are brought back to where SciPy keeps its digits, and returned too."""
    if not log_theta or np.all(~(log_theta[0] <= 18)):
        eta = np.maximum(eta, -20)
        return ScipyDistribution("poisson", np.exp(eta)), [eta]
    lift = np.maximum(-18 - log_theta[0], 0)
    shape = np.minimum(log_theta[0] + lift, 18)
    eta = np.maximum(eta + lift, shape - 23 - np.clip(shape - 5, 0, 7))
    return ScipyDistribution("nbinom", np.exp(shape), special.expit(shape - eta)), [eta, shape]


def count_variance(mean: Floats, eta: Floats, *log_theta: Floats) -> Floats:
    """Of counts whose zeros have been added to or taken from, so that their mean is `mean`."""
    return mean * (1 + np.exp(eta) + (np.exp(eta - log_theta[0]) if log_theta else 0)) - mean**2
