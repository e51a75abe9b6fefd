"""How often a treatment that does nothing is significant at 5%, before the verdict's advice is followed and after.

python -m benchmarks.diagnosis_honesty [--studies 200] [--seed 0]
"""

import argparse
from dataclasses import replace

import numpy as np

import glmcore
from benchmarks.diagnosis_scenarios import SCENARIOS
from benchmarks.textbook import path

NAMES = [
    "gaussian", "binary", "clusters", "serial", "overdispersed, strongly", "zeros, half", "curve, hinge", "long tails",
]  # fmt: skip


def false_findings(name: str, seed: int) -> list[bool]:
    """In the first model, and in the last. Whole units of five rows are treated or not."""
    table, arguments = replace(SCENARIOS[name], sizes=(200,)).study(seed)
    spec = glmcore.ModelSpec(**arguments | {"formula": arguments["formula"] + " + treated"})
    steps = path(spec, table.assign(treated=table["unit"] % 2))
    return [glmcore.term_tests(model).loc["treated", "p_value"] < 0.05 for model, _ in (steps[0], steps[-1])]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=200, help="for each scenario")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rates = []
    for index, name in enumerate(NAMES):
        start = options.seed + 100_000 * index
        rates.append(np.mean([false_findings(name, seed) for seed in range(start, start + options.studies)], axis=0))
        print(f"{name:25} before {rates[-1][0]:6.1%}  after {rates[-1][1]:6.1%}", flush=True)
    print("{:25} before {:6.1%}  after {:6.1%}".format("all", *np.mean(rates, axis=0)))


if __name__ == "__main__":
    main()
