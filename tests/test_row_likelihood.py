"""Every family's likelihood by row, against its own distribution and against finite differences."""

import numpy as np
import pytest
from recorded import close

from glmcore.design.matrix import Matrix
from glmcore.families import FAMILIES, Kind, Response
from glmcore.families.distributional import DistributionalFamily, as_joint_family
from glmcore.families.links import LINKS
from glmcore.fitting.joint.likelihood import JointLikelihood

ROWS = 40
FAMILIES_AND_LINKS = [
    (name, link)
    for name, family in FAMILIES.items()
    if family.has_likelihood and isinstance(as_joint_family(family), DistributionalFamily)
    for link in family.links
]


def problem(name, link):
    """The first auxiliary varies by row, and the rows have unequal weights."""
    family, random = FAMILIES[name], np.random.default_rng(0)
    weights, trials = random.integers(1, 4, ROWS).astype(float), random.integers(2, 30, ROWS).astype(float)
    response = {
        Kind.TRIALS: Response(random.integers(0, trials + 1) / trials, weights * trials, trials),
        Kind.PROPORTION: Response(random.uniform(0.01, 0.99, ROWS), weights),
        Kind.COUNT: Response(random.integers(1, 25, ROWS).astype(float), weights),
        Kind.AMOUNT: Response(random.gamma(2, size=ROWS) * (random.random(ROWS) < 0.7), weights),
    }.get(family.kind, Response(random.gamma(2, size=ROWS), weights))
    if name == "ordered_beta":
        response = Response(random.uniform(-0.3, 1.3, ROWS).clip(0, 1), weights)
    spread = bool(family.auxiliaries)
    matrices = [Matrix.of(np.array([np.ones(ROWS), random.uniform(-1, 1, ROWS)])) for _ in range(1 + spread)]
    likelihood = JointLikelihood(
        matrices, [None] * len(matrices), response, as_joint_family(family, spread), LINKS[link]
    )
    return likelihood, np.array([LINKS[link].to_eta(0.4), 0.1, 0.7, 0.5, 1.2, -1.5])[: likelihood.width]


@pytest.mark.parametrize(("name", "link"), FAMILIES_AND_LINKS)
def test_values_are_the_distributions_own(name, link):
    likelihood, position = problem(name, link)
    point, family = likelihood.at(position), likelihood.family
    distribution = family.distribution(point)
    density = distribution.logpmf if family.discrete else distribution.logpdf
    close(point.rows.values, density(family.outcomes(likelihood.response)), 1e-9)


@pytest.mark.parametrize(("name", "link"), FAMILIES_AND_LINKS)
def test_derivatives_are_exact(name, link):
    likelihood, position = problem(name, link)
    point, steps = likelihood.at(position), 1e-5 * np.eye(len(position))
    above, below = likelihood.at(position + steps), likelihood.at(position - steps)
    np.testing.assert_allclose(point.score, (below.objective - above.objective) / 4e-5, 1e-6, 1e-5)
    np.testing.assert_allclose(point.information, (below.score - above.score) / 2e-5, 1e-6, 1e-5)


@pytest.mark.parametrize("name", dict(FAMILIES_AND_LINKS))
def test_the_mean_may_be_a_stack_while_the_rest_is_not(name):
    likelihood, position = problem(name, FAMILIES[name].safe_link)
    point = likelihood.at(position)
    eta, *others = point.etas
    stacked = likelihood.family.row_likelihood(
        likelihood.response, [np.array([eta - 1, eta]), *others], likelihood.link
    )
    close(stacked.values[1], point.rows.values)
    for (_, _, many), (_, _, one) in zip(stacked.curvature(), point.rows.curvature(), strict=True):
        close(np.broadcast_to(many, (2, ROWS))[1], one)
