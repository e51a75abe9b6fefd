"""Roots of increasing functions, by Newton's method within a bracket (Press and others, 2007, section 9.4)."""

from collections.abc import Callable
from typing import Any

import numpy as np


@np.errstate(all="ignore")
def increasing_root(
    function: Callable[[Any], tuple[Any, Any]], start: Any, low: Any, high: Any, tolerance: Any, stride: Any = np.inf
) -> Any:
    """Where `function`, which returns its value and slope, crosses zero upwards: for one number or each of an array.

    With a slope of zero the search is a bisection. No step is longer than `stride`, which doubles whenever it binds.
    Where the sign never changes, the result is `low` or `high`. SciPy's solvers take a slope or a bracket, not both.
    """
    x, is_open = np.asarray(start, dtype=float)[()], np.True_
    last: Any = np.inf
    for _ in range(200):
        value, slope = function(x)
        low, high = np.where(value < 0, x, low), np.where(value < 0, high, x)
        step = np.where((slope > 0) & np.isfinite(value), np.divide(-value, slope), np.copysign(np.inf, -value))
        is_long = np.abs(step) >= stride
        step, stride = np.where(is_long, np.copysign(stride, step), step), stride * (1 + is_long)
        is_bouncing, least = (step * last < 0) & (2 * np.abs(step) > np.abs(last)), tolerance + 1e-14 * np.abs(x)
        is_astray = (np.abs(step) > least) & (is_bouncing | ~((low < x + step) & (x + step < high)))
        last = np.where(is_open & (value != 0), np.where(is_astray, (low + high) / 2 - x, step), 0)
        x, is_open = x + last, np.abs(last) > least
        if not is_open.any():
            break
    return x


def quantiles(
    cdf: Callable[[Any], Any], q: Any, low: Any, high: Any, tolerance: Any, is_discrete: bool, stride: Any = np.inf
) -> Any:
    """The least value between `low` and `high` at which `cdf` reaches `q`. A discrete one is a whole number."""

    def shortfall(y: Any) -> tuple[Any, float]:
        return np.where(cdf(np.floor(y) if is_discrete else y) >= q, 1, -1), 0

    middle = (low + high) / 2 + 0 * np.asarray(q)
    found = increasing_root(shortfall, middle, low, high, 0.4 if is_discrete else tolerance, stride)
    return np.rint(found) + 0.0 if is_discrete else found
