"""Measurements with long tails: Student's t, with its scale and df estimated (Lange, Little and Taylor, 1989)."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special

from glmcore.families.base import Response
from glmcore.families.distributional import DistributionalFamily
from glmcore.families.distributions import ScipyDistribution
from glmcore.families.gaussian import Gaussian
from glmcore.families.joint import EvaluatedProblem, FittingProblem
from glmcore.families.links import Link
from glmcore.families.row_likelihood import Curvature, RowLikelihood, collapse_if_constant
from glmcore.families.stirling import log_rising_factorial
from glmcore.families.traits import Auxiliary, Kind, Trait
from glmcore.support.arrays import Floats

HUBER, MEDIAN_OF_NORMAL = 1.345, 0.6745
NORMAL_TAILS = "The tails are no longer than the normal's: their degrees of freedom ran to infinity, so this is the "


class StudentT(DistributionalFamily):
    name = "student_t"
    title = "Student's t"
    kind, base_family, traits = Kind.CONTINUOUS, "gaussian", Trait.LONG_TAILED
    links = Gaussian.links
    starting_glm = Gaussian()
    auxiliaries = (
        Auxiliary("sigma", "the residual scale", 2),
        Auxiliary("tail_df", "the tails' df", -1, at_infinity=f"{NORMAL_TAILS}Gaussian fit."),
    )
    takes_dispersion_formula = weights_are_precisions = True
    why_no_maximum = "it can fit many rows exactly, and take all the others for outliers"

    def row_likelihood(self, response: Response, etas: list[Floats], link: Link) -> RowLikelihood:
        eta, log_sigma, log_df = etas
        mu, df = link.valid_mean(eta), np.exp(np.clip(collapse_if_constant(log_df), -100, 100))
        inverse_scale = np.sqrt(response.per_case.weights) * np.exp(-collapse_if_constant(log_sigma))
        log_gammas, constant_d1, constant_d2 = log_rising_factorial(0.5, df / 2)
        z = (response.y - mu) * inverse_scale
        square = z * z
        log_kernel, tail_share, weight = np.log1p(square / df), square / (df + square), (df + 1) / (df + square)
        mean_score, weighted_square = weight * z * inverse_scale, weight * square

        def curvature() -> Curvature:
            core_share = 1 - tail_share
            df_cross = core_share * (1 - square) / (df + square)
            yield 0, 0, weight * inverse_scale**2 * (core_share - tail_share)
            yield from ((0, 1, 2 * mean_score * core_share), (1, 1, 2 * weighted_square * core_share))
            yield from ((0, 2, df_cross * z * inverse_scale), (1, 2, df_cross * square))
            yield 2, 2, df * (log_kernel / 2 - tail_share) + weighted_square * core_share / 2 - constant_d2

        constant = log_gammas + special.gammaln(1.5) + np.log(inverse_scale / np.sqrt(2 * np.pi))
        scores = [mean_score, weighted_square - 1, constant_d1 + (weighted_square - df * log_kernel) / 2]
        rows = RowLikelihood(constant - (df + 1) * log_kernel / 2, scores, curvature)
        return rows.chain_rule(link.derivative(eta, mu), link.second_derivative_ratio(eta, mu))

    def starting_coefficients(self, problem: FittingProblem) -> Floats:
        """Huber's (1964) M-estimate, as least squares may lie near the wrong one of the likelihood's peaks."""
        response, coefficients, last = problem.response, super().starting_coefficients(problem), np.inf
        for _ in range(20):
            residuals = _absolute_residuals(response, problem.link.mean(problem.predictors[0].at(coefficients)))
            if not 0 < (scale := np.median(residuals) / MEDIAN_OF_NORMAL) < 0.97 * last:
                break
            downweighted = replace(response, weights=response.weights * np.minimum(HUBER * scale / residuals, 1))
            coefficients, last = problem.rough_fit(0, self.starting_glm, problem.link, downweighted), scale
        return coefficients

    def starting_auxiliaries(self, response: Response, mu: Floats) -> list[float]:
        residuals = _absolute_residuals(response, mu)
        return [(np.median(residuals) or residuals.mean()) / 0.74, 4.0]

    def distribution_at(self, response: Response, mu: Floats, logs: list[Floats]) -> Any:
        return _TWithCentreAsMean("t", np.exp(np.minimum(logs[1], 20)), mu, np.exp(logs[0]) / np.sqrt(response.weights))

    def variances(self, point: EvaluatedProblem, mean: Floats) -> Floats:
        """Each row's squared scale, in place of a variance that may be infinite."""
        return np.exp(2 * point.etas[1]) / point.likelihood.response.per_case.weights


class _TWithCentreAsMean(ScipyDistribution):
    def mean(self) -> Floats:
        """The centre, which exists even where the tails are too long for a mean."""
        return self.parameters[1]


def _absolute_residuals(response: Response, mu: Floats) -> Floats:
    return np.abs(response.y - mu) * np.sqrt(response.per_case.weights)
