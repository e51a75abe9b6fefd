"""statsmodels' models. Where none takes a fit, the script uses glmcore and there is no cross-check."""

from glmcore.export.outside.python.base import StatsModel
from glmcore.export.outside.python.glm import SmGlm
from glmcore.export.outside.python.joint import Hurdle, Multinomial, Ordinal, ZeroInflated
from glmcore.export.outside.python.mixed import MixedLm
from glmcore.models.base import Model

ADAPTERS: tuple[type[StatsModel], ...] = (SmGlm, Hurdle, ZeroInflated, Ordinal, Multinomial)


def python_adapter(model: Model) -> StatsModel | str:
    """The adapter, or why statsmodels cannot give the model's estimates."""
    formula = model.design.formula
    if model.spec.method == "firth":
        return "statsmodels has no Firth's bias reduction"
    if model.smooths:
        return "statsmodels has no thin plate splines, and does not choose smoothness as mgcv does"
    if formula.dispersion is not None:
        return "statsmodels has no formula for this family's spread"
    if model.is_mixed:
        return (mixed := MixedLm(model)).why_not() or mixed
    for adapter in ADAPTERS:
        if model.family.name in adapter.families:
            return (found := adapter(model)).why_not() or found
    return f"statsmodels has no {model.family.title} model that is fitted as R fits it"


def script_adapter(model: Model) -> StatsModel | str:
    """The same, for the estimates with their chosen errors."""
    adapter = python_adapter(model)
    return adapter if isinstance(adapter, str) else adapter.why_not_errors() or adapter
