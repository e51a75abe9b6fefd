"""How often 95% intervals and 5% tests are right in small studies whose model is the true one.

python -m benchmarks.coverage [--studies 400] [--seed 0] [--only TEXT] [--large-sample]
"""

import argparse
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit

import glmcore

INTERCEPT, SLOPE, TRIALS, PHI = 1.0, 0.3, 12, 0.6


def _negative_binomial(random, eta, spread):
    return random.negative_binomial(3, 3 / (3 + np.exp(eta)))


def _truncated(random, eta, spread):
    y = random.poisson(np.exp(eta))
    while not y.all():
        y = np.where(y > 0, y, random.poisson(np.exp(eta)))
    return y


def _beta(random, eta, spread):
    return np.clip(random.beta(expit(eta) * 20 / spread**2, expit(-eta) * 20 / spread**2), 1e-9, 1 - 1e-9)


DRAWS = {
    "gaussian": lambda random, eta, spread: random.normal(eta, spread),
    "student_t": lambda random, eta, spread: eta + spread * random.standard_t(3, len(eta)),
    "gamma": lambda random, eta, spread: random.gamma(3 / spread**2, np.exp(eta) * spread**2 / 3),
    "beta": _beta,
    "poisson": lambda random, eta, spread: random.poisson(np.exp(eta)),
    "truncated_poisson": _truncated,
    "negative_binomial": _negative_binomial,
    "hurdle_negative_binomial": lambda random, eta, spread: (
        _negative_binomial(random, eta, spread) * (random.random(len(eta)) < 0.7)
    ),
    "binomial": lambda random, eta, spread: random.binomial(TRIALS, expit(eta)),
    "beta_binomial": lambda random, eta, spread: random.binomial(TRIALS, random.beta(6 * expit(eta), 6 * expit(-eta))),
    "ordinal": lambda random, eta, spread: np.digitize(random.logistic(eta), [-0.3, 0.8, 1.9]),
    "ordered_beta": lambda random, eta, spread: np.where(
        np.abs(latent := random.logistic(eta)) > 2.5, latent > 0, _beta(random, eta, spread)
    ),
    "weibull": lambda random, eta, spread: np.exp(eta) * random.weibull(1.5, len(eta)),
    "lognormal": lambda random, eta, spread: random.lognormal(eta, 0.7),
    "cox": lambda random, eta, spread: random.exponential(np.exp(-eta)),
}
TIMES = ("weibull", "lognormal", "cox")


@dataclass(frozen=True)
class Design:
    family: str
    units: int  # groups of 4 to 19 rows, or else rows
    random: str = ""
    dispersion: str | None = None
    group_sd: float = 0.5
    response: str = "y"
    correlation: str | None = None  # which gives each unit five visits, or a single series all of them
    cluster: str | None = None

    @property
    def is_grouped(self):
        return bool(self.random) or "|" in (self.correlation or "")

    def __str__(self):
        parts = [self.family, f"{self.units} {'groups' if self.is_grouped else 'rows'}", self.random, self.dispersion]
        parts += ["censored" * (self.response != "y"), self.correlation, self.cluster and "clustered"]
        return ", ".join(filter(None, [*parts, "no real groups" * (not self.group_sd)]))


INTERCEPTS, TIMED, FLOORED = "(1 | unit)", "Surv(time, ended)", 'Surv(pmax(y, 0.4), y > 0.4, type = "left")'
DESIGNS = [
    *(Design(family, 8, INTERCEPTS) for family in ("poisson", "binomial", "ordinal", "truncated_poisson", "gamma")),
    *(Design(family, 10, INTERCEPTS) for family in ("negative_binomial", "student_t")),
    Design("poisson", 8, INTERCEPTS, group_sd=0),
    Design("poisson", 10, "(x | unit)"),
    Design("binomial", 10, "(1 | unit) + (1 | rater)"),
    Design("gaussian", 8, INTERCEPTS, "~ x"),
    Design("gaussian", 8, INTERCEPTS),
    *(Design("gaussian", rows, dispersion="~ x") for rows in (20, 40)),
    Design("gaussian", 21, dispersion="~ arm"),
    *(Design(family, 30, dispersion="~ x") for family in ("gamma", "student_t")),
    *(Design(family, 18) for family in ("beta", "beta_binomial", "student_t", "negative_binomial")),
    Design("hurdle_negative_binomial", 45),
    *(Design(family, 27, response=TIMED) for family in TIMES),
    Design("weibull", 8, INTERCEPTS, response=TIMED),
    Design("gaussian", 24, response=FLOORED),
    Design("ordered_beta", 30),
    Design("gaussian", 30, correlation="ar1(visit)"),
    Design("gaussian", 9, correlation="ar1(visit | unit)"),
    Design("gaussian", 12, INTERCEPTS, correlation="ar1(visit | unit)"),
    Design("gaussian", 18, correlation="unstructured(visit | unit)"),
    *(Design(family, 12, INTERCEPTS, cluster="unit") for family in ("gaussian", "poisson")),
]


