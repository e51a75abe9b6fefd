"""Short names for the array types used throughout."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[Any]  # NumPy's stubs lose track of float64 through most operations
Integers = NDArray[np.intp]
Mask = NDArray[np.bool_]
