"""statsmodels' models. Where none takes a fit, the script uses glmcore and there is no cross-check."""

from glmcore.errors import listing
from glmcore.export.adapters.python.base import StatsModel
from glmcore.export.adapters.python.glm import SmGlm
from glmcore.export.adapters.python.joint import SmHurdle, SmMultinomial, SmOrdinal, SmZeroInflated
from glmcore.export.adapters.python.mixed import MixedLm
from glmcore.models.model import Model

ADAPTERS: tuple[type[StatsModel], ...] = (SmGlm, SmHurdle, SmZeroInflated, SmOrdinal, SmMultinomial)
LACKS = {
    "method=firth": "Firth's bias reduction",
    "smooths": "thin plate splines, and does not choose smoothness as mgcv does",
    "dispersion": "formula for this family's spread",
}


def python_adapter(model: Model) -> StatsModel | str:
    """The adapter, or why statsmodels cannot give the model's estimates."""
    if lacking := [what for feature, what in LACKS.items() if feature in model.features]:
        return f"statsmodels has no {lacking[0]}"
    adapter = MixedLm if model.is_mixed else next((a for a in ADAPTERS if model.family.name in a.families), None)
    if adapter is None:
        return f"statsmodels has no {model.family.title} model that is fitted as R fits it"
    found, unknown = adapter(model), sorted(model.features - adapter.supports)
    return found.why_not() or (f"statsmodels has no such model with {listing(unknown)}" if unknown else found)


def script_adapter(model: Model) -> StatsModel | str:
    """The same, for the estimates with their chosen errors."""
    adapter = python_adapter(model)
    return adapter if isinstance(adapter, str) else adapter.why_not_errors() or adapter
