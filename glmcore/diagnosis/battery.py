"""The checks, in the order in which those that pass are listed."""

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
    overfitting,
    proportional_odds,
    random_slopes,
    separation,
    variance,
    zeros,
)
from glmcore.diagnosis.finding import Finding, Trial
from glmcore.diagnosis.inputs import study_of
from glmcore.diagnosis.inputs.base import Study
from glmcore.models.model import Model

_MODULES = (dispersion, zeros, linearity, interaction, link, proportional_odds, outliers, variance, distribution)
OF_RESIDUALS = {module.CHECK.name: module.CHECK for module in (*_MODULES, dependence, random_slopes)}


def examined(model: Model) -> tuple[Study | None, list[Trial | Finding]]:
    """There is no study of a fit that failed, or that separates every row."""
    results: list[Trial | Finding | None] = [separation.check(model), convergence.check(model)]
    study = study_of(model) if model.converged else None
    if study is None or not study.n:
        return None, list(filter(None, results))
    if study.has_scatter:
        results += [check(study) for check in OF_RESIDUALS.values()]
    return study, list(filter(None, (*results, collinearity.check(study), overfitting.check(model))))


def rechecked(model: Model, name: str) -> Trial | Finding | None:
    """One check of the residuals, on another model."""
    study = study_of(model)
    return OF_RESIDUALS[name](study) if study.n and study.has_scatter else None
