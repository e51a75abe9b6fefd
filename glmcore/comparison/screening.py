"""Bound how much each move of a stepwise search could improve the criterion, so that most need no fit."""

import numpy as np

from glmcore.fitting.cholesky import cholesky, solve
from glmcore.formula.terms import Term
from glmcore.models import features
from glmcore.models.model import Model
from glmcore.support.arrays import Floats, Mask, thinned

# Under these links a row's information changes by about e^m at most, as its linear predictor moves by m.
SCREENABLE_LINKS = ("logit", "probit", "cloglog", "log")
SAFETY_FACTOR = 1.25  # for expected in place of observed information, and for θ or a power that is estimated again
ROWS_TO_MEASURE = 20_000
SCREENABLE_FEATURES = features.BASIC | features.ROBUST | features.POWER


def can_screen(model: Model) -> bool:
    is_plain = bool(model.glm) and model.features <= SCREENABLE_FEATURES and model.design.formula.intercept
    return is_plain and bool(model.fit.finite.all()) and (model.is_linear or model.link.name in SCREENABLE_LINKS)


def criterion_lower_bounds(current: Model, largest: Model, moves: list[tuple[str, Term]]) -> Floats | None:
    """For each term to add or drop, a lower bound on the change in -2 log-likelihood, and the coefficients gained.

    `largest` has every term in the search, so one X'WX of its design gives each move's Wald or score statistic.
    """
    keys = [frozenset(zip(c.term, c.suffixes, strict=True)) for c in largest.coefficients]
    places = {key: i for i, key in enumerate(keys)}
    own = [places.get(frozenset(zip(c.term, c.suffixes, strict=True)), -1) for c in current.coefficients]
    if -1 in own or largest.n != current.n:
        return None
    present, estimates, point = np.zeros(len(keys), dtype=bool), np.zeros(len(keys)), current.glm.estimate.point
    present[own], estimates[own] = True, current.fit.estimates
    matrix = largest.glm.likelihood.matrix
    gram = matrix.gram(point.likelihood.working_weights(point.eta, point.mu))
    score, inverse = matrix.cross(point.row_scores), np.zeros_like(gram)
    inverse[np.ix_(own, own)] = current.fit.information_root @ current.fit.information_root.T
    columns = [largest.design.columns_of([term]) for _, term in moves]
    steps = [
        _add_step(gram, inverse, score, chosen) if action == "add" else _drop_step(inverse, estimates, chosen)
        for (action, _), chosen in zip(moves, columns, strict=True)
    ]
    sample = matrix.rows(thinned(np.arange(current.n), ROWS_TO_MEASURE))
    largest_shifts = np.abs(sample.times(np.array(steps))).max(axis=1) * (not current.is_linear)
    found = []
    for (action, _), chosen, step, shift in zip(moves, columns, steps, largest_shifts, strict=True):
        statistic, allowance = step @ gram @ step, SAFETY_FACTOR * np.exp(min(shift, 50))
        change = -statistic * allowance if action == "add" else statistic / allowance
        count = chosen.sum() if action == "add" else -chosen.sum()
        if not current.family.fixed_dispersion:
            change = current.cases * np.log(max(1 + change / current.fit.deviance, 1e-300))
        found.append((-np.inf if np.isnan(change) else float(change), int(count)))
    return np.array(found)


def _add_step(gram: Floats, inverse: Floats, score: Floats, chosen: Mask) -> Floats:
    """Newton's first step in all the coefficients once the `chosen` ones are set free."""
    through = inverse @ gram[:, chosen]
    if (factor := cholesky(gram[np.ix_(chosen, chosen)] - gram[chosen] @ through)) is None:
        return score * np.nan
    own = solve(factor, score[chosen])
    step = -through @ own
    step[chosen] = own
    return step


def _drop_step(inverse: Floats, estimates: Floats, chosen: Mask) -> Floats:
    """The first-order change in all the coefficients once the `chosen` ones are held at zero."""
    if (factor := cholesky(inverse[np.ix_(chosen, chosen)])) is None:
        return estimates * np.nan
    return -inverse[:, chosen] @ solve(factor, estimates[chosen])
