"""The checks, in the order in which those that pass are listed."""

from glmcore.diagnosis.checks import (
    codes,
    collinearity,
    convergence,
    dependence,
    dispersion,
    distribution,
    interaction,
    limits,
    linearity,
    link,
    outliers,
    overfitting,
    proportional_hazards,
    proportional_odds,
    random_slopes,
    separation,
    serial_in_groups,
    variance,
    zeros,
)
from glmcore.diagnosis.finding import Finding, PendingTest
from glmcore.diagnosis.inputs import inputs_of
from glmcore.diagnosis.inputs.base import CheckInputs
from glmcore.models.model import Model
from glmcore.study import NO_STUDY, Study

_OF_THE_MEAN = (linearity, interaction, link, proportional_odds, proportional_hazards)
_OF_THE_ROWS = (outliers, variance, distribution, dependence, serial_in_groups, random_slopes)
_MODULES = (codes, limits, dispersion, zeros, *_OF_THE_MEAN, *_OF_THE_ROWS, collinearity, overfitting)
CHECKS = {each.CHECK.name: each.CHECK for each in _MODULES}
OF_RESIDUALS = tuple(name for name, check in CHECKS.items() if check.reads_residuals)


def run_checks(model: Model, study: Study) -> tuple[CheckInputs | None, list[PendingTest | Finding]]:
    """The checks' inputs and their results. A fit that failed, or that separates every row, has no inputs."""
    results: list[PendingTest | Finding | None] = [separation.check(model), convergence.check(model)]
    if not model.converged or not (inputs := inputs_of(model, study)).n:
        return None, list(filter(None, results))
    return inputs, list(filter(None, (*results, *(check(inputs) for check in CHECKS.values()))))


def run_one_check(model: Model, name: str, study: Study = NO_STUDY) -> PendingTest | Finding | None:
    inputs = inputs_of(model, study)
    return CHECKS[name](inputs) if inputs.n else None
