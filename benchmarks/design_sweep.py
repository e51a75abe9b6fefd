"""Hold random censored, matched and correlated models against R's survival and nlme.

Run: python -m benchmarks.design_sweep [--models 300] [--seed 0]
"""

import argparse

from glmcore import InputError
from tests.designs import answers_of_r, differences, random_model


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    answers = answers_of_r(range(options.seed, options.seed + options.models))
    fitted, agreeing = {seed: wanted for seed, wanted in answers.items() if wanted}, 0
    for seed, wanted in fitted.items():
        try:
            found = differences(seed, wanted)
        except InputError as error:
            found = [str(error)]
        agreeing += not found
        if found:
            formula, table, given = random_model(seed)
            print(f"{seed}: {formula}, {len(table)} rows, {given}: {found[0][:200]}")
    print(f"{agreeing} of {len(fitted)} agree. R failed or warned on {len(answers) - len(fitted)} more.")


if __name__ == "__main__":
    main()
