"""The cross-validated log score, on the same folds for every model."""

from collections.abc import Sequence

import numpy as np

from glmcore.errors import InputError
from glmcore.models.model import Model
from glmcore.support.arrays import Floats
from glmcore.validation.cases import Cases, main_grouping
from glmcore.validation.refitting import Refitter
from glmcore.validation.resampling import ResamplingUnits


def shared_folds(models: Sequence[Model], folds: int) -> Floats:
    """The share of each row that each fold holds out. If any model has groups or clusters, those go whole."""
    lead = next((model for model in models if main_grouping(model)), models[0])
    return ResamplingUnits.of(lead, Cases.of(lead, main_grouping(lead))).folds(folds, np.random.default_rng(0))


def log_score(model: Model, shares: Floats) -> float:
    """The mean log probability or density of a held-out case. Higher is better."""
    held = Refitter(model, Cases.of(model, None), log_scores=True).forecast_held_out(shares)[0]
    assert held.log_scores is not None
    if not np.isfinite(held.log_scores).all():
        raise InputError("Some rows cannot be predicted from the others, as when a level or a category is rare.")
    return float(np.average(held.log_scores, weights=held.copies * held.times))
