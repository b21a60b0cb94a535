"""Names for array types."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


def for_kernel(values: Any) -> Floats:
    """`values` as writable C-ordered float64, the one array type that kernels are compiled for."""
    return np.require(values, np.float64, ["C", "W", "E"])
