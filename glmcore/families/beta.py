"""Beta regression, for proportions with variance μ(1 − μ) / (1 + precision) (Ferrari and Cribari-Neto, 2004)."""

from abc import abstractmethod
from typing import Any

import numpy as np
from scipy import special

from glmcore.families.base import Response
from glmcore.families.binomial import QuasiBinomial
from glmcore.families.distributional import DistributionalFamily
from glmcore.families.distributions import ScipyDistribution
from glmcore.families.joint import EvaluatedProblem, FittingProblem
from glmcore.families.links import LINKS, Link
from glmcore.families.row_likelihood import Curvature, RowLikelihood, collapse_if_constant
from glmcore.families.stirling import stirling_error
from glmcore.families.traits import Auxiliary, Kind
from glmcore.formula.syntax import Node
from glmcore.support.arrays import Floats, Mask, chunks
from glmcore.support.roots import increasing_root

PRECISION = Auxiliary("precision", "the precision", -1, share=lambda mean, phi, trials: phi / (1 + phi))


class ProportionFamily(DistributionalFamily):
    """A family with a mean between 0 and 1, and a precision: the beta and the beta-binomial."""

    links: tuple[str, ...] = ("logit", "probit", "cloglog", "cauchit")
    starting_glm = QuasiBinomial()
    takes_dispersion_formula = True

    @abstractmethod
    def likelihood_in_mean(self, response: Response, mu: Floats, precision: Floats) -> RowLikelihood:
        """Each row's log-likelihood, with derivatives in μ itself and in the log of the precision."""

    def row_likelihood(self, response: Response, etas: list[Floats], link: Link) -> RowLikelihood:
        eta, log_precision = etas
        mu, precision = link.mean(eta), np.exp(np.clip(collapse_if_constant(log_precision), -100, 100))
        rows = self.likelihood_in_mean(response, mu, precision)
        return rows.chain_rule(link.derivative(eta, mu), link.second_derivative_ratio(eta, mu))

    def saturated_likelihood(self, point: EvaluatedProblem) -> Floats:
        """Each row's highest log-likelihood over μ. It is concave, and peaks near the response but not at it."""
        response, values = point.likelihood.response, np.empty(len(point.likelihood.response.y))
        for rows in chunks(len(values)):
            values[rows] = self._saturated(response.rows(rows), [eta[rows] for eta in point.etas[1:]])
        return values

    def _saturated(self, response: Response, others: list[Floats]) -> Floats:
        logit = LINKS["logit"]
        inside, precision = (response.y > 0) & (response.y < 1), np.exp(collapse_if_constant(others[0]))
        eta = logit.to_eta((response.y * precision + 0.3) / (precision + 0.6))

        def rows_at(eta: Floats) -> RowLikelihood:
            return self.row_likelihood(response, [eta, *others], logit)

        def negative_score(eta: Floats) -> tuple[Floats, Floats]:
            rows = rows_at(eta)
            return -rows.scores[0] * inside, rows.curvature_in(0)

        best = increasing_root(negative_score, eta, eta - 50, eta + 50, 1e-4, stride=2)
        return np.where(inside, rows_at(best).values, 0)


class Beta(ProportionFamily):
    name = base_family = title = "beta"
    kind = Kind.PROPORTION
    fallback: str | None = "ordered_beta"
    common_links: tuple[str, ...] = ProportionFamily.links[:3]
    auxiliaries: tuple[Auxiliary, ...] = (PRECISION,)
    why_no_maximum = "the predictors fit some rows exactly, so that their precision has no limit"

    def subject(self, node: Node, response: Response, link: Link) -> str:
        name = response.labels.of(node)
        return f"the ratio {name} / (1 − {name}) at its mean" if link.name == "logit" else f"the mean of {name}"

    def invalid_responses(self, y: Floats) -> list[tuple[Mask, str]]:
        outside = "A beta response is a proportion, between 0 and 1. Divide a percentage by 100."
        at_an_end = "A beta model allows no exact 0 or 1. Use the ordered beta family, which does."
        return [((y < 0) | (y > 1), outside), ((y == 0) | (y == 1), at_an_end)]

    def likelihood_in_mean(self, response: Response, mu: Floats, precision: Floats) -> RowLikelihood:
        y, rest = response.y, 1 - mu
        a, b = precision * mu, precision * rest
        (of_phi, phi_d1, phi_d2), (of_a, a_d1, a_d2), (of_b, b_d1, b_d2) = map(stirling_error, (precision, a, b))
        log_ratio, rest_log_ratio = np.log(mu / y), np.log(rest / (1 - y))
        divergence = a * log_ratio + b * rest_log_ratio
        gradient = precision * (log_ratio - rest_log_ratio + a_d1 - b_d1)
        errors = a * a_d1 + b * b_d1 - precision * phi_d1
        values = np.log(a * rest / (2 * np.pi)) / 2 - np.log(y * (1 - y)) - divergence + of_phi - of_a - of_b

        def curvature() -> Curvature:
            yield 0, 0, precision / (mu * rest) + (1 / mu**2 + 1 / rest**2) / 2 + precision**2 * (a_d2 + b_d2)
            yield 0, 1, gradient + precision * (a * a_d2 - b * b_d2)
            yield 1, 1, divergence + errors + a * a * a_d2 + b * b * b_d2 - precision**2 * phi_d2

        return RowLikelihood(values, [(rest - mu) / (2 * mu * rest) - gradient, 0.5 - divergence - errors], curvature)

    def starting_coefficients(self, problem: FittingProblem) -> Floats:
        y, weights = problem.response.y, problem.response.weights
        return problem.rough_fit(0, self.starting_glm, problem.link, Response(y, weights, weights))

    def starting_auxiliaries(self, response: Response, mu: Floats) -> list[float]:
        share = np.average((response.y - mu) ** 2 / (mu * (1 - mu)), weights=response.weights)
        return [max(1 / max(share, 1e-12) - 1, 0.5)]

    def distribution_at(self, response: Response, mu: Floats, logs: list[Floats]) -> Any:
        return ScipyDistribution("beta", mu * np.exp(logs[0]), (1 - mu) * np.exp(logs[0]))

    def variances(self, point: EvaluatedProblem, mean: Floats) -> Floats:
        return mean * (1 - mean) * special.expit(-point.etas[1])
