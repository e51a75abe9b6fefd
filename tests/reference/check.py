#!/usr/bin/env python3
"""Hold glmcore against R's answers. Run from the project's root, in its environment.

    python tests/reference/check.py [--topic NAME] [--only TEXT] [--cases DIR]
"""

import argparse
import json
import math
import sys
import warnings
from pathlib import Path

import pandas as pd

sys.path.insert(0, ".")
import glmcore  # noqa: E402

IN_STANDARD_ERRORS = {"estimate", "conf_low", "conf_high"}


def key(label):
    """A row label without its spaces and without the order of an interaction's parts."""
    return frozenset(str(label).replace(" ", "").split(":"))


def missing(value):
    return value is None or pd.isna(value)


def close(got, want, tolerance, floor):
    if missing(want) or missing(got):
        return missing(want) and missing(got)
    return math.isfinite(got) and abs(got - want) <= tolerance * max(abs(want), floor)


def call(expectation, model, data, options, folder):
    name, args = expectation["function"], expectation.get("args") or {}
    if name == "compare":
        table = glmcore.compare(model, glmcore.fit(args["formula"], data, **options))
        return table.reset_index(drop=True)
    if name == "predict":
        rows = sorted({int(label.split("/")[0]) for label in expectation["index"]})
        table = glmcore.predict(model, data.loc[rows], **args)
        if "category" in table:
            table.index = [f"{i}/{c}" for i, c in zip(table.index, table["category"])]
        return table
    if name == "group_effects":
        table = glmcore.group_effects(model)
        return table.set_axis([f"{row.group}/{row.level}/{row.term}" for row in table.itertuples()])
    if name == "validate":
        return glmcore.validate(model, glmcore.read_table(folder / "data" / args["rows"]))
    table = getattr(glmcore, name)(model, **args)
    if name == "coefficients":  # a smooth's basis is free to differ from R's
        return table[~table.index.str.startswith("s(")]
    if name == "survival_curve":
        return table.set_axis([f"{row.level}/{row.time:g}" for row in table.itertuples()])
    if name == "subgroups":
        return table.set_axis([f"{row.column}/{row.level}" for row in table.itertuples()])
    if name == "johnson_neyman":
        return table.sort_values("at", ignore_index=True)
    if name == "stepwise":
        return table.tail(1).set_axis(["chosen"])
    return table


def wrong_verdict(expectation, checks):
    check = expectation["check"]
    flagged = check in checks.index and checks.loc[check, "status"] != "ok"
    if flagged != expectation["flagged"]:
        yield f"{check} is {'flagged wrongly' if flagged else 'not flagged'}"
    elif flagged and any(word not in checks.loc[check, "message"] for word in expectation["mentions"]):
        yield f"the {check} message does not name {expectation['mentions']}"


def differences(expectation, got):
    if "check" in expectation:
        yield from wrong_verdict(expectation, got)
        return
    name, tolerance = expectation["function"], expectation["tolerance"]
    if "values" in expectation:
        for field, want in expectation["values"].items():
            scale = 1e-3 if field in {"log_likelihood", "aic"} and tolerance > 1e-4 else 1
            if not close(got.get(field), want, tolerance * scale, 1e-3):
                yield f"{name}[{field}] is {got.get(field)}, R has {want}"
        return
    rows = {key(label): position for position, label in enumerate(got.index)}
    if name == "coefficients" and len(got) != len(expectation["index"]):
        yield f"{name} has rows {list(got.index)}, R has {expectation['index']}"
        return
    for column, wanted in expectation["columns"].items():
        errors = expectation["columns"].get("std_error") if column in IN_STANDARD_ERRORS else None
        largest = max((abs(w) for w in wanted if not missing(w)), default=0)
        for i, (label, want) in enumerate(zip(expectation["index"], wanted)):
            if key(label) not in rows or column not in got:
                yield f"{name} lacks [{label}, {column}]"
                return
            value = got[column].iloc[rows[key(label)]]
            if column == "p_value":
                agrees = close(value, want, 100 * tolerance, 1e-6)
            else:
                floor = errors[i] if errors else 1 if column == "statistic" else largest / 100
                agrees = close(value, want, tolerance, floor)
            if not agrees:
                yield f"{name}[{label}, {column}] is {value}, R has {want}"


def load(case, folder):
    """Hard inputs go through the product's reader; the rest get the levels that R used."""
    path = folder / "data" / case["data"]
    if case["levels"] is None:
        return glmcore.read_table(path)
    data = pd.read_csv(path, keep_default_na=False, na_values=[""])
    for column, levels in dict(case["levels"]).items():
        data[column] = pd.Categorical(data[column], levels, ordered=True)
    return data


def first_fault(case, folder):
    words = case.get("refusal_mentions")
    try:
        data = load(case, folder)
        model = glmcore.fit(case["formula"], data, **case["options"])
        for expectation in case["expect"]:
            for fault in differences(expectation, call(expectation, model, data, case["options"], folder)):
                return fault
    except Exception as error:
        refusal = isinstance(error, getattr(glmcore, "InputError", ()))
        if words and refusal and all(word in str(error) for word in words):
            return None
        return f"{type(error).__name__}: {error}"
    return f"was fitted, but should raise an InputError that names {words}" if words else None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--topic")
    parser.add_argument("--only", default="", help="cases whose id holds this text")
    parser.add_argument("--cases", type=Path, default=Path(__file__).parent)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    cases = [c for path in sorted(options.cases.glob("*.json")) for c in json.loads(path.read_text())]
    cases = [c for c in cases if options.only in c["id"] and options.topic in (None, c["topic"])]
    failed = 0
    for case in cases:
        if fault := first_fault(case, options.cases):
            failed += 1
            print(f"{case['id']}: {fault[:200]}")
    print(f"{len(cases) - failed} of {len(cases)} cases agree with R")
    return 1 if failed or not cases else 0


if __name__ == "__main__":
    sys.exit(main())
