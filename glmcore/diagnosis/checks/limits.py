"""Are cells such as <0.5, which a step read as limits, being fitted as if they were exact?"""

from dataclasses import replace

import numpy as np

from glmcore.diagnosis.check import Check
from glmcore.diagnosis.finding import Finding, Remedy
from glmcore.diagnosis.inputs.base import CheckInputs
from glmcore.diagnosis.model_layout import response_column
from glmcore.errors import counted
from glmcore.formula.censoring import EXACT, Censoring
from glmcore.formula.editing import Outcome, with_outcome
from glmcore.preparation.steps import bounds_column
from glmcore.proposals.responses import PILE


def _check(inputs: CheckInputs) -> Finding | None:
    model, name = inputs.model, response_column(inputs.model)
    bounds = bounds_column(model.recipe.steps, name, model.table.columns)
    if bounds is None or not (count := int(np.sum(model.table[bounds].to_numpy()[model.used] != EXACT))):
        return None
    formula = with_outcome(inputs.formula, Outcome(name, censoring=Censoring(bounds=bounds)))
    is_logged = model.link.name in ("log", "inverse") or bool(model.back_transform and model.back_transform.log_rate)
    spec = replace(inputs.spec, family="lognormal" if is_logged else "gaussian", link=None, power=None)
    return Finding(
        "limits",
        "serious" if count > PILE * model.n else "warning",
        f"{model.labels.title(name)} is only a limit in {counted(count, 'row')}, "
        "which this model takes for the true value.",
        "Use a censored model, in which such a row counts as anything beyond its limit.",
        (Remedy("Treat the limits as censored", spec.with_formula(formula)),),
        title="Limits taken as exact",
        columns=(name,),
    )


CHECK = Check("limits", "limits of measurement", _check, lambda inputs: not inputs.model.is_censored, (), False)
