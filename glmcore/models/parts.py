"""Which parts a model has, for each kind of fit."""

from typing import Any

from glmcore.families.distributional import DistributionalFamily
from glmcore.inference.choice import ErrorChoice
from glmcore.models.correlated.fit import CorrelatedFit, CorrelatedMixedFit
from glmcore.models.correlated.parts import (
    CorrelatedErrors,
    CorrelatedMixedErrors,
    CorrelatedMixedPredictions,
    CorrelatedPredictions,
    CorrelatedSubmodels,
    WhitenedResiduals,
)
from glmcore.models.fit import Fit
from glmcore.models.glm import GlmFit
from glmcore.models.joint import JointFit
from glmcore.models.joint_prediction import DistributionalPredictions, JointPredictions
from glmcore.models.mixed.clustered import refuse_groups_across_clusters
from glmcore.models.mixed.fit import MixedFit
from glmcore.models.mixed.prediction import MixedPredictions
from glmcore.models.mixed.residuals import MixedResiduals
from glmcore.models.penalised.fit import PenalisedCoxFit, PenalisedGlmFit
from glmcore.models.penalised.parts import NoErrors, NullModelOnly
from glmcore.models.prediction import GlmPredictions
from glmcore.models.residuals import DistributionalResiduals, GlmResiduals, JointResiduals
from glmcore.models.standard_errors import GlmErrors, JointErrors, MixedErrors
from glmcore.models.stratified import (
    RelativePredictions,
    StratifiedErrors,
    StratifiedFit,
    StratifiedResiduals,
    StratifiedSubmodels,
    refuse_errors_within_sets,
)
from glmcore.models.submodels import DistributionalSubmodels, GlmSubmodels, JointSubmodels, MixedSubmodels


def build_model_parts(fit: Fit, choice: ErrorChoice) -> dict[str, Any]:
    """The errors, residuals, submodels and predictions that support the fit, by name. Each works only when asked."""
    refuse_unusable_errors(fit, choice)
    errors: Any
    parts: list[Any]
    if isinstance(fit, PenalisedGlmFit):
        errors = NoErrors(fit, choice)
        parts = [GlmResiduals(fit), NullModelOnly(fit), GlmPredictions(fit, errors)]
    elif isinstance(fit, PenalisedCoxFit):
        errors = NoErrors(fit, choice)
        parts = [StratifiedResiduals(fit), NullModelOnly(fit), RelativePredictions(fit, errors)]
    elif isinstance(fit, CorrelatedFit):
        errors, whitened = CorrelatedErrors(fit, choice), WhitenedResiduals(fit, GlmResiduals(fit.whitened))
        parts = [whitened, CorrelatedSubmodels(fit), CorrelatedPredictions(fit, errors)]
    elif isinstance(fit, CorrelatedMixedFit):
        errors, plain = CorrelatedMixedErrors(fit, choice), MixedResiduals(fit.whitened)
        predictions = CorrelatedMixedPredictions(fit, errors, residuals=plain)
        parts = [WhitenedResiduals(fit, plain), CorrelatedSubmodels(fit), predictions]
    elif isinstance(fit, StratifiedFit):
        errors = StratifiedErrors(fit, choice)
        parts = [StratifiedResiduals(fit), StratifiedSubmodels(fit), RelativePredictions(fit, errors)]
    elif isinstance(fit, GlmFit):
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
    kinds = {"joint": JointFit, "stratified": StratifiedFit} | (
        {} if fit.correlation or fit.penalty else {"glm": GlmFit}
    )
    return supported | {name: fit for name, kind in kinds.items() if isinstance(fit, kind)}


def refuse_unusable_errors(fit: Fit, choice: ErrorChoice) -> None:
    """Raise InputError for robust errors that would take rows which belong together for independent."""
    if fit.random_effects:
        refuse_groups_across_clusters(fit.random_effects, choice.clusters, choice.cluster)
    elif isinstance(fit, StratifiedFit):
        refuse_errors_within_sets(fit, choice)
