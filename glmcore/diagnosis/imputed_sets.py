"""Checks of a pooled model. Each runs on a filled set, which under a sound model is like a table with no gaps."""

from dataclasses import replace

import numpy as np

from glmcore.diagnosis.battery import CHECKS
from glmcore.diagnosis.finding import Finding, PendingTest
from glmcore.diagnosis.inputs import inputs_of
from glmcore.diagnosis.policy.thresholds import FALSE_ALARMS
from glmcore.diagnosis.refitting import MANY_ROWS
from glmcore.models.model import Model
from glmcore.study import Study

SETS_TO_CONFIRM, SETS_TO_CONFIRM_LARGE = 4, 2


def confirmed(model: Model, study: Study, results: list[PendingTest | Finding]) -> list[PendingTest | Finding]:
    """The typical set's results, in which a test that fails takes its median p-value over several sets.

    So no fault rests on the luck of one draw (Eekhout, van de Wiel and Heymans, 2017).
    """
    sets = model.imputation
    failing = {
        each.clean.check: [each]
        for each in results
        if isinstance(each, PendingTest) and each.p_value < FALSE_ALARMS and each.clean.check in CHECKS
    }
    others = [place for place in range(len(sets)) if place != sets.typical] if failing else []
    for place in others[: SETS_TO_CONFIRM if model.n <= MANY_ROWS else SETS_TO_CONFIRM_LARGE]:
        inputs = inputs_of(sets.on_whole_table(place), study)
        for name, tests in failing.items():
            if inputs.n and isinstance(test := CHECKS[name](inputs), PendingTest):
                tests.append(test)
    medians = {
        id(tests[0]): replace(
            tests[0],
            p_value=float(np.median([test.p_value for test in tests])),
            is_harmful=2 * sum(test.is_harmful for test in tests) > len(tests),
        )
        for tests in failing.values()
    }
    return list(filter(None, (medians.get(id(each)) or _of_observed_values(model, study, each) for each in results)))


def _of_observed_values(model: Model, study: Study, result: PendingTest | Finding) -> PendingTest | Finding | None:
    """The result, with any code for a missing value counted where it was recorded, and not where it was filled in."""
    if not (isinstance(result, Finding) and result.check == "codes"):
        return result
    rows, plain = model.table if model.kept is None else model.table.take(model.kept), model.one_set
    return CHECKS["codes"](inputs_of(replace(plain, frame=replace(plain.frame, data=rows)), study))


def with_filling_of(model: Model, finding: Finding) -> Finding:
    """The finding, with remedies that fill the gaps afresh for the model that they give."""
    remedies = (replace(remedy, spec=remedy.spec.filled_as(model.spec)) for remedy in finding.remedies)
    return replace(finding, remedies=tuple(remedies))
