"""Undo the transformation of a response: from log(y + 1), say, back to y."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from glmcore.formula.evaluation import Evaluator
from glmcore.formula.syntax import Call, Node, plain_name
from glmcore.support.arrays import Floats, Integers, thinned

Inverse = Callable[[Floats], Floats]

# A limit that lies beyond a function's range is taken to its edge, as in emmeans.
_INVERSES: dict[str, Inverse] = {
    "log": np.exp,
    "log2": np.exp2,
    "log10": lambda v: 10.0**v,
    "log1p": np.expm1,
    "sqrt": lambda v: np.maximum(v, 0) ** 2,
    "qlogis": special.expit,
    "qnorm": special.ndtr,
    "asin": lambda v: np.sin(np.clip(v, -np.pi / 2, np.pi / 2)),
}


@dataclass(frozen=True)
class BackTransform:
    """The function that takes values on a transformed response's scale back to the original units."""

    original: Node  # what the response was made from
    inverses: tuple[Inverse, ...]  # from the outside in
    spread: float  # of the transformed response
    log_rate: float | None = None  # under a plain log, the log of the ratio for a difference of 1

    @np.errstate(all="ignore")
    def __call__(self, values: Any) -> Floats:
        values = np.asarray(values, dtype=float)
        for inverse in self.inverses:
            values = inverse(values)
        return values

    @np.errstate(all="ignore")
    def derivative(self, values: Floats) -> Floats:
        step = 1e-5 * self.spread
        return (self(values + step) - self(values - step)) / (2 * step)

    def band(self, band: Floats) -> Floats:
        """Back-transform estimates, lower limits and upper limits. A falling transformation swaps the limits."""
        estimates, *ends = self(band)
        return np.array([estimates, np.minimum(*ends), np.maximum(*ends)])

    @property
    def name(self) -> str:
        return plain_name(self.original)

    def subject(self, title: str) -> str:
        """The words for a back-transformed mean. It is no mean in the original units, but near the median."""
        return f"the typical {title}" if self.log_rate is None else f"the geometric mean of {title}"


@np.errstate(all="ignore")
def back_transform(response: Node, evaluator: Evaluator, rows: Integers | slice, y: Floats) -> BackTransform | None:
    """The inverse of a response that is a curved, one-to-one transformation, or None. `y` is its value at `rows`."""
    node, inverses = response, []
    while isinstance(node, Call) and (undone := _invert_call(node, evaluator)):
        node, inverse = undone
        inverses.append(inverse)
    if not inverses or not isinstance(original := evaluator.value(node), np.ndarray) or not np.ptp(y):
        return None
    some = thinned(np.arange(len(y)), 1_000)
    found, original = BackTransform(node, tuple(inverses), float(y.std())), np.asarray(original)[rows][some]
    low, middle, high = found(np.linspace(y.min(), y.max(), 3))
    is_straight = abs(middle - (low + high) / 2) < 1e-9 * abs(high - low)
    if is_straight or not np.allclose(found(y[some]), original, 1e-6, 1e-9 * np.abs(original).max()):
        return None
    is_log = low > 0 and abs(np.log(low / middle * high / middle)) < 1e-9 * abs(np.log(high / low))
    return replace(found, log_rate=float(np.log(high / low) / np.ptp(y))) if is_log else found


def _invert_call(node: Call, evaluator: Evaluator) -> tuple[Node, Inverse] | None:
    """The call's one argument that varies by row, and the function that gives it back."""
    name, arguments = node.function, (*node.arguments, *(value for _, value in node.keywords))
    if name not in (*_INVERSES, "I", "(", "+", "-", "*", "/", "^"):
        return None
    values = [evaluator.value(argument) for argument in arguments] if len(arguments) > 1 else [None]
    varying = [i for i, value in enumerate(values) if not isinstance(value, float)]
    if len(varying) != 1:
        return None
    inner, is_first = arguments[varying[0]], varying[0] == 0
    if len(arguments) == 1:
        return inner, _INVERSES.get(name) or (np.negative if name == "-" else np.positive)
    c = sum(value for value in values if isinstance(value, float))
    inverses: dict[tuple[str, bool], Inverse] = {
        ("+", is_first): lambda v: v - c,
        ("*", is_first): lambda v: v / c,
        ("-", True): lambda v: v + c,
        ("-", False): lambda v: c - v,
        ("/", True): lambda v: v * c,
        ("/", False): lambda v: 1 / np.maximum(v / c, 0),
        ("^", True): lambda v: np.maximum(v, 0) ** np.divide(1, c),
        ("log", True): lambda v: c**v,
    }
    return (inner, inverses[name, is_first]) if (name, is_first) in inverses else None
