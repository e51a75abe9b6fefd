"""Newton's method in one dimension, kept safe by a bracket that it builds as it goes."""

import math
from collections.abc import Callable


def increasing_root(
    function: Callable[[float], tuple[float, float]],
    start: float,
    low: float,
    high: float,
    tolerance: float,
    stride: float,
) -> float:
    """Where `function`, which returns its value and slope, passes from negative to positive.

    Returns `low` or `high` if it never does. SciPy's solvers take a slope or a bracket, but not both.
    """
    x, last_step = start, math.inf
    for _ in range(200):
        value, slope = function(x)
        if value == 0:
            break
        low, high = (x, high) if value < 0 else (low, x)
        step = -value / slope if slope > 0 and math.isfinite(value) else math.copysign(stride, -value)
        if abs(step) >= stride:
            step, stride = math.copysign(stride, step), 2 * stride
        bouncing = step * last_step < 0 and abs(step) > abs(last_step) / 2
        if abs(step) > tolerance and (bouncing or not low < x + step < high):
            step = (low + high) / 2 - x
        x, last_step = x + step, step
        if abs(step) <= tolerance:
            break
    return x
