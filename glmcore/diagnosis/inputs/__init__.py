"""How each kind of model fills in a `Study`."""

from glmcore.diagnosis.inputs.base import Study
from glmcore.diagnosis.inputs.mixed import MixedCategoricalStudy, MixedDistributionalStudy, MixedTwoPartStudy
from glmcore.diagnosis.inputs.plain import CategoricalStudy, DistributionalStudy, GlmStudy, TwoPartStudy
from glmcore.errors import InputError, listing
from glmcore.models import features
from glmcore.models.model import Model


def study_of(model: Model) -> Study:
    if unknown := sorted(model.features - features.CLASSICAL):
        raise InputError(f"The checks do not hold for a model with {listing(unknown)}.")
    if model.glm:
        return GlmStudy(model)
    if model.categories:
        return (MixedCategoricalStudy if model.is_mixed else CategoricalStudy)(model)
    if model.family.two_part:
        return (MixedTwoPartStudy if model.is_mixed else TwoPartStudy)(model)
    return (MixedDistributionalStudy if model.is_mixed else DistributionalStudy)(model)
