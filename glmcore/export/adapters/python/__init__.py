"""Adapters for statsmodels. Where none can fit a model, the script uses glmcore and there is no cross-check."""

from glmcore.errors import listing
from glmcore.export.adapters.common import family_key
from glmcore.export.adapters.python.base import StatsmodelsAdapter
from glmcore.export.adapters.python.glm import GlmAdapter
from glmcore.export.adapters.python.joint import HurdleAdapter, MultinomialAdapter, OrdinalAdapter, ZeroInflatedAdapter
from glmcore.export.adapters.python.mixed import MixedLmAdapter
from glmcore.export.adapters.python.stratified import ConditionalLogitAdapter, CoxAdapter
from glmcore.models.model import Model

ADAPTERS: tuple[type[StatsmodelsAdapter], ...] = (GlmAdapter, HurdleAdapter, ZeroInflatedAdapter, OrdinalAdapter)
ADAPTERS += (MultinomialAdapter, CoxAdapter, ConditionalLogitAdapter)
_MISSING_FEATURES = {
    "method=firth": "Firth's bias reduction",
    "smooths": "thin plate splines, and does not choose smoothness as mgcv does",
    "dispersion": "formula for this family's spread",
    "missing=impute": "imputation that agrees with the model's own terms",
    "correlation": "likelihood for residuals that are correlated in this way",
}


def python_adapter(model: Model) -> StatsmodelsAdapter | str:
    """The statsmodels adapter for this model, or the reason why statsmodels cannot give its estimates."""
    if model.penalty:
        return "statsmodels has no penalty on standardised columns that is tuned as glmnet's is"
    if lacking := [what for feature, what in _MISSING_FEATURES.items() if feature in model.features]:
        return f"statsmodels has no {lacking[0]}"
    adapter = MixedLmAdapter if model.is_mixed else next((a for a in ADAPTERS if family_key(model) in a.families), None)
    if adapter is None:
        return f"statsmodels has no {model.family.title} model that is fitted as R fits it"
    found, unknown = adapter(model), sorted(model.features - adapter.supports)
    reason = f"statsmodels has no such model with {listing(unknown)}" if unknown else None
    return found.unsupported_reason() or reason or found


def script_adapter(model: Model) -> StatsmodelsAdapter | str:
    """The statsmodels adapter that gives both the estimates and their chosen errors, or the reason why none can."""
    adapter = python_adapter(model)
    return adapter if isinstance(adapter, str) else adapter.unsupported_errors_reason() or adapter
