"""Time each family beside its R function and statsmodels, from a table and a formula to standard errors.

    python -m benchmarks.families [--rows 10000] [--large 200000] [--only FAMILY]

R needs pscl, statmod and the recommended packages. Each time is the best of several runs.
"""

import argparse
import shutil
import subprocess
import tempfile
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy.special import expit
from statsmodels.discrete.truncated_model import HurdleCountModel
from statsmodels.miscmodels.ordinal_model import OrderedModel

import glmcore

TERMS = "x1 + x2 + x3 + x4 + x5 + group"
SMOOTHS = "s(x1) + s(x2) + x3 + group"
QUIET = {"disp": False, "maxiter": 500}


@dataclass(frozen=True)
class Case:
    family: str
    formula: str
    r: str  # a call on the formula f and the table d
    statsmodels: Callable[[pd.Series, pd.DataFrame], Any] | None = None
    options: dict[str, Any] = field(default_factory=dict)
    label: str = ""


CASES = [
    Case("hurdle_poisson", f"zip ~ {TERMS}", "pscl::hurdle(f, d)", lambda y, x: HurdleCountModel(y, x).fit(**QUIET)),
    Case(
        "hurdle_negative_binomial",
        f"zinb ~ {TERMS}",
        "pscl::hurdle(f, d, dist = 'negbin')",
        lambda y, x: HurdleCountModel(y, x, dist="negbin").fit(**QUIET),
    ),
    Case(
        "zero_inflated_poisson",
        f"zip ~ {TERMS}",
        "pscl::zeroinfl(f, d)",
        lambda y, x: sm.ZeroInflatedPoisson(y, x, x).fit(**QUIET),
    ),
    Case(
        "zero_inflated_negative_binomial",
        f"zinb ~ {TERMS}",
        "pscl::zeroinfl(f, d, dist = 'negbin')",
        lambda y, x: sm.ZeroInflatedNegativeBinomialP(y, x, x).fit(**QUIET),
    ),
    Case(
        "ordinal",
        f"grade ~ {TERMS}",
        "MASS::polr(f, d, Hess = TRUE)",
        lambda y, x: OrderedModel(y.cat.codes, x.drop(columns="const"), distr="logit").fit(method="bfgs", **QUIET),
    ),
    Case(
        "multinomial",
        f"grade ~ {TERMS}",
        "nnet::multinom(f, d, Hess = TRUE, trace = FALSE)",
        lambda y, x: sm.MNLogit(y.cat.codes, x).fit(**QUIET),
    ),
    Case(
        "tweedie",
        f"cost ~ {TERMS}",
        "glm(f, statmod::tweedie(1.5, 0), d)",
        lambda y, x: sm.GLM(y, x, sm.families.Tweedie(var_power=1.5)).fit(),
        {"power": 1.5},
    ),
    Case("tweedie", f"cost ~ {TERMS}", "gam(f, tw(), d, method = 'ML')", label="tweedie, power estimated"),
    Case("gaussian", f"wave ~ {SMOOTHS}", "mgcv::gam(f, data = d, method = 'REML')", label="smooth, Gaussian"),
    Case("poisson", f"waves ~ {SMOOTHS}", "mgcv::gam(f, poisson, d, method = 'REML')", label="smooth, Poisson"),
]


def simulate(rows: int) -> pd.DataFrame:
    random = np.random.default_rng(0)
    data = pd.DataFrame(random.normal(size=(rows, 5)), columns=[f"x{i}" for i in range(1, 6)])
    data["group"] = pd.Categorical(random.choice(list("abcd"), rows))
    eta = 0.4 * data.x1 - 0.3 * data.x2 + 0.1 * data.x3 + 0.3 * (data.group == "b")
    counted, curve = (
        random.random(rows) > expit(0.7 * data.x4 - 0.8),
        0.6 * np.sin(2 * data.x1) + 0.4 * np.tanh(data.x2),
    )
    return data.assign(
        zip=random.poisson(np.exp(1 + eta)) * counted,
        zinb=random.poisson(np.exp(1 + eta) * random.gamma(2, 0.5, rows)) * counted,
        grade=pd.cut(2 * eta + random.logistic(size=rows), [-np.inf, -1, 0.3, 1.5, np.inf], labels=list("ABCD")),
        cost=random.gamma(random.poisson(np.exp(eta / 2))) * 100 * np.exp(eta / 2),
        wave=random.normal(curve),
        waves=random.poisson(np.exp(1 + curve)),
    )


def best_time(run: Callable[[], Any], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return min(times)


def ours(case: Case, data: pd.DataFrame, repeats: int) -> float:
    def run() -> None:
        model = glmcore.fit(case.formula, data, case.family, **case.options)
        assert np.isfinite(glmcore.coefficients(model, "wald")["std_error"]).all()

    return best_time(run, repeats)


def in_statsmodels(case: Case, data: pd.DataFrame) -> float:
    """Its design matrix comes from pandas, which is quicker than its formulas."""
    if (fit := case.statsmodels) is None:
        return np.nan

    def run() -> Any:
        design = sm.add_constant(pd.get_dummies(data[TERMS.split(" + ")], drop_first=True, dtype=float))
        return fit(data[case.formula.split()[0]], design).bse

    with warnings.catch_warnings(action="ignore"):
        return best_time(run, 7)


def in_r(case: Case, csv: Path) -> float:
    if not shutil.which("Rscript"):
        return np.nan
    script = (
        f"library(mgcv); d <- read.csv(commandArgs(TRUE), stringsAsFactors = TRUE); f <- {case.formula}; "
        f"cat(min(replicate(3, system.time(vcov({case.r}))[[3]])))"
    )
    result = subprocess.run(["Rscript", "-e", script, str(csv)], capture_output=True, text=True)
    return float(result.stdout) if result.returncode == 0 else np.nan


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--large", type=int, default=200_000, help="rows for a fit by glmcore alone")
    parser.add_argument("--only", default="", help="cases whose name holds this text")
    options = parser.parse_args()
    data, large = simulate(options.rows), simulate(options.large)
    print(f"{'':32}{'glmcore':>10}{'R':>19}{'statsmodels':>19}{f'{options.large:,} rows':>15}")
    with tempfile.TemporaryDirectory() as folder:
        data.to_csv(csv := Path(folder) / "data.csv", index=False)
        for case in CASES:
            if options.only in (name := case.label or case.family):
                own, others = ours(case, data, 7), (in_r(case, csv), in_statsmodels(case, data))
                cells = "".join(f"{'':19}" if np.isnan(t) else f"{t * 1e3:9.0f} ms{t / own:6.1f}x" for t in others)
                print(f"{name:32}{own * 1e3:7.1f} ms{cells}{ours(case, large, 1):13.2f} s", flush=True)


if __name__ == "__main__":
    main()
