"""Adapters for R's fitting functions. The first that can fit a model writes its script."""

from glmcore.errors import InputError
from glmcore.export.adapters.common import family_key
from glmcore.export.adapters.r.base import RAdapter
from glmcore.export.adapters.r.by_hand import CustomLikelihoodAdapter
from glmcore.export.adapters.r.categories import ClmAdapter, MultinomAdapter
from glmcore.export.adapters.r.glm import GamAdapter, RGlmAdapter, SvyglmAdapter
from glmcore.export.adapters.r.mixed import ClmmAdapter, GammAdapter, GlmerAdapter, LmerAdapter, MixedTmbAdapter
from glmcore.export.adapters.r.nlme import GlsAdapter, LmeAdapter
from glmcore.export.adapters.r.penalised import PenalisedAdapter
from glmcore.export.adapters.r.pscl import PsclAdapter
from glmcore.export.adapters.r.survival import ClogitAdapter, CoxphAdapter, SurvregAdapter
from glmcore.export.adapters.r.tmb import GlmmTmbAdapter
from glmcore.models.model import Model

ADAPTERS: tuple[type[RAdapter], ...] = (
    PenalisedAdapter,
    SvyglmAdapter,
    RGlmAdapter,
    GamAdapter,
    PsclAdapter,
    ClmAdapter,
)
ADAPTERS += (MultinomAdapter, GlmmTmbAdapter, CoxphAdapter, ClogitAdapter, SurvregAdapter, CustomLikelihoodAdapter)
ADAPTERS += (LmerAdapter, GlmerAdapter, ClmmAdapter, MixedTmbAdapter, GammAdapter, GlsAdapter, LmeAdapter)


def r_adapter(model: Model) -> type[RAdapter]:
    model = model.one_set  # a script fits each filled set in turn
    for adapter in ADAPTERS:
        if family_key(model) in adapter.families and model.features <= adapter.supports and adapter.can_fit(model):
            return adapter
    raise InputError(f"R has no function that fits this {model.family.title} model as the page does{_reason(model)}.")


def _reason(model: Model) -> str:
    if not model.is_mixed:
        return ""
    if model.is_censored:
        return ": survreg has no normal group effects, and lme4 and glmmTMB have no censored likelihood"
    if model.correlation:
        return ": lme takes only groups that lie within each other, and these are crossed"
    return ": clubSandwich has clustered errors for no such mixed model" * (model.spec.cluster is not None)
