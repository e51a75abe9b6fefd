"""Everything that decides a fit, as one small frozen value: the cache key, the link's content, a remedy's result."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import astuple, dataclass, fields, replace
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from glmcore.errors import InputError, listing
from glmcore.formula.editing import without_columns, write, write_dispersion
from glmcore.formula.evaluation import Evaluator
from glmcore.formula.terms import Formula, parse_formula, variable_label
from glmcore.limits import LOCAL, Limits
from glmcore.models.base import Model
from glmcore.models.fit import choose_family, fit_spec
from glmcore.models.mixed.build import NODES_WANTED
from glmcore.support.arrays import Integers


@dataclass(frozen=True, order=True)
class Range:
    """Keep the rows where `column` lies between the two ends, inclusive."""

    column: str
    low: float
    high: float


@dataclass(frozen=True)
class ModelSpec:
    """Each option is declared here alone: `fit`, links and saved analyses read these fields."""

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
    weighting: str | None = None  # what the weights are: precision, frequency or sampling
    strata: str | None = None
    quadrature: int | None = None  # nodes for a mixed model; 1 is Laplace's approximation
    dispersion: str | None = None  # a formula for the spread, as in "~ x"
    inference: str | None = None  # "large_sample" makes no allowance for few rows or groups, as R makes none

    def __post_init__(self) -> None:
        """Each field gets its declared type here, so that no way of making a spec reads it otherwise."""
        for field in fields(self):
            value = getattr(self, field.name)
            if field.name in _READERS:
                object.__setattr__(self, field.name, _READERS[field.name](value))
            elif not isinstance(value, field.type):  # type: ignore[arg-type]
                raise InputError(_wrong_type(field.name))

    @classmethod
    def of(cls, model: Model) -> "ModelSpec":
        """The spec that gives this model again on the table that it was fitted to."""
        return model.spec

    def with_formula(self, formula: Formula) -> "ModelSpec":
        """A smooth that leaves the formula takes its held smoothness with it."""
        labels = tuple(map(variable_label, formula.all_smooths))
        held = tuple(pair for pair in self.smoothness if pair[0].startswith(labels))
        return replace(self, formula=write(formula), smoothness=held)

    def without_spread_by(self, columns: Collection[str]) -> "ModelSpec":
        """With these columns out of the dispersion formula. One that cannot be read is left for the fit to refuse."""
        try:
            part = parse_formula("`` ~ 1", [], self.dispersion).dispersion
        except InputError:
            return self
        if part is None or set(columns).isdisjoint(part.names):
            return self
        kept = replace(without_columns(part, columns), offsets=())
        return replace(self, dispersion=write_dispersion(kept), smoothness=())

    def fit(self, data: pd.DataFrame, limits: Limits = LOCAL) -> Model:
        """Rows are restricted first, so knots and centres come from the rows that stay."""
        if not isinstance(data, pd.DataFrame):
            raise InputError(_wrong_type("data"))
        table = data.copy(deep=False)
        if (kept := self._kept_rows(table)) is None:
            return fit_spec(self, table, table, None, limits)
        needed = parse_formula(self.formula, table.columns.tolist(), self.dispersion).names
        # A misspelt name needs the whole table, for the message to suggest the right one.
        known = all(name in table.columns for name in needed)
        columns = table.loc[:, table.columns.isin([*needed, self.weights])] if known else table
        return fit_spec(self, columns.take(kept), table, kept, limits)

    def _kept_rows(self, data: pd.DataFrame) -> Integers | None:
        if not self.ranges and not self.without:
            return None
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
        return np.flatnonzero(~(outside | labelled_rows(data.index, self.without)))


def fit(
    formula: str,
    data: pd.DataFrame,
    family: str = "gaussian",
    link: str | None = None,
    weights: str | None = None,
    method: str | None = None,
    limits: Limits = LOCAL,
    **options: Any,
) -> Model:
    """Fit a model as R would: by `glm`, `glm.nb`, `gam`, `hurdle`, `zeroinfl`, `polr` or `multinom`.

    `options` are the other fields of `ModelSpec`. `smoothness` may be a mapping, as in {"s(age)": 2.5}.
    """
    known = [field.name for field in fields(ModelSpec)]
    if unknown := [name for name in options if name not in known]:
        raise InputError(f"fit has no option called {unknown[0]}. It has {listing(known[1:], 99)}.")
    choose_family(family, link, method, options.get("power"))
    return ModelSpec(formula, family, link, weights, method, **options).fit(data, limits)


def _wrong_type(name: str) -> str:
    if name in ("formula", "data", "weights"):
        return "fit takes a formula as text, then a pandas DataFrame; weights is the name of a column."
    return f"{name} is given as {'the name of a column' if name in ('cluster', 'strata') else 'text'}."


def _smoothness(given: Any) -> tuple[tuple[str, float], ...]:
    try:
        return tuple((str(label), float(value)) for label, value in dict(given or ()).items())
    except (TypeError, ValueError):
        raise InputError('smoothness gives a number for a smooth, as in {"s(age)": 2.5}.') from None


def _labels(given: Any) -> tuple[str, ...]:
    """One label, or several. A label that is text is never its letters."""
    several = given if isinstance(given, Iterable) and not isinstance(given, str) else [given] * (given is not None)
    return tuple(map(str, several))


def _ranges(given: Any) -> tuple[Range, ...]:
    try:
        several = [(column, *ends) for column, ends in given.items()] if isinstance(given, Mapping) else given or ()
        triples = (astuple(each) if isinstance(each, Range) else each for each in several)
        return tuple(Range(column, float(low), float(high)) for column, low, high in triples)
    except (TypeError, ValueError):
        raise InputError('ranges gives two ends for a column, as in {"age": (20, 40)}.') from None


def _power(given: Any) -> float | None:
    if given is not None and (isinstance(given, bool) or not isinstance(given, Real)):
        raise InputError("power is a number between 1 and 2.")
    return None if given is None else float(given)


def _nodes(given: Any) -> int | None:
    if given is not None and (isinstance(given, bool) or not isinstance(given, Integral)):
        raise InputError(NODES_WANTED)
    return None if given is None else int(given)


_READERS = {"smoothness": _smoothness, "without": _labels, "ranges": _ranges, "power": _power, "quadrature": _nodes}


def left_out(model: Model) -> dict[str, int]:
    """By reason, the rows of the table that the spec kept from the fit."""
    by_choice = int(labelled_rows(model.table.index, model.spec.without).sum())
    return {"by choice": by_choice, "out of range": len(model.table) - len(model.frame.data) - by_choice}


def labelled_rows(index: pd.Index, labels: tuple[str, ...]) -> np.ndarray:
    if not labels:
        return np.zeros(len(index), dtype=bool)
    if index.dtype.kind in "iu":
        return index.isin([int(label) for label in labels if label.removeprefix("-").isdecimal() and len(label) < 19])
    return index.astype(str).isin(labels)
