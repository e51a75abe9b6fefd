"""Successes out of trials: 0/1 rows, two levels of text, `cbind(successes, failures)`, or a share with weights."""

from typing import Any

import numpy as np
from scipy import special

from glmcore.design.frame import Frame
from glmcore.errors import InputError, listing
from glmcore.families.base import Family, Response, is_fractional, y_log_ratio
from glmcore.families.distributions import ScipyDistribution
from glmcore.families.links import Link
from glmcore.families.row_likelihood import RowLikelihood
from glmcore.families.traits import Kind, Trait
from glmcore.formula.syntax import Call, Constant, Node, call, plain_name, unparse
from glmcore.formula.values import LOGICAL, BasisColumns, Factor
from glmcore.support.arrays import Floats, Mask, in_chunks


class Binomial(Family):
    name = base_family = title = "binomial"
    links = ("logit", "probit", "cloglog", "cauchit", "log", "identity")
    canonical_link = "logit"
    kind = Kind.TRIALS
    firth_links: tuple[str, ...] = links[:4]
    common_links: tuple[str, ...] = links[:4]
    fixed_dispersion = True

    def variance(self, mu: Floats) -> Floats:
        return mu * (1 - mu)

    def variance_derivative(self, mu: Floats) -> Floats:
        return 1 - 2 * mu

    def unit_deviance(self, y: Floats, mu: Floats) -> Floats:
        return 2 * (y_log_ratio(y, mu) + y_log_ratio(1 - y, 1 - mu))

    def deviance(self, response: Response, mu: Floats) -> Any:
        if response.trials is not None:
            return super().deviance(response, mu)
        return -2 * (in_chunks(lambda mu, y: np.log(np.abs(1 - y - mu)), mu, response.y) @ response.weights)

    def row_likelihood(self, response: Response, etas: list[Floats], link: Link) -> RowLikelihood:
        """Each row's log-likelihood and derivatives, with a path for the logit that takes a third of the passes."""
        if link.name != self.canonical_link:
            return super().row_likelihood(response, etas, link)
        eta, y, trials = np.clip(etas[0], -300, 300), response.y, response.trials
        total = 1 + (odds := np.exp(eta))
        chance = odds / total
        if trials is None:
            return RowLikelihood(y * eta - np.log(total), [y - chance], lambda: [(0, 0, chance / total)])
        log_choose = self.saturated_likelihood(response, eta)[0] + trials * (special.entr(y) + special.entr(1 - y))
        values = log_choose + trials * (y * eta - np.log(total))
        return RowLikelihood(values, [trials * (y - chance)], lambda: [(0, 0, trials * chance / total)])

    def saturated_likelihood(self, response: Response, log_precision: Floats) -> tuple[Any, Any, Any]:
        if (trials := response.trials) is None:
            return 0, 0, 0
        counts = np.array([trials, successes := self.outcomes(response), trials - successes])
        whole, first, second = special.gammaln(counts + 1) - special.xlogy(counts, counts)
        return whole - first - second, 0, 0

    def log_likelihood(self, response: Response, mu: Floats, deviance: float) -> float:
        if response.trials is None:
            return -deviance / 2
        each = self.distribution(response, mu, 1).logpmf(self.outcomes(response))
        return float(response.weights / response.trials @ each)

    def distribution(self, response: Response, mu: Floats, dispersion: Any) -> Any:
        return ScipyDistribution("binom", 1 if response.trials is None else np.rint(response.trials).astype(int), mu)

    def outcomes(self, response: Response) -> Floats:
        return response.y if response.trials is None else np.rint(response.y * response.trials)

    def starting_mean(self, response: Response) -> Floats:
        return (response.weights * response.y + 0.5) / (response.weights + 1)

    def read_response(self, frame: Frame, node: Node, weights: Floats) -> Response:
        value = frame.values[node]
        if isinstance(value, BasisColumns):
            return self._read_cbind_response(frame, node, value.values, weights)
        if isinstance(value, Factor) and value.levels != LOGICAL:
            return _read_two_level_response(node, value, weights)
        y, name = frame.numbers(node, "response"), plain_name(node)
        if (wrong := ((y < 0) | (y > 1)) & (weights > 0)).any():
            raise InputError(
                f"{name} {frame.where(wrong, y)}, but a {self.title} response lies between 0 and 1. For counts "
                f"of successes, give the trials too. For a code, name the event: I({unparse(node)} == {y.max():g})."
            )
        if not (shares := _is_strictly_between(y, weights)).any():
            return Response(y, weights)
        if self.has_likelihood and (weights.max() <= 1 or is_fractional(weights).any()):
            raise InputError(
                f"{name} {frame.where(shares, y)}. A binomial share needs its whole number of trials as weights. "
                "If there were no trials, use the quasi-binomial family."
            )
        return Response(y, weights, weights)

    def _read_cbind_response(self, frame: Frame, node: Node, counts: Floats, weights: Floats) -> Response:
        if not (isinstance(node, Call) and node.function == "cbind" and len(counts) == 2):
            raise InputError(f"{unparse(node)} must be two columns: cbind(successes, failures).")
        for part, count in zip(node.arguments, counts, strict=True):
            if (wrong := count < 0).any():
                advice = "Successes cannot be negative, nor more than the trials."
                raise InputError(f"{plain_name(part)} {frame.where(wrong, count)}. {advice}")
            if self.has_likelihood and (wrong := is_fractional(count)).any():
                advice = "A binomial model needs whole numbers; the quasi-binomial family allows decimals."
                raise InputError(f"{plain_name(part)} {frame.where(wrong, count)}. {advice}")
        trials = counts.sum(axis=0)
        shares = counts[0] / np.where(trials > 0, trials, 1)
        is_grouped = trials.max() > 1 or _is_strictly_between(shares, trials).any()
        return Response(shares, weights * trials, trials if is_grouped else None)


def _is_strictly_between(shares: Floats, trials: Floats) -> Mask:
    """Which shares lie strictly between 0 and 1. Scaled by the trials, as 3 in a billion is no rounding error."""
    return np.minimum(shares, 1 - shares) * np.maximum(trials, 1) > 1e-7


def _read_two_level_response(node: Node, factor: Factor, weights: Floats) -> Response:
    levels = factor.seen_levels()
    if len(levels) == 1:
        raise InputError(f"{plain_name(node)} is '{levels[0]}' in every row used, so there is nothing to explain.")
    if len(levels) > 2:
        example = unparse(call("I", call("==", node, Constant(levels[-1]))))
        raise InputError(
            f"{plain_name(node)} has {len(levels):,} levels ({listing(levels)}), and a binomial response has two. "
            f"Say which is the event, as in {example}."
        )
    return Response(factor.recoded(levels).codes.astype(float), weights, event=levels[1])


class QuasiBinomial(Binomial):
    name = "quasibinomial"
    title = "quasi-binomial"
    fixed_dispersion = False
    traits = Trait.QUASI
    firth_links, common_links = (), Binomial.links[:3]
