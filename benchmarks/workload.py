"""Simulated tables for the benchmarks."""

import numpy as np
import pandas as pd
from scipy import special


def study(rows, numbers=10, levels=(4, 8, 12), seed=0):
    """A table with a count, an event and an amount, and the right-hand side of its true formula."""
    rng = np.random.default_rng([seed, rows])
    x = rng.standard_normal((numbers, rows)).round(4)
    table = {f"x{i + 1}": column for i, column in enumerate(x)}
    eta = rng.uniform(-0.8, 0.8, numbers) / np.sqrt(numbers) @ x
    for i, size in enumerate(levels):
        codes = rng.permutation(np.arange(rows) % size)
        table[f"g{i + 1}"] = pd.Categorical.from_codes(codes, [f"l{code:03}" for code in range(size)])
        eta += rng.uniform(-0.3, 0.3, size)[codes]
    side = " + ".join(table)
    table["count"] = rng.poisson(3 * np.exp(eta))
    table["event"] = (rng.random(rows) < special.expit(eta)).astype(int)
    table["amount"] = np.exp(eta) * rng.gamma(4, 1 / 4, rows)
    return pd.DataFrame(table), side
