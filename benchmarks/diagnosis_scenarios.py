"""Simulated studies with a known truth: healthy ones, and ones with a single planted fault."""

# ruff: noqa: E501

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit, ndtr, softmax

USUAL = "y ~ a + b + c + g + h"
MANY = USUAL + " + " + " + ".join(f"v{i}" for i in range(12))
SMOOTH = "y ~ s(a) + b + c + g + h"


class Draw:
    """Predictors of several kinds, and a linear predictor `e` with a spread of about 0.7."""

    def __init__(self, rng: np.random.Generator, n: int) -> None:
        self.rng, self.n = rng, n
        self.a, self.c = rng.uniform(-2, 2, n), rng.gamma(4, 0.5, n)
        self.b = 0.3 * self.a + rng.normal(size=n)
        self.g, self.h = rng.choice(list("pqrs"), n, p=[0.35, 0.3, 0.2, 0.15]), rng.choice(["no", "yes"], n)
        self.t, self.w = rng.uniform(0.5, 6, n), rng.integers(1, 9, n)
        self.yes, self.unit = self.h == "yes", np.arange(n) // 5
        self.more: dict[str, Any] = {}
        self.e = 0.35 * self.a + 0.3 * self.b - 0.25 * (self.c - 2) + 0.4 * (self.g == "q") - 0.3 * self.yes

    def table(self, y: Any) -> pd.DataFrame:
        times = pd.date_range("2000-01-01", periods=self.n, freq="h")
        noise = {f"v{i}": self.rng.normal(size=self.n) for i in range(12)}
        return pd.DataFrame(
            {name: getattr(self, name) for name in [*"abcghtw", "unit"]} | noise | {"time": times, "y": y} | self.more
        )

    def normal(self, mean: Any, sd: Any = 1.0) -> Any:
        return self.rng.normal(mean, sd, self.n)

    def event(self, chance: Any, trials: Any = 1) -> Any:
        return self.rng.binomial(trials, chance, self.n)

    def count(self, eta: Any, theta: Any = None) -> Any:
        return self.rng.poisson(np.exp(eta) if theta is None else self.amount(eta, theta))

    def amount(self, eta: Any, shape: Any = 4.0) -> Any:
        return self.rng.gamma(shape, np.exp(eta) / shape, self.n)

    def above_zero(self, eta: Any, theta: Any = None) -> Any:
        counts = self.count(eta, theta)
        while (zero := counts == 0).any():
            counts = np.where(zero, self.count(eta, theta), counts)
        return counts

    def share(self, eta: Any, precision: Any = 12.0) -> Any:
        return self.rng.beta(precision * expit(eta), precision * expit(-eta), self.n).clip(1e-9, 1 - 1e-9)

    def share_or_end(self, eta: Any) -> Any:
        latent = self.rng.logistic(eta)
        return np.where(np.abs(latent) > 2.2, latent > 0, self.share(eta))

    def tweedie(self, eta: Any, dispersion: Any = 1.5) -> Any:
        """With a power of 1.5."""
        root = np.exp(eta / 2)
        return self.rng.gamma(self.rng.poisson(2 * root / dispersion), dispersion * root / 2)

    def serial(self, rho: float) -> Any:
        return lfilter([1], [1, -rho], self.normal(0))

    def spiked(self, y: Any, far: Any, count: int = 1) -> Any:
        return np.where(self.rng.permutation(self.n) < count, far, y)

    def grade(self, latent: Any, cuts: Any = (-1.2, 0, 1.3)) -> Any:
        return pd.Categorical.from_codes((latent[:, None] > cuts).sum(axis=1), list("ABCD"), ordered=True)

    def choice(self, *etas: Any) -> Any:
        chances = softmax(np.array([np.zeros(self.n), *etas]), axis=0)
        return np.array(list("KLMN"))[(self.rng.random(self.n) > chances.cumsum(axis=0)[:-1]).sum(axis=0)]

    def censored(self, times: Any) -> Any:
        """The times as far as they were followed, which for about seven in ten is to the end."""
        limits = np.quantile(times, self.rng.uniform(0.45, 1, self.n))
        self.more["ended"] = (times <= limits) * 1
        return np.minimum(times, limits)

    def lifetime(self, eta: Any, shape: Any = 1.5) -> Any:
        """Weibull times whose log hazard is `eta`."""
        return self.censored((self.rng.exponential(size=self.n) / np.exp(eta)) ** (1 / shape))

    def case(self, eta: Any) -> Any:
        """One case in each unit."""
        utilities = self.rng.gumbel(eta).reshape(-1, 5)
        return (utilities == utilities.max(axis=1, keepdims=True)).ravel() * 1

    def repeated(self, rho: float, between: float = 1, slopes: float = 0, visits: int = 10) -> Any:
        """Errors of subjects at several visits: AR(1), with an intercept and a slope for each."""
        self.unit, self.more["visit"] = np.divmod(np.arange(self.n), visits)
        steps = self.normal(0).reshape(-1, visits) * np.append(1, np.full(visits - 1, np.sqrt(1 - rho**2)))
        own = self.normal(0, between)[self.unit] + self.normal(0, slopes)[self.unit] * (self.more["visit"] - 4.5)
        return lfilter([1], [1, -rho], steps).ravel() + own

    def twin(self) -> Any:
        self.b = 3 * self.a + self.normal(0, 0.5)
        return 0.5 * self.a


