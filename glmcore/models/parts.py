"""Which parts a model has, for each kind of fit."""

from typing import Any

from glmcore.families.distributional import DistributionalFamily
from glmcore.inference.choice import ErrorChoice
from glmcore.models.fit import Fit
from glmcore.models.glm import GlmFit
from glmcore.models.joint import JointFit
from glmcore.models.joint_prediction import DistributionalPredictions, JointPredictions
from glmcore.models.mixed.fit import MixedFit
from glmcore.models.mixed.prediction import MixedPredictions
from glmcore.models.mixed.residuals import MixedResiduals
from glmcore.models.prediction import GlmPredictions
from glmcore.models.residuals import DistributionalResiduals, GlmResiduals, JointResiduals
from glmcore.models.standard_errors import GlmErrors, JointErrors, MixedErrors
from glmcore.models.submodels import DistributionalSubmodels, GlmSubmodels, JointSubmodels, MixedSubmodels


def build_model_parts(fit: Fit, choice: ErrorChoice) -> dict[str, Any]:
    """The errors, residuals, submodels and predictions that support the fit, by name. Each works only when asked."""
    errors: Any
    parts: list[Any]
    if isinstance(fit, GlmFit):
        errors = GlmErrors(fit, choice)
        parts = [GlmResiduals(fit), GlmSubmodels(fit), GlmPredictions(fit, errors)]
    elif isinstance(fit, MixedFit):
        errors, residuals = MixedErrors(fit, choice), MixedResiduals(fit)
        parts = [residuals, MixedSubmodels(fit), MixedPredictions(fit, errors, residuals=residuals)]
    else:
        assert isinstance(fit, JointFit)
        errors = JointErrors(fit, choice)
        if isinstance(fit.family, DistributionalFamily):
            parts = [DistributionalResiduals(fit), DistributionalSubmodels(fit), DistributionalPredictions(fit, errors)]
        else:
            parts = [JointResiduals(fit), JointSubmodels(fit), JointPredictions(fit, errors)]
    named = dict(zip(("errors", "residuals", "submodels", "predictions"), [errors, *parts], strict=True))
    supported = {name: part for name, part in named.items() if fit.features <= part.supports}
    return supported | {"glm" if isinstance(fit, GlmFit) else "joint": fit}
