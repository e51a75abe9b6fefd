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
CHECKS = {each.CHECK.name: each.CHECK for each in (*_MODULES, dependence, random_slopes, collinearity, overfitting)}
OF_RESIDUALS = tuple(name for name, check in CHECKS.items() if check.reads_residuals)


def run_checks(model: Model) -> tuple[CheckInputs | None, list[PendingTest | Finding]]:
    """The checks' inputs and their results. A fit that failed, or that separates every row, has no inputs."""
    results: list[PendingTest | Finding | None] = [separation.check(model), convergence.check(model)]
    if not model.converged or not (inputs := inputs_of(model)).n:
        return None, list(filter(None, results))
    return inputs, list(filter(None, (*results, *(check(inputs) for check in CHECKS.values()))))


def run_one_check(model: Model, name: str) -> PendingTest | Finding | None:
    inputs = inputs_of(model)
    return CHECKS[name](inputs) if inputs.n else None
