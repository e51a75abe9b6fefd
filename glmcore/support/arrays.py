"""Short names for the array types used throughout, and a faster way through long ones."""

from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[Any]  # NumPy's stubs lose track of float64 through most operations
Integers = NDArray[np.intp]
Mask = NDArray[np.bool_]

TOO_LARGE = 1e150  # to compute with, as sums of squares would overflow
CHUNK = 12_000


def thinned(values: Floats, most: int) -> Floats:
    """At most `most` evenly spaced values, where a sample will do."""
    return values[:: len(values) // most + 1]


def chunks(length: int, size: int = CHUNK) -> Iterator[slice]:
    return (slice(start, start + size) for start in range(0, length, size))


def consecutive_slices(lengths: Iterable[int]) -> list[slice]:
    return [slice(*ends) for ends in pairwise([0, *accumulate(lengths)])]


def in_chunks(function: Callable[..., Floats], *arrays: Floats) -> Floats:
    """An elementwise function of long vectors, worked out in pieces whose temporaries stay in the cache."""
    if arrays[0].size <= CHUNK or any(array.ndim > 1 for array in arrays):
        return function(*arrays)
    result = np.empty(len(arrays[0]))
    for rows in chunks(len(result)):
        result[rows] = function(*(array[rows] for array in arrays))
    return result


def is_constant_within(codes: Integers, values: Floats) -> bool:
    """Whether rows with the same code have the same value."""
    by_code = np.empty(codes.max() + 1, dtype=values.dtype)
    by_code[codes] = values
    return all(np.array_equal(by_code[codes[rows]], values[rows]) for rows in (slice(50), slice(None)))


def distinct(keys: Integers, bound: int) -> tuple[Integers, Integers]:
    """The sorted distinct keys and each key's index among them, as `np.unique` gives, for keys below `bound`."""
    if bound > 8 * len(keys):
        return np.unique(keys, return_inverse=True)
    seen = np.zeros(bound, dtype=bool)
    seen[keys] = True
    return np.flatnonzero(seen), keys if seen.all() else (np.cumsum(seen) - 1)[keys]
