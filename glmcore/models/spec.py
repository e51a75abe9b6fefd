"""Everything that decides a fit, as one small frozen value: the cache key, the link's content, a remedy's result."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from glmcore.errors import InputError, listing
from glmcore.formula.evaluation import Evaluator
from glmcore.formula.terms import parse_formula
from glmcore.limits import LOCAL, Limits
from glmcore.models.base import Model
from glmcore.models.fit import fit


@dataclass(frozen=True, order=True)
class Range:
    """Keep the rows where `column` lies between the two ends, inclusive."""

    column: str
    low: float
    high: float


@dataclass(frozen=True)
class ModelSpec:
    formula: str
    family: str = "gaussian"
    link: str | None = None
    weights: str | None = None
    method: str | None = None
    ranges: tuple[Range, ...] = ()
    without: tuple[str, ...] = ()  # rows to leave out, by their labels as text
    power: float | None = None  # read by the Tweedie family only
    smoothing: str | None = None
    smoothness: tuple[tuple[str, float], ...] = ()  # log10 smoothing parameters to hold, by the smooth's label
    covariance: str | None = None
    cluster: str | None = None

    @classmethod
    def of(cls, model: Model) -> "ModelSpec":
        """The spec that gives this model again on the model's own table."""
        chosen: dict[str, Any] = vars(model.settings) | {"covariance": model.covariance, "cluster": model.cluster}
        return cls(model.formula, model.family.name, model.link.name, model.weights, model.method, **chosen)

    def fit(self, data: pd.DataFrame, limits: Limits = LOCAL) -> Model:
        """Rows are restricted first, so knots and centres come from the rows that stay."""
        rows = self.restrict(data)
        model = fit(
            self.formula,
            rows,
            self.family,
            self.link,
            self.weights,
            self.method,
            limits,
            power=self.power if self.family == "tweedie" else None,
            smoothing=self.smoothing,
            smoothness=self.smoothness,
        )
        return model.with_errors(self.covariance, self.cluster)

    def left_out(self, table: pd.DataFrame, model: Model) -> dict[str, int]:
        """By reason, the rows of the table that this spec's fit never saw."""
        by_choice = int(labelled_rows(table.index, self.without).sum())
        return {"by choice": by_choice, "out of range": len(table) - len(model.frame.data) - by_choice}

    def restrict(self, data: pd.DataFrame) -> pd.DataFrame:
        if not self.ranges and not self.without:
            return data
        outside = np.zeros(len(data), dtype=bool)
        evaluator = Evaluator(data)
        for limit in self.ranges:
            if not isinstance(values := evaluator.column(limit.column), np.ndarray):
                raise InputError(f"{limit.column} is not numeric, so it has no range to restrict.")
            # A missing value is not outside the range: the fit drops it, and says so.
            outside |= (values < limit.low) | (values > limit.high)
        if outside.all():
            raise InputError(
                f"No row lies within the chosen range of {listing(r.column for r in self.ranges)}. Widen it."
            )
        outside |= labelled_rows(data.index, self.without)
        formula = parse_formula(self.formula, data.columns.tolist())
        needed = [*formula.names, *([] if self.cluster is None else [self.cluster])]
        # A misspelt name needs the whole table, for the message to suggest the right one.
        known = all(name in data.columns for name in needed)
        columns = data.loc[:, data.columns.isin([*needed, self.weights])] if known else data
        return columns.take(np.flatnonzero(~outside))


def labelled_rows(index: pd.Index, labels: tuple[str, ...]) -> np.ndarray:
    if not labels:
        return np.zeros(len(index), dtype=bool)
    if index.dtype.kind in "iu":
        return index.isin([int(label) for label in labels if label.removeprefix("-").isdecimal() and len(label) < 19])
    return index.astype(str).isin(labels)
