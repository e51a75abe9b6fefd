"""How each kind of model fills in a `Study`."""

from glmcore.diagnosis.studies.mixed import MixedCategoricalStudy, MixedDistributionalStudy, MixedTwoPartStudy
from glmcore.diagnosis.studies.plain import CategoricalStudy, DistributionalStudy, GlmStudy, TwoPartStudy
from glmcore.diagnosis.study import Study
from glmcore.models.base import Model
from glmcore.models.glm import Glm
from glmcore.models.joint import JointModel


def study_of(model: Model) -> Study:
    if isinstance(model, Glm):
        return GlmStudy(model)
    assert isinstance(model, JointModel)
    if model.categories:
        return (MixedCategoricalStudy if model.is_mixed else CategoricalStudy)(model)
    if model.family.two_part:
        return (MixedTwoPartStudy if model.is_mixed else TwoPartStudy)(model)
    return (MixedDistributionalStudy if model.is_mixed else DistributionalStudy)(model)
