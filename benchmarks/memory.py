"""The most memory that a fit adds, as a multiple of its design matrix written out in full.

Run: python -m benchmarks.memory
"""

import tracemalloc

import glmcore
from benchmarks.workload import study

RESPONSES = {"gaussian": "amount", "binomial": "event", "poisson": "count", "negative_binomial": "count"}
RESPONSES |= {"gamma": "amount", "hurdle_poisson": "count"}
SHAPES = [(1_000_000, 3, (4,)), (1_000_000, 10, (4, 8, 12)), (100_000, 150, ()), (5_000_000, 10, (4, 8, 12))]

if __name__ == "__main__":
    for rows, numbers, levels in SHAPES:
        data, side = study(rows, numbers, levels)
        multiples = []
        for family, response in RESPONSES.items():
            tracemalloc.start()
            table = glmcore.coefficients(glmcore.fit(f"{response} ~ {side}", data, family), interval="wald")
            multiples.append(f"{family} {tracemalloc.get_traced_memory()[1] / (8 * rows * len(table)):.2f}")
            tracemalloc.stop()
        print(f"{rows:,} rows, {numbers} numbers, levels {levels}: {', '.join(multiples)}", flush=True)
