"""The only functions that a formula may call. Each takes evaluated arguments, named as R names them."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from glmcore.errors import listing
from glmcore.formula import bases
from glmcore.formula.smooths import SMOOTH, SmoothBasis
from glmcore.formula.thin_plate import thin_plate
from glmcore.formula.values import LOGICAL, Columns, Factor, as_factor, is_missing, level_name, logical
from glmcore.support.arrays import Floats

MOST_BASIS_COLUMNS = 50
MOST_CURVES = 20


class BadArgumentError(Exception):
    """Says what is wrong; the evaluator adds which part of the formula it is wrong in."""


def numbers(value: Any) -> Floats:
    if isinstance(value, Factor) and value.levels == LOGICAL:
        return np.where(value.codes < 0, np.nan, value.codes)
    if isinstance(value, Factor):
        raise BadArgumentError(f"needs numbers, but is given text such as '{listing(value.levels[:1])}'")
    if isinstance(value, str | tuple | Columns):
        raise BadArgumentError("needs one column of numbers")
    return np.asarray(value, dtype=float)


def _categories(value: Any) -> Factor:
    return value if isinstance(value, Factor) else as_factor(_column(value))


def _column(value: Any) -> Floats:
    if (column := numbers(value)).ndim == 0:
        raise BadArgumentError("needs a column, not a single number")
    return column


def _known(value: Any) -> Floats:
    """The values that a basis or a summary learns from."""
    column = _column(value)
    if np.isinf(column).any():
        raise BadArgumentError("is given an infinite value")
    if not len(known := column[~np.isnan(column)]):
        raise BadArgumentError("is given only missing values")
    return known


def _scalar(value: Any, name: str) -> float:
    if (number := numbers(value)).ndim:
        raise BadArgumentError(f"needs a single number for its {name}")
    return float(number)


def _whole(value: Any, name: str, least: int = 1) -> int:
    if not least <= (number := _scalar(value, name)) <= MOST_BASIS_COLUMNS or number % 1:
        raise BadArgumentError(f"needs a whole number from {least} to {MOST_BASIS_COLUMNS} for its {name}")
    return int(number)


def _several(value: Any) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else (value,)


def _level_names(value: Any) -> tuple[str, ...]:
    return tuple(
        v if isinstance(v, str) else level_name(v if isinstance(v, bool) else _scalar(v, "levels"))
        for v in _several(value)
    )


def _require_levels(factor: Factor, levels: tuple[str, ...]) -> None:
    if unknown := [level for level in levels if level not in factor.levels]:
        raise BadArgumentError(f"names the level '{unknown[0]}', but the levels are {listing(factor.levels, 8)}")


def _elementwise(function: Callable[..., Any]) -> Callable[..., Floats]:
    return lambda x: function(numbers(x))


def _folded(function: Callable[..., Any]) -> Callable[..., Floats]:
    return lambda first, *rest: reduce(function, map(numbers, rest), numbers(first))


def _log(x: Any, base: Any = np.e) -> Floats:
    return np.log(numbers(x)) / np.log(numbers(base))


def _comparison(compare: Callable[..., Any]) -> Callable[[Any, Any], Factor]:
    def compared(left: Any, right: Any) -> Factor:
        textual = any(isinstance(v, str) or (isinstance(v, Factor) and v.levels != LOGICAL) for v in (left, right))
        if textual and compare in (operator.eq, operator.ne):
            column, level = (right, left) if isinstance(left, str) else (left, right)
            among = _among(column, level)
            return among if compare is operator.eq else _not(among)
        a, b = numbers(left), numbers(right)
        return logical(compare(a, b), np.isnan(a) | np.isnan(b))

    return compared


def _among(x: Any, table: Any) -> Factor:
    factor = _categories(x)
    return logical(factor.recoded(_level_names(table)).codes >= 0, is_missing(factor))


def _not(x: Any) -> Factor:
    return logical(numbers(x) == 0, np.isnan(numbers(x)))


def _and(left: Any, right: Any) -> Factor:
    a, b = numbers(left), numbers(right)
    false = (a == 0) | (b == 0)
    return logical(~false, ~false & (np.isnan(a) | np.isnan(b)))


def _if_else(test: Any, yes: Any, no: Any) -> Floats:
    condition = numbers(test)
    return np.where(np.isnan(condition), np.nan, np.where(condition != 0, numbers(yes), numbers(no)))


def _as_numeric(x: Any) -> Floats:
    if isinstance(x, Factor) and x.levels != LOGICAL:
        raise BadArgumentError("would number the levels of text. Make a numeric column in the data instead")
    return numbers(x)


def _factor(x: Any, levels: Any = None) -> Factor:
    return _categories(x) if levels is None else _categories(x).recoded(tuple(dict.fromkeys(_level_names(levels))))


def _bind(*columns: Any) -> Columns:
    return Columns(np.array([_column(c) for c in columns]), tuple(str(i + 1) for i in range(len(columns))))


# The functions below learn from the data that the model is fitted to. Each returns what to apply to any rows.
Learned = Callable[..., Any]


def _relevel(x: Any, ref: Any) -> Learned:
    first = _level_names(ref)[:1]
    _require_levels(_categories(x), first)
    return lambda rows: _categories(rows).recoded(tuple(dict.fromkeys(first + _categories(rows).levels)))


def _summary(function: Callable[[Floats], Any]) -> Callable[..., Learned]:
    def learn(x: Any, na_rm: Any = True) -> Learned:
        value = function(_known(x))
        return lambda rows: value

    return learn


def _scale(x: Any, center: Any = True, scale: Any = True) -> Learned:
    known = _known(x)
    middle = known.mean() if center is True else _scalar(center, "center")
    spread = np.sqrt(np.sum((known - middle) ** 2) / max(len(known) - 1, 1))
    if scale is not True:
        spread = 1.0 if scale is False else _scalar(scale, "scale")
    if spread == 0:
        raise BadArgumentError("is given a column that never varies")
    return lambda rows: (numbers(rows) - middle) / spread


def _basis(expand: bases.Expansion) -> Learned:
    def apply(rows: Any) -> Floats | Columns:
        values = expand(_column(rows))
        return Columns(values, tuple(str(i + 1) for i in range(len(values)))) if len(values) > 1 else values[0]

    return apply


def _poly(x: Any, degree: Any = 1.0, raw: Any = False) -> Learned:
    order, known = _whole(degree, "degree"), _known(x)
    if _scalar(raw, "raw"):
        return _basis(lambda values: values ** np.arange(1, order + 1)[:, None])
    if len(np.unique(known[:1000])) <= order and (distinct := len(np.unique(known))) <= order:
        raise BadArgumentError(f"needs {order + 1} different values, and the column has {distinct}. Lower the degree")
    return _basis(bases.orthogonal_polynomial(known, order))


def _knots(x: Any, count: int, knots: Any, boundary: Any) -> tuple[Floats, Floats]:
    known = _known(x)
    given = [_scalar(b, "Boundary.knots") for b in _several(boundary)] if boundary is not None else known
    ends = np.array([np.min(given), np.max(given)])
    if not (np.isfinite(ends).all() and ends[0] < ends[1]):
        raise BadArgumentError("needs a column, and boundary knots, with more than one value")
    if knots is None:
        return bases.quantile_knots(known, count, ends), ends
    inner = np.array([_scalar(knot, "knots") for knot in _several(knots)])
    if len(inner) > MOST_BASIS_COLUMNS or not np.all((inner > ends[0]) & (inner < ends[1])):
        raise BadArgumentError(f"needs at most {MOST_BASIS_COLUMNS} knots, all between {ends[0]:g} and {ends[1]:g}")
    return inner, ends


def _ns(x: Any, df: Any = 1.0, knots: Any = None, boundary_knots: Any = None) -> Learned:
    return _basis(bases.natural_spline(*_knots(x, _whole(df, "df") - 1, knots, boundary_knots)))


def _bs(x: Any, df: Any = None, knots: Any = None, degree: Any = 3.0, boundary_knots: Any = None) -> Learned:
    order = _whole(degree, "degree")
    count = 0 if df is None else max(_whole(df, "df") - order, 0)
    return _basis(bases.b_spline(*_knots(x, count, knots, boundary_knots), order))


@dataclass(frozen=True)
class PendingSmooth:
    """As in mgcv, a smooth learns only from the rows used. Until those are known it stands for its column."""

    k: int | None

    def __call__(self, x: Any, by: Any = None) -> Floats:
        return _column(x)

    def learn(self, x: Floats, by: Any) -> SmoothBasis:
        distinct = len(np.unique(x[:1000]))
        if distinct < MOST_BASIS_COLUMNS:
            distinct = len(np.unique(x))
        if distinct < (k := self.k or 3):
            advice = "Lower k" if distinct >= 3 else "Enter the column without s()"
            raise BadArgumentError(f"needs {k} different values, and the rows used have {distinct}. {advice}")
        spline = thin_plate(x, self.k or min(distinct, 10))
        if isinstance(by, Columns):
            raise BadArgumentError("needs one column for its by")
        if not isinstance(by, Factor):
            return SmoothBasis(spline, is_centred=by is None)
        if len(levels := by.seen_levels()) > MOST_CURVES:
            raise BadArgumentError(f"would have {len(levels):,} curves, and the limit is {MOST_CURVES}. Merge levels")
        return SmoothBasis(spline, levels)


def _s(x: Any, *, k: Any = None, by: Any = None, bs: Any = "tp") -> Learned:
    if not isinstance(bs, str) or bs != "tp":
        raise BadArgumentError('can only be a thin plate spline, bs = "tp"')
    return PendingSmooth(None if k is None else _whole(k, "k", 3))


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "(": lambda x: x,
    "I": lambda x: x,
    "+": _folded(np.add),
    "-": _elementwise(np.negative),
    "*": _folded(np.multiply),
    "/": _folded(np.divide),
    "^": _folded(np.power),
    "==": _comparison(operator.eq),
    "!=": _comparison(operator.ne),
    "<": _comparison(operator.lt),
    "<=": _comparison(operator.le),
    ">": _comparison(operator.gt),
    ">=": _comparison(operator.ge),
    "%in%": _among,
    "!": _not,
    "&": _and,
    "|": lambda left, right: _not(_and(_not(left), _not(right))),
    "log": _log,
    **{
        name: _elementwise(getattr(np, name)) for name in ("log2", "log10", "log1p", "exp", "sqrt", "abs", "sin", "cos")
    },
    "pmin": _folded(np.minimum),
    "pmax": _folded(np.maximum),
    "ifelse": _if_else,
    "as.numeric": _as_numeric,
    "factor": _factor,
    "as.factor": _categories,
    "c": lambda *values: values,
    "cbind": _bind,
}

LEARNERS: dict[str, Callable[..., Learned]] = {
    "relevel": _relevel,
    "scale": _scale,
    "poly": _poly,
    "ns": _ns,
    "bs": _bs,
    SMOOTH: _s,
    "mean": _summary(np.mean),
    "median": _summary(np.median),
    "min": _summary(np.min),
    "max": _summary(np.max),
    "sd": _summary(lambda x: np.std(x, ddof=1) if len(x) > 1 else np.nan),
}
