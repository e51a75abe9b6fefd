"""Follow the verdict's first button on real data, and judge where it ends. The data comes from R's packages.

python -m benchmarks.textbook [studied | unseen | examples] [--match REGEX] [--show]
"""

import argparse
import re
import subprocess
import tempfile
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

import glmcore
from glmcore.datasets import examples, load_example
from glmcore.diagnosis import Finding, findings
from glmcore.formula.syntax import names_in
from glmcore.models.model import Model
from glmcore.ui.app.page import example_spec

HERE = Path(__file__).parent
MOST_PRESSES = 6
SAVE = """
arguments <- commandArgs(TRUE)
for (name in arguments[-1]) {
  parts <- strsplit(name, "::")[[1]]
  table <- get(data(list = parts[2], package = parts[1]))
  saveRDS(data.frame(as.list(table), row.names = rownames(table)), file.path(arguments[1], paste0(make.names(name), ".rds")))
}
"""  # noqa: E501

Case = dict[str, Any]
Step = tuple[Model, Finding]


def from_r(names: set[str]) -> dict[str, pd.DataFrame]:
    with tempfile.TemporaryDirectory() as folder:
        (script := Path(folder, "save.R")).write_text(SAVE)
        subprocess.run(["Rscript", script, folder, *names], check=True)
        return {name: glmcore.read_table(Path(folder, name.replace(":", ".") + ".rds")) for name in names}


def cases(group: str, match: str) -> Iterator[tuple[str, Case, glmcore.ModelSpec, pd.DataFrame]]:
    if group == "examples":
        for key, example in examples().items():
            for page in example.models:
                if re.search(match, name := f"{key} on {page}") and (spec := example_spec(example, page)):
                    yield name, {}, spec, load_example(key)
        return
    listed = tomllib.loads((HERE / "textbook.toml").read_text())[group]
    chosen = {name: case for name, case in listed.items() if re.search(match, name)}
    tables = from_r({case["data"] for case in chosen.values()})
    for name, case in chosen.items():
        yield name, case, glmcore.ModelSpec(case["formula"], case.get("family", "gaussian")), tables[case["data"]]


def path(spec: glmcore.ModelSpec, table: pd.DataFrame) -> list[Step]:
    """One step longer than is allowed, if the advice has no end."""
    steps = []
    for _ in range(MOST_PRESSES + 2):
        first = findings(model := spec.fit(table), brief=True)[0]
        steps.append((model, first))
        if first.status in ("ok", "remark") or not first.remedies or not model.converged:
            break
        spec = first.remedies[0].spec
    return steps


def objections(case: Case, steps: list[Step]) -> Iterator[str]:
    (start, first), (end, _) = steps[0], steps[-1]
    formula, spec = end.design.formula, end.spec
    used = {*names_in(*formula.all_variables, *formula.group_variables, *formula.strata_terms), spec.cluster}
    used |= set(names_in(*formula.correlation.group)) if formula.correlation else set()
    tests = glmcore.term_tests(start)["p_value"]
    needed = {name for term in tests.index[tests < 1e-4] for name in re.findall(r"[\w.]+", term)} & set(end.table)
    is_plain = spec.family in ("poisson", "binomial") and not (end.errors.is_robust or end.is_mixed)
    is_logged = spec.link in ("log", "inverse") or spec.formula.startswith("log")
    lead = first.check if first.status != "ok" else "no fault"
    rules = {
        "the advice has no end": len(steps) > MOST_PRESSES + 1,
        "it returns to an earlier model": len({model.spec for model, _ in steps}) < len(steps),
        "it reaches a model without estimates": any(not m.converged or m.fit.infinite.any() for m, _ in steps[1:]),
        "it drops a strong predictor": bool(needed - used) and "collinearity" not in case.get("first", ()),
        "it deletes more than once, or many rows": len({m.spec.without for m, _ in steps}) > 2
        or len(spec.without) > max(3, end.n / 200),
        "it uses Newey-West errors without a series": spec.covariance == "HAC" and not case.get("series"),
        f"it leads with {lead}": lead not in case.get("first", [lead]),
        f"it ignores {case.get('groups')}": not used.issuperset(case.get("groups", ())),
        "it misses the log scale": case.get("log") and not is_logged,
        "it leaves the spread fixed": case.get("spread") and is_plain,
        "it raises a false alarm": case.get("calm") and first.status not in ("ok", "remark"),
    }
    return (objection for objection, holds in rules.items() if holds)


def show(steps: list[Step]) -> None:
    for model, first in steps:
        spec = model.spec
        options = filter(None, (spec.method, spec.covariance, spec.cluster, spec.dispersion, *spec.without))
        print(f"    {spec.family}, {spec.link}: {spec.formula}  {' '.join(options)}")
        print(f"      [{first.status}] {first.message}" if first.status != "ok" else "      [ok]")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("group", nargs="?", default="studied", choices=["studied", "unseen", "examples"])
    parser.add_argument("--match", default="")
    parser.add_argument("--show", action="store_true", help="each model and its verdict")
    options = parser.parse_args()
    verdicts = []
    for name, case, spec, table in cases(options.group, options.match):
        steps = path(spec, table)
        verdicts.append(found := list(objections(case, steps)))
        if found or options.show:
            print(f"{name}: {'; '.join(found) or 'sound'}")
        if options.show:
            show(steps)
    print(f"{verdicts.count([])} of {len(verdicts)} end soundly")


if __name__ == "__main__":
    main()
