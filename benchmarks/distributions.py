"""The families that base R lacks, and dispersion formulas, beside glmmTMB on the same rows. The target is 10x.

Run: python -m benchmarks.distributions [ROWS]
"""

import json
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

import numpy as np
from scipy import special, stats

import glmcore
from benchmarks.workload import study

TARGET, SPREAD = 10, "~ x1 + g1"
# The response, our family and link, glmmTMB's family, and any dispersion formula.
CASES = {
    "beta": ("share", "beta", "logit", "beta_family", None),
    "beta-binomial": ("cbind(hits, 20 - hits)", "beta_binomial", "logit", "betabinomial", None),
    "truncated Poisson": ("seen", "truncated_poisson", "log", "truncated_poisson", None),
    "truncated negative binomial": ("clumped", "truncated_negative_binomial", "log", "truncated_nbinom2", None),
    "Student's t": ("wild", "student_t", "identity", "t_family", None),
    "Gaussian, spread": ("uneven", "gaussian", "identity", "gaussian", SPREAD),
    "Gamma, spread": ("amount", "gamma", "log", "Gamma", SPREAD),
    "negative binomial, spread": ("clumped", "negative_binomial", "log", "nbinom2", SPREAD),
    "beta, spread": ("share", "beta", "logit", "beta_family", SPREAD),
}
IN_R = """
suppressMessages(library(glmmTMB)); rows <- read.csv("rows.csv", stringsAsFactors = TRUE)
one <- function(case) {
  fit <- function() glmmTMB(as.formula(case$formula), rows, get(case$family)(link = case$link), dispformula = as.formula(case$spread))
  seconds <- min(replicate(2, system.time(model <<- fit())[["elapsed"]]))
  list(seconds = seconds, log_likelihood = -model$fit$objective)
}
cat(jsonlite::toJSON(lapply(jsonlite::read_json("cases.json"), one), auto_unbox = TRUE, digits = NA))
"""  # noqa: E501


def table_of(rows):
    table, side = study(rows)
    rng, eta = np.random.default_rng(1), 0.4 * table["x1"].to_numpy() - 0.3 * table["x2"].to_numpy()
    share, mean = rng.beta(8 * special.expit(eta), 8 * special.expit(-eta)), np.exp(1 + eta)
    seen, clumped = (
        counts.ppf(rng.uniform(counts.cdf(0), 1)) for counts in (stats.poisson(mean), stats.nbinom(2, 2 / (2 + mean)))
    )
    noise = {"wild": eta + rng.standard_t(3, rows), "uneven": rng.normal(eta, np.exp(0.3 * table["x1"]))}
    return table.assign(share=share, hits=rng.binomial(20, share), seen=seen, clumped=clumped, **noise), side


def in_glmmtmb(table, side):
    cases = [
        {"formula": f"{response} ~ {side}", "family": family, "link": link, "spread": spread or "~ 1"}
        for response, _, link, family, spread in CASES.values()
    ]
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(Path(folder, "rows.csv"), index=False)
        Path(folder, "cases.json").write_text(json.dumps(cases))
        return json.loads(subprocess.check_output(["Rscript", "-e", IN_R], cwd=folder))


def main(rows):
    table, side = table_of(rows)
    print(f"{rows:,} rows. Each fit includes its standard errors.")
    slowest = np.inf
    for (name, (response, family, link, _, spread)), theirs in zip(CASES.items(), in_glmmtmb(table, side), strict=True):

        def fit(formula=f"{response} ~ {side}", family=family, link=link, spread=spread):
            model = glmcore.fit(formula, table, family, link, dispersion=spread)
            glmcore.coefficients(model, interval="wald")
            return model

        seconds, gain = min(timeit.repeat(fit, number=1, repeat=5)), fit().fit.log_likelihood - theirs["log_likelihood"]
        slowest = min(slowest, ratio := theirs["seconds"] / seconds)
        print(f"{name:28} {1000 * seconds:6.0f} ms, {ratio:4.0f}x glmmTMB; log-likelihood {gain:+.4f}")
    return slowest < TARGET


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if len(sys.argv) > 1 else 10_000))
