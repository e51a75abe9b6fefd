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
from glmcore.diagnosis.finding import Finding, PendingTest
from glmcore.diagnosis.inputs import inputs_of
from glmcore.diagnosis.inputs.base import CheckInputs
from glmcore.models.model import Model

_MODULES = (dispersion, zeros, linearity, interaction, link, proportional_odds, outliers, variance, distribution)
OF_RESIDUALS = {module.CHECK.name: module.CHECK for module in (*_MODULES, dependence, random_slopes)}


def examined(model: Model) -> tuple[CheckInputs | None, list[PendingTest | Finding]]:
    """There is no inputs of a fit that failed, or that separates every row."""
    results: list[PendingTest | Finding | None] = [separation.check(model), convergence.check(model)]
    inputs = inputs_of(model) if model.converged else None
    if inputs is None or not inputs.n:
        return None, list(filter(None, results))
    if inputs.has_scatter:
        results += [check(inputs) for check in OF_RESIDUALS.values()]
    return inputs, list(filter(None, (*results, collinearity.check(inputs), overfitting.check(model))))


def rechecked(model: Model, name: str) -> PendingTest | Finding | None:
    """One check of the residuals, on another model."""
    inputs = inputs_of(model)
    return OF_RESIDUALS[name](inputs) if inputs.n and inputs.has_scatter else None
