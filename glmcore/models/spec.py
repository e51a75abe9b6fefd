"""The options of a fit: their types, their allowed values, and the rows that they keep."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import MISSING, astuple, dataclass, fields, replace
from functools import lru_cache, partial
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd

from glmcore.errors import InputError, listing
from glmcore.families import FAMILIES, BaseFamily
from glmcore.formula.correlation import parse_correlation
from glmcore.formula.editing import without_columns, write_dispersion, write_formula
from glmcore.formula.evaluation import Evaluator
from glmcore.formula.survival import surv_of
from glmcore.formula.terms import Formula, parse_formula, variable_label
from glmcore.preparation.row_labels import short_label
from glmcore.support.arrays import Integers

MOST_NODES = 101
_BAD_NODES = f"quadrature is a whole number of nodes from 1, which is Laplace's approximation, to {MOST_NODES}."
MOST_SETS = 1_000
_BAD_SETS = f"imputations is a whole number of sets from 2 to {MOST_SETS:,}."
_BAD_STRENGTH = "strength is a number above 0. For none, leave the penalty out."
_BAD_MIXING = "mixing is a number from 0, which is the ridge, to 1, which is the lasso."
PENALTY_CHOICES = ("penalty", "mixing", "folds", "unpenalised", "factors")  # which hold whatever the family
PENALTY_FIELDS = (*PENALTY_CHOICES, "strength")
CHOICES = {
    "method": ("firth", "ml"),
    "weighting": ("precision", "frequency", "sampling"),
    "covariance": ("HC0", "HC1", "HC2", "HC3", "HAC"),
    "smoothing": ("reml", "gcv"),
    "inference": ("large_sample",),
    "missing": ("impute",),
    "penalty": ("lasso", "ridge", "elastic_net"),
    "factors": ("whole",),
}


@dataclass(frozen=True, order=True)
class Range:
    """Keep the rows where `column` lies between the two ends, inclusive."""

    column: str
    low: float
    high: float


@dataclass(frozen=True)
class FitOptions:
    """The options of a fit, each declared here alone: `fit`, links and saved analyses read these fields."""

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
    correlation: str | None = None  # of the residuals within a series, as in "ar1(week | id)"
    missing: str | None = None  # "impute" fills the predictors' gaps, where otherwise their rows are dropped
    imputations: int | None = None  # the number of filled sets; None for as many as are needed
    auxiliary: tuple[str, ...] = ()  # further columns to fill the gaps from
    penalty: str | None = None
    strength: float | None = None  # glmnet's λ; None for the best by cross-validation
    mixing: float | None = None  # the lasso's share of an elastic net, glmnet's α; None for a half
    folds: str | None = None  # a column that names each row's fold
    unpenalised: tuple[str, ...] = ()  # columns whose own terms are not shrunk
    factors: str | None = None  # "whole" keeps or drops all of a term's coefficients together

    def __post_init__(self) -> None:
        """Convert each field to its declared type, so that every way of making a spec reads it alike."""
        for field in fields(self):
            value = getattr(self, field.name)
            if field.name in _READERS:
                object.__setattr__(self, field.name, _READERS[field.name](value))
            elif not isinstance(value, field.type):  # type: ignore[arg-type]
                raise InputError(wrong_type_message(field.name))

    def with_formula(self, formula: Formula) -> Self:
        """The spec with another formula. A smooth that leaves the formula takes its fixed smoothness with it."""
        parts = {"": formula, "dispersion_": formula.dispersion if self.dispersion else None}
        if self.family in FAMILIES and FAMILIES[self.family].two_part:
            parts |= {"count_": formula, "zero_": formula.zero or formula}
        labels = tuple(prefix + variable_label(node) for prefix, part in parts.items() if part for node in part.smooths)
        held = tuple(pair for pair in self.smoothness if pair[0].startswith(labels))
        return replace(self, formula=write_formula(formula), smoothness=held)

    def with_family(self, family: BaseFamily, link: str | None) -> Self:
        """The spec under another family, less the options that it does not take. Any smoothness is chosen anew."""
        return replace(
            self,
            family=family.name,
            link=link,
            method=None if self.method == "firth" and link not in family.firth_links else self.method,
            power=self.power if family.takes_power else None,
            dispersion=self.dispersion if family.takes_dispersion_formula else None,
            smoothing=self.smoothing if family.takes_gcv else None,
            smoothness=(),
            strength=self.strength if (family.name, link) == (self.family, self.link) else None,
            correlation=self.correlation if family.is_linear(link) else None,
        )

    def without_spread_by(self, columns: Collection[str]) -> Self:
        """The spec with these columns out of its dispersion formula. One that is unreadable is left for the fit."""
        try:
            part = parse_formula("`` ~ 1", [], self.dispersion).dispersion
        except InputError:
            return self
        if part is None or set(columns).isdisjoint(part.names):
            return self
        kept = replace(without_columns(part, columns), offsets=())
        return replace(self, dispersion=write_dispersion(kept), smoothness=())

    @property
    def on_complete_rows(self) -> Self:
        """The spec with no gap filled."""
        return replace(self, missing=None, imputations=None, auxiliary=())

    @property
    def without_penalty(self) -> Self:
        return replace(self, **{name: getattr(FitOptions, name) for name in PENALTY_FIELDS})

    @property
    def without_errors(self) -> Self:
        """The spec less what a penalised model has no use for. Its clusters stay, as they shape its folds."""
        return replace(self, method=None, covariance=None, strata=None, inference=None)

    @property
    def lasso_share(self) -> float:
        """glmnet's α."""
        return {"lasso": 1.0, "ridge": 0.0}.get(str(self.penalty), 0.5 if self.mixing is None else self.mixing)

    def filled_as(self, other: "FitOptions") -> Self:
        """The spec with its gaps treated as the other's are."""
        return replace(self, missing=other.missing, imputations=other.imputations, auxiliary=other.auxiliary)

    @property
    def options(self) -> list[tuple[str, Any]]:
        """The names and values of the fields that are set, beside the formula, the family and the link."""
        return list(_non_default_fields(self))

    @property
    def features(self) -> frozenset[str]:
        """The features that it uses beyond a family, a link and plain terms, by the names of `features.py`."""
        return self.features_with(parse_formula(self.formula, ["."], self.dispersion))

    def features_with(self, formula: Formula) -> frozenset[str]:
        """`features`, given the parsed formula. Any field that is set counts, so a new one cannot be missed."""
        options = (f"{name}={value}" if name in CHOICES else name for name, value in self.options)
        in_formula = {name for name, _ in _non_default_fields(formula)} - {"intercept", "removed"}
        is_censored = surv_of(formula.response) or (self.family in FAMILIES and FAMILIES[self.family].takes_censoring)
        special = {"smooths": formula.all_smooths, "censoring": is_censored}
        return frozenset({*options, *in_formula, *(name for name, is_used in special.items() if is_used)})

    def refuse_unknown_values(self) -> None:
        """Raise InputError for a value that no model takes. Making a spec does not, so that any stored one opens."""
        for name, choices in CHOICES.items():
            if (value := getattr(self, name)) not in (None, *choices):
                known = listing(choices, 9, "or")
                raise InputError(f"There is no {name} called {value}. Leave it out, or choose {known}.")
        if self.quadrature is not None and not 1 <= self.quadrature <= MOST_NODES:
            raise InputError(_BAD_NODES)
        if self.imputations is not None and not 2 <= self.imputations <= MOST_SETS:
            raise InputError(_BAD_SETS)
        if self.missing is None and (self.auxiliary or self.imputations):
            raise InputError('auxiliary and imputations are for filling gaps. Add missing="impute", or leave them out.')
        if self.strength is not None and not 0 < self.strength < np.inf:
            raise InputError(_BAD_STRENGTH)
        if self.mixing is not None and not 0 <= self.mixing <= 1:
            raise InputError(_BAD_MIXING)
        if self.penalty is None and (idle := [name for name, _ in self.options if name in PENALTY_FIELDS]):
            raise InputError(f'{idle[0]} is for a penalised model. Add penalty="lasso", or leave it out.')

    def parsed(self, table: pd.DataFrame) -> Formula:
        """The formula for this table, with its dispersion and its correlation."""
        columns = tuple(name for name in table.columns.tolist() if isinstance(name, str))
        return _parsed(self.formula, columns, self.dispersion, self.correlation)

    def kept_rows(self, data: pd.DataFrame) -> Integers | None:
        """The places of the rows within every range and not left out, or None for all of them."""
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
            columns = listing(limit.column for limit in self.ranges)
            raise InputError(f"No row lies within the chosen range of {columns}. Widen it.")
        return np.flatnonzero(~(outside | rows_with_labels(data.index, self.without)))


