"""Are cells such as <0.5, which a step read as limits, being fitted as if they were exact?"""

from dataclasses import replace

import numpy as np

from glmcore.diagnosis.check import Check
from glmcore.diagnosis.finding import Finding, Remedy
from glmcore.diagnosis.inputs.base import CheckInputs
from glmcore.errors import counted
from glmcore.formula.censoring import EXACT, Censoring
from glmcore.formula.editing import Outcome, with_outcome
from glmcore.formula.syntax import names_in
from glmcore.preparation.steps import ReadLimits


def _check(inputs: CheckInputs) -> Finding | None:
    model, responses = inputs.model, names_in(inputs.formula.response)
    steps = (step for step in model.recipe.steps if isinstance(step, ReadLimits) and step.column in responses)
    step = next((step for step in steps if step.bounds in model.table), None)
    if step is None or not (count := int(np.sum(model.table[step.bounds].to_numpy()[model.used] != EXACT))):
        return None
    formula = with_outcome(inputs.formula, Outcome(step.column, censoring=Censoring(bounds=step.bounds)))
    is_logged = model.link.name in ("log", "inverse") or inputs.spec.formula.startswith("log")
    spec = replace(inputs.spec, family="lognormal" if is_logged else "gaussian", link=None, power=None)
    return Finding(
        "limits",
        "serious" if count > model.n / 20 else "warning",
        f"{step.column} is only a limit in {counted(count, 'row')}, which this model takes for the true value.",
        "Use a censored model, in which such a row counts as anything beyond its limit.",
        (Remedy("Treat the limits as censored", spec.with_formula(formula)),),
        title="Limits taken as exact",
        columns=(step.column,),
    )


CHECK = Check("limits", "limits of measurement", _check, lambda inputs: not inputs.model.is_censored, (), False)
