"""The only functions that a formula may call. Each takes evaluated arguments, named as R names them."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import scipy

from glmcore.formula import bases, factors
from glmcore.formula.arguments import (
    LONGEST_VECTOR,
    BadArgumentError,
    Learned,
    as_array,
    as_column,
    as_levels,
    as_numbers,
    as_scalar,
    as_tuple,
    as_whole,
    from_array,
    is_column,
    is_na,
    is_text,
    known_values,
    level_names,
    text_to_days,
)
from glmcore.formula.dates import Calendar, Days, calendar_of
from glmcore.formula.smooths import SMOOTH, SmoothBasis
from glmcore.formula.surface import Surface, distinct_places, thin_plate_surface
from glmcore.formula.survival import STRATA, SURV, strata, surv
from glmcore.formula.thin_plate import ThinPlate, thin_plate
from glmcore.formula.values import CHARACTER, BasisColumns, Factor, is_missing, logical_factor
from glmcore.support.arrays import Floats

MOST_BASIS_COLUMNS, MOST_SURFACE_COLUMNS = 50, 150
MOST_CURVES = 20
# By R's name, with NumPy's.
ELEMENTWISE = {name: name for name in ("log2", "log10", "log1p", "exp", "expm1", "sqrt", "abs", "sign")}
ELEMENTWISE |= {"floor": "floor", "ceiling": "ceil", "trunc": "trunc", "sin": "sin", "cos": "cos", "tan": "tan"}
ELEMENTWISE |= {"asin": "arcsin", "acos": "arccos", "atan": "arctan"}
# By R's name, with that in scipy.special.
DISTRIBUTIONS = {"qlogis": "logit", "plogis": "expit", "qnorm": "ndtri", "pnorm": "ndtr"}
SUMMARIES = ("mean", "median", "min", "max", "sd", "range", "quantile")


def _basis_size(value: Any, name: str, least: int = 1) -> int:
    return as_whole(value, name, least, MOST_BASIS_COLUMNS)


def _arithmetic(function: Callable[..., Any], *values: Any) -> Any:
    """Apply a function to columns, or to vectors such as 0:4 / 4. Unlike R, never recycle a vector down a column."""
    if (lengths := {len(value) for value in values if isinstance(value, tuple)}) and not any(map(is_column, values)):
        if len(lengths) > 1:
            raise BadArgumentError("is given lists of different lengths")
        return from_array(function(*(as_array(value, "values") for value in values)))
    return function(*map(as_numbers, values))[()]


def _unary(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x: _arithmetic(function, x)


def _scipy_special(name: str) -> Callable[..., Any]:
    return lambda x: _arithmetic(getattr(scipy.special, name), x)  # SciPy loads it at its first use


def _variadic(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda first, *rest: _arithmetic(lambda *values: reduce(function, values), first, *rest)


def _log(x: Any, base: Any = np.e) -> Any:
    return _arithmetic(lambda x, base: np.log(x) / np.log(base), x, base)


def _round(x: Any, digits: Any = 0.0) -> Any:
    """Round as R 4 does: to the nearer of the two candidates as they are stored, and to the even one in a tie."""
    unit = 10.0 ** as_whole(digits, "digits", -15, 15)

    def nearer(x: Floats) -> Floats:
        below = np.floor(x * unit)
        low, high = below / unit, np.ceil(x * unit) / unit
        return np.where((x - low < high - x) | ((x - low == high - x) & (below % 2 == 0)), low, high)

    return _arithmetic(nearer, x)


def _comparison(compare: Callable[..., Any]) -> Callable[[Any, Any], Factor]:
    def compared(left: Any, right: Any) -> Factor:
        if calendar := calendar_of(left) or calendar_of(right):
            left, right = text_to_days(left, calendar), text_to_days(right, calendar)
        if (is_text(left) or is_text(right)) and compare in (operator.eq, operator.ne):
            first, second = factors.with_shared_levels(left, right)
            return logical_factor(compare(first.codes, second.codes), is_missing(first) | is_missing(second))
        a, b = as_numbers(left), as_numbers(right)
        return logical_factor(compare(a, b), np.isnan(a) | np.isnan(b))

    return compared


def _is_in(x: Any, table: Any) -> Factor:
    if calendar := calendar_of(x):
        x, table = np.asarray(x), text_to_days(table, calendar)
    factor = as_levels(x)
    is_truth = factor.is_logical and not factor.origin
    wanted = tuple(bool(v) if is_truth and isinstance(v, float) and v in (0, 1) else v for v in as_tuple(table))
    found = factor.recoded(level_names(wanted)).codes >= 0
    return logical_factor(found | is_missing(factor) if any(map(is_na, wanted)) else found)


def _not(x: Any) -> Factor:
    return logical_factor(as_numbers(x) == 0, np.isnan(as_numbers(x)))


def _and(left: Any, right: Any) -> Factor:
    a, b = as_numbers(left), as_numbers(right)
    false = (a == 0) | (b == 0)
    return logical_factor(~false, ~false & (np.isnan(a) | np.isnan(b)))


def _if_else(test: Any, yes: Any, no: Any) -> Floats | Factor:
    condition = as_column(test)
    if is_text(yes) or is_text(no):
        a, b = factors.with_shared_levels(yes, no)
        return Factor(
            np.where(np.isnan(condition), -1, np.where(condition != 0, a.codes, b.codes)), a.levels, CHARACTER
        )
    chosen = np.where(np.isnan(condition), np.nan, np.where(condition != 0, as_numbers(yes), as_numbers(no)))
    is_truth = all(isinstance(side, bool | Factor) or is_na(side) for side in (yes, no))
    return logical_factor(chosen == 1, np.isnan(chosen)) if is_truth else chosen


def _as_date(x: Any) -> Any:
    """Convert to a date like R's as.Date(), which cuts a time to its day in UTC."""
    if not (isinstance(x, Days | tuple) or is_text(x)):
        raise BadArgumentError('needs a date, or text such as "2024-03-05"')
    found = _arithmetic(np.floor, text_to_days(x, Calendar()))
    return Calendar()(found) if is_column(found) else found


