"""Which models describe the same observations, and refits that make them do so."""

from collections.abc import Sequence
from functools import reduce

import numpy as np
import pandas as pd

from glmcore.comparison.jacobian import log_derivatives
from glmcore.formula.syntax import names_in
from glmcore.models.model import Model
from glmcore.support.arrays import Mask


def keep_only_rows(model: Model, data: pd.DataFrame, kept: Mask) -> pd.DataFrame:
    """The table with the response blanked outside the `kept` rows, so that knots and centres stay as they were."""
    if kept.all():
        return data
    name = next(name for name in names_in(model.design.formula.response) if name in data)
    blanked = data.copy(deep=False)
    blanked[name] = data[name].astype("boolean" if data[name].dtype == bool else data[name].dtype).where(kept)
    return blanked


def refit_on_common_rows(models: Sequence[Model]) -> list[Model]:
    """Each model, refitted if it used rows that another did not. Rows are matched by their labels."""
    labels = [m.table.index if m.table.index.is_unique else pd.RangeIndex(len(m.table)) for m in models]
    common = reduce(pd.Index.intersection, (index[m.used] for index, m in zip(labels, models, strict=True)))
    return [
        m if len(common) in (0, m.n) else m.spec.fit(keep_only_rows(m, m.table, index.isin(common)), m.limits)
        for index, m in zip(labels, models, strict=True)
    ]


def is_same_fit(model: Model, other: Model) -> bool:
    alike = (model.family.name, model.n) == (other.family.name, other.n)
    alike = alike and model.shape.keys() == other.shape.keys()
    if not (alike and np.isclose(model.fit.parameter_count, other.fit.parameter_count)):
        return False
    first, second = (np.append(each.fit.fitted, each.fit.deviance) for each in (model, other))
    return np.allclose(first, second, rtol=1e-7, atol=0)


def why_incomparable(model: Model, other: Model, column: str | None = None) -> str:
    """Why the two models' likelihoods are not of the same thing; empty if they are, or are on the scale of `column`."""
    if model.n != other.n:
        return "it is fitted to other rows"
    if all(log_derivatives(each, column) is not None for each in (model, other)):
        first, second = (np.asarray(each.frame.column(str(column))) for each in (model, other))
    else:
        first, second = (
            np.array(m.categories)[m.fit.outcomes.astype(int)] if m.categories else m.fit.outcomes
            for m in (model, other)
        )
    if first.dtype.kind != second.dtype.kind or not np.array_equal(first, second):
        same_rows = model.frame.index.equals(other.frame.index)
        return "its response is different or transformed" if same_rows else "it is fitted to other rows"
    if _likelihood_kind(model) != _likelihood_kind(other):
        return f"its likelihood is {_likelihood_kind(model)} and the other's is {_likelihood_kind(other)}"
    if not np.array_equal(model.response.weights, other.response.weights):
        return "its weights or trials are different"
    return ""


def _likelihood_kind(model: Model) -> str:
    if model.family.discrete:
        return "discrete"
    return "part discrete" if model.family.has_point_mass and not model.fit.outcomes.all() else "continuous"
