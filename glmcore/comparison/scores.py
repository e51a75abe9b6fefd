"""The cross-validated log score, on the same folds for every model."""

from collections.abc import Sequence

import numpy as np

from glmcore.errors import InputError
from glmcore.models.model import Model
from glmcore.support.arrays import Floats
from glmcore.validation.cases import Cases, grouping_of
from glmcore.validation.refitting import Refitter
from glmcore.validation.resampling import Units


def shared_folds(models: Sequence[Model], folds: int) -> Floats:
    """Where any of the models has groups or clusters, those are held out whole."""
    lead = next((model for model in models if grouping_of(model)), models[0])
    return Units.of(lead, Cases.of(lead, grouping_of(lead))).folds(folds, np.random.default_rng(0))


def log_score(model: Model, shares: Floats) -> float:
    """The mean log probability or density of a held-out case. Higher is better."""
    held = Refitter(model, Cases.of(model, None), log_scores=True).held_out(shares)[0]
    assert held.log_scores is not None
    if not np.isfinite(held.log_scores).all():
        raise InputError("Some rows cannot be predicted from the others, as when a level or a category is rare.")
    return float(np.average(held.log_scores, weights=held.copies * held.times))
