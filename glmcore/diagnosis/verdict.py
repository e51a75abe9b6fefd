"""Run the checks that apply to a model, and say what they come to."""

import numpy as np
import pandas as pd

from glmcore.diagnosis import mixed
from glmcore.diagnosis.checks import (
    collinearity,
    convergence,
    dependence,
    dispersion,
    distribution,
    interaction,
    linearity,
    link,
    outliers,
    proportional_odds,
    separation,
    variance,
    zeros,
)
from glmcore.diagnosis.finding import Finding, Trial
from glmcore.diagnosis.ranking import ranked
from glmcore.diagnosis.studies import study_of
from glmcore.diagnosis.study import Study
from glmcore.errors import counted, listing
from glmcore.models.base import Model
from glmcore.models.mixed.model import MixedModel

OF_RESIDUALS = (
    dispersion.CHECK,
    zeros.CHECK,
    linearity.CHECK,
    interaction.CHECK,
    link.CHECK,
    proportional_odds.CHECK,
    outliers.CHECK,
    variance.CHECK,
    distribution.CHECK,
    dependence.CHECK,
)
# The χ² that a test of one degree of freedom needs, to fail four times in five at the battery's level.
DETECTABLE = 14
FEW_EVENTS = 30


@np.errstate(all="ignore")
def findings(model: Model) -> list[Finding]:
    """Every check that applies, with the likeliest cause of trouble first."""
    if isinstance(model, MixedModel):
        return mixed.findings(model)
    results: list[Trial | Finding | None] = [separation.check(model), convergence.check(model)]
    if model.converged and (study := study_of(model)).n:
        if _has_scatter(study):
            results += [check(study) for check in OF_RESIDUALS]
        results.append(collinearity.check(study))
    return ranked([result for result in results if result])


def _has_scatter(study: Study) -> bool:
    return (
        study.df >= 1
        and not getattr(study.model, "is_exact", False)
        and 1e-10 * study.family.fixed_dispersion < study.pearson < np.inf
    )


def checks(model: Model) -> pd.DataFrame:
    """One row for each check that applies to the model. The likeliest cause of trouble stands first."""
    found = findings(model)
    rows = [(finding.status, finding.p_value, finding.message, finding.advice) for finding in found]
    index = pd.Index([finding.check for finding in found], name="check")
    return pd.DataFrame(rows, index, ["status", "p_value", "message", "remedy"])


@np.errstate(all="ignore")
def clean_verdict(model: Model, found: list[Finding]) -> str:
    """What to say when every finding is "ok", with how little could have been seen in few rows."""
    if model.is_mixed:
        return mixed.NOT_CHECKED
    if not model.converged or not (study := study_of(model)).n or not _has_scatter(study):
        return "The model leaves no scatter about its fit, so there is nothing to check it against."
    passed = f"No fault found in {counted(sum(finding.has_passed for finding in found), 'check')}."
    if skipped := [finding.check.replace("_", " ") for finding in found if not finding.has_passed]:
        passed += f" Not checked: {listing(skipped, 4)}."
    if any(finding.title == dispersion.BORDERLINE for finding in found):
        return f"{passed} {dispersion.DOUBT}"
    rows = counted(round(study.total), "case" if study.total > study.n else "row")
    if study.is_categorical and (rarest := np.bincount(study.response.y.astype(int), study.repeats).min()) < FEW_EVENTS:
        return f"{passed} With the rarest outcome in {rarest:,.0f} of {rows}, only a large fault could be seen."
    if (share := DETECTABLE / (DETECTABLE + study.df)) < 0.15:
        return passed
    return f"{passed} With only {rows}, a fault must explain about {5 * round(20 * share)}% of the scatter to be seen."