@dataclass(frozen=True)
class Scenario:
    family: str
    fault: str | None
    response: Callable[[Draw], Any]
    formula: str = USUAL
    sizes: tuple[int, ...] = (200, 500, 1200)
    options: dict[str, Any] = field(default_factory=dict)
    sort: tuple[str, ...] = ()

    def study(self, seed: int) -> tuple[pd.DataFrame, dict[str, Any]]:
        """The table, and the other arguments of `fit`."""
        draw = Draw(np.random.default_rng(seed), self.sizes[seed % len(self.sizes)])
        table = draw.table(self.response(draw))
        table = table.sort_values(list(self.sort), kind="stable") if self.sort else table
        return table, {"formula": self.formula, "family": self.family} | self.options


S, LOG, BY_W, BY_A = Scenario, {"link": "log"}, {"weights": "w"}, {"dispersion": "~ a"}
TINY, LARGE = (18, 25, 40), (1500, 3000)
EXPOSED, GROUPED = USUAL + " + offset(log(t))", USUAL.replace("y", "cbind(y, 3 * w - y)", 1)
ZIP, ZINB = "zero_inflated_poisson", "zero_inflated_negative_binomial"
TIMED, FLOORED = USUAL.replace("y", "Surv(y, ended)", 1), USUAL.replace("y", 'Surv(y, y > 0, type = "left")', 1)
MATCHED, VISITED, SETS = USUAL + " + strata(unit)", USUAL + " + visit", (500, 1000, 2000)
MIXED = VISITED + " + (1 | unit)"
AR1, FREE = ({"correlation": f"{kind}(visit | unit)"} for kind in ("ar1", "unstructured"))
HURDLE, HURDLE_NB = "hurdle_poisson", "hurdle_negative_binomial"

