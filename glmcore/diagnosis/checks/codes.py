"""Does a column of the model hold a number such as 999 that stands for a missing value?"""

from dataclasses import replace

import numpy as np

from glmcore.diagnosis.check import Check
from glmcore.diagnosis.finding import Finding, Remedy
from glmcore.diagnosis.inputs.base import CheckInputs
from glmcore.errors import counted, listing
from glmcore.formula.dates import calendar_of
from glmcore.models.spec import Range
from glmcore.preparation.missing_codes import missing_codes
from glmcore.preparation.steps import SetMissing
from glmcore.study import CODE, Fact


def _check(inputs: CheckInputs) -> Finding | None:
    model, layout = inputs.model, inputs.layout
    amounts = [name for side in inputs.sides for each in side.predictors if not each.levels for name in each.columns]
    for name in dict.fromkeys([*filter(None, [layout.response]), *amounts]):
        values = model.frame.column(name) if name in model.frame.data else None
        if not isinstance(values, np.ndarray) or calendar_of(values) or inputs.study.denies(Fact(CODE, name)):
            continue
        if codes := missing_codes(values):
            shown, title = listing(codes.texts, last="or").replace("-", "−"), model.labels.title(name)
            others = (each for each in inputs.spec.ranges if each.column != name)
            spec = replace(inputs.spec, ranges=(*others, Range(name, codes.low, codes.high)))
            return Finding(
                "codes",
                "serious",
                f"{title} is {shown} in {counted(codes.rows, 'row')}, {codes.contrast}. "
                "That looks like a code for a missing value, which the model takes for a measurement.",
                f"Read {shown} as missing.",
                (Remedy(f"Read {shown} as missing", spec, SetMissing(name, codes.texts)),),
                title="Code for missing",
                columns=(name,),
                premise=Fact(CODE, name),
            )
    return None


CHECK = Check("codes", "codes for missing values", _check, reads_residuals=False)
