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
    mixed,
    outliers,
    proportional_odds,
    separation,
    variance,
    zeros,
)
from glmcore.diagnosis.chance import chance_range
from glmcore.diagnosis.collinearity import variance_inflation
from glmcore.diagnosis.dependence import autocorrelation
from glmcore.diagnosis.finding import Finding, Remedy, Trial
from glmcore.diagnosis.linearity import partial_residuals
from glmcore.diagnosis.outliers import dfbetas
from glmcore.diagnosis.proportional_odds import slopes_by_cut
from glmcore.diagnosis.ranking import ranked
from glmcore.diagnosis.studies import study_of
from glmcore.diagnosis.study import Study
from glmcore.diagnosis.zeros import rootogram
from glmcore.errors import counted
from glmcore.models.base import Model
from glmcore.models.mixed.model import MixedModel

__all__ = [
    "Finding",
    "Remedy",
    "autocorrelation",
    "chance_range",
    "checks",
    "clean_verdict",
    "dfbetas",
    "findings",
    "partial_residuals",
    "rootogram",
    "slopes_by_cut",
    "variance_inflation",
]

OF_RESIDUALS = (
    dispersion.check,
    zeros.check,
    linearity.check,
    interaction.check,
    link.check,
    proportional_odds.check,
    outliers.check,
    variance.check,
    distribution.check,
    dependence.check,
)
MOST_INFORMATION = 60_000_000  # values by row and pair of linear predictors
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
        if _has_scatter(study) and study.n * len(study.blocks) ** 2 <= max(MOST_INFORMATION, 9 * study.n):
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
    passed = f"No fault found in {counted(len(found), 'check')}."
    if any(finding.title == dispersion.BORDERLINE for finding in found):
        return f"{passed} {dispersion.DOUBT}"
    rows = counted(round(study.total), "case" if study.total > study.n else "row")
    if study.is_categorical and (rarest := np.bincount(study.response.y.astype(int), study.repeats).min()) < FEW_EVENTS:
        return f"{passed} With the rarest outcome in {rarest:,.0f} of {rows}, only a large fault could be seen."
    if (share := DETECTABLE / (DETECTABLE + study.df)) < 0.15:
        return passed
    return f"{passed} With only {rows}, a fault must explain about {5 * round(20 * share)}% of the scatter to be seen."
