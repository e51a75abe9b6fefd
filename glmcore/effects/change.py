"""What one stated change in a column does to the response, on average over the fitted rows."""

from typing import Any

import numpy as np
import pandas as pd

from glmcore.design.coding import Part
from glmcore.effects.inputs import Counterfactuals, total, uncertainty_of
from glmcore.families.links import LINKS
from glmcore.models.base import Model
from glmcore.support.arrays import Floats


@np.errstate(all="ignore")
def average_change(inputs: Counterfactuals, part: Part, name: str, before: Any, after: Any, level: float) -> Floats:
    """The change and its limits, in what `part` models; for categories, in the probability of the last.

    `before` and `after` are one value each, or one for every row. NaN if the model has no valid mean after the change.
    """
    model = inputs.model
    shares = model.response.counts / model.response.counts.sum()
    first, second = (_mean(model, part, inputs.with_value(name, value), shares) for value in (before, after))
    change = second - first
    uncertainty = uncertainty_of(model, change).only(np.array([not inputs.involves_infinity(name)]))
    return np.append(change[0, 0], uncertainty.limits(change[:, 0], level))


def _mean(model: Model, part: Part, rows: pd.DataFrame, shares: Floats) -> Floats:
    if model.categories or len(model.parts) == 1:
        return total(model, rows, shares)[-1:]
    matrix, offset, complete = part.design.for_rows(rows)
    link, estimates = LINKS[part.link], np.where(model.aliased, 0, model.estimates)[part.columns]
    if not (complete.all() and np.isfinite(estimates).all()):
        return np.full((1, 1 + model.reported.shape[1]), np.nan)
    eta = matrix.times(estimates) + offset
    values = link.mean(eta)
    return np.append(values @ shares, matrix.cross(shares * link.slope(eta, values)) @ model.reported[part.columns])[
        None
    ]
