"""What is wrong with a model, and what to do about it."""

import numpy as np
import pandas as pd

from glmcore.diagnosis import (
    collinearity,
    convergence,
    dependence,
    dispersion,
    distribution,
    interaction,
    linearity,
    link,
    outliers,
    separation,
    variance,
    zeros,
)
from glmcore.diagnosis.finding import Finding, Remedy, Trial
from glmcore.diagnosis.ranking import ranked
from glmcore.diagnosis.study import Study
from glmcore.errors import counted
from glmcore.model import Model

__all__ = ["Finding", "Remedy", "checks", "clean_verdict", "findings"]

OF_RESIDUALS = (dispersion, zeros, linearity, interaction, link, outliers, variance, distribution, dependence)
# The χ² that a test of one degree of freedom needs, to fail four times in five at the battery's level.
DETECTABLE = 14


@np.errstate(all="ignore")
def findings(model: Model) -> list[Finding]:
    """Every check that applies, with the likeliest cause of trouble first."""
    results: list[Trial | Finding | None] = [separation.check(model), convergence.check(model)]
    if model.converged:
        study = Study(model)
        if study.n and study.df >= 1 and not model.is_exact and 0 < study.pearson < np.inf:
            results += [module.check(study) for module in OF_RESIDUALS]
        results.append(collinearity.check(study))
    return ranked([result for result in results if result])


def checks(model: Model) -> pd.DataFrame:
    """One row for each check that applies to the model. The likeliest cause of trouble stands first."""
    found = findings(model)
    rows = [(finding.status, finding.p_value, finding.message, finding.advice) for finding in found]
    index = pd.Index([finding.check for finding in found], name="check")
    return pd.DataFrame(rows, index, ["status", "p_value", "message", "remedy"])


@np.errstate(all="ignore")
def clean_verdict(model: Model, found: list[Finding]) -> str:
    """What to say when every finding is "ok", with how little could have been seen in few rows."""
    study = Study(model)
    if study.df < 1 or model.is_exact:
        return "The model fits every row exactly, so nothing is left to check it against."
    passed = f"No fault found in {counted(len(found), 'check')}."
    rows, share = counted(round(study.total), "row"), DETECTABLE / (DETECTABLE + study.df)
    if model.is_binary and (rarer := min(events := study.repeats @ study.response.y, study.total - events)) < 50:
        return f"{passed} With {rows}, and the rarer outcome in {rarer:,.0f} of them, only a large fault could have been seen."
    if share < 0.15:
        return passed
    return f"{passed} With only {rows}, a fault would have to explain about {5 * round(20 * share)}% of the scatter to be seen."
