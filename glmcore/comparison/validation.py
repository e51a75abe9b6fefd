"""How well a model predicts rows that it was not fitted to."""

from dataclasses import replace

import numpy as np

from glmcore.comparison.groups import groups_to_hold_out
from glmcore.comparison.rows import only
from glmcore.errors import InputError
from glmcore.models.base import Model
from glmcore.support.arrays import Floats, Integers


def held_out(model: Model, folds: int, groups: Integers | None = None) -> Floats:
    """Folds by rows: how much of each row each fold holds out. A row of several cases is dealt out case by case."""
    random, cases = np.random.default_rng(0), model.frequencies
    if groups is None and cases is not None and not np.any(cases % 1):
        return (random.multinomial(cases.astype(np.int64), np.full(folds, 1 / folds)) / cases[:, None]).T
    groups = np.arange(model.n) if groups is None else groups
    return (random.permutation(groups.max() + 1) % folds)[groups] == np.arange(folds)[:, None]


def groups_of(models: list[Model]) -> Integers | None:
    """Groups and clusters are held out whole."""
    found = (*map(groups_to_hold_out, models), *(model.errors.clusters for model in models))
    return next((codes for codes in found if codes is not None), None)


@np.errstate(all="ignore")
def log_score(model: Model, shares: Floats) -> float:
    """The mean log probability or density of a held-out case. Higher is better."""
    spec, data = replace(model.spec, covariance=None, cluster=None, ranges=(), without=()), model.frame.data
    positions, response = np.flatnonzero(model.frame.used), model.response
    # A discrete family's weight repeats a row, where a continuous family's narrows its distribution.
    repeats = (
        response.weights / (1 if response.trials is None else response.trials)
        if model.family.discrete
        else response.counts
    )
    total = 0.0
    for share in shares[shares.any(axis=1)]:
        left, tested = np.zeros(len(data)), share > 0
        left[positions] = 1.0 - share
        training = only(model, data, left > 0).copy(deep=False)
        if model.frequencies is not None:
            training[model.spec.weights] = data[model.spec.weights] * left
        trained = spec.fit(training)
        if trained.categories != model.categories:
            raise InputError("A category is too rare to be in every fold.")
        if (distribution := trained.distribution(data.iloc[positions[tested]], response.single.rows(tested))) is None:
            raise InputError("The fit failed on one of the folds.")
        density = distribution.logpmf if model.family.discrete else distribution.logpdf
        total += density(model.outcomes[tested]) @ (repeats * share)[tested]
    if np.isnan(total):
        raise InputError("Some rows cannot be predicted from the others.")
    return float(total / repeats.sum())
