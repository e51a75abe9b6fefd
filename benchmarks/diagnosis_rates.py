"""How often the checks raise a false alarm, name a planted fault first, and cure it with their first remedy.

python -m benchmarks.diagnosis_rates [--studies 100] [--seed 0] [--match REGEX]
"""

import argparse
import re
from collections import Counter

import numpy as np

import glmcore
from benchmarks.diagnosis_scenarios import SCENARIOS, Scenario
from glmcore.diagnosis import findings


def outcome(scenario: Scenario, seed: int, try_remedy: bool = True) -> tuple[str, bool]:
    """The check that stands first, or "ok"; and whether its first remedy leaves at most a remark of it."""
    table, arguments = scenario.study(seed)
    first = findings(glmcore.fit(data=table, **arguments))[0]
    if first.status == "ok":
        return "ok", False
    if first.check != scenario.fault or not first.remedies or not try_remedy:
        return first.check, first.check == scenario.fault and first.status == "remark"
    after = findings(first.remedies[0].spec.fit(table))
    return first.check, all(finding.status in ("ok", "remark") for finding in after if finding.check == first.check)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=100, help="for each scenario")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--match", default="", help="on 'family: name (fault)'")
    options = parser.parse_args()
    alarms, named, cured = [], [], []
    for index, (name, scenario) in enumerate(SCENARIOS.items()):
        if not re.search(options.match, f"{scenario.family}: {name} ({scenario.fault or 'healthy'})"):
            continue
        start = options.seed + 100_000 * index
        results = [outcome(scenario, seed) for seed in range(start, start + options.studies)]
        firsts = Counter(first for first, _ in results)
        line = ", ".join(f"{check} {count / options.studies:.0%}" for check, count in firsts.most_common())
        if scenario.fault is None:
            alarms.append(1 - firsts["ok"] / options.studies)
        else:
            named.append(firsts[scenario.fault] / options.studies)
            cured.append(sum(is_cured for _, is_cured in results) / max(firsts[scenario.fault], 1))
            line += f"; cured {cured[-1]:.0%}"
        print(f"{name:33} {scenario.fault or 'healthy':18} {line}", flush=True)
    if alarms:
        print(f"{len(alarms)} healthy: false alarms {np.mean(alarms):.1%} (worst {max(alarms):.0%})")
    if named:
        print(f"{len(named)} faulty: first {np.mean(named):.1%} (worst {min(named):.0%}), cured {np.mean(cured):.1%}")


if __name__ == "__main__":
    main()