def _concatenate(*values: Any) -> Any:
    if any(is_column(value) or isinstance(value, BasisColumns) for value in values):
        raise BadArgumentError("lists single values, but is given a column. To put columns side by side, use cbind()")
    if len(flat := tuple(each for value in values for each in as_tuple(value))) > LONGEST_VECTOR:
        raise BadArgumentError(f"has more than {LONGEST_VECTOR:,} values")
    return flat if len(flat) > 1 else flat[0]


def _sequence(from_: Any, to: Any, by: Any = None, length_out: Any = None) -> Any:
    if is_column(from_) or is_column(to):
        raise BadArgumentError("needs single numbers. Inside a function, a:b counts from a to b and is no interaction")
    first, last = as_scalar(from_, "start"), as_scalar(to, "end")
    if length_out is not None and by is None:
        return from_array(np.linspace(first, last, as_whole(length_out, "length.out", 1, LONGEST_VECTOR)))
    step = as_scalar(by, "by") if by is not None else 1.0 if last >= first else -1.0
    if length_out is not None or not step or not 0 <= (count := (last - first) / step + 1e-10) < LONGEST_VECTOR:
        raise BadArgumentError(f"needs one step that reaches its end in at most {LONGEST_VECTOR:,} values")
    return from_array(np.clip(first + np.arange(int(count) + 1) * step, min(first, last), max(first, last)))


def _cbind(*columns: Any) -> BasisColumns:
    return BasisColumns(np.array([as_column(c) for c in columns]), tuple(str(i + 1) for i in range(len(columns))))


# The functions below learn from the data that the model is fitted to. Each returns what to apply to any rows.
# A summary skips missing values whatever its na.rm says, where R would give no value in any row.
def _constant(value: Any) -> Learned:
    return lambda rows: value


def _summary_learner(function: Callable[[Floats], Any]) -> Callable[..., Learned]:
    return lambda x, na_rm=True: _constant(function(known_values(x)))


def _extreme_learner(function: Callable[[Floats], Any]) -> Callable[..., Learned]:
    def learn(x: Any, *more: Any, na_rm: Any = True) -> Learned:
        values = [known_values(each) if is_column(each) else as_array(each, "values") for each in (x, *more)]
        return _constant(function(np.concatenate(values)))

    return learn


