"""Responses that some rows only bound: Weibull and lognormal times, and Tobit's (Kalbfleisch and Prentice, 2002)."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import special

from glmcore.design.frame import Frame
from glmcore.design.predictors import LinearPredictor
from glmcore.errors import InputError, UnusableRowsError, upper_first
from glmcore.families.base import BaseFamily, Response
from glmcore.families.distributional import DistributionalFamily
from glmcore.families.distributions import ScipyDistribution
from glmcore.families.gaussian import Gaussian
from glmcore.families.joint import EvaluatedProblem, FittingProblem
from glmcore.families.links import LINKS, Link
from glmcore.families.row_likelihood import Curvature, RowLikelihood, collapse_if_constant
from glmcore.families.traits import Auxiliary, Kind
from glmcore.formula.survival import INVALID, LEFT_CENSORED, RIGHT_CENSORED, SurvTerm, surv_of
from glmcore.formula.syntax import Node, plain_name
from glmcore.formula.values import BasisColumns
from glmcore.support.arrays import Floats

_LOG_ROOT_TWO_PI = np.log(2 * np.pi) / 2


def read_censored(family: BaseFamily, frame: Frame, node: Node, weights: Floats) -> Response:
    """A response that calls Surv, or a plain one in which no row is censored."""
    surv, value, is_used = surv_of(node) or SurvTerm(node), frame.values[node], weights > 0
    if surv_of(node) and isinstance(value, BasisColumns):
        y, codes, statuses, *starts = value.values
    else:
        y = frame.numbers(node, f"response of {family.a_model}")
        codes, statuses, starts = np.ones(len(y)), y, []
    name = plain_name(surv.time)
    if surv.status is not None and (wrong := (codes == INVALID) & is_used).any():
        status = plain_name(surv.status)
        advice = f"A status is 0 and 1, or 1 and 2. Say which value means that the row ended, as in {status} == 1."
        if surv.kind == "interval":
            advice = "It must be 0 at the ceiling, 2 at the floor, and 1 between them."
        raise InputError(f"{status} {frame.where(wrong, statuses)}. {advice}")
    if surv.start is not None and (wrong := (y <= starts[0]) & is_used).any():
        reason = f"which is not after its {plain_name(surv.start)}. A row must stop later than it starts."
        raise UnusableRowsError(f"{name} {frame.where(wrong, y)}, {reason}", frame.index[wrong])
    for wrong, advice in family.invalid_responses(y):
        if (wrong := wrong & is_used).any():
            raise UnusableRowsError(f"{name} {frame.where(wrong, y)}. {advice}", frame.index[wrong])
    censoring = (codes == RIGHT_CENSORED) * 1.0 - (codes == LEFT_CENSORED)
    if is_used.any() and censoring[is_used].all():
        cause = f"No row ended: {name} is censored" if surv.is_duration else f"{name} is at its limit"
        rows = f"all {is_used.sum():,} rows used, from row {frame.index[np.argmax(is_used)]} on"
        raise InputError(
            f"{cause} in {rows}, so there is nothing to estimate. Check {plain_name(surv.status or node)}."
        )
    return Response(y, weights, censoring=censoring, start=starts[0] if starts else None)


class CensoredFamily(DistributionalFamily):
    """A family in which the link of the response is its linear predictor plus σ times a standard error term."""

    takes_censoring = takes_dispersion_formula = True
    starting_glm = Gaussian()
    why_no_maximum = "the predictors fit every uncensored row exactly, so that the scale has no lower limit"
    median_error = 0.0

    @abstractmethod
    def error_likelihood(self, z: Floats, censoring: Floats) -> tuple[Floats, Floats, Floats]:
        """The log of the error's density at z, or of its tail beyond z, with its first two derivatives."""

    def read_response(self, frame: Frame, node: Node, weights: Floats) -> Response:
        if (response := read_censored(self, frame, node, weights)).start is not None:
            raise InputError(f"{upper_first(self.a_model)} takes no start times. Use the Cox model, which does.")
        return response

    def row_likelihood(self, response: Response, etas: list[Floats], link: Link) -> RowLikelihood:
        (eta, log_sigma), linked, observed = etas, link.to_eta(response.y), response.observed
        log_sigma = collapse_if_constant(log_sigma)
        precision = np.exp(-log_sigma)
        z = (linked - eta) * precision
        censoring = np.zeros(len(linked)) if response.censoring is None else response.censoring
        values, slopes, bends = self.error_likelihood(z, censoring)
        jacobian = log_sigma + linked if link.name == "log" else log_sigma

        def curvature() -> Curvature:
            cross = -(bends * z + slopes)
            yield from ((0, 0, -bends * precision**2), (0, 1, cross * precision), (1, 1, cross * z))

        return RowLikelihood(values - observed * jacobian, [-slopes * precision, -slopes * z - observed], curvature)

    def starting_coefficients(self, problem: FittingProblem) -> Floats:
        return problem.nearest_coefficients(0, problem.link.to_eta(problem.response.y))

    def starting_auxiliaries(self, response: Response, mu: Floats) -> list[float]:
        link = LINKS[self.links[0]]
        squares = (link.to_eta(response.y) - link.to_eta(mu)) ** 2
        return [float(np.sqrt(np.average(squares, weights=response.weights))) or 1.0]

    def residuals(self, point: EvaluatedProblem) -> tuple[Floats, Floats, Floats]:
        """Each row's fitted value, its departure from it, and its variance, which a censored row does not show."""
        fitted, departures, variances = super().residuals(point)
        return fitted, departures, np.where(point.likelihood.response.observed, variances, np.nan)

    def saturated_likelihood(self, point: EvaluatedProblem) -> Floats:
        response, link = point.likelihood.response, point.likelihood.link
        at_peak = self.row_likelihood(response, [link.to_eta(response.y), *point.etas[1:]], link).values
        return np.where(response.observed, at_peak, 0)


