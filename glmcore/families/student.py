"""Measurements with long tails: Student's t about the mean, with a scale σ and degrees of freedom to estimate."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special

from glmcore.families.base import Response
from glmcore.families.distributional import DistributionalFamily
from glmcore.families.distributions import ScipyDistribution
from glmcore.families.gaussian import Gaussian
from glmcore.families.joint import Evaluation, Problem
from glmcore.families.links import Link
from glmcore.families.rows import Curvature, RowLikelihood, collapsed
from glmcore.families.stirling import rising_factorial
from glmcore.families.traits import Auxiliary, Kind, Trait
from glmcore.support.arrays import Floats

HUBER, MEDIAN_OF_NORMAL = 1.345, 0.6745
NO_TAILS = "The tails are no longer than the normal's: their degrees of freedom ran to infinity, so this is the "


class StudentT(DistributionalFamily):
    name = "student_t"
    title = "Student's t"
    kind, kin, traits = Kind.CONTINUOUS, "gaussian", Trait.LONG_TAILED
    links = Gaussian.links
    pilot = Gaussian()
    auxiliaries = (
        Auxiliary("sigma", "the residual scale", 2),
        Auxiliary("tail_df", "the tails' df", -1, at_infinity=f"{NO_TAILS}Gaussian fit."),
    )
    takes_dispersion_formula = weights_are_precisions = True
    why_no_maximum = "it can fit many rows exactly, and take all the others for outliers"

    def row_likelihood(self, response: Response, etas: list[Floats], link: Link) -> RowLikelihood:
        eta, log_sigma, log_df = etas
        mu, df = link.valid_mean(eta), np.exp(np.clip(collapsed(log_df), -100, 100))
        sharpness = np.sqrt(response.single.weights) * np.exp(-collapsed(log_sigma))
        height, rise, bend = rising_factorial(0.5, df / 2)
        z = (response.y - mu) * sharpness
        square = z * z
        growth, far, weight = np.log1p(square / df), square / (df + square), (df + 1) / (df + square)
        pull, stretch = weight * z * sharpness, weight * square

        def curvature() -> Curvature:
            near = 1 - far
            loosening = near * (1 - square) / (df + square)
            yield from (
                (0, 0, weight * sharpness**2 * (near - far)),
                (0, 1, 2 * pull * near),
                (1, 1, 2 * stretch * near),
            )
            yield from ((0, 2, loosening * z * sharpness), (1, 2, loosening * square))
            yield 2, 2, df * (growth / 2 - far) + stretch * near / 2 - bend

        values = height + special.gammaln(1.5) + np.log(sharpness / np.sqrt(2 * np.pi)) - (df + 1) * growth / 2
        rows = RowLikelihood(values, [pull, stretch - 1, rise + (stretch - df * growth) / 2], curvature)
        return rows.through(link.slope(eta, mu), link.bend(eta, mu))

    def starting_coefficients(self, problem: Problem) -> Floats:
        """Huber's fit. The likelihood can have several peaks, and least squares may stand below the wrong one."""
        response, coefficients, last = problem.response, super().starting_coefficients(problem), np.inf
        for _ in range(20):
            sizes = _sizes(response, problem.link.mean(problem.predictors[0].at(coefficients)))
            if not 0 < (scale := np.median(sizes) / MEDIAN_OF_NORMAL) < 0.97 * last:
                break
            tamed = replace(response, weights=response.weights * np.minimum(HUBER * scale / sizes, 1))
            coefficients, last = problem.rough_fit(0, self.pilot, problem.link, tamed), scale
        return coefficients

    def starting_auxiliaries(self, response: Response, mu: Floats) -> list[float]:
        sizes = _sizes(response, mu)
        return [(np.median(sizes) or sizes.mean()) / 0.74, 4.0]

    def distribution_at(self, response: Response, mu: Floats, logs: list[Floats]) -> Any:
        return _Centred("t", np.exp(np.minimum(logs[1], 20)), mu, np.exp(logs[0]) / np.sqrt(response.weights))

    def variances(self, point: Evaluation, mean: Floats) -> Floats:
        """The square of the scale, since the variance itself may be infinite."""
        return np.exp(2 * point.etas[1]) / point.likelihood.response.single.weights


class _Centred(ScipyDistribution):
    def mean(self) -> Floats:
        """Its centre, which is there even where the tails are too long for a mean."""
        return self.parameters[1]


def _sizes(response: Response, mu: Floats) -> Floats:
    return np.abs(response.y - mu) * np.sqrt(response.single.weights)