@lru_cache(8)  # every filled set and every resample asks again
def _parsed(text: str, columns: tuple[str, ...], dispersion: str | None, correlation: str | None) -> Formula:
    formula = parse_formula(text, columns, dispersion)
    return formula if correlation is None else replace(formula, correlation=parse_correlation(correlation))


def _non_default_fields(record: Any) -> Iterator[tuple[str, Any]]:
    """The names and values of a dataclass's optional fields that differ from their defaults."""
    for field in fields(record):
        value = getattr(record, field.name)
        if field.default is not MISSING and field.name not in ("family", "link") and value != field.default:
            yield field.name, value


def wrong_type_message(name: str) -> str:
    if name in ("formula", "data", "weights"):
        return "fit takes a formula as text, then a pandas DataFrame; weights is the name of a column."
    return f"{name} is given as {'the name of a column' if name in ('cluster', 'strata', 'folds') else 'text'}."


def _read_smoothness(given: Any) -> tuple[tuple[str, float], ...]:
    try:
        return tuple((str(label), float(value)) for label, value in dict(given or ()).items())
    except (TypeError, ValueError):
        raise InputError('smoothness gives a number for a smooth, as in {"s(age)": 2.5}.') from None


def _read_labels(given: Any) -> tuple[str, ...]:
    """Labels of rows or columns as text, from one or several. A string is one label, never its letters."""
    several = given if isinstance(given, Iterable) and not isinstance(given, str) else [given] * (given is not None)
    return tuple(map(str, several))