class _NormalErrors(CensoredFamily):
    def error_likelihood(self, z: Floats, censoring: Floats) -> tuple[Floats, Floats, Floats]:
        values, slopes, bends = -0.5 * z * z - _LOG_ROOT_TWO_PI, -z, np.full(z.shape, -1.0)
        rows = np.flatnonzero(censoring)
        sides = censoring[rows]
        inside = -sides * z[..., rows]
        tails = special.log_ndtr(inside)
        ratios = np.exp(values[..., rows] - tails)  # the inverse of Mills' ratio
        values[..., rows], slopes[..., rows] = tails, -sides * ratios
        bends[..., rows] = -np.clip(ratios * (ratios + inside), 0, 1)
        return values, slopes, bends


class CensoredGaussian(_NormalErrors):
    """Tobin's (1958) model, which the Gaussian family becomes when its response calls Surv."""

    name = "gaussian"
    title = "censored Gaussian"
    kind, base_family = Kind.CONTINUOUS, "censored_gaussian"
    links = ("identity",)
    auxiliaries = Gaussian.auxiliaries
    alternative_families = ("lognormal",)

    def subject(self, node: Node, response: Response, link: Link) -> str:
        return f"the uncensored mean of {response.title(node)}"

    def distribution_at(self, response: Response, mu: Floats, logs: list[Floats]) -> Any:
        return ScipyDistribution("norm", mu, np.exp(logs[0]))


class _AcceleratedTime(CensoredFamily):
    """A family in which the predictors stretch time. What it predicts is the median."""

    kind = Kind.TIME
    links = ("log",)
    auxiliaries = (Auxiliary("sigma", "the scale", 2),)

    def invalid_responses(self, y: Floats) -> list[tuple[Any, str]]:
        return [
            (y < 0, "A time cannot be negative."),
            (y == 0, f"{upper_first(self.a_model)} needs values above zero."),
        ]

    def subject(self, node: Node, response: Response, link: Link) -> str:
        return f"the median of {response.title(node)}"

    def position(self, point: EvaluatedProblem) -> tuple[str, Floats]:
        return "Log of the fitted median", np.log(next(self.means(point))[0])


class Lognormal(_NormalErrors, _AcceleratedTime):
    name = base_family = title = "lognormal"
    alternative_families = ("weibull", "cox")

    def distribution_at(self, response: Response, mu: Floats, logs: list[Floats]) -> Any:
        return ScipyDistribution("lognorm", np.exp(logs[0]), 0, mu)


class Weibull(_AcceleratedTime):
    name = base_family = "weibull"
    title = "Weibull"
    alternative_families = ("lognormal", "cox")
    mean_follows_link = False
    median_error = float(np.log(np.log(2)))

    def error_likelihood(self, z: Floats, censoring: Floats) -> tuple[Floats, Floats, Floats]:
        hazard, observed = np.exp(np.minimum(z, 300)), censoring == 0
        values, slopes, bends = observed * z - hazard, observed - hazard, -hazard
        if len(rows := np.flatnonzero(censoring < 0)):
            own = np.clip(hazard[..., rows], 1e-300, 700)
            ratios = own / np.expm1(own)
            values[..., rows], slopes[..., rows] = np.log(-np.expm1(-own)), ratios
            bends[..., rows] = ratios * (1 - own - ratios)
        return values, slopes, bends

    def means(self, point: EvaluatedProblem) -> Iterator[tuple[Floats, list[LinearPredictor], list[Floats]]]:
        shift = self.median_error * np.exp(point.etas[1])
        median = np.exp(point.etas[0] + shift)
        yield median, point.likelihood.predictors, [median, median * shift]

    def distribution_at(self, response: Response, mu: Floats, logs: list[Floats]) -> Any:
        return ScipyDistribution("weibull_min", np.exp(-logs[0]), 0, mu)
