"""R's models. The first that takes a fit writes its script."""

from glmcore.errors import InputError
from glmcore.export.adapters.r.base import RModel
from glmcore.export.adapters.r.by_hand import ByHand
from glmcore.export.adapters.r.categories import Clm, Multinom
from glmcore.export.adapters.r.glm import Gam, StatsGlm, Svyglm
from glmcore.export.adapters.r.mixed import Clmm, Gamm, Glmer, Lmer, MixedTmb
from glmcore.export.adapters.r.pscl import Pscl
from glmcore.export.adapters.r.tmb import GlmmTmb
from glmcore.models.model import Model

ADAPTERS: tuple[type[RModel], ...] = (Svyglm, StatsGlm, Gam, Pscl, Clm, Multinom, GlmmTmb, ByHand)
ADAPTERS += (Lmer, Glmer, Clmm, MixedTmb, Gamm)


def r_adapter(model: Model) -> type[RModel]:
    for adapter in ADAPTERS:
        if model.family.name in adapter.families and model.features <= adapter.supports and adapter.takes(model):
            return adapter
    raise InputError(f"R has no function that fits this {model.family.title} model as the page does.")