SCENARIOS = {
    "gaussian": S("gaussian", None, lambda d: d.normal(d.e)),
    "gaussian, few rows": S("gaussian", None, lambda d: d.normal(d.e), "y ~ a + b + h", TINY),
    "gaussian, many predictors": S("gaussian", None, lambda d: d.normal(d.e), MANY, (80, 400)),
    "gaussian, many rows": S("gaussian", None, lambda d: d.normal(d.e), sizes=(12_000,)),
    "gaussian, weights": S("gaussian", None, lambda d: d.normal(d.e, d.w**-0.5), options=BY_W),
    "gaussian, factors only": S("gaussian", None, lambda d: d.normal(d.yes), "y ~ g + h", (40, 200), sort=("g", "h")),
    "gaussian, curve fitted": S("gaussian", None, lambda d: d.normal(d.c**2), "y ~ c + I(c^2) + a * h"),
    "gaussian, sorted by response": S("gaussian", None, lambda d: d.normal(d.e), sort=("y",)),
    "binary": S("binomial", None, lambda d: d.event(expit(d.e))),
    "binary, rare": S("binomial", None, lambda d: d.event(expit(d.e - 3)), sizes=LARGE),
    "binary, steep": S("binomial", None, lambda d: d.event(expit(4 * d.e))),
    "binary, weights": S("binomial", None, lambda d: d.event(expit(d.e)), options=BY_W),
    "binary, sorted in groups": S("binomial", None, lambda d: d.event(expit(d.e)), sort=("g", "y")),
    "probit": S("binomial", None, lambda d: d.event(ndtr(d.e)), options={"link": "probit"}),
    "grouped": S("binomial", None, lambda d: d.event(expit(d.e - 1), 3 * d.w), GROUPED, (40, 300)),
    "quasi-binomial": S("quasibinomial", None, lambda d: d.event(d.rng.beta(8 * expit(d.e), 8 * expit(-d.e)), 15), USUAL.replace("y", "cbind(y, 15 - y)", 1)),
    "poisson, exposure": S("poisson", None, lambda d: d.count(d.e + np.log(d.t)), EXPOSED),
    "poisson, sparse": S("poisson", None, lambda d: d.count(2 * d.e - 2), sizes=(500, 1200)),
    "poisson, large counts": S("poisson", None, lambda d: d.count(d.e + 6)),
    "poisson, few rows": S("poisson", None, lambda d: d.count(1 + 0.4 * d.a), "y ~ a + b", TINY),
    "poisson, weights": S("poisson", None, lambda d: d.count(d.e + 1), options=BY_W),
    "poisson, sorted in groups": S("poisson", None, lambda d: d.count(d.e + 1), sort=("g", "y")),
    "quasi-Poisson, sparse": S("quasipoisson", None, lambda d: d.count(d.e - 2.5, np.exp(d.e - 2.5) / 3), "y ~ a + b + c", (400, 800)),
    "quasi-Poisson": S("quasipoisson", None, lambda d: d.count(d.e + 1, np.exp(d.e + 1) / 2)),
    "negative binomial": S("negative_binomial", None, lambda d: d.count(d.e + 2, 3)),
    "negative binomial, small θ": S("negative_binomial", None, lambda d: d.count(d.e + 1, 0.5)),
    "negative binomial of Poisson": S("negative_binomial", None, lambda d: d.count(d.e + 1)),
    "gamma": S("gamma", None, lambda d: d.amount(d.e), options=LOG),
    "gamma, small shape": S("gamma", None, lambda d: d.amount(d.e, 0.8), options=LOG),
    "gamma, weights": S("gamma", None, lambda d: d.amount(d.e, d.w), options=LOG | BY_W),
    "gamma, inverse link": S("gamma", None, lambda d: d.amount(-np.log(4 + d.e))),
    "inverse Gaussian": S("inverse_gaussian", None, lambda d: d.rng.wald(np.exp(d.e), 6), options=LOG),
    "overdispersed, exposure": S("poisson", "dispersion", lambda d: d.count(d.e + np.log(d.t), 4), EXPOSED),
    "overdispersed, linear": S("poisson", "dispersion", lambda d: d.count(d.e + 1, np.exp(d.e + 1))),
    "overdispersed, strongly": S("poisson", "dispersion", lambda d: d.count(d.e + 2, 0.7)),
    "overdispersed, sparse": S("poisson", "dispersion", lambda d: d.count(d.e - 0.5, 1), sizes=(500, 1200)),
    "overdispersed, lognormal": S("poisson", "dispersion", lambda d: d.count(d.normal(d.e + 1.5, 0.5))),
    "overdispersed, grouped": S("binomial", "dispersion", lambda d: d.event(expit(d.normal(d.e, 0.7)), 3 * d.w), GROUPED),
    "underdispersed": S("poisson", "dispersion", lambda d: np.rint(np.abs(d.normal(m := np.exp(d.e + 2), (m / 3) ** 0.5)))),
    "zeros, a tenth": S("poisson", "zeros", lambda d: d.count(d.e + 2) * d.event(0.9)),
    "zeros, half": S("poisson", "zeros", lambda d: d.count(d.e + 1) * d.event(0.5)),
    "zeros, exposure": S("poisson", "zeros", lambda d: d.count(d.e + np.log(d.t)) * d.event(0.7), EXPOSED),
    "zeros, negative binomial": S("negative_binomial", "zeros", lambda d: d.count(d.e + 2.5, 3) * d.event(0.7)),
    "zeros, none": S("poisson", "zeros", lambda d: d.above_zero(d.e + 0.3)),
    "curve, wave": S("gaussian", "linearity", lambda d: d.normal(d.e + np.sin(2.5 * d.a))),
    "curve, hinge": S("gaussian", "linearity", lambda d: d.normal(d.e + 1.6 * np.maximum(d.a, 0))),
    "curve, step": S("gaussian", "linearity", lambda d: d.normal(d.e + 2 * (d.a > 0.7))),
    "curve, log": S("poisson", "linearity", lambda d: d.count(d.e + 1 + 1.5 * np.log(d.c))),
    "curve, wave in counts": S("poisson", "linearity", lambda d: d.count(d.e + 2 + 0.6 * np.sin(3 * d.a))),
    "curve, cubic": S("binomial", "linearity", lambda d: d.event(expit(d.e + 0.9 * d.a**3 - 2.4 * d.a))),
    "curve, negative binomial": S("negative_binomial", "linearity", lambda d: d.count(d.e + 2 - 0.35 * d.a**2, 3)),
    "curve, one predictor": S("gaussian", "linearity", lambda d: d.normal(d.a + 0.5 * d.a**2), "y ~ a"),
    "curve, many predictors": S("gaussian", "linearity", lambda d: d.normal(d.e + 0.45 * d.a**2), MANY),
    "curve, sorted by it": S("gaussian", "linearity", lambda d: d.normal(d.e + 0.5 * d.a**2), sort=("a",)),
    "interaction, factors": S("gaussian", "interaction", lambda d: d.normal(d.e + 2 * d.yes * (d.g == "q"))),
    "interaction, factors in counts": S("poisson", "interaction", lambda d: d.count(d.e + 1.5 + d.yes * (d.g == "p"))),
    "interaction, binary": S("binomial", "interaction", lambda d: d.event(expit(d.e + 1.6 * d.a * (d.yes - 0.5)))),
    "interaction, gamma": S("gamma", "interaction", lambda d: d.amount(d.e + 0.25 * d.a * d.b), options=LOG),
    "interaction, many predictors": S("gaussian", "interaction", lambda d: d.normal(d.e + d.b * (d.g == "p")), MANY),
    "link, cloglog": S("binomial", "link", lambda d: d.event(1 - np.exp(-np.exp(1.5 * d.e)), 3 * d.w), GROUPED),
    "link, cloglog in 0/1 rows": S("binomial", "link", lambda d: d.event(1 - np.exp(-np.exp(2 * d.e))), sizes=(6000,)),
    "link, cauchit": S("binomial", "link", lambda d: d.event(0.5 + np.arctan(4 * d.e) / np.pi, 3 * d.w), GROUPED),
    "link, identity in counts": S("poisson", "link", lambda d: d.count(np.log(np.maximum(40 + 16 * d.e, 1)))),
    "link, log in gamma": S("gamma", "link", lambda d: d.amount(d.e, 10)),
    "link, log in gaussian": S("gaussian", "link", lambda d: d.normal(np.exp(d.e + 1.5))),
    "outliers, four": S("gaussian", "outliers", lambda d: d.spiked(d.normal(d.e), d.e + 7, 4)),
    "outliers, both sides": S("gaussian", "outliers", lambda d: d.spiked(d.normal(d.e), d.e + 8 * (2 * d.yes - 1), 3)),
    "outlier, misplaced point": S("gaussian", "outliers", lambda d: d.spiked(d.normal(d.e + 10), 1000)),
    "outlier, few rows": S("gaussian", "outliers", lambda d: d.spiked(d.normal(d.a), d.a + 8), "y ~ a + b", TINY),
    "outliers, counts": S("poisson", "outliers", lambda d: d.spiked(d.count(d.e + 1), 60, 3)),
    "outlier, negative binomial": S("negative_binomial", "outliers", lambda d: d.spiked(d.count(d.e + 1, 3), 250)),
    "outlier, gamma": S("gamma", "outliers", lambda d: d.spiked(d.amount(d.e), 15 * np.exp(d.e)), options=LOG),
    "variance, by group": S("gaussian", "variance", lambda d: d.normal(d.e, 1 + 1.5 * (d.g == "r"))),
    "variance, by predictor": S("gaussian", "variance", lambda d: d.normal(d.e, np.exp(0.35 * d.a))),
    "variance, at both ends": S("gaussian", "variance", lambda d: d.normal(d.e, 0.4 + np.abs(d.a))),
    "variance, with the mean": S("gaussian", "variance", lambda d: d.amount(np.log(np.maximum(6 + 3 * d.e, 0.5)), 12)),
    "variance, constant in gamma": S("gamma", "variance", lambda d: np.abs(d.normal(np.exp(d.e + 3), 1.5)), options=LOG),
    "variance, quadratic in quasi": S("quasipoisson", "variance", lambda d: d.count(1.5 * d.e + 2.5, 3), sizes=(500, 1200)),
    "long tails": S("gaussian", "distribution", lambda d: d.e + d.rng.standard_t(3, d.n)),
    "long tails, Laplace": S("gaussian", "distribution", lambda d: d.rng.laplace(d.e), sizes=(500, 1200)),
    "skewed left": S("gaussian", "distribution", lambda d: d.e - d.amount(0, 3)),
    "skewed, lognormal": S("gaussian", "distribution", lambda d: d.e + d.rng.lognormal(0, 0.8, d.n)),
    "short tails": S("gaussian", "distribution", lambda d: d.e + d.rng.uniform(-2, 2, d.n)),
    "serial": S("gaussian", "dependence", lambda d: d.e + d.serial(0.35)),
    "serial, negative": S("gaussian", "dependence", lambda d: d.e + d.serial(-0.4)),
    "serial, strong": S("gaussian", "dependence", lambda d: d.e + d.serial(0.85)),
    "serial, counts": S("poisson", "dependence", lambda d: d.count(d.e + 2 + 0.3 * d.serial(0.7))),
    "clusters": S("gaussian", "dependence", lambda d: d.normal(d.e + d.normal(0)[d.unit])),
    "separation, level": S("poisson", "separation", lambda d: d.count(d.e) * (d.g != "s")),
    "separation, complete": S("binomial", "separation", lambda d: (d.a + d.b > 0).astype(int)),
    "twins, counts": S("poisson", "collinearity", lambda d: d.count(1 + d.twin())),
    "twins, binary": S("binomial", "collinearity", lambda d: d.event(expit(d.twin()))),
    "ordinal": S("ordinal", None, lambda d: d.grade(d.rng.logistic(d.e))),
    "ordinal, probit": S("ordinal", None, lambda d: d.grade(d.normal(d.e)), options={"link": "probit"}),
    "ordinal, few rows": S("ordinal", None, lambda d: d.grade(d.rng.logistic(d.a)), "y ~ a + b", (50, 80)),
    "ordinal, very few rows": S("ordinal", None, lambda d: d.grade(d.rng.logistic(d.e)), "y ~ a + b + h", (30, 40)),
    "ordinal, rare first grade": S("ordinal", None, lambda d: d.grade(d.rng.logistic(d.e), (-5.5, 0, 1.3)), "y ~ a + b + c + h", (1000, 2000)),
    "ordinal, unequal slopes": S("ordinal", "proportional_odds", lambda d: d.grade(d.rng.logistic(d.e), np.outer(1 + 0.35 * d.a, [-1.4, 0, 1.4]))),
    "ordinal, unequal by group": S("ordinal", "proportional_odds", lambda d: d.grade(d.rng.logistic(d.e), np.outer(0.6 + 1.2 * d.yes, [-1, 0, 1]))),
    "ordinal, curve": S("ordinal", "linearity", lambda d: d.grade(d.rng.logistic(d.e + 0.7 * d.a**2 - 1))),
    "ordinal, interaction": S("ordinal", "interaction", lambda d: d.grade(d.rng.logistic(d.e + 1.5 * d.a * (d.yes - 0.5)))),
    "ordinal, link": S("ordinal", "link", lambda d: d.grade(2 * d.e - d.rng.gumbel(size=d.n)), sizes=LARGE),
    "ordinal, serial": S("ordinal", "dependence", lambda d: d.grade(d.e + 1.3 * d.serial(0.6))),
    "ordinal, separation": S("ordinal", "separation", lambda d: d.grade(d.rng.logistic(d.e + 99 * (d.g == "s")))),
    "ordinal, twins": S("ordinal", "collinearity", lambda d: d.grade(d.rng.logistic(d.twin()))),
    "multinomial": S("multinomial", None, lambda d: d.choice(d.e, 0.4 * d.b)),
    "multinomial, four": S("multinomial", None, lambda d: d.choice(d.e, 0.4 * d.b, -d.e), sizes=(400, 1200)),
    "multinomial, rare baseline": S("multinomial", None, lambda d: d.choice(4.5 + d.e, 4.5 + 0.4 * d.b), "y ~ a + b + c", (1000, 2000)),
    "multinomial, curve": S("multinomial", "linearity", lambda d: d.choice(d.e, 0.9 * d.a**2 - 1.2)),
    "multinomial, interaction": S("multinomial", "interaction", lambda d: d.choice(d.e, 2 * d.a * (d.yes - 0.5))),
    "multinomial, separation": S("multinomial", "separation", lambda d: d.choice(d.e, -99.0 * (d.g == "s"))),
    "hurdle": S(HURDLE, None, lambda d: d.above_zero(d.e + 1) * d.event(expit(0.5 + d.e))),
    "hurdle, negative binomial": S(HURDLE_NB, None, lambda d: d.above_zero(d.e + 1.5, 2) * d.event(expit(0.5 + d.e))),
    "hurdle, overdispersed": S(HURDLE, "dispersion", lambda d: d.above_zero(d.e + 1.5, 2) * d.event(0.7)),
    "hurdle, curve in counts": S(HURDLE, "linearity", lambda d: d.above_zero(d.e + 2 - 0.3 * d.a**2) * d.event(0.7)),
    "hurdle, curve in zeros": S(HURDLE, "linearity", lambda d: d.above_zero(d.e + 1) * d.event(expit(1.5 - d.a**2))),
    "hurdle, outlier": S(HURDLE, "outliers", lambda d: d.spiked(d.above_zero(d.e + 1) * d.event(0.7), 60)),
    "hurdle, separation": S(HURDLE, "separation", lambda d: d.above_zero(d.e + 1) * d.event(0.7 + 0.3 * (d.g == "s"))),
    "zero-inflated": S(ZIP, None, lambda d: d.count(d.e + 1.5) * d.event(expit(0.7 + 0.4 * d.b)), USUAL + " | b"),
    "zero-inflated, negative binomial": S(ZINB, None, lambda d: d.count(d.e + 2, 3) * d.event(0.7), USUAL + " | b"),
    "zero-inflated, overdispersed": S(ZIP, "dispersion", lambda d: d.count(d.e + 2, 3) * d.event(0.7), USUAL + " | 1"),
    "zero-inflated, curve": S(ZINB, "linearity", lambda d: d.count(d.e + 2.5 - 0.35 * d.a**2, 5) * d.event(0.7), USUAL + " | b"),
    "zero-inflated, interaction": S(ZIP, "interaction", lambda d: d.count(d.e + 2 - 0.5 * d.a * d.yes) * d.event(0.7)),
    "Tweedie": S("tweedie", None, lambda d: d.tweedie(d.e)),
    "Tweedie, curve": S("tweedie", "linearity", lambda d: d.tweedie(d.e + 2 - 0.45 * d.a**2)),
    "Tweedie, interaction": S("tweedie", "interaction", lambda d: d.tweedie(d.e + 1.5 - 0.9 * d.a * d.yes)),
    "Tweedie, outlier": S("tweedie", "outliers", lambda d: d.spiked(d.tweedie(d.e), 60 * np.exp(d.e / 2))),
    "Tweedie, wrong power": S("tweedie", "variance", lambda d: d.tweedie(2 * d.e + 3), sizes=LARGE, options={"power": 1.1}),
    "beta": S("beta", None, lambda d: d.share(d.e)),
    "beta, few rows": S("beta", None, lambda d: d.share(d.a / 2), "y ~ a + b", (30, 50)),
    "beta, curve": S("beta", "linearity", lambda d: d.share(d.e + 0.3 * d.a**2 - 0.5)),
    "beta, interaction": S("beta", "interaction", lambda d: d.share(d.e + 0.8 * d.a * (d.yes - 0.5))),
    "beta, uneven": S("beta", "variance", lambda d: d.share(d.e, np.exp(2 + 1.5 * d.yes))),
    "beta, outlier": S("beta", "outliers", lambda d: d.spiked(d.share(d.e - 1, 60), 0.99)),
    "beta-binomial": S("beta_binomial", None, lambda d: d.event(d.share(d.e), 3 * d.w), GROUPED),
    "beta-binomial, curve": S("beta_binomial", "linearity", lambda d: d.event(d.share(d.e + 0.4 * d.a**2 - 0.5), 3 * d.w), GROUPED),
    "truncated": S("truncated_poisson", None, lambda d: d.above_zero(d.e + 0.7)),
    "truncated, negative binomial": S("truncated_negative_binomial", None, lambda d: d.above_zero(d.e + 1, 2)),
    "truncated, overdispersed": S("truncated_poisson", "dispersion", lambda d: d.above_zero(d.e + 1.5, 2)),
    "truncated, curve": S("truncated_poisson", "linearity", lambda d: d.above_zero(d.e + 2 - 0.3 * d.a**2)),
    "zeros, never recorded": S("poisson", "zeros", lambda d: d.above_zero(d.e / 2 + 0.5)),
    "spread": S("gaussian", None, lambda d: d.normal(d.e, np.exp(0.4 * d.a)), options=BY_A),
    "spread, few rows": S("gaussian", None, lambda d: d.normal(d.a, np.exp(0.4 * d.a)), "y ~ a + b", (30, 50), BY_A),
    "spread, Gamma": S("gamma", None, lambda d: d.amount(d.e, np.exp(1.5 + 0.5 * d.a)), options=BY_A | {"link": "log"}),
    "spread, counts": S("negative_binomial", None, lambda d: d.count(d.e + 1.5, np.exp(1 + 0.5 * d.a)), options=BY_A),
    "spread, incomplete": S("gaussian", "variance", lambda d: d.normal(d.e, np.exp(0.4 * d.a + 0.7 * d.yes)), options=BY_A),
    "spread, curve": S("gaussian", "linearity", lambda d: d.normal(d.e + 0.4 * d.b**2, np.exp(0.4 * d.a)), options=BY_A),
    "spread, extra zeros": S("negative_binomial", "zeros", lambda d: d.count(d.e + 2.5, np.exp(1.5 + 0.3 * d.a)) * d.event(0.8), options=BY_A),
    "Student": S("student_t", None, lambda d: d.e + d.rng.standard_t(3, d.n)),
    "Student, normal": S("student_t", None, lambda d: d.normal(d.e)),
    "Student, curve": S("student_t", "linearity", lambda d: d.e + 0.5 * d.a**2 + d.rng.standard_t(3, d.n)),
    "Student, uneven": S("student_t", "variance", lambda d: d.e + np.exp(0.5 * d.a) * d.rng.standard_t(4, d.n)),
    "smooth, ordinal": S("ordinal", None, lambda d: d.grade(d.rng.logistic(d.e + np.sin(2 * d.a))), SMOOTH),
    "smooth, hurdle": S(HURDLE, None, lambda d: d.above_zero(d.e + 1 + 0.5 * np.sin(2 * d.a)) * d.event(0.7), SMOOTH),
    "smooth": S("gaussian", None, lambda d: d.normal(d.e + np.sin(2 * d.a)), SMOOTH),
    "smooth, counts": S("poisson", None, lambda d: d.count(d.e + 1 + 0.5 * np.sin(2 * d.a)), SMOOTH),
    "smooth, binary": S("binomial", None, lambda d: d.event(expit(d.e + np.sin(2 * d.a))), SMOOTH),
    "smooth, too stiff": S("gaussian", "linearity", lambda d: d.normal(d.e + np.sin(4 * d.a)), SMOOTH.replace("(a)", "(a, k = 4)")),
    "smooth, another curve": S("gaussian", "linearity", lambda d: d.normal(d.e + np.sin(2 * d.a) + 0.4 * d.b**2), SMOOTH),
    "smooth, overdispersed": S("poisson", "dispersion", lambda d: d.count(d.e + 1.5 + 0.5 * np.sin(2 * d.a), 3), SMOOTH),
    "smooth, variance": S("gaussian", "variance", lambda d: d.normal(d.e + np.sin(2 * d.a), np.exp(0.4 * d.a)), SMOOTH),
    "design, Cox": S("cox", None, lambda d: d.lifetime(d.e), TIMED),
    "design, Cox, tied": S("cox", None, lambda d: np.ceil(8 * d.lifetime(d.e)), TIMED),
    "design, Cox, few rows": S("cox", None, lambda d: d.lifetime(0.5 * d.a), "Surv(y, ended) ~ a + h", (30, 60)),
    "design, Cox, strata": S("cox", None, lambda d: d.lifetime(d.e, 1 + d.yes), TIMED.replace("+ h", "+ strata(h)")),
    "design, Cox, crossing": S("cox", "proportional_hazards", lambda d: d.lifetime(d.e, 0.8 + 1.4 * d.yes), TIMED),
    "design, Cox, curve": S("cox", "linearity", lambda d: d.lifetime(d.e + 0.5 * d.a**2), TIMED),
    "design, Cox, interaction": S("cox", "interaction", lambda d: d.lifetime(d.e + 0.9 * d.a * d.yes), TIMED),
    "design, Cox, frailty": S("cox", "dependence", lambda d: d.lifetime(d.e + d.normal(0, 1.2)[d.unit]), TIMED),
    "design, Cox, long survivor": S("cox", "outliers", lambda d: d.lifetime(np.where(d.a == d.a.max(), -9, 2.5 * d.a)), TIMED),
    "design, Cox, few events": S("cox", "overfitting", lambda d: d.lifetime(d.e), MANY.replace("y", "Surv(y, ended)", 1), (60, 80)),
    "design, Cox, level unended": S("cox", "separation", lambda d: d.lifetime(d.e - 30 * (d.g == "s")), TIMED.replace("ended", 'ended == 1 & g != "s"')),
    "design, Weibull": S("weibull", None, lambda d: d.lifetime(d.e), TIMED),
    "design, Weibull, curve": S("weibull", "linearity", lambda d: d.lifetime(d.e + 0.5 * d.a**2), TIMED),
    "design, Weibull, shapes": S("weibull", "variance", lambda d: d.lifetime(d.e * (shape := 0.8 + 1.4 * d.yes), shape), TIMED),
    "design, Weibull, baseline": S("weibull", "distribution", lambda d: d.censored(np.exp(d.normal(d.e))), TIMED, SETS),
    "design, Weibull, groups": S("weibull", None, lambda d: d.lifetime(d.e + d.normal(0, 0.7)[d.unit]), TIMED + " + (1 | unit)", (200, 500)),
    "design, lognormal": S("lognormal", None, lambda d: d.censored(np.exp(d.normal(d.e))), TIMED),
    "design, lognormal, baseline": S("lognormal", "distribution", lambda d: d.lifetime(d.e), TIMED, SETS),
    "design, Tobit": S("gaussian", None, lambda d: np.maximum(d.normal(d.e + 0.4), 0), FLOORED),
    "design, Tobit, curve": S("gaussian", "linearity", lambda d: np.maximum(d.normal(d.e + 0.4 * d.a**2), 0), FLOORED),
    "design, Tobit, uneven": S("gaussian", "variance", lambda d: np.maximum(d.normal(d.e + 1, 0.6 + d.yes), 0), FLOORED),
    "design, matched": S("binomial", None, lambda d: d.case(d.e), MATCHED, SETS),
    "design, matched, curve": S("binomial", "linearity", lambda d: d.case(d.e + 0.6 * d.a**2), MATCHED, SETS),
    "design, matched, interaction": S("binomial", "interaction", lambda d: d.case(d.e + 1.6 * d.a * d.yes), MATCHED, SETS),
    "design, mixed": S("gaussian", None, lambda d: d.e + d.repeated(0), MIXED),
    "design, mixed, slopes known": S("gaussian", None, lambda d: d.e + d.repeated(0, slopes=0.3), VISITED + " + (visit | unit)"),
    "design, mixed, counts": S("poisson", None, lambda d: d.count(d.e + 0 * d.repeated(0) + d.normal(0.5, 0.7)[d.unit]), MIXED),
    "design, mixed, binary": S("binomial", None, lambda d: d.event(expit(d.e + 0 * d.repeated(0) + d.normal(0)[d.unit])), MIXED),
    "design, mixed, serial": S("gaussian", "serial", lambda d: d.e + d.repeated(0.6), MIXED),
    "design, mixed, slopes": S("gaussian", "random_slopes", lambda d: d.e + d.repeated(0, slopes=0.35), MIXED),
    "design, AR(1)": S("gaussian", None, lambda d: d.e + d.repeated(0.6, 0), VISITED, options=AR1),
    "design, AR(1), groups": S("gaussian", None, lambda d: d.e + d.repeated(0.5), MIXED, options=AR1),
    "design, AR(1), one series": S("gaussian", None, lambda d: d.e + d.serial(0.6), options={"correlation": "ar1(time)"}),
    "design, AR(1), curve": S("gaussian", "linearity", lambda d: d.e + 0.3 * d.a**2 + d.repeated(0.6, 0), VISITED, options=AR1),
    "design, AR(1), lasting": S("gaussian", "serial", lambda d: d.e + d.repeated(0.1), VISITED, SETS, AR1),
    "design, unstructured": S("gaussian", None, lambda d: d.e + d.repeated(0.5, visits=4) * (1 + d.more["visit"] / 3), VISITED, options=FREE),
    "design, unstructured, interaction": S("gaussian", "interaction", lambda d: d.e + 0.6 * d.a * d.yes + d.repeated(0.5, visits=4), VISITED, options=FREE),
    "design, ordered beta": S("ordered_beta", None, lambda d: d.share_or_end(d.e)),
    "design, ordered beta, curve": S("ordered_beta", "linearity", lambda d: d.share_or_end(d.e + 0.4 * d.a**2 - 0.5)),
    "design, surface": S("gaussian", None, lambda d: d.normal(d.e + np.sin(d.a * d.b)), "y ~ s(a, b) + c + g + h"),
}  # fmt: skip
