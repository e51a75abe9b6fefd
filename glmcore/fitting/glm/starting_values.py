"""Starting values for a GLM's iterations."""

from collections.abc import Iterator

import numpy as np

from glmcore.fitting.cholesky import cholesky, solve
from glmcore.fitting.glm.fisher_scoring import minimise
from glmcore.fitting.glm.likelihood import Likelihood, Point
from glmcore.support.arrays import Floats

FEWEST_ROWS_TO_SAMPLE = 20_000


def starting_points(likelihood: Likelihood) -> Iterator[Point]:
    """Valid places to start, best first: the fit to a sample of a large table, R's start, then a constant mean."""
    for find in (_start_from_sample, _start_from_response, _start_from_constant_mean):
        for coefficients in find(likelihood):
            if (point := likelihood.at(coefficients)).deviance < np.inf:
                yield point
                break


def _start_from_sample(likelihood: Likelihood) -> Iterator[Floats]:
    height = likelihood.matrix.height
    size = max(height // 25, 100 * likelihood.matrix.width, 2_000)
    if height < max(FEWEST_ROWS_TO_SAMPLE, 4 * size):
        return
    # Random, because every k-th row of a designed table can miss whole levels.
    sample = likelihood.rows(np.sort(np.random.default_rng(0).integers(height, size=size)))
    if (start := next(starting_points(sample), None)) is not None:
        optimum, longest = minimise(start, tolerance=1e-4), 0.2 * max(1.0, float(start.eta.std()))
        # A step that is still long belongs to a level too rare for the sample.
        if optimum.converged and np.abs(sample.matrix.times(optimum.step)).max() < longest:
            yield optimum.point.coefficients + optimum.step


def _start_from_response(likelihood: Likelihood) -> Iterator[Floats]:
    """One weighted least squares step from means that are nearly the responses."""
    response, link = likelihood.response, likelihood.link
    mu = likelihood.family.starting_mean(response)
    eta = link.to_eta(mu)
    if (factor := cholesky(likelihood.information(eta, mu))) is not None:
        target = (
            eta + (response.y - mu) / link.derivative(eta, mu) - (0 if likelihood.offset is None else likelihood.offset)
        )
        yield solve(factor, likelihood.matrix.cross(likelihood.working_weights(eta, mu) * target))


def _start_from_constant_mean(likelihood: Likelihood) -> Iterator[Floats]:
    response, matrix = likelihood.response, likelihood.matrix
    offset = np.zeros(1) if likelihood.offset is None else likelihood.offset
    eta = likelihood.link.to_eta(np.abs(likelihood.family.starting_mean(response)).mean())
    if (factor := cholesky(matrix.gram(response.weights))) is not None:
        # Where the design cannot absorb the offset, stand back from the edge by its whole range.
        for shift in (offset, offset.max(), offset.min()):
            yield solve(factor, matrix.cross(response.weights * (eta - shift)))