def _mean(x: Any, trim: Any = 0.0, na_rm: Any = True) -> Learned:
    if isinstance(trim, bool) or not 0 <= (share := as_scalar(trim, "trim")) <= 0.5:
        raise BadArgumentError("takes as its second argument the share to trim from each end, from 0 to 0.5")
    values = known_values(x)
    ends = min(int(len(values) * share), (len(values) - 1) // 2)
    return _constant((np.sort(values)[ends:-ends] if ends else values).mean())


def _quantile(x: Any, probs: Any = (0.0, 0.25, 0.5, 0.75, 1.0), na_rm: Any = True, names: Any = True) -> Learned:
    if not (((shares := as_array(probs, "probs")) >= 0) & (shares <= 1)).all():
        raise BadArgumentError("needs shares from 0 to 1")
    return _constant(from_array(np.quantile(known_values(x), shares)))


def _scale(x: Any, center: Any = True, scale: Any = True) -> Learned:
    present = known_values(x)
    middle = present.mean() if center is True else as_scalar(center, "center")
    spread = np.sqrt(np.sum((present - middle) ** 2) / max(len(present) - 1, 1))
    if scale is not True:
        spread = 1.0 if scale is False else as_scalar(scale, "scale")
    if spread == 0:
        raise BadArgumentError("is given a column that never varies")
    return lambda rows: (as_numbers(rows) - middle) / spread


def _learned_basis(expand: bases.Expansion) -> Learned:
    def apply(rows: Any) -> Floats | BasisColumns:
        values = expand(as_column(rows))
        return BasisColumns(values, tuple(str(i + 1) for i in range(len(values)))) if len(values) > 1 else values[0]

    return apply


def _poly(x: Any, degree: Any = 1.0, raw: Any = False) -> Learned:
    order, present = _basis_size(degree, "degree"), known_values(x)
    if as_scalar(raw, "raw"):
        return _learned_basis(lambda values: values ** np.arange(1, order + 1)[:, None])
    if len(np.unique(present[:1000])) <= order and (distinct := len(np.unique(present))) <= order:
        raise BadArgumentError(f"needs {order + 1} different values, and the column has {distinct}. Lower the degree")
    return _learned_basis(bases.orthogonal_polynomial(present, order))


def _spline_knots(x: Any, count: int, knots: Any, boundary: Any) -> tuple[Floats, Floats]:
    present = known_values(x)
    given = as_array(boundary, "Boundary.knots") if boundary is not None else present
    ends = np.array([np.min(given), np.max(given)])
    if not (np.isfinite(ends).all() and ends[0] < ends[1]):
        raise BadArgumentError("needs a column, and boundary knots, with more than one value")
    if knots is None:
        return bases.quantile_knots(present, count, ends), ends
    inner = as_array(knots, "knots")
    if len(inner) > MOST_BASIS_COLUMNS or not np.all((inner > ends[0]) & (inner < ends[1])):
        raise BadArgumentError(f"needs at most {MOST_BASIS_COLUMNS} knots, all between {ends[0]:g} and {ends[1]:g}")
    return inner, ends


def _natural_spline(x: Any, df: Any = 1.0, knots: Any = None, boundary_knots: Any = None) -> Learned:
    return _learned_basis(bases.natural_spline(*_spline_knots(x, _basis_size(df, "df") - 1, knots, boundary_knots)))


def _b_spline(x: Any, df: Any = None, knots: Any = None, degree: Any = 3.0, boundary_knots: Any = None) -> Learned:
    order = _basis_size(degree, "degree")
    count = 0 if df is None else max(_basis_size(df, "df") - order, 0)
    return _learned_basis(bases.b_spline(*_spline_knots(x, count, knots, boundary_knots), order))


@dataclass(frozen=True)
class PendingSmooth:
    """An s() term that stands for its column until the rows used are known. As in mgcv, it learns only from those."""

    k: int | None
    is_surface: bool = False

    def __call__(self, x: Any, *others: Any) -> Floats:
        """A column that is missing wherever a coordinate is."""
        return as_column(x) + 0 * as_column(others[0]) if self.is_surface else as_column(x)

    def _curve(self, x: Floats) -> ThinPlate:
        distinct = len(np.unique(x[:1000]))
        if distinct < MOST_BASIS_COLUMNS:
            distinct = len(np.unique(x))
        if distinct < (k := self.k or 3):
            advice = "Lower k" if distinct >= 3 else "Enter the column without s()"
            raise BadArgumentError(f"needs {k} different values, and the rows used have {distinct}. {advice}")
        return thin_plate(x, self.k or min(distinct, 10))

    def _surface(self, places: Floats) -> Surface:
        distinct, counts = distinct_places(places)
        if len(counts) < (k := self.k or 5):
            advice = "Lower k" if len(counts) >= 5 else "Enter the columns without s()"
            raise BadArgumentError(f"needs {k} different places, and the rows used have {len(counts)}. {advice}")
        if not (np.ptp(distinct, axis=1).all() and abs(np.corrcoef(distinct)[0, 1]) < 1 - 1e-12):
            raise BadArgumentError("has all its places on one line, so they make no surface. Smooth one of the columns")
        return thin_plate_surface(distinct, counts, self.k or min(len(counts), 30))

    def learn(self, places: Floats, by: Any) -> SmoothBasis:
        """The basis for these values of the coordinates, which are the rows of `places`."""
        spline = self._surface(places) if self.is_surface else self._curve(places[0])
        if isinstance(by, BasisColumns):
            raise BadArgumentError("needs one column for its by")
        if not isinstance(by, Factor):
            return SmoothBasis(spline, is_centred=by is None)
        if len(levels := by.seen_levels()) > MOST_CURVES:
            raise BadArgumentError(f"would have {len(levels):,} curves, and the limit is {MOST_CURVES}. Merge levels")
        return SmoothBasis(spline, levels)


def _smooth(x: Any, y: Any = None, *, k: Any = None, by: Any = None, bs: Any = "tp") -> Learned:
    if not isinstance(bs, str) or bs != "tp":
        raise BadArgumentError('can only be a thin plate spline, bs = "tp"')
    if y is not None and not is_column(y):
        raise BadArgumentError("takes a second column after the first, for a surface. Give its size as k = 10")
    size = None if k is None else _basis_size(k, "k", 3) if y is None else as_whole(k, "k", 5, MOST_SURFACE_COLUMNS)
    return PendingSmooth(size, y is not None)


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "(": lambda x: x,
    "I": lambda x: x,
    "NA": lambda: np.nan,
    "+": _variadic(np.add),
    "-": _unary(np.negative),
    "*": _variadic(np.multiply),
    "/": _variadic(np.divide),
    "^": _variadic(np.power),
    "%%": _variadic(np.mod),
    "%/%": _variadic(np.floor_divide),
    "==": _comparison(operator.eq),
    "!=": _comparison(operator.ne),
    "<": _comparison(operator.lt),
    "<=": _comparison(operator.le),
    ">": _comparison(operator.gt),
    ">=": _comparison(operator.ge),
    "%in%": _is_in,
    "!": _not,
    "&": _and,
    "|": lambda left, right: _not(_and(_not(left), _not(right))),
    "is.na": lambda x: logical_factor(is_missing(x if isinstance(x, Factor) else as_column(x))),
    "log": _log,
    "round": _round,
    **{name: _unary(getattr(np, theirs)) for name, theirs in ELEMENTWISE.items()},
    **{name: _scipy_special(theirs) for name, theirs in DISTRIBUTIONS.items()},
    "pmin": _variadic(np.minimum),
    "pmax": _variadic(np.maximum),
    "ifelse": _if_else,
    "as.factor": factors.declared_factor,
    "as.ordered": factors.declared_factor,
    "as.character": lambda x: factors.as_character(as_levels(x)),
    "as.Date": _as_date,
    "interaction": factors.interaction,
    "c": _concatenate,
    ":": _sequence,
    "seq": _sequence,
    "cbind": _cbind,
    STRATA: strata,
}

LEARNERS: dict[str, Callable[..., Learned]] = {
    "factor": factors.factor,
    "ordered": factors.factor,
    "relevel": factors.relevel,
    "cut": factors.cut,
    "as.numeric": factors.as_numeric,
    "as.integer": factors.as_integer,
    "scale": _scale,
    "poly": _poly,
    "ns": _natural_spline,
    "bs": _b_spline,
    SMOOTH: _smooth,
    SURV: surv,
    "mean": _mean,
    "median": _summary_learner(np.median),
    "sd": _summary_learner(lambda x: np.std(x, ddof=1) if len(x) > 1 else np.nan),
    "min": _extreme_learner(np.min),
    "max": _extreme_learner(np.max),
    "range": _extreme_learner(lambda x: (x.min(), x.max())),
    "quantile": _quantile,
}