def rows_of(design, random, unit):
    """With the rows' linear predictor, which has effects of their own groups in it."""
    x, arm, rater = random.normal(size=len(unit)), unit % 3, random.integers(6, size=len(unit))
    eta = INTERCEPT + SLOPE * x
    if design.random:
        eta += random.normal(0, design.group_sd, unit.max() + 1)[unit]
        eta += random.normal(0, 0.25, unit.max() + 1)[unit] * x * ("x |" in design.random)
        eta += random.normal(0, 0.4, 6)[rater] * ("rater" in design.random)
    spread = np.exp({None: 0 * x, "~ x": 0.3 * x, "~ arm": 0.3 * arm}[design.dispersion])
    y = DRAWS[design.family](random, eta, spread)
    table = pd.DataFrame({"y": y, "x": x, "arm": np.array(list("abc"))[arm], "unit": unit, "rater": rater})
    if design.family in TIMES:
        limits = random.uniform(0.3, 5, len(y)) * np.exp(-INTERCEPT if design.family == "cox" else INTERCEPT)
        table["time"], table["ended"] = np.minimum(y, limits), y <= limits
    if design.correlation and len(y) > 1:
        errors = (y - eta).reshape(design.units if design.is_grouped else 1, -1)
        errors[:, 1:] *= np.sqrt(1 - PHI**2)
        table["y"], table["visit"] = eta + lfilter([1], [1, -PHI], errors).ravel(), np.arange(len(y)) % errors.shape[1]
    return table, eta


def covers(row, truth, limits=("conf_low", "conf_high")):
    return row[limits[0]] <= truth <= row[limits[1]]


def study(design, random, inference):
    sizes = 1 if not design.is_grouped else 5 if design.correlation else random.integers(4, 20, design.units)
    data, _ = rows_of(design, random, np.repeat(np.arange(design.units), sizes))
    has_trials, is_hurdle = "binomial" in design.family and "negative" not in design.family, "hurdle" in design.family
    formula = f"{f'cbind(y, {TRIALS} - y)' if has_trials else design.response} ~ x + arm"
    formula += f" + {design.random}" if design.random else " | 1" * is_hurdle
    link = "log" if design.family == "gamma" else None
    options = {"dispersion": design.dispersion, "correlation": design.correlation, "cluster": design.cluster}
    model = glmcore.fit(formula, data, design.family, link, inference=inference, **options)
    if not model.converged:
        return {}
    table = glmcore.coefficients(model).rename(lambda name: name.removeprefix("count_"))
    right = {"level": covers(table.loc["armb"], 0), "slope": covers(table.loc["x"], SLOPE)}
    right["term"] = glmcore.term_tests(model).loc["arm", "p_value"] > 0.05
    if design.family != "ordinal":
        right["pairs"] = (glmcore.contrasts(model, "arm")["p_value"] > 0.05).all()
    if design.dispersion:
        truth = 0.3 * (1 if design.family in ("gaussian", "student_t") else -2)
        right["spread"] = covers(table.loc["dispersion_x" if "x" in design.dispersion else "dispersion_armb"], truth)
    new, eta = rows_of(design, random, np.zeros(1, dtype=int))
    if design.random and design.family != "ordinal":
        right["new group"] = covers(glmcore.predict(model, new, scale="link", groups="new").iloc[0], eta[0])
    if design.family in ("gaussian", "student_t", "gamma", "beta") and "unstructured" not in str(design):
        found = glmcore.prediction_intervals(model, new, groups="new").iloc[0]
        right["new row"] = covers(found, new["y"].iloc[0], ("pred_low", "pred_high"))
    return right


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=400)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="")
    parser.add_argument("--large-sample", action="store_true")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    inference, rates = "large_sample" if options.large_sample else None, {}
    for design in (design for design in DESIGNS if options.only in str(design)):
        random = np.random.default_rng([options.seed, *str(design).encode()])
        rates[str(design)] = pd.DataFrame(study(design, random, inference) for _ in range(options.studies)).mean()
    table = pd.DataFrame(rates).T
    print(table.map("{:.1%}".format, na_action="ignore").fillna("").to_string())
    print(f"right in {table.mean(axis=None):.1%}, from {table.min(axis=None):.1%} to {table.max(axis=None):.1%}")


if __name__ == "__main__":
    main()
