"""Counts whose variance is their mean, or a multiple of it."""

from typing import Any

import numpy as np
import pandas as pd
import scipy

from glmcore.families.base import Family, Response, is_fractional, y_log_ratio
from glmcore.families.counts import count_likelihood
from glmcore.families.distributions import ScipyDistribution
from glmcore.families.links import Link
from glmcore.families.row_likelihood import RowLikelihood
from glmcore.families.traits import Kind, Trait
from glmcore.support.arrays import Floats, Mask


class Poisson(Family):
    name = base_family = "poisson"
    title = "Poisson"
    links = ("log", "identity", "sqrt")
    canonical_link: str | None = "log"
    kind = Kind.COUNT
    firth_links: tuple[str, ...] = ("log",)
    fixed_dispersion = True

    def variance(self, mu: Floats) -> Floats:
        return mu

    def variance_derivative(self, mu: Floats) -> Any:
        return 1.0

    def unit_deviance(self, y: Floats, mu: Floats) -> Floats:
        return 2 * (y_log_ratio(y, mu) - y + mu)

    def row_likelihood(self, response: Response, etas: list[Floats], link: Link) -> RowLikelihood:
        (eta, *log_theta), y = etas, self.outcomes(response)
        if link.name == "log":
            return count_likelihood(y, eta, *log_theta)
        mu = link.valid_mean(eta)
        slope = link.derivative(eta, mu) / mu
        return count_likelihood(y, np.log(mu), *log_theta).chain_rule(
            slope, link.second_derivative_ratio(eta, mu) - slope
        )

    def log_likelihood(self, response: Response, mu: Floats, deviance: float) -> float:
        y, totals = tabulate_counts(response)
        return float(totals @ (y * np.log(y + 1e-300) - y - scipy.special.gammaln(y + 1)) - deviance / 2)

    def distribution(self, response: Response, mu: Floats, dispersion: Any) -> Any:
        return ScipyDistribution("poisson", mu)

    def outcomes(self, response: Response) -> Floats:
        return np.rint(response.y)

    def starting_mean(self, response: Response) -> Floats:
        return response.y + 0.1

    def invalid_responses(self, y: Floats) -> list[tuple[Mask, str]]:
        return invalid_counts(y, self.title)[: 1 + self.has_likelihood]


def tabulate_counts(response: Response) -> tuple[Floats, Floats]:
    """Count values with the total weight of each, which spares a special function for each row."""
    whole = np.rint(response.y)
    if (top := whole.max(initial=0)) < len(whole):
        return np.arange(top + 1), np.bincount(whole.astype(np.intp), response.weights)
    codes, counts = pd.factorize(whole)
    return counts, np.bincount(codes, response.weights)


def invalid_counts(y: Floats, title: str) -> list[tuple[Mask, str]]:
    negative = y < 0, f"A {title} response cannot be negative. Correct it, or use a Gaussian model."
    advice = "For a rate, give the count with its exposure; otherwise use quasi-Poisson, which allows decimals."
    return [negative, (is_fractional(y), f"A {title} model needs whole-number counts. {advice}")]


class QuasiPoisson(Poisson):
    name = "quasipoisson"
    title = "quasi-Poisson"
    fixed_dispersion = False
    traits = Trait.QUASI
    firth_links = ()
