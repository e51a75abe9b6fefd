"""How each kind of model fills in a `CheckInputs`."""

from glmcore.diagnosis.inputs.base import CheckInputs
from glmcore.diagnosis.inputs.designs import (
    CensoredInputs,
    CorrelatedInputs,
    MixedCensoredInputs,
    MixedCorrelatedInputs,
    StratifiedInputs,
)
from glmcore.diagnosis.inputs.mixed import MixedCategoricalInputs, MixedDistributionalInputs, MixedTwoPartInputs
from glmcore.diagnosis.inputs.plain import CategoricalInputs, DistributionalInputs, GlmInputs, TwoPartInputs
from glmcore.errors import InputError, listing
from glmcore.models import features
from glmcore.models.model import Model
from glmcore.study import NO_STUDY, Study


def inputs_of(model: Model, study: Study = NO_STUDY) -> CheckInputs:
    inputs = _inputs_by_kind(model.one_set)
    inputs.study = study
    return inputs


def _inputs_by_kind(model: Model) -> CheckInputs:
    if unknown := sorted(model.features - features.ANY_DESIGN):
        raise InputError(f"The checks do not hold for a model with {listing(unknown)}.")
    if model.correlation:
        return (MixedCorrelatedInputs if model.is_mixed else CorrelatedInputs)(model)
    if model.stratified:
        return StratifiedInputs(model)
    if model.is_censored:
        return (MixedCensoredInputs if model.is_mixed else CensoredInputs)(model)
    if model.glm:
        return GlmInputs(model)
    if model.categories:
        return (MixedCategoricalInputs if model.is_mixed else CategoricalInputs)(model)
    if model.family.two_part:
        return (MixedTwoPartInputs if model.is_mixed else TwoPartInputs)(model)
    return (MixedDistributionalInputs if model.is_mixed else DistributionalInputs)(model)
