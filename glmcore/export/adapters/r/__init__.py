"""Adapters for R's fitting functions. The first that can fit a model writes its script."""

from glmcore.errors import InputError
from glmcore.export.adapters.r.base import RAdapter
from glmcore.export.adapters.r.by_hand import CustomLikelihoodAdapter
from glmcore.export.adapters.r.categories import ClmAdapter, MultinomAdapter
from glmcore.export.adapters.r.glm import GamAdapter, RGlmAdapter, SvyglmAdapter
from glmcore.export.adapters.r.mixed import ClmmAdapter, GammAdapter, GlmerAdapter, LmerAdapter, MixedTmbAdapter
from glmcore.export.adapters.r.pscl import PsclAdapter
from glmcore.export.adapters.r.tmb import GlmmTmbAdapter
from glmcore.models.model import Model

ADAPTERS: tuple[type[RAdapter], ...] = (SvyglmAdapter, RGlmAdapter, GamAdapter, PsclAdapter, ClmAdapter)
ADAPTERS += (MultinomAdapter, GlmmTmbAdapter, CustomLikelihoodAdapter)
ADAPTERS += (LmerAdapter, GlmerAdapter, ClmmAdapter, MixedTmbAdapter, GammAdapter)


def r_adapter(model: Model) -> type[RAdapter]:
    for adapter in ADAPTERS:
        if model.family.name in adapter.families and model.features <= adapter.supports and adapter.can_fit(model):
            return adapter
    raise InputError(f"R has no function that fits this {model.family.title} model as the page does.")
