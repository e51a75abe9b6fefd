"""The cross-validated log score, on the same folds for every model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from glmcore.errors import InputError
from glmcore.families import Response
from glmcore.models.model import Model
from glmcore.support.arrays import Floats
from glmcore.validation.cases import Cases, main_grouping, resampling_units
from glmcore.validation.forecasts import forecast
from glmcore.validation.refitting import Refitter

UNPREDICTABLE = "Some rows cannot be predicted from the others, as when a level or a category is rare."


@dataclass(frozen=True)
class SharedFolds:
    shares: Floats  # of each row that each fold holds out
    differ_in_correlation: bool


def shared_folds(models: Sequence[Model], folds: int) -> SharedFolds:
    """Folds for models of comparable likelihoods. If any has series, sets, groups or clusters, those go whole."""
    lead = max(models, key=lambda model: (bool(model.correlation), bool(main_grouping(model))))
    units = resampling_units(lead, Cases.of(lead, main_grouping(lead), folds))
    correlations = {model.design.formula.correlation for model in models}
    return SharedFolds(units.folds(folds, np.random.default_rng(0)), len(correlations) > 1)


def log_score(model: Model, folds: SharedFolds) -> float:
    """The mean log probability or density of a held-out case, or that of a censored one's tail. Higher is better."""
    if model.correlation and folds.differ_in_correlation:
        raise InputError("It scores each held-out row alone, which would give this correlation no credit. Go by AIC.")
    refitter = Refitter(model, Cases.of(model, None), log_scores=not model.stratified)
    if model.stratified:
        return sum(_fold_contribution(refitter, share) for share in folds.shares if share.any()) / model.cases
    held = refitter.forecast_held_out(folds.shares)[0]
    assert held.log_scores is not None
    if not np.isfinite(held.log_scores).all():
        raise InputError(UNPREDICTABLE)
    return float(np.average(held.log_scores, weights=held.copies * held.times))


def _fold_contribution(refitter: Refitter, share: Floats) -> float:
    """What a fold adds to the other rows' partial likelihood, at their estimates (Verweij and van Houwelingen, 1993).

    For whole matched sets, that is their own conditional likelihood.
    """
    model, rest = refitter.model, share < 1
    etas = forecast(refitter.refit_resample(1.0 - share), refitter.cases, log_scores=False).means
    if not np.isfinite(etas).all():
        raise InputError(UNPREDICTABLE)

    def total(response: Response, eta: Floats) -> float:
        return float(model.joint.family.row_likelihood(response, [eta], model.link).values @ response.weights)

    others = replace(model.response, weights=model.response.weights * (1.0 - share)).rows(rest)
    return total(model.response, etas) - total(others, etas[rest])
