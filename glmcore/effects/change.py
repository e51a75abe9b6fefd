"""What one stated change in a column does to the response, on average over the fitted rows."""

from typing import Any

import numpy as np
import pandas as pd

from glmcore.design.coding import Part
from glmcore.effects.counterfactuals import Counterfactuals, delta_method, weighted_total
from glmcore.families.links import LINKS
from glmcore.formula.syntax import names_in
from glmcore.models.model import Model
from glmcore.support.arrays import Floats, thinned

Ends = tuple[Any, Any]  # a column's value before and after
MOST_ROWS = 2_000


@np.errstate(all="ignore")
def average_change(
    inputs: Counterfactuals, part: Part, name: str, ends: Ends, level: float, rows: pd.DataFrame | None = None
) -> Floats:
    """The average change in what `part` models as a column goes between two `ends`, with its confidence limits.

    It is in the part's own units, or for categories in the last's probability. The `ends` are one value each, or one
    for every row. NaN if the model has no valid mean after the change.
    """
    model = inputs.model
    shares = model.response.counts / model.response.counts.sum()
    first, second = (_part_mean_and_gradient(model, part, inputs.with_value(name, end, rows), shares) for end in ends)
    change = second - first
    uncertainty = delta_method(model, change).only(np.array([not inputs.involves_infinity(name)]))
    return np.append(change[0, 0], uncertainty.limits(change[:, 0], level))


@np.errstate(all="ignore")
def changes_on_link(
    inputs: Counterfactuals, part: Part, name: str, ends: Ends, by: str, values: list[Any], level: float
) -> Floats:
    """For each of the values of `by`: what the change does to a part's linear predictor, and its limits.

    The other predictors stand at their first row, or where they modify the effect too, are averaged over the rows.
    """
    model, terms = inputs.model, [set(names_in(*term)) for term in part.design.formula.terms]
    is_modified = any(name in term and term - {name, by} for term in terms)
    some = thinned(np.arange(model.n), MOST_ROWS) if is_modified else np.zeros(1, dtype=np.intp)
    rows = inputs.rows.iloc[np.tile(some, 2 * len(values))]
    rows = inputs.with_value(by, np.repeat(values, 2 * len(some)), rows)
    rows = inputs.with_value(name, np.tile(np.repeat(ends, len(some)), len(values)), rows)
    matrix, _, complete = part.design.for_rows(rows)
    if not complete.all():
        return np.full((len(values), 3), np.nan)
    shares = model.response.counts[some] / model.response.counts[some].sum()
    contrasts = matrix.cross(np.kron(np.eye(len(values)), np.append(-shares, shares)))
    finite = model.fit.finite[part.columns]
    # A contrast that leans on an aliased column may still have a meaning, but only if its cells hold rows.
    is_known = ~(np.abs(contrasts[:, model.fit.infinite[part.columns]]) > 1e-10).any(axis=1)
    if model.fit.aliased[part.columns].any():
        is_known = is_known & np.array([_is_observed(inputs, name, ends, by, value) for value in values])
    estimates = np.where(is_known, contrasts @ np.where(finite, model.fit.estimates[part.columns], 0), np.nan)
    uncertainty = model.errors.inference.of(contrasts * finite @ model.fit.reported[part.columns])
    return np.vstack([estimates, uncertainty.limits(estimates, level)]).T


def _is_observed(inputs: Counterfactuals, name: str, ends: Ends, by: str, value: Any) -> bool:
    """Whether the rows show the change at this value of `by`."""
    if not (inputs[name].contrast_levels or inputs[by].contrast_levels):
        return False
    own, other = (np.asarray(inputs[each].values) for each in (name, by))
    if not inputs[by].contrast_levels:
        return all(len(np.unique(other[own == end])) > 1 for end in ends)
    seen = set(own[other == value].tolist())
    return seen >= set(ends) if inputs[name].contrast_levels else len(seen) > 1


def _part_mean_and_gradient(model: Model, part: Part, rows: pd.DataFrame, shares: Floats) -> Floats:
    if model.categories or len(model.parts) == 1 or (model.back_transform and part is model.parts[0]):
        return weighted_total(model, rows, shares, "original")[-1:]
    matrix, offset, complete = part.design.for_rows(rows)
    link, estimates = LINKS[part.link], np.where(model.fit.aliased, 0, model.fit.estimates)[part.columns]
    if not (complete.all() and np.isfinite(estimates).all()):
        return np.full((1, 1 + model.fit.reported.shape[1]), np.nan)
    eta = matrix.times(estimates) + offset
    values = link.mean(eta)
    gradient = matrix.cross(shares * link.derivative(eta, values)) @ model.fit.reported[part.columns]
    return np.append(values @ shares, gradient)[None]