def _read_ranges(given: Any) -> tuple[Range, ...]:
    try:
        several = [(column, *ends) for column, ends in given.items()] if isinstance(given, Mapping) else given or ()
        triples = (astuple(each) if isinstance(each, Range) else each for each in several)
        return tuple(Range(column, float(low), float(high)) for column, low, high in triples)
    except (TypeError, ValueError):
        raise InputError('ranges gives two ends for a column, as in {"age": (20, 40)}.') from None


def _read_number(given: Any, refusal: str) -> float | None:
    if given is not None and (isinstance(given, bool) or not isinstance(given, Real)):
        raise InputError(refusal)
    return None if given is None else float(given)


def _read_whole_number(given: Any, refusal: str) -> int | None:
    if given is not None and (isinstance(given, bool) or not isinstance(given, Integral)):
        raise InputError(refusal)
    return None if given is None else int(given)


_READERS: dict[str, Callable[[Any], Any]] = {
    "smoothness": _read_smoothness,
    "without": _read_labels,
    "auxiliary": _read_labels,
    "ranges": _read_ranges,
    "unpenalised": _read_labels,
    "power": partial(_read_number, refusal="power is a number between 1 and 2."),
    "strength": partial(_read_number, refusal=_BAD_STRENGTH),
    "mixing": partial(_read_number, refusal=_BAD_MIXING),
    "quadrature": partial(_read_whole_number, refusal=_BAD_NODES),
    "imputations": partial(_read_whole_number, refusal=_BAD_SETS),
}


def rows_with_labels(index: pd.Index, labels: tuple[str, ...]) -> np.ndarray:
    if not labels:
        return np.zeros(len(index), dtype=bool)
    if index.dtype.kind in "iu":
        return index.isin([int(label) for label in labels if label.removeprefix("-").isdecimal() and len(label) < 19])
    return index.astype(str).isin([*labels, *map(short_label, labels)])
